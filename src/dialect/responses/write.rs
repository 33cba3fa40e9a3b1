//! An answer as a response, or as the events that build one.

use serde::Serialize;
use serde_json::{Value, json};

use super::ids::{Issued, Names};
use crate::call::message::ToolCall;
use crate::call::request::{Format, Tool, ToolChoice};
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

/// What a response repeats of its request.
#[derive(Serialize)]
struct Echo {
    instructions: Option<String>,
    previous_response_id: Option<String>,
    tools: Vec<Value>,
    tool_choice: Value,
    parallel_tool_calls: bool,
    text: Value,
    temperature: Option<Value>,
    top_p: Option<Value>,
    max_output_tokens: Option<Value>,
    metadata: Value,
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
        let param = |name: &str| request.params.plain.get(name).cloned();
        let echo = Echo {
            instructions,
            previous_response_id,
            tools: request.tools.iter().map(tool).collect(),
            tool_choice: tool_choice(
                request
                    .params
                    .tool_choice
                    .as_ref()
                    .unwrap_or(&ToolChoice::Auto),
            ),
            parallel_tool_calls: request.allows_parallel_calls(),
            text: json!({"format": format(request.params.response_format.as_ref())}),
            temperature: param("temperature"),
            top_p: param("top_p"),
            max_output_tokens: request.max_tokens().cloned(),
            metadata: param("metadata").unwrap_or_else(|| json!({})),
        };
        Self {
            echo,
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
        let (texts, arguments) = choice.pieces_by_block();
        let parts = parts(choice);
        let mut events = if parts.is_empty() {
            String::new()
        } else {
            self.message_events(choice.id, &parts, &texts)
        };
        let first_call = usize::from(!parts.is_empty());
        for (index, (call, pieces)) in choice.answer.tool_calls().iter().zip(arguments).enumerate()
        {
            let id = Issued {
                answer: choice.id,
                names: Names::Call(index),
            }
            .to_string();
            events += &self.call_events(&id, first_call + index, call, &pieces);
        }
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

    /// `pieces` add up to the text. A refusal comes whole.
    fn message_events(&mut self, answer: AnswerRef, parts: &[Part<'_>], pieces: &[&str]) -> String {
        let id = Issued {
            answer,
            names: Names::Text,
        }
        .to_string();
        let item = |kind: &str, item: Value| json!({"type": kind, "output_index": 0, "item": item});
        let mut events = self.event(item("response.output_item.added", message_item(&id, &[])));
        for (index, Part { kind, text }) in parts.iter().enumerate() {
            let event = |name: &str, key: &str, value: Value| {
                json!({
                    "type": format!("response.{name}"),
                    "item_id": id,
                    "output_index": 0,
                    "content_index": index,
                    key: value,
                })
            };
            let words = |stage: &str, key: &str, text: &str| {
                let mut event = event(&format!("{}.{stage}", kind.name()), key, text.into());
                if let (Kind::Text, Some(event)) = (kind, event.as_object_mut()) {
                    event.insert("logprobs".to_owned(), json!([]));
                }
                event
            };
            let (key, pieces) = match kind {
                Kind::Text => ("text", pieces),
                Kind::Refusal => ("refusal", std::slice::from_ref(text)),
            };
            events += &self.event(event("content_part.added", "part", kind.part("")));
            events.extend(
                pieces
                    .iter()
                    .map(|piece| self.event(words("delta", "delta", piece))),
            );
            events += &self.event(words("done", key, text));
            events += &self.event(event("content_part.done", "part", kind.part(text)));
        }
        events + &self.event(item("response.output_item.done", message_item(&id, parts)))
    }

    fn call_events(&mut self, id: &str, index: usize, call: &ToolCall, pieces: &[&str]) -> String {
        let item = |kind: &str, done| {
            json!({
                "type": kind,
                "output_index": index,
                "item": call_item(id, call, done),
            })
        };
        let mut events = self.event(item("response.output_item.added", false));
        for piece in pieces {
            events += &self.event(json!({
                "type": "response.function_call_arguments.delta",
                "item_id": id,
                "output_index": index,
                "delta": piece,
            }));
        }
        events += &self.event(json!({
            "type": "response.function_call_arguments.done", "item_id": id, "output_index": index,
            "name": call.function.name, "arguments": call.function.arguments,
        }));
        events + &self.event(item("response.output_item.done", true))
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
        let id = |names| {
            Issued {
                answer: choice.id,
                names,
            }
            .to_string()
        };
        let parts = parts(choice);
        let text = (!parts.is_empty()).then(|| message_item(&id(Names::Text), &parts));
        let calls = choice.answer.tool_calls().iter().enumerate();
        let calls = calls.map(|(index, call)| call_item(&id(Names::Call(index)), call, true));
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
            output: text.into_iter().chain(calls).collect(),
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

fn status(done: bool) -> &'static str {
    if done { "completed" } else { "in_progress" }
}

/// A part of the message's content.
struct Part<'a> {
    kind: Kind,
    text: &'a str,
}

#[derive(Clone, Copy)]
enum Kind {
    Text,
    Refusal,
}

impl Kind {
    fn name(self) -> &'static str {
        match self {
            Self::Text => "output_text",
            Self::Refusal => "refusal",
        }
    }

    fn part(self, text: &str) -> Value {
        match self {
            Self::Text => {
                json!({"type": self.name(), "text": text, "annotations": [], "logprobs": []})
            }
            Self::Refusal => json!({"type": self.name(), "refusal": text}),
        }
    }
}

fn parts<'a>(choice: &'a Choice<'_>) -> Vec<Part<'a>> {
    let given = [
        (Kind::Text, choice.text()),
        (Kind::Refusal, choice.answer.refusal()),
    ];
    given
        .into_iter()
        .filter_map(|(kind, text)| Some(Part { kind, text: text? }))
        .collect()
}

/// With no parts, it is the message as it begins.
fn message_item(id: &str, parts: &[Part<'_>]) -> Value {
    let content: Vec<_> = parts.iter().map(|part| part.kind.part(part.text)).collect();
    json!({
        "type": "message",
        "id": id,
        "status": status(!parts.is_empty()),
        "role": "assistant",
        "content": content,
    })
}

fn call_item(id: &str, call: &ToolCall, done: bool) -> Value {
    json!({
        "type": "function_call",
        "id": id,
        "status": status(done),
        "call_id": call.id,
        "name": call.function.name,
        "arguments": if done { call.function.arguments.as_str() } else { "" },
    })
}

fn tool(Tool { function, .. }: &Tool) -> Value {
    json!({
        "type": "function", "name": function.name, "description": function.description,
        "parameters": function.parameters, "strict": function.extra.contains_key("strict"),
    })
}

fn tool_choice(choice: &ToolChoice) -> Value {
    let named = |name: &String| json!({"type": "function", "name": name});
    match choice {
        ToolChoice::Named(name) => named(name),
        ToolChoice::Allowed { required, names } => json!({
            "type": "allowed_tools", "mode": if *required { "required" } else { "auto" },
            "tools": names.iter().map(named).collect::<Vec<_>>(),
        }),
        ToolChoice::None | ToolChoice::Auto | ToolChoice::Required => choice.to_value(),
    }
}

fn format(format: Option<&Format>) -> Value {
    match format {
        None => json!({"type": "text"}),
        Some(Format::Object) => json!({"type": "json_object"}),
        Some(Format::Schema(output)) => {
            json!({
                "type": "json_schema",
                "name": output.name,
                "schema": output.schema,
                "strict": output.strict,
            })
        }
    }
}
