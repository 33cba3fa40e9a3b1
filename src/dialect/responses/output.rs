//! An answer as the items of a response's `output`, and as the events that build each.

use serde_json::{Map, Value, json};

use super::ids::{Issued, Names};
use crate::call::tool::{ToolCall, ToolKind};
use crate::call::{Annotation, Answer, Token};
use crate::dialect::reply::Choice;

/// Clients refuse a response that has an annotation of another type.
const FILE_ANNOTATIONS: [&str; 3] = ["file_citation", "container_file_citation", "file_path"];

/// The API has no null for a token that is impossible, and writes this.
const IMPOSSIBLE: f64 = -9999.0;

#[derive(Clone, Copy)]
enum Item<'a> {
    Reasoning(&'a str),
    Message,
    Call(usize, &'a ToolCall),
}

pub fn items(choice: &Choice<'_>) -> Vec<Value> {
    each_item(choice).map(|it| it.whole(choice, true)).collect()
}

/// They still lack their sequence numbers.
pub fn events(choice: &Choice<'_>) -> Vec<Value> {
    let (texts, inputs) = choice.pieces_by_block();
    let mut all = Vec::new();
    for (index, item) in each_item(choice).enumerate() {
        let whole = |stage: &str, done| {
            json!({
                "type": format!("response.output_item.{stage}"),
                "output_index": index,
                "item": item.whole(choice, done),
            })
        };
        all.push(whole("added", false));
        let mut events = Events {
            all: &mut all,
            item_id: item.id(choice),
            index,
        };
        match item {
            Item::Reasoning(text) => events.of_reasoning(text),
            Item::Message => events.of_message(choice, &texts),
            Item::Call(at, call) => events.of_call(call, inputs.get(at).map_or(&[], Vec::as_slice)),
        }
        all.push(whole("done", true));
    }
    all
}

fn each_item<'a>(choice: &'a Choice<'_>) -> impl Iterator<Item = Item<'a>> {
    let reasoning = choice.answer.reasoning().text().map(Item::Reasoning);
    let has_message = choice.text().is_some() || choice.answer.refusal().is_some();
    let calls = choice.answer.tool_calls().iter().enumerate();
    reasoning
        .into_iter()
        .chain(has_message.then_some(Item::Message))
        .chain(calls.map(|(index, call)| Item::Call(index, call)))
}

impl Item<'_> {
    fn id(self, choice: &Choice<'_>) -> String {
        let names = match self {
            Self::Reasoning(_) => Names::Reasoning,
            Self::Message => Names::Text,
            Self::Call(index, call) => Names::Call(call.kind, index),
        };
        let answer = choice.id;
        Issued { answer, names }.to_string()
    }

    /// As it is when it is `done`, or else as it begins.
    fn whole(self, choice: &Choice<'_>, done: bool) -> Value {
        let id = self.id(choice);
        let status = if done { "completed" } else { "in_progress" };
        match self {
            // Most clients show only the summary, and some send an item back only if it has
            // content.
            Self::Reasoning(text) => {
                let [summary, content] = ["summary_text", "reasoning_text"]
                    .map(|kind| Vec::from_iter(done.then(|| json!({"type": kind, "text": text}))));
                json!({"type": "reasoning", "id": id, "summary": summary, "content": content})
            }
            Self::Message => {
                let text = choice.text().filter(|_| done);
                let refusal = choice.answer.refusal().filter(|_| done);
                let text = text.map(|text| text_part(text, Some(&choice.answer)));
                let content = Vec::from_iter(text.into_iter().chain(refusal.map(refusal_part)));
                json!({
                    "type": "message",
                    "id": id,
                    "status": status,
                    "role": "assistant",
                    "content": content,
                })
            }
            Self::Call(_, call) => {
                let kind = match call.kind {
                    ToolKind::Function => "function_call",
                    ToolKind::Custom => "custom_tool_call",
                };
                let input = if done { &call.function.arguments } else { "" };
                let members = [
                    ("type", kind),
                    ("id", &id),
                    ("status", status),
                    ("call_id", &call.id),
                    ("name", &call.function.name),
                    (call.kind.input_key(), input),
                ];
                let namespace = call.namespace.as_deref().map(|it| ("namespace", it));
                members.into_iter().chain(namespace).collect()
            }
        }
    }
}

/// Without an answer, it is the part as it begins.
fn text_part(text: &str, answer: Option<&Answer>) -> Value {
    let annotations: Vec<_> = answer.into_iter().flat_map(annotations).collect();
    let logprobs = logprobs(answer.map(all_tokens).unwrap_or_default());
    json!({"type": "output_text", "text": text, "annotations": annotations, "logprobs": logprobs})
}

fn refusal_part(words: &str) -> Value {
    json!({"type": "refusal", "refusal": words})
}

fn annotations(answer: &Answer) -> impl Iterator<Item = Map<String, Value>> {
    let is_known = |it: &&Annotation| it.is_url_citation() || FILE_ANNOTATIONS.contains(&it.kind());
    answer.annotations().iter().filter(is_known).map(|given| {
        let mut flat = given.flat();
        // This API requires what some providers leave out.
        let required = [
            ("title", json!("")),
            ("start_index", json!(0)),
            ("end_index", json!(0)),
        ];
        for (key, empty) in required.into_iter().filter(|_| given.is_url_citation()) {
            let member = flat.entry(key).or_insert(Value::Null);
            if member.is_null() {
                *member = empty;
            }
        }
        flat
    })
}

fn all_tokens(answer: &Answer) -> &[Token] {
    let tokens = answer.logprobs().and_then(|all| all.content.as_deref());
    tokens.unwrap_or_default()
}

fn logprobs(tokens: &[Token]) -> Value {
    let one = |token: &Token| {
        let logprob = token
            .logprob
            .clone()
            .map_or(IMPOSSIBLE.into(), Value::Number);
        let members = [
            ("token", token.token.as_str().into()),
            ("logprob", logprob),
            ("bytes", token.bytes().into()),
        ];
        let others = token.top_logprobs.as_deref().map(logprobs);
        Value::from_iter(
            members
                .into_iter()
                .chain(others.map(|it| ("top_logprobs", it))),
        )
    };
    tokens.iter().map(one).collect()
}

/// Those between an item's first event and its last.
struct Events<'a> {
    all: &'a mut Vec<Value>,
    item_id: String,
    index: usize,
}

impl Events<'_> {
    fn push<const N: usize>(&mut self, name: &str, members: [(&str, Value); N]) {
        let head = [
            ("type", format!("response.{name}").into()),
            ("item_id", self.item_id.as_str().into()),
            ("output_index", self.index.into()),
        ];
        self.all.push(head.into_iter().chain(members).collect());
    }

    /// It comes whole.
    fn of_reasoning(&mut self, text: &str) {
        for (index, kind, of_part, of_text) in [
            (
                "summary_index",
                "summary_text",
                "reasoning_summary_part",
                "reasoning_summary_text",
            ),
            (
                "content_index",
                "reasoning_text",
                "content_part",
                "reasoning_text",
            ),
        ] {
            let at = || (index, 0.into());
            let part = |text: &str| ("part", json!({"type": kind, "text": text}));
            self.push(&format!("{of_part}.added"), [at(), part("")]);
            self.push(&format!("{of_text}.delta"), [at(), ("delta", text.into())]);
            self.push(&format!("{of_text}.done"), [at(), ("text", text.into())]);
            self.push(&format!("{of_part}.done"), [at(), part(text)]);
        }
    }

    /// `pieces` add up to the text. A refusal comes whole.
    fn of_message(&mut self, choice: &Choice<'_>, pieces: &[&str]) {
        if let Some(text) = choice.text() {
            self.of_text(text, pieces, &choice.answer);
        }
        if let Some(words) = choice.answer.refusal() {
            let at = || ("content_index", usize::from(choice.text().is_some()).into());
            self.push("content_part.added", [at(), ("part", refusal_part(""))]);
            self.push("refusal.delta", [at(), ("delta", words.into())]);
            self.push("refusal.done", [at(), ("refusal", words.into())]);
            self.push("content_part.done", [at(), ("part", refusal_part(words))]);
        }
    }

    fn of_text(&mut self, text: &str, pieces: &[&str], answer: &Answer) {
        let at = || ("content_index", 0.into());
        self.push("content_part.added", [at(), ("part", text_part("", None))]);
        let mut tokens = answer.token_dealer();
        for &piece in pieces {
            let logprobs = ("logprobs", logprobs(tokens.for_piece(piece)));
            self.push(
                "output_text.delta",
                [at(), ("delta", piece.into()), logprobs],
            );
        }
        for (index, annotation) in annotations(answer).enumerate() {
            let index = ("annotation_index", index.into());
            let annotation = ("annotation", annotation.into());
            self.push("output_text.annotation.added", [at(), index, annotation]);
        }
        let logprobs = ("logprobs", logprobs(all_tokens(answer)));
        self.push("output_text.done", [at(), ("text", text.into()), logprobs]);
        let part = text_part(text, Some(answer));
        self.push("content_part.done", [at(), ("part", part)]);
    }

    fn of_call(&mut self, call: &ToolCall, pieces: &[&str]) {
        let name = match call.kind {
            ToolKind::Function => "function_call_arguments",
            ToolKind::Custom => "custom_tool_call_input",
        };
        for &piece in pieces {
            self.push(&format!("{name}.delta"), [("delta", piece.into())]);
        }
        let input = (
            call.kind.input_key(),
            call.function.arguments.as_str().into(),
        );
        let called = ("name", call.function.name.as_str().into());
        self.push(&format!("{name}.done"), [called, input]);
    }
}
