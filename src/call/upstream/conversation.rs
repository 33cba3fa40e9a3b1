//! A request's messages, with only what Chat Completions has.

use serde_json::{Value, json};

use super::refusal::{cannot_send, conversation_field};
use super::tools::FlatTools;
use crate::call::block::Block;
use crate::call::message::{Message, Part, Role};
use crate::call::{Api, Invalid, quoted, reasoning};

pub struct Conversation {
    api: Api,
    messages: Vec<Message>,
    /// The last `reasoning_effort` that an item of the conversation set.
    pub effort: Option<Value>,
}

impl Conversation {
    pub fn new(api: Api, given: &[Message], tools: &FlatTools<'_>) -> Result<Self, Invalid> {
        let mut conversation = Self {
            api,
            messages: Vec::with_capacity(given.len()),
            effort: None,
        };
        for turn in given {
            conversation.add(turn.clone(), tools)?;
        }
        // Most servers would begin a new message, which the app would take for the rest of its own.
        let is_begun = |turn: &Message| {
            turn.role == Role::Assistant && turn.tool_calls.is_empty() && !turn.content.is_empty()
        };
        if api == Api::Messages && conversation.messages.last().is_some_and(is_begun) {
            return Err(conversation.lacks("way to go on from the assistant's last words"));
        }
        Ok(conversation)
    }

    pub fn to_value(&self) -> Value {
        let message = |turn: &Message| {
            let mut sent = json!(turn);
            if let Some(content) = sent.get_mut("content").filter(|content| *content == "")
                && !turn.tool_calls.is_empty()
            {
                *content = Value::Null;
            }
            let parts = sent.get_mut("content").and_then(Value::as_array_mut);
            for part in parts.into_iter().flatten() {
                if let Some(block) = part.get_mut("other") {
                    *part = block.take();
                }
            }
            sent
        };
        self.messages.iter().map(message).collect()
    }

    fn add(&mut self, mut turn: Message, tools: &FlatTools<'_>) -> Result<(), Invalid> {
        let parts = std::mem::take(&mut turn.content);
        let had_parts = !parts.is_empty();
        for part in parts {
            turn.content.extend(self.part(turn.role, part)?);
        }
        for call in &mut turn.tool_calls {
            tools.flatten_name(call);
            let mut keys = call.extra.keys();
            if let Some(key) = keys.find(|key| !reasoning::OF_A_CALL.contains(&key.as_str())) {
                return Err(self.lacks(&format!("{} in a tool call", quoted(key))));
            }
        }
        if self.api != Api::Chat {
            self.translate(&mut turn)?;
        }
        let is_emptied = had_parts && turn.content.is_empty() && turn.tool_calls.is_empty();
        match self.messages.last_mut() {
            _ if is_emptied && turn.role != Role::Tool => {}
            // Nothing may come between calls and their results.
            Some(last)
                if self.api != Api::Chat
                    && turn.role == Role::Assistant
                    && !last.tool_calls.is_empty() =>
            {
                last.content.extend(turn.content);
                last.tool_calls.extend(turn.tool_calls);
            }
            _ => self.messages.push(turn),
        }
        Ok(())
    }

    /// An app of Chat Completions sends what its provider takes, echoed reasoning too. Those of the
    /// other APIs do not.
    fn translate(&self, turn: &mut Message) -> Result<(), Invalid> {
        if turn.role == Role::Developer {
            // Many chat templates know only this one.
            turn.role = Role::System;
        }
        if turn.extra.shift_remove("is_error").is_some() {
            turn.content.insert(0, Part::Text("Error: ".into()));
        }
        turn.extra
            .retain(|key, _| !reasoning::OF_A_MESSAGE.contains(&key.as_str()));
        let mut keys = turn.extra.keys();
        match keys.find(|key| !["name", "refusal"].contains(&key.as_str())) {
            Some(key) => Err(self.lacks(&format!("{} in a message", quoted(key)))),
            None => Ok(()),
        }
    }

    /// `None` for what the request says elsewhere.
    fn part(&mut self, role: Role, part: Part) -> Result<Option<Part>, Invalid> {
        let is_plain = |key: &String| key == "file_data" || key == "filename";
        let why = match &part {
            Part::Tools(_) => return Ok(None),
            Part::Other(block) => return self.block(block),
            Part::Text(_) => return Ok(Some(part)),
            _ if self.api == Api::Chat => return Ok(Some(part)),
            _ if role != Role::User => "images and files only in a user's message",
            Part::File(file) if !file.keys().all(is_plain) => "a file only as its data and name",
            Part::Image(_) | Part::File(_) => return Ok(Some(part)),
        };
        Err(cannot_send(
            conversation_field(self.api),
            &format!("Chat Completions takes {why}"),
        ))
    }

    fn block(&mut self, block: &Block) -> Result<Option<Part>, Invalid> {
        let is_set = |key, inner| block.0.get(key).and_then(|it| it.get(inner));
        let only = |key, inner| {
            let members = block.0.get(key).and_then(Value::as_object);
            is_set(key, inner)
                .filter(|_| block.0.len() == 2 && members.is_some_and(|it| it.len() == 1))
        };
        match block.kind() {
            _ if only_loads_tools(block) => Ok(None),
            "configuration_update" if only("tools", "add").is_some() => Ok(None),
            "configuration_update" if only("reasoning", "effort").is_some() => {
                self.effort = only("reasoning", "effort").cloned();
                Ok(None)
            }
            // What other providers add to Chat Completions, in the manner of `image_url`.
            "video_url" | "document_url" if self.api == Api::Chat => {
                Ok(Some(Part::Other(block.clone())))
            }
            // All that these say is text, unless they ask to be cited.
            "search_result" | "tool_reference"
                if is_set("citations", "enabled").is_none_or(|enabled| enabled == false) =>
            {
                Ok(Some(Part::Text(json!(block).to_string())))
            }
            kind => Err(self.lacks(&format!("part or item like {}", quoted(kind)))),
        }
    }

    fn lacks(&self, what: &str) -> Invalid {
        let why = format!("Chat Completions has no {what}");
        cannot_send(conversation_field(self.api), &why)
    }
}

/// The upstream is sent every tool, so how each came to be offered does not matter.
fn only_loads_tools(block: &Block) -> bool {
    match block.kind() {
        "additional_tools" | "tool_addition" => true,
        "server_tool_use" => block
            .text("name")
            .is_some_and(|it| it.starts_with("tool_search")),
        kind => kind.starts_with("tool_search"),
    }
}
