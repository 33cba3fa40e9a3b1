//! What is derived from stored requests, and can be made again: keys, the hashes of parameters, and
//! the probes that find near requests.

use super::requests::WALK_BYTES;
use super::value::{Row, json, params};
use super::{Db, Result, Tx};
use crate::call::{Id, Key, KeyVersion, ParamHashes, Request, StoredKeys};
use crate::model::ProjectId;

const ROWS_PER_PAGE: u32 = 200;
const NEIGHBOURS_PER_SIDE: u32 = 3;

/// The kinds of row that have a key.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Keyed {
    Entries,
    Aliases,
    Parked,
}

pub struct KeyedRequest {
    pub id: Id,
    pub version: KeyVersion,
    pub request: Request,
}

impl Db {
    /// The next page of a project's requests.
    pub async fn keyed_requests(
        &mut self,
        kind: Keyed,
        project: &ProjectId,
        after: Option<Id>,
    ) -> Result<Vec<KeyedRequest>> {
        let current = format!("CAST({} AS BIGINT)", KeyVersion::CURRENT as i64);
        let (version, table) = match kind {
            Keyed::Entries => ("key_version", "entries"),
            Keyed::Aliases => ("key_version", "aliases"),
            Keyed::Parked => (current.as_str(), "parked_requests"),
        };
        let sql = format!(
            "SELECT id, {version}, project, request FROM {table} WHERE project = $1 AND id > $2 \
             ORDER BY id LIMIT $3"
        );
        let after = after.map(|id| id.to_string()).unwrap_or_default();
        let read = |row: &mut Row| Ok((row.column()?, row.column()?));
        let params = params![project, after, ROWS_PER_PAGE];
        let rows = self.with_requests(&sql, params, WALK_BYTES, read).await?;
        let keyed = |((id, version), request)| KeyedRequest {
            id,
            version,
            request,
        };
        Ok(rows.into_iter().map(keyed).collect())
    }

    /// The entries that sort beside any of these probes.
    pub async fn neighbours(&mut self, project: &ProjectId, probes: &[String]) -> Result<Vec<Id>> {
        let select = "SELECT entry_id FROM probes WHERE project = $1";
        let sql = format!(
            "SELECT entry_id FROM ({select} AND probe >= $2 ORDER BY probe LIMIT $3) AS later \
             UNION ALL SELECT entry_id FROM ({select} AND probe < $2 \
             ORDER BY probe DESC LIMIT $3) AS earlier"
        );
        let mut found: Vec<Id> = Vec::new();
        for probe in probes {
            found.extend(
                self.all(
                    &sql,
                    params![project, probe, NEIGHBOURS_PER_SIDE],
                    Row::column::<Id>,
                )
                .await?,
            );
        }
        found.sort_unstable();
        found.dedup();
        Ok(found)
    }
}

impl Tx {
    /// With this and the next two, the caller updates the project in the same transaction, which
    /// tells the caches.
    pub async fn set_entry_keys(
        &mut self,
        id: Id,
        keys: StoredKeys,
        hashes: &ParamHashes,
    ) -> Result<()> {
        let sql = "UPDATE entries SET match_key = $2, fallback_key = $3, param_hashes = $4 \
                   WHERE id = $1 AND (match_key <> $2 OR COALESCE(fallback_key, \
                   '') <> COALESCE($3, '') OR param_hashes <> $4)";
        self.run(sql, params![id, keys.own, keys.fallback, json(hashes)?])
            .await
            .map(drop)
    }

    pub async fn set_alias_keys(&mut self, id: Id, keys: StoredKeys) -> Result<()> {
        let sql = "UPDATE aliases SET match_key = $2, fallback_key = $3 WHERE id = $1";
        self.run(sql, params![id, keys.own, keys.fallback])
            .await
            .map(drop)
    }

    /// For all the calls that share this request.
    pub async fn set_parked_key(&mut self, id: Id, key: Key, last_message: &str) -> Result<()> {
        let sql = "UPDATE pending SET match_key = $2, last_message = $3 \
                   WHERE request_id = $1 AND status = 'pending'";
        self.run(sql, params![id, key, json(last_message)?])
            .await
            .map(drop)
    }

    pub async fn replace_probes(
        &mut self,
        project: &ProjectId,
        entry: Id,
        probes: &[String],
    ) -> Result<()> {
        self.run("DELETE FROM probes WHERE entry_id = $1", params![entry])
            .await?;
        self.insert_probes(vec![(entry, project, probes)]).await
    }

    pub(super) async fn insert_probes(
        &mut self,
        entries: Vec<(Id, &ProjectId, &[String])>,
    ) -> Result<()> {
        let mut rows = Vec::new();
        for (entry, project, probes) in entries {
            rows.extend(probes.iter().map(|probe| params![entry, project, probe]));
        }
        self.insert("probes (entry_id, project, probe)", rows).await
    }
}
