//! Finds a tool call or a payload in output that would otherwise pass for plain text. Stored as
//! text, it would be a wrong answer for ever; rejected, it costs one more run.

use std::borrow::Cow;
use std::collections::HashSet;
use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use super::{Request, payload, provider, quoted};
use crate::runner::{Printed, Reply};
use crate::secret::redact::constant;
use crate::secret::tripwire::unescape;

/// A brace; a key that calls have, with the start of its value; or any other member that is a
/// string, so that the braces in it are passed over. Models use either kind of quote. A quote that
/// a letter follows ends no string: after a stray quote, it opens the first key of a call.
static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
    constant(concat!(
        r#"["']name["']\s*:\s*(?<name>"(?:[^"\\\n]|\\.)*"|'[^"'\n]*')(?-u:\B)"#,
        r#"|["'](?<key>arguments|args|input|parameters|description|tool_calls)["']\s*:"#,
        r#"(?:(?<schema>\s*\{\s*["'](?:type["']\s*:\s*["']object|properties["']))|\s*"(?:[^"\\\n]|\\.)*"(?-u:\B))?"#,
        r#"|"\s*:\s*"(?:[^"\\\n]|\\.)*"(?-u:\B)|[{}]"#,
    ))
});

/// What comes before the tool's name in the calls that models are trained to write in tags.
static CALL_TAG: LazyLock<Regex> = LazyLock::new(|| {
    constant(concat!(
        r#"[<:]invoke name="|<function=|<function name=""#,
        r#"|(?:<tool_call>|\[TOOL_CALLS\])[\s\[]*(?:\{\s*"name"\s*:\s*")?"#,
    ))
});

/// Not every tag marks the end of the name, so each possible end is tried. This bounds that work.
const MAX_TAGGED_NAME_BYTES: usize = 256;

/// Colours and cursor movement, window titles, and the spinner that a CLI draws between them.
static TERMINAL_CODE: LazyLock<Regex> = LazyLock::new(|| {
    constant(
        r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b]*(?:\x07|\x1b\\)|[ -/]*[0-~])|[\u{2800}-\u{28ff}]",
    )
});

const ENDS_OF_THINKING: [&str; 5] = [
    "</think>",
    "</thinking>",
    "</reasoning>",
    "[/THINK]",
    "...done thinking.",
];

/// Why this text cannot be the reply, if it cannot.
pub(super) fn fault(request: &Request, text: &str) -> Option<String> {
    if let Some(name) = called_tool(request, text) {
        let form = r#"{"tool_calls": [{"function": {"name": "…", "arguments": {…}}}]}"#;
        return Some(format!(
            "The output has a call of the tool {} among other text. Print one payload and nothing \
             else: {form}. Text that goes with the call is its \"content\".",
            quoted(name)
        ));
    }
    let plain = without_terminal_codes(text);
    let after_thinking = ENDS_OF_THINKING
        .iter()
        .filter_map(|end| plain.rsplit_once(end))
        .map(|(_, rest)| rest);
    let is_behind = after_thinking
        .chain((plain != text).then_some(&*plain))
        .any(holds_payload);
    (is_behind || holds_providers_reply(&plain)).then(|| {
        "The output has a payload or a provider's reply among other text, such as escape codes, a \
         banner or the model's thinking. Print one payload alone."
            .to_owned()
    })
}

fn without_terminal_codes(text: &str) -> Cow<'_, str> {
    if text.contains('\x1b') {
        TERMINAL_CODE.replace_all(text, "")
    } else {
        text.into()
    }
}

fn holds_payload(text: &str) -> bool {
    let opens_broken = Printed::new(text.as_bytes())
        .is_ok_and(|printed| printed.reply(false) == Reply::BrokenPayload);
    opens_broken
        || values_on_own_lines(text)
            .any(|found| is_from_a_provider(&found.value) || payload::read(found.value).is_ok())
}

/// Whether a provider's reply stands among other lines, as after a banner or from `curl -i`. A
/// model's own example does not count: one in a code fence, or a bare `{"error": "…"}`.
fn holds_providers_reply(text: &str) -> bool {
    let is_example = |found: &Found| {
        found.is_fenced
            || (!found.is_event && found.value.get("error").is_some_and(Value::is_string))
    };
    values_on_own_lines(text).any(|found| !is_example(&found) && is_from_a_provider(&found.value))
}

fn is_from_a_provider(value: &Value) -> bool {
    provider::is_completion(value) || provider::mark_of_no_answer(value).is_some()
}

struct Found {
    value: Value,
    is_fenced: bool,
    is_event: bool,
}

/// The JSON objects and arrays that begin a line, or an event's data. The parser's limit on nesting
/// bounds how often a byte is read.
fn values_on_own_lines(text: &str) -> impl Iterator<Item = Found> {
    let (mut rest, mut is_fenced) = (text.trim_start(), false);
    std::iter::from_fn(move || {
        while !rest.is_empty() {
            is_fenced ^= rest.trim_start_matches(' ').starts_with("```");
            let data = rest
                .strip_prefix("data:")
                .map(|data| data.trim_start_matches(' '));
            let start = data.unwrap_or(rest);
            let mut values = serde_json::Deserializer::from_str(start).into_iter::<Value>();
            let value = if start.starts_with(['{', '[']) {
                values.next().and_then(Result::ok)
            } else {
                None
            };
            let after = start
                .get(value.as_ref().map_or(0, |_| values.byte_offset())..)
                .unwrap_or_default();
            rest = after
                .split_once('\n')
                .map_or("", |(_, next_line)| next_line);
            if let Some(value) = value {
                return Some(Found {
                    value,
                    is_fenced,
                    is_event: data.is_some(),
                });
            }
        }
        None
    })
}

/// What has been seen of one object. It need not be valid JSON: a call that is cut or misspelt is
/// no text either.
#[derive(Default)]
struct Object<'r> {
    tool: Option<&'r str>,
    has_arguments: bool,
    /// It has arguments, but under a key that a tool's definition uses too.
    has_parameters: bool,
    is_a_definition: bool,
    is_in_tool_calls: bool,
}

impl<'r> Object<'r> {
    fn called(&self, is_whole: bool) -> Option<&'r str> {
        let is_a_call = self.has_arguments || self.is_in_tool_calls;
        self.tool
            .filter(|_| is_a_call || (is_whole && self.has_parameters && !self.is_a_definition))
    }
}

/// The names of the tools that a request offers.
struct Offered<'r>(HashSet<&'r str>);

impl<'r> Offered<'r> {
    fn by(request: &'r Request) -> Option<Self> {
        let tools = request.offer().callable;
        let names = tools.iter().map(|tool| tool.function.name.as_str());
        (!tools.is_empty()).then(|| Self(names.collect()))
    }

    fn named(&self, name: &str) -> Option<&'r str> {
        self.0
            .get(name)
            .or_else(|| self.0.get(name.strip_prefix("functions.")?))
            .copied()
    }

    fn named_in_quotes(&self, literal: &str) -> Option<&'r str> {
        let decoded = serde_json::from_str::<String>(literal);
        self.named(decoded.as_deref().unwrap_or(literal.trim_matches('\'')))
    }

    fn named_at_start_of(&self, text: &str) -> Option<&'r str> {
        let ends_a_name = |next: char| !next.is_ascii_alphanumeric() && !"_.-".contains(next);
        let ends = text
            .match_indices(ends_a_name)
            .map(|(end, _)| end)
            .chain([text.len()]);
        ends.take_while(|end| *end <= MAX_TAGGED_NAME_BYTES)
            .find_map(|end| self.named(text.get(..end)?))
    }
}

/// A tool that the request offers and the text calls, be it behind escape codes or quoted in a JSON
/// string.
pub fn called_tool<'r>(request: &'r Request, text: &str) -> Option<&'r str> {
    let offered = Offered::by(request)?;
    first_call(&offered, text).or_else(|| {
        let plain = without_terminal_codes(text);
        // A call in single quotes needs no escapes, and would be passed over with the string that
        // holds it.
        let unquoted = unescape(&plain).replace('\'', "\"");
        [&*plain, &unquoted]
            .into_iter()
            .filter(|view| *view != text)
            .find_map(|view| first_call(&offered, view))
    })
}

/// Like [`called_tool`], but without undoing escape codes or quoting first.
pub(super) fn openly_called_tool<'r>(request: &'r Request, text: &str) -> Option<&'r str> {
    first_call(&Offered::by(request)?, text)
}

fn first_call<'r>(offered: &Offered<'r>, text: &str) -> Option<&'r str> {
    if let Some(name) = CALL_TAG
        .split(text)
        .skip(1)
        .find_map(|after_tag| offered.named_at_start_of(after_tag))
    {
        return Some(name);
    }
    let mut open: Vec<Object<'r>> = Vec::new();
    for token in TOKEN.captures_iter(text) {
        let whole = token.get_match().as_str();
        if whole == "}" {
            match open.pop().and_then(|closed| closed.called(true)) {
                None => continue,
                called => return called,
            }
        }
        if let Some(object) = open.last_mut() {
            object.tool = object
                .tool
                .or_else(|| offered.named_in_quotes(token.name("name")?.as_str()));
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
            open.push(Object {
                is_in_tool_calls,
                ..Object::default()
            });
        }
    }
    open.iter().find_map(|cut| cut.called(true))
}
