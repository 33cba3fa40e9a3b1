//! The parts that are in memory, each of them once.

use std::collections::HashMap;
use std::sync::Arc;

use super::cut::{LONG_REQUEST, NewTurn, cut};
use super::digest::Digest;
use super::places::references;
use super::split::{Part, Split};
use crate::call::{Invalid, Request};

/// Of parts inside each other. Each level of [`cut`] at least halves the items.
pub const MOST_LEVELS: usize = 32;

#[derive(Default)]
pub struct Pool {
    parts: HashMap<Digest, Arc<Part>>,
    bytes: u64,
}

/// Why a part cannot be used.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Broken {
    Missing,
    /// Its text does not have its hash.
    Altered,
    /// It is no list, is empty, holds one reference and nothing else, or is nested too deeply.
    Malformed,
}

impl Pool {
    /// The length of all parts together.
    pub fn bytes(&self) -> u64 {
        self.bytes
    }

    pub fn has(&self, digest: Digest) -> bool {
        self.parts.contains_key(&digest)
    }

    pub fn digests(&self) -> impl Iterator<Item = Digest> {
        self.parts.keys().copied()
    }

    /// `request` must hold no reference.
    pub fn split(&mut self, request: String, new_turn: NewTurn) -> Split {
        if request.len() < LONG_REQUEST {
            return Split::new(request, Vec::new());
        }
        let text = cut(&request, new_turn, &mut |list| {
            let digest = Digest::of(&list);
            if !self.has(digest) {
                self.add(digest, self.resolved(list));
            }
            digest.reference()
        });
        self.resolved(text)
    }

    /// In its stored form.
    pub fn split_request(&mut self, request: &Request) -> serde_json::Result<Split> {
        Ok(self.split(serde_json::to_string(request)?, NewTurn::Shared))
    }

    /// Resolves the references of a request that was split before. `fetch` gives the text of a part
    /// that is not here yet, and `refuse` words what is wrong with one.
    pub fn link<E>(
        &mut self,
        request: String,
        fetch: &mut impl FnMut(Digest) -> Result<Option<String>, E>,
        refuse: &impl Fn(Digest, Broken) -> E,
    ) -> Result<Split, E> {
        self.link_at(0, request, fetch, refuse)
    }

    fn link_at<E>(
        &mut self,
        level: usize,
        text: String,
        fetch: &mut impl FnMut(Digest) -> Result<Option<String>, E>,
        refuse: &impl Fn(Digest, Broken) -> E,
    ) -> Result<Split, E> {
        let mut parts = Vec::new();
        for (at, digest) in references(&text) {
            let part = match self.parts.get(&digest) {
                Some(part) => part.clone(),
                None => {
                    let list = fetch(digest)?.ok_or_else(|| refuse(digest, Broken::Missing))?;
                    check(digest, &list, level).map_err(|why| refuse(digest, why))?;
                    let list = self.link_at(level + 1, list, fetch, refuse)?;
                    self.add(digest, list)
                }
            };
            if level + part.list.levels() >= MOST_LEVELS {
                return Err(refuse(digest, Broken::Malformed));
            }
            parts.push((at, part));
        }
        Ok(Split::new(text, parts))
    }

    /// For a text whose parts have just been added.
    fn resolved(&self, text: String) -> Split {
        let found = |(at, digest)| Some((at, self.parts.get(&digest)?.clone()));
        let parts = references(&text).into_iter().filter_map(found).collect();
        Split::new(text, parts)
    }

    fn add(&mut self, digest: Digest, list: Split) -> Arc<Part> {
        self.bytes += list.text().len() as u64;
        let part = Arc::new(Part { digest, list });
        self.parts.insert(digest, part.clone());
        part
    }
}

/// Every part adds text or has two references, so the work of joining follows the result's length.
fn check(digest: Digest, list: &str, level: usize) -> Result<(), Broken> {
    let items = list.strip_prefix('[').and_then(|it| it.strip_suffix(']'));
    match items {
        _ if Digest::of(list) != digest => Err(Broken::Altered),
        Some(items)
            if !items.is_empty()
                && Digest::in_reference(items).is_none()
                && level < MOST_LEVELS =>
        {
            Ok(())
        }
        _ => Err(Broken::Malformed),
    }
}

impl Split {
    /// For what [`Pool::split_request`] made.
    pub fn request(&self) -> Result<Request, Invalid> {
        Request::from_stored(&self.whole())
    }
}
