//! Cuts requests and answers into the blocks that the page shows. Nothing is left out: what has no
//! form of its own here becomes a block of JSON.

use std::borrow::Cow;

use base64::Engine;
use base64::engine::general_purpose::STANDARD_PAD_INDIFFERENT as BASE64;
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use crate::call::message::{Image, Message, Part};
use crate::call::request::Params;
use crate::call::tool::{FunctionCall, Tool, ToolCall, ToolKind};

/// They can neither run nor load anything, as SVG could elsewhere.
const RASTER_TYPES: [&str; 4] = ["image/png", "image/jpeg", "image/gif", "image/webp"];

#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    Text,
    Refusal,
    Reasoning,
    Call,
    CustomCall,
    /// Its body is the picture.
    Image,
    /// Of an image that is elsewhere.
    Address,
    File,
    Binary,
    Vector,
    Tool,
    CustomTool,
    HostedTool,
    Namespace,
    Json,
    /// JSON that stays closed until it is asked for.
    Detail,
}

pub enum Body<'a> {
    Text(Cow<'a, str>),
    Json(Value),
    /// Base64, in which a search for credentials would find only noise.
    Encoded(&'a str),
}

pub struct Block<'a> {
    pub kind: Kind,
    pub name: Cow<'a, str>,
    pub note: &'a str,
    pub body: Body<'a>,
}

impl<'a> Block<'a> {
    fn new(kind: Kind, body: Body<'a>) -> Self {
        Self {
            kind,
            name: "".into(),
            note: "",
            body,
        }
    }

    fn text(kind: Kind, text: &'a str) -> Self {
        Self::new(kind, Body::Text(text.into()))
    }

    pub fn json(kind: Kind, name: impl Into<Cow<'a, str>>, value: impl Serialize) -> Self {
        Self::new(kind, Body::Json(json!(value))).named(name, "")
    }

    fn named(self, name: impl Into<Cow<'a, str>>, note: &'a str) -> Self {
        Self {
            name: name.into(),
            note,
            ..self
        }
    }
}

pub fn of_message(message: &Message) -> Vec<Block<'_>> {
    // The first two are the turn's heading.
    let Message {
        role: _,
        tool_call_id: _,
        content,
        tool_calls,
        extra,
    } = message;
    (content.iter().flat_map(of_part))
        .chain(tool_calls.iter().flat_map(of_call))
        .chain(of_members(Kind::Json, extra))
        .collect()
}

pub fn of_tools(tools: &[Tool]) -> Vec<Block<'_>> {
    tools.iter().flat_map(|tool| of_tool(tool, None)).collect()
}

pub fn of_params(params: &Params) -> Vec<Block<'_>> {
    vec![Block::json(Kind::Json, "", params)]
}

fn of_members(kind: Kind, members: &Map<String, Value>) -> Vec<Block<'_>> {
    let mut members: Vec<_> = members.iter().collect();
    members.sort_by_key(|(name, _)| *name);
    let blocks = members.into_iter().map(|(name, value)| match value {
        // Such as echoed reasoning.
        Value::String(lines) if lines.contains('\n') => Block::text(kind, lines).named(name, ""),
        _ => Block::json(kind, name, value),
    });
    blocks.collect()
}

fn of_part(part: &Part) -> Vec<Block<'_>> {
    match part {
        Part::Text(text) => vec![Block::text(Kind::Text, text)],
        Part::Image(Image { url, detail }) => vec![Block {
            note: detail.as_deref().unwrap_or_default(),
            ..of_data(url).unwrap_or_else(|| Block::text(Kind::Address, url))
        }],
        Part::File(file) => of_file(file),
        Part::Tools(tools) if tools.is_empty() => vec![Block::json(Kind::Json, "tools", tools)],
        Part::Tools(tools) => of_tools(tools),
        Part::Other(block) => vec![Block::json(Kind::Json, block.kind(), block)],
    }
}

fn of_file(file: &Map<String, Value>) -> Vec<Block<'_>> {
    let text = |key| file.get(key).and_then(Value::as_str);
    let Some(data) = text("file_data").and_then(of_data) else {
        return vec![Block::json(Kind::Json, "file", file)];
    };
    let name = text("filename");
    let is_shown = |key: &str| key == "file_data" || key == "filename" && name.is_some();
    let rest = file.iter().filter(|(key, _)| !is_shown(key));
    let note = name.unwrap_or_default();
    std::iter::once(Block { note, ..data })
        .chain(rest.map(|(key, value)| Block::json(Kind::Json, key, value)))
        .collect()
}

/// From a `data:` URL. Text is decoded, since the model reads it.
fn of_data(url: &str) -> Option<Block<'_>> {
    let (head, data) = url.strip_prefix("data:")?.split_once(',')?;
    let media_type = head.strip_suffix(";base64")?;
    let block = if RASTER_TYPES.contains(&media_type) {
        Block::new(Kind::Image, Body::Encoded(url))
    } else {
        match String::from_utf8(BASE64.decode(data).ok()?) {
            Ok(text) => Block::new(Kind::File, Body::Text(text.into())),
            Err(_) => Block::new(Kind::Binary, Body::Encoded(data)),
        }
    };
    Some(block.named(media_type, ""))
}

fn of_call(call: &ToolCall) -> Vec<Block<'_>> {
    let ToolCall {
        id,
        kind,
        namespace,
        function: FunctionCall { name, arguments },
        extra,
    } = call;
    let kind = match kind {
        ToolKind::Function => Kind::Call,
        ToolKind::Custom => Kind::CustomCall,
    };
    let call = Block::text(kind, arguments).named(within(namespace.as_deref(), name), id);
    let mut blocks = vec![call];
    blocks.extend(of_members(Kind::Detail, extra));
    blocks
}

fn of_tool<'a>(tool: &'a Tool, namespace: Option<&str>) -> Vec<Block<'a>> {
    let described = |kind, name: &'a str, description: &'a Option<String>, whole| {
        let mut rest: Value = whole;
        if let Some(members) = rest.as_object_mut() {
            members.retain(|key, _| key != "name" && key != "description");
        }
        let description = description.as_deref().unwrap_or_default();
        Block::new(kind, Body::Json(rest)).named(within(namespace, name), description)
    };
    match tool {
        Tool::Callable(it) => {
            let kind = match it.kind {
                ToolKind::Function => Kind::Tool,
                ToolKind::Custom => Kind::CustomTool,
            };
            vec![described(kind, &it.name, &it.description, json!(it))]
        }
        Tool::Namespace(it) => {
            let own = described(Kind::Namespace, &it.name, &it.description, json!(it.extra));
            let inner = (it.tools.iter()).flat_map(|tool| of_tool(tool, Some(&it.name)));
            std::iter::once(own).chain(inner).collect()
        }
        Tool::Other(it) => {
            let name = within(namespace, it.kind());
            vec![Block::json(Kind::HostedTool, name, it)]
        }
    }
}

fn within<'a>(namespace: Option<&str>, name: &'a str) -> Cow<'a, str> {
    namespace.map_or(name.into(), |space| format!("{space}.{name}").into())
}

/// An answer in its stored form, so that a field that is added there shows here.
#[derive(Deserialize)]
pub struct StoredAnswer {
    #[serde(flatten)]
    pub facts: AnswerFacts,
    message: StoredMessage,
    #[serde(default)]
    embeddings: Vec<String>,
    #[serde(default, rename = "sample")]
    _sample: IgnoredAny,
    #[serde(flatten)]
    rest: Map<String, Value>,
}

/// What the page says about an answer, around its blocks.
#[derive(Serialize, Deserialize)]
pub struct AnswerFacts {
    finish_reason: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    valid: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    templates: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    spare: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    source: Option<Value>,
}

#[derive(Deserialize)]
struct StoredMessage {
    #[serde(rename = "role")]
    _role: IgnoredAny,
    reasoning: Option<String>,
    reasoning_content: Option<String>,
    content: Option<String>,
    refusal: Option<String>,
    #[serde(default)]
    tool_calls: Vec<ToolCall>,
    #[serde(default)]
    annotations: Vec<Value>,
    #[serde(flatten)]
    rest: Map<String, Value>,
}

pub fn of_answer(answer: &StoredAnswer) -> Vec<Block<'_>> {
    let message = &answer.message;
    let is_repeated = message.reasoning_content == message.reasoning;
    let texts = [
        (Kind::Reasoning, &message.reasoning),
        (
            Kind::Reasoning,
            if is_repeated {
                &None
            } else {
                &message.reasoning_content
            },
        ),
        (Kind::Text, &message.content),
        (Kind::Refusal, &message.refusal),
    ];
    let texts = texts.into_iter();
    let mut blocks: Vec<_> =
        (texts.filter_map(|(kind, text)| Some(Block::text(kind, text.as_ref()?)))).collect();
    blocks.extend(message.tool_calls.iter().flat_map(of_call));
    let annotations = message.annotations.iter();
    blocks.extend(annotations.map(|it| Block::json(Kind::Json, "annotation", it)));
    let vectors = answer.embeddings.iter();
    blocks.extend(vectors.map(|it| Block::new(Kind::Vector, Body::Encoded(it))));
    let rest = [&message.rest, &answer.rest].map(|it| of_members(Kind::Detail, it));
    let is_null = |block: &Block| matches!(block.body, Body::Json(Value::Null));
    blocks.extend(rest.into_iter().flatten().filter(|it| !is_null(it)));
    blocks
}
