//! The tokens that an answerer says it used. These are never estimated.

use serde_json::{Map, Value};

use super::{Answer, json};
use crate::policy::Output;
use crate::runner::{Printed, Reply};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Tokens {
    pub prompt: u32,
    pub completion: u32,
}

impl Tokens {
    pub fn of(answer: &Answer) -> Self {
        answer.usage().map(Self::in_usage).unwrap_or_default()
    }

    /// For output that did not become an answer, and was paid for all the same.
    pub fn in_output(printed: &Printed, output: Output) -> Self {
        let (Reply::Json(text), Output::Auto | Output::Payload) = (printed.reply(false), output)
        else {
            return Self::default();
        };
        let parts = match json::parse(text.as_bytes()).unwrap_or_default() {
            Value::Array(chunks) => chunks,
            payload => vec![payload],
        };
        let mut usages = parts
            .iter()
            .filter_map(|part| part.get("usage")?.as_object());
        usages.next_back().map(Self::in_usage).unwrap_or_default()
    }

    fn in_usage(usage: &Map<String, Value>) -> Self {
        let count = |name| u32::try_from(usage.get(name)?.as_u64()?).ok();
        Self {
            prompt: count("prompt_tokens").unwrap_or(0),
            completion: count("completion_tokens").unwrap_or(0),
        }
    }
}
