//! Whole replies and outputs, pinned as transcripts in `snaps/`.
//!
//! After a deliberate change, run `INSTA_UPDATE=always cargo test --test suite snapshots` and read
//! the diff.

mod access;
mod apis;
mod bundles;
mod client_commands;
mod entries;
mod logs;
mod masks;
#[cfg(feature = "mcp")]
mod mcp;
mod pending;
mod projects;
mod run;
mod standalone_commands;
mod transcript;

use serde_json::{Value, json};

use crate::support::{chat, with};

/// A well-formed id that names nothing.
const NO_SUCH_ID: &str = "00000000000000000000000000";

fn parameters() -> Value {
    json!({"type": "object", "properties": {"order": {"type": "integer"}}, "required": ["order"]})
}

fn chat_with_tool(prompt: &str) -> Value {
    let function = json!({"name": "track", "parameters": parameters()});
    with(
        chat(prompt),
        json!({"tools": [{"type": "function", "function": function}]}),
    )
}

fn tool_call(order: Value) -> Value {
    json!({"tool_calls": [{"function": {"name": "track", "arguments": {"order": order}}}]})
}

fn text(content: &str) -> Value {
    json!({"content": content})
}
