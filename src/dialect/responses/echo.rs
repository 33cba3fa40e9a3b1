//! What a response repeats of its request, in this API's form.

use serde::Serialize;
use serde_json::{Map, Value, json};

use crate::call::Request;
use crate::call::choice::{Chosen, ToolChoice};
use crate::call::request::Format;
use crate::call::tool::{Function, Tool, ToolKind};

#[derive(Serialize)]
pub struct Echo {
    pub instructions: Option<String>,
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

impl Echo {
    pub fn new(
        request: &Request,
        instructions: Option<String>,
        previous_response_id: Option<String>,
    ) -> Self {
        let param = |name: &str| request.params.plain.get(name).cloned();
        Self {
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
        }
    }
}

fn tool(offered: &Tool) -> Value {
    match offered {
        Tool::Callable(function) if function.kind == ToolKind::Custom => custom(function),
        Tool::Callable(function) => json!({
            "type": "function", "name": function.name, "description": function.description,
            "parameters": function.parameters, "strict": function.extra.contains_key("strict"),
        }),
        Tool::Namespace(namespace) => json!({
            "type": "namespace", "name": namespace.name,
            "description": namespace.description.as_deref().unwrap_or_default(),
            "tools": namespace.tools.iter().map(tool).collect::<Vec<_>>(),
        }),
        Tool::Other(block) => json!(block),
    }
}

fn custom(tool: &Function) -> Value {
    let grammar = tool.format().and_then(|it| it.get("grammar")?.as_object());
    let kind = if grammar.is_some() { "grammar" } else { "text" };
    let mut format = Map::from_iter([("type".to_owned(), kind.into())]);
    format.extend(grammar.cloned().unwrap_or_default());
    json!({
        "type": "custom", "name": tool.name,
        "description": tool.description.as_deref().unwrap_or_default(), "format": format,
    })
}

fn tool_choice(choice: &ToolChoice) -> Value {
    let chosen = |tool: &Chosen| match tool {
        Chosen::Callable(tool) => {
            let namespace = tool.namespace.as_deref().map(|it| ("namespace", it));
            let members = [("type", tool.kind.name()), ("name", &tool.name)];
            members.into_iter().chain(namespace).collect()
        }
        Chosen::Other(block) => json!(block),
    };
    match choice {
        ToolChoice::Named(tool) => chosen(tool),
        ToolChoice::Allowed { required, tools } => json!({
            "type": "allowed_tools", "mode": if *required { "required" } else { "auto" },
            "tools": tools.iter().map(chosen).collect::<Vec<_>>(),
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
