//! The one form of a request, whichever API the app used.

use std::borrow::Cow;
use std::fmt;

use serde::ser::SerializeMap;
use serde::{Serialize, Serializer};
use serde_json::{Map, Value, json};

use super::message::{Message, Part, ToolKind};

/// Serialises as `{messages, tools, params}`: the stored form, which every later release must read.
#[derive(Clone, Serialize)]
pub struct Request {
    pub messages: Vec<Message>,
    pub tools: Vec<Tool>,
    pub params: Params,
}

#[derive(Clone, Serialize)]
pub struct Tool {
    #[serde(rename = "type")]
    pub kind: ToolKind,
    pub function: Function,
}

#[derive(Clone, Serialize)]
pub struct Function {
    pub name: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub description: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub parameters: Option<Value>,
    /// `strict` when it is true, and whatever else the app sent.
    #[serde(flatten)]
    pub extra: Map<String, Value>,
}

/// The two parameters with a structure of their own are typed, so that no redaction can make them
/// unreadable.
#[derive(Clone, Serialize)]
pub struct Params {
    #[serde(flatten)]
    pub plain: Map<String, Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tool_choice: Option<ToolChoice>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub response_format: Option<Format>,
}

#[derive(Clone)]
pub enum ToolChoice {
    None,
    Auto,
    Required,
    Named(String),
    Allowed { required: bool, names: Vec<String> },
}

impl ToolChoice {
    pub fn to_value(&self) -> Value {
        let named = |name: &String| json!({"type": "function", "function": {"name": name}});
        match self {
            Self::None => "none".into(),
            Self::Auto => "auto".into(),
            Self::Required => "required".into(),
            Self::Named(name) => named(name),
            Self::Allowed { required, names } => json!({"type": "allowed_tools", "allowed_tools": {
                "mode": if *required { "required" } else { "auto" },
                "tools": names.iter().map(named).collect::<Vec<_>>(),
            }}),
        }
    }

    pub(super) fn requires_a_call(&self) -> bool {
        matches!(
            self,
            Self::Required | Self::Named(_) | Self::Allowed { required: true, .. }
        )
    }

    /// The tools that it narrows the choice to, if it does.
    pub(super) fn names(&self) -> Option<&[String]> {
        match self {
            Self::Auto | Self::Required => None,
            Self::None => Some(&[]),
            Self::Named(name) => Some(std::slice::from_ref(name)),
            Self::Allowed { names, .. } => Some(names),
        }
    }
}

impl Serialize for ToolChoice {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.to_value().serialize(serializer)
    }
}

/// JSON output. Plain text is the absence of a format.
#[derive(Clone)]
pub enum Format {
    Object,
    Schema(Box<OutputSchema>),
}

#[derive(Clone, Serialize)]
pub struct OutputSchema {
    pub name: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub description: Option<String>,
    pub schema: Value,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub strict: bool,
}

impl Serialize for Format {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut map = serializer.serialize_map(None)?;
        match self {
            Self::Object => map.serialize_entry("type", "json_object")?,
            Self::Schema(output) => {
                map.serialize_entry("type", "json_schema")?;
                map.serialize_entry("json_schema", output)?;
            }
        }
        map.end()
    }
}

impl Request {
    pub fn model(&self) -> Option<&str> {
        self.params.plain.get("model")?.as_str()
    }

    pub fn wants_json(&self) -> bool {
        self.params.response_format.is_some()
    }

    /// Chat Completions has two names for it.
    pub fn max_tokens(&self) -> Option<&Value> {
        self.params
            .plain
            .get("max_completion_tokens")
            .or_else(|| self.params.plain.get("max_tokens"))
    }

    pub fn allows_parallel_calls(&self) -> bool {
        self.params.plain.get("parallel_tool_calls") != Some(&Value::Bool(false))
    }

    /// The request that its stored answers are validated against.
    pub fn as_asked(&self, legacy_match: bool) -> Cow<'_, Self> {
        let mut asked = Cow::Borrowed(self);
        if legacy_match {
            // These are then not in the key, so the answer may be from a call with other values.
            let params = &mut asked.to_mut().params;
            (params.tool_choice, params.response_format) = (None, None);
        }
        asked
    }

    /// A preview of at most 200 characters.
    pub fn last_message(&self) -> String {
        self.messages
            .last()
            .map(Message::preview)
            .unwrap_or_default()
    }

    /// An estimate: a token for 4 bytes of text, 4 for each message, 85 for each image or file.
    pub fn prompt_tokens(&self) -> u64 {
        let messages = self.messages.iter().map(|message| {
            let parts = message
                .content
                .iter()
                .map(|part| Part::text(part).map_or(85 * 4, str::len));
            let calls = message
                .tool_calls
                .iter()
                .map(|call| call.function.name.len() + call.function.arguments.len());
            4 * 4 + parts.chain(calls).sum::<usize>()
        });
        let tools = self.tools.iter().map(|Tool { function, .. }| {
            let description = function.description.as_ref().map_or(0, String::len);
            function.name.len()
                + description
                + function.parameters.as_ref().map_or(0, super::json::size)
        });
        messages.chain(tools).sum::<usize>().div_ceil(4) as u64
    }
}

impl fmt::Debug for Request {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Request(..)")
    }
}
