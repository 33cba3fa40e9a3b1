//! The call log and hit counts: the only things that are written in batches.

use std::collections::BTreeMap;

use super::value::{Filter, PARAMS_PER_STATEMENT, Row, ToParam, params, placeholders, stored_as};
use super::{Db, Result, Tx};
use crate::call::{Id, Time};
use crate::model::{CallOutcome, Page, ProjectId};

pub const CALLS_KEPT: usize = 10_000;

stored_as!(
    Text(String): CallOutcome,
    |outcome| outcome.as_str().into(),
    |name| CallOutcome::ALL.into_iter().find(|outcome| outcome.as_str() == name)
);

pub struct LoggedCall {
    pub ts: Time,
    pub project: ProjectId,
    pub outcome: CallOutcome,
    pub latency_us: u64,
    pub entry_id: Option<Id>,
    pub pending_id: Option<Id>,
}

pub struct CallFilter<'a> {
    pub project: Option<&'a ProjectId>,
    pub outcome: Option<CallOutcome>,
}

impl Db {
    /// Newest first.
    pub async fn calls(
        &mut self,
        filter: CallFilter<'_>,
        page: Page,
    ) -> Result<Vec<(Id, LoggedCall)>> {
        // The join hides calls that were still unwritten when their project was deleted.
        let (rest, params) = Filter::default()
            .and("project = ?", filter.project)
            .and("outcome = ?", filter.outcome)
            .paged("calls.id DESC", page);
        let sql = format!(
            "SELECT calls.id, ts, project, outcome, latency_us, entry_id, pending_id \
             FROM calls JOIN projects ON projects.id = project AND ts >= created_at {rest}"
        );
        let read = |row: &mut Row| {
            let (id, ts, project, outcome) =
                (row.column()?, row.column()?, row.column()?, row.column()?);
            let (latency_us, entry_id, pending_id) =
                (row.column()?, row.nullable()?, row.nullable()?);
            Ok((
                id,
                LoggedCall {
                    ts,
                    project,
                    outcome,
                    latency_us,
                    entry_id,
                    pending_id,
                },
            ))
        };
        self.all(&sql, params, read).await
    }
}

impl Tx {
    pub async fn log_calls(&mut self, calls: &[LoggedCall]) -> Result<()> {
        let row = |it: &LoggedCall| {
            params![
                Id::new(),
                it.ts,
                it.project,
                it.outcome,
                it.latency_us,
                it.entry_id,
                it.pending_id
            ]
        };
        for calls in calls.chunks(PARAMS_PER_STATEMENT / 7) {
            let columns = "calls (id, ts, project, outcome, latency_us, entry_id, pending_id)";
            self.insert(columns, calls.iter().map(row).collect())
                .await?;
        }
        let sql = "DELETE FROM calls WHERE id <= (SELECT id FROM calls \
                   ORDER BY id DESC LIMIT 1 OFFSET $1)";
        self.run(sql, params![CALLS_KEPT as u64]).await.map(drop)
    }

    pub async fn count_hits(&mut self, hits: impl Iterator<Item = (&Id, &u64)>) -> Result<()> {
        let mut entries_by_count: BTreeMap<u64, Vec<Id>> = BTreeMap::new();
        hits.for_each(|(entry, count)| entries_by_count.entry(*count).or_default().push(*entry));
        for (count, mut entries) in entries_by_count {
            entries.sort_unstable();
            for entries in entries.chunks(PARAMS_PER_STATEMENT) {
                let ids = placeholders(2, entries.len());
                let sql =
                    format!("UPDATE hits SET hit_count = hit_count + $1 WHERE entry_id IN ({ids})");
                self.run(
                    &sql,
                    [count.param()]
                        .into_iter()
                        .chain(entries.iter().map(Id::param))
                        .collect(),
                )
                .await?;
            }
        }
        Ok(())
    }
}
