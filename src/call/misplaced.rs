//! Finds a tool call or a payload in output that would otherwise pass for plain text. Stored as text, it would be a
//! wrong answer for ever; rejected, it costs one more run.

use std::collections::HashSet;
use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use super::{Request, provider, quoted};
use crate::runner::{Printed, Reply};
use crate::secret::redact::constant;

/// A brace, or a key that calls have, with the start of its value. Models use either kind of quote.
static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
    constant(concat!(
        r#"["']name["']\s*:\s*["'](?<name>[^"'\n]{1,256})["']"#,
        r#"|["'](?<key>arguments|args|input|parameters|description|tool_calls)["']\s*:"#,
        r#"(?<schema>\s*\{\s*["'](?:type["']\s*:\s*["']object|properties["']))?|[{}]"#,
    ))
});

/// The calls that models are trained to write in tags, with no JSON around the name.
static TAGGED_CALL: LazyLock<Regex> = LazyLock::new(|| {
    constant(r#"(?:[<:]invoke name="|<function=|<function name="|<tool_call>\s*|\[TOOL_CALLS\]\s*)([A-Za-z0-9_.-]+)"#)
});

/// Colours and cursor movement, window titles, and the spinner that a CLI draws between them.
static TERMINAL_CODE: LazyLock<Regex> = LazyLock::new(|| {
    constant(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b]*(?:\x07|\x1b\\)|[ -/]*[0-~])|[\u{2800}-\u{28ff}]")
});

const ENDS_OF_THINKING: [&str; 5] = ["</think>", "</thinking>", "</reasoning>", "[/THINK]", "...done thinking."];

/// Why this text cannot be the reply, if it cannot.
pub(super) fn fault(request: &Request, text: &str) -> Option<String> {
    let plain = if text.contains('\x1b') { TERMINAL_CODE.replace_all(text, "") } else { text.into() };
    if let Some(name) = called_tool(request, text).or_else(|| called_tool(request, &plain)) {
        let form = r#"{"tool_calls": [{"function": {"name": "…", "arguments": {…}}}]}"#;
        return Some(format!(
            "The output has a call of the tool {} among other text. Print one payload and nothing else: {form}. \
             Text that goes with the call is its \"content\".",
            quoted(name)
        ));
    }
    let after_thinking = ENDS_OF_THINKING.iter().filter_map(|end| plain.split_once(end)).map(|(_, rest)| rest);
    let behind =
        after_thinking.chain((plain != text).then_some(&*plain)).any(is_payload) || ends_in_a_completion(&plain);
    behind.then(|| {
        "The output has a payload behind other text, such as escape codes, a banner or the model's thinking. \
         Print the payload alone."
            .to_owned()
    })
}

fn is_payload(text: &str) -> bool {
    let Ok(printed) = Printed::new(text.as_bytes()) else { return false };
    match printed.reply(false) {
        // As it is, this would be a payload or a rejection, and never text.
        Reply::Json(json) => {
            let value = serde_json::from_str::<Value>(json).unwrap_or_default();
            let first = value.get(0).unwrap_or(&value).as_object();
            let has_payload_key =
                |key: &String| ["content", "tool_calls", "message", "chunks", "refusal"].contains(&key.as_str());
            first.is_some_and(|first| first.keys().any(has_payload_key)) || is_from_a_provider(&value)
        }
        Reply::BrokenPayload => true,
        Reply::Text(_) => false,
    }
}

fn is_from_a_provider(value: &Value) -> bool {
    provider::is_completion(value) || provider::mark_of_no_answer(value).is_some()
}

/// A program's banner, then a provider's reply on lines of its own. A model that shows one as an example fences it.
fn ends_in_a_completion(text: &str) -> bool {
    let last = ["\n{", "\n["].iter().filter_map(|opening| text.get(text.rfind(opening)?..));
    last.filter_map(|rest| serde_json::from_str::<Value>(rest).ok())
        .any(|value| provider::is_completion(&value) || value.pointer("/error/message").is_some())
}

/// What has been seen of one object. It need not be valid JSON: a call that is cut or misspelt is no text either.
#[derive(Default)]
struct Object<'t> {
    tool: Option<&'t str>,
    has_arguments: bool,
    /// Under a name that a tool's definition uses too.
    has_parameters: bool,
    is_a_definition: bool,
    is_in_tool_calls: bool,
}

impl<'t> Object<'t> {
    fn called(&self, is_whole: bool) -> Option<&'t str> {
        let is_a_call = self.has_arguments || self.is_in_tool_calls;
        self.tool.filter(|_| is_a_call || (is_whole && self.has_parameters && !self.is_a_definition))
    }
}

/// The first tool that the request offers and the text calls.
pub fn called_tool<'t>(request: &Request, text: &'t str) -> Option<&'t str> {
    let offered: HashSet<&str> = request.tools.iter().map(|tool| tool.function.name.as_str()).collect();
    if offered.is_empty() {
        return None;
    }
    let mut tagged = TAGGED_CALL.captures_iter(text).filter_map(|call| Some(call.get(1)?.as_str()));
    if let Some(name) = tagged.find(|name| offered.contains(name)) {
        return Some(name);
    }
    let mut open: Vec<Object<'t>> = Vec::new();
    for token in TOKEN.captures_iter(text) {
        let whole = token.get_match().as_str();
        if whole == "}" {
            match open.pop().and_then(|closed| closed.called(true)) {
                None => continue,
                called => return called,
            }
        }
        if let Some(object) = open.last_mut() {
            object.tool =
                object.tool.or(token.name("name").map(|name| name.as_str()).filter(|name| offered.contains(name)));
            match token.name("key").map(|key| key.as_str()) {
                Some("arguments" | "args") => object.has_arguments = true,
                Some("tool_calls") => object.is_in_tool_calls = true,
                Some("description") => object.is_a_definition = true,
                Some(_) => object.has_parameters |= token.name("schema").is_none(),
                None => {}
            }
            if let Some(name) = object.called(false) {
                return Some(name);
            }
        }
        if whole == "{" || token.name("schema").is_some() {
            let is_in_tool_calls = open.last().is_some_and(|outer| outer.is_in_tool_calls);
            open.push(Object { is_in_tool_calls, ..Object::default() });
        }
    }
    open.iter().find_map(|cut| cut.called(true))
}
