//! Choosing the parts of a request. The choice depends on nothing but the request, so two branches
//! or two servers make the same parts without knowing of each other. No reader depends on it.

use std::borrow::Cow;
use std::ops::Range;

use serde::Deserialize;
use serde_json::value::RawValue;

use super::places::{Places, content, range_in};
use crate::call::nearest::hash;

/// A shorter request is kept whole.
pub const LONG_REQUEST: usize = 32 << 10;
/// A message, an image or a tool list of this length is a part of its own.
const LONG_ITEM: usize = 1 << 10;
/// So is a text among a message's content. A shorter one is better read where it stands.
const LONG_TEXT: usize = 8 << 10;
/// A group holds at least this much, counting what its references stand for.
const SMALLEST_GROUP: usize = 2 << 10;
/// From there it ends at one reference in eight, and sooner among long messages.
const LEAST_WEIGHT: usize = SMALLEST_GROUP / 8;
const MOST_PASSED_OVER: usize = 16;

/// Stores a list as a part, and returns the reference to it.
pub(super) type Share<'s> = &'s mut dyn FnMut(String) -> String;

/// What becomes of the last message, which the next turn will repeat.
#[derive(Clone, Copy)]
pub enum NewTurn {
    /// It is a part like any other, and so stored once.
    Shared,
    /// It stays in the request unless it is very long, for people who read an entry's file.
    Shown,
}

/// A message or a reference, and how much it stands for.
struct Item<'a> {
    text: Cow<'a, str>,
    whole_bytes: usize,
}

/// The request with references in place of what it may have in common with others.
pub(super) fn cut(request: &str, new_turn: NewTurn, share: Share<'_>) -> String {
    let places = Places::of(request);
    let mut edits = Vec::new();
    let span = |list: &[&RawValue]| {
        let (first, last) = (list.first()?.get(), list.last()?.get());
        Some(range_in(request, first).start..range_in(request, last).end)
    };
    if let Some(span) = span(&places.messages) {
        let messages: Vec<_> = places.messages.iter().map(|it| it.get()).collect();
        edits.push((span, conversation(&messages, new_turn, share)));
    }
    for span in [span(&places.tools), span(&places.response_format)] {
        if let Some(span) = span.filter(|span| span.len() >= LONG_ITEM) {
            let items = request.get(span.clone()).unwrap_or_default();
            edits.push((span, share(format!("[{items}]"))));
        }
    }
    edited(request, edits)
}

fn conversation(messages: &[&str], new_turn: NewTurn, share: Share<'_>) -> String {
    let mut level = Vec::new();
    for (index, message) in messages.iter().enumerate() {
        let is_shown = index + 1 == messages.len() && matches!(new_turn, NewTurn::Shown);
        let mut text = without_long_content(message, share);
        if text.len() >= if is_shown { LONG_REQUEST } else { LONG_ITEM } {
            text = share(format!("[{text}]")).into();
        }
        level.push(Item {
            text,
            whole_bytes: message.len(),
        });
    }
    // Groups are grouped in their turn. So a request lists a few dozen items however long it is,
    // and the next turn finds every group again.
    let mut kept = Vec::from_iter(level.pop());
    while !level.is_empty() {
        let (groups, rest) = grouped(level, share);
        kept.splice(..0, rest);
        level = groups;
    }
    listed(&kept)
}

/// Returns a reference for each group that is complete, and the items after the last of them.
/// Content decides where a group ends, not position, so a history that loses its oldest turns still
/// has the same groups further on.
fn grouped<'a>(items: Vec<Item<'a>>, share: Share<'_>) -> (Vec<Item<'a>>, Vec<Item<'a>>) {
    let (mut groups, mut open) = (Vec::new(), Vec::new());
    let (mut whole_bytes, mut passed_over) = (0, 0);
    for item in items {
        whole_bytes += item.whole_bytes;
        let may_end = !open.is_empty() && whole_bytes >= SMALLEST_GROUP;
        let lot = || (hash(&item.text) >> 32) as usize % SMALLEST_GROUP;
        let ends = may_end
            && (passed_over == MOST_PASSED_OVER || lot() < item.text.len().max(LEAST_WEIGHT));
        passed_over += usize::from(may_end);
        open.push(item);
        if ends {
            let text = share(format!("[{}]", listed(&open))).into();
            groups.push(Item { text, whole_bytes });
            open.clear();
            (whole_bytes, passed_over) = (0, 0);
        }
    }
    (groups, open)
}

fn without_long_content<'a>(message: &'a str, share: Share<'_>) -> Cow<'a, str> {
    #[derive(Deserialize)]
    struct Typed<'a> {
        r#type: &'a str,
    }
    if message.len() < LONG_ITEM {
        return message.into();
    }
    let is_text = |item| serde_json::from_str::<Typed>(item).is_ok_and(|it| it.r#type == "text");
    let items = content(message).into_iter().map(|item| item.get());
    let long =
        items.filter(|item| item.len() >= LONG_TEXT || (item.len() >= LONG_ITEM && !is_text(item)));
    let edits: Vec<_> = long
        .map(|item| (range_in(message, item), share(format!("[{item}]"))))
        .collect();
    match edits.is_empty() {
        true => message.into(),
        false => edited(message, edits).into(),
    }
}

fn listed(items: &[Item<'_>]) -> String {
    let texts: Vec<_> = items.iter().map(|item| &*item.text).collect();
    texts.join(",")
}

fn edited(text: &str, mut edits: Vec<(Range<usize>, String)>) -> String {
    edits.sort_unstable_by_key(|(range, _)| range.start);
    let (mut result, mut start) = (String::new(), 0);
    for (range, replacement) in edits {
        result += text.get(start..range.start).unwrap_or_default();
        result += &replacement;
        start = range.end;
    }
    result + text.get(start..).unwrap_or_default()
}
