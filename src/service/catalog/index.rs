//! The probes of a run's recordings. They cost as much as all the rest of loading, and serve only
//! to explain a miss, so the first miss makes them.

use std::sync::Arc;

use tokio::sync::Mutex;

use crate::call::Id;
use crate::model::ProjectId;
use crate::service::threads::slow_work;
use crate::store::{Keyed, KeyedRequest, Store, Tx};
use crate::wire::Result;

pub struct ProbeIndex {
    store: Arc<Store>,
    left: Mutex<Option<Left>>,
}

/// The entries that may have no probes.
struct Left {
    project: ProjectId,
    after: Option<Id>,
}

impl ProbeIndex {
    pub fn new(store: Arc<Store>) -> Self {
        Self {
            store,
            left: Mutex::default(),
        }
    }

    pub(super) async fn put_off(&self, project: ProjectId) {
        let after = None;
        *self.left.lock().await = Some(Left { project, after });
    }

    /// Hits are served between its pages. If its caller hangs up, the next one goes on from there.
    pub async fn complete(&self) -> Result<()> {
        let mut left = self.left.lock().await;
        while let Some(Left { project, after }) = &mut *left {
            let tx = self.store.write_unsynced().await?;
            match self
                .store
                .in_one_go(index_page(tx, project, *after))
                .await?
            {
                None => *left = None,
                last => *after = last,
            }
            tokio::task::yield_now().await;
        }
        Ok(())
    }
}

/// Returns the id of its last entry.
async fn index_page(mut tx: Tx, project: &ProjectId, after: Option<Id>) -> Result<Option<Id>> {
    let page = tx.keyed_requests(Keyed::Entries, project, after).await?;
    let probe = |KeyedRequest { id, request, .. }| (id, request.probes());
    let probed: Vec<_> = slow_work(|| page.into_iter().map(probe).collect()).await?;
    for (id, probes) in &probed {
        tx.replace_probes(project, *id, probes).await?;
    }
    tx.commit().await?;
    Ok(probed.last().map(|(id, _)| *id))
}
