//! Parked calls and the claims on them.

use serde::{Deserialize, Serialize};

use super::value::{Filter, Row, json, params, stored_as, stored_by_name};
use super::{Change, Db, Page, ProjectId, Result, Tx};
use crate::call::{Id, Key, Request, Time};
use crate::runner::{Failure, Reason};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    Pending,
    Answered,
}
stored_by_name!(Status);
stored_as!(Text(String): Reason, |reason| reason.code().into(), |code| Reason::from_code(&code));

pub struct Pending {
    pub id: Id,
    pub project: ProjectId,
    pub key: Key,
    pub sample: u32,
    pub run: i64,
    pub status: Status,
    pub created_at: Time,
    /// The id that the entry will have, which a held stream announces before there is an answer.
    pub reserved_entry_id: Id,
    pub entry_id: Option<Id>,
    pub claimed_by: Option<String>,
    pub claimed_until: Time,
    /// The generation of the server whose answerer holds the claim, else 0.
    pub runner: i64,
    pub attempts: u32,
    /// Servers up to this generation do not try again.
    pub failed_in: i64,
    /// The last run in which the answerer took it, else 0.
    pub taken_in: i64,
    pub failure: Option<Failure>,
    pub last_message: String,
}

pub struct NewPending<'a> {
    pub project: &'a ProjectId,
    pub key: Key,
    pub sample: u32,
    pub run: i64,
    pub reserved_entry_id: Id,
    pub request: &'a Request,
}

pub enum Claimant<'a> {
    Worker {
        name: &'a str,
        project: Option<&'a ProjectId>,
    },
    /// With `only_taken_in`, the ceiling is reached, and only a call that this run has counted may be tried again.
    Answerer {
        eligible: Eligible<'a>,
        only_taken_in: Option<i64>,
    },
}

/// The calls that this server's answerer may take.
#[derive(Clone, Copy)]
pub struct Eligible<'a> {
    pub generation: i64,
    pub project: &'a ProjectId,
    pub from_run: i64,
}

impl Eligible<'_> {
    fn filter(self, now: Time) -> Filter {
        let untried = free(now).and("project = ?", Some(self.project)).and("failed_in < ?", Some(self.generation));
        untried.and("run >= ?", Some(self.from_run))
    }
}

fn free(now: Time) -> Filter {
    Filter::default().and("status = ?", Some(Status::Pending)).and("claimed_until <= ?", Some(now))
}

const COLUMNS: &str = "id, project, match_key, sample, run, status, created_at, reserved_entry_id, entry_id, \
                       claimed_by, claimed_until, runner, attempts, failed_in, taken_in, failure_reason, \
                       failure_status, last_message";
const UNCLAIMED: &str = "claimed_by = NULL, claimed_until = 0, runner = 0";
const OURS: &str = "id = $1 AND status = 'pending' AND runner = $2";

fn read(row: &mut Row) -> Result<Pending> {
    Ok(Pending {
        id: row.column()?,
        project: row.column()?,
        key: row.column()?,
        sample: row.column()?,
        run: row.column()?,
        status: row.column()?,
        created_at: row.column()?,
        reserved_entry_id: row.column()?,
        entry_id: row.nullable()?,
        claimed_by: row.nullable()?,
        claimed_until: row.column()?,
        runner: row.column()?,
        attempts: row.column()?,
        failed_in: row.column()?,
        taken_in: row.column()?,
        failure: match (row.nullable()?, row.nullable()?) {
            (Some(reason), status) => Some(Failure { reason, status }),
            (None, _) => None,
        },
        last_message: row.json()?,
    })
}

fn filter(project: Option<&ProjectId>, status: Option<Status>) -> Filter {
    Filter::default().and("status = ?", status).and("project = ?", project)
}

impl Db {
    pub async fn pending(&mut self, id: Id) -> Result<Option<Pending>> {
        self.first(&format!("SELECT {COLUMNS} FROM pending WHERE id = $1"), params![id], read).await
    }

    /// Once a call is answered, only its entry keeps the request.
    pub async fn pending_with_request(&mut self, id: Id) -> Result<Option<(Pending, Request)>> {
        let parked = "SELECT request FROM pending_requests WHERE pending_id = $1";
        let answered = "SELECT request FROM entries WHERE entries.id = pending.entry_id";
        let sql = format!("SELECT {COLUMNS}, COALESCE(({parked}), ({answered})) FROM pending WHERE id = $1");
        self.first(&sql, params![id], |row| Ok((read(row)?, row.request()?))).await
    }

    pub async fn parked_under(&mut self, project: &ProjectId, key: Key) -> Result<Vec<Pending>> {
        // Sorted here, not in SQL, where the order would tempt the planner into the index over the whole queue.
        let sql = format!("SELECT {COLUMNS} FROM pending WHERE project = $1 AND match_key = $2 AND status = 'pending'");
        let mut rows = self.all(&sql, params![project, key], read).await?;
        rows.sort_unstable_by_key(|row| row.id);
        Ok(rows)
    }

    pub async fn pending_rows(
        &mut self,
        project: Option<&ProjectId>,
        status: Option<Status>,
        page: Page,
    ) -> Result<Vec<Pending>> {
        let (rest, params) = filter(project, status).paged("id", page);
        self.all(&format!("SELECT {COLUMNS} FROM pending {rest}"), params, read).await
    }

    pub async fn count_pending(&mut self, project: Option<&ProjectId>, status: Option<Status>) -> Result<u64> {
        let filter = filter(project, status);
        let sql = format!("SELECT COUNT(*) FROM pending {}", filter.clause());
        Ok(self.scalar(&sql, filter.params).await?.unwrap_or(0))
    }

    /// Calls of the project's current run that wait for this generation's answerer.
    pub async fn count_queued(&mut self, project: &ProjectId, generation: i64) -> Result<u64> {
        let sql = "SELECT COUNT(*) FROM pending WHERE status = 'pending' AND project = $1 AND failed_in < $2 \
                   AND claimed_until <= $3 AND run = (SELECT run FROM projects WHERE id = $1)";
        Ok(self.scalar(sql, params![project, generation, Time::now()]).await?.unwrap_or(0))
    }

    /// The project's run, and the first call in the queue for which it has no room when it may take `most` in all.
    /// One statement, since a claim changes both the count and the queue, and must be seen in both or in neither.
    pub async fn first_beyond(&mut self, eligible: Eligible<'_>, most: u32) -> Result<Option<(i64, Option<Id>)>> {
        let free = eligible.filter(Time::now());
        let (free, mut params) = (free.clause(), free.params);
        params.extend(params![eligible.project, most]);
        let (project, most) = (params.len() - 1, params.len());
        let project = format!("FROM projects WHERE id = ${project}");
        let room = format!("SELECT CASE WHEN taken < ${most} THEN ${most} - taken ELSE 0 END {project}");
        let first = format!("SELECT id FROM pending {free} AND taken_in <> projects.run ORDER BY id LIMIT 1");
        let sql = format!("SELECT run, ({first} OFFSET ({room})) {project}");
        self.first(&sql, params, |row| Ok((row.column()?, row.nullable()?))).await
    }

    /// The entry that answered a call, where it did not get the id that was reserved for it.
    pub async fn entry_in_place_of(&mut self, project: &ProjectId, reserved: Id) -> Result<Option<Id>> {
        let sql = "SELECT entry_id FROM pending WHERE status = 'answered' AND project = $1 AND reserved_entry_id = $2";
        self.scalar(sql, params![project, reserved]).await
    }

    pub async fn next_claim_to_lapse(&mut self, now: Time) -> Result<Option<Time>> {
        self.scalar(
            "SELECT MIN(claimed_until) FROM pending WHERE status = 'pending' AND claimed_until > $1",
            params![now],
        )
        .await
    }
}

impl Tx {
    pub async fn park(&mut self, call: NewPending<'_>) -> Result<Id> {
        let id = Id::new();
        let sql = "INSERT INTO pending (id, project, match_key, sample, run, status, created_at, reserved_entry_id, \
                   last_message) VALUES ($1, $2, $3, $4, $5, 'pending', $6, $7, $8)";
        let mut params = params![id, call.project, call.key, call.sample, call.run, Time::now()];
        params.extend(params![call.reserved_entry_id, json(&call.request.last_message())?]);
        self.run(sql, params).await?;
        self.insert("pending_requests (pending_id, request)", vec![params![id, json(call.request)?]]).await?;
        self.announce(Change::Work);
        Ok(id)
    }

    pub async fn move_to_run(&mut self, id: Id, run: i64) -> Result<()> {
        self.announce(Change::Work);
        self.run("UPDATE pending SET run = $2 WHERE id = $1", params![id, run]).await.map(drop)
    }

    /// Claims the oldest call that nobody holds.
    pub async fn claim(&mut self, claimant: Claimant<'_>, now: Time, until: Time) -> Result<Option<Pending>> {
        let (name, runner, free, started) = match claimant {
            Claimant::Worker { name, project } => (name, 0, free(now).and("project = ?", project), ""),
            Claimant::Answerer { eligible, only_taken_in } => {
                let started = ", attempts = 1, failure_reason = NULL, failure_status = NULL";
                ("answerer", eligible.generation, eligible.filter(now).and("taken_in = ?", only_taken_in), started)
            }
        };
        let (oldest, mut params) = free.paged("id", Page { limit: 1, offset: 0 });
        let at = params.len();
        params.extend(params![name, until, runner]);
        let claim = format!("claimed_by = ${}, claimed_until = ${}, runner = ${}{started}", at + 1, at + 2, at + 3);
        let sql =
            format!("UPDATE pending SET {claim} WHERE id = (SELECT id FROM pending {oldest}) RETURNING {COLUMNS}");
        let claimed = self.first(&sql, params, read).await?;
        if let Some(pending) = &claimed {
            self.announce(Change::Pending(pending.id));
        }
        Ok(claimed)
    }

    /// Counts a call towards the ceiling of the project's run. `is_last` tells the callers who still wait.
    pub async fn count_taken(&mut self, call: &Pending, run: i64, is_last: bool) -> Result<()> {
        if is_last {
            self.announce(Change::Project(call.project.clone()));
        }
        self.run("UPDATE pending SET taken_in = $2 WHERE id = $1", params![call.id, run]).await?;
        self.run("UPDATE projects SET taken = taken + 1 WHERE id = $1", params![call.project]).await.map(drop)
    }

    /// False when the claim is no longer this server's.
    pub async fn renew_for_attempt(&mut self, id: Id, generation: i64, attempt: u32, until: Time) -> Result<bool> {
        let sql = format!("UPDATE pending SET attempts = $3, claimed_until = $4 WHERE {OURS}");
        Ok(self.run(&sql, params![id, generation, attempt, until]).await? == 1)
    }

    pub async fn release(&mut self, id: Id, generation: i64) -> Result<()> {
        self.announce(Change::Pending(id));
        self.announce(Change::Work);
        self.run(&format!("UPDATE pending SET {UNCLAIMED} WHERE {OURS}"), params![id, generation]).await.map(drop)
    }

    pub async fn record_failure(&mut self, id: Id, generation: i64, failure: Failure) -> Result<()> {
        let sql = "UPDATE pending SET failed_in = (SELECT value FROM meta WHERE name = 'generation'), \
                   failure_reason = $2, failure_status = $3 WHERE id = $1 AND status = 'pending'";
        self.run(sql, params![id, failure.reason, failure.status]).await?;
        self.release(id, generation).await
    }

    pub async fn mark_answered(&mut self, id: Id, entry: Id) -> Result<()> {
        self.announce(Change::Pending(id));
        let sql = format!("UPDATE pending SET status = 'answered', entry_id = $2, {UNCLAIMED} WHERE id = $1");
        self.run(&sql, params![id, entry]).await?;
        self.run("DELETE FROM pending_requests WHERE pending_id = $1", params![id]).await.map(drop)
    }
}
