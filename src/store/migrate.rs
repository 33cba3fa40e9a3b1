//! Schema versions. A released migration is never edited: add another.

use super::value::params;
use super::{Db, Result, StoreError, Tx};

const MIGRATIONS: [&str; 6] = [
    include_str!("migrations/0001_initial.sql"),
    include_str!("migrations/0002_key_versions.sql"),
    include_str!("migrations/0003_spending.sql"),
    include_str!("migrations/0004_upstream.sql"),
    include_str!("migrations/0005_shared_parts.sql"),
    include_str!("migrations/0006_scopes.sql"),
];
const FIRST_WITH_PARTS: usize = 5;

impl Db {
    pub(super) async fn schema_version(&mut self, is_postgres: bool) -> Result<usize> {
        let has_meta = if is_postgres {
            "SELECT COUNT(*) FROM pg_catalog.pg_tables \
             WHERE schemaname = current_schema() AND tablename = 'meta'"
        } else {
            "SELECT COUNT(*) FROM sqlite_master WHERE name = 'meta'"
        };
        if self.scalar(has_meta, params![]).await? == Some(0_i64) {
            return Ok(0);
        }
        match usize::try_from(self.meta("schema_version").await?) {
            Ok(version) if version > MIGRATIONS.len() => Err(StoreError::NewerRelease),
            Ok(version) => Ok(version),
            Err(_) => Err(StoreError::Damaged),
        }
    }

    pub async fn meta(&mut self, name: &'static str) -> Result<i64> {
        self.meta_if_set(name).await?.ok_or(StoreError::Damaged)
    }

    pub async fn meta_if_set(&mut self, name: &'static str) -> Result<Option<i64>> {
        self.scalar("SELECT value FROM meta WHERE name = $1", params![name])
            .await
    }
}

impl Tx {
    pub(super) async fn migrate(&mut self, is_postgres: bool) -> Result<()> {
        // Read under the write lock: another replica may have got here first.
        let version = self.schema_version(is_postgres).await?;
        if version == 0 {
            self.script("CREATE TABLE meta (name TEXT PRIMARY KEY, value BIGINT NOT NULL)")
                .await?;
        }
        for (migration, number) in MIGRATIONS.iter().zip(1..).skip(version) {
            self.script(migration).await?;
            self.set_meta("schema_version", number).await?;
        }
        if version < FIRST_WITH_PARTS {
            self.split_long_requests().await?;
        }
        Ok(())
    }

    pub async fn set_meta(&mut self, name: &'static str, value: i64) -> Result<()> {
        let sql = "INSERT INTO meta (name, value) VALUES ($1, $2) ON CONFLICT (name) \
                   DO UPDATE SET value = $2";
        self.run(sql, params![name, value]).await.map(drop)
    }
}
