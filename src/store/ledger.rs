//! The ledger: a row for each run of the answerer. No statement deletes one.

use super::value::{Filter, Row, params};
use super::{Db, Result, Tx};
use crate::call::Time;
use crate::model::{Ending, Generation, ProjectId, RunKey, Spent};
use crate::wire::replies::Spending;

pub struct LedgerFilter<'a> {
    pub project: Option<&'a ProjectId>,
    /// By when the call was taken.
    pub since: Option<Time>,
    pub server: Option<Generation>,
}

impl Db {
    /// The totals of each project that has a run.
    pub async fn spending(&mut self, filter: LedgerFilter<'_>) -> Result<Vec<Spending>> {
        let filter = Filter::default()
            .and("project = ?", filter.project)
            .and("taken_at >= ?", filter.since)
            .and("runner = ?", filter.server);
        let sql = format!(
            "SELECT project, COUNT(DISTINCT pending_id), COUNT(*), \
             COUNT(CASE WHEN ending NOT IN ('answered', 'cancelled') THEN 1 END), \
             CAST(SUM(milliseconds) AS BIGINT), CAST(SUM(prompt_tokens) AS BIGINT), \
             CAST(SUM(completion_tokens) AS BIGINT) \
             FROM ledger {} GROUP BY project ORDER BY project",
            filter.clause()
        );
        let read = |row: &mut Row| {
            Ok(Spending {
                project: row.column()?,
                calls: row.column()?,
                runs: row.column()?,
                failures: row.column()?,
                seconds: row.column::<u64>()? as f64 / 1000.0,
                prompt_tokens: row.column()?,
                completion_tokens: row.column()?,
            })
        };
        self.all(&sql, filter.params, read).await
    }
}

/// Both can be repeated, as they are after a commit whose reply was lost.
impl Tx {
    pub async fn open_run(&mut self, run: &RunKey, server: Generation) -> Result<()> {
        let sql = "INSERT INTO ledger (project, taken_at, job, attempt, pending_id, runner) \
                   VALUES ($1, $2, $3, $4, $5, $6) ON CONFLICT DO NOTHING";
        let params = params![
            run.project,
            run.taken_at,
            run.job,
            run.attempt,
            run.call,
            server
        ];
        self.run(sql, params).await.map(drop)
    }

    /// Closes the job's open run, unless that is a later attempt. False if there is none.
    pub async fn close_run(&mut self, spent: &Spent, ending: Ending) -> Result<bool> {
        let Spent { run, time, tokens } = spent;
        let ending = match ending {
            Ending::Answered => "answered",
            Ending::Rejected => "rejected",
            Ending::Failed(failure) => failure.reason.code(),
            Ending::Cancelled => "cancelled",
        };
        let sql = "UPDATE ledger SET ending = $5, milliseconds = $6, prompt_tokens = $7, \
                   completion_tokens = $8 WHERE project = $1 AND taken_at = $2 AND job = $3 \
                   AND attempt <= $4 AND ending IS NULL";
        let milliseconds = time.as_micros().div_ceil(1000) as u64;
        let mut params = params![run.project, run.taken_at, run.job, run.attempt];
        params.extend(params![
            ending,
            milliseconds,
            tokens.prompt,
            tokens.completion
        ]);
        Ok(self.run(sql, params).await? > 0)
    }
}
