//! The tools of a Messages request.

use crate::call::Invalid;
use crate::call::block::{self, Block, NO_CONTAINERS};
use crate::call::chat;
use crate::call::fields::{Field, Fields};
use crate::call::tool::Tool;

/// How the versioned types begin of the tools that Anthropic defines and the app runs. A model
/// calls them as it calls any other.
const RUN_BY_THE_APP: [&str; 5] = [
    "bash_2",
    "computer_2",
    "memory_2",
    "text_editor_2",
    "wait_2",
];

pub fn tool(field: Field) -> Result<Tool, Invalid> {
    let mut fields = field.object()?;
    fields.ignore(&["eager_input_streaming"]);
    match fields.text("type")?.as_deref() {
        None | Some("custom") => chat::function(fields, "input_schema"),
        // Taken for a hosted tool, it could never be called.
        Some(kind @ "function") => Err(block::unsupported(
            &fields,
            kind,
            "this API takes a tool as its `name` and `input_schema`",
        )),
        Some(kind) if RUN_BY_THE_APP.iter().any(|start| kind.starts_with(start)) => {
            fields.put("type", kind.into());
            chat::function(fields, "input_schema")
        }
        Some(kind) => Block::read_tool(kind, fields).map(Tool::Other),
    }
}

/// Those that fields other than `tools` ask for.
pub fn take_hosted_tools(body: &mut Fields) -> Result<Vec<Tool>, Invalid> {
    let container = body.peek("container");
    let id = container.map(|it| it.get("id").unwrap_or(it));
    if id.is_some_and(|id| id.is_string()) {
        body.refuse("container", NO_CONTAINERS)?;
    }
    let taken = ["mcp_servers", "container"].map(|field| Block::take_tool(body, field));
    let taken = taken.into_iter().filter_map(Result::transpose);
    taken.map(|tool| tool.map(Tool::Other)).collect()
}
