//! Takes credentials out of prompts before anything is keyed, stored or shown.

mod constant;
mod randomness;
mod v1;
mod v2;

use std::borrow::Cow;
use std::ops::Range;
use std::sync::LazyLock;

use regex::{Match, Regex, RegexBuilder};

pub use constant::constant;

pub const MARKER: &str = "[REDACTED]";

const MAX_PATTERNS: usize = 64;
const MAX_PATTERN_BYTES: usize = 1024;
const MAX_COMPILED_BYTES: usize = 1 << 20;

/// Replacing one match can uncover another. Text that has not settled after this many passes is
/// redacted whole.
const MAX_PASSES: usize = 8;

/// A version of the built-in credentials. A recording keeps the one that it was made under.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Table {
    V1,
    V2,
}

/// A quick test that spares most prompts the full search. False only if neither table could change
/// the text.
pub fn may_hold_credential(text: &str) -> bool {
    // Joined into one pattern, these are too many for the regex engine's fast literal search.
    static HINTED: LazyLock<Vec<Regex>> = LazyLock::new(|| {
        v1::HINTS
            .into_iter()
            .chain([v2::hints().as_str()])
            .map(constant)
            .collect()
    });
    HINTED.iter().any(|hints| hints.is_match(text))
}

/// Whether the current table would redact something.
pub fn holds_credential(text: &str) -> bool {
    Redactor {
        defaults: true,
        table: Table::V2,
        patterns: Vec::new(),
    }
    .pass(text)
    .is_some()
}

/// Says which pattern is wrong without quoting it: a pattern may spell out the secret that it
/// hides.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct BadPattern {
    /// Counted from 0.
    pub position: usize,
    pub cause: &'static str,
}

#[derive(Clone)]
pub struct Redactor {
    defaults: bool,
    table: Table,
    patterns: Vec<Regex>,
}

impl Redactor {
    pub fn new(defaults: bool, patterns: &[String]) -> Result<Self, BadPattern> {
        Ok(Self {
            defaults,
            table: Table::V2,
            patterns: compile(patterns)?,
        })
    }

    pub fn with_table(&self, table: Table) -> Self {
        Self {
            table,
            ..self.clone()
        }
    }

    /// Afterwards nothing but the marker itself matches, so redacting twice changes nothing.
    pub fn redact<'t>(&self, text: &'t str) -> Cow<'t, str> {
        let mut text = Cow::Borrowed(text);
        for _ in 0..MAX_PASSES {
            match self.pass(&text) {
                Some(shorter) => text = Cow::Owned(shorter),
                None => return text,
            }
        }
        Cow::Owned(MARKER.to_owned())
    }

    fn pass(&self, text: &str) -> Option<String> {
        let mut spans: Vec<_> = self
            .patterns
            .iter()
            .flat_map(|pattern| find_all(pattern, text))
            .collect();
        if self.defaults && may_hold_credential(text) {
            spans.extend(match self.table {
                Table::V1 => v1::find(text),
                Table::V2 => v2::find(text),
            });
        }
        if spans.is_empty() {
            return None;
        }
        // A match inside an earlier marker merges with it and so changes nothing.
        spans.extend(
            text.match_indices(MARKER)
                .map(|(start, _)| start..start + MARKER.len()),
        );
        Some(replace(text, spans, MARKER)).filter(|redacted| redacted != text)
    }
}

/// Compiles a project's own patterns, within the limits above.
pub fn compile(patterns: &[String]) -> Result<Vec<Regex>, BadPattern> {
    let compile_one = |position: usize, pattern: &str| {
        if position >= MAX_PATTERNS {
            return Err("is one too many: at most 64 patterns are allowed");
        }
        if pattern.is_empty() || pattern.len() > MAX_PATTERN_BYTES {
            return Err("must be 1 to 1,024 bytes long");
        }
        RegexBuilder::new(pattern)
            .size_limit(MAX_COMPILED_BYTES)
            .build()
            .map_err(|error| match error {
                regex::Error::CompiledTooBig(_) => {
                    "is too big once compiled: lower its repeat counts, or use ASCII classes"
                }
                _ => {
                    "is not a valid regular expression (lookaround and backreferences are not \
                  supported)"
                }
            })
    };
    let numbered = patterns.iter().enumerate();
    numbered
        .map(|(position, text)| {
            compile_one(position, text).map_err(|cause| BadPattern { position, cause })
        })
        .collect()
}

/// The non-empty matches, in linear time.
pub fn find_all(pattern: &Regex, text: &str) -> Vec<Range<usize>> {
    search_in_windows(text, |seen, from| pattern.find_at(seen, from))
}

/// One search is linear, but a pattern such as `.*x|a` reads to the end of the text for every
/// match. So after the first matches a search sees only a window, which doubles until the match
/// ends in its first half.
fn search_in_windows<'t>(
    text: &'t str,
    mut search: impl FnMut(&'t str, usize) -> Option<Match<'t>>,
) -> Vec<Range<usize>> {
    const WHOLE_TEXT_SEARCHES: usize = 64;
    const WINDOW: usize = 512;
    let mut spans = Vec::new();
    let (mut from, mut searches, mut window) = (0, 0, text.len());
    while from < text.len() {
        let end = text.ceil_char_boundary(from.saturating_add(window));
        let found = text.get(..end).and_then(|seen| search(seen, from));
        match found.filter(|found| end == text.len() || found.end() <= from + window / 2) {
            Some(found) => {
                from = if found.is_empty() {
                    text.ceil_char_boundary(found.end() + 1)
                } else {
                    found.end()
                };
                spans.extend((!found.is_empty()).then(|| found.range()));
                searches += 1;
                window = if searches < WHOLE_TEXT_SEARCHES {
                    text.len()
                } else {
                    WINDOW
                };
            }
            None if end == text.len() => break,
            None => window = window.saturating_mul(2),
        }
    }
    spans
}

/// Replaces each span, and spans that overlap as one.
pub fn replace(text: &str, mut spans: Vec<Range<usize>>, with: &str) -> String {
    spans.sort_unstable_by_key(|span| span.start);
    let mut replaced = String::with_capacity(text.len());
    let mut done = 0;
    for span in spans {
        if let Some(kept) = text.get(done..span.start) {
            replaced.push_str(kept);
            replaced.push_str(with);
        }
        done = done.max(span.end);
    }
    replaced.push_str(text.get(done..).unwrap_or_default());
    replaced
}

#[cfg(test)]
mod tests;
