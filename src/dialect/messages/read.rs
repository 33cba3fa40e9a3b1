//! A Messages request as the canonical one.

use super::tools::{take_hosted_tools, tool};
use super::turns::{part, turn};
use crate::call::block::unsupported;
use crate::call::chat::{self, Nesting};
use crate::call::choice::{Chosen, ToolChoice};
use crate::call::fields::{Field, Fields};
use crate::call::message::{Message, Role};
use crate::call::request::{Format, Params};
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
    let mut tools = body.list("tools", tool)?;
    tools.extend(take_hosted_tools(&mut body)?);
    let tool_choice = tool_choice(&mut body)?;
    let format = output(&mut body)?;
    let stops = body.list("stop_sequences", Field::string)?;
    if !stops.is_empty() {
        body.put("stop", stops.into());
    }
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
        params: Params {
            has_stray_logprobs: true,
            ..chat::params(body, tool_choice, format)?
        },
    })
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
        "tool" => ToolChoice::Named(Chosen::function(fields.need_text("name")?)),
        other => {
            return Err(unsupported(
                &fields,
                other,
                "semula takes auto, any, tool and none",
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
