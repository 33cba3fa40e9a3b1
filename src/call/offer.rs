//! Which tools an answer can call: those in `tools`, in namespaces, and those that the conversation
//! has loaded; and which of them `tool_choice` allows.

use std::collections::{HashMap, HashSet};

use super::block::Block;
use super::choice::{Chosen, ToolChoice, ToolName};
use super::message::Part;
use super::tool::{Function, Namespace, Tool, ToolCall};
use super::{Invalid, Request, quoted};

const MAX_NAMESPACE_CHARS: usize = 256;

/// A namespace, if there is one, and a name.
type FullName<'r> = (Option<&'r str>, &'r str);

pub struct Callable<'r> {
    pub namespace: Option<&'r Namespace>,
    pub function: &'r Function,
    /// By `tool_choice`.
    pub is_allowed: bool,
    /// Where it stands in the request, such as `tools[0].function`.
    pub(super) path: String,
}

impl<'r> Callable<'r> {
    pub fn namespace_name(&self) -> Option<&'r str> {
        self.namespace.map(|namespace| namespace.name.as_str())
    }

    fn full_name(&self) -> FullName<'r> {
        (self.namespace_name(), &self.function.name)
    }

    /// For a message: `"book"`, or `"book" in "ferry"`.
    pub(super) fn quoted(&self) -> String {
        let within = self
            .namespace_name()
            .map(|it| format!(" in {}", quoted(it)));
        quoted(&self.function.name) + &within.unwrap_or_default()
    }
}

#[derive(Default)]
pub struct Offer<'r> {
    pub callable: Vec<Callable<'r>>,
    /// The tools that no answer can call, and where each stands.
    pub hosted: Vec<(String, &'r Block)>,
    choice: Option<&'r ToolChoice>,
    positions: HashMap<FullName<'r>, usize>,
    /// `None` for a name that several tools share.
    positions_by_name: HashMap<&'r str, Option<usize>>,
    /// The first of `tools` that has the name of an earlier one.
    repeated: Option<String>,
}

impl Request {
    /// A namespace's name is repeated for each of its tools, so this comes before [`Self::offer`].
    pub(super) fn check_namespaces(&self) -> Result<(), Invalid> {
        let is_too_long = |tool: &Tool| match tool {
            Tool::Namespace(it) => it.name.chars().nth(MAX_NAMESPACE_CHARS).is_some(),
            Tool::Callable(_) | Tool::Other(_) => false,
        };
        for (within, tools) in self.tool_lists() {
            if let Some(index) = tools.iter().position(is_too_long) {
                return Err(Invalid::at(
                    format!("{within}tools[{index}].namespace.name"),
                    format_args!("must be at most {MAX_NAMESPACE_CHARS} characters long"),
                ));
            }
        }
        Ok(())
    }

    /// `tools`, then each list that a message loads, with the start of its path.
    fn tool_lists(&self) -> impl Iterator<Item = (String, &[Tool])> {
        let loaded = self.messages.iter().enumerate().flat_map(|(at, message)| {
            let parts = message.content.iter().enumerate();
            parts.filter_map(move |(index, part)| match part {
                Part::Tools(tools) => Some((format!("messages[{at}].content[{index}]."), &**tools)),
                _ => None,
            })
        });
        std::iter::once((String::new(), &*self.tools)).chain(loaded)
    }

    pub fn offer(&self) -> Offer<'_> {
        let mut offer = Offer {
            choice: self.params.tool_choice.as_ref(),
            ..Offer::default()
        };
        offer.add("", None, &self.tools);
        // A search may load a tool again, or one that `tools` defers.
        let repeated = offer.repeated.take();
        for (within, tools) in self.tool_lists().skip(1) {
            offer.add(&within, None, tools);
        }
        offer.repeated = repeated;
        offer.narrow();
        offer
    }
}

impl<'r> Offer<'r> {
    fn add(&mut self, within: &str, namespace: Option<&'r Namespace>, tools: &'r [Tool]) {
        for (index, tool) in tools.iter().enumerate() {
            let path = format!("{within}tools[{index}]");
            match tool {
                Tool::Callable(function) => self.add_callable(Callable {
                    namespace,
                    function,
                    is_allowed: true,
                    path: format!("{path}.{}", function.kind.name()),
                }),
                Tool::Namespace(inner) => {
                    self.add(&format!("{path}.namespace."), Some(inner), &inner.tools);
                }
                Tool::Other(block) => self.hosted.push((path, block)),
            }
        }
    }

    fn add_callable(&mut self, tool: Callable<'r>) {
        let next = self.callable.len();
        let position = *self.positions.entry(tool.full_name()).or_insert(next);
        if let Some(earlier) = self.callable.get_mut(position) {
            self.repeated.get_or_insert_with(|| tool.path.clone());
            *earlier = tool;
        } else {
            self.positions_by_name
                .entry(&tool.function.name)
                .and_modify(|only| *only = None)
                .or_insert(Some(next));
            self.callable.push(tool);
        }
    }

    fn narrow(&mut self) {
        let Some(chosen) = self.choice.and_then(ToolChoice::chosen) else {
            return;
        };
        let (mut names, mut namespaces) = (HashSet::new(), HashSet::new());
        for tool in chosen {
            match tool {
                Chosen::Callable(ToolName {
                    name, namespace, ..
                }) => names.extend([(namespace.as_deref(), name.as_str())]),
                Chosen::Other(block) => namespaces.extend(namespace_named_by(block)),
            }
        }
        for tool in &mut self.callable {
            let (namespace, name) = tool.full_name();
            tool.is_allowed = names.contains(&(namespace, name))
                || namespace.is_some_and(|namespace| namespaces.contains(namespace))
                || (names.contains(&(None, name)) && !self.positions.contains_key(&(None, name)));
        }
        // After the hosted tool that it was made to use, a model goes on as it likes.
        if matches!(self.choice, Some(ToolChoice::Named(_))) && self.is_met_by_a_hosted_tool() {
            self.choice = None;
            self.callable.iter_mut().for_each(|it| it.is_allowed = true);
        }
    }

    fn is_met_by_a_hosted_tool(&self) -> bool {
        !self.hosted.is_empty() && self.allowed().next().is_none()
    }

    pub fn allowed(&self) -> impl Iterator<Item = &Callable<'r>> {
        self.callable.iter().filter(|tool| tool.is_allowed)
    }

    pub fn requires_a_call(&self) -> bool {
        self.choice.is_some_and(ToolChoice::requires_a_call) && !self.is_met_by_a_hosted_tool()
    }

    /// Whether `tool_choice` names the tools that may be called, or forbids all.
    pub fn is_narrowed(&self) -> bool {
        self.choice.and_then(ToolChoice::chosen).is_some()
    }

    /// The tool that is called, and its position in `callable`.
    pub fn find(&self, call: &ToolCall) -> Option<(usize, &Callable<'r>)> {
        let name = (call.namespace.as_deref(), call.function.name.as_str());
        let position = *self.positions.get(&name)?;
        Some((position, self.callable.get(position)?))
    }

    pub(super) fn has_name(&self, name: &str) -> bool {
        self.positions_by_name.contains_key(name)
    }

    /// The only tool of this name, in whichever namespace.
    pub(super) fn only(&self, name: &str) -> Option<&Callable<'r>> {
        self.callable.get((*self.positions_by_name.get(name)?)?)
    }

    /// Fills in a namespace that goes without saying. The app needs it to find the tool.
    pub(super) fn qualify(&self, call: &mut ToolCall) {
        if call.namespace.is_none() {
            let tool = self.only(&call.function.name);
            call.namespace = tool.and_then(Callable::namespace_name).map(str::to_owned);
        }
    }

    /// Refuses two tools of one name, and a `tool_choice` that nothing offered could meet.
    pub(super) fn check(&self, choice: Option<&ToolChoice>) -> Result<(), Invalid> {
        if let Some(path) = &self.repeated {
            return Err(Invalid::at(
                format!("{path}.name"),
                "repeats the name of another tool",
            ));
        }
        let Some(choice) = choice else { return Ok(()) };
        let hosted = self.hosted.iter().map(|(_, tool)| tool.text("name"));
        let hosted: HashSet<_> = hosted.flatten().collect();
        let namespaces: HashSet<_> = self.positions.keys().filter_map(|name| name.0).collect();
        let missing = |tool: &Chosen| match tool {
            Chosen::Callable(ToolName {
                name, namespace, ..
            }) => {
                let is_offered = match namespace {
                    Some(namespace) => self.positions.contains_key(&(Some(namespace), name)),
                    None => self.has_name(name) || hosted.contains(name.as_str()),
                };
                (!is_offered).then(|| quoted(name))
            }
            Chosen::Other(block) => match namespace_named_by(block) {
                Some(name) => (!namespaces.contains(name)).then(|| quoted(name)),
                // A choice and its tool need not spell the type alike.
                None => self.hosted.is_empty().then(|| quoted(block.kind())),
            },
        };
        if let Some(name) = choice.chosen().unwrap_or_default().iter().find_map(missing) {
            return Err(Invalid::at(
                "tool_choice",
                format_args!("names {name}, which is not in `tools`"),
            ));
        }
        if self.requires_a_call() && self.allowed().next().is_none() {
            return Err(Invalid::at(
                "tool_choice",
                "demands a tool call, but no tool is offered",
            ));
        }
        Ok(())
    }
}

fn namespace_named_by(chosen: &Block) -> Option<&str> {
    chosen.text("name").filter(|_| chosen.kind() == "namespace")
}
