//! `--recordings`: the database is in memory, so each entry is written to a directory as well.

use std::io::{self, ErrorKind};
use std::sync::{Arc, Mutex};

use super::rerecord::Rerecord;
use crate::bundle::Recordings;
use crate::call::{Id, Time};
use crate::model::Entry;
use crate::secret::log::log;
use crate::service::journal::Summary;
use crate::service::threads::{lock, slow_work};
use crate::wire::{Code, Problem, Result};

pub struct Mirror {
    pub(super) recordings: Mutex<Recordings>,
    pub(super) began: Time,
    pub(super) rerecord: Arc<Rerecord>,
    pub(super) summary: Summary,
}

impl Mirror {
    pub async fn write(&self, entry: &Entry) -> Result<()> {
        self.change(|| self.write_now(entry)).await
    }

    pub async fn remove_alias(&self, alias: Id) -> Result<()> {
        self.change(|| lock(&self.recordings).remove_alias(alias))
            .await
    }

    async fn change(&self, change: impl FnOnce() -> io::Result<()>) -> Result<()> {
        slow_work(change).await?.map_err(|error| {
            log!(
                ERROR,
                "cannot write to the recordings directory",
                cause = error.kind()
            );
            // The worker keeps an answer through an outage, which a full disk is. Other faults will
            // not pass.
            let is_full = matches!(
                error.kind(),
                ErrorKind::StorageFull | ErrorKind::QuotaExceeded
            );
            let code = if is_full {
                Code::STORAGE_UNAVAILABLE
            } else {
                Code::RECORDINGS_UNAVAILABLE
            };
            Problem::new(
                code,
                format!(
                    "semula cannot write to the recordings directory: {}.",
                    error.kind()
                ),
            )
        })
    }

    pub fn has_room(&self, more_bytes: u64) -> bool {
        lock(&self.recordings).has_room(more_bytes)
    }

    fn write_now(&self, entry: &Entry) -> io::Result<()> {
        let mut recordings = lock(&self.recordings);
        if let Some(notice) = recordings.make_fit_for(entry)? {
            self.summary.notice(notice);
        }
        let recording = &entry.recording;
        let earlier = recording
            .responses
            .iter()
            .filter(|response| response.recorded_at < Some(self.began));
        let stale = earlier.filter(|response| self.rerecord.is_stale(recording, response));
        let oldest = stale.map(|response| recording.time_of(response)).min();
        if let Some(notice) = recordings.store(entry, oldest)? {
            self.summary.notice(notice);
        }
        Ok(())
    }
}
