//! The calls that got no answer, each different one once, up to a limit.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::hash::Hash;

use crate::call::{Id, Key, Request};
use crate::wire::Code;
use crate::wire::replies::{CallError, Nearest};

/// Ten digits keep the most misses that a report lists apart, all but once in 20,000 such reports.
const ID_DIGITS: usize = 10;

pub fn miss_id(key: Key) -> String {
    key.hex().chars().take(ID_DIGITS).collect()
}

/// A request that has no recording, or lacks a sample.
pub struct Missed<'a> {
    pub key: Key,
    /// Redacted.
    pub request: &'a Request,
    pub nearest: Option<Nearest>,
    /// Its own entry, where only a sample is missing.
    pub entry_id: Option<Id>,
}

/// Counts by key, and keeps a detail of each key's first occurrence.
pub struct Distinct<K, Detail> {
    places: HashMap<K, usize>,
    items: Vec<(K, Detail, u64)>,
    pub left_out: u64,
}

impl<K, Detail> Default for Distinct<K, Detail> {
    fn default() -> Self {
        Self {
            places: HashMap::new(),
            items: Vec::new(),
            left_out: 0,
        }
    }
}

impl<K: Clone + Eq + Hash, Detail> Distinct<K, Detail> {
    pub fn len(&self) -> usize {
        self.items.len()
    }

    /// `detail` is asked for a new key only, and gives `None` if there is no room for it.
    pub fn note(&mut self, key: K, detail: impl FnOnce() -> Option<Detail>) {
        match self.places.entry(key) {
            Entry::Occupied(place) => {
                if let Some((.., calls)) = self.items.get_mut(*place.get()) {
                    *calls += 1;
                }
            }
            Entry::Vacant(place) => match detail() {
                Some(detail) => {
                    self.items.push((place.key().clone(), detail, 1));
                    place.insert(self.items.len() - 1);
                }
                None => self.left_out += 1,
            },
        }
    }

    pub fn detail_of(&mut self, key: &K) -> Option<&mut Detail> {
        let (_, detail, _) = self.items.get_mut(*self.places.get(key)?)?;
        Some(detail)
    }

    /// In the order of their first occurrence, each with its count.
    pub fn into_items(self) -> impl Iterator<Item = (K, Detail, u64)> {
        self.items.into_iter()
    }
}

/// The calls that ended in an error other than a miss.
#[derive(Default)]
pub struct Errors<Detail> {
    pub ended: Distinct<CallError, Detail>,
    /// Held calls that have had neither an answer nor an error. One whose app hung up stays here.
    waiting: u64,
}

impl<Detail: Default> Errors<Detail> {
    pub fn count_waiting(&mut self, change: i64) {
        self.waiting = self.waiting.saturating_add_signed(change);
    }

    /// The refusals, and the failures.
    pub fn into_lists<T>(self, item: impl Fn(CallError, Detail, u64) -> T) -> (Vec<T>, Vec<T>) {
        let unanswered = CallError {
            code: "unanswered".into(),
            ..CallError::default()
        };
        let waiting = (self.waiting > 0).then(|| (unanswered, Detail::default(), self.waiting));
        let (mut refused, mut failures) = (Vec::new(), Vec::new());
        for (error, detail, calls) in self.ended.into_items().chain(waiting) {
            let list = match error.status.is_some_and(Code::is_status_of_refusal) {
                true => &mut refused,
                false => &mut failures,
            };
            list.push(item(error, detail, calls));
        }
        (refused, failures)
    }
}
