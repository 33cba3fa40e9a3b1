//! Replies about the server and its projects.

use serde::{Deserialize, Serialize};

use crate::call::Time;
use crate::model::{ProjectId, Settings};
use crate::policy::{Mode, Role};

/// `GET /status`
#[derive(Clone, Serialize, Deserialize)]
pub struct ServerStatus {
    /// The server's release.
    pub version: String,
    /// The caller's.
    pub role: Role,
    /// The token's project, else `default`.
    pub project: ProjectId,
    pub mode: Mode,
    /// Parked calls in all projects that the caller may see.
    pub pending: u64,
    pub answerer_configured: bool,
    #[serde(default)]
    pub upstream_configured: bool,
}

/// `GET /mode` and `PUT /mode`
#[derive(Clone, Serialize, Deserialize)]
pub struct ProjectMode {
    pub project: ProjectId,
    pub mode: Mode,
}

/// `GET /projects`
#[derive(Clone, Serialize, Deserialize)]
pub struct Projects {
    pub projects: Vec<ProjectSummary>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct ProjectSummary {
    pub id: ProjectId,
    pub name: String,
    pub created_at: Time,
    /// How many entries it has.
    pub entries: u64,
    /// How many of its calls are parked.
    pub pending: u64,
    /// The mode in force, whether or not the project chose it.
    pub mode: Mode,
}

/// Reading, creating or changing one project, or starting a run of it.
#[derive(Clone, Serialize, Deserialize)]
pub struct Project {
    #[serde(flatten)]
    pub summary: ProjectSummary,
    pub settings: Settings,
    /// Calls parked in the current run.
    pub misses: u64,
    pub warnings: Vec<String>,
}

/// `GET /projects/{id}/upstream`, and its reset
#[derive(Clone, Serialize, Deserialize)]
pub struct UpstreamBudget {
    /// Requests since the last reset, failed ones too. In a dry run, also those it would have sent.
    pub calls: u64,
    /// As the upstream reported them. A dry run adds an estimate of its prompts.
    pub tokens: u64,
    pub max_calls: u32,
    pub max_tokens: Option<u64>,
}
