//! Which samples of a request this run has delivered, and which ones live callers are waiting for.
//! The table `holds` has those reservations.

use std::collections::HashMap;

use super::connection::PARAMS_PER_STATEMENT;
use super::value::{Row, ToParam, params, placeholders};
use super::{Db, Result, Tx};
use crate::call::{Id, Key, Time};
use crate::model::ProjectId;

impl Db {
    /// Deliveries plus reservations, by sample.
    pub async fn samples_taken(
        &mut self,
        project: &ProjectId,
        key: Key,
    ) -> Result<HashMap<u32, u64>> {
        let sql = "SELECT sample, delivered FROM deliveries WHERE project = $1 AND match_key = $2 \
                   UNION ALL SELECT sample, COUNT(*) FROM holds \
                   WHERE project = $1 AND match_key = $2 AND expires_at > $3 GROUP BY sample";
        let read = |row: &mut Row| Ok((row.column::<u32>()?, row.column::<u64>()?));
        let mut taken = HashMap::new();
        for (sample, count) in self
            .all(sql, params![project, key, self.now()], read)
            .await?
        {
            *taken.entry(sample).or_default() += count;
        }
        Ok(taken)
    }
}

impl Tx {
    pub async fn count_delivery(
        &mut self,
        project: &ProjectId,
        key: Key,
        sample: u32,
    ) -> Result<()> {
        let sql = "INSERT INTO deliveries (project, match_key, sample, delivered) \
                   VALUES ($1, $2, $3, 1) ON CONFLICT (project, match_key, sample) \
                   DO UPDATE SET delivered = deliveries.delivered + 1";
        self.run(sql, params![project, key, sample]).await.map(drop)
    }

    pub async fn reserve(
        &mut self,
        id: Id,
        project: &ProjectId,
        key: Key,
        samples: &[u32],
        until: Time,
    ) -> Result<()> {
        let rows = samples
            .iter()
            .map(|sample| params![id, sample, project, key, until])
            .collect();
        self.insert("holds (id, sample, project, match_key, expires_at)", rows)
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

    /// Returns the samples that were reserved: none, if a new run has begun since.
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
            "UPDATE deliveries SET delivered = 1 WHERE project = $1",
            params![project],
        )
        .await
        .map(drop)
    }

    pub async fn reset_sample_counts(&mut self, project: &ProjectId) -> Result<()> {
        self.run(
            "DELETE FROM deliveries WHERE project = $1",
            params![project],
        )
        .await?;
        self.run("DELETE FROM holds WHERE project = $1", params![project])
            .await
            .map(drop)
    }
}
