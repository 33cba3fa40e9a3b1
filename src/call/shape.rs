//! What an answerer is given: the request, and the shape of an answer to it.

use serde_json::{Value, json};

use super::params::BOOKKEEPING;
use super::request::{Format, Tool};
use super::schema::{self, Schemas};
use super::{Id, Invalid, Request, judge, payload};

impl Request {
    /// The tools with a skeleton of a call each, and one whole answer in the form that this request needs.
    pub fn shape(&self) -> Value {
        schema::with_schemas(self, |schemas| Ok(self.shape_with(schemas)))
            .unwrap_or_else(|_| self.shape_with(&Schemas::unavailable(self)))
    }

    fn shape_with(&self, schemas: &Schemas<'_>) -> Value {
        let tools: Vec<_> =
            self.tools.iter().enumerate().map(|(index, tool)| tool_shape(schemas, index, tool)).collect();
        let forced = self.params.tool_choice.as_ref().filter(|choice| choice.requires_a_call()).and_then(|choice| {
            let allowed = |name| choice.names().is_none_or(|names| names.binary_search(name).is_ok());
            let index = self.tools.iter().position(|tool| allowed(&tool.function.name))?;
            tools.get(index)?.get("skeleton").cloned()
        });
        let skeleton = forced.unwrap_or_else(|| self.content_skeleton(schemas));
        let valid = payload::read(skeleton.clone()).and_then(|answer| judge::validate(self, schemas, &answer)).is_ok();
        json!({
            "tools": tools,
            "text": {"content": ""},
            "max_tokens": self.max_tokens(),
            "skeleton": skeleton,
            "skeleton_valid": valid,
        })
    }

    fn content_skeleton(&self, schemas: &Schemas<'_>) -> Value {
        match (&self.params.response_format, schemas.output()) {
            (None, _) => json!({"content": ""}),
            (Some(Format::Schema(_)), Ok(Some(schema))) => {
                let content = schemas.skeleton(schema).to_string();
                // With `content` alone, this payload could be taken for the JSON that the schema describes.
                match schema.names("content") {
                    true => json!({"content": content, "finish_reason": "stop"}),
                    false => json!({"content": content}),
                }
            }
            (Some(_), _) => json!({"content": "{}"}),
        }
    }
}

fn tool_shape(schemas: &Schemas<'_>, index: usize, Tool { function, .. }: &Tool) -> Value {
    let (arguments, valid) = match schemas.tool(index) {
        Ok(Some(schema)) => {
            let arguments = Some(schemas.skeleton(schema)).filter(Value::is_object).unwrap_or_else(|| json!({}));
            let valid = schemas.check(schema, &arguments, "").is_ok();
            (arguments, valid)
        }
        other => (json!({}), other.is_ok()),
    };
    json!({
        "name": function.name,
        "description": function.description,
        "parameters": function.parameters.as_ref().unwrap_or(&json!({})),
        "arguments_valid": valid,
        "skeleton": {"message": {"tool_calls": [{"function": {"name": function.name, "arguments": arguments}}]}},
    })
}

/// One run's stdin, or the webhook's body. `retry` is the rejection of the first attempt and what that printed.
pub fn answerer_input(
    request: &Request,
    shape: &Value,
    project: &str,
    pending: Id,
    retry: Option<(&Invalid, &str)>,
) -> Vec<u8> {
    let mut params = request.params.clone();
    params.plain.retain(|name, _| !BOOKKEEPING.contains(&name.as_str()));
    let mut input = json!({
        "request": {"messages": request.messages, "tools": request.tools, "params": params},
        "shape": shape,
        "project": project,
        "pending_id": pending,
        "attempt": if retry.is_some() { 2 } else { 1 },
    });
    if let (Some((rejection, output)), Some(input)) = (retry, input.as_object_mut()) {
        let rejection = json!({"code": "invalid_answer", "message": rejection.message, "param": rejection.param});
        input.extend([("rejection".to_owned(), rejection), ("previous_output".to_owned(), output.into())]);
    }
    (input.to_string() + "\n").into_bytes()
}
