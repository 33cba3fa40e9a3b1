//! What the replies of all three APIs are made from, and the framing of server-sent events.

use std::borrow::Cow;

use serde::Serialize;
use serde_json::Value;

use crate::call::{Answer, AnswerRef, Piece};

/// What every part of a reply repeats.
pub(super) struct Head {
    pub model: String,
    /// Unix seconds.
    pub created: i64,
    pub prompt_tokens: u64,
}

/// An answer with its templates expanded for this serving.
pub(super) struct Choice<'a> {
    pub id: AnswerRef,
    pub answer: Cow<'a, Answer>,
}

impl Head {
    /// Prompt and completion tokens: the stored counts, or else estimates.
    pub fn tokens(&self, answer: &Answer) -> (u64, u64) {
        let stored = |name: &str| answer.usage()?.get(name)?.as_u64();
        let completion = stored("completion_tokens").unwrap_or_else(|| answer.completion_tokens());
        (
            stored("prompt_tokens").unwrap_or(self.prompt_tokens),
            completion,
        )
    }
}

impl Choice<'_> {
    /// The text, unless the answer is tool calls or a refusal alone.
    pub fn text(&self) -> Option<&str> {
        let text = self.answer.content().unwrap_or_default();
        (!text.is_empty()
            || (self.answer.tool_calls().is_empty() && self.answer.refusal().is_none()))
        .then_some(text)
    }

    /// The pieces of the text, and those of each call, for the APIs that stream one block after
    /// another.
    pub fn pieces_by_block(&self) -> (Vec<&str>, Vec<Vec<&str>>) {
        let (mut texts, mut calls) = (Vec::new(), vec![Vec::new(); self.answer.tool_calls().len()]);
        for piece in self.answer.pieces() {
            match piece {
                Piece::Text(text) => texts.push(text),
                Piece::Arguments { call, text } => calls
                    .get_mut(call)
                    .into_iter()
                    .for_each(|pieces| pieces.push(text)),
            }
        }
        (texts, calls)
    }
}

pub(super) fn body(reply: &impl Serialize) -> Vec<u8> {
    let mut body = Vec::with_capacity(1024);
    // Replies hold no map with keys other than strings, so writing one cannot fail.
    let _ = serde_json::to_writer(&mut body, reply);
    body
}

pub(super) fn data(payload: &Value) -> String {
    format!(
        "data: {}\n\n",
        serde_json::to_string(payload).unwrap_or_default()
    )
}

/// An event named after its `type`.
pub(super) fn event(payload: &Value) -> String {
    format!(
        "event: {}\n{}",
        payload
            .get("type")
            .and_then(Value::as_str)
            .unwrap_or_default(),
        data(payload)
    )
}
