//! Reads the forms in which an answer may be given. In our own forms every key counts, and an
//! unknown one is refused. In a provider's completion an unknown key is the vendor's, and is passed
//! over.

use serde_json::{Map, Value};

use super::answer::{Answer, FinishReason, Reply};
use super::author::{Author, HOW_TO_WRAP, SIGNATURE, role};
use super::fields::{Field, Fields};
use super::stream::Stream;
use super::tool::ToolCall;
use super::{Invalid, Logprobs, chat, json, provider, quoted};

const FORMS: [&str; 5] = ["content", "tool_calls", "message", "choices", "chunks"];
const BESIDE: [&str; 2] = ["finish_reason", "usage"];
/// What a message may have beside its content, and an app's own JSON too.
const REMARKS: [&str; 4] = [
    "reasoning",
    "reasoning_content",
    "reasoning_details",
    "annotations",
];

/// What a provider wraps its `choices` in.
const ENVELOPE: [&str; 7] = [
    "id",
    "object",
    "created",
    "model",
    "system_fingerprint",
    "service_tier",
    "obfuscation",
];

/// `refusal`, `templates`, `spare`, `source` and `logprobs` are common in apps' own JSON too, so
/// they count only with the kind of value that a payload gives them.
fn is_payload_key(key: &str, object: &Map<String, Value>) -> bool {
    FORMS.contains(&key)
        || BESIDE.contains(&key)
        || (ENVELOPE.contains(&key) && object.contains_key("choices"))
        || object.get(key).is_some_and(|value| match key {
            "refusal" => value.is_null() || value.is_string(),
            "templates" | "spare" => value.is_boolean(),
            "source" => value.get("recorded_at").is_some() || names_only_a_model(value),
            "logprobs" => value.is_null() || value.get("content").is_some(),
            _ => false,
        })
}

/// `{"model": "…"}`, by which an answerer says which model answered.
fn names_only_a_model(source: &Value) -> bool {
    source.as_object().is_some_and(|it| it.len() == 1)
        && source.get("model").is_some_and(Value::is_string)
}

/// Where JSON was asked for, `{"reasoning": "…", "content": "…"}` is that JSON, as it was in
/// release 0.1. Only with a schema, which would name those keys, can it be a payload around JSON.
pub(super) fn has_only_payload_keys(object: &Map<String, Value>, has_schema: bool) -> bool {
    let is_wrapping = || {
        let content = object.get("content").and_then(Value::as_str);
        content.is_some_and(|text| text.trim_start().starts_with(['{', '[']) && json::is_json(text))
            || object.get("tool_calls").is_some_and(Value::is_array)
    };
    let is_remark = |key: &str| has_schema && REMARKS.contains(&key) && is_wrapping();
    object
        .keys()
        .all(|key| is_payload_key(key, object) || is_remark(key))
        && FORMS
            .iter()
            .chain(&BESIDE)
            .any(|key| object.contains_key(*key))
}

pub(super) fn is_refusal(object: &Map<String, Value>) -> bool {
    object.get("refusal").is_some_and(Value::is_string)
        && object
            .keys()
            .all(|key| key == "role" || is_payload_key(key, object))
}

pub(super) fn is_array_of_chunks(value: &Value) -> bool {
    let first = value
        .as_array()
        .and_then(|items| items.first()?.as_object());
    first.is_some_and(|first| {
        ["choices", "delta", "role", "content", "tool_calls"]
            .iter()
            .any(|key| first.contains_key(*key))
    })
}

pub(super) fn text(content: &str) -> Answer {
    let message = Reply::new(Some(content.to_owned()), Vec::new());
    Answer {
        message,
        finish_reason: FinishReason::Stop,
        usage: None,
        logprobs: None,
        chunks: Vec::new(),
        templates: true,
        valid: true,
        embeddings: Vec::new(),
    }
}

/// What has been read of a payload so far.
#[derive(Default)]
struct Draft {
    author: Author,
    reply: Option<Reply>,
    stream: Option<Stream>,
    finish_reason: Option<FinishReason>,
    usage: Option<Map<String, Value>>,
    logprobs: Logprobs,
    is_verbatim: bool,
}

pub(super) fn read(payload: Value) -> Result<Answer, Invalid> {
    let answer = read_even_if_blank(payload)?;
    if answer.is_blank() {
        return Err(blank());
    }
    Ok(answer)
}

pub(super) fn blank() -> Invalid {
    Invalid {
        param: "message".to_owned(),
        message: format!("The answer has neither content nor a tool call. {HOW_TO_WRAP}."),
    }
}

pub(super) fn read_even_if_blank(payload: Value) -> Result<Answer, Invalid> {
    let mut draft = Draft::default();
    match &payload {
        Value::Object(object) if provider::has_choices(object) => {
            draft.author = Author::Provider;
            draft.object(Field::root(payload).object()?)?;
        }
        Value::Object(object) => {
            let is_flat = ["content", "tool_calls", "refusal"]
                .iter()
                .any(|key| object.get(*key).is_some_and(|value| !value.is_null()))
                && object.get("message").is_none_or(Value::is_null);
            let is_of_message = |key: &str| key == "role" || (is_flat && REMARKS.contains(&key));
            if let Some(stray) = object
                .keys()
                .find(|key| !is_of_message(key) && !is_payload_key(key, object))
            {
                let message = format!(
                    "The answer has the key {}, which no payload has. {HOW_TO_WRAP}.",
                    quoted(stray)
                );
                return Err(Invalid {
                    param: super::shorten(stray, 80),
                    message,
                });
            }
            draft.object(Field::root(payload).object()?)?;
        }
        array if is_array_of_chunks(array) || provider::is_completion(array) => {
            draft.chunks(
                Field {
                    value: payload,
                    path: "chunks".to_owned(),
                },
                |chunk| chunk.object().map(Into::into),
            )?;
        }
        _ => {}
    }
    draft.finish()
}

impl Draft {
    fn object(&mut self, mut payload: Fields) -> Result<(), Invalid> {
        self.beside(&mut payload)?;
        self.is_verbatim =
            payload.take("templates").map(Field::boolean).transpose()? == Some(false);
        // They describe an answer, such as one that is copied from an entry, and are no part of it.
        payload.ignore(&["source", "spare"]);
        if let Some(chunks) = payload
            .take("chunks")
            .filter(|chunks| !json::is_empty(&chunks.value))
        {
            self.chunks(chunks, Ok)?;
        }
        if let Some(mut choice) = self.choice(&mut payload)? {
            self.reply = Some(message(choice.need("message")?.object()?, self.author)?);
            return Ok(());
        } else if let Some(given) = payload.object("message")? {
            self.reply = Some(message(given, Author::Ours)?);
        } else if ["content", "tool_calls", "refusal"]
            .iter()
            .any(|key| payload.peek(key).is_some())
        {
            self.reply = Some(message(payload, Author::Ours)?);
            return Ok(());
        }
        role(&mut payload)?;
        match FORMS
            .into_iter()
            .chain(["refusal"])
            .find(|form| payload.peek(form).is_some())
        {
            Some(form) => {
                Err(payload.invalid(form, "is a second form of the answer: give only one"))
            }
            None => Ok(()),
        }
    }

    fn beside(&mut self, fields: &mut Fields) -> Result<(), Invalid> {
        provider::refuse_error(fields)?;
        let reason = fields
            .take("finish_reason")
            .map(provider::finish_reason)
            .transpose()?
            .flatten();
        // Some streams end with "stop" after they have said that the answer was cut.
        if !self.finish_reason.is_some_and(FinishReason::is_cut) {
            self.finish_reason = reason.or(self.finish_reason);
        }
        if let Some(given) = fields.object("usage")? {
            self.usage = usage(given, self.author)?.or(self.usage.take());
        }
        let is_readable = |given: &Field| self.author == Author::Ours || given.value.is_object();
        if let Some(given) = fields.take("logprobs").filter(is_readable) {
            let mut given = given.object()?;
            self.logprobs.append(&mut given)?;
            self.author.finish(given)?;
        }
        Ok(())
    }

    /// The only choice of a whole completion or chunk.
    fn choice(&mut self, envelope: &mut Fields) -> Result<Option<Fields>, Invalid> {
        let mut choices = envelope.list("choices", Field::object)?;
        let Some(mut choice) = choices.pop() else {
            return Ok(None);
        };
        if !choices.is_empty() || choice.take("index").is_some_and(|index| index.value != 0) {
            return Err(envelope.invalid(
                "choices",
                "must hold one choice: each sample is an answer of its own",
            ));
        }
        self.beside(&mut choice).map(|()| Some(choice))
    }

    /// `check` refuses an item that may not stand in this list.
    fn chunks(
        &mut self,
        list: Field,
        check: fn(Field) -> Result<Field, Invalid>,
    ) -> Result<(), Invalid> {
        if list
            .value
            .as_array()
            .into_iter()
            .flatten()
            .filter_map(Value::as_object)
            .any(provider::has_choices)
        {
            self.author = Author::Provider;
        }
        list.items()?
            .try_for_each(|chunk| self.chunk(check(chunk)?))
    }

    /// A string, a delta, or a whole chunk of a chat stream.
    fn chunk(&mut self, field: Field) -> Result<(), Invalid> {
        if !field.value.is_object() {
            return self.stream.get_or_insert_default().push(field, self.author);
        }
        if provider::is_error_event(&field.value) {
            return Err(field.invalid("reports a failure, and a failure is no answer"));
        }
        let mut chunk = field.object()?;
        self.beside(&mut chunk)?;
        let mut whole = None;
        if let Some(choice) = self.choice(&mut chunk)? {
            chunk = choice;
            // Some send all of it as one event. After deltas, a message only repeats them.
            whole = chunk
                .take("message")
                .filter(|_| self.stream.as_ref().is_none_or(Stream::is_empty));
        }
        let delta = match chunk
            .take("delta")
            .filter(|delta| whole.is_none() || !json::is_empty(&delta.value))
            .or(whole)
        {
            Some(delta) => self.author.finish(chunk).map(|()| delta)?,
            None => chunk.into(),
        };
        self.stream.get_or_insert_default().push(delta, self.author)
    }

    fn finish(self) -> Result<Answer, Invalid> {
        let (streamed, chunks) = self.stream.map(Stream::finish).unzip();
        let message = match (self.reply, streamed) {
            (Some(whole), Some(streamed)) if !says_the_same(&whole, &streamed) => {
                return Err(Invalid::at(
                    "chunks",
                    "do not add up to `message`: change both, or give only one",
                ));
            }
            (whole, streamed) => whole.or(streamed).unwrap_or_default(),
        };
        let natural = if message.tool_calls.is_empty() {
            FinishReason::Stop
        } else {
            FinishReason::ToolCalls
        };
        Ok(Answer {
            message,
            finish_reason: self.finish_reason.unwrap_or(natural),
            usage: self.usage,
            logprobs: Some(self.logprobs).filter(|given| !given.is_empty()),
            chunks: chunks.unwrap_or_default(),
            templates: !self.is_verbatim,
            valid: true,
            embeddings: Vec::new(),
        })
    }
}

/// Chunks keep only the content and the calls' names and inputs, so they may lack the rest.
fn says_the_same(whole: &Reply, streamed: &Reply) -> bool {
    let is_same_call = |(whole, streamed): (&ToolCall, &ToolCall)| {
        (whole.kind, &whole.function) == (streamed.kind, &streamed.function)
            && (streamed.namespace.is_none() || streamed.namespace == whole.namespace)
    };
    whole.content.as_deref().unwrap_or_default() == streamed.content.as_deref().unwrap_or_default()
        && (streamed.refusal.is_none() || streamed.refusal == whole.refusal)
        && (streamed.reasoning.is_empty() || streamed.reasoning == whole.reasoning)
        && (streamed.annotations.is_empty() || streamed.annotations == whole.annotations)
        && whole.tool_calls.len() == streamed.tool_calls.len()
        && whole
            .tool_calls
            .iter()
            .zip(&streamed.tool_calls)
            .all(is_same_call)
}

fn message(mut fields: Fields, author: Author) -> Result<Reply, Invalid> {
    // One path for a fault, whichever form it came in.
    fields.path = "message".to_owned();
    let mut reply = author.words(&mut fields)?;
    reply.tool_calls = fields.list("tool_calls", |call| tool_call(call, author))?;
    author.finish(fields).map(|()| reply)
}

fn tool_call(field: Field, author: Author) -> Result<ToolCall, Invalid> {
    let mut fields = field.object()?;
    let kind = chat::call_kind(&mut fields)?;
    let form = kind.form_of_call();
    let mut function = fields.object(kind.name())?.ok_or_else(|| {
        fields.invalid(
            kind.name(),
            format_args!("is required: write a call as {form}"),
        )
    })?;
    let mut call = chat::call(kind, fields.text("id")?.unwrap_or_default(), &mut function)?;
    if kind.is_function() && call.function.arguments.is_empty() {
        "{}".clone_into(&mut call.function.arguments);
    }
    call.take_extras(&mut fields, &SIGNATURE)?;
    fields.ignore(&["index"]);
    author
        .finish(fields)
        .and(author.finish(function))
        .map(|()| call)
}

fn usage(mut fields: Fields, author: Author) -> Result<Option<Map<String, Value>>, Invalid> {
    let mut usage = Map::new();
    for name in ["prompt_tokens", "completion_tokens", "total_tokens"] {
        if let Some(count) = fields.take(name) {
            let count = u32::try_from(count.count()?)
                .map_err(|_| fields.invalid(name, "must be below 2^32"))?;
            usage.insert(name.to_owned(), count.into());
        }
    }
    if usage.is_empty() {
        let wrong = |_| Invalid::at("usage", "must have `prompt_tokens` and `completion_tokens`");
        return author.finish(fields).map(|()| None).map_err(wrong);
    }
    usage.extend(fields.rest()?);
    usage.values_mut().for_each(json::round_long_numbers);
    Ok(Some(usage))
}
