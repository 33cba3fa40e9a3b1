//! Chat Completions, whose requests are already in the canonical form.

mod steps;

use std::borrow::Cow;

use serde::Serialize;
use serde_json::{Map, Value, json};

use super::reply::{Choice, Head, body, data};
use crate::call::fields::Fields;
use crate::call::tool::ToolCall;
use crate::call::{
    self, Annotation, AnswerRef, FinishReason, Invalid, Logprobs, Reasoning, Request,
};
use steps::{Step, steps};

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
        ("functions", "use `tools`"),
        ("function_call", "use `tool_choice`"),
    ] {
        body.refuse(name, why)?;
    }
    body.ignore_if_off("logprobs");
    body.ignore_if_off("top_logprobs");
    let request = call::chat::live_request(body)?;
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
    logprobs: Option<&'a Logprobs>,
    finish_reason: FinishReason,
}

#[derive(Serialize)]
struct Message<'a> {
    role: &'static str,
    content: Option<&'a str>,
    refusal: Option<&'a str>,
    annotations: &'a [Annotation],
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    tool_calls: &'a [ToolCall],
    #[serde(flatten)]
    reasoning: &'a Reasoning,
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
                    annotations: answer.annotations(),
                    tool_calls,
                    reasoning: answer.reasoning(),
                };
                WholeChoice {
                    index,
                    message,
                    logprobs: answer.logprobs(),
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
        self.delta(head, 0, Step::of(json!({})))
    }

    pub fn finish(&self, head: &Head, choices: &[Choice<'_>]) -> String {
        let mut events = String::new();
        for (index, Choice { answer, .. }) in choices.iter().enumerate() {
            events.extend((index > 0).then(|| self.begin(head, index)));
            events.extend(
                steps(answer)
                    .into_iter()
                    .map(|step| self.delta(head, index, step)),
            );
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
            Step::of(json!({"role": "assistant", "content": ""})),
        )
    }

    fn delta(&self, head: &Head, index: usize, step: Step) -> String {
        let members = [
            ("index", index.into()),
            ("delta", step.delta),
            ("logprobs", step.logprobs),
            ("finish_reason", json!(step.finish_reason)),
        ];
        self.chunk(head, vec![Value::from_iter(members)], None)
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
