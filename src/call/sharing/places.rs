//! Where a reference may stand: among `messages`, among a message's `content`, among `tools`, and
//! as `response_format`. What belongs there always has a `role` or a `type`, so nothing that an app
//! sends can be taken for a reference.

use std::ops::Range;

use serde::Deserialize;
use serde_json::value::RawValue;

use super::digest::{Digest, REFERENCE};

/// Each is a slice of the request's text.
#[derive(Default)]
pub(super) struct Places<'a> {
    pub messages: Vec<&'a RawValue>,
    pub tools: Vec<&'a RawValue>,
    pub response_format: Vec<&'a RawValue>,
}

impl<'a> Places<'a> {
    /// A request that is written by hand may have other shapes, and then has no places.
    pub fn of(request: &'a str) -> Self {
        #[derive(Deserialize)]
        struct Request<'a> {
            #[serde(borrow)]
            messages: Vec<&'a RawValue>,
            tools: Option<Vec<&'a RawValue>>,
            params: Option<Params<'a>>,
        }
        #[derive(Deserialize)]
        struct Params<'a> {
            #[serde(borrow)]
            response_format: Option<&'a RawValue>,
        }
        let Ok(request) = serde_json::from_str::<Request>(request) else {
            return Self::default();
        };
        Self {
            messages: request.messages,
            tools: request.tools.unwrap_or_default(),
            response_format: Vec::from_iter(request.params.and_then(|it| it.response_format)),
        }
    }
}

/// Empty unless this is a message whose content is a list.
pub(super) fn content(message: &str) -> Vec<&RawValue> {
    #[derive(Deserialize)]
    struct Message<'a> {
        #[serde(rename = "role")]
        _role: &'a RawValue,
        #[serde(borrow)]
        content: &'a RawValue,
    }
    let message = serde_json::from_str::<Message>(message).ok();
    message
        .filter(|it| it.content.get().starts_with('['))
        .map_or_else(Vec::new, |it| items(it.content.get()))
}

fn items(list: &str) -> Vec<&RawValue> {
    serde_json::from_str(list).unwrap_or_default()
}

/// Where a slice of `text` stands in it.
pub(super) fn range_in(text: &str, slice: &str) -> Range<usize> {
    let start = slice.as_ptr().addr() - text.as_ptr().addr();
    start..start + slice.len()
}

/// The references in a request or a part, in order.
pub fn references(text: &str) -> Vec<(Range<usize>, Digest)> {
    if !text.contains(REFERENCE.0) {
        return Vec::new();
    }
    let outer = if text.starts_with('[') {
        items(text)
    } else {
        let places = Places::of(text);
        [places.messages, places.tools, places.response_format].concat()
    };
    let inner = outer.iter().flat_map(|item| content(item.get()));
    let mut found: Vec<_> = (outer.iter().copied().chain(inner))
        .filter_map(|item| {
            Some((
                range_in(text, item.get()),
                Digest::in_reference(item.get())?,
            ))
        })
        .collect();
    found.sort_unstable_by_key(|(range, _)| range.start);
    found
}
