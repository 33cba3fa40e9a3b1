//! A request together with the parts that it refers to.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::Arc;

use super::digest::Digest;

/// A text with all of its references resolved. One that has none is whole as it is.
#[derive(Clone)]
pub struct Split {
    text: String,
    parts: Vec<(Range<usize>, Arc<Part>)>,
    whole_bytes: u64,
    /// How many parts lie inside each other, at most.
    levels: usize,
}

pub struct Part {
    pub digest: Digest,
    pub list: Split,
}

impl Split {
    pub(super) fn new(text: String, parts: Vec<(Range<usize>, Arc<Part>)>) -> Self {
        // A few parts can name each other so often that the sum overflows.
        let whole_bytes = parts.iter().fold(text.len() as u64, |sum, (at, part)| {
            let items = part.list.whole_bytes.saturating_sub("[]".len() as u64);
            sum.saturating_sub(at.len() as u64).saturating_add(items)
        });
        let levels = parts.iter().map(|(_, part)| part.list.levels + 1).max();
        Self {
            whole_bytes,
            levels: levels.unwrap_or(0),
            text,
            parts,
        }
    }

    /// With its references.
    pub fn text(&self) -> &str {
        &self.text
    }

    /// One for each reference in [`Self::text`].
    pub fn parts(&self) -> impl Iterator<Item = &Part> {
        self.parts.iter().map(|(_, part)| &**part)
    }

    /// The length of [`Self::whole`]. Check it first if strangers wrote the parts.
    pub fn whole_bytes(&self) -> u64 {
        self.whole_bytes
    }

    pub(super) fn levels(&self) -> usize {
        self.levels
    }

    pub fn whole(&self) -> Cow<'_, str> {
        if self.parts.is_empty() {
            return Cow::Borrowed(&self.text);
        }
        let mut whole = String::with_capacity(self.whole_bytes.try_into().unwrap_or(0));
        self.join(0..self.text.len(), &mut whole);
        whole.into()
    }

    fn join(&self, Range { mut start, end }: Range<usize>, whole: &mut String) {
        for (at, part) in &self.parts {
            *whole += self.text.get(start..at.start).unwrap_or_default();
            part.list.join(1..part.list.text.len() - 1, whole);
            start = at.end;
        }
        *whole += self.text.get(start..end).unwrap_or_default();
    }

    /// Visits every part below it, but not one for which `is_new` says no, nor what is below that.
    pub fn visit<'a>(&'a self, is_new: &mut impl FnMut(&'a Part) -> bool) {
        for part in self.parts() {
            if is_new(part) {
                part.list.visit(is_new);
            }
        }
    }
}
