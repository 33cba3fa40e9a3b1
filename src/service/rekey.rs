//! Making keys again from stored requests. Nothing is merged or rewritten, so changing a setting back undoes it:
//! when two entries come to share a key, both stay and the older serves.

use super::project::stored_settings;
use super::{Result, Service, Settings, costly};
use crate::call::KEY_VERSION;
use crate::secret::log::log;
use crate::store::{Keyed, Page, ProjectId, Status, StoreError, Tx};

impl Service {
    pub(super) async fn rekey(
        &self,
        tx: &mut Tx,
        project: &ProjectId,
        settings: &Settings,
        probes_too: bool,
    ) -> Result<()> {
        let (redactor, matching) = &settings.compile()?;
        for kind in [Keyed::Entries, Keyed::Aliases, Keyed::Parked] {
            let mut after = None;
            loop {
                let page = tx.keyed_requests(kind, project, after).await?;
                let Some((last, ..)) = page.last() else { break };
                after = Some(*last);
                let rekeyed = costly(move || {
                    let rekey = |(id, old, mut request): (_, _, crate::call::Request)| {
                        request.redact(redactor);
                        (id, Some(request.key(matching)).filter(|key| *key != old), request)
                    };
                    page.into_iter().map(rekey).collect::<Vec<_>>()
                });
                for (id, new_key, request) in rekeyed.await? {
                    if let Some(key) = new_key {
                        tx.set_key(kind, id, key).await?;
                    }
                    match kind {
                        Keyed::Entries if probes_too => tx.replace_probes(project, id, &request.probes()).await?,
                        Keyed::Parked => tx.set_last_message(id, &request.last_message()).await?,
                        _ => {}
                    }
                }
            }
        }
        tx.reset_sample_counts(project).await?;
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

    /// For a database whose keys an earlier release made differently.
    pub(super) async fn upgrade_keys(&self, tx: &mut Tx) -> Result<()> {
        match tx.meta("key_version").await? {
            version if version > KEY_VERSION => return Err(StoreError::NewerRelease.into()),
            KEY_VERSION => return Ok(()),
            _ => {}
        }
        for row in tx.projects(None, Page::EVERYTHING).await? {
            log!(INFO, "making keys for this release", project = row.id);
            self.rekey(tx, &row.id, &stored_settings(&row)?, true).await?;
        }
        Ok(tx.set_meta("key_version", KEY_VERSION).await?)
    }
}
