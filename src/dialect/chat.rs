//! Chat Completions, whose requests are already in the canonical form.

use std::borrow::Cow;
use std::collections::HashSet;

use serde::Serialize;
use serde_json::{Map, Value, json};

use super::reply::{Choice, Head, body, data};
use crate::call::fields::Fields;
use crate::call::message::ToolCall;
use crate::call::{self, AnswerRef, FinishReason, Invalid, Piece, Request};

pub fn read(mut body: Fields) -> Result<(Request, Reply), Invalid> {
    let options = body.object("stream_options")?;
    let include_usage = options.map_or(Ok(false), |mut options| options.flag("include_usage"))?;
    let modalities = body.take("modalities");
    if let Some(asked) =
        modalities.filter(|asked| asked.value != json!(["text"]) && asked.value != json!([]))
    {
        return Err(asked.invalid("is not supported beyond [\"text\"]: semula has no audio"));
    }
    for (name, why) in [
        ("audio", "semula has no audio"),
        ("logprobs", "a recording has no token probabilities"),
        ("top_logprobs", "a recording has no token probabilities"),
        ("web_search_options", "semula runs no hosted tools"),
        ("functions", "use `tools`"),
        ("function_call", "use `tool_choice`"),
    ] {
        body.refuse(name, why)?;
    }
    let request = call::chat::request(body)?;
    if request.is_embedding() {
        let problem = r#"is "input", which is for embeddings: post those to /v1/embeddings"#;
        return Err(Invalid::at("messages[0].role", problem));
    }
    Ok((
        request,
        Reply {
            id: String::new(),
            include_usage,
        },
    ))
}

pub struct Reply {
    id: String,
    include_usage: bool,
}

#[derive(Serialize)]
struct Completion<'a> {
    id: String,
    object: &'static str,
    created: i64,
    model: &'a str,
    choices: Vec<WholeChoice<'a>>,
    usage: Usage<'a>,
}

#[derive(Serialize)]
struct WholeChoice<'a> {
    index: usize,
    message: Message<'a>,
    logprobs: (),
    finish_reason: FinishReason,
}

#[derive(Serialize)]
struct Message<'a> {
    role: &'static str,
    content: Option<&'a str>,
    refusal: Option<&'a str>,
    annotations: [(); 0],
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    tool_calls: &'a [ToolCall],
}

#[derive(Serialize)]
#[serde(untagged)]
enum Usage<'a> {
    Stored(Cow<'a, Map<String, Value>>),
    Counted {
        prompt_tokens: u64,
        completion_tokens: u64,
        total_tokens: u64,
    },
}

fn usage<'a>(head: &Head, choices: &'a [Choice<'_>]) -> Usage<'a> {
    let prompt_tokens = choices
        .first()
        .map_or(0, |first| head.tokens(&first.answer).0);
    let completion_tokens = choices
        .iter()
        .map(|choice| head.tokens(&choice.answer).1)
        .fold(0, u64::saturating_add);
    let total_tokens = prompt_tokens.saturating_add(completion_tokens);
    let Some(stored) = choices
        .first()
        .filter(|_| choices.len() == 1)
        .and_then(|only| only.answer.usage())
    else {
        return Usage::Counted {
            prompt_tokens,
            completion_tokens,
            total_tokens,
        };
    };
    let mut usage = Cow::Borrowed(stored);
    let counts = [prompt_tokens, completion_tokens, total_tokens];
    for (name, count) in ["prompt_tokens", "completion_tokens", "total_tokens"]
        .into_iter()
        .zip(counts)
    {
        if !stored.contains_key(name) {
            usage.to_mut().insert(name.to_owned(), count.into());
        }
    }
    Usage::Stored(usage)
}

fn completion_id(AnswerRef { entry, sample }: AnswerRef) -> String {
    format!("chatcmpl-{entry}_{sample}")
}

impl Reply {
    pub fn plain(head: &Head, first: AnswerRef, choices: &[Choice<'_>]) -> Vec<u8> {
        let whole = choices
            .iter()
            .enumerate()
            .map(|(index, Choice { answer, .. })| {
                let (content, tool_calls) = (answer.content(), answer.tool_calls());
                let message = Message {
                    role: "assistant",
                    content,
                    refusal: answer.refusal(),
                    annotations: [],
                    tool_calls,
                };
                WholeChoice {
                    index,
                    message,
                    logprobs: (),
                    finish_reason: answer.finish_reason(),
                }
            });
        body(&Completion {
            id: completion_id(first),
            object: "chat.completion",
            created: head.created,
            model: &head.model,
            choices: whole.collect(),
            usage: usage(head, choices),
        })
    }

    pub fn open(&mut self, head: &Head, first: AnswerRef) -> String {
        self.id = completion_id(first);
        self.begin(head, 0)
    }

    pub fn keep_alive(&self, head: &Head) -> String {
        self.delta(head, 0, json!({}), None)
    }

    pub fn finish(&self, head: &Head, choices: &[Choice<'_>]) -> String {
        let mut events = String::new();
        for (index, Choice { answer, .. }) in choices.iter().enumerate() {
            events.extend((index > 0).then(|| self.begin(head, index)));
            let mut begun = HashSet::new();
            for piece in answer.pieces() {
                let delta = match piece {
                    Piece::Text(text) => json!({"content": text}),
                    Piece::Arguments { call, text } => match answer.tool_calls().get(call) {
                        Some(made) if begun.insert(call) => json!({"tool_calls": [{
                            "index": call, "id": made.id, "type": "function",
                            "function": {"name": made.function.name, "arguments": text},
                        }]}),
                        _ => {
                            json!({
                                "tool_calls": [{"index": call, "function": {"arguments": text}}],
                            })
                        }
                    },
                };
                events += &self.delta(head, index, delta, None);
            }
            events.extend(
                answer
                    .refusal()
                    .map(|words| self.delta(head, index, json!({"refusal": words}), None)),
            );
            events += &self.delta(head, index, json!({}), Some(answer.finish_reason()));
        }
        events.extend(
            self.include_usage
                .then(|| self.chunk(head, Vec::new(), Some(usage(head, choices)))),
        );
        events + "data: [DONE]\n\n"
    }

    fn begin(&self, head: &Head, index: usize) -> String {
        self.delta(
            head,
            index,
            json!({"role": "assistant", "content": ""}),
            None,
        )
    }

    fn delta(
        &self,
        head: &Head,
        index: usize,
        delta: Value,
        finish_reason: Option<FinishReason>,
    ) -> String {
        let choice = json!({
            "index": index,
            "delta": delta,
            "logprobs": null,
            "finish_reason": finish_reason,
        });
        self.chunk(head, vec![choice], None)
    }

    fn chunk(&self, head: &Head, choices: Vec<Value>, usage: Option<Usage<'_>>) -> String {
        let mut chunk = json!({
            "id": self.id,
            "object": "chat.completion.chunk",
            "created": head.created,
            "model": head.model,
            "choices": choices,
        });
        if let (Some(usage), Some(chunk)) = (usage, chunk.as_object_mut()) {
            chunk.insert("usage".to_owned(), json!(usage));
        }
        data(&chunk)
    }
}
