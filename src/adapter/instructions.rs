//! What the adapter itself says to the model. claude has no way to take an app's tools or output
//! format, so they are described after the app's system text. A plain request gets no word from
//! here.

use serde_json::json;

use crate::call::Request;
use crate::call::request::{Format, ToolChoice};

const CALL_FORM: &str = r#"{"tool_calls": [{"function": {"name": "NAME", "arguments": {…}}}]}"#;

/// Paragraphs of system text.
pub fn for_request(request: &Request) -> Vec<String> {
    tools(request).into_iter().chain(format(request)).collect()
}

pub fn after(rejection: &str) -> String {
    format!(
        "That reply was not delivered, because it failed a check: {rejection}\n\n\
         Write the whole reply again, corrected, and say nothing about the correction. \
         A reply that calls no tool is written as it is, not wrapped in a payload."
    )
}

fn tools(request: &Request) -> Option<String> {
    if request.tools.is_empty() {
        return None;
    }
    let choice = match request
        .params
        .tool_choice
        .as_ref()
        .unwrap_or(&ToolChoice::Auto)
    {
        ToolChoice::None => return Some("Do not call a tool in this reply.".to_owned()),
        ToolChoice::Auto => "If you need no tool, just write your reply.".to_owned(),
        ToolChoice::Required => "This reply must call a tool.".to_owned(),
        ToolChoice::Named(name) => format!("This reply must call the tool {}.", json!(name)),
        ToolChoice::Allowed {
            required: true,
            names,
        } => format!("This reply must call one of {}.", json!(names)),
        ToolChoice::Allowed { names, .. } => {
            format!(
                "This reply may call only {}. If you need no tool, just write your reply.",
                json!(names)
            )
        }
    };
    let listed = request.tools.iter().map(|tool| {
        let function = &tool.function;
        let parameters = function
            .parameters
            .clone()
            .unwrap_or_else(|| json!({"type": "object"}));
        format!(
            "{}\n",
            json!({
                "name": function.name,
                "description": function.description,
                "parameters": parameters,
            })
        )
    });
    let how_many = if request.allows_parallel_calls() {
        "one or more calls"
    } else {
        "exactly one call"
    };
    Some(format!(
        "You have these tools, each with the JSON Schema of its arguments:\n{}\nTo call them, \
         make your whole reply this JSON object, with {how_many} in its list:\n{CALL_FORM}\nWrite \
         nothing before or after it. Words for the user go inside it, as \"content\". The results \
         come in the next turn: never make one up. {choice}",
        listed.collect::<String>()
    ))
}

fn format(request: &Request) -> Option<String> {
    let reply = if request.tools.is_empty() {
        "Your reply"
    } else {
        "A reply that calls no tool"
    };
    Some(match request.params.response_format.as_ref()? {
        Format::Object => {
            format!("{reply} must be one JSON object, with no code fence and no other text.")
        }
        Format::Schema(output) => format!(
            "{reply} must be one JSON value that fits the `schema` below, with no code fence and \
             no other text.\n{}",
            json!(output)
        ),
    })
}
