//! The audit log. No statement updates or deletes a row of it.

use serde::Serialize;
use serde_json::{Value, json};

use super::value::{Filter, Row, params};
use super::{Db, Page, ProjectId, Result, Tx};
use crate::call::{Id, Time};
use crate::policy::{Principal, Role};

/// Everything that can be audited. No field can hold a caller's text, so no row holds a prompt or a secret.
pub enum Audited {
    ProjectCreated,
    ProjectDeleted,
    ProjectConfigured { changed: Vec<&'static str> },
    AnswererSwitched { enabled: bool },
    RunStarted,
    Exported,
    Imported { created: u64, updated: u64, forced: bool },
    PendingAnswered { pending: Id, entry: Id },
    EntryCreated(Id),
    EntryUpdated { entry: Id, version: i64, pinned: bool, forced: bool },
    EntryDeleted { entry: Id, forced: bool },
    TokenCreated { token: Id, scope: Role },
    TokenRevoked(Id),
}

impl Audited {
    /// The action, the target where it is not the project, and the detail.
    fn parts(self) -> (&'static str, Option<Id>, Value) {
        match self {
            Self::ProjectCreated => ("project.create", None, json!({})),
            Self::ProjectDeleted => ("project.delete", None, json!({})),
            Self::ProjectConfigured { changed } => ("project.update", None, json!({"changed": changed})),
            Self::AnswererSwitched { enabled } => ("project.answerer", None, json!({"enabled": enabled})),
            Self::RunStarted => ("project.run", None, json!({})),
            Self::Exported => ("project.export", None, json!({})),
            Self::Imported { created, updated, forced } => {
                ("project.import", None, json!({"created": created, "updated": updated, "forced": forced}))
            }
            Self::PendingAnswered { pending, entry } => ("pending.answer", Some(pending), json!({"entry_id": entry})),
            Self::EntryCreated(entry) => ("entry.create", Some(entry), json!({})),
            Self::EntryUpdated { entry, version, pinned, forced } => {
                ("entry.update", Some(entry), json!({"version": version, "pinned": pinned, "forced": forced}))
            }
            Self::EntryDeleted { entry, forced } => ("entry.delete", Some(entry), json!({"forced": forced})),
            Self::TokenCreated { token, scope } => ("token.create", Some(token), json!({"scope": scope})),
            Self::TokenRevoked(token) => ("token.revoke", Some(token), json!({})),
        }
    }
}

#[derive(Serialize)]
pub struct AuditEvent {
    id: Id,
    ts: Time,
    project: Option<ProjectId>,
    principal_kind: String,
    principal_id: String,
    action: String,
    target: String,
    detail: Value,
}

pub struct AuditFilter<'a> {
    pub project: Option<&'a ProjectId>,
    /// A project's id can be used again, and its new tenant must not see the old one's events.
    pub since_creation: bool,
    pub action: Option<&'a str>,
    pub before: Option<Id>,
}

impl Db {
    pub async fn audit_events(&mut self, filter: AuditFilter<'_>, page: Page) -> Result<Vec<AuditEvent>> {
        let since_creation =
            "seq >= (SELECT COALESCE(MAX(seq), 0) FROM audit WHERE project = ? AND action = 'project.create')";
        let (rest, params) = Filter::default()
            .and("project = ?", filter.project)
            .and(since_creation, filter.project.filter(|_| filter.since_creation))
            .and("action = ?", filter.action)
            .and("seq < (SELECT seq FROM audit WHERE id = ?)", filter.before)
            .paged("seq DESC", page);
        let sql =
            format!("SELECT id, ts, project, principal_kind, principal_id, action, target, detail FROM audit {rest}");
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
    pub async fn audit(&mut self, who: &Principal, project: Option<&ProjectId>, event: Audited) -> Result<()> {
        let (action, target, detail) = event.parts();
        let target = target.map(|id| id.to_string()).or(project.map(ProjectId::to_string)).unwrap_or_default();
        let sql = "INSERT INTO audit (seq, id, ts, project, principal_kind, principal_id, action, target, detail) \
                   SELECT COALESCE(MAX(seq), 0) + 1, $1, $2, $3, $4, $5, $6, $7, $8 FROM audit";
        let kind = who.kind.as_str();
        let params = params![Id::new(), Time::now(), project, kind, who.id, action, target, detail.to_string()];
        self.run(sql, params).await.map(drop)
    }
}
