//! What an answerer is given: the request, and the shape of an answer to it.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::message::Message;
use super::offer::Callable;
use super::params::BOOKKEEPING;
use super::request::{Format, Params};
use super::schema::{self, Schemas};
use super::tool::{Function, Tool, ToolKind};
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

/// A tool that an answer can call.
#[derive(Clone, Serialize, Deserialize)]
pub struct ToolShape {
    #[serde(
        rename = "type",
        default,
        skip_serializing_if = "ToolKind::is_function"
    )]
    pub kind: ToolKind,
    pub name: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub namespace: Option<String>,
    pub description: Option<String>,
    /// The JSON Schema of its arguments.
    pub parameters: Value,
    /// The grammar of a custom tool's input.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub format: Option<Value>,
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
        let offered = &schemas.offer.callable;
        let tools = offered.iter().enumerate();
        let tools: Vec<_> = tools
            .map(|(index, tool)| tool_shape(schemas, index, tool))
            .collect();
        let forced = offered
            .iter()
            .zip(&tools)
            .find(|(tool, _)| tool.is_allowed)
            .filter(|_| schemas.offer.requires_a_call())
            .map(|(_, shape)| shape.skeleton.clone());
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

fn tool_shape(schemas: &Schemas<'_>, index: usize, tool: &Callable<'_>) -> ToolShape {
    let Function { kind, name, .. } = tool.function;
    let (empty, is_of_its_kind): (_, fn(&Value) -> bool) = match kind {
        ToolKind::Function => (json!({}), Value::is_object),
        ToolKind::Custom => (json!(""), Value::is_string),
    };
    let (input, valid) = match schemas.tool(index) {
        Ok(Some(schema)) => {
            let input = Some(schemas.skeleton(schema)).filter(is_of_its_kind);
            let input = input.unwrap_or(empty);
            let valid = schemas.check(schema, &input, "").is_ok();
            (input, valid)
        }
        other => (empty, other.is_ok()),
    };
    let namespace = tool.namespace_name().map(str::to_owned);
    let details = [("name", json!(name))]
        .into_iter()
        .chain(namespace.as_ref().map(|it| ("namespace", json!(it))))
        .chain([(kind.input_key(), input)]);
    let call = json!({kind.name(): Value::from_iter(details)});
    ToolShape {
        kind: *kind,
        name: name.clone(),
        namespace,
        description: tool.function.description.clone(),
        parameters: tool
            .function
            .parameters
            .clone()
            .unwrap_or_else(|| json!({})),
        format: tool.function.format().cloned(),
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
