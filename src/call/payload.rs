//! Reads the forms in which an answer may be given. It guesses nothing and drops nothing.

use serde_json::{Map, Value};

use super::answer::{Answer, FinishReason, Reply};
use super::chunks::Stream;
use super::fields::{Field, Fields};
use super::message::ToolCall;
use super::{Invalid, chat, json, quoted};

const FORMS: [&str; 5] = ["content", "tool_calls", "message", "choices", "chunks"];
const BESIDE: [&str; 2] = ["finish_reason", "usage"];

/// What a provider wraps its `choices` in.
const ENVELOPE: [&str; 7] = ["id", "object", "created", "model", "system_fingerprint", "service_tier", "obfuscation"];

const HOW_TO_WRAP: &str = r#"Give text as {"content": "…"}, JSON as a string inside it, as in {"content": "{\"label\": \"x\"}"}, and a tool call as {"tool_calls": [{"function": {"name": "…", "arguments": {…}}}]}"#;

const FINISH_REASONS: [(&str, FinishReason); 4] = [
    ("stop", FinishReason::Stop),
    ("length", FinishReason::Length),
    ("tool_calls", FinishReason::ToolCalls),
    ("content_filter", FinishReason::ContentFilter),
];

fn is_payload_key(key: &str, object: &Map<String, Value>) -> bool {
    FORMS.contains(&key) || BESIDE.contains(&key) || (ENVELOPE.contains(&key) && object.contains_key("choices"))
}

pub(super) fn has_only_payload_keys(object: &Map<String, Value>) -> bool {
    !object.is_empty() && object.keys().all(|key| is_payload_key(key, object))
}

pub(super) fn is_array_of_chunks(value: &Value) -> bool {
    let first = value.as_array().and_then(|items| items.first()?.as_object());
    first.is_some_and(|first| {
        ["choices", "delta", "role", "content", "tool_calls"].iter().any(|key| first.contains_key(*key))
    })
}

pub(super) fn text(content: &str) -> Answer {
    let message = Reply::new(Some(content.to_owned()), Vec::new());
    Answer { message, finish_reason: FinishReason::Stop, usage: None, chunks: Vec::new() }
}

/// What has been read of a payload so far.
#[derive(Default)]
struct Draft {
    reply: Option<Reply>,
    stream: Option<Stream>,
    finish_reason: Option<FinishReason>,
    usage: Option<Map<String, Value>>,
}

pub(super) fn read(payload: Value) -> Result<Answer, Invalid> {
    let mut draft = Draft::default();
    match &payload {
        Value::Object(object) => {
            if let Some(stray) = object.keys().find(|key| *key != "role" && !is_payload_key(key, object)) {
                let message = format!("The answer has the key {}, which no payload has. {HOW_TO_WRAP}.", quoted(stray));
                return Err(Invalid { param: super::shorten(stray, 80), message });
            }
            draft.object(Field::root(payload).object()?)?;
        }
        array if is_array_of_chunks(array) => {
            let chunks = Field { value: payload, path: "chunks".to_owned() };
            chunks.items()?.try_for_each(|chunk| draft.chunk(chunk.object()?.into()))?;
        }
        _ => {}
    }
    draft.finish()
}

impl Draft {
    fn object(&mut self, mut payload: Fields) -> Result<(), Invalid> {
        self.beside(&mut payload)?;
        if let Some(chunks) = payload.take("chunks").filter(|chunks| !json::is_empty(&chunks.value)) {
            chunks.items()?.try_for_each(|chunk| self.chunk(chunk))?;
        }
        if let Some(mut choice) = self.choice(&mut payload)? {
            self.reply = Some(message(choice.need("message")?.object()?)?);
            choice.finish()?;
        } else if let Some(given) = payload.object("message")? {
            self.reply = Some(message(given)?);
        } else if payload.peek("content").or(payload.peek("tool_calls")).is_some() {
            self.reply = Some(message(payload)?);
            return Ok(());
        }
        role(&mut payload)?;
        match FORMS.into_iter().find(|form| payload.peek(form).is_some()) {
            Some(form) => Err(payload.invalid(form, "is a second form of the answer: give only one")),
            None => Ok(()),
        }
    }

    fn beside(&mut self, fields: &mut Fields) -> Result<(), Invalid> {
        if let Some(reason) = fields.take("finish_reason") {
            self.finish_reason = Some(reason.one_of(&FINISH_REASONS)?);
        }
        if let Some(given) = fields.object("usage")? {
            self.usage = usage(given)?;
        }
        Ok(())
    }

    /// The only choice of a whole completion or chunk.
    fn choice(&mut self, envelope: &mut Fields) -> Result<Option<Fields>, Invalid> {
        if envelope.peek("choices").is_some() {
            envelope.ignore(&ENVELOPE);
        }
        let mut choices = envelope.list("choices", Field::object)?;
        let Some(mut choice) = choices.pop() else { return Ok(None) };
        if !choices.is_empty() || choice.take("index").is_some_and(|index| index.value != 0) {
            return Err(envelope.invalid("choices", "must hold one choice: each sample is an answer of its own"));
        }
        self.beside(&mut choice).map(|()| Some(choice))
    }

    /// A string, a delta, or a whole chunk of a chat stream.
    fn chunk(&mut self, field: Field) -> Result<(), Invalid> {
        if !field.value.is_object() {
            return self.stream.get_or_insert_default().push(field);
        }
        let mut chunk = field.object()?;
        self.beside(&mut chunk)?;
        if let Some(choice) = self.choice(&mut chunk)? {
            std::mem::replace(&mut chunk, choice).finish()?;
        }
        let delta = match chunk.take("delta") {
            Some(delta) => chunk.finish().map(|()| delta)?,
            None => chunk.into(),
        };
        self.stream.get_or_insert_default().push(delta)
    }

    fn finish(self) -> Result<Answer, Invalid> {
        let (streamed, chunks) = self.stream.map(Stream::finish).unzip();
        let message = match (self.reply, streamed) {
            (Some(whole), Some(streamed)) if !says_the_same(&whole, &streamed) => {
                return Err(Invalid::at("chunks", "do not add up to `message`: change both, or give only one"));
            }
            (whole, streamed) => whole.or(streamed).unwrap_or_default(),
        };
        if message.content.is_none() && message.tool_calls.is_empty() {
            let message = format!("The answer has neither content nor a tool call. {HOW_TO_WRAP}.");
            return Err(Invalid { param: "message".to_owned(), message });
        }
        let natural = if message.tool_calls.is_empty() { FinishReason::Stop } else { FinishReason::ToolCalls };
        let finish_reason = self.finish_reason.unwrap_or(natural);
        Ok(Answer { message, finish_reason, usage: self.usage, chunks: chunks.unwrap_or_default() })
    }
}

fn says_the_same(a: &Reply, b: &Reply) -> bool {
    a.content.as_deref().unwrap_or_default() == b.content.as_deref().unwrap_or_default()
        && a.tool_calls.iter().map(|call| &call.function).eq(b.tool_calls.iter().map(|call| &call.function))
}

pub(super) fn role(message: &mut Fields) -> Result<(), Invalid> {
    message.take("role").map_or(Ok(()), |role| role.one_of(&[("assistant", ())]))
}

fn message(mut fields: Fields) -> Result<Reply, Invalid> {
    // One path for a fault, whichever form it came in.
    fields.path = "message".to_owned();
    role(&mut fields)?;
    let content = fields.take("content").map(Field::string).transpose();
    let content = content.map_err(|wrong| Invalid { message: format!("{} {HOW_TO_WRAP}.", wrong.message), ..wrong })?;
    let tool_calls = fields.list("tool_calls", tool_call)?;
    fields.finish().map(|()| Reply::new(content, tool_calls))
}

fn tool_call(field: Field) -> Result<ToolCall, Invalid> {
    let mut fields = field.object()?;
    chat::function_kind(&mut fields)?;
    let form = r#"is required: write a call as {"function": {"name": "…", "arguments": {…}}}"#;
    let mut function = fields.object("function")?.ok_or_else(|| fields.invalid("function", form))?;
    let name = function.need_text("name")?;
    let arguments = function.take("arguments").map_or(Ok("{}".to_owned()), |given| chat::arguments(Some(given)))?;
    let call = ToolCall::new(fields.text("id")?.unwrap_or_default(), name, arguments);
    fields.ignore(&["index"]);
    fields.finish().and(function.finish()).map(|()| call)
}

fn usage(mut fields: Fields) -> Result<Option<Map<String, Value>>, Invalid> {
    let mut usage = Map::new();
    for name in ["prompt_tokens", "completion_tokens", "total_tokens"] {
        if let Some(count) = fields.take(name) {
            let count = u32::try_from(count.count()?).map_err(|_| fields.invalid(name, "must be below 2^32"))?;
            usage.insert(name.to_owned(), count.into());
        }
    }
    if usage.is_empty() {
        let wrong = |_| Invalid::at("usage", "must have `prompt_tokens` and `completion_tokens`");
        return fields.finish().map(|()| None).map_err(wrong);
    }
    usage.extend(fields.rest()?);
    Ok(Some(usage))
}
