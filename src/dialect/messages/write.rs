//! An answer as a Messages reply.

use serde::Serialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use crate::call::{Answer, AnswerRef, FinishReason};
use crate::dialect::reply::{Choice, Head, body, event};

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
    Text {
        text: &'a str,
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

pub fn plain(head: &Head, choice: &Choice<'_>) -> Vec<u8> {
    let calls = choice
        .answer
        .tool_calls()
        .iter()
        .map(|call| Block::ToolUse {
            id: &call.id,
            name: &call.function.name,
            input: serde_json::from_str(&call.function.arguments)
                .ok()
                .filter(|input: &&RawValue| input.get().starts_with('{'))
                .map_or(Input::Cut {}, Input::Whole),
        });
    let texts = choice.text().into_iter().chain(choice.answer.refusal());
    body(&Message {
        content: texts
            .map(|text| Block::Text { text })
            .chain(calls)
            .collect(),
        stop_reason: Some(stop_reason(&choice.answer)),
        usage: usage(head, &choice.answer),
        ..empty_message(head, choice.id)
    })
}

pub fn open(head: &Head, first: AnswerRef) -> String {
    event(&json!({"type": "message_start", "message": empty_message(head, first)}))
}

pub fn finish(head: &Head, choice: &Choice<'_>) -> String {
    let (texts, arguments) = choice.pieces_by_block();
    let texts = choice
        .text()
        .map(|_| texts)
        .into_iter()
        .chain(choice.answer.refusal().map(|words| vec![words]));
    let texts = texts.map(|pieces| {
        let deltas = pieces
            .iter()
            .map(|text| json!({"type": "text_delta", "text": text}));
        (
            json!({"type": "text", "text": ""}),
            deltas.collect::<Vec<Value>>(),
        )
    });
    let calls = choice
        .answer
        .tool_calls()
        .iter()
        .zip(arguments)
        .map(|(call, pieces)| {
            let deltas = pieces
                .iter()
                .map(|text| json!({"type": "input_json_delta", "partial_json": text}));
            (
                json!({"type": "tool_use", "id": call.id, "name": call.function.name, "input": {}}),
                deltas.collect(),
            )
        });
    let mut events = String::new();
    for (index, (block, deltas)) in texts.chain(calls).enumerate() {
        events +=
            &event(&json!({"type": "content_block_start", "index": index, "content_block": block}));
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
