//! Checks an answer's tool calls against the tools that its request offers.

use std::collections::HashSet;

use serde_json::Value;

use super::offer::{Callable, Offer};
use super::schema::Schemas;
use super::tool::ToolCall;
use super::{Answer, Invalid, Request, quoted, template};

/// `tool_choice` and `parallel_tool_calls`.
pub(super) fn check_choice(
    request: &Request,
    offer: &Offer<'_>,
    answer: &Answer,
) -> Result<(), Invalid> {
    let calls = answer.tool_calls();
    if calls.is_empty() && offer.requires_a_call() {
        let names = listed(offer.allowed());
        return Err(Invalid::at(
            "message.tool_calls",
            format_args!("is required: `tool_choice` demands a call of {names}"),
        ));
    }
    if !calls.is_empty() && offer.is_narrowed() && offer.allowed().next().is_none() {
        return Err(Invalid::at(
            "message.tool_calls",
            "is not allowed, as `tool_choice` forbids tools: answer with content",
        ));
    }
    if calls.len() > 1 && !request.allows_parallel_calls() {
        return Err(Invalid::at(
            "message.tool_calls",
            "may hold only one call, as `parallel_tool_calls` is false",
        ));
    }
    let is_allowed = |call| offer.find(call).is_some_and(|(_, tool)| tool.is_allowed);
    let mut calls = calls.iter().enumerate().filter(|_| offer.is_narrowed());
    match calls.find(|(_, call)| !is_allowed(call)) {
        Some((index, call)) => Err(wrong_name(
            index,
            call,
            format!("`tool_choice` allows only {}", listed(offer.allowed())),
        )),
        None => Ok(()),
    }
}

/// Only the first `whole_calls` have their input checked.
pub(super) fn check_calls(
    schemas: &Schemas<'_>,
    answer: &Answer,
    expanded: &Answer,
    whole_calls: usize,
) -> Result<(), Invalid> {
    let mut ids = HashSet::new();
    let calls = answer.tool_calls().iter().zip(expanded.tool_calls());
    for (index, (call, expanded)) in calls.enumerate() {
        let path = |field: &str| format!("message.tool_calls[{index}].{field}");
        let Some((position, tool)) = schemas.offer.find(call) else {
            return Err(wrong_name(index, call, why_not_found(&schemas.offer, call)));
        };
        let kind = tool.function.kind;
        if call.kind != kind {
            let why = format!("that tool is called as {}", kind.form_of_call());
            return Err(wrong_name(index, call, why));
        }
        if !ids.insert(&call.id) {
            return Err(Invalid::at(
                path("id"),
                "repeats the id of another call: leave ids out, and they are made",
            ));
        }
        if index >= whole_calls {
            break;
        }
        let path = path(&format!("{}.{}", kind.name(), kind.input_key()));
        let input = input(&path, call, &expanded.function.arguments)?;
        schemas
            .tool(position)?
            .map_or(Ok(()), |schema| schemas.check(schema, &input, &path))?;
    }
    Ok(())
}

fn input(path: &str, call: &ToolCall, expanded: &str) -> Result<Value, Invalid> {
    const DEMAND: &str = "must be a JSON object";
    if !call.kind.is_function() {
        return Ok(expanded.into());
    }
    let arguments = template::parse_expanded(path, &call.function.arguments, expanded, DEMAND)?;
    Some(arguments)
        .filter(Value::is_object)
        .ok_or_else(|| Invalid::at(path, DEMAND))
}

fn why_not_found(offer: &Offer<'_>, call: &ToolCall) -> String {
    let name = &call.function.name;
    let mut hosted = offer.hosted.iter();
    if offer.has_name(name) {
        let namesakes = offer.callable.iter().filter(|it| it.function.name == *name);
        format!("its `namespace` must make it {}", listed(namesakes))
    } else if hosted.any(|(_, tool)| tool.kind() == name || tool.text("name") == Some(name)) {
        "semula runs no hosted or built-in tool: answer without it".to_owned()
    } else {
        format!("the request offers {}", listed(offer.callable.iter()))
    }
}

fn wrong_name(index: usize, call: &ToolCall, why: String) -> Invalid {
    Invalid::at(
        format!("message.tool_calls[{index}].{}.name", call.kind.name()),
        format_args!("is {}, but {why}", quoted(&call.function.name)),
    )
}

fn listed<'a>(tools: impl Iterator<Item = &'a Callable<'a>>) -> String {
    const SHOWN: usize = 20;
    let mut shown: Vec<_> = tools.take(SHOWN + 1).map(Callable::quoted).collect();
    if let Some(last) = shown.get_mut(SHOWN) {
        "others".clone_into(last);
    }
    if shown.is_empty() {
        "no tools".to_owned()
    } else {
        shown.join(" or ")
    }
}
