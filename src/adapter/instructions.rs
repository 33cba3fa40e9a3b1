//! What the adapter itself says to the model. claude has no way to take an app's tools or output
//! format, so they are described after the app's system text. A plain request gets no word from
//! here.

use std::collections::HashSet;

use serde_json::{Value, json};

use crate::call::Request;
use crate::call::choice::ToolChoice;
use crate::call::offer::{Callable, Offer};
use crate::call::request::Format;

const CALL_FORM: &str = r#"{"tool_calls": [{"function": {"name": "NAME", "arguments": {…}}}]}"#;
const CUSTOM_FORM: &str = r#"{"custom": {"name": "NAME", "input": "TEXT"}}"#;

/// Paragraphs of system text, or why no reply of claude's could be what the request demands.
pub fn for_request(request: &Request) -> Result<Vec<String>, String> {
    let offer = request.offer();
    let choice = request.params.tool_choice.as_ref();
    if choice.is_some_and(ToolChoice::requires_a_call) && !offer.requires_a_call() {
        return Err("its `tool_choice` demands a hosted tool, and claude is given none".to_owned());
    }
    let paragraphs = [tools(request, &offer), hosted(&offer), format(request)];
    Ok(paragraphs.into_iter().flatten().collect())
}

pub fn after(rejection: &str) -> String {
    format!(
        "That reply was not delivered, because it failed a check: {rejection}\n\n\
         Write the whole reply again, corrected, and say nothing about the correction. \
         A reply that calls no tool is written as it is, not wrapped in a payload."
    )
}

fn tools(request: &Request, offer: &Offer<'_>) -> Option<String> {
    if offer.callable.is_empty() {
        return None;
    }
    let allowed: Vec<_> = offer.allowed().map(name).collect();
    let choice = match (offer.is_narrowed(), offer.requires_a_call(), &allowed[..]) {
        (_, _, []) => return Some("Do not call a tool in this reply.".to_owned()),
        (false, false, _) => "If you need no tool, just write your reply.".to_owned(),
        (false, true, _) => "This reply must call a tool.".to_owned(),
        (true, true, [name]) => format!("This reply must call the tool {name}."),
        (true, true, _) => format!("This reply must call one of {}.", json!(allowed)),
        (true, false, _) => format!(
            "This reply may call only {}. If you need no tool, just write your reply.",
            json!(allowed)
        ),
    };
    let listed = offer
        .callable
        .iter()
        .map(|tool| format!("{}\n", described(tool)));
    let how_many = if request.allows_parallel_calls() {
        "one or more calls"
    } else {
        "exactly one call"
    };
    Some(format!(
        "You have these tools, each with the JSON Schema of its arguments:\n{}\nTo call them, \
         make your whole reply this JSON object, with {how_many} in its list:\n{CALL_FORM}\nWrite \
         nothing before or after it. Words for the user go inside it, as \"content\". The results \
         come in the next turn: never make one up. {}{choice}",
        listed.collect::<String>(),
        other_forms(offer),
    ))
}

fn name(tool: &Callable<'_>) -> Value {
    match tool.namespace_name() {
        Some(namespace) => json!({"name": tool.function.name, "namespace": namespace}),
        None => json!(tool.function.name),
    }
}

fn described(tool: &Callable<'_>) -> Value {
    let function = tool.function;
    let mut members = vec![("name", json!(function.name))];
    members.extend(tool.namespace_name().map(|name| ("namespace", name.into())));
    members.push(("description", json!(function.description)));
    if function.kind.is_function() {
        let parameters = function.parameters.clone();
        members.push((
            "parameters",
            parameters.unwrap_or_else(|| json!({"type": "object"})),
        ));
    } else {
        members.push(("custom", true.into()));
    }
    // Such as a grammar, examples, or the version of a tool that Anthropic defines.
    let extra = function
        .extra
        .iter()
        .map(|(key, it)| (key.as_str(), it.clone()));
    members.extend(extra.filter(|(key, _)| !["strict", "defer_loading"].contains(key)));
    members.into_iter().collect()
}

/// Sentences, each with a space after it.
fn other_forms(offer: &Offer<'_>) -> String {
    let mut sentences = String::new();
    if offer
        .callable
        .iter()
        .any(|tool| !tool.function.kind.is_function())
    {
        sentences += &format!("A custom tool takes free text: call it as {CUSTOM_FORM}. ");
    }
    let mut seen = HashSet::new();
    let namespaces = offer.callable.iter().filter_map(|tool| tool.namespace);
    for namespace in namespaces.filter(|namespace| seen.insert(&namespace.name)) {
        if let Some(description) = &namespace.description {
            let (name, description) = (json!(namespace.name), json!(description));
            sentences += &format!("The namespace {name} is described as {description}. ");
        }
    }
    if !seen.is_empty() {
        sentences += r#"Give a tool's "namespace" beside its "name". "#;
    }
    sentences
}

fn hosted(offer: &Offer<'_>) -> Option<String> {
    let kinds: Vec<_> = offer.hosted.iter().map(|(_, tool)| tool.kind()).collect();
    (!kinds.is_empty()).then(|| {
        format!(
            "The app also asked for these built-in tools, which cannot be used here: {}. Never \
             make up a use of one, or its results.",
            json!(kinds)
        )
    })
}

fn format(request: &Request) -> Option<String> {
    let reply = if !request.has_tools() {
        "Your reply"
    } else {
        "A reply that calls no tool"
    };
    Some(match request.params.response_format.as_ref()? {
        Format::Object => {
            format!("{reply} must be one JSON object, with no code fence and no other text.")
        }
        Format::Schema(output) => format!(
            "{reply} must be one JSON value that fits the `schema` below, with no code fence and \
             no other text.\n{}",
            json!(output)
        ),
    })
}
