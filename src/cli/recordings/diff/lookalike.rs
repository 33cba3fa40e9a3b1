//! An edited prompt is one entry removed and one added. This finds the first from the second, so
//! that the edit can be shown.

use std::collections::{BTreeMap, BTreeSet};

use crate::bundle::Collection;
use crate::bundle::format::BundledEntry;
use crate::call::{Id, Request};
use crate::wire::Result;

/// How many requests are loaded and compared for each one that is added.
const CANDIDATES: usize = 3;
/// With less in common, marking the changed words helps nobody.
const LEAST_SCORE: f64 = 0.6;

pub struct Lookalikes<'c> {
    collection: &'c Collection,
    by_probe: BTreeMap<String, Id>,
}

impl<'c> Lookalikes<'c> {
    pub fn among(collection: &'c Collection, ids: impl Iterator<Item = Id>) -> Result<Self> {
        let mut by_probe = BTreeMap::new();
        for id in ids {
            let probes = collection.entry(id)?.map(|entry| entry.request.probes());
            by_probe.extend(probes.into_iter().flatten().map(|probe| (probe, id)));
        }
        Ok(Self {
            collection,
            by_probe,
        })
    }

    pub fn of(&self, request: &Request) -> Result<Option<(Id, BundledEntry)>> {
        let mut best: Option<(f64, Id, BundledEntry)> = None;
        for id in self.candidates(request) {
            let Some(entry) = self.collection.entry(id)? else {
                continue;
            };
            let matching = &self.collection.keying.matching;
            let score = request.compare(&entry.request, matching).score;
            if best
                .as_ref()
                .map_or(score >= LEAST_SCORE, |(best, ..)| score > *best)
            {
                best = Some((score, id, entry));
            }
        }
        Ok(best.map(|(_, id, entry)| (id, entry)))
    }

    /// Those whose probes sort beside the request's, and share the most with them.
    fn candidates(&self, request: &Request) -> Vec<Id> {
        if self.by_probe.is_empty() {
            return Vec::new();
        }
        let mut shared = BTreeMap::<Id, usize>::new();
        for probe in request.probes() {
            let earlier = self.by_probe.range(..probe.clone()).next_back();
            let later = self.by_probe.range(probe.clone()..).next();
            for (other, id) in earlier.into_iter().chain(later) {
                let common = other.bytes().zip(probe.bytes()).take_while(|(a, b)| a == b);
                *shared.entry(*id).or_default() += common.count();
            }
        }
        let ranked: BTreeSet<_> = shared.into_iter().map(|(id, bytes)| (bytes, id)).collect();
        let best = ranked.into_iter().rev().take(CANDIDATES);
        best.map(|(_, id)| id).collect()
    }
}
