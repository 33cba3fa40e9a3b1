//! A request or an entry's answers as named texts, which can be compared. Only the ids of tool
//! calls are left out: they are random, and no key holds them.

use std::collections::HashMap;

use serde::Serialize;
use serde_json::{Map, Value, json};
use sha2::{Digest, Sha256};

use crate::call::message::{Message, Part};
use crate::call::tool::{Tool, ToolCall};
use crate::call::{Piece, Request, shorten};
use crate::model::{Response, Responses};

/// An address that is longer is likely the image itself.
const LONGEST_ADDRESS: usize = 500;

#[derive(Default)]
pub struct Outline(pub(super) Vec<Section>);

pub(super) struct Section {
    /// Of its message. It is not compared, so that one more message does not change all later ones.
    position: Option<usize>,
    pub name: String,
    pub text: String,
}

impl Section {
    pub fn heading(&self) -> String {
        let name = shorten(&self.name, 200);
        match self.position {
            Some(position) => format!("messages[{position}] {name}"),
            None => name,
        }
    }
}

impl Outline {
    pub fn of_request(request: &Request) -> Self {
        let (mut outline, mut callers) = (Self::default(), HashMap::new());
        for (position, message) in request.messages.iter().enumerate() {
            let start = outline.0.len();
            outline.message(message, &mut callers);
            let sections = outline.0.iter_mut().skip(start);
            sections.for_each(|section| section.position = Some(position));
        }
        let mut tools: Vec<_> = request.tools.iter().map(tool).collect();
        tools.sort_unstable();
        for (name, text) in tools {
            outline.add(name, text);
        }
        for (name, value) in members(&request.params) {
            outline.add(format!("param {name}"), laid_out(value));
        }
        outline
    }

    pub fn of_answers(responses: &Responses) -> Self {
        let mut outline = Self::default();
        responses.iter().for_each(|it| outline.answer(it));
        outline
    }

    pub fn of_settings(settings: Map<String, Value>) -> Self {
        let mut outline = Self::default();
        for (name, mut value) in members(settings) {
            if let Some(items) = value.as_array_mut() {
                items.sort_by_key(Value::to_string);
            }
            outline.add(name, value.to_string());
        }
        outline
    }

    pub fn add(&mut self, name: impl Into<String>, text: impl Into<String>) {
        self.0.push(Section {
            position: None,
            name: name.into(),
            text: text.into(),
        });
    }

    /// Equal for two outlines just if there is no change between them.
    pub fn digest(&self) -> [u8; 32] {
        let mut hash = Sha256::new();
        for text in self.0.iter().flat_map(|it| [&it.name, &it.text]) {
            hash.update(text.len().to_le_bytes());
            hash.update(text);
        }
        hash.finalize().into()
    }

    /// `callers` says, for the id of each call so far, which call that is.
    fn message<'r>(&mut self, message: &'r Message, callers: &mut HashMap<&'r str, String>) {
        let mut role = json!(message.role).as_str().unwrap_or_default().to_owned();
        if let Some(call) = message
            .tool_call_id
            .as_deref()
            .and_then(|id| callers.get(id))
        {
            role += &format!(", result of {call}");
        }
        if message.content.is_empty() && message.tool_calls.is_empty() {
            self.add(&role, "");
        }
        for part in &message.content {
            match part {
                Part::Text(text) => self.add(&role, text),
                Part::Image(image) => {
                    let detail = image.detail.as_ref().map(|it| format!(", detail {it}"));
                    let text = attached(&image.url) + &detail.unwrap_or_default();
                    self.add(format!("{role}, image"), text);
                }
                Part::File(file) => {
                    let brief = |(name, value): (&String, &Value)| {
                        let text = value.as_str().map(attached);
                        (name.clone(), text.map_or_else(|| value.clone(), Into::into))
                    };
                    let file: Map<_, _> = file.iter().map(brief).collect();
                    self.add(format!("{role}, file"), laid_out(file));
                }
                Part::Tools(tools) => self.add(format!("{role}, tools"), laid_out(tools)),
                Part::Other(block) => self.add(format!("{role}, item"), laid_out(block)),
            }
        }
        for (index, call) in message.tool_calls.iter().enumerate() {
            callers.insert(&call.id, format!("call {}", index + 1));
            self.call(&role, call);
        }
        for (name, value) in members(&message.extra) {
            self.add(format!("{role}, {name}"), plain(value));
        }
    }

    fn call(&mut self, by: &str, call: &ToolCall) {
        let namespace = call.namespace.as_ref().map(|name| format!("{name}."));
        let (kind, name) = (call.kind.name(), &call.function.name);
        let (namespace, input) = (namespace.unwrap_or_default(), &call.function.arguments);
        let text = format!("{namespace}{name}({input})");
        self.add(format!("{by}, {kind} call"), text);
        for (name, value) in members(&call.extra) {
            self.add(format!("{by}, {name} of a call"), plain(value));
        }
    }

    fn answer(&mut self, response: &Response) {
        let (name, answer) = (
            format!("answer {}", response.sample),
            response.answer.plainest(),
        );
        if !answer.vectors().is_empty() {
            let numbers = fingerprint(&json!(answer.vectors()).to_string());
            return self.add(name, format!("{} {numbers}", answer.preview()));
        }
        if let Some(content) = answer.content() {
            self.add(&name, content);
        }
        for call in answer.tool_calls() {
            self.call(&name, call);
        }
        let mut rest = members(&answer);
        let message = rest.shift_remove("message");
        rest.extend(message.map(members).unwrap_or_default());
        rest.extend(response.is_spare.then(|| ("spare".into(), true.into())));
        for (key, value) in rest {
            let text = match key.as_str() {
                "role" | "content" | "tool_calls" => continue,
                _ if value.is_null() => continue,
                "logprobs" => fingerprint(&value.to_string()),
                "chunks" => {
                    let size = |(Piece::Text(text) | Piece::Arguments { text, .. })| text.len();
                    let sizes: Vec<_> = answer.pieces().into_iter().map(size).collect();
                    format!("of {sizes:?} bytes")
                }
                "usage" => value.to_string(),
                _ => plain(value),
            };
            self.add(format!("{name}, {key}"), text);
        }
    }
}

fn tool(tool: &Tool) -> (String, String) {
    let name = match tool {
        Tool::Callable(function) => &function.name,
        Tool::Namespace(namespace) => &namespace.name,
        Tool::Other(block) => block.kind(),
    };
    (format!("tool {name}"), laid_out(tool))
}

/// With sorted keys at every level, as in a bundle's files.
fn sorted(value: impl Serialize) -> Value {
    let mut value = json!(value);
    value.sort_all_objects();
    value
}

fn members(object: impl Serialize) -> Map<String, Value> {
    match sorted(object) {
        Value::Object(members) => members,
        _ => Map::new(),
    }
}

fn laid_out(value: impl Serialize) -> String {
    format!("{:#}", sorted(value))
}

fn plain(value: Value) -> String {
    match value {
        Value::String(text) => text,
        other => laid_out(other),
    }
}

/// An address as it is, and data by its kind and fingerprint.
fn attached(text: &str) -> String {
    if text.len() <= LONGEST_ADDRESS && !text.starts_with("data:") {
        return text.into();
    }
    let start = text.split([',', ';']).next().unwrap_or_default();
    format!("{} {}", shorten(start, 60), fingerprint(text))
}

fn fingerprint(text: &str) -> String {
    let digest = Sha256::digest(text);
    let hex: String = digest
        .iter()
        .take(8)
        .map(|it| format!("{it:02x}"))
        .collect();
    format!("({} bytes, sha256 {hex})", text.len())
}
