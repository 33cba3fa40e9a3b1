//! How an app's call ended, for the call log, the metrics and `x-semula-outcome`.

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CallOutcome {
    /// Replayed at once.
    Hit,
    /// Parked, and answered while the app waited.
    Recorded,
    /// No recording, and not parked.
    Miss,
    /// Refused because of `max_misses`.
    MissCeiling,
    AnswererFailed,
    /// Nobody answered within `record_timeout`.
    Timeout,
    /// The app hung up.
    Abandoned,
    Error,
}

impl CallOutcome {
    pub const ALL: [Self; 8] = [
        Self::Hit,
        Self::Recorded,
        Self::Miss,
        Self::MissCeiling,
        Self::AnswererFailed,
        Self::Timeout,
        Self::Abandoned,
        Self::Error,
    ];

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Hit => "hit",
            Self::Recorded => "recorded",
            Self::Miss => "miss",
            Self::MissCeiling => "miss_ceiling",
            Self::AnswererFailed => "answerer_failed",
            Self::Timeout => "timeout",
            Self::Abandoned => "abandoned",
            Self::Error => "error",
        }
    }
}
