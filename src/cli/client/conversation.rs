//! A request and its answers, laid out for reading. The request is the app's own JSON, in Chat
//! Completions form.

use serde_json::Value;

use super::render::{block, cell, line, shortened};
use crate::call::Answer;

/// What is absent reads as null.
pub fn at<'a>(json: &'a Value, pointer: &str) -> &'a Value {
    json.pointer(pointer).unwrap_or(&Value::Null)
}

fn items<'a>(json: &'a Value, pointer: &str) -> &'a [Value] {
    at(json, pointer).as_array().map_or(&[], Vec::as_slice)
}

pub fn request(request: &Value) -> String {
    let mut text = String::new();
    for (name, value) in at(request, "/params").as_object().into_iter().flatten() {
        text += &format!("param {} = {}\n", line(name), line(&value.to_string()));
    }
    for tool in items(request, "/tools") {
        let description = shortened(cell(at(tool, "/function/description")));
        text += &format!("tool {}: {description}\n", cell(at(tool, "/function/name")));
    }
    text.extend(items(request, "/messages").iter().map(message));
    text
}

fn message(message: &Value) -> String {
    let call = message
        .get("tool_call_id")
        .map(|id| format!(" {}", cell(id)))
        .unwrap_or_default();
    let mut text = format!("\n[{}{call}]\n", cell(at(message, "/role")));
    text.extend(at(message, "/content").as_str().map(block));
    text.extend(items(message, "/content").iter().map(part));
    text.extend(at(message, "/refusal").as_str().map(refusal));
    for call in items(message, "/tool_calls") {
        text += &tool_call(
            &cell(at(call, "/function/name")),
            &cell(at(call, "/function/arguments")),
        );
    }
    text
}

pub fn answer(answer: &Answer) -> String {
    let mut text = answer.content().map(block).unwrap_or_default();
    text.extend(answer.refusal().map(refusal));
    for call in answer.tool_calls() {
        text += &tool_call(&line(&call.function.name), &line(&call.function.arguments));
    }
    text
}

/// An image can be megabytes of base64, which `--json` has.
fn part(part: &Value) -> String {
    at(part, "/text")
        .as_str()
        .map_or_else(|| format!("  ({})\n", cell(at(part, "/type"))), block)
}

fn refusal(words: &str) -> String {
    format!("  refuses:\n{}", block(words))
}

fn tool_call(name: &str, arguments: &str) -> String {
    format!("  calls {name} {arguments}\n")
}
