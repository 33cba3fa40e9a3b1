//! What a transaction has changed, for the caches and for those who wait.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::call::Id;
use crate::model::ProjectId;

/// Told of every committed change, this server's and its replicas'.
pub type Listener = Arc<dyn Fn(&Change) + Send + Sync>;

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Change {
    /// A call was parked, or became free to claim.
    Work,
    /// This parked call was claimed, failed or answered.
    Pending(Id),
    /// What is served under this key, in hex.
    Recording(ProjectId, String),
    /// Anything at all about this project.
    Project(ProjectId),
    Tokens,
    /// Changes may have been missed.
    Everything,
}
