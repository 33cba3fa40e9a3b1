//! What real providers send: their completions, their words for why one ended, and their errors.

use serde_json::{Map, Value};

use super::fields::{Field, Fields};
use super::{FinishReason, Invalid, json, quoted};

/// Vendors' words for each reason, after OpenAI's own. Case does not count.
const FINISH_WORDS: [(FinishReason, &[&str]); 4] = [
    (
        FinishReason::Stop,
        &[
            "stop",
            "eos",
            "eos_token",
            "end_turn",
            "stop_sequence",
            "complete",
        ],
    ),
    (
        FinishReason::Length,
        &[
            "length",
            "max_tokens",
            "max_output_tokens",
            "model_length",
            "model_context_window_exceeded",
            "token_limit",
        ],
    ),
    (
        FinishReason::ToolCalls,
        &["tool_calls", "tool_call", "tool_use", "function_call"],
    ),
    (
        FinishReason::ContentFilter,
        &[
            "content_filter",
            "content_filtered",
            "guardrail_intervened",
            "refusal",
            "safety",
            "sensitive",
            "recitation",
            "blocklist",
            "prohibited_content",
            "spii",
        ],
    ),
];

/// All the keys that stand at the top of the errors of providers and of their gateways.
const ERROR_KEYS: [&str; 14] = [
    "error",
    "detail",
    "title",
    "message",
    "code",
    "status",
    "statusCode",
    "type",
    "object",
    "param",
    "error_type",
    "id",
    "request_id",
    "user_id",
];

/// What web frameworks put in `detail`.
const HTTP_PHRASES: [&str; 6] = [
    "Not Found",
    "Unauthorized",
    "Not authenticated",
    "Forbidden",
    "Method Not Allowed",
    "Internal Server Error",
];

/// Replies of other APIs than Chat Completions: a key, its value, and a second key that is there
/// too.
const OTHER_REPLIES: [(&str, &str, &str); 4] = [
    ("type", "message", "stop_reason"),
    ("type", "result", "is_error"),
    ("object", "response", "output"),
    ("object", "text_completion", "choices"),
];

/// `None` if the reason must be inferred from the message: the word is empty, or is a vendor's own
/// word for an ordinary end.
pub(super) fn finish_reason(field: Field) -> Result<Option<FinishReason>, Invalid> {
    let Some(word) = field.value.as_str() else {
        return Err(field.expected("a string"));
    };
    match FINISH_WORDS
        .iter()
        .find(|(_, words)| words.iter().any(|known| known.eq_ignore_ascii_case(word)))
    {
        Some((FinishReason::Stop, _)) if word != "stop" => Ok(None),
        Some((reason, _)) => Ok(Some(*reason)),
        None if word.is_empty() => Ok(None),
        None => Err(field.invalid(format_args!(
            "is {}, which does not say that the answer ended well: it must be \"stop\", \
             \"length\", \"tool_calls\" or \"content_filter\"",
            quoted(word)
        ))),
    }
}

/// A whole chat completion, or the chunks of its stream.
pub(super) fn is_completion(value: &Value) -> bool {
    let is_one = |value: &Value| {
        let has = |path| value.pointer(path).is_some_and(Value::is_object);
        let kind = value
            .get("object")
            .and_then(Value::as_str)
            .unwrap_or_default();
        has("/choices/0/message") || has("/choices/0/delta") || kind.starts_with("chat.completion")
    };
    value
        .as_array()
        .map_or_else(|| is_one(value), |chunks| chunks.iter().any(is_one))
}

/// The key by which a value shows itself to be a provider's error, or a reply that cannot be read,
/// and not a model's JSON.
pub(super) fn mark_of_no_answer(value: &Value) -> Option<&'static str> {
    // Google's streams put each reply, and an error, in a list.
    let value = value.get(0).unwrap_or(value);
    let object = value.as_object()?;
    let is = |key: &str, word: &str| object.get(key).is_some_and(|value| value == word);
    let other = OTHER_REPLIES
        .iter()
        .find(|(key, word, second)| is(key, word) && object.contains_key(*second));
    let ollama = ["model", "created_at", "done"]
        .iter()
        .all(|key| object.contains_key(*key))
        .then_some("done");
    let gemini = value
        .pointer("/candidates/0/content/parts")
        .map(|_| "candidates");
    let messages_stream =
        (is("type", "message_start") || is("type", "response.created")).then_some("type");
    mark_of_error(object)
        .or(other.map(|(_, _, second)| *second))
        .or(ollama)
        .or(gemini)
        .or(messages_stream)
}

fn mark_of_error(object: &Map<String, Value>) -> Option<&'static str> {
    let says_failure = |key: &&str| {
        object.get(*key).is_some_and(|value| match (*key, value) {
            ("error", Value::Object(details)) => !details.is_empty(),
            // Beside a `status` or a `message` of its own, this is as likely a model's "none".
            ("error", Value::String(text)) => {
                !text.is_empty()
                    && !object.contains_key("status")
                    && !object.contains_key("message")
            }
            ("object" | "type", Value::String(kind)) => {
                object.len() > 1 && (kind == "error" || kind.ends_with("_error"))
            }
            ("code" | "status" | "statusCode", Value::Number(status)) => {
                object.len() > 1
                    && status
                        .as_u64()
                        .is_some_and(|status| (400..600).contains(&status))
            }
            ("detail", Value::String(text)) => HTTP_PHRASES.contains(&text.as_str()),
            ("request_id", _) => object.contains_key("message"),
            _ => false,
        })
    };
    let has_only_error_keys = object.keys().all(|key| ERROR_KEYS.contains(&key.as_str()));
    ERROR_KEYS
        .into_iter()
        .find(says_failure)
        .filter(|_| has_only_error_keys)
}

/// An error in the place of a stream's next chunk.
pub(super) fn is_error_event(chunk: &Value) -> bool {
    let is_error = |key| chunk.get(key).is_some_and(|kind| kind == "error");
    is_error("object") || is_error("type") || chunk.as_object().and_then(mark_of_error).is_some()
}

/// Providers report a failure inside a reply too: beside its choices, or in one.
pub(super) fn refuse_error(fields: &mut Fields) -> Result<(), Invalid> {
    match fields
        .take("error")
        .filter(|error| !json::is_empty(&error.value) && error.value != false)
    {
        Some(error) => Err(error.invalid("reports a failure, and a failure is no answer")),
        None => Ok(()),
    }
}

/// The text of content that came as parts, and the model's reasoning. Its sources are neither.
pub(super) fn text_of_parts(parts: Field) -> Result<(Option<String>, String), Invalid> {
    let (mut text, mut thinking) = (None::<String>, String::new());
    for part in parts.items()? {
        let mut part = part.object()?;
        match part.need_text("type")?.as_str() {
            "text" => text
                .get_or_insert_default()
                .push_str(&part.need("text")?.string()?),
            kind @ ("thinking" | "reasoning") => match [kind, "text", "summary"]
                .into_iter()
                .find_map(|key| part.peek(key))
            {
                Some(Value::Array(pieces)) => {
                    thinking.extend(pieces.iter().filter_map(|it| it.get("text")?.as_str()));
                }
                words => thinking.extend(words.and_then(Value::as_str)),
            },
            "reference" => {}
            other => {
                return Err(part.invalid(
                    "type",
                    format_args!("is {}, and only text can be kept", quoted(other)),
                ));
            }
        }
    }
    Ok((text, thinking))
}

/// Whether an object is wrapped as a provider wraps its replies, and so may hold keys that nobody
/// here knows.
pub(super) fn has_choices(object: &Map<String, Value>) -> bool {
    object
        .get("choices")
        .is_some_and(|choices| !choices.is_null())
}
