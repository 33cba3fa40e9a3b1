//! `{{now}}`, `{{uuid}}` and `{{request.model}}`: all that an answer can compute.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use super::{Answer, Invalid, Time, id, json, shorten};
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
        // They are those of the templates' own text.
        answer.logprobs = None;
        let mut text_chunks = Vec::new();
        let mut call_chunks: Vec<Vec<&mut String>> =
            self.tool_calls().iter().map(|_| Vec::new()).collect();
        for chunk in &mut answer.chunks {
            text_chunks.extend(&mut chunk.content);
            for call in &mut chunk.tool_calls {
                if let Some(chunks) = call_chunks.get_mut(call.index) {
                    chunks.push(&mut call.text);
                }
            }
        }
        if let Some(content) = &mut answer.message.content {
            let ends = values.expand(content, text_chunks);
            for annotation in &mut answer.message.annotations {
                annotation.move_offsets(|offset| {
                    let passed = ends.partition_point(|(before, _)| *before <= offset);
                    let last = passed.checked_sub(1).and_then(|last| ends.get(last));
                    last.map_or(offset, |(before, after)| {
                        (offset - before).saturating_add(*after)
                    })
                });
            }
        }
        for (call, chunks) in answer.message.tool_calls.iter_mut().zip(call_chunks) {
            values.expand(&mut call.function.arguments, chunks);
        }
        Cow::Owned(answer)
    }
}

/// The text must be JSON before its templates are filled in too, or it could be valid in one reply
/// and not in the next.
pub(super) fn parse_expanded(
    path: &str,
    stored: &str,
    expanded: &str,
    demand: &str,
) -> Result<Value, Invalid> {
    let value = json::parse(stored.as_bytes());
    let value = if stored == expanded {
        value
    } else {
        value.and_then(|_| json::parse(expanded.as_bytes()))
    };
    value.map_err(|error| Invalid::at(path, format_args!("{demand}: {error}")))
}

struct Values {
    now: String,
    model: String,
}

impl Values {
    /// Expands a text and the chunks that add up to it. A template that is cut in two goes to the
    /// first of them. Returns the character at which each template ended, and at which it ends now.
    fn expand(&self, text: &mut String, chunks: Vec<&mut String>) -> Vec<(usize, usize)> {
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
        let (mut done, mut counted, mut ends) = (0, 0, Vec::new());
        let mut expand_up_to = |end: usize| {
            let mut expanded = String::new();
            while let Some(template) = templates.next_if(|template| template.start() < end) {
                expanded.push_str(source.get(done..template.start()).unwrap_or_default());
                let value = match template.as_str().trim_matches(['{', '}', ' ']) {
                    "now" => &self.now,
                    "uuid" => &id::uuid_v4(),
                    _ => model,
                };
                expanded.push_str(value);
                let between = source.get(counted..template.start()).unwrap_or_default();
                let (between, (before, after)) = (
                    between.chars().count(),
                    ends.last().copied().unwrap_or((0, 0)),
                );
                ends.push((
                    before + between + template.len(),
                    after + between + value.chars().count(),
                ));
                (done, counted) = (template.end(), template.end());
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
        ends
    }
}
