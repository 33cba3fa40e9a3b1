//! Making keys again from stored requests. Nothing is merged or rewritten, so changing a setting back undoes it:
//! when two entries come to share a key, both stay and the older serves.

use super::project::stored_settings;
use super::{Result, Service, Settings, costly};
use crate::secret::log::log;
use crate::store::{Keyed, KeyedRequest, Page, ProjectId, Status, StoreError, Tx};

/// Raise it whenever a key, a probe or the hash of a parameter would come out differently, or one more is needed.
/// The next start then makes them all again, each under its entry's own key version.
const DERIVATION: i64 = 2;

impl Service {
    pub(super) async fn rekey(
        &self,
        tx: &mut Tx,
        project: &ProjectId,
        settings: &Settings,
        probes_too: bool,
    ) -> Result<()> {
        let keying = &settings.compile()?;
        for kind in [Keyed::Entries, Keyed::Aliases, Keyed::Parked] {
            let mut after = None;
            loop {
                let page = tx.keyed_requests(kind, project, after).await?;
                let Some(last) = page.last() else { break };
                after = Some(last.id);
                let rekey =
                    |KeyedRequest { id, version, mut request }| (id, keying.stored(&mut request, version), request);
                for (id, keys, mut request) in costly(move || page.into_iter().map(rekey).collect::<Vec<_>>()).await? {
                    match kind {
                        Keyed::Entries => {
                            tx.set_entry_keys(id, keys, &request.param_hashes()).await?;
                            if probes_too {
                                tx.replace_probes(project, id, &request.probes()).await?;
                            }
                        }
                        Keyed::Aliases => tx.set_alias_keys(id, keys).await?,
                        // A call that waits for a further sample is kept under the key of its entry.
                        Keyed::Parked => {
                            let entry = tx.recording_for(project, costly(|| keying.admit(&mut request)).await?).await?;
                            let key = entry.map_or(keys.own, |(_, recording)| recording.keys.own);
                            tx.set_parked_key(id, key, &request.last_message()).await?;
                        }
                    }
                }
            }
        }
        self.settle_all(tx, project).await
    }

    /// Releases every parked call of the project that now has its answer.
    pub(super) async fn settle_all(&self, tx: &mut Tx, project: &ProjectId) -> Result<()> {
        for pending in tx.pending_rows(Some(project), Some(Status::Pending), Page::EVERYTHING).await? {
            let recording = tx.recording(project, pending.key).await?;
            if let Some(served) = self.servable(project, recording.as_ref(), pending.sample) {
                tx.mark_answered(pending.id, served.id.entry).await?;
            }
        }
        Ok(())
    }

    /// For a database in which an earlier release derived less, or differently.
    pub(super) async fn upgrade_keys(&self, tx: &mut Tx) -> Result<()> {
        match tx.meta("key_version").await? {
            version if version > DERIVATION => return Err(StoreError::NewerRelease.into()),
            DERIVATION => return Ok(()),
            _ => {}
        }
        for row in tx.projects(None, Page::EVERYTHING).await? {
            log!(INFO, "making keys for this release", project = row.id);
            self.rekey(tx, &row.id, &stored_settings(&row)?, true).await?;
        }
        Ok(tx.set_meta("key_version", DERIVATION).await?)
    }
}
