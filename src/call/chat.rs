//! Reads a Chat Completions body, or the stored form. The other APIs borrow the readers of what
//! they share.
//!
//! Stored requests are read by this code too, so it may come to accept more, and never less.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

use super::fields::{Field, Fields};
use super::message::{Message, Part, Role, ToolCall, ToolKind};
use super::request::{Format, Function, OutputSchema, Params, Request, Tool, ToolChoice};
use super::{Invalid, json, quoted};

pub const ROLES: [(&str, Role); 5] = [
    ("system", Role::System),
    ("developer", Role::Developer),
    ("user", Role::User),
    ("assistant", Role::Assistant),
    ("tool", Role::Tool),
];

impl Request {
    /// Compiles no schema: see [`Request::check_schemas`].
    pub fn from_chat(body: Value) -> Result<Self, Invalid> {
        request(Field::root(body).object()?)
    }

    /// What this or an earlier release stored. Limits and refusals belong to the APIs, and none
    /// applies here. Messages are read one at a time: as JSON values, they take far more memory.
    pub fn from_stored(text: &str) -> Result<Self, Invalid> {
        let parse = |part: &RawValue| json::parse_json_up_to(part.get().as_bytes(), usize::MAX);
        let mut parts: BTreeMap<String, &RawValue> = split(text)?;
        let messages = parts.remove("messages").map_or("[]", RawValue::get);
        let messages = split::<Vec<_>>(messages)?
            .into_iter()
            .map(|part| message(Field::root(parse(part)?)))
            .collect::<Result<_, _>>()?;
        let rest = parts
            .into_iter()
            .map(|(name, part)| Ok((name, parse(part)?)))
            .collect::<Result<_, Invalid>>()?;
        with_messages(messages, Field::root(Value::Object(rest)).object()?)
    }
}

fn split<'a, Parts: Deserialize<'a>>(text: &'a str) -> Result<Parts, Invalid> {
    serde_json::from_str(text).map_err(|_| Invalid::at("", "is not a stored request"))
}

pub fn request(mut body: Fields) -> Result<Request, Invalid> {
    with_messages(body.list("messages", message)?, body)
}

fn with_messages(messages: Vec<Message>, mut body: Fields) -> Result<Request, Invalid> {
    if messages.is_empty() {
        return Err(body.invalid("messages", "is required and must hold at least one message"));
    }
    let inputs = messages.iter().filter(|it| it.role == Role::Input).count();
    if inputs > 0 && inputs < messages.len() {
        return Err(body.invalid("messages", r#"may not mix the role "input" with others"#));
    }
    let tools = body.list("tools", tool)?;
    body.ignore(&["stream", "stream_options", "n"]);
    let mut params = match body.object("params")? {
        Some(stored) => body.finish().map(|()| stored)?,
        None => body,
    };
    let tool_choice = params
        .take("tool_choice")
        .filter(|choice| !json::is_empty(&choice.value));
    let tool_choice = tool_choice
        .map(|choice| self::tool_choice(choice, Nesting::Nested))
        .transpose()?;
    let response_format = format(params.take("response_format"), Nesting::Nested)?;
    Ok(Request {
        messages,
        tools,
        params: self::params(params, tool_choice, response_format)?,
    })
}

/// The remaining fields of a body as parameters. The types of the well-known ones are checked.
pub fn params(
    mut rest: Fields,
    tool_choice: Option<ToolChoice>,
    response_format: Option<Format>,
) -> Result<Params, Invalid> {
    for typed in ["tool_choice", "response_format"] {
        rest.refuse(typed, "this API has another field for it")?;
    }
    let path = rest.path.clone();
    let plain = rest.rest()?;
    for (name, value) in &plain {
        let (fits, kind) = match name.as_str() {
            "model" => (value.is_string(), "a string"),
            "temperature" | "top_p" | "frequency_penalty" | "presence_penalty" => {
                (value.is_number(), "a number")
            }
            "max_tokens" | "max_completion_tokens" => (
                whole(value).is_some_and(|n| n >= 0),
                "a whole number, 0 or more",
            ),
            "seed" | "top_k" => (whole(value).is_some(), "a whole number"),
            "parallel_tool_calls" => (value.is_boolean(), "true or false"),
            "stop" => match value {
                Value::Array(stops) => (stops.iter().all(Value::is_string), "an array of strings"),
                stop => (stop.is_string(), "a string or an array of strings"),
            },
            _ => continue,
        };
        if !fits {
            let param = if path.is_empty() {
                name.clone()
            } else {
                format!("{path}.{name}")
            };
            return Err(Invalid::at(param, format_args!("must be {kind}")));
        }
    }
    Ok(Params {
        plain,
        tool_choice,
        response_format,
    })
}

fn whole(value: &Value) -> Option<i128> {
    json::whole(value.as_number()?).as_i128()
}

fn message(field: Field) -> Result<Message, Invalid> {
    let mut fields = field.object()?;
    let role = match fields.need("role")? {
        stored if stored.value == "input" => Role::Input,
        role => role.one_of(&ROLES)?,
    };
    let mut message = Message::new(role, content(fields.take("content"), part)?);
    message.tool_calls = fields.list("tool_calls", tool_call)?;
    message.tool_call_id = fields.text("tool_call_id")?;
    if role == Role::Tool && message.tool_call_id.is_none() {
        return Err(fields.invalid("tool_call_id", "is required in a tool message"));
    }
    fields.refuse("audio", "semula has no audio")?;
    fields.refuse("function_call", "use `tool_calls`")?;
    // Clients echo the first two from a reply, whose content they repeat.
    fields.ignore(&["parsed", "annotations", "cache_control"]);
    message.extra = fields.rest()?;
    Ok(message)
}

/// A string, or an array of parts.
pub fn content(
    field: Option<Field>,
    part: fn(Fields) -> Result<Part, Invalid>,
) -> Result<Vec<Part>, Invalid> {
    match field {
        None => Ok(Vec::new()),
        Some(Field {
            value: Value::String(text),
            ..
        }) => Ok(vec![Part::Text(text)]),
        Some(parts) if parts.value.is_array() => {
            parts.items()?.map(|item| part(item.object()?)).collect()
        }
        Some(other) => Err(other.expected("a string or an array of parts")),
    }
}

fn part(mut fields: Fields) -> Result<Part, Invalid> {
    let part = match fields.need_text("type")?.as_str() {
        "text" => Part::Text(fields.need("text")?.string()?),
        "refusal" => Part::Text(fields.need("refusal")?.string()?),
        "image_url" => match fields.need("image_url")? {
            Field {
                value: Value::String(url),
                ..
            } if !url.is_empty() => Part::image(url, None),
            image => {
                let mut image = image.object()?;
                let part = Part::image(image.need_text("url")?, image.text("detail")?);
                image.finish().map(|()| part)?
            }
        },
        "file" => file(fields.need("file")?.object()?)?,
        other => return Err(unsupported(&fields, other, "text, images and inline files")),
    };
    finish_part(fields, part)
}

pub fn finish_part(mut fields: Fields, part: Part) -> Result<Part, Invalid> {
    fields.ignore(&["cache_control", "prompt_cache_breakpoint"]);
    fields.finish().map(|()| part)
}

pub fn file(mut fields: Fields) -> Result<Part, Invalid> {
    fields.refuse(
        "file_id",
        "semula keeps no uploads, so send the data inline",
    )?;
    fields.ignore(&["cache_control", "prompt_cache_breakpoint"]);
    fields.rest().map(Part::File)
}

/// The error for a `type` that cannot be honoured.
pub fn unsupported(fields: &Fields, kind: &str, supported: &str) -> Invalid {
    fields.invalid(
        "type",
        format_args!(
            "is {}, which is not supported: semula takes {supported}",
            quoted(kind)
        ),
    )
}

fn tool_call(field: Field) -> Result<ToolCall, Invalid> {
    let mut fields = field.object()?;
    function_kind(&mut fields)?;
    let mut function = fields.need("function")?.object()?;
    let call = ToolCall::new(
        fields.need_text("id")?,
        function.need_text("name")?,
        arguments(function.take("arguments"))?,
    );
    fields.ignore(&["index"]);
    function.ignore(&["parsed_arguments"]);
    fields.finish().and(function.finish()).map(|()| call)
}

/// JSON text, which is kept, or an object.
pub fn arguments(field: Option<Field>) -> Result<String, Invalid> {
    match field {
        None => Ok(String::new()),
        Some(Field {
            value: Value::String(text),
            ..
        }) => Ok(text),
        Some(object) if object.value.is_object() => {
            Ok(json::write(&object.value, json::Style::AsGiven))
        }
        Some(other) => Err(other.expected("an object, or a string of JSON")),
    }
}

/// Takes `type`, which may be absent.
pub fn function_kind(fields: &mut Fields) -> Result<(), Invalid> {
    match fields.text("type")? {
        Some(kind) if kind != "function" => Err(unsupported(fields, &kind, "function tools only")),
        _ => Ok(()),
    }
}

fn tool(field: Field) -> Result<Tool, Invalid> {
    let mut fields = field.object()?;
    function_kind(&mut fields)?;
    let tool = function(fields.need("function")?.object()?, "parameters")?;
    fields.ignore(&["cache_control"]);
    fields.finish().map(|()| tool)
}

pub fn function(mut fields: Fields, schema_key: &str) -> Result<Tool, Invalid> {
    let name = fields.need_text("name")?;
    let description = fields.text("description")?;
    let parameters = fields
        .take(schema_key)
        .map(schema)
        .transpose()?
        .filter(|schema| !json::is_empty(schema));
    fields.refuse("parameters", "this API has another field for it")?;
    if fields.flag("strict")? {
        fields.put("strict", true.into());
    }
    fields.ignore(&["cache_control"]);
    Ok(Tool {
        kind: ToolKind::Function,
        function: Function {
            name,
            description,
            parameters,
            extra: fields.rest()?,
        },
    })
}

fn schema(field: Field) -> Result<Value, Invalid> {
    if field.value.is_object() {
        field.keep()
    } else {
        Err(field.expected("a JSON Schema object"))
    }
}

/// Chat Completions puts the details of `{"type": "x"}` under `"x"`; the other APIs put them beside
/// the type.
#[derive(Clone, Copy)]
pub enum Nesting {
    Nested,
    Flat,
}

impl Nesting {
    fn details(self, mut fields: Fields, kind: &str) -> Result<Fields, Invalid> {
        match self {
            Self::Flat => Ok(fields),
            Self::Nested => {
                let details = fields.need(kind)?.object()?;
                fields.finish().map(|()| details)
            }
        }
    }
}

pub fn tool_choice(field: Field, nesting: Nesting) -> Result<ToolChoice, Invalid> {
    if !field.value.is_object() {
        let modes = [
            ("none", &ToolChoice::None),
            ("auto", &ToolChoice::Auto),
            ("required", &ToolChoice::Required),
        ];
        return field.one_of(&modes).cloned();
    }
    let name = |mut fields: Fields| {
        function_kind(&mut fields)?;
        let mut function = nesting.details(fields, "function")?;
        let name = function.need_text("name")?;
        function.finish().map(|()| name)
    };
    let mut fields = field.object()?;
    if fields
        .peek("type")
        .is_none_or(|kind| kind != "allowed_tools")
    {
        return name(fields).map(ToolChoice::Named);
    }
    fields.ignore(&["type"]);
    let mut allowed = nesting.details(fields, "allowed_tools")?;
    let required = allowed
        .need("mode")?
        .one_of(&[("auto", false), ("required", true)])?;
    let mut names = allowed.list("tools", |tool| name(tool.object()?))?;
    names.sort_unstable();
    allowed
        .finish()
        .map(|()| ToolChoice::Allowed { required, names })
}

pub fn format(field: Option<Field>, nesting: Nesting) -> Result<Option<Format>, Invalid> {
    let Some(field) = field.filter(|field| !json::is_empty(&field.value)) else {
        return Ok(None);
    };
    let mut fields = field.object()?;
    match fields.need_text("type")?.as_str() {
        "text" => fields.finish().map(|()| None),
        "json_object" => fields.finish().map(|()| Some(Format::Object)),
        "json_schema" => {
            let mut details = nesting.details(fields, "json_schema")?;
            let output = OutputSchema {
                name: details
                    .text("name")?
                    .unwrap_or_else(|| "response".to_owned()),
                description: details.text("description")?,
                schema: schema(details.need("schema")?)?,
                strict: details.flag("strict")?,
            };
            details
                .finish()
                .map(|()| Some(Format::Schema(Box::new(output))))
        }
        other => Err(unsupported(
            &fields,
            other,
            "text, json_object and json_schema",
        )),
    }
}
