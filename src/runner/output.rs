//! What the answerer printed: a payload, plain text, or a payload that broke. It is only ever data.

use std::fmt;

use serde::de::IgnoredAny;
use serde_json::Value;

use super::Reason;
use crate::secret::tripwire::Tripwire;

const FENCE: &str = "```";

/// Keys that hold a payload's answer, and keys that may stand beside them.
const ANSWER_KEYS: [&str; 5] = ["content", "tool_calls", "message", "chunks", "choices"];
const SIDE_KEYS: [&str; 3] = ["role", "finish_reason", "usage"];

/// Trimmed, non-empty text. It has no `Display` and is not loggable.
pub struct Printed(String);

#[derive(Clone, Copy, PartialEq, Eq)]
#[cfg_attr(test, derive(Debug))]
pub enum Reply<'a> {
    /// An object or an array, verbatim, without its code fence.
    Json(&'a str),
    Text(&'a str),
    BrokenPayload,
}

impl fmt::Debug for Printed {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("Printed(..)")
    }
}

impl Printed {
    pub fn new(bytes: &[u8]) -> Result<Self, Reason> {
        let text = str::from_utf8(bytes).map_err(|_| Reason::NotUtf8)?;
        match text.trim_start_matches(|c: char| c == '\u{feff}' || c.is_whitespace()).trim_end() {
            "" => Err(Reason::NoOutput),
            text => Ok(Self(text.to_owned())),
        }
    }

    pub fn text(&self) -> &str {
        &self.0
    }

    pub fn reply(&self, wants_json: bool) -> Reply<'_> {
        let Some(inner) = inside_one_fence(&self.0) else { return classify(&self.0) };
        match classify(inner) {
            Reply::Json(json) if wants_json || is_payload_form(json) => Reply::Json(json),
            Reply::Text(scalar) if wants_json && is_json(scalar) => Reply::Text(scalar),
            Reply::BrokenPayload => Reply::BrokenPayload,
            _ => Reply::Text(&self.0),
        }
    }

    pub fn trips(&self, tripwire: &Tripwire) -> bool {
        tripwire.is_in(&self.0) || matches!(self.reply(true), Reply::Json(json) if tripwire.is_split_across(json))
    }
}

fn classify(text: &str) -> Reply<'_> {
    if text.starts_with(['{', '[']) && is_json(text) {
        Reply::Json(text)
    } else if opens_like_a_payload(text) {
        Reply::BrokenPayload
    } else {
        Reply::Text(text)
    }
}

fn is_json(text: &str) -> bool {
    serde_json::from_str::<IgnoredAny>(text).is_ok()
}

fn inside_one_fence(text: &str) -> Option<&str> {
    let (language, body) = text.strip_prefix(FENCE)?.strip_suffix(FENCE)?.split_once('\n')?;
    let plain_opening = language.trim().chars().all(|c| c.is_ascii_alphanumeric());
    let only_fence = !body.lines().any(|line| line.trim_start().starts_with(FENCE));
    (plain_opening && only_fence).then(|| body.trim())
}

/// Single quotes count: printing a Python dict is the commonest way to break a payload.
fn opens_like_a_payload(text: &str) -> bool {
    let object = text.strip_prefix('[').unwrap_or(text).trim_start();
    let first_key = object
        .strip_prefix('{')
        .and_then(|members| members.trim_start().strip_prefix(['"', '\'']))
        .and_then(|key| key.split_once(['"', '\'']));
    first_key.is_some_and(|(key, _)| is_payload_key(key))
}

fn is_payload_key(key: &str) -> bool {
    ANSWER_KEYS.contains(&key) || SIDE_KEYS.contains(&key)
}

/// Strict, so that a JSON example in a reply, such as `{"message": "hello"}`, keeps its fence and stays text.
fn is_payload_form(json: &str) -> bool {
    match serde_json::from_str(json) {
        Ok(Value::Array(chunks)) => chunks.first().is_some_and(has_choices),
        Ok(completion) if has_choices(&completion) => true,
        Ok(Value::Object(members)) => {
            members.keys().all(|key| is_payload_key(key))
                && members.iter().any(|(key, value)| match key.as_str() {
                    "content" => value.is_string(),
                    "message" => value.is_object(),
                    "tool_calls" | "chunks" => value.is_array(),
                    _ => false,
                })
        }
        _ => false,
    }
}

fn has_choices(value: &Value) -> bool {
    value.pointer("/choices/0/message").or_else(|| value.pointer("/choices/0/delta")).is_some()
}
