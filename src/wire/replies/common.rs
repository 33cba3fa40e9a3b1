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
