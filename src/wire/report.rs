//! The file that `semula run --report` writes, and `semula recordings` reads.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::replies::{CallError, Nearest};
use crate::call::Id;

#[derive(Default, Serialize, Deserialize)]
pub struct RunReport {
    /// Calls that were served from a recording.
    pub hits: u64,
    /// Answers that were recorded.
    pub recorded: u64,
    /// Each different request that went without an answer.
    pub misses: Vec<MissedCall>,
    /// Calls that were not taken.
    #[serde(default)]
    pub refused: Vec<FailedCall>,
    /// Calls that got no answer for any other cause.
    #[serde(default)]
    pub failures: Vec<FailedCall>,
    /// The entries that the run served or recorded.
    pub used: Vec<Id>,
    /// The project's other entries.
    pub unused: Vec<Id>,
    /// The version of each of `unused`, by which pruning tells one that has changed since.
    #[serde(default)]
    pub versions: BTreeMap<Id, i64>,
    /// Those of `unused` that `--unused prune` deleted.
    #[serde(default)]
    pub pruned: Vec<Id>,
    /// True when `used` is all that the app needs: it exited with 0, and every call was served.
    #[serde(default)]
    pub complete: bool,
    #[serde(default)]
    pub left_out: LeftOut,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct MissedCall {
    /// The same for the same request, in any run.
    pub id: String,
    #[serde(default)]
    pub calls: u64,
    /// Redacted, in the form that a bundle has it. Null where the report had no room for it.
    pub request: Value,
    pub nearest: Option<Nearest>,
    /// The request's own entry, where only a sample is missing. `nearest` is null then.
    #[serde(default)]
    pub entry_id: Option<Id>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct FailedCall {
    #[serde(flatten)]
    pub error: CallError,
    pub calls: u64,
}

/// What the report had no room for.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct LeftOut {
    /// Misses, refusals and failures that are in no list.
    pub calls: u64,
    /// Misses whose `request` is null.
    pub requests: u64,
}
