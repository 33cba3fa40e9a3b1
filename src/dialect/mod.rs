//! The three APIs that apps speak, each a translation to and from the one request and answer. Pure.

mod chat;
mod error;
mod messages;
mod responses;
mod writer;

use std::collections::HashMap;
use std::sync::Arc;

use serde_json::Value;

use crate::call::fields::{Field, Fields};
use crate::call::{Answer, AnswerRef, Invalid, MAX_MODEL_CHARS, Request};
use writer::Form;
pub use writer::Writer;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dialect {
    Chat,
    Responses,
    Messages,
}

/// An earlier answer that a request names instead of repeating it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Reference {
    pub answer: AnswerRef,
    /// The call goes on from this one, and so needs its request too.
    pub is_previous: bool,
}

/// Each referenced answer that exists in the caller's project. Only the previous response comes with its request:
/// those of a long conversation each repeat all that went before.
pub type Resolved = HashMap<AnswerRef, (Option<Arc<Request>>, Answer)>;

pub struct Incoming {
    pub request: Request,
    /// How many choices, 1 to 128.
    pub n: u32,
    pub stream: bool,
    pub writer: Writer,
}

impl Dialect {
    /// What [`Dialect::parse`] will need to be given.
    pub fn references(self, body: &Value) -> Result<Vec<Reference>, Invalid> {
        match self {
            Self::Responses => responses::references(body),
            Self::Chat | Self::Messages => Ok(Vec::new()),
        }
    }

    pub fn parse(self, body: Value, resolved: &Resolved) -> Result<Incoming, Invalid> {
        let mut body = Field::root(body).object()?;
        let stream = body.flag("stream")?;
        let n = self.choices(&mut body)?;
        let (request, form) = match self {
            Self::Chat => chat::read(body).map(|(request, options)| (request, Form::Chat(options)))?,
            Self::Responses => {
                responses::read(body, resolved).map(|(request, echo)| (request, Form::Responses(echo)))?
            }
            Self::Messages => (messages::read(body)?, Form::Messages),
        };
        // Every event of a stream repeats it.
        if request.model().is_some_and(|model| model.chars().nth(MAX_MODEL_CHARS).is_some()) {
            return Err(Invalid::at("model", format_args!("must be at most {MAX_MODEL_CHARS} characters long")));
        }
        Ok(Incoming { writer: Writer::new(&request, form), request, n, stream })
    }

    fn choices(self, body: &mut Fields) -> Result<u32, Invalid> {
        match (self, body.take("n").map_or(Ok(1), Field::count)) {
            (Self::Chat, Ok(n @ 1..=128)) | (_, Ok(n @ 1)) => Ok(n as u32),
            (Self::Chat, _) => Err(body.invalid("n", "must be a whole number from 1 to 128")),
            _ => Err(body.invalid("n", "is not supported: a reply of this API has one choice")),
        }
    }
}
