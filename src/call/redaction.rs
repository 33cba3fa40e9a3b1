//! Applies a [`Redactor`] to all the free text of a request.

use std::borrow::Cow;
use std::cell::Cell;
use std::collections::HashMap;

use serde_json::{Map, Value};

use super::choice::{Chosen, ToolChoice};
use super::json;
use super::message::Part;
use super::request::{Format, Request};
use super::tool::Tool;
use crate::secret::redact::Redactor;

/// What is done to each text. It is borrowed if nothing changes.
trait Rewrite {
    fn redact<'t>(&self, text: &'t str) -> Cow<'t, str>;
}

impl Rewrite for Redactor {
    fn redact<'t>(&self, text: &'t str) -> Cow<'t, str> {
        Self::redact(self, text)
    }
}

/// Changes nothing, and notes whether a text passed the test.
struct Search<Test> {
    test: Test,
    found: Cell<bool>,
}

impl<Test: Fn(&str) -> bool> Rewrite for Search<Test> {
    fn redact<'t>(&self, text: &'t str) -> Cow<'t, str> {
        self.found.set(self.found.get() || (self.test)(text));
        Cow::Borrowed(text)
    }
}

impl Request {
    pub fn redact(&mut self, redactor: &Redactor) {
        self.rewrite(redactor);
    }

    /// Tests exactly the texts that [`Self::redact`] looks at. It shares that walk, hence `&mut`,
    /// but changes nothing.
    pub fn any_text(&mut self, test: impl Fn(&str) -> bool) -> bool {
        let search = Search {
            test,
            found: Cell::new(false),
        };
        self.rewrite(&search);
        search.found.get()
    }

    fn rewrite(&mut self, redactor: &impl Rewrite) {
        // Different call ids must stay different, or a result would be paired with another call.
        let mut stand_ins = HashMap::new();
        let mut id = |id: &mut String| {
            if let Cow::Owned(redacted) = redactor.redact(id) {
                let next = stand_ins.len();
                *id = stand_ins
                    .entry(std::mem::take(id))
                    .or_insert_with(|| numbered(&redacted, next))
                    .clone();
            }
        };
        for message in &mut self.messages {
            for part in &mut message.content {
                match part {
                    Part::Text(words) => text(redactor, words),
                    Part::Image(image) => {
                        text_unless_binary(redactor, &mut image.url);
                        image
                            .detail
                            .iter_mut()
                            .for_each(|detail| text(redactor, detail));
                    }
                    Part::File(file) => members(redactor, file),
                    Part::Tools(loaded) => tools(redactor, loaded),
                    Part::Other(block) => members(redactor, &mut block.0),
                }
            }
            for call in &mut message.tool_calls {
                id(&mut call.id);
                named(redactor, &mut call.function.name, &mut call.namespace);
                // Its keys are ours, and no other could be read back.
                let extras = call.extra.values_mut();
                extras.for_each(|member| value(redactor, member));
                arguments(redactor, &mut call.function.arguments);
            }
            message.tool_call_id.iter_mut().for_each(&mut id);
            members(redactor, &mut message.extra);
        }
        tools(redactor, &mut self.tools);
        members(redactor, &mut self.params.plain);
        let chosen = self.params.tool_choice.as_mut().map(ToolChoice::chosen_mut);
        let chosen = chosen.unwrap_or_default();
        for tool in chosen.iter_mut() {
            match tool {
                Chosen::Callable(tool) => named(redactor, &mut tool.name, &mut tool.namespace),
                Chosen::Other(block) => members(redactor, &mut block.0),
            }
        }
        Chosen::sort(chosen);
        if let Some(Format::Schema(output)) = &mut self.params.response_format {
            named(redactor, &mut output.name, &mut output.description);
            value(redactor, &mut output.schema);
        }
    }
}

fn tools(redactor: &impl Rewrite, offered: &mut [Tool]) {
    for tool in offered {
        match tool {
            Tool::Callable(function) => {
                named(redactor, &mut function.name, &mut function.description);
                let schema = function.parameters.iter_mut();
                schema.for_each(|schema| value(redactor, schema));
                members(redactor, &mut function.extra);
            }
            Tool::Namespace(namespace) => {
                named(redactor, &mut namespace.name, &mut namespace.description);
                tools(redactor, &mut namespace.tools);
                members(redactor, &mut namespace.extra);
            }
            Tool::Other(block) => members(redactor, &mut block.0),
        }
    }
}

/// A name, and the description or the namespace that goes with it.
fn named(redactor: &impl Rewrite, name: &mut String, other: &mut Option<String>) {
    text(redactor, name);
    other.iter_mut().for_each(|words| text(redactor, words));
}

/// Appends the number in binary, as `-` and `_`, which patterns for digits or letters leave alone.
fn numbered(redacted: &str, number: usize) -> String {
    format!(
        "{redacted}{}",
        format!("{number:b}").replace('0', "-").replace('1', "_")
    )
}

fn text(redactor: &impl Rewrite, text: &mut String) {
    if let Cow::Owned(redacted) = redactor.redact(text) {
        *text = redacted;
    }
}

/// A chance match in base64 data would hide nothing, and would break the image or file.
fn text_unless_binary(redactor: &impl Rewrite, url: &mut String) {
    let Some((kind, data)) = url
        .strip_prefix("data:")
        .and_then(|rest| rest.split_once(";base64,"))
    else {
        return text(redactor, url);
    };
    let binary = data.len() >= 64
        && data
            .bytes()
            .all(|byte| byte.is_ascii_alphanumeric() || b"+/=".contains(&byte));
    if !binary || matches!(redactor.redact(kind), Cow::Owned(_)) {
        text(redactor, url);
    }
}

/// Token by token first, which sees through escapes and keeps the JSON valid; then for patterns
/// that span tokens.
fn arguments(redactor: &impl Rewrite, arguments: &mut String) {
    if json::is_json(arguments) {
        let redacted = json::rewrite_tokens(arguments, |token| {
            let decoded = serde_json::from_str::<String>(token);
            match redactor.redact(decoded.as_deref().unwrap_or(token)) {
                Cow::Owned(redacted) => Some(json::string_literal(&redacted)),
                Cow::Borrowed(_) => None,
            }
        });
        if let Cow::Owned(redacted) = redacted {
            *arguments = redacted;
        }
    }
    text(redactor, arguments);
}

fn value(redactor: &impl Rewrite, json: &mut Value) {
    match json {
        Value::String(words) => text_unless_binary(redactor, words),
        Value::Array(items) => items.iter_mut().for_each(|item| value(redactor, item)),
        Value::Object(object) => members(redactor, object),
        Value::Null | Value::Bool(_) | Value::Number(_) => {}
    }
}

fn members(redactor: &impl Rewrite, object: &mut Map<String, Value>) {
    object
        .values_mut()
        .for_each(|member| value(redactor, member));
    if object
        .keys()
        .any(|key| matches!(redactor.redact(key), Cow::Owned(_)))
    {
        for (mut key, member) in std::mem::take(object) {
            text(redactor, &mut key);
            if object.contains_key(&key) {
                key = numbered(&key, object.len());
            }
            object.insert(key, member);
        }
    }
}
