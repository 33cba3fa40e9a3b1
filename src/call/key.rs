//! What counts when requests are matched. The key and the report of a difference come from the same
//! walk.

use std::borrow::Cow;
use std::collections::HashMap;
use std::fmt;

use serde::{Serialize, Serializer};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::json;
use super::message::{Message, Part, Role};
use super::request::{Format, Request};
use super::spelling::{Required, canonical};
use super::tool::ToolCall;
use super::{Matching, order, reasoning, spelling};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Key([u8; 32]);

impl Key {
    /// Turns a key of version 1 into the same hash's key of version 2, or back. So the two are
    /// never equal.
    pub(super) fn into_other_version(mut self) -> Self {
        self.0.iter_mut().for_each(|byte| *byte = !*byte);
        self
    }

    pub(super) fn from_bytes(hash: [u8; 32]) -> Self {
        Self(hash)
    }

    pub fn hex(&self) -> String {
        let nibbles = self.0.iter().flat_map(|byte| [byte >> 4, byte & 15]);
        let mut hex = String::with_capacity(2 * self.0.len());
        hex.extend(nibbles.filter_map(|nibble| char::from_digit(nibble.into(), 16)));
        hex
    }

    pub fn from_hex(hex: &str) -> Option<Self> {
        let mut nibbles = hex.chars().map(|digit| digit.to_digit(16));
        let mut bytes = [0; 32];
        for byte in &mut bytes {
            *byte = u8::try_from((nibbles.next()?? << 4) | nibbles.next()??).ok()?;
        }
        nibbles.next().is_none().then_some(Self(bytes))
    }
}

impl fmt::Debug for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.hex())
    }
}

/// The rules of redaction and matching that a key was made under.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum KeyVersion {
    /// Release 0.1: its table of credentials, and the order of `required` and of tool results
    /// counts, as does echoed reasoning, and `logprobs` need not.
    V1 = 1,
    V2 = 2,
}

impl KeyVersion {
    pub const CURRENT: Self = Self::V2;

    fn required(self) -> Required {
        match self {
            Self::V1 => Required::AsGiven,
            Self::V2 => Required::Sorted,
        }
    }

    pub fn from_number(number: u64) -> Option<Self> {
        [Self::V1, Self::V2]
            .into_iter()
            .find(|version| *version as u64 == number)
    }
}

impl Serialize for KeyVersion {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_u8(*self as u8)
    }
}

/// Where in a request a piece of text stands.
#[derive(Clone, Copy)]
pub(super) enum Place<'a> {
    Role { message: usize },
    Text { message: usize, part: Option<usize> },
    Attachment { message: usize, part: usize },
    Block { message: usize, part: usize },
    CallName { message: usize, call: usize },
    Arguments { message: usize, call: usize },
    Pairing { message: usize },
    Extra { message: usize },
    Tool { index: usize },
    Param { name: &'a str },
}

impl<'a> Place<'a> {
    /// What is hashed of a place: its kind, and a parameter's name. The order implies its position.
    pub(super) fn kind(self) -> (u8, &'a str) {
        match self {
            Self::Role { .. } => (b'r', ""),
            Self::Text { .. } => (b't', ""),
            Self::Attachment { .. } => (b'f', ""),
            Self::Block { .. } => (b'b', ""),
            Self::CallName { .. } => (b'c', ""),
            Self::Arguments { .. } => (b'a', ""),
            Self::Pairing { .. } => (b'i', ""),
            Self::Extra { .. } => (b'x', ""),
            Self::Tool { .. } => (b'T', ""),
            Self::Param { name } => (b'P', name),
        }
    }
}

impl Request {
    pub fn key(&self, matching: &Matching) -> Key {
        self.key_under(matching, KeyVersion::CURRENT)
    }

    /// Whether it has neither of the things that only one version of the key counts.
    pub(super) fn counts_alike_in_0_1(&self) -> bool {
        !self.asks_for_logprobs() && !self.messages.iter().any(Message::echoes_reasoning)
    }

    pub(super) fn key_under(&self, matching: &Matching, version: KeyVersion) -> Key {
        let mut hash = Sha256::new();
        self.walk(matching, version, &mut |place, text| {
            let (kind, name) = place.kind();
            hash.update([kind]);
            for piece in [name, &text] {
                hash.update((piece.len() as u64).to_le_bytes());
                hash.update(piece);
            }
        });
        let key = Key(hash.finalize().into());
        if version == KeyVersion::V1 {
            key
        } else {
            key.into_other_version()
        }
    }

    /// Visits all that counts under `matching`, in a fixed order and a canonical spelling.
    pub(super) fn walk<'a>(
        &'a self,
        matching: &'a Matching,
        version: KeyVersion,
        visit: &mut impl FnMut(Place<'a>, Cow<'a, str>),
    ) {
        let mut calls = Calls::default();
        // Every input and parameter of an embedding counts: vectors are of no use to another model.
        let is_whole = self.is_embedding();
        let tail = if is_whole { usize::MAX } else { matching.tail };
        let skipped = self.messages.len().saturating_sub(tail);
        let order = Some(&self.messages)
            .filter(|_| version > KeyVersion::V1)
            .and_then(|all| order::results_in_call_order(all));
        // A tool counts even if the message that loaded it does not.
        for (message, turn) in self.messages.iter().enumerate().take(skipped) {
            for (part, content) in turn.content.iter().enumerate() {
                if let Part::Tools(tools) = content {
                    let tools = spelling::tools(tools, matching);
                    visit(Place::Block { message, part }, tools.into());
                }
            }
        }
        for at in skipped..self.messages.len() {
            let message = order
                .as_ref()
                .and_then(|order| order.get(at).copied())
                .unwrap_or(at);
            let Some(turn) = self.messages.get(message) else {
                continue;
            };
            let role = match turn.role {
                // Which of the two a client sends depends on its API.
                Role::System | Role::Developer => "system",
                Role::User => "user",
                Role::Assistant => "assistant",
                Role::Tool => "tool",
                Role::Input => "input",
            };
            visit(Place::Role { message }, role.into());
            walk_content(turn, message, matching, &mut calls, visit);
            for (call, made) in turn.tool_calls.iter().enumerate() {
                calls.add(&made.id);
                walk_call(made, (message, call), matching, visit);
            }
            if let Some(id) = &turn.tool_call_id {
                let position = calls.position(id).map(|position| position.to_string());
                visit(
                    Place::Pairing { message },
                    position.unwrap_or_default().into(),
                );
            }
            if !turn.extra.is_empty() {
                let mut extra = turn.extra.clone();
                extra.retain(|key, _| version == KeyVersion::V1 || !turn.is_echoed_reasoning(key));
                if !extra.is_empty() {
                    visit(Place::Extra { message }, canonical(&extra.into()).into());
                }
            }
        }
        let mut tools: Vec<_> = self
            .tools
            .iter()
            .map(|offered| spelling::tool(offered, matching, version.required()))
            .zip(0..)
            .collect();
        tools.sort_unstable();
        for (text, index) in tools {
            visit(Place::Tool { index }, text.into());
        }
        let shaping = (matching.all_params || is_whole)
            .then(|| self.shaping_params())
            .into_iter()
            .flatten();
        let mut names: Vec<_> = matching
            .params
            .iter()
            .map(String::as_str)
            .chain(shaping)
            .chain(self.logprobs_params().filter(|_| version > KeyVersion::V1))
            .collect();
        names.sort_unstable();
        names.dedup();
        for name in names {
            if let Some(text) = self.param(name, version) {
                visit(Place::Param { name }, text.into());
            }
        }
    }

    pub(super) fn param(&self, name: &str, version: KeyVersion) -> Option<String> {
        match name {
            "tool_choice" => self
                .params
                .tool_choice
                .as_ref()
                .map(|choice| canonical(&choice.to_value())),
            "response_format" => self
                .params
                .response_format
                .as_ref()
                .map(|format| match format {
                    Format::Object => String::new(),
                    // The Messages API can give neither a name nor `strict`, and the schema is
                    // enforced either way.
                    Format::Schema(output) => {
                        canonical(&json!(output.description))
                            + &spelling::schema(&output.schema, version.required())
                    }
                }),
            "max_tokens" => self.max_tokens().map(canonical),
            _ => self.params.plain.get(name).map(|value| match value {
                Value::String(_) if name == "stop" => canonical(&json!([value])),
                value => canonical(value),
            }),
        }
    }
}

fn walk_content<'a>(
    turn: &'a Message,
    message: usize,
    matching: &Matching,
    calls: &mut Calls<'a>,
    visit: &mut impl FnMut(Place<'a>, Cow<'a, str>),
) {
    if matching.legacy {
        // The Python semula kept the text of a message as one string.
        let text = turn
            .content
            .iter()
            .filter_map(Part::text)
            .collect::<Vec<_>>()
            .join("\n");
        visit(
            Place::Text {
                message,
                part: None,
            },
            matching.scrub(&text).into_owned().into(),
        );
    }
    for (part, content) in turn.content.iter().enumerate() {
        match content {
            Part::Text(_) | Part::Image(_) if matching.legacy => {}
            Part::Text(text) => {
                visit(
                    Place::Text {
                        message,
                        part: (turn.content.len() > 1).then_some(part),
                    },
                    matching.scrub(text),
                );
            }
            Part::Image(image) => {
                visit(
                    Place::Attachment { message, part },
                    json::string_literal(image.detail.as_deref().unwrap_or("")).into(),
                );
                visit(
                    Place::Attachment { message, part },
                    image.url.as_str().into(),
                );
            }
            Part::File(file) => {
                visit(
                    Place::Attachment { message, part },
                    canonical(&Value::Object(file.clone())).into(),
                );
            }
            Part::Tools(tools) => {
                let tools = spelling::tools(tools, matching);
                visit(Place::Block { message, part }, tools.into());
            }
            Part::Other(block) => {
                let mut members = block.0.clone();
                if let Some((key, id)) = block.pairing() {
                    let position = calls.position(id).unwrap_or_else(|| calls.add(id));
                    members.insert(key.to_owned(), position.into());
                }
                let text = spelling::scrubbed(members.into(), matching);
                visit(Place::Block { message, part }, text.into());
            }
        }
    }
}

/// The calls of a conversation so far. A result is paired by the position of its call, the latest
/// with its id.
#[derive(Default)]
struct Calls<'a> {
    positions: HashMap<&'a str, usize>,
    count: usize,
}

impl<'a> Calls<'a> {
    fn add(&mut self, id: &'a str) -> usize {
        let position = self.count;
        self.positions.insert(id, position);
        self.count += 1;
        position
    }

    fn position(&self, id: &str) -> Option<usize> {
        self.positions.get(id).copied()
    }
}

fn walk_call<'a>(
    made: &'a ToolCall,
    (message, call): (usize, usize),
    matching: &Matching,
    visit: &mut impl FnMut(Place<'a>, Cow<'a, str>),
) {
    let (name, input) = (&made.function.name, &made.function.arguments);
    visit(Place::CallName { message, call }, name.into());
    if !made.is_plain() {
        let mut manner = made.extra.clone();
        manner.retain(|key, _| !reasoning::OF_A_CALL.contains(&key.as_str()));
        if !(made.kind.is_function() && made.namespace.is_none() && manner.is_empty()) {
            let manner = canonical(&json!([made.kind, made.namespace, manner]));
            visit(Place::CallName { message, call }, manner.into());
        }
    }
    let input = match made.kind.is_function() {
        true => spelling::arguments(input, matching),
        false => matching.scrub(input),
    };
    visit(Place::Arguments { message, call }, input);
}
