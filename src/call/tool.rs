//! The tools that a request offers, and calls of them. Serialised, these types are the stored form,
//! which every later release must read.

use serde::ser::SerializeMap;
use serde::{Deserialize, Serialize, Serializer};
use serde_json::{Map, Value};

use super::block::Block;
use super::fields::Fields;
use super::{Invalid, json};

#[derive(Clone)]
pub enum Tool {
    Callable(Function),
    Namespace(Namespace),
    /// A hosted tool, or one of a type that semula does not know. No answer can call it.
    Other(Block),
}

/// How a tool takes its input.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ToolKind {
    /// As a JSON object.
    #[default]
    Function,
    /// As free text.
    Custom,
}

impl ToolKind {
    pub fn is_function(&self) -> bool {
        *self == Self::Function
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Function => "function",
            Self::Custom => "custom",
        }
    }

    /// For a message to whoever answers.
    pub(super) fn form_of_call(self) -> &'static str {
        match self {
            Self::Function => r#"{"function": {"name": "…", "arguments": {…}}}"#,
            Self::Custom => r#"{"custom": {"name": "…", "input": "…"}}"#,
        }
    }

    /// The member of a call that holds its input.
    pub fn input_key(self) -> &'static str {
        match self {
            Self::Function => "arguments",
            Self::Custom => "input",
        }
    }
}

#[derive(Clone, Serialize)]
pub struct Function {
    #[serde(skip)]
    pub kind: ToolKind,
    pub name: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub description: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub parameters: Option<Value>,
    /// `strict` when it is true, a custom tool's `format`, and whatever else the app sent.
    #[serde(flatten)]
    pub extra: Map<String, Value>,
}

impl Function {
    /// What a custom tool's input must look like, if it says.
    pub fn format(&self) -> Option<&Value> {
        self.extra
            .get("format")
            .filter(|_| !self.kind.is_function())
    }
}

#[derive(Clone, Serialize)]
pub struct Namespace {
    pub name: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub description: Option<String>,
    /// None of them is a namespace.
    pub tools: Vec<Tool>,
    #[serde(flatten)]
    pub extra: Map<String, Value>,
}

impl Tool {
    /// About the bytes that a model reads of it.
    pub(super) fn size(&self) -> usize {
        let named = |name: &str, description: &Option<String>| {
            name.len() + description.as_ref().map_or(0, String::len)
        };
        match self {
            Self::Callable(function) => {
                let input = function.parameters.as_ref().or(function.format());
                named(&function.name, &function.description) + input.map_or(0, json::size)
            }
            Self::Namespace(namespace) => {
                named(&namespace.name, &namespace.description)
                    + namespace.tools.iter().map(Self::size).sum::<usize>()
            }
            Self::Other(block) => block.size(),
        }
    }
}

/// Writes `{"type": kind, kind: body}`, as Chat Completions does.
pub(super) fn tagged<S: Serializer>(
    serializer: S,
    kind: &str,
    body: &impl Serialize,
) -> Result<S::Ok, S::Error> {
    let mut map = serializer.serialize_map(Some(2))?;
    map.serialize_entry("type", kind)?;
    map.serialize_entry(kind, body)?;
    map.end()
}

impl Serialize for Tool {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Callable(function) => tagged(serializer, function.kind.name(), function),
            Self::Namespace(namespace) => tagged(serializer, "namespace", namespace),
            Self::Other(block) => tagged(serializer, "other", block),
        }
    }
}

#[derive(Clone, PartialEq, Eq, Deserialize)]
#[serde(from = "StoredCall")]
pub struct ToolCall {
    pub id: String,
    pub kind: ToolKind,
    pub namespace: Option<String>,
    pub function: FunctionCall,
    /// A provider's signature of the reasoning behind it, `async`, and a `caller` that is a
    /// program.
    pub extra: Map<String, Value>,
}

#[derive(Clone, PartialEq, Eq)]
pub struct FunctionCall {
    pub name: String,
    /// JSON text, as its author wrote it; or a custom tool's input.
    pub arguments: String,
}

impl ToolCall {
    pub fn new(id: String, name: String, arguments: String) -> Self {
        Self {
            id,
            kind: ToolKind::Function,
            namespace: None,
            function: FunctionCall { name, arguments },
            extra: Map::new(),
        }
    }

    pub(super) fn take_extras(
        &mut self,
        fields: &mut Fields,
        keys: &[&str],
    ) -> Result<(), Invalid> {
        for key in keys {
            if let Some(given) = fields.take(key).filter(|it| !json::is_empty(&it.value)) {
                let mut value = given.keep()?;
                json::round_long_numbers(&mut value);
                self.extra.insert((*key).to_owned(), value);
            }
        }
        Ok(())
    }

    /// About the bytes that it holds on the heap.
    pub fn weight(&self) -> usize {
        let texts = [&self.id, &self.function.name, &self.function.arguments];
        let texts = texts.into_iter().chain(&self.namespace).map(String::len);
        let extras = self.extra.values().map(|it| 512 + json::size(it));
        texts.chain(extras).sum()
    }

    /// Whether it is a call of a function, and says nothing more.
    pub(super) fn is_plain(&self) -> bool {
        self.kind.is_function() && self.namespace.is_none() && self.extra.is_empty()
    }
}

/// What a call or a chunk of one has under `function` or `custom`.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct CallBody<Text> {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<Text>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub namespace: Option<Text>,
    #[serde(skip_serializing_if = "Option::is_none")]
    arguments: Option<Text>,
    #[serde(skip_serializing_if = "Option::is_none")]
    input: Option<Text>,
}

impl<Text: Default> CallBody<Text> {
    pub fn new(kind: ToolKind, name: Option<Text>, namespace: Option<Text>, text: Text) -> Self {
        let (arguments, input) = match kind {
            ToolKind::Function => (Some(text), None),
            ToolKind::Custom => (None, Some(text)),
        };
        Self {
            name,
            namespace,
            arguments,
            input,
        }
    }

    pub fn either(function: Option<Self>, custom: Option<Self>) -> (ToolKind, Self) {
        match custom {
            Some(body) => (ToolKind::Custom, body),
            None => (ToolKind::Function, function.unwrap_or_default()),
        }
    }

    pub fn take_text(&mut self) -> Text {
        let text = self.arguments.take().or(self.input.take());
        text.unwrap_or_default()
    }
}

impl Serialize for ToolCall {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let FunctionCall { name, arguments } = &self.function;
        let namespace = self.namespace.as_deref();
        let body = CallBody::new(self.kind, Some(name.as_str()), namespace, arguments);
        let mut map = serializer.serialize_map(None)?;
        map.serialize_entry("id", &self.id)?;
        map.serialize_entry("type", &self.kind)?;
        map.serialize_entry(self.kind.name(), &body)?;
        for (key, member) in &self.extra {
            map.serialize_entry(key, member)?;
        }
        map.end()
    }
}

#[derive(Deserialize)]
struct StoredCall {
    #[serde(default)]
    id: String,
    #[serde(default, rename = "type")]
    _kind: ToolKind,
    function: Option<CallBody<String>>,
    custom: Option<CallBody<String>>,
    #[serde(flatten)]
    extra: Map<String, Value>,
}

impl From<StoredCall> for ToolCall {
    fn from(stored: StoredCall) -> Self {
        let (kind, mut body) = CallBody::either(stored.function, stored.custom);
        Self {
            id: stored.id,
            kind,
            function: FunctionCall {
                arguments: body.take_text(),
                name: body.name.unwrap_or_default(),
            },
            namespace: body.namespace,
            extra: stored.extra,
        }
    }
}
