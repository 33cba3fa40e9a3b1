//! Upper limits on the answerer and the upstream. Rules refer to them by name, and a site can
//! lower them.

use std::collections::BTreeMap;
use std::num::NonZeroU64;

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Limit {
    TimeoutSeconds,
    Concurrency,
    OutputBytes,
    UpstreamBytes,
    Attempts,
    // The built-in policy sets neither of these.
    MemoryBytes,
    FileBytes,
}

#[derive(Clone, Deserialize, Serialize)]
#[serde(transparent)]
pub struct Limits(pub BTreeMap<Limit, NonZeroU64>);

impl Limits {
    pub fn get(&self, limit: Limit) -> Option<u64> {
        self.0.get(&limit).map(|value| value.get())
    }

    /// As a number that a fact can be compared with: infinite where there is no limit.
    pub fn bound(&self, limit: Limit) -> f64 {
        self.get(limit).map_or(f64::INFINITY, |most| most as f64)
    }
}
