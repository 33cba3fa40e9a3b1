//! A request and its answers, laid out for reading. The request is the app's own JSON, in Chat
//! Completions form.

use serde_json::{Value, json};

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
    text += &tools(items(request, "/tools"), "");
    text.extend(items(request, "/messages").iter().map(message));
    text
}

/// Tools, calls and parts have their details under the name of their type.
fn details(tagged: &Value) -> &Value {
    let kind = at(tagged, "/type").as_str().unwrap_or_default();
    tagged.get(kind).unwrap_or(&Value::Null)
}

/// Each name gets the `prefix`, which is its namespace.
fn tools(offered: &[Value], prefix: &str) -> String {
    let tool = |tool: &Value| {
        let own = details(tool);
        let name = format!("{prefix}{}", cell(at(own, "/name")));
        match at(tool, "/type").as_str() {
            Some("namespace") => tools(items(own, "/tools"), &format!("{name}.")),
            Some("other") => format!("hosted tool {}\n", shortened(cell(own))),
            _ => format!(
                "tool {name}: {}\n",
                shortened(cell(at(own, "/description")))
            ),
        }
    };
    offered.iter().map(tool).collect()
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
    text.extend(items(message, "/tool_calls").iter().map(tool_call));
    text
}

pub fn answer(answer: &Answer) -> String {
    if !answer.vectors().is_empty() {
        return block(&answer.preview());
    }
    let reasoning = answer.reasoning().text();
    let mut text: String = reasoning
        .map(|words| format!("  thinks:\n{}  says:\n", block(words)))
        .unwrap_or_default();
    text.extend(answer.content().map(block));
    text.extend(answer.refusal().map(refusal));
    text.extend(
        answer
            .tool_calls()
            .iter()
            .map(|call| tool_call(&json!(call))),
    );
    if !answer.is_valid() {
        text += "  (This breaks the request's schema or tool_choice, as the provider gave it.)\n";
    }
    text
}

/// An image can be megabytes of base64, which `--json` has.
fn part(part: &Value) -> String {
    match (at(part, "/type").as_str(), details(part)) {
        (Some("text"), Value::String(text)) => block(text),
        (Some("tools"), Value::Array(loaded)) => format!("  loads:\n{}", block(&tools(loaded, ""))),
        (Some("other"), item) => format!("  item {}\n", shortened(cell(item))),
        _ => format!("  ({})\n", cell(at(part, "/type"))),
    }
}

fn refusal(words: &str) -> String {
    format!("  refuses:\n{}", block(words))
}

fn tool_call(call: &Value) -> String {
    let own = details(call);
    let namespace = own.get("namespace").map(|name| cell(name) + ".");
    let input = own.get("input").unwrap_or(at(own, "/arguments"));
    format!(
        "  calls {}{} {}\n",
        namespace.unwrap_or_default(),
        cell(at(own, "/name")),
        cell(input)
    )
}
