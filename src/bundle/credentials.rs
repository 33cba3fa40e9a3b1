//! Naming what is about to go into git with a credential in it. Answers are never redacted, and a
//! request only by the table that it was recorded under.

use std::collections::HashSet;

use serde_json::Value;

use super::shared;
use crate::call::sharing::{Digest, references};
use crate::call::{Answer, Request};
use crate::secret::redact;

/// Takes an entry or an alias with its request whole.
pub fn holds_credential(item: &Value) -> bool {
    let request = item
        .get("request")
        .and_then(|request| Request::from_chat(request.clone()).ok());
    let mut answers = item
        .get("responses")
        .and_then(Value::as_array)
        .into_iter()
        .flatten();
    request.is_some_and(|mut request| request.any_text(redact::holds_credential))
        || answers.any(|answer| {
            serde_json::from_value(answer.clone())
                .is_ok_and(|answer: Answer| answer.holds_credential())
        })
}

/// For an export on its way, in which a part goes by only once. These hold a credential, or refer
/// to one that does.
#[derive(Default)]
pub struct Credentials(HashSet<Digest>);

impl Credentials {
    /// `parts` came with the item.
    pub fn are_in(&mut self, item: &Value, parts: &[(Digest, String)]) -> bool {
        let holding = parts.iter().filter(|it| is_in(&shared::parsed(&it.1)));
        self.0.extend(holding.map(|(digest, _)| *digest));
        while !self.0.is_empty() {
            let is_new = |it: &&(Digest, String)| !self.0.contains(&it.0) && self.refers(&it.1);
            let more: Vec<_> = parts.iter().filter(is_new).map(|it| it.0).collect();
            if more.is_empty() {
                break;
            }
            self.0.extend(more);
        }
        let request = item.get("request").unwrap_or(&Value::Null);
        let text = request.to_string();
        holds_credential(item)
            || self.refers(&text)
            || (!references(&text).is_empty() && is_in(request))
    }

    fn refers(&self, text: &str) -> bool {
        references(text).iter().any(|it| self.0.contains(&it.1))
    }
}

fn is_in(value: &Value) -> bool {
    match value {
        // Any run of letters turns up in a large enough image.
        Value::String(text) => !text.starts_with("data:") && redact::holds_credential(text),
        Value::Array(items) => items.iter().any(is_in),
        Value::Object(members) => members.values().any(is_in),
        _ => false,
    }
}
