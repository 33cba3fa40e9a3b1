//! Removing deleted text from SQLite's files.
//!
//! `secure_delete` zeroes a row where it lies, but not the stale copies that rebalancing a tree
//! leaves in other pages. Only rewriting the file removes those, and only emptying the write-ahead
//! log removes the older pages there. The step that is due is stored, so it survives a crash.

use super::value::{Row, params};
use super::{Db, Result, Store, Tx};

const DONE: i64 = 0;
const EMPTY_THE_LOG: i64 = 1;
const REWRITE: i64 = 2;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Erasure {
    Done,
    /// With the cause, for the log.
    Waits(&'static str),
}

impl Tx {
    pub(super) async fn ask_for_erasure(&mut self) -> Result<()> {
        self.set_meta("erasure", REWRITE).await
    }
}

impl Store {
    /// Other writes wait meanwhile, and reads go on.
    pub async fn erase(&self) -> Result<Erasure> {
        if self.file.is_none() || self.read().await?.meta("erasure").await? == DONE {
            return Ok(Erasure::Done);
        }
        let mut db = self.writer.lease().await?;
        if db.meta("erasure").await? == REWRITE {
            if self.free_bytes() < 2 * bytes_in_use(&mut db).await? {
                empty_the_log(&mut db).await?;
                return Ok(Erasure::Waits(
                    "the disk needs free space of twice the database's size",
                ));
            }
            // The copy is as large as the database, so it goes to a file that has no name.
            db.script("PRAGMA temp_store = FILE; VACUUM; PRAGMA temp_store = MEMORY")
                .await?;
            note_step(&mut db, EMPTY_THE_LOG).await?;
        }
        if !empty_the_log(&mut db).await? {
            return Ok(Erasure::Waits("another program is reading the database"));
        }
        note_step(&mut db, DONE).await.map(|()| Erasure::Done)
    }
}

async fn note_step(db: &mut Db, step: i64) -> Result<()> {
    let sql = "UPDATE meta SET value = $1 WHERE name = 'erasure'";
    db.run(sql, params![step]).await.map(drop)
}

async fn bytes_in_use(db: &mut Db) -> Result<u64> {
    let sql = "SELECT (page_count - freelist_count) * page_size \
               FROM pragma_page_count, pragma_freelist_count, pragma_page_size";
    Ok(db.scalar(sql, params![]).await?.unwrap_or(0))
}

/// False if a reader is in the way. It waits only briefly for one, since writes wait too.
async fn empty_the_log(db: &mut Db) -> Result<bool> {
    db.script("PRAGMA busy_timeout = 250").await?;
    let sql = "PRAGMA wal_checkpoint(TRUNCATE)";
    let was_busy = db.first(sql, params![], Row::column::<bool>).await?;
    db.script("PRAGMA busy_timeout = 5000").await?;
    Ok(was_busy == Some(false))
}
