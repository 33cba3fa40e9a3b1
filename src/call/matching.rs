//! A project's choice of what two requests may differ in and still share an answer.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::Regex;
use serde::{Deserialize, Serialize};

use super::Invalid;
use crate::secret::redact::{self, constant};

const MAX_INCLUDED_PARAMS: usize = 64;

/// In `include_params`: every parameter that can shape an answer.
pub const ALL_PARAMS: &str = "*";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Scrub {
    Timestamps,
    Uuids,
    Paths,
    Whitespace,
}

impl Scrub {
    /// In the order in which they apply.
    pub const ALL: [Self; 4] = [Self::Timestamps, Self::Uuids, Self::Paths, Self::Whitespace];

    fn apply(self, text: &str) -> Cow<'_, str> {
        static TIMESTAMP: LazyLock<Regex> = LazyLock::new(|| {
            constant(
                r"(?-u)\d{4}-\d\d-\d\d[T ]\d\d:\d\d(?::\d\d(?:[.,]\d+)?)?(?:Z|[+-]\d\d(?::?\d\d)?)?",
            )
        });
        static UUID: LazyLock<Regex> =
            LazyLock::new(|| constant(r"(?i-u)[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"));
        // Two names or more, from the start of a word: not `and/or`, `/help` or the path of a URL.
        static PATH: LazyLock<Regex> = LazyLock::new(|| {
            constant(r#"(^|[\s"'`(\[=,])(?:~?(?:/[\w.@+~-]+){2,}/?|[A-Za-z]:(?:\\+[\w.@+~-]+)+)"#)
        });
        match self {
            Self::Timestamps => TIMESTAMP.replace_all(text, "\0time\0"),
            Self::Uuids => UUID.replace_all(text, "\0uuid\0"),
            Self::Paths => PATH.replace_all(text, "${1}\0path\0"),
            Self::Whitespace => text.split_whitespace().collect::<Vec<_>>().join(" ").into(),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct MatchSettings {
    pub include_params: Vec<String>,
    pub scrub: Vec<Scrub>,
    pub scrub_patterns: Vec<String>,
    pub tail_n: Option<u32>,
    /// Leaves out of the key what semula's Python predecessor never stored, to match its bundles.
    pub legacy_match: bool,
}

impl Default for MatchSettings {
    fn default() -> Self {
        Self {
            include_params: vec!["model".to_owned()],
            scrub: Vec::new(),
            scrub_patterns: Vec::new(),
            tail_n: None,
            legacy_match: false,
        }
    }
}

/// [`MatchSettings`], checked and compiled.
#[derive(Clone)]
pub struct Matching {
    /// The parameters that count by name, sorted.
    pub(super) params: Vec<String>,
    pub all_params: bool,
    pub(super) tail: usize,
    pub(super) legacy: bool,
    scrubs: Vec<Scrub>,
    patterns: Vec<Regex>,
}

impl Matching {
    pub fn new(settings: &MatchSettings) -> Result<Self, Invalid> {
        if settings.tail_n == Some(0) {
            return Err(Invalid::at(
                "tail_n",
                "must be 1 or more, or null for the whole conversation",
            ));
        }
        if settings.include_params.len() > MAX_INCLUDED_PARAMS {
            return Err(Invalid::at(
                "include_params",
                format_args!("may list at most {MAX_INCLUDED_PARAMS} names"),
            ));
        }
        let patterns = redact::compile(&settings.scrub_patterns)
            .map_err(|bad| Invalid::at(format!("scrub_patterns[{}]", bad.position), bad.cause))?;
        let always: &[&str] = match settings.legacy_match {
            true => &["parallel_tool_calls"],
            false => &[
                "parallel_tool_calls",
                "response_format",
                "stop",
                "tool_choice",
            ],
        };
        let listed = settings
            .include_params
            .iter()
            .map(|name| match name.as_str() {
                "max_completion_tokens" | "max_output_tokens" => "max_tokens",
                name => name,
            });
        let mut params: Vec<_> = listed
            .chain(always.iter().copied())
            .map(str::to_owned)
            .collect();
        params.sort_unstable();
        params.dedup();
        Ok(Self {
            all_params: params.iter().any(|name| name == ALL_PARAMS),
            params,
            tail: settings.tail_n.map_or(usize::MAX, |n| n as usize),
            legacy: settings.legacy_match,
            scrubs: Scrub::ALL
                .into_iter()
                .filter(|scrub| settings.scrub.contains(scrub))
                .collect(),
            patterns,
        })
    }

    pub(super) fn scrubs_anything(&self) -> bool {
        !self.scrubs.is_empty() || !self.patterns.is_empty()
    }

    pub(super) fn scrub<'t>(&self, text: &'t str) -> Cow<'t, str> {
        let spans: Vec<_> = self
            .patterns
            .iter()
            .flat_map(|pattern| redact::find_all(pattern, text))
            .collect();
        let mut text = if spans.is_empty() {
            Cow::Borrowed(text)
        } else {
            redact::replace(text, spans, "\0any\0").into()
        };
        for scrub in &self.scrubs {
            if let Cow::Owned(scrubbed) = scrub.apply(&text) {
                text = scrubbed.into();
            }
        }
        text
    }
}
