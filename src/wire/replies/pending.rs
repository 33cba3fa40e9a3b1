//! Replies about parked calls.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::call::{Id, Shape, Time};
use crate::model::{ProjectId, Status};

/// `GET /pending`
#[derive(Clone, Serialize, Deserialize)]
pub struct PendingList {
    /// Oldest first.
    pub pending: Vec<PendingSummary>,
    /// How many there are on all pages.
    #[serde(default)]
    pub total: u64,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct PendingSummary {
    pub id: Id,
    pub project: ProjectId,
    pub status: Status,
    /// Which of the request's answers is wanted, from 0.
    pub sample: u32,
    pub created_at: Time,
    /// The entry that has its answer.
    pub entry_id: Option<Id>,
    /// The start of the request's last message.
    pub last_message: String,
    /// Null once the claim has lapsed.
    pub claimed_by: Option<String>,
    pub claimed_until: Option<Time>,
    /// Null where the answerer has nothing to do with the call.
    pub answerer: Option<AnswererReport>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct AnswererReport {
    pub state: Stage,
    pub attempts: u32,
    /// Why it failed, such as `timeout`.
    pub reason: Option<String>,
    /// The exit status, signal or HTTP status of a failure.
    pub status: Option<i32>,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Stage {
    Queued,
    /// `max_misses` leaves no room for it in this run.
    OverCeiling,
    /// `max_failures` has paused the project's answerer.
    Paused,
    Running,
    Failed,
}

/// `GET /pending/{id}`
#[derive(Clone, Serialize, Deserialize)]
pub struct PendingCall {
    #[serde(flatten)]
    pub summary: PendingSummary,
    /// `{messages, tools, params}`, redacted.
    pub request: Value,
    pub shape: Shape,
}

/// `POST /pending/claim`
#[derive(Clone, Serialize, Deserialize)]
pub struct Claimed {
    /// Null when no call was free.
    pub pending: Option<ClaimedCall>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct ClaimedCall {
    #[serde(flatten)]
    pub call: PendingCall,
    pub claim: Claim,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Claim {
    pub worker: String,
    pub expires_at: Time,
    pub lease_seconds: u32,
}

/// `POST /pending/{id}/answer`
#[derive(Clone, Serialize, Deserialize)]
pub struct Answered {
    pub entry_id: Id,
    pub pending_id: Id,
    pub status: Status,
}

/// `POST /pending/{id}/retry`
#[derive(Clone, Serialize, Deserialize)]
pub struct Retried {
    pub id: Id,
    pub project: ProjectId,
    /// Whether the project's answerer was paused until now.
    pub ended_pause: bool,
    /// Whether it is paused still, which only `resume: false` leaves it.
    pub paused: bool,
    /// If not, the call waits until it is switched on.
    pub answerer_on: bool,
}
