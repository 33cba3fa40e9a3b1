//! Making keys again from stored requests. Nothing is merged or rewritten, so changing a setting
//! back undoes it: when two entries come to share a key, both stay and the older serves.

use super::settle::settle_all;
use crate::model::Page;
use crate::secret::log::log;
use crate::service::live::Projects;
use crate::service::session::Project;
use crate::service::threads::slow_work;
use crate::store::{Keyed, KeyedRequest, StoreError, Tx};
use crate::wire::Result;

/// Raise it whenever a key, a probe or the hash of a parameter would come out differently, or one
/// more is needed. The next start then makes them all again, each under its entry's own key
/// version.
const DERIVATION: i64 = 2;

pub async fn rekey(tx: &mut Tx, project: &Project, probes_too: bool) -> Result<()> {
    let keying = &project.keying;
    for kind in [Keyed::Entries, Keyed::Aliases, Keyed::Parked] {
        let mut after = None;
        loop {
            let page = tx.keyed_requests(kind, &project.id, after).await?;
            let Some(last) = page.last() else { break };
            after = Some(last.id);
            let rekey =
                |KeyedRequest {
                     id,
                     version,
                     mut request,
                 }| (id, keying.stored(&mut request, version), request);
            for (id, keys, mut request) in
                slow_work(move || page.into_iter().map(rekey).collect::<Vec<_>>()).await?
            {
                match kind {
                    Keyed::Entries => {
                        tx.set_entry_keys(id, keys, &request.param_hashes()).await?;
                        if probes_too {
                            tx.replace_probes(&project.id, id, &request.probes())
                                .await?;
                        }
                    }
                    Keyed::Aliases => tx.set_alias_keys(id, keys).await?,
                    // A call that waits for a further sample is kept under the key of its entry.
                    Keyed::Parked => {
                        let entry = tx
                            .recording_for(
                                &project.id,
                                slow_work(|| keying.admit(&mut request)).await?,
                            )
                            .await?;
                        let key = entry.map_or(keys.own, |(_, recording)| recording.keys.own);
                        tx.set_parked_key(id, key, &request.last_message()).await?;
                    }
                }
            }
        }
    }
    settle_all(tx, project).await
}

/// For a database in which an earlier release derived less, or differently.
pub async fn upgrade_keys(tx: &mut Tx, projects: &Projects) -> Result<()> {
    match tx.meta("key_version").await? {
        version if version > DERIVATION => return Err(StoreError::NewerRelease.into()),
        DERIVATION => return Ok(()),
        _ => {}
    }
    for stored in tx.projects(None, Page::EVERYTHING).await? {
        log!(INFO, "making keys for this release", project = stored.id);
        rekey(tx, &*projects.resolve(&stored)?, true).await?;
    }
    Ok(tx.set_meta("key_version", DERIVATION).await?)
}
