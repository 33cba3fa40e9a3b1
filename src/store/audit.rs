//! The audit log. No statement updates or deletes a row of it. `seq` is given out under the
//! write lock, so it is the order of the commits, whatever the replicas' clocks say.

use super::value::{Filter, Row, params};
use super::{AuditRow, Audited, Db, Result, Tx};
use crate::call::Id;
use crate::model::{Actor, Page, ProjectId};
use crate::wire::replies::AuditEvent;

pub struct AuditFilter<'a> {
    pub project: Option<&'a ProjectId>,
    /// A project's id can be used again, and its new tenant must not see the old one's events.
    pub since_creation: bool,
    pub action: Option<&'a str>,
    pub before: Option<Id>,
    /// A place from [`Db::audit_place`], or 0. With it, the oldest event comes first.
    pub after: Option<i64>,
}

impl Db {
    pub async fn audit_place(&mut self, event: Id) -> Result<Option<i64>> {
        self.scalar("SELECT seq FROM audit WHERE id = $1", params![event])
            .await
    }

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
            .and("seq > ?", filter.after)
            .paged(filter.after.map_or("seq DESC", |_| "seq"), page);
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
        let row = AuditRow::new(who, project, event, self.now());
        self.add_audit_row(row).await
    }

    /// It can be repeated, as after a commit whose reply was lost.
    pub async fn add_audit_row(&mut self, row: AuditRow) -> Result<()> {
        let sql = "INSERT INTO audit (seq, id, ts, project, principal_kind, principal_id, action, \
                   target, detail) \
                   VALUES ((SELECT COALESCE(MAX(seq), 0) + 1 FROM audit), $1, $2, $3, $4, $5, $6, \
                   $7, $8) ON CONFLICT (id) DO NOTHING";
        let mut params = params![row.id, row.ts, row.project, row.who.kind(), row.who.id()];
        params.extend(params![row.action, row.target, row.detail]);
        self.run(sql, params).await?;
        self.log_after_commit(row);
        Ok(())
    }
}
