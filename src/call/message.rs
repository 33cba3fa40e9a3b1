//! One turn of a conversation. Serialised, these types are the stored form, which every later
//! release must read.

use serde::{Serialize, Serializer};
use serde_json::{Map, Value};

use super::block::Block;
use super::reasoning;
use super::tool::{Tool, ToolCall, tagged};

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Role {
    System,
    Developer,
    User,
    Assistant,
    Tool,
    /// A text to embed. It shares a request with no other role.
    Input,
}

#[derive(Clone, Serialize)]
pub struct Message {
    pub role: Role,
    #[serde(serialize_with = "string_or_parts")]
    pub content: Vec<Part>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub tool_calls: Vec<ToolCall>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tool_call_id: Option<String>,
    /// `name`, `is_error` and whatever else the app sent: kept, shown, and keyed unless it is
    /// echoed reasoning.
    #[serde(flatten)]
    pub extra: Map<String, Value>,
}

impl Message {
    /// Leaves out empty texts, and the model's own reasoning. Under another role, such a part is
    /// something for the model to read.
    pub fn new(role: Role, mut content: Vec<Part>) -> Self {
        content.retain(|part| match part {
            Part::Other(block) => role != Role::Assistant || !reasoning::is_reasoning(block.kind()),
            part => part.text() != Some(""),
        });
        Self {
            role,
            content,
            tool_calls: Vec::new(),
            tool_call_id: None,
            extra: Map::new(),
        }
    }

    pub fn tool_result(call_id: String, content: Vec<Part>) -> Self {
        Self {
            tool_call_id: Some(call_id),
            ..Self::new(Role::Tool, content)
        }
    }

    /// Whether this member of `extra` is the model's reasoning, sent back to it.
    pub(super) fn is_echoed_reasoning(&self, key: &str) -> bool {
        self.role == Role::Assistant && reasoning::OF_A_MESSAGE.contains(&key)
    }

    pub(super) fn echoes_reasoning(&self) -> bool {
        self.extra.keys().any(|key| self.is_echoed_reasoning(key))
    }

    pub(super) fn preview(&self) -> String {
        let parts = self.content.iter().map(|part| match part {
            Part::Text(text) => text,
            Part::Image(_) => "[image]",
            Part::File(_) => "[file]",
            Part::Tools(_) => "[tools]",
            Part::Other(block) => block.kind(),
        });
        preview(parts, &self.tool_calls)
    }
}

/// Texts, then calls, in at most 200 characters.
pub(super) fn preview<'a>(texts: impl Iterator<Item = &'a str>, calls: &'a [ToolCall]) -> String {
    const LENGTH: usize = 200;
    let calls = calls
        .iter()
        .flat_map(|call| [" ", &call.function.name, "(", &call.function.arguments, ")"]);
    let pieces = texts
        .filter(|text| !text.is_empty())
        .flat_map(|text| [" ", text])
        .chain(calls);
    super::shorten(
        &pieces
            .flat_map(str::chars)
            .skip(1)
            .take(LENGTH + 1)
            .collect::<String>(),
        LENGTH,
    )
}

fn string_or_parts<S: Serializer>(parts: &[Part], serializer: S) -> Result<S::Ok, S::Error> {
    match parts {
        [] => serializer.serialize_str(""),
        [Part::Text(text)] => serializer.serialize_str(text),
        parts => parts.serialize(serializer),
    }
}

#[derive(Clone)]
pub enum Part {
    Text(String),
    Image(Image),
    /// `file_data`, `filename` and the like.
    File(Map<String, Value>),
    /// Tools that are offered from here on, such as those that a search found.
    Tools(Vec<Tool>),
    Other(Block),
}

#[derive(Clone, Serialize)]
pub struct Image {
    pub url: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub detail: Option<String>,
}

impl Part {
    pub fn image(url: String, detail: Option<String>) -> Self {
        Self::Image(Image {
            url,
            detail: detail.filter(|detail| detail != "auto"),
        })
    }

    pub fn text(&self) -> Option<&str> {
        match self {
            Self::Text(text) => Some(text),
            _ => None,
        }
    }

    pub fn is_media(&self) -> bool {
        matches!(self, Self::Image(_) | Self::File(_))
    }

    /// About the bytes that a model reads of it. An image or a file counts as 85 tokens.
    pub(super) fn size(&self) -> usize {
        match self {
            Self::Text(text) => text.len(),
            Self::Image(_) | Self::File(_) => 85 * 4,
            Self::Tools(tools) => tools.iter().map(Tool::size).sum(),
            Self::Other(block) => block.size(),
        }
    }
}

impl Serialize for Part {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Text(text) => tagged(serializer, "text", text),
            Self::Image(image) => tagged(serializer, "image_url", image),
            Self::File(file) => tagged(serializer, "file", file),
            Self::Tools(tools) => tagged(serializer, "tools", tools),
            Self::Other(block) => tagged(serializer, "other", block),
        }
    }
}
