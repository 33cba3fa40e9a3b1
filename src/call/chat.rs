//! Reads a Chat Completions body, or the stored form. The other APIs borrow the readers of what
//! they share.
//!
//! Stored requests are read by this code too, so it may come to accept more, and never less.

mod messages;
mod nesting;
mod tools;

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};

pub use messages::{arguments, call, call_kind, content, file, finish_part, input, take_manner};
pub use nesting::Nesting;
pub use tools::{function, tool, tool_choice};

use super::block::{self, Block};
use super::choice::ToolChoice;
use super::fields::{Field, Fields};
use super::message::{Message, Role};
use super::request::{Format, OutputSchema, Params, Request};
use super::tool::Tool;
use super::{Invalid, json};
use messages::message;

impl Request {
    /// Compiles no schema: see [`Request::check_schemas`].
    pub fn from_chat(body: Value) -> Result<Self, Invalid> {
        live_request(Field::root(body).object()?)
    }

    /// What this or an earlier release stored. Limits and refusals belong to the APIs, and none
    /// applies here. Messages are read one at a time: as JSON values, they take far more memory.
    pub fn from_stored(text: &str) -> Result<Self, Invalid> {
        let parse = |part: &RawValue| json::parse_json_up_to(part.get().as_bytes(), usize::MAX);
        let mut parts: BTreeMap<String, &RawValue> = split(text)?;
        let messages = parts.remove("messages").map_or("[]", RawValue::get);
        let messages = split::<Vec<_>>(messages)?
            .into_iter()
            .map(|part| message(Field::root(parse(part)?)))
            .collect::<Result<_, _>>()?;
        let rest = parts
            .into_iter()
            .map(|(name, part)| Ok((name, parse(part)?)))
            .collect::<Result<_, Invalid>>()?;
        with_messages(messages, Field::root(Value::Object(rest)).object()?)
    }
}

fn split<'a, Parts: Deserialize<'a>>(text: &'a str) -> Result<Parts, Invalid> {
    serde_json::from_str(text).map_err(|_| Invalid::at("", "is not a stored request"))
}

/// As an app sends it. In what release 0.1 stored, `web_search_options` is a mere parameter.
pub fn live_request(mut body: Fields) -> Result<Request, Invalid> {
    let search = Block::take_tool(&mut body, "web_search_options")?;
    let mut request = request(body)?;
    request.tools.extend(search.map(Tool::Other));
    Ok(request)
}

pub fn request(mut body: Fields) -> Result<Request, Invalid> {
    with_messages(body.list("messages", message)?, body)
}

fn with_messages(messages: Vec<Message>, mut body: Fields) -> Result<Request, Invalid> {
    if messages.is_empty() {
        return Err(body.invalid("messages", "is required and must hold at least one message"));
    }
    let inputs = messages.iter().filter(|it| it.role == Role::Input).count();
    if inputs > 0 && inputs < messages.len() {
        return Err(body.invalid("messages", r#"may not mix the role "input" with others"#));
    }
    let tools = body.list("tools", |field| tool(field, Nesting::Nested))?;
    body.ignore(&["stream", "stream_options", "n"]);
    let mut params = match body.object("params")? {
        Some(stored) => body.finish().map(|()| stored)?,
        None => body,
    };
    let tool_choice = params
        .take("tool_choice")
        .filter(|choice| !json::is_empty(&choice.value));
    let tool_choice = tool_choice
        .map(|choice| self::tool_choice(choice, Nesting::Nested))
        .transpose()?;
    let response_format = format(params.take("response_format"), Nesting::Nested)?;
    Ok(Request {
        messages,
        tools,
        params: self::params(params, tool_choice, response_format)?,
    })
}

/// The remaining fields of a body as parameters. The types of the well-known ones are checked.
pub fn params(
    mut rest: Fields,
    tool_choice: Option<ToolChoice>,
    response_format: Option<Format>,
) -> Result<Params, Invalid> {
    for typed in ["tool_choice", "response_format"] {
        rest.refuse(typed, "this API has another field for it")?;
    }
    let path = rest.path.clone();
    let plain = rest.rest()?;
    for (name, value) in &plain {
        let (fits, kind) = match name.as_str() {
            "model" => (value.is_string(), "a string"),
            "temperature" | "top_p" | "frequency_penalty" | "presence_penalty" => {
                (value.is_number(), "a number")
            }
            "max_tokens" | "max_completion_tokens" => (
                whole(value).is_some_and(|n| n >= 0),
                "a whole number, 0 or more",
            ),
            "seed" | "top_k" => (whole(value).is_some(), "a whole number"),
            "parallel_tool_calls" => (value.is_boolean(), "true or false"),
            "stop" => match value {
                Value::Array(stops) => (stops.iter().all(Value::is_string), "an array of strings"),
                stop => (stop.is_string(), "a string or an array of strings"),
            },
            _ => continue,
        };
        if !fits {
            let param = if path.is_empty() {
                name.clone()
            } else {
                format!("{path}.{name}")
            };
            return Err(Invalid::at(param, format_args!("must be {kind}")));
        }
    }
    Ok(Params {
        plain,
        tool_choice,
        response_format,
        has_stray_logprobs: false,
    })
}

fn whole(value: &Value) -> Option<i128> {
    json::whole(value.as_number()?).as_i128()
}

pub fn format(field: Option<Field>, nesting: Nesting) -> Result<Option<Format>, Invalid> {
    let Some(field) = field.filter(|field| !json::is_empty(&field.value)) else {
        return Ok(None);
    };
    let mut fields = field.object()?;
    match fields.need_text("type")?.as_str() {
        "text" => fields.finish().map(|()| None),
        "json_object" if fields.peek("schema").is_none_or(json::is_empty) => {
            fields.finish().map(|()| Some(Format::Object))
        }
        // llama.cpp and others take a schema beside `json_object`.
        kind @ ("json_object" | "json_schema") => {
            let mut details = match kind {
                "json_schema" => nesting.details(fields, kind)?,
                _ => fields,
            };
            let output = OutputSchema {
                name: details
                    .text("name")?
                    .unwrap_or_else(|| "response".to_owned()),
                description: details.text("description")?,
                schema: details
                    .take("schema")
                    .map_or(Ok(json!({})), tools::schema)?,
                strict: details.flag("strict")?,
            };
            details
                .finish()
                .map(|()| Some(Format::Schema(Box::new(output))))
        }
        other => Err(block::unsupported(
            &fields,
            other,
            "semula takes text, json_object and json_schema",
        )),
    }
}
