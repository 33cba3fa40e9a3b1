//! An answer as a Messages reply.

use serde::Serialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use crate::call::{Annotation, Answer, AnswerRef, FinishReason, Request, shorten};
use crate::dialect::reply::{Choice, Head, body, event};

/// Clients send a thinking block back as what it is only if it is signed.
const SIGNATURE: &str = "semula";

/// As at Anthropic.
const MAX_CITED_CHARS: usize = 150;

pub struct Reply {
    /// An app that did not ask for thinking expects its text in the first block.
    may_think: bool,
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "message")]
struct Message<'a> {
    id: String,
    role: &'static str,
    model: &'a str,
    content: Vec<Block<'a>>,
    stop_reason: Option<&'static str>,
    stop_sequence: (),
    usage: Usage,
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Block<'a> {
    Thinking {
        thinking: &'a str,
        signature: &'static str,
    },
    Text {
        text: &'a str,
        #[serde(skip_serializing_if = "Vec::is_empty")]
        citations: Vec<Value>,
    },
    ToolUse {
        id: &'a str,
        name: &'a str,
        input: Input<'a>,
    },
}

#[derive(Serialize)]
#[serde(untagged)]
enum Input<'a> {
    Whole(&'a RawValue),
    /// This API gives an object even for a call that was cut short.
    Cut {},
    /// What an upstream wrote in an object's place, wrapped as Anthropic advises. Given `{}`, the
    /// app would run its tool as if the model had asked for that.
    Broken {
        #[serde(rename = "INVALID_JSON")]
        text: &'a str,
    },
}

/// One for each call.
fn inputs(answer: &Answer) -> impl Iterator<Item = Input<'_>> {
    let calls = answer.tool_calls().iter().enumerate();
    calls.map(|(index, call)| {
        let text = &call.function.arguments;
        match serde_json::from_str::<&RawValue>(text) {
            Ok(input) if input.get().starts_with('{') => Input::Whole(input),
            _ if index >= answer.whole_calls() => Input::Cut {},
            _ => Input::Broken { text },
        }
    })
}

#[derive(Serialize)]
struct Usage {
    input_tokens: u64,
    output_tokens: u64,
}

fn usage(head: &Head, answer: &Answer) -> Usage {
    let (input_tokens, output_tokens) = head.tokens(answer);
    Usage {
        input_tokens,
        output_tokens,
    }
}

fn stop_reason(answer: &Answer) -> &'static str {
    match answer.finish_reason() {
        _ if answer.refusal().is_some() => "refusal",
        FinishReason::Length => "max_tokens",
        FinishReason::ContentFilter => "refusal",
        FinishReason::Stop | FinishReason::ToolCalls if answer.tool_calls().is_empty() => {
            "end_turn"
        }
        FinishReason::Stop | FinishReason::ToolCalls => "tool_use",
    }
}

fn empty_message(head: &Head, AnswerRef { entry, sample }: AnswerRef) -> Message<'_> {
    Message {
        id: format!("msg_{entry}_{sample}"),
        role: "assistant",
        model: &head.model,
        content: Vec::new(),
        stop_reason: None,
        stop_sequence: (),
        usage: Usage {
            input_tokens: head.prompt_tokens,
            output_tokens: 0,
        },
    }
}

pub fn open(head: &Head, first: AnswerRef) -> String {
    event(&json!({"type": "message_start", "message": empty_message(head, first)}))
}

/// This API's own kinds stay as they are, and it has no form for those of OpenAI's files.
fn citations(answer: &Answer) -> Vec<Value> {
    let citation = |given: &Annotation| {
        if !given.is_url_citation() {
            return given
                .kind()
                .ends_with("_location")
                .then(|| given.flat().into());
        }
        let detail = |key| given.details().get(key);
        let quote = detail("content")
            .and_then(Value::as_str)
            .unwrap_or_default();
        Some(json!({
            "type": "web_search_result_location", "url": detail("url"), "title": detail("title"),
            "cited_text": shorten(quote, MAX_CITED_CHARS), "encrypted_index": "",
        }))
    };
    answer.annotations().iter().filter_map(citation).collect()
}

impl Reply {
    pub fn new(request: &Request) -> Self {
        let thinking = request.params.plain.get("thinking");
        let is_disabled =
            |thinking: &Value| thinking.get("type").is_some_and(|it| it == "disabled");
        Self {
            may_think: thinking.is_some_and(|it| it.is_object() && !is_disabled(it)),
        }
    }

    fn thinking<'a>(&self, answer: &'a Answer) -> Option<&'a str> {
        answer.reasoning().text().filter(|_| self.may_think)
    }

    pub fn plain(&self, head: &Head, choice: &Choice<'_>) -> Vec<u8> {
        let answer = &choice.answer;
        let thinking = self.thinking(answer).map(|thinking| Block::Thinking {
            thinking,
            signature: SIGNATURE,
        });
        let text = choice.text().map(|text| (text, citations(answer)));
        let refusal = answer.refusal().map(|words| (words, Vec::new()));
        let texts = text.into_iter().chain(refusal);
        let texts = texts.map(|(text, citations)| Block::Text { text, citations });
        let calls = answer.tool_calls().iter().zip(inputs(answer));
        let calls = calls.map(|(call, input)| Block::ToolUse {
            id: &call.id,
            name: &call.function.name,
            input,
        });
        body(&Message {
            content: thinking.into_iter().chain(texts).chain(calls).collect(),
            stop_reason: Some(stop_reason(answer)),
            usage: usage(head, answer),
            ..empty_message(head, choice.id)
        })
    }

    pub fn finish(&self, head: &Head, choice: &Choice<'_>) -> String {
        let mut events = String::new();
        for (index, (block, deltas)) in self.streamed_blocks(choice).into_iter().enumerate() {
            events += &event(
                &json!({"type": "content_block_start", "index": index, "content_block": block}),
            );
            for delta in deltas {
                events +=
                    &event(&json!({"type": "content_block_delta", "index": index, "delta": delta}));
            }
            events += &event(&json!({"type": "content_block_stop", "index": index}));
        }
        let delta = json!({"stop_reason": stop_reason(&choice.answer), "stop_sequence": null});
        events += &event(
            &json!({"type": "message_delta", "delta": delta, "usage": usage(head, &choice.answer)}),
        );
        events + &event(&json!({"type": "message_stop"}))
    }

    /// Each block as it begins, and its deltas.
    fn streamed_blocks(&self, choice: &Choice<'_>) -> Vec<(Value, Vec<Value>)> {
        let answer = &choice.answer;
        let (texts, arguments) = choice.pieces_by_block();
        let mut blocks = Vec::from_iter(self.thinking(answer).map(|thinking| {
            let deltas = vec![
                json!({"type": "thinking_delta", "thinking": thinking}),
                json!({"type": "signature_delta", "signature": SIGNATURE}),
            ];
            (
                json!({"type": "thinking", "thinking": "", "signature": ""}),
                deltas,
            )
        }));
        let text = choice.text().map(|_| (texts, citations(answer)));
        let refusal = answer.refusal().map(|words| (vec![words], Vec::new()));
        for (pieces, citations) in text.into_iter().chain(refusal) {
            let citations = citations.into_iter();
            let citations = citations.map(|it| json!({"type": "citations_delta", "citation": it}));
            let pieces = pieces
                .iter()
                .map(|it| json!({"type": "text_delta", "text": it}));
            let deltas = citations.chain(pieces).collect();
            blocks.push((json!({"type": "text", "text": ""}), deltas));
        }
        let calls = answer.tool_calls().iter().zip(inputs(answer));
        for ((call, input), pieces) in calls.zip(arguments) {
            let delta = |piece: &str| json!({"type": "input_json_delta", "partial_json": piece});
            let deltas = match input {
                Input::Broken { .. } => vec![delta(&json!(input).to_string())],
                Input::Whole(_) | Input::Cut {} => pieces.into_iter().map(delta).collect(),
            };
            let (id, name) = (&call.id, &call.function.name);
            let block = json!({"type": "tool_use", "id": id, "name": name, "input": {}});
            blocks.push((block, deltas));
        }
        blocks
    }
}
