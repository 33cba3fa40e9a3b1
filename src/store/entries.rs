//! Entries: a request, its answers and their history.

use std::sync::{Arc, LazyLock};

use super::requests::{MAY_HOLD, Storable, WALK_BYTES};
use super::value::{Filter, Param, Row, json, one_of, params, stored_by_name};
use super::{Change, Db, Result, Tx};
use crate::call::{CallKeys, Id, Key};
use crate::model::{Entry, Origin, Page, ProjectId, Recording, Selection};
use crate::wire::replies::Revision;

pub const PAGE_BYTES: u64 = 16 << 20;
pub(super) const ROWS_PER_PAGE: u32 = 64;

stored_by_name!(Origin);
stored_by_name!(Selection);

#[derive(Default)]
pub struct EntryFilter {
    /// Finds every entry that stores it, and perhaps long ones that do not.
    pub text: Option<String>,
    pub pinned: Option<bool>,
    pub origin: Option<Origin>,
    pub never_hit: Option<bool>,
}

const RECORDING: &str = "e.id, e.key_version, e.match_key, e.fallback_key, e.pinned, \
    e.selection, e.responses, e.param_hashes, e.created_at, e.updated_at";

fn read_recording(row: &mut Row) -> Result<Recording> {
    Ok(Recording {
        id: row.column()?,
        keys: row.keys()?,
        pinned: row.column()?,
        selection: row.column()?,
        responses: row.json()?,
        params: row.json()?,
        created_at: row.column()?,
        updated_at: row.column()?,
    })
}

impl EntryFilter {
    fn of(&self, project: &ProjectId) -> Result<Filter> {
        // Stored text is JSON, so the needle is spelled as JSON too.
        let needle = self.text.as_ref().map(json).transpose()?.map(|quoted| {
            let text = quoted.get(1..quoted.len() - 1).unwrap_or_default();
            format!(
                "%{}%",
                text.replace('!', "!!")
                    .replace('%', "!%")
                    .replace('_', "!_")
            )
        });
        let found = format!("({MAY_HOLD} OR LOWER(e.responses) LIKE LOWER(?) ESCAPE '!')");
        let never_hit = "(SELECT CASE WHEN hit_count = 0 THEN 1 ELSE 0 END FROM hits \
                         WHERE entry_id = e.id) = ?";
        Ok(Filter::default()
            .and("e.project = ?", Some(project))
            .and("e.pinned = ?", self.pinned)
            .and("e.origin = ?", self.origin)
            .and(never_hit, self.never_hit)
            .and(&found, needle))
    }
}

impl Db {
    /// What serves a call, and by which of its keys.
    pub async fn recording_for(
        &mut self,
        project: &ProjectId,
        keys: CallKeys,
    ) -> Result<Option<(Key, Recording)>> {
        for key in [keys.v1, keys.current] {
            if let Some(recording) = self.recording(project, key).await? {
                return Ok(Some((key, recording)));
            }
        }
        Ok(None)
    }

    /// What serves this key: the oldest entry that has it, else the entry of the oldest alias that
    /// has it, else the same by their fallback keys.
    pub async fn recording(&mut self, project: &ProjectId, key: Key) -> Result<Option<Recording>> {
        static SQL: LazyLock<String> = LazyLock::new(|| {
            let by = |column| {
                let oldest =
                    format!("WHERE project = $1 AND {column} = $2 ORDER BY created_at, id LIMIT 1");
                format!(
                    "(SELECT id FROM entries {oldest}), (SELECT entry_id FROM aliases {oldest})"
                )
            };
            format!(
                "SELECT {RECORDING} FROM entries e WHERE e.id = COALESCE({}, {})",
                by("match_key"),
                by("fallback_key")
            )
        });
        self.first(&SQL, params![project, key], read_recording)
            .await
    }

    pub async fn recording_by_id(&mut self, id: Id) -> Result<Option<Recording>> {
        self.first(
            &format!("SELECT {RECORDING} FROM entries e WHERE e.id = $1"),
            params![id],
            read_recording,
        )
        .await
    }

    /// `rest` is what follows `FROM entries e`.
    async fn select_entries(&mut self, rest: &str, params: Vec<Param>) -> Result<Vec<Entry>> {
        let sql = format!(
            "SELECT {RECORDING}, e.project, e.origin, e.version, h.hit_count, e.project, e.request \
             FROM entries e JOIN hits h ON h.entry_id = e.id {rest}"
        );
        let read = |row: &mut Row| {
            let (recording, project) = (read_recording(row)?, row.column()?);
            Ok((
                recording,
                project,
                row.column()?,
                row.column()?,
                row.column()?,
            ))
        };
        let entry = |((recording, project, origin, version, hit_count), request)| Entry {
            recording,
            project,
            origin,
            version,
            hit_count,
            request: Arc::new(request),
        };
        let rows = self.with_requests(&sql, params, u64::MAX, read).await?;
        Ok(rows.into_iter().map(entry).collect())
    }

    /// The page ends early at `most_bytes`, but has its first entry whatever its size.
    pub(super) async fn page_of_entries(
        &mut self,
        filter: Filter,
        page: Page,
        most_bytes: u64,
    ) -> Result<Vec<Entry>> {
        let (rest, params) = filter.clone().paged("e.id", page);
        let sizes = format!("SELECT request_bytes + response_bytes FROM entries e {rest}");
        let (mut limit, mut bytes) = (0, 0);
        for size in self.all(&sizes, params, Row::column::<u64>).await? {
            bytes += size;
            limit += u32::from(limit == 0 || bytes <= most_bytes);
        }
        if limit == 0 {
            return Ok(Vec::new());
        }
        let (rest, params) = filter.paged("e.id", Page { limit, ..page });
        self.select_entries(&rest, params).await
    }

    pub async fn entry(&mut self, id: Id) -> Result<Option<Entry>> {
        let found = self.select_entries("WHERE e.id = $1", params![id]).await?;
        Ok(found.into_iter().next())
    }

    /// The page ends early at [`PAGE_BYTES`].
    pub async fn entries(
        &mut self,
        project: &ProjectId,
        filter: &EntryFilter,
        page: Page,
    ) -> Result<Vec<Entry>> {
        self.page_of_entries(filter.of(project)?, page, PAGE_BYTES)
            .await
    }

    /// The next few after this one.
    pub async fn entries_after(
        &mut self,
        project: &ProjectId,
        filter: &EntryFilter,
        after: Option<Id>,
    ) -> Result<Vec<Entry>> {
        let page = Page {
            limit: ROWS_PER_PAGE,
            offset: 0,
        };
        let filter = filter.of(project)?.and("e.id > ?", after);
        self.page_of_entries(filter, page, WALK_BYTES).await
    }

    pub async fn count_entries(
        &mut self,
        project: &ProjectId,
        filter: &EntryFilter,
    ) -> Result<u64> {
        let filter = filter.of(project)?;
        let sql = format!("SELECT COUNT(*) FROM entries e {}", filter.clause());
        Ok(self.scalar(&sql, filter.params).await?.unwrap_or(0))
    }

    pub async fn largest_request(&mut self, ids: &[Id]) -> Result<u64> {
        let (ids, params) = one_of(ids);
        let sql = format!("SELECT MAX(request_bytes) FROM entries WHERE id IN ({ids})");
        Ok(self.scalar(&sql, params).await?.unwrap_or(0))
    }

    /// Each request counts whole, since matching and exporting it take as long as if it were.
    pub async fn stored_bytes(&mut self, project: &ProjectId) -> Result<u64> {
        let entries = "SELECT COALESCE(SUM(request_bytes + response_bytes), 0) FROM entries \
                       WHERE project = $1";
        let aliases = "SELECT COALESCE(SUM(request_bytes), 0) FROM aliases WHERE project = $1";
        let sql = format!("SELECT CAST(({entries}) + ({aliases}) AS BIGINT)");
        Ok(self.scalar(&sql, params![project]).await?.unwrap_or(0))
    }

    pub async fn revisions(&mut self, entry: Id) -> Result<Vec<Revision>> {
        let sql = "SELECT version, ts, actor, summary, forced FROM revisions WHERE entry_id = $1 \
                   ORDER BY version, ts";
        let read = |row: &mut Row| {
            let (version, ts) = (row.column()?, row.column()?);
            Ok(Revision {
                version,
                ts,
                actor: row.column()?,
                summary: row.column()?,
                forced: row.column()?,
            })
        };
        self.all(sql, params![entry], read).await
    }
}

impl Tx {
    /// Each entry comes with its request's probes, which are better made before the write lock is
    /// taken.
    pub async fn insert_entries(
        &mut self,
        entries: &[(&Entry<impl Storable>, &[String])],
    ) -> Result<()> {
        let mut rows = Vec::new();
        for (entry, _) in entries {
            let Recording {
                id,
                keys,
                pinned,
                selection,
                responses,
                params,
                created_at,
                updated_at,
            } = &entry.recording;
            let responses = json(responses)?;
            let mut row = params![
                id,
                entry.project,
                keys.version,
                keys.own,
                keys.fallback,
                json(params)?,
                entry.origin
            ];
            row.extend(params![
                pinned,
                selection,
                entry.version,
                created_at,
                updated_at,
                responses.len() as u64,
                responses
            ]);
            row.extend(self.keep_request(&entry.project, &entry.request).await?);
            rows.push(row);
        }
        let columns = "entries (id, project, key_version, match_key, fallback_key, param_hashes, \
                       origin, pinned, selection, version, created_at, updated_at, response_bytes, \
                       responses, request_bytes, request)";
        self.insert(columns, rows).await?;
        let hits = entries
            .iter()
            .map(|(entry, _)| params![entry.recording.id, 0_i64])
            .collect();
        self.insert("hits (entry_id, hit_count)", hits).await?;
        self.insert_probes(
            entries
                .iter()
                .map(|(entry, probes)| (entry.recording.id, &entry.project, *probes))
                .collect(),
        )
        .await
    }

    /// Writes everything but the request.
    pub async fn update_entry<R>(&mut self, entry: &Entry<R>) -> Result<()> {
        let Recording {
            id,
            pinned,
            selection,
            responses,
            updated_at,
            ..
        } = &entry.recording;
        self.announce_entry(entry).await?;
        let responses = json(responses)?;
        let sql = "UPDATE entries SET pinned = $2, selection = $3, version = $4, updated_at = $5, \
                   response_bytes = $6, responses = $7 WHERE id = $1";
        let params = params![
            id,
            pinned,
            selection,
            entry.version,
            updated_at,
            responses.len() as u64,
            responses
        ];
        self.run(sql, params).await.map(drop)
    }

    pub async fn delete_entry(&mut self, entry: &Entry) -> Result<()> {
        self.announce_entry(entry).await?;
        self.ask_for_erasure().await?;
        for sql in [
            "DELETE FROM aliases WHERE entry_id = $1 RETURNING project, request",
            "DELETE FROM entries WHERE id = $1 RETURNING project, request",
        ] {
            self.release_requests(sql, params![entry.recording.id])
                .await?;
        }
        Ok(())
    }

    pub async fn add_revisions(&mut self, revisions: &[(Id, Revision)]) -> Result<()> {
        let rows = revisions
            .iter()
            .map(|(id, it)| params![id, it.version, it.ts, it.actor, it.summary, it.forced]);
        self.insert(
            "revisions (entry_id, version, ts, actor, summary, forced)",
            rows.collect(),
        )
        .await
    }

    /// Tells the caches that what it serves has changed.
    pub async fn announce_entry<R>(&mut self, entry: &Entry<R>) -> Result<()> {
        let sql = "SELECT key_version, match_key, fallback_key FROM aliases WHERE entry_id = $1";
        let all = self
            .all(sql, params![entry.recording.id], Row::keys)
            .await?
            .into_iter()
            .chain([entry.recording.keys]);
        for key in all.flat_map(|keys| keys.fallback.into_iter().chain([keys.own])) {
            self.announce(Change::Recording(entry.project.clone(), key.hex()));
        }
        Ok(())
    }
}
