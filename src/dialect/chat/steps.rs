//! An answer as the deltas of a chat stream.

use std::collections::HashSet;

use serde_json::{Map, Value, json};

use crate::call::tool::ToolCall;
use crate::call::{Answer, FinishReason, Piece, Token};

/// What one chunk says of a choice.
pub struct Step {
    pub delta: Value,
    pub logprobs: Value,
    pub finish_reason: Option<FinishReason>,
}

impl Step {
    pub fn of(delta: Value) -> Self {
        Self {
            delta,
            logprobs: Value::Null,
            finish_reason: None,
        }
    }

    fn with_tokens(mut self, content: &[Token], refusal: &[Token]) -> Self {
        if !content.is_empty() || !refusal.is_empty() {
            let [content, refusal] =
                [content, refusal].map(|it| Some(it).filter(|it| !it.is_empty()));
            self.logprobs = json!({"content": content, "refusal": refusal});
        }
        self
    }
}

/// The reasoning, the annotations and a refusal each come whole.
pub fn steps(answer: &Answer) -> Vec<Step> {
    let reasoning = Some(answer.reasoning()).filter(|reasoning| !reasoning.is_empty());
    let mut steps = Vec::from_iter(reasoning.map(|reasoning| Step::of(json!(reasoning))));
    let (mut begun, mut tokens) = (HashSet::new(), answer.token_dealer());
    for piece in answer.pieces() {
        steps.extend(match piece {
            Piece::Text(text) => {
                Some(Step::of(json!({"content": text})).with_tokens(tokens.for_piece(text), &[]))
            }
            Piece::Arguments { call, text } => answer.tool_calls().get(call).map(|made| {
                let piece = call_piece(call, made, text, begun.insert(call));
                Step::of(Value::from_iter([("tool_calls", vec![piece])]))
            }),
        });
    }
    let annotations = Some(answer.annotations()).filter(|all| !all.is_empty());
    steps.extend(annotations.map(|all| Step::of(json!({"annotations": all}))));
    steps.extend(answer.refusal().map(|words| {
        let of_refusal = answer.logprobs().and_then(|all| all.refusal.as_deref());
        Step::of(json!({"refusal": words})).with_tokens(&[], of_refusal.unwrap_or_default())
    }));
    steps.push(Step {
        finish_reason: Some(answer.finish_reason()),
        ..Step::of(json!({})).with_tokens(tokens.rest(), &[])
    });
    steps
}

/// Only the first piece of a call says what is called.
fn call_piece(index: usize, call: &ToolCall, text: &str, is_first: bool) -> Value {
    let mut piece = Map::from_iter([("index".to_owned(), index.into())]);
    let mut details = Map::new();
    if is_first {
        piece.insert("id".to_owned(), call.id.as_str().into());
        piece.insert("type".to_owned(), call.kind.name().into());
        piece.extend(call.extra.clone());
        details.insert("name".to_owned(), call.function.name.as_str().into());
        details.extend(
            call.namespace
                .as_deref()
                .map(|it| ("namespace".to_owned(), it.into())),
        );
    }
    details.insert(call.kind.input_key().to_owned(), text.into());
    piece.insert(call.kind.name().to_owned(), details.into());
    piece.into()
}
