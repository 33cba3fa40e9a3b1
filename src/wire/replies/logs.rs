//! Replies from the call log, the ledger and the audit log.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::call::{Id, Time};
use crate::model::{CallOutcome, ProjectId};
use crate::policy::Role;

/// `GET /log`
#[derive(Clone, Serialize, Deserialize)]
pub struct Calls {
    /// Newest first.
    pub calls: Vec<CallRecord>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct CallRecord {
    pub id: Id,
    /// When the call ended.
    pub ts: Time,
    pub project: ProjectId,
    pub outcome: CallOutcome,
    pub latency_ms: f64,
    pub entry_id: Option<Id>,
    /// The parked call that it waited for.
    pub pending_id: Option<Id>,
}

/// `GET /log/stats`, over the calls that the log still holds.
#[derive(Clone, Serialize, Deserialize)]
pub struct CallStats {
    pub total: u64,
    /// The time of the oldest.
    pub since: Option<Time>,
    pub outcomes: BTreeMap<CallOutcome, u64>,
    /// From 0 to 1.
    pub hit_rate: Option<f64>,
    pub latency_ms: Latency,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Latency {
    pub p50: Option<f64>,
    pub p95: Option<f64>,
}

/// `GET /spend`
#[derive(Clone, Serialize, Deserialize)]
pub struct Spend {
    /// Those whose answerer has run, deleted ones too.
    pub projects: Vec<Spending>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Spending {
    pub project: ProjectId,
    /// Different parked calls that the answerer took.
    pub calls: u64,
    /// Processes or webhook requests, reruns included.
    pub runs: u64,
    /// Runs that failed, or whose answer was rejected.
    pub failures: u64,
    pub seconds: f64,
    /// As the answerer reported them.
    pub prompt_tokens: u64,
    pub completion_tokens: u64,
}

/// `GET /audit`
#[derive(Clone, Serialize, Deserialize)]
pub struct AuditEvents {
    /// Newest first, but oldest first with `after_id`.
    pub events: Vec<AuditEvent>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct AuditEvent {
    pub id: Id,
    pub ts: Time,
    pub project: Option<ProjectId>,
    pub principal_kind: String,
    pub principal_id: String,
    /// Such as `entry.update`.
    pub action: String,
    /// The id of the entry, call, token or project. Empty for an event of the whole server.
    pub target: String,
    pub detail: AuditDetail,
}

/// An event has only the fields of its action. This is also how the database stores it.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct AuditDetail {
    /// The names of the settings that changed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub changed: Option<Vec<String>>,
    /// Where the answerer's switch was put.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub enabled: Option<bool>,
    /// Entries that an import added.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub created: Option<u64>,
    /// Entries that an import replaced.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub updated: Option<u64>,
    /// The entry that a parked call's answer went into.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub entry_id: Option<Id>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub version: Option<Version>,
    /// Whether the entry is pinned after the change.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pinned: Option<bool>,
    /// Whether `force` was given.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub forced: Option<bool>,
    /// A new token's role.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub scope: Option<Role>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub policy_digest: Option<String>,
    /// The profile that runs have, or `none`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub confinement: Option<String>,
    /// Whether the command or the URL differs from that of the last start.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub answerer_changed: Option<bool>,
    /// Refused requests, by their error's code.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub counts: Option<BTreeMap<String, u64>>,
    /// Those of them that came with a token of this server, by its id.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tokens: Option<BTreeMap<Id, u64>>,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Version {
    /// After the change.
    OfEntry(i64),
    /// The release that started.
    OfServer(String),
}
