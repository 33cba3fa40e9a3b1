//! Reads a message: its parts, and its tool calls.

use serde_json::Value;

use super::nesting::Nesting;
use super::tools;
use crate::call::block::{self, Block, NO_UPLOADS};
use crate::call::fields::{Field, Fields};
use crate::call::message::{Message, Part, Role};
use crate::call::reasoning;
use crate::call::tool::{ToolCall, ToolKind};
use crate::call::{Invalid, json};

const ROLES: [(&str, Role); 5] = [
    ("system", Role::System),
    ("developer", Role::Developer),
    ("user", Role::User),
    ("assistant", Role::Assistant),
    ("tool", Role::Tool),
];

pub fn message(field: Field) -> Result<Message, Invalid> {
    let mut fields = field.object()?;
    let role = match fields.need("role")? {
        stored if stored.value == "input" => Role::Input,
        role => role.one_of(&ROLES)?,
    };
    let mut message = Message::new(role, content(fields.take("content"), part)?);
    message.tool_calls = fields.list("tool_calls", tool_call)?;
    message.tool_call_id = fields.text("tool_call_id")?;
    if role == Role::Tool && message.tool_call_id.is_none() {
        return Err(fields.invalid("tool_call_id", "is required in a tool message"));
    }
    fields.refuse("audio", "semula has no audio")?;
    fields.refuse("function_call", "use `tool_calls`")?;
    // Clients echo the first two from a reply, whose content they repeat.
    fields.ignore(&["parsed", "annotations", "cache_control"]);
    message.extra = fields.rest()?;
    Ok(message)
}

/// A string, or an array of parts.
pub fn content(
    field: Option<Field>,
    part: fn(Fields) -> Result<Part, Invalid>,
) -> Result<Vec<Part>, Invalid> {
    match field {
        None => Ok(Vec::new()),
        Some(Field {
            value: Value::String(text),
            ..
        }) => Ok(vec![Part::Text(text)]),
        Some(parts) if parts.value.is_array() => {
            parts.items()?.map(|item| part(item.object()?)).collect()
        }
        Some(other) => Err(other.expected("a string or an array of parts")),
    }
}

fn part(mut fields: Fields) -> Result<Part, Invalid> {
    let part = match fields.need_text("type")?.as_str() {
        "text" => Part::Text(fields.need("text")?.string()?),
        "refusal" => Part::Text(fields.need("refusal")?.string()?),
        "image_url" => match fields.need("image_url")? {
            Field {
                value: Value::String(url),
                ..
            } if !url.is_empty() => Part::image(url, None),
            image => {
                let mut image = image.object()?;
                let part = Part::image(image.need_text("url")?, image.text("detail")?);
                image.finish().map(|()| part)?
            }
        },
        "file" => file(fields.need("file")?.object()?)?,
        "other" if Nesting::Nested.wraps(&fields, "other") => {
            return tools::stored_block(fields).map(Part::Other);
        }
        "tools" => Part::Tools(fields.list("tools", |tool| tools::tool(tool, Nesting::Nested))?),
        other => return Block::read(other, fields).map(Part::Other),
    };
    finish_part(fields, part)
}

pub fn finish_part(mut fields: Fields, part: Part) -> Result<Part, Invalid> {
    // Clients echo the last five from a reply, whose text they repeat.
    fields.ignore(&[
        "cache_control",
        "prompt_cache_breakpoint",
        "annotations",
        "citations",
        "logprobs",
        "parsed",
        "parsed_output",
    ]);
    fields.finish().map(|()| part)
}

pub fn file(mut fields: Fields) -> Result<Part, Invalid> {
    fields.refuse("file_id", NO_UPLOADS)?;
    fields.ignore(&["cache_control", "prompt_cache_breakpoint"]);
    fields.rest().map(Part::File)
}

fn tool_call(field: Field) -> Result<ToolCall, Invalid> {
    let mut fields = field.object()?;
    let kind = call_kind(&mut fields)?;
    let mut function = fields.need(kind.name())?.object()?;
    let mut call = call(kind, fields.need_text("id")?, &mut function)?;
    call.take_extras(&mut fields, &reasoning::OF_A_CALL)?;
    take_manner(&mut call, &mut fields)?;
    fields.ignore(&["index", "cache_control"]);
    function.ignore(&["parsed_arguments"]);
    fields.finish().and(function.finish()).map(|()| call)
}

/// Takes the `type` of a call, which may be absent.
pub fn call_kind(fields: &mut Fields) -> Result<ToolKind, Invalid> {
    match fields.text("type")?.as_deref() {
        None if fields.peek("custom").is_some() => Ok(ToolKind::Custom),
        None | Some("function") => Ok(ToolKind::Function),
        Some("custom") => Ok(ToolKind::Custom),
        Some(other) => Err(block::unsupported(
            fields,
            other,
            "a call is of a function or of a custom tool",
        )),
    }
}

/// Takes a call's name, namespace and input.
pub fn call(kind: ToolKind, id: String, details: &mut Fields) -> Result<ToolCall, Invalid> {
    let call = ToolCall::new(id, details.need_text("name")?, input(kind, details)?);
    Ok(ToolCall {
        kind,
        namespace: details.text("namespace")?,
        ..call
    })
}

pub fn input(kind: ToolKind, details: &mut Fields) -> Result<String, Invalid> {
    match kind {
        ToolKind::Function => arguments(details.take("arguments")),
        ToolKind::Custom => details.text("input").map(Option::unwrap_or_default),
    }
}

/// Takes how a call was made, unless that is the usual way.
pub fn take_manner(call: &mut ToolCall, fields: &mut Fields) -> Result<(), Invalid> {
    block::ignore_direct_caller(fields);
    if fields.flag("async")? {
        call.extra.insert("async".to_owned(), true.into());
    }
    call.take_extras(fields, &["caller"])
}

/// JSON text, which is kept, or an object.
pub fn arguments(field: Option<Field>) -> Result<String, Invalid> {
    match field {
        None => Ok(String::new()),
        Some(Field {
            value: Value::String(text),
            ..
        }) => Ok(text),
        Some(object) if object.value.is_object() => {
            Ok(json::write(&object.value, json::Style::AsGiven))
        }
        Some(other) => Err(other.expected("an object, or a string of JSON")),
    }
}
