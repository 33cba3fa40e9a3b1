//! Entries by the page and by the batch, for export and import.

use super::requests::{Storable, WALK_BYTES};
use super::value::{Filter, PARAMS_PER_STATEMENT, Row, json, one_of, params};
use super::{Db, Result, Tx};
use crate::call::Id;
use crate::model::{Entry, Page, ProjectId, Recording};

pub const IDS_PER_LOOKUP: usize = PARAMS_PER_STATEMENT;

impl Db {
    pub async fn has_entries(&mut self, project: &ProjectId) -> Result<bool> {
        let first = self
            .scalar::<Id>(
                "SELECT id FROM entries WHERE project = $1 LIMIT 1",
                params![project],
            )
            .await?;
        Ok(first.is_some())
    }

    /// The next few of those with these ids, of any project.
    pub async fn entries_among(&mut self, ids: &[Id], after: Option<Id>) -> Result<Vec<Entry>> {
        let filter = Filter::among("e.id", ids).and("e.id > ?", after);
        self.page_of_entries(filter, Page::EVERYTHING, WALK_BYTES)
            .await
    }

    /// Those of the ids that are entries of this project.
    pub async fn ids_in_project(&mut self, project: &ProjectId, ids: &[Id]) -> Result<Vec<Id>> {
        let (list, mut params) = one_of(ids);
        params.extend(params![project]);
        let sql = format!(
            "SELECT id FROM entries WHERE id IN ({list}) AND project = ${}",
            params.len()
        );
        self.all(&sql, params, Row::column).await
    }

    /// Entries that share their key with an older one, and have no alias to be reached by.
    pub async fn shadowed_entries(&mut self, project: &ProjectId) -> Result<Vec<Id>> {
        // Ranking is slow, so only the few whose key is repeated are ranked.
        let sql = "SELECT id FROM (SELECT id, ROW_NUMBER() OVER (PARTITION BY match_key \
                   ORDER BY created_at, id) AS age FROM entries WHERE project = $1 \
                   AND match_key IN (SELECT match_key FROM entries WHERE project = $1 \
                   GROUP BY match_key HAVING COUNT(*) > 1)) AS ranked \
                   WHERE age > 1 AND NOT EXISTS (SELECT 1 FROM aliases \
                   WHERE entry_id = ranked.id) ORDER BY id";
        self.all(sql, params![project], Row::column).await
    }
}

impl Tx {
    /// Like [`Self::update_entry`], with the request. Its history, hits and aliases stay.
    /// The caller tells the caches of the old keys in the same transaction.
    pub async fn replace_entry(
        &mut self,
        entry: &Entry<impl Storable>,
        probes: &[String],
    ) -> Result<()> {
        self.update_entry(entry).await?;
        let Recording {
            id,
            keys,
            params,
            created_at,
            ..
        } = &entry.recording;
        let mut values = params![id, keys.version, keys.own, keys.fallback];
        values.extend(params![json(params)?, entry.origin, created_at]);
        values.extend(self.keep_request(&entry.project, &entry.request).await?);
        let old = "SELECT project, request FROM entries WHERE id = $1";
        self.release_requests(old, params![id]).await?;
        let sql = "UPDATE entries SET key_version = $2, match_key = $3, fallback_key = $4, \
                   param_hashes = $5, origin = $6, created_at = $7, request_bytes = $8, \
                   request = $9 WHERE id = $1";
        self.run(sql, values).await?;
        self.replace_probes(&entry.project, *id, probes).await
    }
}
