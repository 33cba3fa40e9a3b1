//! Turns a request's messages into Anthropic's system text and turns, or says why it cannot.

use std::collections::HashSet;

use serde_json::{Value, json};

use super::media;
use crate::call::Request;
use crate::call::message::{Message, Part, Role};
use crate::call::tool::ToolCall;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Speaker {
    User,
    Assistant,
    /// Tool results. The provider takes them as the user's turn. They are kept apart because claude
    /// does not check an image that is in the same turn as a result.
    Tools,
}

pub struct Turn {
    pub speaker: Speaker,
    pub blocks: Vec<Value>,
}

#[derive(Default)]
pub struct Conversation {
    /// The paragraphs of the system text.
    pub system: Vec<String>,
    pub turns: Vec<Turn>,
    used_ids: HashSet<String>,
    /// The calls that still lack a result: the app's id for each, and ours.
    open_calls: Vec<(String, String)>,
    /// Blocks that must wait for those results, as the provider takes nothing in between.
    waiting: Vec<Value>,
}

impl Conversation {
    pub fn new(request: &Request) -> Result<Self, String> {
        let mut conversation = Self::default();
        let last = request.messages.len().saturating_sub(1);
        for (index, message) in request.messages.iter().enumerate() {
            // There must be a turn to answer, so the last message is always one.
            if conversation.turns.is_empty() && index < last && is_system_text(message) {
                let texts = message.content.iter().filter_map(words);
                conversation.system.extend(texts);
            } else {
                conversation
                    .add(message)
                    .map_err(|fault| format!("messages[{index}] {fault}"))?;
            }
        }
        if conversation
            .turns
            .last()
            .is_none_or(|turn| turn.speaker == Speaker::Assistant)
        {
            return Err(
                "its last turn is the assistant's, and claude cannot go on from one".to_owned(),
            );
        }
        if !conversation.open_calls.is_empty() {
            return Err("its last tool calls do not all have a result".to_owned());
        }
        Ok(conversation)
    }

    /// Adds an exchange at the end.
    pub fn add_exchange(&mut self, assistant: &str, user: &str) {
        self.push(Speaker::Assistant, text(assistant).into_iter().collect());
        self.push(Speaker::User, text(user).into_iter().collect());
    }

    fn add(&mut self, message: &Message) -> Result<(), String> {
        let mut blocks = blocks(&message.content)?;
        if message.role == Role::Tool {
            let result = self.tool_result(message, blocks)?;
            self.push(Speaker::Tools, vec![result]);
            if self.open_calls.is_empty() && !self.waiting.is_empty() {
                let waiting = std::mem::take(&mut self.waiting);
                self.push(Speaker::User, waiting);
            }
            return Ok(());
        }
        // Calls that the app sent as several messages are still one turn.
        let goes_on =
            message.role == Role::Assistant && self.last_speaker() == Some(Speaker::Assistant);
        // Such as the output of a built-in tool, among those of functions.
        let is_an_item = matches!(message.content.first(), Some(Part::Other(_)));
        if !self.open_calls.is_empty() && !goes_on && is_an_item {
            self.waiting.extend(blocks);
            return Ok(());
        }
        if !self.open_calls.is_empty() && !goes_on {
            return Err("comes before the results of the tool calls above it".to_owned());
        }
        let extra = |name| message.extra.get(name).and_then(Value::as_str);
        if let Some(name) = extra("name").filter(|_| !blocks.is_empty()) {
            blocks.splice(..0, text(&format!("{name}:")));
        }
        if message.role == Role::Assistant {
            if message.content.iter().any(Part::is_media) {
                return Err("has an image or a file in a turn of the assistant".to_owned());
            }
            blocks.extend(extra("refusal").and_then(text));
            blocks.extend(message.tool_calls.iter().map(|call| self.tool_use(call)));
            self.push(Speaker::Assistant, blocks);
        } else if message.role == Role::User {
            self.push(Speaker::User, blocks);
        } else {
            // claude takes system text only at the start, and a later one would mean something else
            // there.
            self.push(
                Speaker::User,
                text("<system>")
                    .into_iter()
                    .chain(blocks)
                    .chain(text("</system>"))
                    .collect(),
            );
        }
        Ok(())
    }

    fn last_speaker(&self) -> Option<Speaker> {
        self.turns.last().map(|turn| turn.speaker)
    }

    fn push(&mut self, speaker: Speaker, blocks: Vec<Value>) {
        match self.turns.last_mut() {
            Some(last) if last.speaker == speaker => last.blocks.extend(blocks),
            // The provider refuses an empty turn. claude fills in the user's, but not this one.
            _ if blocks.is_empty() && speaker == Speaker::Assistant => {}
            _ => self.turns.push(Turn { speaker, blocks }),
        }
    }

    fn tool_use(&mut self, call: &ToolCall) -> Value {
        // The provider wants ids that are unique and plain, which those of other providers need not
        // be.
        let mut id = call
            .id
            .replace(|c: char| !c.is_ascii_alphanumeric() && c != '-', "_");
        while !self.used_ids.insert(id.clone()) {
            id += &format!("_{}", self.used_ids.len());
        }
        self.open_calls.push((call.id.clone(), id.clone()));
        let input = match serde_json::from_str(&call.function.arguments) {
            _ if !call.kind.is_function() => json!({"input": call.function.arguments}),
            Ok(Value::Object(arguments)) => Value::Object(arguments),
            _ if call.function.arguments.trim().is_empty() => json!({}),
            // An app sends a model's broken call back to it, with the error as the result.
            _ => json!({"INVALID_JSON": call.function.arguments}),
        };
        let name = match &call.namespace {
            Some(namespace) => &format!("{namespace}__{}", call.function.name),
            None => &call.function.name,
        };
        json!({"type": "tool_use", "id": id, "name": name, "input": input})
    }

    fn tool_result(&mut self, message: &Message, content: Vec<Value>) -> Result<Value, String> {
        let call = self
            .open_calls
            .iter()
            .position(|(theirs, _)| Some(theirs) == message.tool_call_id.as_ref());
        let (_, id) = self
            .open_calls
            .remove(call.ok_or("is the result of no tool call in the turn before it")?);
        let is_error = message.extra.get("is_error") == Some(&Value::Bool(true));
        Ok(json!({
            "type": "tool_result",
            "tool_use_id": id,
            "content": content,
            "is_error": is_error,
        }))
    }
}

fn is_system_text(message: &Message) -> bool {
    matches!(message.role, Role::System | Role::Developer)
        && !message.content.iter().any(Part::is_media)
}

fn blocks(parts: &[Part]) -> Result<Vec<Value>, String> {
    let block = |part: &Part| match part {
        Part::Image(image) => Some(media::image(&image.url)),
        Part::File(file) => Some(media::document(file)),
        other => text(&words(other)?).map(Ok),
    };
    parts.iter().filter_map(block).collect()
}

/// claude takes no hosted tool's blocks, so the model gets them as JSON. Tools that a message loads
/// are listed with the others.
fn words(part: &Part) -> Option<String> {
    match part {
        Part::Text(words) => Some(words.clone()),
        Part::Other(block) => Some(format!("<item>{}</item>", json!(block))),
        Part::Image(_) | Part::File(_) | Part::Tools(_) => None,
    }
}

/// The provider refuses a block that is blank.
fn text(words: &str) -> Option<Value> {
    (!words.trim().is_empty()).then(|| json!({"type": "text", "text": words}))
}
