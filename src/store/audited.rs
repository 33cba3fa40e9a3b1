//! What can be audited, and its two forms: a row of the database, and a line of the log.

use std::collections::BTreeMap;

use tracing::field::{Value, display};

use crate::call::{Id, Time};
use crate::model::{Actor, ProjectId, SourceKind};
use crate::policy::{Confinement, Digest, Role};
use crate::secret::log::{Loggable, log};
use crate::wire::replies::{AuditDetail, Version};

/// Everything that can be audited. No field can hold a caller's text, so no row holds a prompt or a
/// secret.
pub enum Audited {
    ProjectCreated,
    ProjectDeleted,
    ProjectConfigured {
        changed: Vec<&'static str>,
    },
    Switched {
        source: SourceKind,
        enabled: bool,
    },
    UpstreamReset,
    RunStarted,
    Exported,
    Imported {
        created: u64,
        updated: u64,
        forced: bool,
    },
    PendingAnswered {
        pending: Id,
        entry: Id,
    },
    PendingRetried(Id),
    PendingDeleted(Id),
    EntryCreated(Id),
    EntryUpdated {
        entry: Id,
        version: i64,
        pinned: bool,
        forced: bool,
    },
    EntryDeleted {
        entry: Id,
        forced: bool,
    },
    TokenCreated {
        token: Id,
        scope: Role,
    },
    TokenRevoked(Id),
    ServerStarted {
        policy: Digest,
        confinement: Confinement,
        answerer_changed: bool,
    },
    /// Since the last such event.
    AccessRefused {
        by_reason: BTreeMap<&'static str, u64>,
        by_token: BTreeMap<Id, u64>,
    },
}

impl Audited {
    /// The action, the target where it is not the project, and the detail.
    fn parts(self) -> (&'static str, Option<Id>, AuditDetail) {
        let mut detail = AuditDetail::default();
        let (action, target) = match self {
            Self::ProjectCreated => ("project.create", None),
            Self::ProjectDeleted => ("project.delete", None),
            Self::ProjectConfigured { changed } => {
                detail.changed = Some(changed.into_iter().map(String::from).collect());
                ("project.update", None)
            }
            Self::Switched { source, enabled } => {
                detail.enabled = Some(enabled);
                match source {
                    SourceKind::Answerer => ("project.answerer", None),
                    SourceKind::Upstream => ("project.record_through", None),
                }
            }
            Self::UpstreamReset => ("project.upstream_reset", None),
            Self::RunStarted => ("project.run", None),
            Self::Exported => ("project.export", None),
            Self::Imported {
                created,
                updated,
                forced,
            } => {
                detail.created = Some(created);
                detail.updated = Some(updated);
                detail.forced = Some(forced);
                ("project.import", None)
            }
            Self::PendingAnswered { pending, entry } => {
                detail.entry_id = Some(entry);
                ("pending.answer", Some(pending))
            }
            Self::PendingRetried(pending) => ("pending.retry", Some(pending)),
            Self::PendingDeleted(pending) => ("pending.delete", Some(pending)),
            Self::EntryCreated(entry) => ("entry.create", Some(entry)),
            Self::EntryUpdated {
                entry,
                version,
                pinned,
                forced,
            } => {
                detail.version = Some(Version::OfEntry(version));
                detail.pinned = Some(pinned);
                detail.forced = Some(forced);
                ("entry.update", Some(entry))
            }
            Self::EntryDeleted { entry, forced } => {
                detail.forced = Some(forced);
                ("entry.delete", Some(entry))
            }
            Self::TokenCreated { token, scope } => {
                detail.scope = Some(scope);
                ("token.create", Some(token))
            }
            Self::TokenRevoked(token) => ("token.revoke", Some(token)),
            Self::ServerStarted {
                policy,
                confinement,
                answerer_changed,
            } => {
                detail.version = Some(Version::OfServer(env!("CARGO_PKG_VERSION").into()));
                detail.policy_digest = Some(policy.to_string());
                detail.confinement = Some(confinement.name().into());
                detail.answerer_changed = Some(answerer_changed);
                ("server.start", None)
            }
            Self::AccessRefused {
                by_reason,
                by_token,
            } => {
                let counts = by_reason.into_iter();
                detail.counts = Some(counts.map(|(code, count)| (code.into(), count)).collect());
                detail.tokens = Some(by_token);
                ("access.refused", None)
            }
        };
        (action, target, detail)
    }
}

/// An event as it is written down. Only an [`Audited`] can make one.
#[derive(Clone)]
pub struct AuditRow {
    pub(super) id: Id,
    pub(super) ts: Time,
    pub(super) project: Option<ProjectId>,
    pub(super) who: Actor,
    pub(super) action: &'static str,
    pub(super) target: String,
    /// As JSON.
    pub(super) detail: String,
}

/// Text of an [`AuditRow`], and so none of a caller's.
struct OwnText<'a>(&'a str);

impl Loggable for OwnText<'_> {
    fn field(&self) -> impl Value {
        display(self.0)
    }
}

impl AuditRow {
    pub fn new(who: Actor, project: Option<&ProjectId>, event: Audited, ts: Time) -> Self {
        let (action, target, detail) = event.parts();
        let target = target.map(|id| id.to_string());
        Self {
            id: Id::new(),
            ts,
            project: project.cloned(),
            who,
            action,
            target: target
                .or(project.map(ProjectId::to_string))
                .unwrap_or_default(),
            detail: serde_json::json!(detail).to_string(),
        }
    }

    /// `stored` is false for an event that the database could not take yet.
    pub fn log(&self, stored: bool) {
        let principal = self.who.id();
        log!(
            INFO,
            "audit",
            id = self.id,
            action = self.action,
            principal_kind = self.who.kind(),
            principal_id = OwnText(&principal),
            project = self.project,
            target = Some(OwnText(&self.target)).filter(|target| !target.0.is_empty()),
            detail = OwnText(&self.detail),
            stored = (!stored).then_some(false),
        );
    }
}
