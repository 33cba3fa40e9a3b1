//! Entries by the page and by the batch, for export and import.

use super::connection::PARAMS_PER_STATEMENT;
use super::entries::{RECORDING, REST, TABLES, read_entry};
use super::value::{Row, json, one_of, params};
use super::{Db, Entry, ProjectId, Result, Tx};
use crate::call::Id;

pub const IDS_PER_LOOKUP: usize = PARAMS_PER_STATEMENT;
pub(super) const ROWS_PER_EXPORT_PAGE: u32 = 64;

impl Db {
    pub async fn has_entries(&mut self, project: &ProjectId) -> Result<bool> {
        let first = self.scalar::<Id>("SELECT id FROM entries WHERE project = $1 LIMIT 1", params![project]).await?;
        Ok(first.is_some())
    }

    pub async fn entries_after(&mut self, project: &ProjectId, after: Option<Id>) -> Result<Vec<Entry>> {
        let after = after.map(|id| id.to_string()).unwrap_or_default();
        let page = "WHERE e.project = $1 AND e.id > $2 ORDER BY e.id LIMIT $3";
        let sql = format!("SELECT {RECORDING}, {REST} FROM {TABLES} {page}");
        self.all(&sql, params![project, after, ROWS_PER_EXPORT_PAGE], read_entry).await
    }

    /// Of any project.
    pub async fn entries_by_id(&mut self, ids: &[Id]) -> Result<Vec<Entry>> {
        let (list, params) = one_of(ids);
        self.all(&format!("SELECT {RECORDING}, {REST} FROM {TABLES} WHERE e.id IN ({list})"), params, read_entry).await
    }

    /// Those of the ids that are entries of this project.
    pub async fn ids_in_project(&mut self, project: &ProjectId, ids: &[Id]) -> Result<Vec<Id>> {
        let (list, mut params) = one_of(ids);
        params.extend(params![project]);
        let sql = format!("SELECT id FROM entries WHERE id IN ({list}) AND project = ${}", params.len());
        self.all(&sql, params, Row::column).await
    }

    /// Entries that share their key with an older one, and have no alias to be reached by.
    pub async fn shadowed_entries(&mut self, project: &ProjectId) -> Result<Vec<Id>> {
        let sql = "SELECT id FROM (SELECT id, ROW_NUMBER() OVER (PARTITION BY match_key ORDER BY created_at, id) AS age \
                   FROM entries WHERE project = $1) AS ranked \
                   WHERE age > 1 AND NOT EXISTS (SELECT 1 FROM aliases WHERE entry_id = ranked.id) ORDER BY id";
        self.all(sql, params![project], Row::column).await
    }
}

impl Tx {
    /// Like [`Self::update_entry`], with the request. Its history, hits and aliases stay.
    /// The caller updates the project in the same transaction, which tells the caches of the old key.
    pub async fn replace_entry(&mut self, entry: &Entry, probes: &[String]) -> Result<()> {
        self.update_entry(entry).await?;
        let (id, request) = (entry.recording.id, json(&*entry.request)?);
        let sql = "UPDATE entries SET match_key = $2, origin = $3, created_at = $4, request_bytes = $5, request = $6 \
                   WHERE id = $1";
        self.run(sql, params![id, entry.recording.key, entry.origin, entry.created_at, request.len() as u64, request])
            .await?;
        self.replace_probes(&entry.project, id, probes).await
    }
}
