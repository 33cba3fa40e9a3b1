//! Schema versions. A released migration is never edited: add another.

use super::value::params;
use super::{Db, Result, Store, StoreError, Tx};

const MIGRATIONS: [&str; 2] =
    [include_str!("migrations/0001_initial.sql"), include_str!("migrations/0002_key_versions.sql")];

impl Store {
    /// Only reads until the database is known to be no newer than this release.
    pub(super) async fn migrate(&self) -> Result<()> {
        let mut db = self.writer.lease().await?;
        self.schema_version(&mut db).await?;
        if !self.is_shared() {
            db.script("PRAGMA journal_mode = WAL").await?;
        }
        drop(db);

        // Read again under the write lock: another replica may have got here first.
        let mut tx = self.write().await?;
        let version = self.schema_version(&mut tx).await?;
        if version == 0 {
            tx.script("CREATE TABLE meta (name TEXT PRIMARY KEY, value BIGINT NOT NULL)").await?;
        }
        for (migration, number) in MIGRATIONS.iter().zip(1..).skip(version) {
            tx.script(migration).await?;
            tx.set_meta("schema_version", number).await?;
        }
        tx.commit().await
    }

    async fn schema_version(&self, db: &mut Db) -> Result<usize> {
        let has_meta = if self.is_shared() {
            "SELECT COUNT(*) FROM pg_catalog.pg_tables WHERE schemaname = current_schema() AND tablename = 'meta'"
        } else {
            "SELECT COUNT(*) FROM sqlite_master WHERE name = 'meta'"
        };
        if db.scalar(has_meta, params![]).await? == Some(0_i64) {
            return Ok(0);
        }
        match usize::try_from(db.meta("schema_version").await?) {
            Ok(version) if version > MIGRATIONS.len() => Err(StoreError::NewerRelease),
            Ok(version) => Ok(version),
            Err(_) => Err(StoreError::Damaged),
        }
    }
}

impl Db {
    pub async fn meta(&mut self, name: &'static str) -> Result<i64> {
        self.scalar("SELECT value FROM meta WHERE name = $1", params![name]).await?.ok_or(StoreError::Damaged)
    }
}

impl Tx {
    pub async fn set_meta(&mut self, name: &'static str, value: i64) -> Result<()> {
        let sql = "INSERT INTO meta (name, value) VALUES ($1, $2) ON CONFLICT (name) DO UPDATE SET value = $2";
        self.run(sql, params![name, value]).await.map(drop)
    }
}
