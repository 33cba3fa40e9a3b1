//! Compiles a regular expression that is written in the source.

use regex::Regex;

#[expect(
    clippy::expect_used,
    reason = "only for patterns in the source, each of which a test uses"
)]
pub fn constant(pattern: &str) -> Regex {
    Regex::new(pattern).expect("a built-in pattern compiles")
}
