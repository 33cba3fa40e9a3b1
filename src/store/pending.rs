//! Parked calls. `model::Progress` decides how their state changes; this file finds and saves them.

use super::value::{Filter, Row, failure_columns, json, params, stored_by_name};
use super::{Change, Db, Result, StoreError, Tx};
use crate::call::{Api, Id, Key, Request, Time};
use crate::model::{
    Ceiling, Generation, Page, Pending, Progress, ProjectId, Routes, State, Status, Taker,
};

stored_by_name!(Api);
stored_by_name!(Status);

/// The samples that one call parks.
pub struct NewPending<'a> {
    pub project: &'a ProjectId,
    pub api: Api,
    pub key: Key,
    /// Each with the id that it is to have.
    pub samples: &'a [(u32, Id)],
    pub run: i64,
    pub reserved_entry_id: Id,
    pub request: &'a Request,
}

const COLUMNS: &str = "id, project, api, match_key, sample, created_at, reserved_entry_id, \
    last_message, status, entry_id, claimed_by, claimed_until, runner, run, taken_in, attempts, \
    failure_reason, failure_status, failed_in";

fn read(row: &mut Row) -> Result<Pending> {
    Ok(Pending {
        id: row.column()?,
        project: row.column()?,
        api: row.column()?,
        key: row.column()?,
        sample: row.column()?,
        created_at: row.column()?,
        reserved_entry_id: row.column()?,
        last_message: row.json()?,
        progress: Progress {
            state: read_state(row)?,
            run: row.column()?,
            taken_in: row.column()?,
            attempts: row.column()?,
            failure: row.failure()?,
            failed_in: row.column()?,
        },
    })
}

fn read_state(row: &mut Row) -> Result<State> {
    let (status, entry, worker) = (row.column()?, row.nullable()?, row.nullable()?);
    let (until, server) = (row.column()?, row.column::<Generation>()?);
    Ok(match (status, worker) {
        (Status::Answered, _) => State::Answered {
            entry: entry.ok_or(StoreError::Damaged)?,
        },
        (Status::Pending, _) if server > 0 => State::Running { server, until },
        (Status::Pending, Some(worker)) => State::Claimed { worker, until },
        (Status::Pending, None) => State::Waiting,
    })
}

fn filter(project: Option<&ProjectId>, status: Option<Status>) -> Filter {
    Filter::default()
        .and("status = ?", status)
        .and("project = ?", project)
}

/// The calls that nobody has.
fn free(project: Option<&ProjectId>, now: Time) -> Filter {
    filter(project, Some(Status::Pending)).and("claimed_until <= ?", Some(now))
}

/// The calls that [`Progress::take`] accepts while the ceiling has room.
fn open_to(taker: Taker, project: &ProjectId, now: Time) -> Filter {
    let Routes {
        conversations,
        embeddings,
    } = taker.routes;
    free(Some(project), now)
        .and(
            "api = ?",
            conversations.is_none().then_some(Api::Embeddings),
        )
        .and("api <> ?", embeddings.is_none().then_some(Api::Embeddings))
        .and("failed_in < ?", Some(taker.server))
        .and("run >= ?", Some(taker.from_run))
}

impl Db {
    pub async fn pending(&mut self, id: Id) -> Result<Option<Pending>> {
        self.first(
            &format!("SELECT {COLUMNS} FROM pending WHERE id = $1"),
            params![id],
            read,
        )
        .await
    }

    /// Once a call is answered, only its entry keeps the request.
    pub async fn pending_with_request(&mut self, id: Id) -> Result<Option<(Pending, Request)>> {
        let parked = "SELECT request FROM parked_requests \
                      WHERE parked_requests.id = request_id AND status = 'pending'";
        let answered = "SELECT request FROM entries WHERE entries.id = pending.entry_id";
        let sql = format!(
            "SELECT {COLUMNS}, project, COALESCE(({parked}), ({answered})) FROM pending \
             WHERE id = $1"
        );
        let found = self.with_requests(&sql, params![id], u64::MAX, read);
        Ok(found.await?.pop())
    }

    pub async fn request_bytes(&mut self, id: Id) -> Result<u64> {
        let sql = "SELECT request_bytes FROM parked_requests \
                   WHERE id = (SELECT request_id FROM pending WHERE id = $1)";
        Ok(self.scalar(sql, params![id]).await?.unwrap_or(0))
    }

    pub async fn parked_under(&mut self, project: &ProjectId, key: Key) -> Result<Vec<Pending>> {
        // Sorted here, not in SQL, where the order would tempt the planner into the index over the
        // whole queue.
        let sql = format!(
            "SELECT {COLUMNS} FROM pending \
             WHERE project = $1 AND match_key = $2 AND status = 'pending'"
        );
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
        self.all(
            &format!("SELECT {COLUMNS} FROM pending {rest}"),
            params,
            read,
        )
        .await
    }

    pub async fn count_pending(
        &mut self,
        project: Option<&ProjectId>,
        status: Option<Status>,
    ) -> Result<u64> {
        let filter = filter(project, status);
        let sql = format!("SELECT COUNT(*) FROM pending {}", filter.clause());
        Ok(self.scalar(&sql, filter.params).await?.unwrap_or(0))
    }

    /// Calls of the project's current run that wait for this generation's answerer.
    pub async fn count_queued(
        &mut self,
        project: &ProjectId,
        generation: Generation,
    ) -> Result<u64> {
        let sql = "SELECT COUNT(*) FROM pending WHERE status = 'pending' AND project = $1 \
                   AND failed_in < $2 AND claimed_until <= $3 AND run = (SELECT run FROM projects \
                   WHERE id = $1)";
        Ok(self
            .scalar(sql, params![project, generation, self.now()])
            .await?
            .unwrap_or(0))
    }

    /// Calls that the answerer of any server has now.
    pub async fn count_running(&mut self, project: &ProjectId) -> Result<u64> {
        let sql = "SELECT COUNT(*) FROM pending WHERE status = 'pending' AND project = $1 \
                   AND runner > 0 AND claimed_until > $2";
        let counted = self.scalar(sql, params![project, self.now()]).await?;
        Ok(counted.unwrap_or(0))
    }

    /// For an agent or a person, who can make no embeddings.
    pub async fn oldest_free(
        &mut self,
        project: Option<&ProjectId>,
        now: Time,
    ) -> Result<Option<Pending>> {
        self.oldest(free(project, now).and("api <> ?", Some(Api::Embeddings)))
            .await
    }

    /// With `taken_in`, only a call that this run has counted already.
    pub async fn oldest_open_to(
        &mut self,
        taker: Taker,
        project: &ProjectId,
        taken_in: Option<i64>,
        now: Time,
    ) -> Result<Option<Pending>> {
        self.oldest(open_to(taker, project, now).and("taken_in = ?", taken_in))
            .await
    }

    async fn oldest(&mut self, filter: Filter) -> Result<Option<Pending>> {
        let (rest, params) = filter.paged("id", Page::FIRST_ONLY);
        self.first(
            &format!("SELECT {COLUMNS} FROM pending {rest}"),
            params,
            read,
        )
        .await
    }

    /// Where the queue passes the ceiling, when the run may take `most` calls in all. It is one
    /// statement, since taking a call changes both the count and the queue, and must be seen in
    /// both or in neither.
    pub async fn ceiling(
        &mut self,
        taker: Taker,
        project: &ProjectId,
        most: u32,
    ) -> Result<Ceiling> {
        let open = open_to(taker, project, self.now());
        let (open, mut params) = (open.clause(), open.params);
        params.extend(params![project, most]);
        let (project, most) = (params.len() - 1, params.len());
        let project = format!("FROM projects WHERE id = ${project}");
        let room =
            format!("SELECT CASE WHEN taken < ${most} THEN ${most} - taken ELSE 0 END {project}");
        let first = format!(
            "SELECT id FROM pending {open} AND taken_in <> projects.run ORDER BY id LIMIT 1"
        );
        let sql = format!("SELECT run, ({first} OFFSET ({room})) {project}");
        let read = |row: &mut Row| {
            Ok(Ceiling {
                run: row.column()?,
                first_over: row.nullable()?,
            })
        };
        Ok(self.first(&sql, params, read).await?.unwrap_or_default())
    }

    /// The entry that answered a call, where it did not get the id that was reserved for it.
    pub async fn entry_in_place_of(
        &mut self,
        project: &ProjectId,
        reserved: Id,
    ) -> Result<Option<Id>> {
        let sql = "SELECT entry_id FROM pending \
                   WHERE status = 'answered' AND project = $1 AND reserved_entry_id = $2";
        self.scalar(sql, params![project, reserved]).await
    }

    pub async fn next_claim_to_lapse(&mut self, now: Time) -> Result<Option<Time>> {
        self.scalar(
            "SELECT MIN(claimed_until) FROM pending \
             WHERE status = 'pending' AND claimed_until > $1",
            params![now],
        )
        .await
    }
}

impl Tx {
    pub async fn park(&mut self, call: NewPending<'_>) -> Result<()> {
        let (request_id, now) = (Id::new(), self.now());
        let mut request = params![request_id, call.project];
        request.extend(self.keep_request(call.project, call.request).await?);
        let columns = "parked_requests (id, project, request_bytes, request)";
        self.insert(columns, vec![request]).await?;
        let last_message = json(&call.request.last_message())?;
        let row = |(sample, id): &(u32, Id)| {
            let mut row = params![id, call.project, call.key, sample, call.run];
            row.extend(params![Status::Pending, now, call.reserved_entry_id]);
            row.extend(params![request_id, last_message, call.api]);
            row
        };
        // The other columns default to a call that waits and has never been tried.
        let columns = "pending (id, project, match_key, sample, run, status, created_at, \
                       reserved_entry_id, request_id, last_message, api)";
        self.insert(columns, call.samples.iter().map(row).collect())
            .await?;
        self.announce(Change::Work);
        Ok(())
    }

    /// Stores what a transition returned, and tells whoever waits for it.
    pub async fn save_progress(&mut self, id: Id, progress: &Progress) -> Result<()> {
        let Progress {
            state,
            run,
            taken_in,
            attempts,
            failure,
            failed_in,
        } = progress;
        let (holder, until) = state.holder().unzip();
        let server = if let State::Running { server, .. } = state {
            *server
        } else {
            0
        };
        let (reason, status) = failure_columns(*failure);
        // Apart from the rest, since setting these rewrites four indexes even if they stay the same.
        if let Some(entry) = state.entry() {
            self.release_request(id).await?;
            let sql = "UPDATE pending SET status = $2, entry_id = $3 WHERE id = $1";
            self.run(sql, params![id, state.status(), entry]).await?;
        }
        let sql = "UPDATE pending SET claimed_by = $2, claimed_until = $3, runner = $4, run = $5, \
                   taken_in = $6, attempts = $7, failure_reason = $8, failure_status = $9, \
                   failed_in = $10 WHERE id = $1";
        let mut params = params![id, holder, until.unwrap_or(Time(0)), server];
        params.extend(params![run, taken_in, attempts, reason, status, failed_in]);
        self.run(sql, params).await?;
        self.announce(Change::Pending(id));
        if state.entry().is_none() && state.holder_at(self.now()).is_none() {
            self.announce(Change::Work);
        }
        Ok(())
    }

    pub async fn delete_pending(&mut self, id: Id) -> Result<()> {
        self.release_request(id).await?;
        self.run("DELETE FROM pending WHERE id = $1", params![id])
            .await?;
        self.announce(Change::Pending(id));
        self.announce(Change::Work);
        self.ask_for_erasure().await
    }

    /// Deletes a call's request, unless another parked sample shares it.
    async fn release_request(&mut self, id: Id) -> Result<()> {
        let sql = "DELETE FROM parked_requests \
                   WHERE id = (SELECT request_id FROM pending WHERE id = $1) AND NOT EXISTS \
                   (SELECT 1 FROM pending WHERE request_id = parked_requests.id \
                   AND status = 'pending' AND pending.id <> $1) RETURNING project, request";
        self.release_requests(sql, params![id]).await
    }

    pub async fn mark_answered(&mut self, call: &Pending, entry: Id) -> Result<()> {
        match call.progress.answer(entry) {
            Some(answered) => self.save_progress(call.id, &answered).await,
            None => Ok(()),
        }
    }

    /// For a database that has one server at a time: whatever an earlier one ran has ended.
    pub(super) async fn free_running_calls(&mut self) -> Result<()> {
        let sql = format!("SELECT {COLUMNS} FROM pending WHERE status = 'pending' AND runner > 0");
        for call in self.all(&sql, params![], read).await? {
            if let Some(freed) = call.progress.restart() {
                self.save_progress(call.id, &freed).await?;
            }
        }
        Ok(())
    }
}
