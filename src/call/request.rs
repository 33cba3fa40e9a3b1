//! The one form of a request, whichever API the app used.

use std::borrow::Cow;
use std::fmt;

use serde::ser::SerializeMap;
use serde::{Serialize, Serializer};
use serde_json::{Map, Value};

use super::choice::ToolChoice;
use super::message::{Message, Part};
use super::tool::Tool;

/// They change what a reply holds, so they are in the key whatever the project's settings.
const LOGPROBS: [&str; 2] = ["logprobs", "top_logprobs"];

/// Serialises as `{messages, tools, params}`: the stored form, which every later release must read.
#[derive(Clone, Serialize)]
pub struct Request {
    pub messages: Vec<Message>,
    pub tools: Vec<Tool>,
    pub params: Params,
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
    /// Any `logprobs` came in an API that has no such field. Release 0.1 took such a call, and left
    /// the field out of its key.
    #[serde(skip)]
    pub has_stray_logprobs: bool,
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

    /// The parameters by which it asks for token probabilities.
    pub(super) fn logprobs_params(&self) -> impl Iterator<Item = &str> {
        let params = self.params.plain.iter();
        params
            .filter(|(name, value)| {
                LOGPROBS.contains(&name.as_str()) && **value != false && **value != 0
            })
            .map(|(name, _)| name.as_str())
    }

    pub(super) fn asks_for_logprobs(&self) -> bool {
        self.logprobs_params().next().is_some()
    }

    /// In `tools`, or in the conversation.
    pub fn has_tools(&self) -> bool {
        let mut parts = self.messages.iter().flat_map(|message| &message.content);
        !self.tools.is_empty() || parts.any(|part| matches!(part, Part::Tools(_)))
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
            let parts = message.content.iter().map(Part::size);
            let calls = message
                .tool_calls
                .iter()
                .map(|call| call.function.name.len() + call.function.arguments.len());
            4 * 4 + parts.chain(calls).sum::<usize>()
        });
        let tools = self.tools.iter().map(Tool::size);
        messages.chain(tools).sum::<usize>().div_ceil(4) as u64
    }
}

impl fmt::Debug for Request {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Request(..)")
    }
}
