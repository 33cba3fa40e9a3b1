//! Reads tools and `tool_choice`, as Chat Completions and Responses give them.

use serde_json::{Value, json};

use super::nesting::Nesting;
use crate::call::block::{self, Block};
use crate::call::choice::{Chosen, ToolChoice, ToolName};
use crate::call::fields::{Field, Fields};
use crate::call::tool::{Function, Namespace, Tool, ToolKind};
use crate::call::{Invalid, json};

/// What gateways to other APIs take beside `function`, and means the same inside it.
const BESIDE_A_FUNCTION: [&str; 4] = [
    "strict",
    "defer_loading",
    "allowed_callers",
    "input_examples",
];

pub fn tool(field: Field, nesting: Nesting) -> Result<Tool, Invalid> {
    let mut fields = field.object()?;
    match fields.text("type")?.as_deref() {
        Some("namespace") => namespace(nesting.details(fields, "namespace")?, nesting),
        kind => single_tool(kind, fields, nesting),
    }
}

fn single_tool(kind: Option<&str>, mut fields: Fields, nesting: Nesting) -> Result<Tool, Invalid> {
    match kind {
        None | Some("function") if nesting == Nesting::Flat => function(fields, "parameters"),
        None | Some("function") => {
            let mut details = fields.need("function")?.object()?;
            fields.ignore(&["cache_control", "eager_input_streaming"]);
            for key in BESIDE_A_FUNCTION {
                let given = fields.take(key).filter(|it| !json::is_empty(&it.value));
                given.into_iter().for_each(|it| details.put(key, it.value));
            }
            let tool = function(details, "parameters")?;
            fields.finish().map(|()| tool)
        }
        Some("custom") => {
            fields.ignore(&["cache_control"]);
            custom(nesting.details(fields, "custom")?, nesting)
        }
        Some("namespace") => Err(block::unsupported(
            &fields,
            "namespace",
            "a namespace cannot hold another",
        )),
        Some("other") if nesting.wraps(&fields, "other") => stored_block(fields).map(Tool::Other),
        Some(kind) => Block::read_tool(kind, fields).map(Tool::Other),
    }
}

/// No refusal applies: redaction may have changed any of it.
pub(super) fn stored_block(fields: Fields) -> Result<Block, Invalid> {
    Nesting::Nested.details(fields, "other")?.rest().map(Block)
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
    Ok(Tool::Callable(Function {
        kind: ToolKind::Function,
        name,
        description,
        parameters,
        extra: fields.rest()?,
    }))
}

pub(super) fn schema(field: Field) -> Result<Value, Invalid> {
    if field.value.is_object() {
        field.keep()
    } else {
        Err(field.expected("a JSON Schema object"))
    }
}

fn custom(mut fields: Fields, nesting: Nesting) -> Result<Tool, Invalid> {
    let name = fields.need_text("name")?;
    let description = fields.text("description")?;
    let kind = fields.peek("format").and_then(|format| format.get("type"));
    match kind.and_then(Value::as_str) {
        Some("text") => fields.ignore(&["format"]),
        Some("grammar") if nesting == Nesting::Flat => {
            let mut grammar = fields.need("format")?.object()?;
            grammar.ignore(&["type"]);
            let grammar = grammar.rest()?;
            fields.put("format", json!({"type": "grammar", "grammar": grammar}));
        }
        _ => {}
    }
    Ok(Tool::Callable(Function {
        kind: ToolKind::Custom,
        name,
        description,
        parameters: None,
        extra: fields.rest()?,
    }))
}

fn namespace(mut fields: Fields, nesting: Nesting) -> Result<Tool, Invalid> {
    let member = |field: Field| {
        let mut fields = field.object()?;
        single_tool(fields.text("type")?.as_deref(), fields, nesting)
    };
    Ok(Tool::Namespace(Namespace {
        name: fields.need_text("name")?,
        description: fields.text("description")?,
        tools: fields.list("tools", member)?,
        extra: fields.rest()?,
    }))
}

pub fn tool_choice(field: Field, nesting: Nesting) -> Result<ToolChoice, Invalid> {
    if !field.value.is_object() {
        let modes = [
            ("none", &ToolChoice::None),
            ("auto", &ToolChoice::Auto),
            ("required", &ToolChoice::Required),
            // Mistral's word.
            ("any", &ToolChoice::Required),
        ];
        return field.one_of(&modes).cloned();
    }
    let mut fields = field.object()?;
    if fields
        .peek("type")
        .is_none_or(|kind| kind != "allowed_tools")
    {
        return chosen(fields, nesting).map(ToolChoice::Named);
    }
    fields.ignore(&["type"]);
    let mut allowed = nesting.details(fields, "allowed_tools")?;
    let required = allowed
        .need("mode")?
        .one_of(&[("auto", false), ("required", true)])?;
    let mut tools = allowed.list("tools", |tool| chosen(tool.object()?, nesting))?;
    Chosen::sort(&mut tools);
    allowed
        .finish()
        .map(|()| ToolChoice::Allowed { required, tools })
}

fn chosen(mut fields: Fields, nesting: Nesting) -> Result<Chosen, Invalid> {
    let kind = match fields.text("type")?.as_deref() {
        None | Some("function") => ToolKind::Function,
        Some("custom") => ToolKind::Custom,
        Some("other") if nesting.wraps(&fields, "other") => {
            return stored_block(fields).map(Chosen::Other);
        }
        // Taken for a hosted tool, Anthropic's forms would lose their meaning.
        Some(kind @ ("tool" | "any" | "auto" | "none" | "required")) => {
            let why = r#"give a mode as a string, and a tool with the type "function""#;
            return Err(block::unsupported(&fields, kind, why));
        }
        Some(kind) => return Block::read_tool(kind, fields).map(Chosen::Other),
    };
    let mut details = nesting.details(fields, kind.name())?;
    let name = ToolName {
        name: details.need_text("name")?,
        namespace: details.text("namespace")?,
        kind,
    };
    details.finish().map(|()| Chosen::Callable(name))
}
