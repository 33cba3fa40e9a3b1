//! What went wrong in a scope.

use serde::Serialize;

use super::common::CallError;
use super::entries::Nearest;
use crate::call::{Excerpts, Id};
use crate::model::ProjectId;

/// `POST /projects/{p}/scopes/{name}/reset`: the calls since the last reset that got no answer.
#[derive(Serialize)]
pub struct ScopeReset {
    pub project: ProjectId,
    pub scope: String,
    pub misses: Vec<ScopeMiss>,
    pub refused: Vec<ScopeError>,
    pub failures: Vec<ScopeError>,
    /// Further such calls, for which the lists had no room.
    pub left_out: u64,
}

#[derive(Serialize)]
pub struct ScopeMiss {
    /// As in a run's report.
    pub id: String,
    pub calls: u64,
    /// That of the first call's error, and only for the key that made that call.
    pub message: Option<String>,
    /// These four are only for a caller who may read entries and parked calls.
    pub last_message: Option<String>,
    pub nearest: Option<Nearest>,
    /// From the nearest.
    pub difference: Option<Box<Excerpts>>,
    /// The request's own entry, where only a sample is missing.
    pub entry_id: Option<Id>,
}

#[derive(Serialize)]
pub struct ScopeError {
    #[serde(flatten)]
    pub error: CallError,
    pub calls: u64,
    /// That of the first call's error, and only for the key that made that call.
    pub message: Option<String>,
}
