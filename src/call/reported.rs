//! The model that a source says has answered. It is a stranger's text, and goes into a recording.

use serde::Deserialize;
use serde_json::Value;

use super::{Answer, Request, json};
use crate::policy::Output;
use crate::runner::{Printed, Reply};
use crate::secret::redact::holds_credential;

#[derive(Deserialize)]
struct Embeddings {
    model: Option<String>,
}

/// From output that was accepted as `answer`. JSON that is the model's own words reports nothing.
pub fn reported_model(
    request: &Request,
    printed: &Printed,
    output: Output,
    answer: &Answer,
) -> Option<String> {
    if request.is_embedding() {
        // As JSON values, a large batch would take gigabytes.
        let reply: Embeddings = serde_json::from_str(printed.text()).ok()?;
        return public_name(&reply.model?);
    }
    let Reply::Json(text) = printed.reply(request.wants_json()) else {
        return None;
    };
    let payload = json::parse(text.as_bytes()).ok()?;
    // Content that was cut at a stop sequence is only the start of the output.
    let is_content = |content: &str| !content.is_empty() && text.starts_with(content);
    if output == Output::Text || answer.content().is_some_and(is_content) {
        return None;
    }
    let chunks = payload.get("chunks").unwrap_or(&payload).as_array();
    let named = |part: &Value| public_name(part.get("model")?.as_str()?);
    let beside = [payload.get("source"), Some(&payload)];
    let mut parts = beside
        .into_iter()
        .flatten()
        .chain(chunks.into_iter().flatten());
    parts.find_map(named)
}

/// Local servers name a model by its file, whose directories are the operator's own business.
fn public_name(given: &str) -> Option<String> {
    let is_path = given.starts_with(['/', '~', '.']) || given.contains('\\');
    let name = match is_path {
        true => given.rsplit(['/', '\\']).find(|part| !part.is_empty())?,
        false => given,
    };
    let is_private = given.contains("://") || holds_credential(given);
    (!name.trim().is_empty() && !is_private).then(|| name.to_owned())
}
