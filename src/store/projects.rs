//! Projects, and the run that each is in.

use super::value::{Filter, Row, failure_columns, json, params, stored_as};
use super::{Change, Db, Result, Tx};
use crate::model::{Breaker, Page, ProjectId, Settings, StoredProject, UpstreamUse};

stored_as!(Text(String): ProjectId, ProjectId::to_string, |text| ProjectId::parse(&text));

const SELECT: &str = "SELECT id, name, created_at, run, misses, carried, taken, failures, \
    failure_reason, failure_status, resumes_at, upstream_calls, upstream_tokens, dry_calls, \
    dry_tokens, chose_params, settings FROM projects";

fn read(row: &mut Row) -> Result<StoredProject> {
    Ok(StoredProject {
        id: row.column()?,
        name: row.json()?,
        created_at: row.column()?,
        run: row.column()?,
        misses: row.column()?,
        carried: row.column()?,
        taken: row.column()?,
        breaker: Breaker {
            failures: row.column()?,
            last: row.failure()?,
            resumes_at: row.column()?,
        },
        upstream: UpstreamUse {
            calls: row.column()?,
            tokens: row.column()?,
        },
        dry_run: UpstreamUse {
            calls: row.column()?,
            tokens: row.column()?,
        },
        chose_params: row.column()?,
        settings: row.column()?,
    })
}

impl Db {
    pub async fn project(&mut self, id: &ProjectId) -> Result<Option<StoredProject>> {
        self.first(&format!("{SELECT} WHERE id = $1"), params![id], read)
            .await
    }

    pub async fn projects(
        &mut self,
        only: Option<&ProjectId>,
        page: Page,
    ) -> Result<Vec<StoredProject>> {
        let (rest, params) = Filter::default().and("id = ?", only).paged("id", page);
        self.all(&format!("{SELECT} {rest}"), params, read).await
    }

    pub async fn projects_with_parked_calls(&mut self) -> Result<Vec<StoredProject>> {
        let parked =
            "SELECT 1 FROM pending WHERE status = 'pending' AND project = projects.id LIMIT 1";
        self.all(&format!("{SELECT} WHERE ({parked}) = 1"), params![], read)
            .await
    }
}

impl Tx {
    /// False when the id is taken.
    pub async fn create_project(
        &mut self,
        id: &ProjectId,
        name: &str,
        settings: &Settings,
    ) -> Result<bool> {
        let sql = "INSERT INTO projects (id, name, created_at, run, misses, settings) \
                   VALUES ($1, $2, $3, 1, 0, $4) ON CONFLICT (id) DO NOTHING";
        let params = params![id, json(name)?, self.now(), json(settings)?];
        Ok(self.run(sql, params).await? == 1)
    }

    pub async fn update_project(
        &mut self,
        id: &ProjectId,
        name: &str,
        settings: &Settings,
    ) -> Result<()> {
        self.announce(Change::Project(id.clone()));
        let sql = "UPDATE projects SET name = $2, settings = $3 WHERE id = $1";
        self.run(sql, params![id, json(name)?, json(settings)?])
            .await
            .map(drop)
    }

    /// Its entries, parked calls and tokens go with it. Its audit events and its ledger stay.
    pub async fn delete_project(&mut self, id: &ProjectId) -> Result<()> {
        self.announce(Change::Project(id.clone()));
        self.announce(Change::Tokens);
        self.ask_for_erasure().await?;
        self.run("DELETE FROM calls WHERE project = $1", params![id])
            .await?;
        self.run("DELETE FROM projects WHERE id = $1", params![id])
            .await
            .map(drop)
    }

    pub async fn start_run(&mut self, id: &ProjectId) -> Result<()> {
        self.announce(Change::Project(id.clone()));
        let sql = "UPDATE projects SET run = run + 1, misses = 0, taken = 0, carried = \
                   (SELECT COUNT(*) FROM pending WHERE status = 'pending' AND project = $1) \
                   WHERE id = $1";
        self.run(sql, params![id]).await?;
        self.save_breaker(id, Breaker::CLEAR, false).await?;
        self.reset_sample_counts(id).await
    }

    /// `moves_pause` wakes the callers who wait, since a pause has begun or ended.
    pub async fn save_breaker(
        &mut self,
        id: &ProjectId,
        breaker: Breaker,
        moves_pause: bool,
    ) -> Result<()> {
        self.announce(if moves_pause {
            Change::Project(id.clone())
        } else {
            Change::Work
        });
        let sql = "UPDATE projects SET failures = $2, failure_reason = $3, failure_status = $4, \
                   resumes_at = $5 WHERE id = $1";
        let (reason, status) = failure_columns(breaker.last);
        let params = params![id, breaker.failures, reason, status, breaker.resumes_at];
        self.run(sql, params).await.map(drop)
    }

    pub async fn set_chose_params(&mut self, id: &ProjectId, chose: bool) -> Result<()> {
        self.run(
            "UPDATE projects SET chose_params = $2 WHERE id = $1",
            params![id, chose],
        )
        .await
        .map(drop)
    }

    /// `is_last` wakes the callers who still wait, since the ceiling now refuses their calls.
    pub async fn count_taken(&mut self, id: &ProjectId, is_last: bool) -> Result<()> {
        if is_last {
            self.announce(Change::Project(id.clone()));
        }
        self.run(
            "UPDATE projects SET taken = taken + 1 WHERE id = $1",
            params![id],
        )
        .await
        .map(drop)
    }

    pub async fn count_misses(&mut self, id: &ProjectId, more: u64) -> Result<()> {
        self.run(
            "UPDATE projects SET misses = misses + $2 WHERE id = $1",
            params![id, more],
        )
        .await
        .map(drop)
    }
}
