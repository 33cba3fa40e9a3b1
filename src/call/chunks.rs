//! The stored chunks of an answer that was given as a stream. A replay keeps their boundaries.

use serde::{Deserialize, Deserializer, Serialize};

use super::tool::{CallBody, ToolKind};

/// One step of a stream.
#[derive(Clone, Copy)]
pub enum Piece<'a> {
    Text(&'a str),
    Arguments { call: usize, text: &'a str },
}

/// A Chat Completions delta.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Chunk {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub content: Option<String>,
    #[serde(
        default,
        deserialize_with = "null_as_empty",
        skip_serializing_if = "Vec::is_empty"
    )]
    pub tool_calls: Vec<CallChunk>,
}

#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(from = "StoredCallChunk", into = "StoredCallChunk")]
pub(super) struct CallChunk {
    pub index: usize,
    pub id: Option<String>,
    pub kind: ToolKind,
    pub name: Option<String>,
    /// A piece of the arguments, or of a custom tool's input.
    pub text: String,
}

#[derive(Serialize, Deserialize)]
struct StoredCallChunk {
    #[serde(default)]
    index: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    id: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    function: Option<CallBody<String>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    custom: Option<CallBody<String>>,
}

impl From<StoredCallChunk> for CallChunk {
    fn from(stored: StoredCallChunk) -> Self {
        let (kind, mut body) = CallBody::either(stored.function, stored.custom);
        Self {
            index: stored.index,
            id: stored.id,
            kind,
            text: body.take_text(),
            name: body.name,
        }
    }
}

impl From<CallChunk> for StoredCallChunk {
    fn from(chunk: CallChunk) -> Self {
        let body = Some(CallBody::new(chunk.kind, chunk.name, None, chunk.text));
        let (function, custom) = match chunk.kind {
            ToolKind::Function => (body, None),
            ToolKind::Custom => (None, body),
        };
        Self {
            index: chunk.index,
            id: chunk.id,
            function,
            custom,
        }
    }
}

impl Chunk {
    pub fn pieces(&self) -> impl Iterator<Item = Piece<'_>> {
        let calls = self.tool_calls.iter();
        let calls = calls.map(|call| Piece::Arguments {
            call: call.index,
            text: &call.text,
        });
        self.content
            .as_deref()
            .filter(|text| !text.is_empty())
            .map(Piece::Text)
            .into_iter()
            .chain(calls)
    }
}

pub(super) fn null_as_empty<'de, D: Deserializer<'de>, T: Deserialize<'de>>(
    from: D,
) -> Result<Vec<T>, D::Error> {
    Option::deserialize(from).map(Option::unwrap_or_default)
}
