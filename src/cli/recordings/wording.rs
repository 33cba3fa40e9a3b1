//! Words that several of these commands print.

use crate::cli::client::render::{line, shortened};

pub fn entries(count: usize) -> String {
    counted(count, "entry", "entries")
}

pub fn aliases(count: usize) -> String {
    counted(count, "alias", "aliases")
}

pub fn counted(count: usize, one: &str, several: &str) -> String {
    format!("{count} {}", if count == 1 { one } else { several })
}

/// Recorded text, escaped and cut to a part of a line.
pub fn excerpt(text: &str) -> String {
    shortened(line(text))
}
