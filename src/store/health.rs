//! Whether the database can be read, and whether it can be written.

use std::time::Duration;

use tokio::time::timeout;

use super::value::params;
use super::{Result, Store, StoreError};

/// More than a usual write, which may still fit where the last one did not.
const TEST_BYTES: usize = 256 << 10;
const LONGEST_TEST: Duration = Duration::from_secs(2);

impl Store {
    pub async fn check_reading(&self) -> Result<()> {
        self.read().await?.meta("generation").await.map(drop)
    }

    /// It writes only after a write has been refused, to see whether that has passed.
    pub async fn check_writing(&self) -> Result<()> {
        if self.free_bytes() == 0 {
            return Err(StoreError::DiskFull);
        }
        let Some(refusal) = self.writer.refusal() else {
            return Ok(());
        };
        let tested = timeout(LONGEST_TEST, self.test_write()).await;
        tested.unwrap_or(Err(refusal))?;
        self.writer.note_refusal(None);
        Ok(())
    }

    async fn test_write(&self) -> Result<()> {
        let mut tx = self.write_unsynced().await?;
        let filler = vec![params!["x".repeat(TEST_BYTES)]];
        tx.insert("write_test (filler)", filler).await?;
        tx.script("DELETE FROM write_test").await?;
        tx.commit().await
    }

    /// On the disk of SQLite's file. The largest number, where that is not known.
    pub(super) fn free_bytes(&self) -> u64 {
        let disk = self.file.as_ref().map(rustix::fs::statvfs);
        disk.and_then(std::result::Result::ok)
            .filter(|disk| disk.f_blocks > 0)
            .map_or(u64::MAX, |disk| disk.f_bavail.saturating_mul(disk.f_frsize))
    }
}
