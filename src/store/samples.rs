//! Which samples of a request this run has delivered in each scope, and which ones live callers are
//! waiting for. The table `holds` has those reservations.

use std::collections::HashMap;

use super::value::{PARAMS_PER_STATEMENT, Param, Row, ToParam, params, placeholders};
use super::{Db, Result, Tx};
use crate::call::{Id, Key, Time};
use crate::model::{ProjectId, ScopeId};

/// What samples are counted under.
#[derive(Clone)]
pub struct Counter {
    pub project: ProjectId,
    pub scope: Option<ScopeId>,
    pub key: Key,
}

impl Counter {
    /// `project, scope, match_key`, and then these.
    fn and(&self, more: Vec<Param>) -> Vec<Param> {
        let scope = self.scope.map(ScopeId::hex).unwrap_or_default();
        let mut all = params![self.project, scope, self.key];
        all.extend(more);
        all
    }
}

impl Db {
    /// Deliveries plus reservations, by sample.
    pub async fn samples_taken(&mut self, counter: &Counter) -> Result<HashMap<u32, u64>> {
        let sql = "SELECT sample, delivered FROM sample_counts \
                   WHERE project = $1 AND scope = $2 AND match_key = $3 \
                   UNION ALL SELECT sample, COUNT(*) FROM holds \
                   WHERE project = $1 AND scope = $2 AND match_key = $3 AND expires_at > $4 \
                   GROUP BY sample";
        let read = |row: &mut Row| Ok((row.column::<u32>()?, row.column::<u64>()?));
        let mut taken = HashMap::new();
        for (sample, count) in self
            .all(sql, counter.and(params![self.now()]), read)
            .await?
        {
            *taken.entry(sample).or_default() += count;
        }
        Ok(taken)
    }

    /// The rows that the project's scopes have among them.
    pub async fn scoped_counts(&mut self, project: &ProjectId) -> Result<u64> {
        let sql = "SELECT scoped_counts FROM projects WHERE id = $1";
        Ok(self.scalar(sql, params![project]).await?.unwrap_or(0))
    }
}

impl Tx {
    pub async fn count_delivery(&mut self, counter: &Counter, sample: u32) -> Result<()> {
        let sql = "INSERT INTO sample_counts (project, scope, match_key, sample, delivered) \
                   VALUES ($1, $2, $3, $4, 1) ON CONFLICT (project, scope, match_key, sample) \
                   DO UPDATE SET delivered = sample_counts.delivered + 1 RETURNING delivered";
        let delivered = self.all(sql, counter.and(params![sample]), Row::column::<u64>);
        if delivered.await? == [1] && counter.scope.is_some() {
            let sql = "UPDATE projects SET scoped_counts = scoped_counts + 1 WHERE id = $1";
            self.run(sql, params![counter.project]).await?;
        }
        Ok(())
    }

    pub async fn reserve(
        &mut self,
        id: Id,
        counter: &Counter,
        samples: &[u32],
        until: Time,
    ) -> Result<()> {
        let row = |sample| counter.and(params![id, sample, until]);
        let columns = "holds (project, scope, match_key, id, sample, expires_at)";
        self.insert(columns, samples.iter().map(row).collect())
            .await
    }

    pub async fn renew_reservations(&mut self, ids: &[Id], until: Time) -> Result<()> {
        for ids in ids.chunks(PARAMS_PER_STATEMENT) {
            let sql = format!(
                "UPDATE holds SET expires_at = $1 WHERE id IN ({})",
                placeholders(2, ids.len())
            );
            self.run(
                &sql,
                [until.param()]
                    .into_iter()
                    .chain(ids.iter().map(Id::param))
                    .collect(),
            )
            .await?;
        }
        Ok(())
    }

    /// Returns the samples that were reserved: none, if their counters were reset since.
    pub async fn end_reservation(&mut self, id: Id) -> Result<Vec<u32>> {
        self.all(
            "DELETE FROM holds WHERE id = $1 RETURNING sample",
            params![id],
            Row::column,
        )
        .await
    }

    /// Forgets the rounds, so that a sample added now is not served once for each of them.
    pub async fn level_sample_counts(&mut self, project: &ProjectId) -> Result<()> {
        self.run(
            "UPDATE sample_counts SET delivered = 1 WHERE project = $1",
            params![project],
        )
        .await
        .map(drop)
    }

    pub async fn reset_sample_counts(&mut self, project: &ProjectId) -> Result<()> {
        self.run(
            "DELETE FROM sample_counts WHERE project = $1",
            params![project],
        )
        .await?;
        let sql = "UPDATE projects SET scoped_counts = 0 WHERE id = $1";
        self.run(sql, params![project]).await?;
        self.run("DELETE FROM holds WHERE project = $1", params![project])
            .await
            .map(drop)
    }

    pub async fn reset_scope(&mut self, project: &ProjectId, scope: ScopeId) -> Result<()> {
        let sql = "DELETE FROM holds WHERE project = $1 AND scope = $2";
        self.run(sql, params![project, scope.hex()]).await?;
        let sql = "DELETE FROM sample_counts WHERE project = $1 AND scope = $2";
        let freed = self.run(sql, params![project, scope.hex()]).await?;
        if freed > 0 {
            let sql = "UPDATE projects SET scoped_counts = scoped_counts - $2 WHERE id = $1";
            self.run(sql, params![project, freed]).await?;
        }
        Ok(())
    }
}
