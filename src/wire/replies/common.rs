//! Replies that several routes share.

use serde::{Deserialize, Serialize};

/// `DELETE` of a project, an entry or a parked call.
#[derive(Clone, Serialize, Deserialize)]
pub struct Deleted<Id> {
    pub id: Id,
    /// Always true.
    pub deleted: bool,
}

/// What a client reads of a refusal. `Problem` is the server's side of it.
#[derive(Clone, Serialize, Deserialize)]
pub struct Refusal {
    pub error: Cause,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Cause {
    /// For people: what is wrong, and the fix.
    pub message: String,
    /// For programs, such as `entry_pinned`.
    pub code: String,
}

/// `GET /health`
#[derive(Clone, Serialize, Deserialize)]
pub struct Health {
    /// Always `ok`.
    pub status: String,
}

/// How a call failed, with no text of its request but the redacted path and name of a field.
#[derive(Clone, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct CallError {
    /// This and `status` are null for the code `unanswered`.
    pub path: Option<String>,
    pub status: Option<u16>,
    pub code: String,
    pub field: Option<String>,
    /// Why the answerer or the upstream failed.
    pub reason: Option<String>,
}
