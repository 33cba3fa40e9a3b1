//! A Responses request as the canonical one, with what it refers to written out.

use serde_json::Value;

use super::Reply;
use super::conversation::Conversation;
use crate::call::chat::{self, Nesting};
use crate::call::fields::{Field, Fields};
use crate::call::message::{Part, Role};
use crate::call::request::{Format, Params};
use crate::call::{Invalid, Request, json};
use crate::dialect::Resolved;

pub fn read(mut body: Fields, resolved: &Resolved) -> Result<(Request, Box<Reply>), Invalid> {
    refuse_unsupported(&mut body)?;
    let instructions = body.text("instructions")?;
    let previous = body.text("previous_response_id")?;
    let mut conversation = Conversation::new(resolved);
    if let Some(text) = instructions.clone() {
        conversation.say(Role::System, vec![Part::Text(text)]);
    }
    if let Some(id) = &previous {
        conversation.continue_from(id)?;
    }
    match body.take("input") {
        None => {}
        Some(Field {
            value: Value::String(text),
            ..
        }) => conversation.say(Role::User, vec![Part::Text(text)]),
        Some(items) if items.value.is_array() => {
            items.items()?.try_for_each(|item| conversation.add(item))?
        }
        Some(other) => return Err(other.expected("a string or an array of items")),
    }
    if conversation.messages.is_empty() {
        return Err(body.invalid("input", "is required and must not be empty"));
    }
    let tools = body.list("tools", |tool| chat::tool(tool, Nesting::Flat))?;
    let tool_choice = body
        .take("tool_choice")
        .filter(|choice| !json::is_empty(&choice.value));
    let tool_choice = tool_choice
        .map(|choice| chat::tool_choice(choice, Nesting::Flat))
        .transpose()?;
    let format = rename_params(&mut body)?;
    let has_stray_logprobs = !take_logprobs(&mut body);
    let request = Request {
        messages: conversation.messages,
        tools,
        params: Params {
            has_stray_logprobs,
            ..chat::params(body, tool_choice, format)?
        },
    };
    let reply = Reply::new(&request, instructions, previous);
    Ok((request, Box::new(reply)))
}

fn refuse_unsupported(body: &mut Fields) -> Result<(), Invalid> {
    for (name, why) in [
        ("background", "semula answers on the connection that asked"),
        (
            "conversation",
            "semula keeps no conversations, so use `previous_response_id`",
        ),
        (
            "prompt",
            "semula keeps no prompt templates, so send the text",
        ),
        ("messages", "this API takes the conversation as `input`"),
    ] {
        body.refuse(name, why)?;
    }
    body.ignore(&["stream_options"]);
    Ok(())
}

/// Asks for them as Chat Completions does. True if this API's own fields asked.
fn take_logprobs(body: &mut Fields) -> bool {
    let included = body.peek("include").and_then(Value::as_array);
    let mut included = included.into_iter().flatten();
    let is_included = included.any(|name| name == "message.output_text.logprobs");
    if is_included {
        body.put("logprobs", true.into());
    }
    body.ignore_if_off("top_logprobs");
    is_included || body.peek("top_logprobs").is_some()
}

/// Gives parameters their Chat Completions names, and takes out the output format.
fn rename_params(body: &mut Fields) -> Result<Option<Format>, Invalid> {
    if let Some(limit) = body.take("max_output_tokens") {
        body.put("max_tokens", limit.count()?.into());
    }
    if let Some(mut reasoning) = body.object("reasoning")? {
        if let Some(effort) = reasoning.text("effort")? {
            body.put("reasoning_effort", effort.into());
        }
        body.put("reasoning", reasoning.rest()?.into());
    }
    let Some(mut text) = body.object("text")? else {
        return Ok(None);
    };
    if let Some(verbosity) = text.text("verbosity")? {
        body.put("verbosity", verbosity.into());
    }
    let format = chat::format(text.take("format"), Nesting::Flat)?;
    text.finish().map(|()| format)
}
