//! A request's tools as one flat list, which is all that Chat Completions has, and the way back
//! from the names in that list.

use std::collections::{HashMap, HashSet};
use std::ptr;

use serde_json::Value;

use super::refusal::{cannot_send, conversation_field};
use crate::call::block::Block;
use crate::call::choice::{Chosen, ToolChoice, ToolName};
use crate::call::offer::{Callable, Offer};
use crate::call::tool::{Function, Tool, ToolCall};
use crate::call::{Api, Invalid, Request, quoted};

/// As at OpenAI.
const MAX_NAME_CHARS: usize = 64;

/// A namespace's description is sent with each of its tools.
const MAX_REPEATED_BYTES: usize = 8 << 20;

pub struct FlatTools<'r> {
    offer: Offer<'r>,
    /// One for each callable tool, all different.
    names: Vec<String>,
}

impl<'r> FlatTools<'r> {
    /// A tool keeps its name, unless it is in a namespace and another has that name too.
    pub fn new(request: &'r Request) -> Self {
        let offer = request.offer();
        let mut made = HashSet::new();
        let mut name = |(position, tool): (usize, &Callable<'_>)| {
            let own = &tool.function.name;
            let Some(namespace) = tool.namespace_name().filter(|_| offer.only(own).is_none())
            else {
                return own.clone();
            };
            let mut name = joined(namespace, own, "");
            let mut attempt = 0;
            while offer.has_name(&name) || !made.insert(name.clone()) {
                attempt += 1;
                name = joined(namespace, own, &format!("_{position}_{attempt}"));
            }
            name
        };
        let names = offer.callable.iter().enumerate().map(&mut name).collect();
        Self { offer, names }
    }

    fn named(&self) -> impl Iterator<Item = (&Callable<'r>, &String)> {
        self.offer.callable.iter().zip(&self.names)
    }

    pub fn definitions(&self, api: Api) -> Result<Vec<Tool>, Invalid> {
        let mut hosted = self.offer.hosted.iter();
        if let Some((path, tool)) = hosted.find(|(_, tool)| !is_providers_search(tool)) {
            let field = match tool.kind() {
                field @ ("web_search_options" | "mcp_servers" | "container") => field.to_owned(),
                _ => own_field(api, path),
            };
            let why = format!("Chat Completions has no tool like {}", quoted(tool.kind()));
            return Err(cannot_send(&field, &why));
        }
        let (mut repeated, mut checked) = (0, HashSet::new());
        for tool in &self.offer.callable {
            // Once for all its tools, since both they and its members may be many.
            let namespace = tool
                .namespace
                .filter(|it| checked.insert(ptr::from_ref(*it)));
            let mut members = namespace.into_iter().flat_map(|it| &it.extra);
            if let Some((key, _)) = members.find(|(key, value)| !changes_nothing(key, value)) {
                return Err(unknown_key(api, tool, key));
            }
            repeated += preamble(tool).map_or(0, str::len);
            if repeated > MAX_REPEATED_BYTES {
                let why = "its namespace's description is too long to send with each tool";
                return Err(cannot_send(&own_field(api, &tool.path), why));
            }
        }
        let definitions = self.named().map(|(tool, name)| definition(api, tool, name));
        definitions.collect()
    }

    pub fn choice(&self, choice: &ToolChoice) -> Result<ToolChoice, Invalid> {
        let allowed = self.named().filter(|(tool, _)| tool.is_allowed);
        let mut tools: Vec<_> = allowed
            .map(|(tool, name)| {
                Chosen::Callable(ToolName {
                    name: name.clone(),
                    namespace: None,
                    kind: tool.function.kind,
                })
            })
            .collect();
        let required = choice.requires_a_call();
        match choice {
            ToolChoice::None | ToolChoice::Auto | ToolChoice::Required => Ok(choice.clone()),
            _ if required && !self.offer.requires_a_call() => Err(cannot_send(
                "tool_choice",
                "Chat Completions has no hosted tools",
            )),
            ToolChoice::Named(_) if tools.len() == 1 => Ok(ToolChoice::Named(tools.remove(0))),
            _ => Ok(ToolChoice::Allowed { required, tools }),
        }
    }

    /// Gives a call in the conversation the name under which its tool is sent.
    pub fn flatten_name(&self, call: &mut ToolCall) {
        let position = self.offer.find(call).map(|(position, _)| position);
        let sent = position.and_then(|position| self.names.get(position));
        if let Some(namespace) = call.namespace.take() {
            let name = &mut call.function.name;
            *name = sent
                .cloned()
                .unwrap_or_else(|| joined(&namespace, name, ""));
        }
    }

    pub fn restore_names(&self, calls: &mut [ToolCall]) {
        let tools: HashMap<_, _> = self.named().map(|(tool, name)| (name, tool)).collect();
        for call in calls {
            if let Some(tool) = tools.get(&call.function.name) {
                call.function.name.clone_from(&tool.function.name);
                call.namespace = tool.namespace_name().map(str::to_owned);
            }
        }
    }
}

/// The provider's search among deferred tools. They are all sent, so there is nothing left to find.
fn is_providers_search(tool: &Block) -> bool {
    tool.kind().starts_with("tool_search") && tool.text("execution") != Some("client")
}

/// Of a name that is too long, the end is kept.
fn joined(namespace: &str, name: &str, ending: &str) -> String {
    let whole = format!("{namespace}__{name}{ending}");
    let excess = whole.chars().count().saturating_sub(MAX_NAME_CHARS);
    let plain = |it: char| {
        if it.is_ascii_alphanumeric() || it == '-' {
            it
        } else {
            '_'
        }
    };
    whole.chars().skip(excess).map(plain).collect()
}

fn preamble<'r>(tool: &Callable<'r>) -> Option<&'r str> {
    tool.namespace?.description.as_deref()
}

fn definition(api: Api, tool: &Callable<'_>, name: &str) -> Result<Tool, Invalid> {
    let mut function = Function {
        name: name.to_owned(),
        ..tool.function.clone()
    };
    if let Some(preamble) = preamble(tool) {
        let own = function.description.as_deref().unwrap_or_default();
        function.description = Some(format!("{preamble}\n\n{own}").trim_end().to_owned());
    }
    function
        .extra
        .retain(|key, value| !changes_nothing(key, value));
    // An app of Chat Completions sends what its provider takes.
    let mut keys = function.extra.keys().filter(|_| api != Api::Chat);
    match keys.find(|key| !["strict", "format"].contains(&key.as_str())) {
        Some(key) => Err(unknown_key(api, tool, key)),
        None => Ok(Tool::Callable(function)),
    }
}

fn unknown_key(api: Api, tool: &Callable<'_>, key: &str) -> Invalid {
    let why = format!("a tool of Chat Completions has no {}", quoted(key));
    cannot_send(&own_field(api, &tool.path), &why)
}

/// Where every tool is loaded, and the model makes each call itself and waits for its result.
fn changes_nothing(key: &str, value: &Value) -> bool {
    match (key, value) {
        ("defer_loading", _) | ("async", Value::Bool(false)) => true,
        ("allowed_callers", Value::Array(callers)) => callers.iter().any(|it| it == "direct"),
        _ => false,
    }
}

/// The item of `tools` that a path leads into, or the conversation.
fn own_field(api: Api, path: &str) -> String {
    match path.split('.').next().filter(|it| it.starts_with("tools")) {
        Some(tool) => tool.to_owned(),
        None => conversation_field(api).to_owned(),
    }
}
