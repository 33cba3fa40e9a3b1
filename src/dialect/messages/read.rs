//! A Messages request as the canonical one.

use serde_json::{Map, Value};

use crate::call::chat::{self, Nesting};
use crate::call::fields::{Field, Fields};
use crate::call::message::{Message, Part, Role, ToolCall};
use crate::call::request::{Format, Tool, ToolChoice};
use crate::call::{Invalid, Request, json};

pub fn read(mut body: Fields) -> Result<Request, Invalid> {
    let system = Message::new(Role::System, chat::content(body.take("system"), part)?);
    let turns = body.list("messages", turn)?;
    if turns.is_empty() {
        return Err(body.invalid("messages", "is required and must hold at least one message"));
    }
    let system = Some(system).filter(|system| !system.content.is_empty());
    let messages = system
        .into_iter()
        .chain(turns.into_iter().flatten())
        .collect();
    let tools = body.list("tools", tool)?;
    let tool_choice = tool_choice(&mut body)?;
    let format = output(&mut body)?;
    let stops = body.list("stop_sequences", Field::string)?;
    if !stops.is_empty() {
        body.put("stop", stops.into());
    }
    body.refuse("mcp_servers", "semula runs no hosted tools")?;
    body.refuse("container", "semula runs no hosted tools")?;
    body.refuse(
        "compaction",
        "semula cannot write the signed summary that it asks for",
    )?;
    // Starting a thread is harmless: that request still holds the whole conversation.
    if body
        .peek("thread")
        .is_some_and(|thread| thread.get("type").is_none_or(|kind| kind != "create"))
    {
        body.refuse(
            "thread",
            "semula keeps no threads, so send the whole conversation in `messages`",
        )?;
    }
    body.ignore(&["cache_control"]);
    Ok(Request {
        messages,
        tools,
        params: chat::params(body, tool_choice, format)?,
    })
}

/// Each tool result in a turn becomes a message of its own.
fn turn(field: Field) -> Result<Vec<Message>, Invalid> {
    let mut fields = field.object()?;
    let role = fields.need("role")?.one_of(&[
        ("user", Role::User),
        ("assistant", Role::Assistant),
        ("system", Role::System),
    ])?;
    let blocks = match fields.take("content") {
        Some(blocks) if blocks.value.is_array() => blocks.items()?,
        text => {
            return fields
                .finish()
                .and_then(|()| Ok(vec![Message::new(role, chat::content(text, part)?)]));
        }
    };
    let mut messages = Vec::new();
    let (mut parts, mut calls) = (Vec::new(), Vec::new());
    for block in blocks {
        let block = block.object()?;
        match (block.peek("type").and_then(Value::as_str), role) {
            (Some("tool_use"), Role::Assistant) => calls.push(tool_use(block)?),
            (Some("tool_result"), Role::User) => {
                messages.extend(
                    (!parts.is_empty()).then(|| Message::new(role, std::mem::take(&mut parts))),
                );
                messages.push(tool_result(block)?);
            }
            (Some("tool_use" | "tool_result"), _) => {
                return Err(block.invalid("type", "does not belong to this role"));
            }
            _ => parts.push(part(block)?),
        }
    }
    if messages.is_empty() || !parts.is_empty() {
        messages.push(Message {
            tool_calls: calls,
            ..Message::new(role, parts)
        });
    }
    fields.finish().map(|()| messages)
}

fn part(mut block: Fields) -> Result<Part, Invalid> {
    let part = match block.need_text("type")?.as_str() {
        "text" => Part::Text(block.need("text")?.string()?),
        "image" => Part::image(source(&mut block)?, None),
        "document" => {
            let data = source(&mut block)?;
            let mut file = Map::from_iter([(
                if data.starts_with("data:") {
                    "file_data"
                } else {
                    "file_url"
                }
                .to_owned(),
                data.into(),
            )]);
            for (theirs, ours) in [("title", "filename"), ("context", "context")] {
                file.extend(
                    block
                        .text(theirs)?
                        .map(|text| (ours.to_owned(), text.into())),
                );
            }
            if let Some(mut citations) = block.object("citations")? {
                citations.refuse("enabled", "a recording has no citations")?;
            }
            Part::File(file)
        }
        other => {
            return Err(chat::unsupported(
                &block,
                other,
                "text, image, document, tool_use and tool_result",
            ));
        }
    };
    chat::finish_part(block, part)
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
        other => return Err(chat::unsupported(&source, other, "base64, text and url")),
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
    let call = ToolCall::new(id, name, chat::arguments(Some(input))?);
    block.ignore(&["type", "cache_control", "caller"]);
    block.finish().map(|()| call)
}

fn tool_result(mut block: Fields) -> Result<Message, Invalid> {
    let mut result = Message::tool_result(
        block.need_text("tool_use_id")?,
        chat::content(block.take("content"), part)?,
    );
    if block.flag("is_error")? {
        result.extra.insert("is_error".to_owned(), true.into());
    }
    block.ignore(&["type", "cache_control"]);
    block.finish().map(|()| result)
}

fn tool(field: Field) -> Result<Tool, Invalid> {
    let mut fields = field.object()?;
    match fields.text("type")? {
        Some(kind) if kind != "custom" => Err(chat::unsupported(
            &fields,
            &kind,
            "tools with an input_schema only",
        )),
        _ => {
            fields.ignore(&["eager_input_streaming"]);
            chat::function(fields, "input_schema")
        }
    }
}

fn tool_choice(body: &mut Fields) -> Result<Option<ToolChoice>, Invalid> {
    let Some(field) = body
        .take("tool_choice")
        .filter(|choice| !json::is_empty(&choice.value))
    else {
        return Ok(None);
    };
    let mut fields = field.object()?;
    let choice = match fields.need_text("type")?.as_str() {
        "auto" => ToolChoice::Auto,
        "any" => ToolChoice::Required,
        "none" => ToolChoice::None,
        "tool" => ToolChoice::Named(fields.need_text("name")?),
        other => {
            return Err(chat::unsupported(
                &fields,
                other,
                "auto, any, tool and none",
            ));
        }
    };
    if let Some(disabled) = fields.take("disable_parallel_tool_use") {
        body.put("parallel_tool_calls", (!disabled.boolean()?).into());
    }
    fields.finish().map(|()| Some(choice))
}

/// From `output_config.format`, or from the older `output_format`.
fn output(body: &mut Fields) -> Result<Option<Format>, Invalid> {
    let mut format = None;
    if let Some(mut config) = body.object("output_config")? {
        format = config.take("format");
        if let Some(effort) = config.text("effort")? {
            body.put("reasoning_effort", effort.into());
        }
        body.put("output_config", config.rest()?.into());
    }
    chat::format(format.or_else(|| body.take("output_format")), Nesting::Flat)
}
