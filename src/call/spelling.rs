//! The one spelling of each piece of a request that its key is made from.

use std::borrow::Cow;

use serde_json::{Value, json};

use super::json::{self, Style};
use super::tool::Tool;
use super::{Matching, order};

/// Whether the order of a schema's `required` counts.
#[derive(Clone, Copy)]
pub(super) enum Required {
    AsGiven,
    Sorted,
}

pub(super) fn canonical(value: &Value) -> String {
    json::write(value, Style::Canonical)
}

pub(super) fn schema(schema: &Value, required: Required) -> String {
    match required {
        Required::AsGiven => canonical(schema),
        Required::Sorted => canonical(&order::with_required_sorted(schema)),
    }
}

/// Only a function's begins with a quote, so tools of two kinds are never spelt alike.
pub(super) fn tool(tool: &Tool, matching: &Matching, required: Required) -> String {
    let scrubbed_literal = |description: &Option<String>| {
        json::string_literal(&matching.scrub(description.as_deref().unwrap_or_default()))
    };
    match tool {
        Tool::Callable(function) => [
            if function.kind.is_function() {
                ""
            } else {
                "custom"
            },
            &json::string_literal(&function.name),
            &scrubbed_literal(&function.description),
            &function.parameters.as_ref().map_or_else(
                || "{}".to_owned(),
                |parameters| schema(parameters, required),
            ),
            &canonical(&Value::Object(function.extra.clone())),
        ]
        .concat(),
        Tool::Namespace(namespace) => [
            "namespace",
            &canonical(&json!([namespace.name, namespace.extra])),
            &scrubbed_literal(&namespace.description),
            &tools(&namespace.tools, matching),
        ]
        .concat(),
        Tool::Other(block) => "other".to_owned() + &scrubbed(json!(block), matching),
    }
}

/// Those of a namespace, or those that a message loads. Release 0.1 had neither, so they are spelt
/// alike under every version.
pub(super) fn tools(tools: &[Tool], matching: &Matching) -> String {
    let spelt = tools.iter().map(|it| tool(it, matching, Required::Sorted));
    let mut spelt: Vec<_> = spelt.collect();
    spelt.sort_unstable();
    format!("[{}]", spelt.join(","))
}

/// Clients parse arguments and write them again, so only their value counts.
pub(super) fn arguments<'a>(text: &'a str, matching: &Matching) -> Cow<'a, str> {
    match json::parse_exact(text) {
        Ok(value) => scrubbed(value, matching).into(),
        Err(_) if text.is_empty() => "{}".into(),
        Err(_) => matching.scrub(text),
    }
}

pub(super) fn scrubbed(mut value: Value, matching: &Matching) -> String {
    fn scrub(value: &mut Value, matching: &Matching) {
        match value {
            Value::String(text) => *text = matching.scrub(text).into_owned(),
            Value::Array(items) => items.iter_mut().for_each(|item| scrub(item, matching)),
            Value::Object(members) => members
                .values_mut()
                .for_each(|member| scrub(member, matching)),
            Value::Null | Value::Bool(_) | Value::Number(_) => {}
        }
    }
    if matching.scrubs_anything() {
        scrub(&mut value, matching);
    }
    canonical(&value)
}
