//! What an answerer is given: the request, and the shape of an answer to it.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::message::Message;
use super::params::BOOKKEEPING;
use super::request::{Format, Params, Tool};
use super::schema::{self, Schemas};
use super::{Id, Invalid, Request, judge, payload};

/// Answers that fit a request, with placeholders for their values.
#[derive(Clone, Serialize, Deserialize)]
pub struct Shape {
    pub tools: Vec<ToolShape>,
    /// An answer that is plain text.
    pub text: Value,
    /// The request's limit on tokens, under either of its names.
    pub max_tokens: Option<Value>,
    /// One whole answer in the form that this request needs.
    pub skeleton: Value,
    /// Whether `skeleton` would be accepted as it stands.
    pub skeleton_valid: bool,
}

/// A tool that the request offers.
#[derive(Clone, Serialize, Deserialize)]
pub struct ToolShape {
    pub name: String,
    pub description: Option<String>,
    /// The JSON Schema of its arguments.
    pub parameters: Value,
    /// Whether the arguments in `skeleton` fit that schema as they stand.
    pub arguments_valid: bool,
    /// An answer that calls this tool.
    pub skeleton: Value,
}

impl Request {
    pub fn shape(&self) -> Shape {
        schema::with_schemas(self, |schemas| Ok(self.shape_with(schemas)))
            .unwrap_or_else(|_| self.shape_with(&Schemas::unavailable(self)))
    }

    fn shape_with(&self, schemas: &Schemas<'_>) -> Shape {
        let tools: Vec<_> = self
            .tools
            .iter()
            .enumerate()
            .map(|(index, tool)| tool_shape(schemas, index, tool))
            .collect();
        let forced = self
            .params
            .tool_choice
            .as_ref()
            .filter(|choice| choice.requires_a_call())
            .and_then(|choice| {
                let allowed = |name| {
                    choice
                        .names()
                        .is_none_or(|names| names.binary_search(name).is_ok())
                };
                let index = self
                    .tools
                    .iter()
                    .position(|tool| allowed(&tool.function.name))?;
                Some(tools.get(index)?.skeleton.clone())
            });
        let skeleton = forced.unwrap_or_else(|| self.content_skeleton(schemas));
        let valid = payload::read(skeleton.clone())
            .and_then(|answer| judge::validate(self, schemas, &answer))
            .is_ok();
        Shape {
            tools,
            text: json!({"content": ""}),
            max_tokens: self.max_tokens().cloned(),
            skeleton,
            skeleton_valid: valid,
        }
    }

    fn content_skeleton(&self, schemas: &Schemas<'_>) -> Value {
        match (&self.params.response_format, schemas.output()) {
            _ if self.is_embedding() => json!({"embeddings": []}),
            (None, _) => json!({"content": ""}),
            (Some(Format::Schema(_)), Ok(Some(schema))) => {
                let content = schemas.skeleton(schema).to_string();
                // With `content` alone, this payload could be taken for the JSON that the schema
                // describes.
                match schema.names("content") {
                    true => json!({"content": content, "finish_reason": "stop"}),
                    false => json!({"content": content}),
                }
            }
            (Some(_), _) => json!({"content": "{}"}),
        }
    }
}

fn tool_shape(schemas: &Schemas<'_>, index: usize, Tool { function, .. }: &Tool) -> ToolShape {
    let (arguments, valid) = match schemas.tool(index) {
        Ok(Some(schema)) => {
            let arguments = Some(schemas.skeleton(schema))
                .filter(Value::is_object)
                .unwrap_or_else(|| json!({}));
            let valid = schemas.check(schema, &arguments, "").is_ok();
            (arguments, valid)
        }
        other => (json!({}), other.is_ok()),
    };
    let call = json!({"function": {"name": function.name, "arguments": arguments}});
    ToolShape {
        name: function.name.clone(),
        description: function.description.clone(),
        parameters: function.parameters.clone().unwrap_or_else(|| json!({})),
        arguments_valid: valid,
        skeleton: json!({"message": {"tool_calls": [call]}}),
    }
}

/// One run's stdin, or the webhook's body. `retry` is the rejection of the first attempt and what
/// that printed.
pub fn answerer_input(
    request: &Request,
    shape: &Shape,
    project: &str,
    pending: Id,
    retry: Option<(&Invalid, &str)>,
) -> Vec<u8> {
    let mut params = request.params.clone();
    params
        .plain
        .retain(|name, _| !BOOKKEEPING.contains(&name.as_str()));
    let (rejection, previous_output) = retry.unzip();
    let input = Input {
        request: Shown {
            messages: &request.messages,
            tools: &request.tools,
            params,
        },
        shape,
        project,
        pending_id: pending,
        attempt: if retry.is_some() { 2 } else { 1 },
        rejection: rejection.map(|rejection| {
            json!({"code": "invalid_answer", "message": rejection.message, "param": rejection.param})
        }),
        previous_output,
    };
    let mut line = serde_json::to_vec(&input).unwrap_or_default();
    line.push(b'\n');
    line
}

/// It borrows the messages, which may be large.
#[derive(Serialize)]
struct Input<'a> {
    request: Shown<'a>,
    shape: &'a Shape,
    project: &'a str,
    pending_id: Id,
    attempt: u32,
    #[serde(skip_serializing_if = "Option::is_none")]
    rejection: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    previous_output: Option<&'a str>,
}

#[derive(Serialize)]
struct Shown<'a> {
    messages: &'a [Message],
    tools: &'a [Tool],
    params: Params,
}
