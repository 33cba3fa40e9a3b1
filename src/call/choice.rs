//! A request's `tool_choice`.

use serde::{Serialize, Serializer};
use serde_json::{Map, Value, json};

use super::block::Block;
use super::json::{self, Style};
use super::tool::ToolKind;

#[derive(Clone)]
pub enum ToolChoice {
    None,
    Auto,
    Required,
    Named(Chosen),
    Allowed { required: bool, tools: Vec<Chosen> },
}

#[derive(Clone)]
pub enum Chosen {
    Callable(ToolName),
    /// A hosted tool, or a whole namespace.
    Other(Block),
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct ToolName {
    pub name: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub namespace: Option<String>,
    #[serde(skip)]
    pub kind: ToolKind,
}

impl Chosen {
    pub fn function(name: String) -> Self {
        Self::Callable(ToolName {
            name,
            namespace: None,
            kind: ToolKind::Function,
        })
    }

    /// Their order means nothing, and so must not change the key.
    pub(super) fn sort(tools: &mut [Self]) {
        tools.sort_by_cached_key(|tool| match tool {
            Self::Callable(name) => Ok(name.clone()),
            Self::Other(block) => Err(json::write(&json!(block), Style::Canonical)),
        });
    }

    fn to_value(&self) -> Value {
        let (kind, body) = match self {
            Self::Callable(name) => (name.kind.name(), json!(name)),
            Self::Other(block) => ("other", json!(block)),
        };
        Map::from_iter([("type".to_owned(), kind.into()), (kind.to_owned(), body)]).into()
    }
}

impl ToolChoice {
    pub fn to_value(&self) -> Value {
        match self {
            Self::None => "none".into(),
            Self::Auto => "auto".into(),
            Self::Required => "required".into(),
            Self::Named(tool) => tool.to_value(),
            Self::Allowed { required, tools } => json!({"type": "allowed_tools", "allowed_tools": {
                "mode": if *required { "required" } else { "auto" },
                "tools": tools.iter().map(Chosen::to_value).collect::<Vec<_>>(),
            }}),
        }
    }

    pub fn requires_a_call(&self) -> bool {
        matches!(
            self,
            Self::Required | Self::Named(_) | Self::Allowed { required: true, .. }
        )
    }

    /// The tools that it narrows the choice to, if it does.
    pub(super) fn chosen(&self) -> Option<&[Chosen]> {
        match self {
            Self::Auto | Self::Required => None,
            Self::None => Some(&[]),
            Self::Named(tool) => Some(std::slice::from_ref(tool)),
            Self::Allowed { tools, .. } => Some(tools),
        }
    }

    pub(super) fn chosen_mut(&mut self) -> &mut [Chosen] {
        match self {
            Self::None | Self::Auto | Self::Required => &mut [],
            Self::Named(tool) => std::slice::from_mut(tool),
            Self::Allowed { tools, .. } => tools,
        }
    }
}

impl Serialize for ToolChoice {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.to_value().serialize(serializer)
    }
}
