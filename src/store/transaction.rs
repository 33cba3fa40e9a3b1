//! Writes. One transaction runs at a time across all replicas, on either database, so that counts
//! and ceilings are exact. Each says what it changed, and every server hears of it after the
//! commit.

use std::ops::{Deref, DerefMut};

use super::value::{json, params};
use super::{AuditRow, Change, Db, Listener, Result, StoreError};
use crate::model::Generation;

pub struct Tx {
    db: Db,
    changes: Vec<Change>,
    audited: Vec<AuditRow>,
    listener: Listener,
    /// This server's generation, where there may be replicas to tell.
    replicated_as: Option<Generation>,
}

impl Tx {
    pub(super) async fn begin(
        mut db: Db,
        sql: &'static str,
        listener: Listener,
        replicated_as: Option<Generation>,
    ) -> Result<Self> {
        db.script(sql).await?;
        db.in_transaction = true;
        Ok(Self {
            db,
            changes: Vec::new(),
            audited: Vec::new(),
            listener,
            replicated_as,
        })
    }

    pub(super) fn announce(&mut self, change: Change) {
        self.changes.push(change);
    }

    pub(super) fn log_after_commit(&mut self, row: AuditRow) {
        self.audited.push(row);
    }

    pub async fn commit(self) -> Result<()> {
        let Self {
            mut db,
            changes,
            audited,
            listener,
            replicated_as,
        } = self;
        if let Some(generation) = replicated_as.filter(|_| !changes.is_empty()) {
            let sql = "WITH noted AS (INSERT INTO changes \
                       SELECT COALESCE(MAX(seq), 0) + 1, $1, $2 FROM changes) \
                       SELECT pg_notify('semula', '')";
            db.run(sql, params![generation, json(&changes)?]).await?;
        }
        let committing = async move {
            let committed = db.script("COMMIT").await;
            db.in_transaction = false;
            changes.iter().for_each(&*listener);
            if committed.is_ok() {
                audited.iter().for_each(|row| row.log(true));
            }
            // Only now may the next writer begin.
            drop(db);
            committed
        };
        // A caller who hangs up now must not leave a commit that nobody hears of. SQLite's cannot
        // be interrupted.
        match replicated_as {
            Some(_) => tokio::spawn(committing)
                .await
                .unwrap_or(Err(StoreError::Other)),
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
