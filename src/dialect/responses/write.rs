//! An answer as a response, or as the events that build one.

use serde::Serialize;
use serde_json::{Value, json};

use super::echo::Echo;
use super::ids::{Issued, Names};
use super::output;
use crate::call::{AnswerRef, FinishReason, Request};
use crate::dialect::Dialect;
use crate::dialect::reply::{Choice, Head, body, event};
use crate::wire::Problem;

pub struct Reply {
    echo: Echo,
    /// The answer whose ids the stream's first events gave.
    opened: Option<AnswerRef>,
    sequence_number: u64,
}

#[derive(Serialize)]
struct Response<'a> {
    id: String,
    object: &'static str,
    created_at: i64,
    status: &'static str,
    model: &'a str,
    output: Vec<Value>,
    error: (),
    incomplete_details: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    usage: Option<Value>,
    #[serde(flatten)]
    echo: &'a Echo,
}

impl Reply {
    pub(super) fn new(
        request: &Request,
        instructions: Option<String>,
        previous_response_id: Option<String>,
    ) -> Self {
        Self {
            echo: Echo::new(request, instructions, previous_response_id),
            opened: None,
            sequence_number: 0,
        }
    }

    pub fn plain(&self, head: &Head, choice: &Choice<'_>) -> Vec<u8> {
        body(&self.finished(head, choice))
    }

    pub fn open(&mut self, head: &Head, first: AnswerRef) -> String {
        self.opened = Some(first);
        let created =
            json!({"type": "response.created", "response": self.in_progress(head, first)});
        self.event(created) + &self.keep_alive(head)
    }

    pub fn keep_alive(&mut self, head: &Head) -> String {
        let Some(opened) = self.opened else {
            return String::new();
        };
        self.event(
            json!({"type": "response.in_progress", "response": self.in_progress(head, opened)}),
        )
    }

    pub fn finish(&mut self, head: &Head, choice: &Choice<'_>) -> String {
        let events = output::events(choice).into_iter();
        let events: String = events.map(|payload| self.event(payload)).collect();
        let response = self.finished(head, choice);
        events
            + &self.event(
                json!({"type": format!("response.{}", response.status), "response": response}),
            )
    }

    /// The API documents the fields at the top of the event, and its clients raise on those under
    /// `error`.
    pub fn fail(&mut self, error: &Problem) -> String {
        let mut payload = error.in_stream(Dialect::Responses);
        if let Some(payload) = payload.as_object_mut() {
            payload.insert("code".to_owned(), error.code.0.to_string().into());
            payload.insert("message".to_owned(), error.message.as_str().into());
            payload.insert("param".to_owned(), error.param.as_deref().into());
        }
        self.event(payload)
    }

    fn event(&mut self, mut payload: Value) -> String {
        if let Some(payload) = payload.as_object_mut() {
            payload.insert("sequence_number".to_owned(), self.sequence_number.into());
        }
        self.sequence_number += 1;
        event(&payload)
    }

    fn in_progress<'a>(&'a self, head: &'a Head, answer: AnswerRef) -> Response<'a> {
        Response {
            id: Issued {
                answer,
                names: Names::Response {
                    instructed: self.echo.instructions.is_some(),
                },
            }
            .to_string(),
            object: "response",
            created_at: head.created,
            status: "in_progress",
            model: &head.model,
            output: Vec::new(),
            error: (),
            incomplete_details: None,
            usage: None,
            echo: &self.echo,
        }
    }

    fn finished<'a>(&'a self, head: &'a Head, choice: &Choice<'_>) -> Response<'a> {
        let cut_short = match choice.answer.finish_reason() {
            FinishReason::Length => Some("max_output_tokens"),
            FinishReason::ContentFilter => Some("content_filter"),
            FinishReason::Stop | FinishReason::ToolCalls => None,
        };
        let (input, output) = head.tokens(&choice.answer);
        let detail =
            |group: &str, name: &str| choice.answer.usage()?.get(group)?.get(name)?.as_u64();
        let cached = detail("prompt_tokens_details", "cached_tokens").unwrap_or(0);
        let reasoning = detail("completion_tokens_details", "reasoning_tokens").unwrap_or(0);
        Response {
            status: if cut_short.is_some() {
                "incomplete"
            } else {
                "completed"
            },
            output: output::items(choice),
            incomplete_details: cut_short.map(|reason| json!({"reason": reason})),
            usage: Some(json!({
                "input_tokens": input,
                "input_tokens_details": {"cached_tokens": cached, "cache_write_tokens": 0},
                "output_tokens": output, "output_tokens_details": {"reasoning_tokens": reasoning},
                "total_tokens": input.saturating_add(output),
            })),
            ..self.in_progress(head, choice.id)
        }
    }
}
