//! A request and its answers, laid out for reading.

use serde_json::Value;

use super::render::{Json, block, line, shortened};

pub fn request(request: &Value) -> String {
    let mut text = String::new();
    for (name, value) in request.at("params").as_object().into_iter().flatten() {
        text += &format!("param {} = {}\n", line(name), line(&value.to_string()));
    }
    for tool in request.items("tools") {
        text += &format!("tool {}: {}\n", tool.text("function/name"), shortened(tool.text("function/description")));
    }
    for it in request.items("messages") {
        let call =
            if it.at("tool_call_id").is_null() { String::new() } else { format!(" {}", it.text("tool_call_id")) };
        text += &format!("\n[{}{call}]\n{}", it.text("role"), message(it));
    }
    text
}

pub fn message(message: &Value) -> String {
    let mut text = match message.at("content") {
        Value::String(content) => block(content),
        Value::Array(parts) => parts.iter().map(part).collect(),
        _ => String::new(),
    };
    if let Some(words) = message.at("refusal").as_str() {
        text += &format!("  refuses:\n{}", block(words));
    }
    for call in message.items("tool_calls") {
        text += &format!("  calls {} {}\n", call.text("function/name"), call.text("function/arguments"));
    }
    text
}

/// An image can be megabytes of base64, which `--json` has.
fn part(part: &Value) -> String {
    part.at("text").as_str().map_or_else(|| format!("  ({})\n", part.text("type")), block)
}
