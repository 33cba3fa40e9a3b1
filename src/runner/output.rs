//! What the answerer printed: a payload, plain text, or a payload that broke. It is only ever data.

use std::fmt;

use serde::de::IgnoredAny;
use serde_json::Value;

use super::Reason;
use crate::secret::tripwire::Tripwire;

const FENCE: &str = "```";

/// Keys that hold a payload's answer, and keys that may stand beside them.
const ANSWER_KEYS: [&str; 5] = ["content", "tool_calls", "message", "chunks", "choices"];
const SIDE_KEYS: [&str; 5] = ["role", "finish_reason", "usage", "refusal", "templates"];

/// Trimmed, non-empty text. It has no `Display` and is not loggable.
pub struct Printed {
    text: String,
    /// A provider's stream that was printed line by line, as one JSON array.
    stream: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
#[cfg_attr(test, derive(Debug))]
pub enum Reply<'a> {
    /// An object or an array, verbatim, without its code fence; or the events of a stream, as an
    /// array.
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
        match text
            .trim_start_matches(|c: char| c == '\u{feff}' || c.is_whitespace())
            .trim_end()
        {
            "" => Err(Reason::NoOutput),
            text => Ok(Self {
                text: text.to_owned(),
                stream: joined_stream(text),
            }),
        }
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    pub fn reply(&self, wants_json: bool) -> Reply<'_> {
        if let Some(events) = &self.stream {
            return if is_json(events) {
                Reply::Json(events)
            } else {
                Reply::BrokenPayload
            };
        }
        let Some(inner) = inside_one_fence(&self.text) else {
            return classify(&self.text);
        };
        match classify(inner) {
            Reply::Json(json) if wants_json || is_payload_form(json) => Reply::Json(json),
            Reply::Text(scalar) if wants_json && is_json(scalar) => Reply::Text(scalar),
            Reply::BrokenPayload => Reply::BrokenPayload,
            _ => Reply::Text(&self.text),
        }
    }

    /// The text as a reply's content, whatever it looks like. Only JSON that was asked for loses
    /// its fence.
    pub fn verbatim(&self, wants_json: bool) -> &str {
        inside_one_fence(&self.text)
            .filter(|inner| wants_json && is_json(inner))
            .unwrap_or(&self.text)
    }

    pub fn trips(&self, tripwire: &Tripwire) -> bool {
        tripwire.is_in(&self.text)
            || matches!(self.reply(true), Reply::Json(json) if tripwire.is_split_across(json))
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

/// The server-sent events of a chat stream, or its chunks with one on each line.
fn joined_stream(text: &str) -> Option<String> {
    let is_framing = |line: &str| {
        line.is_empty()
            || [":", "event:", "id:", "retry:"]
                .iter()
                .any(|field| line.starts_with(field))
    };
    let lines = text.lines().map(str::trim).filter(|line| !is_framing(line));
    let events = lines.map(|line| line.strip_prefix("data:").unwrap_or(line).trim_start());
    let first = events
        .clone()
        .next()
        .filter(|first| first.starts_with('{') && *first != text)?;
    if !is_an_event(first) {
        return None;
    }
    let mut events: Vec<_> = events.collect();
    let is_done = events.pop_if(|last| *last == "[DONE]").is_some();
    let has_finished = |event: &&str| {
        let event = serde_json::from_str::<Value>(event).unwrap_or_default();
        event
            .pointer("/choices/0/finish_reason")
            .and_then(Value::as_str)
            .is_some_and(|reason| !reason.is_empty())
    };
    // A stream that broke off stays open, and so is a broken payload.
    let has_failed = text.lines().any(|line| {
        line.strip_prefix("event:")
            .is_some_and(|name| name.trim() == "error")
    });
    let closing = if !has_failed && (is_done || events.iter().any(has_finished)) {
        "]"
    } else {
        ""
    };
    Some(format!("[{}{closing}", events.join(",")))
}

/// JSON lines that a model wrote are not.
fn is_an_event(line: &str) -> bool {
    let event = serde_json::from_str::<Value>(line).unwrap_or_default();
    has_choices(&event)
        || event.pointer("/choices/0/index").is_some()
        || event
            .get("choices")
            .and_then(Value::as_array)
            .is_some_and(Vec::is_empty)
}

fn is_json(text: &str) -> bool {
    serde_json::from_str::<IgnoredAny>(text).is_ok()
}

fn inside_one_fence(text: &str) -> Option<&str> {
    let (language, body) = text
        .strip_prefix(FENCE)?
        .strip_suffix(FENCE)?
        .split_once('\n')?;
    let plain_opening = language.trim().chars().all(|c| c.is_ascii_alphanumeric());
    let only_fence = !body
        .lines()
        .any(|line| line.trim_start().starts_with(FENCE));
    (plain_opening && only_fence).then(|| body.trim())
}

/// Single quotes count: printing a Python dict is the commonest way to break a payload.
fn opens_like_a_payload(text: &str) -> bool {
    let object = text.strip_prefix('[').unwrap_or(text).trim_start();
    let first_key = object
        .strip_prefix('{')
        .and_then(|members| members.trim_start().strip_prefix(['"', '\'']))
        .and_then(|key| key.split_once(['"', '\'']));
    let has = |key: &str| {
        ['"', '\'']
            .iter()
            .any(|quote| text.contains(&format!("{quote}{key}")))
    };
    let is_a_completion =
        || has("chat.completion") || (has("choices") && (has("message") || has("delta")));
    first_key.is_some_and(|(key, _)| is_payload_key(key) || key == "error" || is_a_completion())
}

fn is_payload_key(key: &str) -> bool {
    ANSWER_KEYS.contains(&key) || SIDE_KEYS.contains(&key)
}

/// Strict, so that a JSON example in a reply, such as `{"message": "hello"}`, keeps its fence and
/// stays text.
fn is_payload_form(json: &str) -> bool {
    match serde_json::from_str(json) {
        Ok(Value::Array(chunks)) => chunks.iter().any(has_choices),
        Ok(completion) if has_choices(&completion) => true,
        Ok(Value::Object(members)) => {
            members.keys().all(|key| is_payload_key(key))
                && members.iter().any(|(key, value)| match key.as_str() {
                    "content" | "refusal" => value.is_string(),
                    "message" => value.is_object(),
                    "tool_calls" | "chunks" => value.is_array(),
                    _ => false,
                })
        }
        _ => false,
    }
}

fn has_choices(value: &Value) -> bool {
    value
        .pointer("/choices/0/message")
        .or_else(|| value.pointer("/choices/0/delta"))
        .is_some()
}
