//! Sorts what apps send in varying order and a model does not care about, so that it does not
//! change the key: tool results, and the `required` lists of schemas.

use std::borrow::Cow;
use std::collections::HashMap;

use serde_json::Value;

use super::Request;
use super::message::{Message, Role};
use super::request::Format;
use super::tool::Tool;

/// Keywords whose members are schemas under names of the app's choosing.
const NAMED_SCHEMAS: [&str; 5] = [
    "properties",
    "patternProperties",
    "$defs",
    "definitions",
    "dependentSchemas",
];
/// Keywords that hold the app's data, in which `required` is a word like any other.
const DATA: [&str; 5] = ["const", "enum", "default", "examples", "example"];

impl Request {
    /// Whether the two functions below would change nothing.
    pub(super) fn is_in_key_order(&self) -> bool {
        let output = match &self.params.response_format {
            Some(Format::Schema(output)) => Some(&output.schema),
            _ => None,
        };
        let mut schemas = self
            .tools
            .iter()
            .filter_map(|tool| match tool {
                Tool::Callable(function) => function.parameters.as_ref(),
                // These are spelt alike under every version.
                Tool::Namespace(_) | Tool::Other(_) => None,
            })
            .chain(output);
        schemas.all(is_sorted) && self.has_results_in_call_order()
    }

    pub(super) fn has_results_in_call_order(&self) -> bool {
        results_in_call_order(&self.messages).is_none_or(|order| order.is_sorted())
    }
}

/// The messages' positions, with each run of tool results in the order of their calls. `None` if
/// there is no such run.
pub(super) fn results_in_call_order(messages: &[Message]) -> Option<Vec<usize>> {
    let are_results = |a: &Message, b: &Message| a.role == Role::Tool && b.role == Role::Tool;
    messages
        .iter()
        .zip(messages.iter().skip(1))
        .find(|(a, b)| are_results(a, b))?;
    let (mut calls, mut positions) = (0.., HashMap::new());
    let (mut numbers, mut order) = (0.., Vec::with_capacity(messages.len()));
    for run in messages.chunk_by(are_results) {
        let mut run: Vec<_> = run.iter().zip(&mut numbers).collect();
        run.sort_by_cached_key(|(result, _)| {
            result
                .tool_call_id
                .as_deref()
                .and_then(|id| positions.get(id).copied())
        });
        for (message, number) in run {
            positions.extend(
                message
                    .tool_calls
                    .iter()
                    .map(|call| call.id.as_str())
                    .zip(&mut calls),
            );
            order.push(number);
        }
    }
    Some(order)
}

/// The schema with every `required` list sorted.
pub(super) fn with_required_sorted(schema: &Value) -> Cow<'_, Value> {
    let mut schema = Cow::Borrowed(schema);
    if !is_sorted(&schema) {
        sort(schema.to_mut());
    }
    schema
}

fn is_sorted(schema: &Value) -> bool {
    match schema {
        Value::Array(schemas) => schemas.iter().all(is_sorted),
        Value::Object(keywords) => {
            keywords
                .iter()
                .all(|(keyword, value)| match (keyword.as_str(), value) {
                    ("required", Value::Array(names)) => names.is_sorted_by_key(Value::as_str),
                    (keyword, Value::Object(named)) if NAMED_SCHEMAS.contains(&keyword) => {
                        named.values().all(is_sorted)
                    }
                    (keyword, value) => DATA.contains(&keyword) || is_sorted(value),
                })
        }
        _ => true,
    }
}

fn sort(schema: &mut Value) {
    match schema {
        Value::Array(schemas) => schemas.iter_mut().for_each(sort),
        Value::Object(keywords) => {
            keywords
                .iter_mut()
                .for_each(|(keyword, value)| match (keyword.as_str(), value) {
                    ("required", Value::Array(names)) => {
                        names.sort_by(|a, b| a.as_str().cmp(&b.as_str()))
                    }
                    (keyword, Value::Object(named)) if NAMED_SCHEMAS.contains(&keyword) => {
                        named.values_mut().for_each(sort)
                    }
                    (keyword, _) if DATA.contains(&keyword) => {}
                    (_, value) => sort(value),
                })
        }
        _ => {}
    }
}
