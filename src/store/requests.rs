//! How a request is stored. Its row has its JSON, and a long one has references there in place of
//! what it may share with others of its project. Each part counts the references to it, and is
//! deleted with the last of them, so that erasure reaches it.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use super::value::{Param, Row, ToParam, params, placeholders, stored_as};
use super::{Db, Result, StoreError, Tx};
use crate::call::sharing::{Digest, LONG_REQUEST, NewTurn, Part, Pool, Split, references};
use crate::call::{Id, Request};
use crate::model::ProjectId;

/// What a walk through a project holds at a time, with its requests whole.
pub(super) const WALK_BYTES: u64 = 4 << 20;
const DIGESTS_PER_STATEMENT: usize = 32;
const TABLES: [&str; 3] = ["entries", "aliases", "parked_requests"];

/// True of each entry `e` of the project `$1` whose request is `LIKE ?`, and of some others.
pub(super) const MAY_HOLD: &str = "LOWER(e.request) LIKE LOWER(?) ESCAPE '!' \
    OR (e.request_bytes <> OCTET_LENGTH(e.request) AND EXISTS (SELECT 1 FROM shared_parts \
    WHERE project = $1 AND LOWER(part) LIKE LOWER(?) ESCAPE '!'))";

stored_as!(Text(String): Digest, Digest::to_string, |text| Digest::parse(&text));

/// A request, or one that was split before the write lock was taken.
pub trait Storable {
    fn split(&self) -> Result<Cow<'_, Split>>;
}

impl Storable for Split {
    fn split(&self) -> Result<Cow<'_, Split>> {
        Ok(Cow::Borrowed(self))
    }
}

impl Storable for Request {
    fn split(&self) -> Result<Cow<'_, Split>> {
        let split = Pool::default().split_request(self);
        split.map(Cow::Owned).map_err(|_| StoreError::Other)
    }
}

impl Storable for Arc<Request> {
    fn split(&self) -> Result<Cow<'_, Split>> {
        Request::split(self)
    }
}

/// `digest IN (…)` and its parameters, which follow `leading`. A short list is padded, so that all
/// share one prepared statement.
fn among(mut leading: Vec<Param>, digests: &[Digest]) -> (String, Vec<Param>) {
    let list = placeholders(leading.len() + 1, DIGESTS_PER_STATEMENT);
    let padded = digests.iter().cycle().take(DIGESTS_PER_STATEMENT);
    leading.extend(padded.map(Digest::param));
    (format!("digest IN ({list})"), leading)
}

fn digests_in(text: &str) -> impl Iterator<Item = Digest> + use<> {
    references(text).into_iter().map(|(_, digest)| digest)
}

impl Db {
    /// Like [`Self::all`], for a statement whose last columns are `project, request`. It leaves out
    /// the rows that follow once their requests come to `most_bytes`.
    pub(super) async fn with_requests<T>(
        &mut self,
        sql: &str,
        params: Vec<Param>,
        most_bytes: u64,
        read: fn(&mut Row) -> Result<T>,
    ) -> Result<Vec<(T, Request)>> {
        let mut missed = None;
        loop {
            let rows = self.rows(sql, &params).await?;
            match self.join(rows, most_bytes, read).await {
                // A row and its parts may be deleted between two statements. Then it is gone now.
                Err(StoreError::DamagedPart(part)) if missed.replace(part) != Some(part) => {}
                done => return done,
            }
        }
    }

    async fn join<T>(
        &mut self,
        rows: Vec<Row>,
        most_bytes: u64,
        read: fn(&mut Row) -> Result<T>,
    ) -> Result<Vec<(T, Request)>> {
        let (mut pool, mut bytes, mut joined) = (Pool::default(), 0, Vec::new());
        for mut row in rows {
            let (rest, project, text): (_, _, String) =
                (read(&mut row)?, row.column()?, row.column()?);
            let mut parts = self.parts_of(&project, &text, &pool).await?;
            let split = pool.link(text, &mut |digest| Ok(parts.remove(&digest)), &|part, _| {
                StoreError::DamagedPart(part)
            })?;
            joined.push((rest, split.request().map_err(|_| StoreError::Damaged)?));
            bytes += split.whole_bytes();
            if bytes >= most_bytes {
                break;
            }
        }
        Ok(joined)
    }

    /// The texts of the parts below a request, but for those that the pool has.
    async fn parts_of(
        &mut self,
        project: &ProjectId,
        request: &str,
        pool: &Pool,
    ) -> Result<HashMap<Digest, String>> {
        let (mut found, mut level) = (HashMap::new(), BTreeSet::from_iter(digests_in(request)));
        while !level.is_empty() {
            let wanted: Vec<_> = std::mem::take(&mut level)
                .into_iter()
                .filter(|digest| !pool.has(*digest) && !found.contains_key(digest))
                .collect();
            for digests in wanted.chunks(DIGESTS_PER_STATEMENT) {
                let (among, params) = among(params![project], digests);
                let sql =
                    format!("SELECT digest, part FROM shared_parts WHERE project = $1 AND {among}");
                let read = |row: &mut Row| Ok((row.column()?, row.column::<String>()?));
                for (digest, part) in self.all(&sql, params, read).await? {
                    level.extend(digests_in(&part));
                    found.insert(digest, part);
                }
            }
        }
        Ok(found)
    }
}

impl Tx {
    /// Stores the parts of a request that is about to get a row. Returns that row's
    /// `request_bytes, request`.
    pub(super) async fn keep_request(
        &mut self,
        project: &ProjectId,
        request: &impl Storable,
    ) -> Result<Vec<Param>> {
        let split = request.split()?;
        let mut level: Vec<&Part> = split.parts().collect();
        while !level.is_empty() {
            let uses = counted(level.iter().map(|part| part.digest));
            let present = self.add_uses(project, &uses, 1).await?;
            level.retain(|part| !present.contains_key(&part.digest));
            level.sort_unstable_by_key(|part| part.digest);
            level.dedup_by_key(|part| part.digest);
            let row = |part: &&Part| {
                params![
                    project,
                    part.digest,
                    uses.get(&part.digest),
                    part.list.text()
                ]
            };
            let rows = level.iter().map(row).collect();
            self.insert("shared_parts (project, digest, uses, part)", rows)
                .await?;
            level = level.iter().flat_map(|part| part.list.parts()).collect();
        }
        Ok(params![split.whole_bytes(), split.text()])
    }

    /// For a statement that gives the `project, request` of each row that is deleted or about to be
    /// overwritten. Deletes the parts that only those had.
    pub(super) async fn release_requests(&mut self, sql: &str, params: Vec<Param>) -> Result<()> {
        let read = |row: &mut Row| {
            let project: ProjectId = row.column()?;
            Ok((project, counted(digests_in(&row.column::<String>()?))))
        };
        for (project, mut uses) in self.all(sql, params, read).await? {
            while !uses.is_empty() {
                let left = self.add_uses(&project, &uses, -1).await?;
                let unused = left.into_iter().filter(|(_, uses)| *uses == 0);
                let (unused, mut below): (Vec<_>, _) = (unused.map(|it| it.0).collect(), vec![]);
                for digests in unused.chunks(DIGESTS_PER_STATEMENT) {
                    let (among, params) = among(params![project], digests);
                    let sql = format!(
                        "DELETE FROM shared_parts WHERE project = $1 AND {among} RETURNING part"
                    );
                    for part in self.all(&sql, params, Row::column::<String>).await? {
                        below.extend(digests_in(&part));
                    }
                }
                uses = counted(below.into_iter());
            }
        }
        Ok(())
    }

    /// Returns the new counts of those that are stored.
    async fn add_uses(
        &mut self,
        project: &ProjectId,
        uses: &BTreeMap<Digest, i64>,
        sign: i64,
    ) -> Result<HashMap<Digest, i64>> {
        let (mut by_count, mut stored) = (BTreeMap::<_, Vec<_>>::new(), HashMap::new());
        for (digest, count) in uses {
            by_count.entry(count * sign).or_default().push(*digest);
        }
        for (count, digests) in by_count {
            for digests in digests.chunks(DIGESTS_PER_STATEMENT) {
                let (among, params) = among(params![project, count], digests);
                let sql = format!(
                    "UPDATE shared_parts SET uses = uses + $2 WHERE project = $1 AND {among} \
                     RETURNING digest, uses"
                );
                let read = |row: &mut Row| Ok((row.column::<Digest>()?, row.column::<i64>()?));
                stored.extend(self.all(&sql, params, read).await?);
            }
        }
        Ok(stored)
    }

    /// For a database from before there were parts. The erasure then gives the space back.
    pub(super) async fn split_long_requests(&mut self) -> Result<()> {
        for table in TABLES {
            let long = format!("SELECT id FROM {table} WHERE request_bytes >= $1");
            let long = self.all(&long, params![LONG_REQUEST as u64], Row::column::<Id>);
            for id in long.await? {
                let sql = format!("SELECT project, request FROM {table} WHERE id = $1");
                let read = |row: &mut Row| Ok((row.column::<ProjectId>()?, row.column()?));
                let row = self.first(&sql, params![id], read).await?;
                let (project, whole) = row.ok_or(StoreError::Damaged)?;
                let split = Pool::default().split(whole, NewTurn::Shared);
                let mut values = self.keep_request(&project, &split).await?;
                values.extend(params![id]);
                let sql =
                    format!("UPDATE {table} SET request_bytes = $1, request = $2 WHERE id = $3");
                self.run(&sql, values).await?;
                self.ask_for_erasure().await?;
            }
        }
        Ok(())
    }
}

fn counted(digests: impl Iterator<Item = Digest>) -> BTreeMap<Digest, i64> {
    let mut counts = BTreeMap::new();
    digests.for_each(|digest| *counts.entry(digest).or_default() += 1);
    counts
}
