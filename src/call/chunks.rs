//! The stored chunks of an answer that was given as a stream. A replay keeps their boundaries.

use serde::{Deserialize, Deserializer, Serialize};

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
pub(super) struct CallChunk {
    #[serde(default)]
    pub index: usize,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub id: Option<String>,
    #[serde(default)]
    pub function: FunctionChunk,
}

#[derive(Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct FunctionChunk {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    #[serde(default)]
    pub arguments: String,
}

impl Chunk {
    pub fn pieces(&self) -> impl Iterator<Item = Piece<'_>> {
        let calls = self.tool_calls.iter();
        let calls = calls.map(|call| Piece::Arguments {
            call: call.index,
            text: &call.function.arguments,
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
