//! The items that semula has no form of its own for: those of hosted and built-in tools, those that
//! load tools, and any of a type that it does not know. Each is a message of its own.

use serde_json::Value;

use crate::call::Invalid;
use crate::call::block::{self, Block};
use crate::call::chat::{self, Nesting};
use crate::call::fields::{Field, Fields};
use crate::call::message::{Message, Part, Role};
use crate::call::tool::Tool;

/// The app makes these, with ids that mean nothing and may differ in every run.
const MADE_BY_THE_APP: [&str; 4] = [
    "additional_tools",
    "configuration_update",
    "mcp_approval_response",
    "tool_search_output",
];

/// `role` is the item's own, if it has one.
pub fn message(kind: &str, role: Option<Role>, mut item: Fields) -> Result<Message, Invalid> {
    refuse_unsupported(kind, &mut item)?;
    // Without a `call_id`, an id may be all that tells two items apart.
    if MADE_BY_THE_APP.contains(&kind) || item.peek("call_id").is_some() {
        item.ignore(&["id"]);
    }
    let tools = match kind {
        "additional_tools" | "tool_search_output" => item.list("tools", tool)?,
        "configuration_update" => take_new_tools(&mut item)?,
        _ => Vec::new(),
    };
    let role = role.unwrap_or(match kind {
        "additional_tools" | "configuration_update" => Role::Developer,
        _ if kind.ends_with("_output") || kind.ends_with("_response") => Role::User,
        _ => Role::Assistant,
    });
    let mut content = vec![Part::Other(Block::read(kind, item)?)];
    content.extend((!tools.is_empty()).then_some(Part::Tools(tools)));
    Ok(Message::new(role, content))
}

fn refuse_unsupported(kind: &str, item: &mut Fields) -> Result<(), Invalid> {
    let has_failed = || item.peek("status").is_some_and(|status| status == "failed");
    let why = match kind {
        "compaction" => "only its provider can read it, so send the conversation itself",
        "compaction_trigger" => "semula cannot write the encrypted summary that it asks for",
        "image_generation_call" if item.peek("result").is_none() && !has_failed() => {
            return Err(item.invalid("result", "is required: semula keeps no images"));
        }
        "configuration_update" => {
            return item.refuse("text", "give the output format in the request's own `text`");
        }
        _ => return Ok(()),
    };
    Err(block::unsupported(item, kind, why))
}

fn tool(field: Field) -> Result<Tool, Invalid> {
    chat::tool(field, Nesting::Flat)
}

/// Takes the definitions out of an update's lists, and leaves its references to known tools.
fn take_new_tools(update: &mut Fields) -> Result<Vec<Tool>, Invalid> {
    let Some(mut lists) = update.object("tools")? else {
        return Ok(Vec::new());
    };
    let mut tools = Vec::new();
    for key in ["add", "replace"] {
        let Some(list) = lists.take(key) else {
            continue;
        };
        let mut references = Vec::new();
        for entry in list.items()? {
            match entry.value.get("reference") {
                Some(reference) if !reference.is_null() => references.push(entry.value),
                _ => {
                    let mut entry = entry.object()?;
                    tools.push(tool(entry.need("definition")?)?);
                    entry.finish()?;
                }
            }
        }
        lists.put(key, Value::Array(references));
    }
    update.put("tools", Field::from(lists).value);
    Ok(tools)
}
