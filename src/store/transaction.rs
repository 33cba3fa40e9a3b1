//! Writes. One transaction runs at a time across all replicas, on either database, so that counts and ceilings are
//! exact. Each says what it changed, and every server hears of it after the commit.

use std::future::poll_fn;
use std::ops::{Deref, DerefMut};

use serde::{Deserialize, Serialize};
use tokio::task::block_in_place;

use super::value::{json, params};
use super::{Db, Listener, ProjectId, Result, Store, StoreError};
use crate::call::Id;

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Change {
    /// A call was parked, or became free to claim.
    Work,
    /// This parked call was claimed, failed or answered.
    Pending(Id),
    /// What is served under this key, in hex.
    Recording(ProjectId, String),
    /// Anything at all about this project.
    Project(ProjectId),
    Tokens,
    /// Changes may have been missed.
    Everything,
}

pub struct Tx {
    db: Db,
    changes: Vec<Change>,
    listener: Listener,
    /// This server's generation, where there may be replicas to tell.
    replicated_as: Option<i64>,
}

impl Store {
    /// For what must survive a power cut.
    pub async fn write(&self) -> Result<Tx> {
        self.begin("PRAGMA synchronous = FULL; BEGIN IMMEDIATE").await
    }

    /// For bookkeeping, which survives a crash of the server, but on SQLite perhaps not one of the machine.
    pub async fn write_unsynced(&self) -> Result<Tx> {
        self.begin("PRAGMA synchronous = NORMAL; BEGIN IMMEDIATE").await
    }

    /// A SQLite statement hands its thread's other calls to another thread. Those in `work` share one such handover.
    /// Begin the transaction first, so that only one caller at a time needs a thread.
    pub fn in_one_go<T>(&self, work: impl Future<Output = T>) -> impl Future<Output = T> {
        // Boxed, so that those who still wait for their transaction stay small.
        let mut work = Box::pin(work);
        poll_fn(
            move |task| {
                if self.is_shared() { work.as_mut().poll(task) } else { block_in_place(|| work.as_mut().poll(task)) }
            },
        )
    }

    async fn begin(&self, on_sqlite: &'static str) -> Result<Tx> {
        // The lock's number spells "semula".
        let on_postgres = "BEGIN ISOLATION LEVEL READ COMMITTED; SELECT pg_advisory_xact_lock(126879447280737)";
        let mut db = self.writer.lease().await?;
        db.script(if self.is_shared() { on_postgres } else { on_sqlite }).await?;
        db.in_transaction = true;
        let replicated_as = self.is_shared().then_some(self.generation);
        Ok(Tx { db, changes: Vec::new(), listener: self.listener.clone(), replicated_as })
    }
}

impl Tx {
    pub(super) fn announce(&mut self, change: Change) {
        self.changes.push(change);
    }

    pub async fn commit(self) -> Result<()> {
        let Self { mut db, changes, listener, replicated_as } = self;
        if let Some(generation) = replicated_as.filter(|_| !changes.is_empty()) {
            let sql = "WITH noted AS (INSERT INTO changes SELECT COALESCE(MAX(seq), 0) + 1, $1, $2 FROM changes) \
                       SELECT pg_notify('semula', '')";
            db.run(sql, params![generation, json(&changes)?]).await?;
        }
        let committing = async move {
            let committed = db.script("COMMIT").await;
            db.in_transaction = false;
            changes.iter().for_each(&*listener);
            // Only now may the next writer begin.
            drop(db);
            committed
        };
        // A caller who hangs up now must not leave a commit that nobody hears of. SQLite's cannot be interrupted.
        match replicated_as {
            Some(_) => tokio::spawn(committing).await.unwrap_or(Err(StoreError::Other)),
            None => committing.await,
        }
    }
}

impl Deref for Tx {
    type Target = Db;

    fn deref(&self) -> &Db {
        &self.db
    }
}

impl DerefMut for Tx {
    fn deref_mut(&mut self) -> &mut Db {
        &mut self.db
    }
}
