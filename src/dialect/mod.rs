//! The three APIs that apps call. Each is read into the one [`Request`], and a [`Writer`] writes
//! the reply in the same API. Pure: whatever needs a clock or randomness is handed in.

mod api;
mod chat;
mod embeddings;
mod error;
mod messages;
mod reference;
mod reply;
mod responses;
mod writer;

#[cfg(test)]
mod tests;

use serde_json::Value;

pub use api::Dialect;
pub use embeddings::{EmbeddingsWriter, read_embeddings};
pub use reference::{Reference, Resolved};
pub use writer::Writer;

use crate::call::fields::{Field, Fields};
use crate::call::{Invalid, MAX_MODEL_CHARS, Request, Time};
use writer::{Expand, Form};

/// An app's call as it was read, with the writer of its reply.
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

    /// The reply will give `now` as its time of creation, and fill in templates with `expand`.
    pub fn parse(
        self,
        body: Value,
        resolved: &Resolved,
        now: Time,
        expand: Expand,
    ) -> Result<Incoming, Invalid> {
        let mut body = Field::root(body).object()?;
        let stream = body.flag("stream")?;
        let n = self.choices(&mut body)?;
        let (request, form) = match self {
            Self::Chat => {
                chat::read(body).map(|(request, options)| (request, Form::Chat(options)))?
            }
            Self::Responses => responses::read(body, resolved)
                .map(|(request, echo)| (request, Form::Responses(echo)))?,
            Self::Messages => {
                let request = messages::read(body)?;
                let reply = messages::Reply::new(&request);
                (request, Form::Messages(reply))
            }
        };
        // Every event of a stream repeats it.
        if request
            .model()
            .is_some_and(|model| model.chars().nth(MAX_MODEL_CHARS).is_some())
        {
            return Err(Invalid::at(
                "model",
                format_args!("must be at most {MAX_MODEL_CHARS} characters long"),
            ));
        }
        Ok(Incoming {
            writer: Writer::new(&request, form, now, expand),
            request,
            n,
            stream,
        })
    }

    fn choices(self, body: &mut Fields) -> Result<u32, Invalid> {
        match (self, body.take("n").map_or(Ok(1), Field::count)) {
            (Self::Chat, Ok(n @ 1..=128)) | (_, Ok(n @ 1)) => Ok(n as u32),
            (Self::Chat, _) => Err(body.invalid("n", "must be a whole number from 1 to 128")),
            _ => Err(body.invalid("n", "is not supported: a reply of this API has one choice")),
        }
    }
}
