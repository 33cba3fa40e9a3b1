//! The turns of a Messages request, and their blocks, as messages.

use serde_json::{Map, Value};

use super::tools::tool;
use crate::call::block::{self, Block, NO_UPLOADS};
use crate::call::chat;
use crate::call::fields::{Field, Fields};
use crate::call::message::{Message, Part, Role};
use crate::call::tool::ToolCall;
use crate::call::{Invalid, is_reasoning, json};

/// Each tool result in a turn becomes a message of its own.
pub fn turn(field: Field) -> Result<Vec<Message>, Invalid> {
    let mut fields = field.object()?;
    let role = fields.need("role")?.one_of(&[
        ("user", Role::User),
        ("assistant", Role::Assistant),
        ("system", Role::System),
    ])?;
    let mut messages = match fields.take("content") {
        Some(blocks) if blocks.value.is_array() => blocks_as_messages(role, blocks)?,
        text => vec![Message::new(role, chat::content(text, part)?)],
    };
    if let (Role::System, Some(message)) = (role, messages.first_mut()) {
        for key in ["clear_at", "output_config"] {
            let given = fields.take(key).filter(|it| !json::is_empty(&it.value));
            let given = given.map(Field::keep).transpose()?;
            message.extra.extend(given.map(|it| (key.to_owned(), it)));
        }
    }
    fields.finish().map(|()| messages)
}

fn blocks_as_messages(role: Role, blocks: Field) -> Result<Vec<Message>, Invalid> {
    let mut messages = Vec::new();
    let (mut parts, mut calls) = (Vec::new(), Vec::new());
    let message = |parts: &mut Vec<_>, calls: &mut Vec<_>| Message {
        tool_calls: std::mem::take(calls),
        ..Message::new(role, std::mem::take(parts))
    };
    for block in blocks.items()? {
        let block = block.object()?;
        match (block.peek("type").and_then(Value::as_str), role) {
            (Some(kind), Role::Assistant) if is_reasoning(kind) => {}
            (Some("tool_use"), Role::Assistant) => calls.push(tool_use(block)?),
            (Some("tool_result"), Role::User) => {
                messages.extend((!parts.is_empty()).then(|| message(&mut parts, &mut calls)));
                messages.push(tool_result(block)?);
            }
            (Some("tool_addition"), _) => parts.extend(tool_addition(block)?),
            _ => {
                let part = part(block)?;
                // A message has its calls last, so a hosted tool's block after one begins another.
                if matches!(part, Part::Other(_)) && !calls.is_empty() {
                    messages.push(message(&mut parts, &mut calls));
                }
                parts.push(part);
            }
        }
    }
    if messages.is_empty() || !parts.is_empty() {
        messages.push(message(&mut parts, &mut calls));
    }
    Ok(messages)
}

pub fn part(mut block: Fields) -> Result<Part, Invalid> {
    let source_kind = block.peek("source").and_then(|source| source.get("type"));
    let holds_blocks = source_kind.is_some_and(|kind| kind == "content");
    let part = match block.need_text("type")?.as_str() {
        "text" => Part::Text(block.need("text")?.string()?),
        "image" => {
            // Whether an image that is too large is scaled or refused. None is either here.
            block.ignore(&["transformations"]);
            Part::image(source(&mut block)?, None)
        }
        "document" if !holds_blocks => Part::File(document(&mut block)?),
        "tool_use" | "tool_result" => {
            return Err(block.invalid("type", "does not belong to this role"));
        }
        other => return Block::read(other, block).map(Part::Other),
    };
    chat::finish_part(block, part)
}

fn document(block: &mut Fields) -> Result<Map<String, Value>, Invalid> {
    let data = source(block)?;
    let key = if data.starts_with("data:") {
        "file_data"
    } else {
        "file_url"
    };
    let mut file = Map::from_iter([(key.to_owned(), data.into())]);
    for (theirs, ours) in [("title", "filename"), ("context", "context")] {
        let given = block.text(theirs)?;
        file.extend(given.map(|text| (ours.to_owned(), text.into())));
    }
    if let Some(mut citations) = block.object("citations")? {
        let enabled = citations.take_if_on("enabled");
        file.extend(enabled.map(|_| ("citations".to_owned(), true.into())));
    }
    Ok(file)
}

/// The block, and after it any tool that it defines.
fn tool_addition(mut block: Fields) -> Result<Vec<Part>, Invalid> {
    block.ignore(&["type"]);
    let mut added = block.need("tool")?.object()?;
    let defined = added.take("definition").map(tool).transpose()?;
    block.put("tool", Field::from(added).value);
    let mut parts = vec![Part::Other(Block::read("tool_addition", block)?)];
    parts.extend(defined.map(|tool| Part::Tools(vec![tool])));
    Ok(parts)
}

/// The block's `source`, as a URL.
fn source(block: &mut Fields) -> Result<String, Invalid> {
    let mut source = block.need("source")?.object()?;
    let url = match source.need_text("type")?.as_str() {
        "base64" => format!(
            "data:{};base64,{}",
            source.need_text("media_type")?,
            source.need_text("data")?
        ),
        "text" => format!(
            "data:{},{}",
            source.need_text("media_type")?,
            source.need_text("data")?
        ),
        "url" => source.need_text("url")?,
        "file" => return Err(block::unsupported(&source, "file", NO_UPLOADS)),
        other => {
            return Err(block::unsupported(
                &source,
                other,
                "semula takes base64, text and url",
            ));
        }
    };
    source.finish().map(|()| url)
}

fn tool_use(mut block: Fields) -> Result<ToolCall, Invalid> {
    let (id, name, input) = (
        block.need_text("id")?,
        block.need_text("name")?,
        block.need("input")?,
    );
    if !input.value.is_object() {
        return Err(input.expected("an object"));
    }
    let call = ToolCall {
        namespace: block.text("toolset_name")?,
        ..ToolCall::new(id, name, chat::arguments(Some(input))?)
    };
    // The block of a program that made the call stands before it.
    block.ignore(&["type", "cache_control", "caller"]);
    block.finish().map(|()| call)
}

fn tool_result(mut block: Fields) -> Result<Message, Invalid> {
    let mut result = Message::tool_result(
        block.need_text("tool_use_id")?,
        chat::content(block.take("content"), part)?,
    );
    let status = block.text("status")?.filter(|status| status != "completed");
    if block.flag("is_error")? || status.as_deref() == Some("failed") {
        result.extra.insert("is_error".to_owned(), true.into());
    } else if let Some(status) = status {
        result.extra.insert("status".to_owned(), status.into());
    }
    // The call that it is paired with has the toolset's name.
    block.ignore(&["type", "cache_control", "toolset_name"]);
    block.finish().map(|()| result)
}
