//! What a call and its answer mean. Pure: no socket, file or database.

mod annotation;
mod answer;
mod api;
mod author;
pub mod block;
mod calls;
pub mod chat;
pub mod choice;
mod chunks;
mod embedding;
pub mod fields;
mod fit;
mod id;
pub mod json;
mod judge;
mod key;
mod keying;
mod logprobs;
mod matching;
pub mod message;
mod misplaced;
mod nearest;
pub mod offer;
mod order;
mod params;
mod payload;
mod provider;
mod reasoning;
mod redaction;
mod released;
mod reported;
pub mod request;
mod schema;
mod shape;
pub mod sharing;
mod spelling;
mod stop;
mod stream;
mod template;
#[cfg(test)]
mod tests;
mod time;
mod tokens;
pub mod tool;
mod upstream;
mod vector;

pub use annotation::Annotation;
pub use answer::{Answer, AnswerRef, FinishReason, Served};
pub use api::Api;
pub use chunks::Piece;
pub use id::{Id, random_base62};
pub use json::{parse_json, parse_json_up_to};
pub use judge::{Submission, judge, judge_output, judge_payload};
pub use key::{Key, KeyVersion};
pub use keying::{CallKeys, Keying, StoredKeys};
pub use logprobs::{Logprobs, Token};
pub use matching::{ALL_PARAMS, MatchSettings, Matching, Scrub};
pub use misplaced::called_tool;
pub use nearest::Excerpts;
pub use params::{Differing, ParamHashes};
pub use reasoning::{Reasoning, is_reasoning};
pub use reported::reported_model;
pub use request::Request;
pub use schema::spawn_judging_thread;
pub use shape::{Shape, answerer_input};
pub use template::MAX_MODEL_CHARS;
pub use time::Time;
pub use tokens::Tokens;
pub use upstream::judge_completion;
pub use vector::Vector;

/// Why a request or an answer is refused. It may quote the input, so it goes to the sender and
/// never to a log.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Invalid {
    /// The field, as a path such as `messages[0].content`; empty for the input as a whole.
    pub param: String,
    /// A whole sentence, which names the field too.
    pub message: String,
}

impl Invalid {
    /// `problem` continues a sentence that starts with the field: "must be a string".
    pub fn at(param: impl Into<String>, problem: impl std::fmt::Display) -> Self {
        let param = shorten(&param.into(), 300);
        let message = if param.is_empty() {
            format!("The body {problem}.")
        } else {
            format!("`{param}` {problem}.")
        };
        Self { param, message }
    }
}

/// At most `limit` characters, the last of them `…` when there were more.
pub fn shorten(text: &str, limit: usize) -> String {
    match text.chars().nth(limit) {
        Some(_) => text
            .chars()
            .take(limit.saturating_sub(1))
            .chain(['…'])
            .collect(),
        None => text.to_owned(),
    }
}

/// A sender's own text, fit to stand in a message.
pub fn quoted(text: &str) -> String {
    format!("{:?}", shorten(text, 80))
}
