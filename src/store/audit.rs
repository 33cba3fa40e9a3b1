//! The audit log. No statement updates or deletes a row of it.

use super::value::{Filter, Row, json, params};
use super::{Db, Result, Tx};
use crate::call::Id;
use crate::model::{Actor, Page, ProjectId};
use crate::policy::Role;
use crate::wire::replies::{AuditDetail, AuditEvent};

/// Everything that can be audited. No field can hold a caller's text, so no row holds a prompt or a
/// secret.
pub enum Audited {
    ProjectCreated,
    ProjectDeleted,
    ProjectConfigured {
        changed: Vec<&'static str>,
    },
    AnswererSwitched {
        enabled: bool,
    },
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
            Self::AnswererSwitched { enabled } => {
                detail.enabled = Some(enabled);
                ("project.answerer", None)
            }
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
            Self::EntryCreated(entry) => ("entry.create", Some(entry)),
            Self::EntryUpdated {
                entry,
                version,
                pinned,
                forced,
            } => {
                detail.version = Some(version);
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
        };
        (action, target, detail)
    }
}

pub struct AuditFilter<'a> {
    pub project: Option<&'a ProjectId>,
    /// A project's id can be used again, and its new tenant must not see the old one's events.
    pub since_creation: bool,
    pub action: Option<&'a str>,
    pub before: Option<Id>,
}

impl Db {
    pub async fn audit_events(
        &mut self,
        filter: AuditFilter<'_>,
        page: Page,
    ) -> Result<Vec<AuditEvent>> {
        let since_creation = "seq >= (SELECT COALESCE(MAX(seq), 0) FROM audit \
            WHERE project = ? AND action = 'project.create')";
        let (rest, params) = Filter::default()
            .and("project = ?", filter.project)
            .and(
                since_creation,
                filter.project.filter(|_| filter.since_creation),
            )
            .and("action = ?", filter.action)
            .and("seq < (SELECT seq FROM audit WHERE id = ?)", filter.before)
            .paged("seq DESC", page);
        let sql = format!(
            "SELECT id, ts, project, principal_kind, principal_id, action, target, detail \
             FROM audit {rest}"
        );
        let read = |row: &mut Row| {
            Ok(AuditEvent {
                id: row.column()?,
                ts: row.column()?,
                project: row.nullable()?,
                principal_kind: row.column()?,
                principal_id: row.column()?,
                action: row.column()?,
                target: row.column()?,
                detail: row.json()?,
            })
        };
        self.all(&sql, params, read).await
    }
}

impl Tx {
    pub async fn audit(
        &mut self,
        who: Actor,
        project: Option<&ProjectId>,
        event: Audited,
    ) -> Result<()> {
        let (action, target, detail) = event.parts();
        let target = target
            .map(|id| id.to_string())
            .or(project.map(ProjectId::to_string))
            .unwrap_or_default();
        let sql = "INSERT INTO audit (seq, id, ts, project, principal_kind, principal_id, action, \
                   target, detail) \
                   SELECT COALESCE(MAX(seq), 0) + 1, $1, $2, $3, $4, $5, $6, $7, $8 FROM audit";
        let params = params![
            Id::new(),
            self.now(),
            project,
            who.kind(),
            who.id(),
            action,
            target,
            json(&detail)?
        ];
        self.run(sql, params).await.map(drop)
    }
}
