//! Writes the reply to one call, whole or as server-sent events.

use std::borrow::Cow;

use super::reply::{Choice, Head, data, event};
use super::{Dialect, chat, messages, responses};
use crate::call::{Answer, AnswerRef, Request, Served, Time};
use crate::wire::Problem;

/// Fills in an answer's templates, given the request's model. The server passes [`Answer::expand`],
/// which reads the clock and makes random ids.
pub type Expand = for<'a> fn(&'a Answer, &str) -> Cow<'a, Answer>;

pub struct Writer {
    head: Head,
    form: Form,
    expand: Expand,
}

pub(super) enum Form {
    Chat(chat::Reply),
    Responses(Box<responses::Reply>),
    Messages(messages::Reply),
}

impl Writer {
    pub(super) fn new(request: &Request, form: Form, now: Time, expand: Expand) -> Self {
        let model = request.model().unwrap_or("semula").to_owned();
        Self {
            head: Head {
                model,
                created: now.0 / 1000,
                prompt_tokens: request.prompt_tokens(),
            },
            form,
            expand,
        }
    }

    /// `served` has one answer for each choice.
    pub fn plain(&self, served: &[Served]) -> Vec<u8> {
        let choices = self.choices(served);
        let Some(first) = choices.first() else {
            return Vec::new();
        };
        match &self.form {
            Form::Chat(_) => chat::Reply::plain(&self.head, first.id, &choices),
            Form::Responses(reply) => reply.plain(&self.head, first),
            Form::Messages(reply) => reply.plain(&self.head, first),
        }
    }

    /// The first events of a stream, which need no answer yet.
    pub fn open(&mut self, first: AnswerRef) -> String {
        match &mut self.form {
            Form::Chat(reply) => reply.open(&self.head, first),
            Form::Responses(reply) => reply.open(&self.head, first),
            Form::Messages(_) => messages::open(&self.head, first),
        }
    }

    /// An event that says nothing. A comment would not do: some clients time out between events.
    pub fn keep_alive(&mut self) -> String {
        match &mut self.form {
            Form::Chat(reply) => reply.keep_alive(&self.head),
            Form::Responses(reply) => reply.keep_alive(&self.head),
            Form::Messages(_) => event(&serde_json::json!({"type": "ping"})),
        }
    }

    /// The rest of a stream that was opened.
    pub fn finish(&mut self, served: &[Served]) -> String {
        let choices = self.choices(served);
        let Some(first) = choices.first() else {
            return String::new();
        };
        match &mut self.form {
            Form::Chat(reply) => reply.finish(&self.head, &choices),
            Form::Responses(reply) => reply.finish(&self.head, first),
            Form::Messages(reply) => reply.finish(&self.head, first),
        }
    }

    /// Ends a stream that was opened, so that the client raises. Merely closing it would pass for
    /// an empty answer.
    pub fn fail(&mut self, error: &Problem) -> String {
        match &mut self.form {
            Form::Chat(_) => data(&error.in_stream(Dialect::Chat)),
            Form::Responses(reply) => reply.fail(error),
            Form::Messages(_) => event(&error.in_stream(Dialect::Messages)),
        }
    }

    fn choices<'a>(&self, served: &'a [Served]) -> Vec<Choice<'a>> {
        let expanded = |served: &'a Served| (self.expand)(&served.answer, &self.head.model);
        served
            .iter()
            .map(|served| Choice {
                id: served.id,
                answer: expanded(served),
            })
            .collect()
    }
}
