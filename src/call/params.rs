//! Which of a request's parameters can shape an answer, and which of those differ between two
//! requests.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{KeyVersion, Matching, Request, nearest};

/// The app's own bookkeeping: stored, so that it can be keyed by name, but no model would see it.
pub(super) const BOOKKEEPING: [&str; 9] = [
    "user",
    "metadata",
    "safety_identifier",
    "store",
    "include",
    "service_tier",
    "prompt_cache_key",
    "prompt_cache_retention",
    "prompt_cache_options",
];

/// How a call is billed, routed, cached or traced. An answerer that passes calls on may want these.
const DELIVERY: [&str; 12] = [
    "stream_options",
    "cache_control",
    "cache_salt",
    "cache_prompt",
    "billing_policy",
    "diagnostics",
    "fallback_credit_token",
    "inference_geo",
    "storage_routing",
    "session_id",
    "request_id",
    "client_metadata",
];

pub(super) fn is_bookkeeping_or_delivery(name: &str) -> bool {
    BOOKKEEPING.contains(&name) || DELIVERY.contains(&name)
}

/// A hash of each parameter that can shape an answer: enough to tell that it differs, without the
/// stored request.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(from = "BTreeMap<Box<str>, u64>", into = "BTreeMap<Box<str>, u64>")]
pub struct ParamHashes(Box<[(Box<str>, u64)]>);

impl From<BTreeMap<Box<str>, u64>> for ParamHashes {
    fn from(hashes: BTreeMap<Box<str>, u64>) -> Self {
        Self(hashes.into_iter().collect())
    }
}

impl From<ParamHashes> for BTreeMap<Box<str>, u64> {
    fn from(hashes: ParamHashes) -> Self {
        hashes.0.into_iter().collect()
    }
}

impl ParamHashes {
    /// About the bytes that it holds on the heap.
    pub fn weight(&self) -> usize {
        self.0.iter().map(|(name, _)| 48 + name.len()).sum()
    }

    fn get(&self, name: &str) -> Option<u64> {
        let at = self
            .0
            .binary_search_by(|(other, _)| (**other).cmp(name))
            .ok()?;
        self.0.get(at).map(|(_, hash)| *hash)
    }
}

/// The parameters that the key leaves out and in which a call differs from its recording, with the
/// call's hashes.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Differing(BTreeMap<String, Option<u64>>);

impl Differing {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Sorted.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.0.keys().map(String::as_str)
    }
}

fn usual_name(name: &str) -> &str {
    if name == "max_completion_tokens" {
        "max_tokens"
    } else {
        name
    }
}

impl Request {
    /// The names of the parameters that can shape an answer. An unknown one is assumed to. `stop`,
    /// `tool_choice` and `response_format` are left out, since the key covers them (except under
    /// `legacy_match`).
    pub(super) fn shaping_params(&self) -> impl Iterator<Item = &str> {
        let shapes = |name: &&str| *name != "stop" && !is_bookkeeping_or_delivery(name);
        self.params
            .plain
            .keys()
            .map(String::as_str)
            .filter(shapes)
            .map(usual_name)
    }

    fn param_hash(&self, name: &str) -> Option<u64> {
        self.param(name, KeyVersion::CURRENT)
            .map(|text| nearest::hash(&text))
    }

    pub fn param_hashes(&self) -> ParamHashes {
        let hashes = self
            .shaping_params()
            .filter_map(|name| Some((name.into(), self.param_hash(name)?)));
        hashes.collect::<BTreeMap<_, _>>().into()
    }

    /// Takes the other's values for the parameters that differ.
    pub fn adopt_params(&mut self, other: &Self, differing: &Differing) {
        let differs = |name: &str| differing.0.contains_key(usual_name(name));
        self.params.plain.retain(|name, _| !differs(name));
        let theirs = other.params.plain.iter().filter(|(name, _)| differs(name));
        self.params
            .plain
            .extend(theirs.map(|(name, value)| (name.clone(), value.clone())));
    }

    pub fn differing_params(&self, recorded: &ParamHashes, matching: &Matching) -> Differing {
        // Recordings of semula's Python predecessor often lack the parameters that were sent.
        if matching.all_params || (matching.legacy && recorded.0.is_empty()) {
            return Differing::default();
        }
        let names = self
            .shaping_params()
            .chain(recorded.0.iter().map(|(name, _)| &**name));
        let unkeyed = names.filter(|name| !matching.params.iter().any(|keyed| keyed == name));
        let ours = unkeyed.map(|name| (name, self.param_hash(name)));
        Differing(
            ours.filter(|(name, hash)| *hash != recorded.get(name))
                .map(|(name, hash)| (name.into(), hash))
                .collect(),
        )
    }
}
