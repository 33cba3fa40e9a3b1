//! The file that `semula run --report` writes, and `semula recordings` reads.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::replies::Nearest;
use crate::call::Id;

#[derive(Default, Serialize, Deserialize)]
pub struct RunReport {
    /// Calls that were served from a recording.
    pub hits: u64,
    /// Answers that were recorded.
    pub recorded: u64,
    /// Each different request that went without an answer.
    pub misses: Vec<MissedCall>,
    /// The entries that the run served or recorded.
    pub used: Vec<Id>,
    /// The project's other entries.
    pub unused: Vec<Id>,
    /// True when `used` is all that the app needs: it exited with 0, and every call was served.
    #[serde(default)]
    pub complete: bool,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct MissedCall {
    /// The same for the same request, in any run.
    pub id: String,
    /// Redacted, in the form that a bundle has it. Null where the report had no room for it.
    pub request: Value,
    pub nearest: Option<Nearest>,
}
