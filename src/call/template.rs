//! `{{now}}`, `{{uuid}}` and `{{request.model}}`: all that an answer can compute.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::Regex;

use super::{Answer, Time, id, json, shorten};
use crate::secret::redact::constant;

/// Bounds how far an answer can grow.
pub const MAX_MODEL_CHARS: usize = 256;

static TEMPLATE: LazyLock<Regex> =
    LazyLock::new(|| constant(r"\{\{ *(now|uuid|request\.model) *\}\}"));

impl Answer {
    /// Whether any of its text would expand, if it may.
    pub(super) fn has_template(&self) -> bool {
        let arguments = self
            .tool_calls()
            .iter()
            .map(|call| call.function.arguments.as_str());
        self.content()
            .into_iter()
            .chain(arguments)
            .any(|text| text.contains("{{") && TEMPLATE.is_match(text))
    }

    /// In one pass: what is put in is not looked at again.
    pub fn expand(&self, model: &str) -> Cow<'_, Self> {
        if !self.templates || !self.has_template() {
            return Cow::Borrowed(self);
        }
        let values = Values {
            now: Time::now().to_string(),
            model: shorten(model, MAX_MODEL_CHARS),
        };
        let mut answer = self.clone();
        let mut text_chunks = Vec::new();
        let mut call_chunks: Vec<Vec<&mut String>> =
            self.tool_calls().iter().map(|_| Vec::new()).collect();
        for chunk in &mut answer.chunks {
            text_chunks.extend(&mut chunk.content);
            for call in &mut chunk.tool_calls {
                if let Some(chunks) = call_chunks.get_mut(call.index) {
                    chunks.push(&mut call.function.arguments);
                }
            }
        }
        if let Some(content) = &mut answer.message.content {
            values.expand(content, text_chunks);
        }
        for (call, chunks) in answer.message.tool_calls.iter_mut().zip(call_chunks) {
            values.expand(&mut call.function.arguments, chunks);
        }
        Cow::Owned(answer)
    }
}

struct Values {
    now: String,
    model: String,
}

impl Values {
    /// Expands a text and the chunks that add up to it. A template that is cut in two goes to the
    /// first of them.
    fn expand(&self, text: &mut String, chunks: Vec<&mut String>) {
        let literal = json::string_literal(&self.model);
        let escaped = literal
            .get(1..literal.len().saturating_sub(1))
            .unwrap_or_default();
        let model = if escaped != self.model && json::is_json(text) {
            escaped
        } else {
            &self.model
        };

        let source = std::mem::take(text);
        let mut templates = TEMPLATE.find_iter(&source).peekable();
        let mut done = 0;
        let mut expand_up_to = |end: usize| {
            let mut expanded = String::new();
            while let Some(template) = templates.next_if(|template| template.start() < end) {
                expanded.push_str(source.get(done..template.start()).unwrap_or_default());
                match template.as_str().trim_matches(['{', '}', ' ']) {
                    "now" => expanded.push_str(&self.now),
                    "uuid" => expanded.push_str(&id::uuid_v4()),
                    _ => expanded.push_str(model),
                }
                done = template.end();
            }
            expanded.push_str(source.get(done..end).unwrap_or_default());
            done = done.max(end);
            expanded
        };
        let mut end = 0;
        for chunk in chunks {
            end += chunk.len();
            *chunk = expand_up_to(end);
            text.push_str(chunk);
        }
        text.push_str(&expand_up_to(source.len()));
    }
}
