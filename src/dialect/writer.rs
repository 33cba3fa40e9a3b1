//! Writes the reply to one call, whole or as server-sent events.

use std::borrow::Cow;

use serde::Serialize;
use serde_json::Value;

use super::{Dialect, chat, messages, responses};
use crate::call::{Answer, AnswerRef, Piece, Request, Served, Time};
use crate::wire::Problem;

pub struct Writer {
    head: Head,
    form: Form,
}

pub(super) enum Form {
    Chat(chat::Reply),
    Responses(Box<responses::Reply>),
    Messages,
}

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

impl Writer {
    pub(super) fn new(request: &Request, form: Form) -> Self {
        let model = request.model().unwrap_or("semula").to_owned();
        Self { head: Head { model, created: Time::now().0 / 1000, prompt_tokens: request.prompt_tokens() }, form }
    }

    /// `served` has one answer for each choice.
    pub fn plain(&self, served: &[Served]) -> Vec<u8> {
        let choices = self.head.choices(served);
        let Some(first) = choices.first() else { return Vec::new() };
        match &self.form {
            Form::Chat(_) => chat::Reply::plain(&self.head, first.id, &choices),
            Form::Responses(reply) => reply.plain(&self.head, first),
            Form::Messages => messages::plain(&self.head, first),
        }
    }

    /// The first events of a stream, which need no answer yet.
    pub fn open(&mut self, first: AnswerRef) -> String {
        match &mut self.form {
            Form::Chat(reply) => reply.open(&self.head, first),
            Form::Responses(reply) => reply.open(&self.head, first),
            Form::Messages => messages::open(&self.head, first),
        }
    }

    /// An event that says nothing. A comment would not do: some clients time out between events.
    pub fn keep_alive(&mut self) -> String {
        match &mut self.form {
            Form::Chat(reply) => reply.keep_alive(&self.head),
            Form::Responses(reply) => reply.keep_alive(&self.head),
            Form::Messages => event(&serde_json::json!({"type": "ping"})),
        }
    }

    /// The rest of a stream that was opened.
    pub fn finish(&mut self, served: &[Served]) -> String {
        let choices = self.head.choices(served);
        let Some(first) = choices.first() else { return String::new() };
        match &mut self.form {
            Form::Chat(reply) => reply.finish(&self.head, &choices),
            Form::Responses(reply) => reply.finish(&self.head, first),
            Form::Messages => messages::finish(&self.head, first),
        }
    }

    /// Ends a stream that was opened, so that the client raises. Merely closing it would pass for an empty answer.
    pub fn fail(&mut self, error: &Problem) -> String {
        match &mut self.form {
            Form::Chat(_) => data(&error.in_stream(Dialect::Chat)),
            Form::Responses(reply) => reply.fail(error),
            Form::Messages => event(&error.in_stream(Dialect::Messages)),
        }
    }
}

impl Head {
    fn choices<'a>(&self, served: &'a [Served]) -> Vec<Choice<'a>> {
        served.iter().map(|served| Choice { id: served.id, answer: served.answer.expand(&self.model) }).collect()
    }

    /// Prompt and completion tokens: the stored counts, or else estimates.
    pub fn tokens(&self, answer: &Answer) -> (u64, u64) {
        let stored = |name: &str| answer.usage()?.get(name)?.as_u64();
        let completion = stored("completion_tokens").unwrap_or_else(|| answer.completion_tokens());
        (stored("prompt_tokens").unwrap_or(self.prompt_tokens), completion)
    }
}

impl Choice<'_> {
    /// The text, unless the answer is tool calls or a refusal alone.
    pub fn text(&self) -> Option<&str> {
        let text = self.answer.content().unwrap_or_default();
        (!text.is_empty() || (self.answer.tool_calls().is_empty() && self.answer.refusal().is_none())).then_some(text)
    }

    /// The pieces of the text, and those of each call, for the APIs that stream one block after another.
    pub fn pieces_by_block(&self) -> (Vec<&str>, Vec<Vec<&str>>) {
        let (mut texts, mut calls) = (Vec::new(), vec![Vec::new(); self.answer.tool_calls().len()]);
        for piece in self.answer.pieces() {
            match piece {
                Piece::Text(text) => texts.push(text),
                Piece::Arguments { call, text } => calls.get_mut(call).into_iter().for_each(|pieces| pieces.push(text)),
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
    format!("data: {}\n\n", serde_json::to_string(payload).unwrap_or_default())
}

/// An event named after its `type`.
pub(super) fn event(payload: &Value) -> String {
    format!("event: {}\n{}", payload.get("type").and_then(Value::as_str).unwrap_or_default(), data(payload))
}
