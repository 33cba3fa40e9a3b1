//! The table of version 0.1. It is frozen: the keys of recordings that were made under it depend on
//! every byte.

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;

use super::constant::constant;

/// Every credential holds one of these, so most prompts cost one fast scan.
pub const HINTS: [&str; 2] = [
    r"sk-|AKIA|ASIA|gh[pousr]_|github_pat_|xox[a-z]-|xapp-|hooks\.slack|smla_|PRIVATE KEY",
    "(?i-u:bearer|secret[_ -]?access)",
];

/// Not the middle of a word, also in text that is JSON-escaped or percent-encoded.
const WORD_START: &str = r"(?:^|[^A-Za-z0-9]|\\[nrt]|%[0-9A-Fa-f]{2})";

/// Whether it must start a word, and a pattern whose one group is the credential.
const CREDENTIALS: [(bool, &str); 10] = [
    (true, r"(sk-[A-Za-z0-9_-]{16,})"),
    (true, r"((?:AKIA|ASIA)[A-Z0-9]{16})(?:[^A-Z0-9]|$)"),
    (
        false,
        r#"(?i-u:secret[_ -]?access[_ -]?key)[\\"' :=]{1,8}([A-Za-z0-9/+=]{40,})"#,
    ),
    (
        false,
        r"(gh[pousr]_[A-Za-z0-9]{20,}|github_pat_[A-Za-z0-9_]{20,})",
    ),
    (false, r"((?:xox[a-z]|xapp)-[A-Za-z0-9-]{10,})"),
    (false, r"hooks\.slack\.com/services/([A-Za-z0-9/]{20,})"),
    (false, r"(smla_[a-z]{1,16}_[A-Za-z0-9]{16,})"),
    (
        false,
        r#"(?i-u:authorization[\\"' :=]{1,8}bearer)[ \t]+([A-Za-z0-9._~+/-]{7,}[A-Za-z0-9_~+/-]=*)"#,
    ),
    (
        true,
        r"(?i-u:bearer)[ \t]+([A-Za-z0-9._~+/-]{15,}[A-Za-z0-9_~+/-]=*)",
    ),
    // A whole PEM key, or as much of one as was pasted.
    (
        false,
        concat!(
            r"(-----BEGIN [A-Z0-9 ]{0,32}PRIVATE KEY(?: BLOCK)?-----",
            r"(?:(?:-?[^-])*-----END [A-Z0-9 ]{0,48}-----|(?:(?:[ \t\r\n]|\\[nr])*[A-Za-z0-9+/=]{16,})+))"
        ),
    ),
];

pub fn find(text: &str) -> Vec<Range<usize>> {
    static HINTED: LazyLock<Regex> = LazyLock::new(|| constant(&HINTS.join("|")));
    static ANY: LazyLock<Regex> = LazyLock::new(|| {
        constant(
            &CREDENTIALS
                .map(|(word, rule)| format!("{}{rule}", if word { WORD_START } else { "" }))
                .join("|"),
        )
    });
    if !HINTED.is_match(text) {
        return Vec::new();
    }
    let found = ANY.captures_iter(text);
    found
        .filter_map(|groups| {
            groups
                .iter()
                .skip(1)
                .flatten()
                .next()
                .map(|group| group.range())
        })
        .collect()
}
