//! What is derived from stored requests, and can be made again: keys, and the probes that find near requests.

use super::value::{Row, json, params};
use super::{Db, ProjectId, Result, Tx};
use crate::call::{Id, Key, Request};

const ROWS_PER_PAGE: u32 = 200;
const NEIGHBOURS_PER_SIDE: u32 = 3;

/// The kinds of row that have a key.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Keyed {
    Entries,
    Aliases,
    Parked,
}

impl Db {
    /// The next page of a project's requests, with their current keys.
    pub async fn keyed_requests(
        &mut self,
        kind: Keyed,
        project: &ProjectId,
        after: Option<Id>,
    ) -> Result<Vec<(Id, Key, Request)>> {
        let table = match kind {
            Keyed::Entries => "entries",
            Keyed::Aliases => "aliases",
            Keyed::Parked => "pending JOIN pending_requests ON pending_id = id",
        };
        let sql =
            format!("SELECT id, match_key, request FROM {table} WHERE project = $1 AND id > $2 ORDER BY id LIMIT $3");
        let after = after.map(|id| id.to_string()).unwrap_or_default();
        let read = |row: &mut Row| Ok((row.column()?, row.column()?, row.request()?));
        self.all(&sql, params![project, after, ROWS_PER_PAGE], read).await
    }

    /// The entries that sort beside any of these probes.
    pub async fn neighbours(&mut self, project: &ProjectId, probes: &[String]) -> Result<Vec<Id>> {
        let select = "SELECT entry_id FROM probes WHERE project = $1";
        let sql = format!(
            "SELECT entry_id FROM ({select} AND probe >= $2 ORDER BY probe LIMIT $3) AS later UNION ALL \
             SELECT entry_id FROM ({select} AND probe < $2 ORDER BY probe DESC LIMIT $3) AS earlier"
        );
        let mut found: Vec<Id> = Vec::new();
        for probe in probes {
            found.extend(self.all(&sql, params![project, probe, NEIGHBOURS_PER_SIDE], Row::column::<Id>).await?);
        }
        found.sort_unstable();
        found.dedup();
        Ok(found)
    }
}

impl Tx {
    /// The caller updates the project in the same transaction, which tells the caches.
    pub async fn set_key(&mut self, kind: Keyed, id: Id, key: Key) -> Result<()> {
        let sql = match kind {
            Keyed::Entries => "UPDATE entries SET match_key = $2 WHERE id = $1",
            Keyed::Aliases => "UPDATE aliases SET match_key = $2 WHERE id = $1",
            Keyed::Parked => "UPDATE pending SET match_key = $2 WHERE id = $1",
        };
        self.run(sql, params![id, key]).await.map(drop)
    }

    pub async fn set_last_message(&mut self, pending: Id, text: &str) -> Result<()> {
        self.run("UPDATE pending SET last_message = $2 WHERE id = $1", params![pending, json(text)?]).await.map(drop)
    }

    pub async fn replace_probes(&mut self, project: &ProjectId, entry: Id, probes: &[String]) -> Result<()> {
        self.run("DELETE FROM probes WHERE entry_id = $1", params![entry]).await?;
        self.insert_probes(vec![(entry, project, probes)]).await
    }

    pub(super) async fn insert_probes(&mut self, entries: Vec<(Id, &ProjectId, &[String])>) -> Result<()> {
        let mut rows = Vec::new();
        for (entry, project, probes) in entries {
            rows.extend(probes.iter().map(|probe| params![entry, project, probe]));
        }
        self.insert("probes (entry_id, project, probe)", rows).await
    }
}
