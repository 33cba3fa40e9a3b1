//! One turn of a conversation. Serialised, these types are the stored form, which every later
//! release must read.

use serde::ser::SerializeMap;
use serde::{Deserialize, Serialize, Serializer};
use serde_json::{Map, Value};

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
    /// `name`, `is_error` and whatever else the app sent: kept, shown and keyed.
    #[serde(flatten)]
    pub extra: Map<String, Value>,
}

impl Message {
    pub fn new(role: Role, mut content: Vec<Part>) -> Self {
        content.retain(|part| part.text() != Some(""));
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

    pub(super) fn preview(&self) -> String {
        let parts = self.content.iter().map(|part| match part {
            Part::Text(text) => text,
            Part::Image(_) => "[image]",
            Part::File(_) => "[file]",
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
            Self::Image(_) | Self::File(_) => None,
        }
    }
}

impl Serialize for Part {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        fn tagged<S: Serializer>(
            serializer: S,
            kind: &str,
            body: &impl Serialize,
        ) -> Result<S::Ok, S::Error> {
            let mut map = serializer.serialize_map(Some(2))?;
            map.serialize_entry("type", kind)?;
            map.serialize_entry(kind, body)?;
            map.end()
        }
        match self {
            Self::Text(text) => tagged(serializer, "text", text),
            Self::Image(image) => tagged(serializer, "image_url", image),
            Self::File(file) => tagged(serializer, "file", file),
        }
    }
}

/// Serialises as `"function"`, the only kind of tool.
#[derive(Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ToolKind {
    #[default]
    Function,
}

#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct ToolCall {
    #[serde(default)]
    pub id: String,
    #[serde(rename = "type", default)]
    kind: ToolKind,
    pub function: FunctionCall,
}

#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct FunctionCall {
    pub name: String,
    /// JSON text, as its author wrote it.
    pub arguments: String,
}

impl ToolCall {
    pub fn new(id: String, name: String, arguments: String) -> Self {
        Self {
            id,
            kind: ToolKind::Function,
            function: FunctionCall { name, arguments },
        }
    }
}
