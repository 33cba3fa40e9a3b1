//! How two requests, or two entries' answers, differ: part by part, and then word by word.

mod outline;
mod paint;
mod words;

use std::time::{Duration, Instant};

use serde::Serialize;
use similar::{Algorithm, DiffTag, capture_diff_slices_deadline};

pub use outline::Outline;
pub use paint::Painter;

use outline::Section;
use words::Span;

/// For one comparison. After it, what is left is marked as changed whole, which is still true.
const PATIENCE: Duration = Duration::from_millis(500);

#[derive(Serialize)]
pub struct Change {
    /// Such as `messages[2] user`, `tool search` or `answer 0`.
    at: String,
    kind: Kind,
    spans: Vec<Span>,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    Added,
    Removed,
    Changed,
}

/// Unless `is_full`, long stretches that are the same are left out.
pub fn between(old: &Outline, new: &Outline, is_full: bool) -> Vec<Change> {
    let deadline = Instant::now() + PATIENCE;
    let [before, after] = [old, new].map(|outline| {
        let sections = outline.0.iter();
        sections.map(|it| (&it.name, &it.text)).collect::<Vec<_>>()
    });
    let whole = |kind, span: fn(String) -> Span, section: &Section| Change {
        at: section.heading(),
        kind,
        spans: vec![span(section.text.clone())],
    };
    let removed = |section: &Section| whole(Kind::Removed, Span::Removed, section);
    let mut changes = Vec::new();
    for step in capture_diff_slices_deadline(Algorithm::Myers, &before, &after, Some(deadline)) {
        let (tag, gone, come) = step.as_tag_tuple();
        if tag == DiffTag::Equal {
            continue;
        }
        let mut gone = old.0.get(gone).unwrap_or_default();
        for section in new.0.get(come).unwrap_or_default() {
            let namesake = gone.iter().position(|it| it.name == section.name);
            let Some((passed, [was, rest @ ..])) = namesake.map(|at| gone.split_at(at)) else {
                changes.push(whole(Kind::Added, Span::Added, section));
                continue;
            };
            changes.extend(passed.iter().map(removed));
            changes.extend((was.text != section.text).then(|| Change {
                at: section.heading(),
                kind: Kind::Changed,
                spans: words::compare(&was.text, &section.text, is_full, deadline),
            }));
            gone = rest;
        }
        changes.extend(gone.iter().map(removed));
    }
    changes
}
