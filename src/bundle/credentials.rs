//! Naming what is about to go into git with a credential in it. Answers are never redacted, and a
//! request only by the table that it was recorded under.

use serde_json::Value;

use crate::call::{Answer, Request};

/// Takes an entry or an alias as it stands in a bundle.
pub fn holds_credential(item: &Value) -> bool {
    let request = item
        .get("request")
        .and_then(|request| Request::from_chat(request.clone()).ok());
    let mut answers = item
        .get("responses")
        .and_then(Value::as_array)
        .into_iter()
        .flatten();
    request.is_some_and(|mut request| request.any_text(crate::secret::redact::holds_credential))
        || answers.any(|answer| {
            serde_json::from_value(answer.clone())
                .is_ok_and(|answer: Answer| answer.holds_credential())
        })
}
