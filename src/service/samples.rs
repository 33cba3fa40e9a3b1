//! Which of a request's answers a call gets.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use super::{Result, Service, after, lock};
use crate::call::{Id, Key};
use crate::store::{ProjectId, Recording, Selection, Tx};

/// Renewed while its caller lives, so only a dead server's holds lapse.
pub const HOLD_LEASE: Duration = Duration::from_secs(30);

#[derive(Clone, Copy)]
pub struct Demand {
    /// Choices in the reply.
    n: u32,
    /// Samples to choose them from.
    pool: u32,
}

impl Demand {
    pub fn new(n: u32, samples: u32) -> Self {
        Self { n, pool: samples.max(n) }
    }

    /// Whether the choice depends on earlier calls of the run.
    pub fn is_counted(self, recording: Option<&Recording>) -> bool {
        match self.pool {
            1 => recording.is_some_and(|recording| recording.selection != Selection::First),
            pool => pool > self.n,
        }
    }

    /// Every sample that some call of this kind could be given.
    pub fn candidates(self, recording: Option<&Recording>) -> Vec<u32> {
        match recording {
            Some(recording) if self.pool == 1 => recording
                .responses
                .iter()
                .filter(|response| !response.is_spare)
                .map(|response| response.sample)
                .collect(),
            _ => (0..self.pool).collect(),
        }
    }

    pub fn choose(self, recording: Option<&Recording>, taken: &HashMap<u32, u64>) -> Vec<u32> {
        let mut samples = self.candidates(recording);
        if self.pool > 1 {
            samples.sort_by_key(|sample| taken.get(sample).copied().unwrap_or(0));
            samples.truncate(self.n as usize);
            samples.sort_unstable();
            return samples;
        }
        let (turn, count) = (taken.values().sum::<u64>(), samples.len().max(1) as u64);
        let position = match recording.map(|recording| recording.selection).unwrap_or_default() {
            Selection::First => 0,
            Selection::Sequence => turn.min(count - 1),
            Selection::Cycle => turn % count,
        };
        vec![samples.get(position as usize).copied().unwrap_or(0)]
    }
}

/// Keeps other callers off the samples that a held call waits for. Dropping it frees them for the caller's retry.
pub struct Hold {
    service: Arc<Service>,
    id: Id,
    project: ProjectId,
    key: Key,
}

impl Hold {
    pub async fn take(
        service: &Arc<Service>,
        tx: &mut Tx,
        project: &ProjectId,
        key: Key,
        samples: &[u32],
    ) -> Result<Self> {
        let hold = Self { service: service.clone(), id: Id::new(), project: project.clone(), key };
        lock(&service.holds).insert(hold.id);
        tx.hold(hold.id, project, key, samples, after(HOLD_LEASE)).await?;
        Ok(hold)
    }

    pub async fn end(self, delivered: bool) -> Result<()> {
        let mut tx = self.service.store.write_unsynced().await?;
        for sample in tx.end_hold(self.id).await?.into_iter().filter(|_| delivered) {
            tx.count_delivery(&self.project, self.key, sample).await?;
        }
        tx.commit().await?;
        lock(&self.service.holds).remove(&self.id);
        Ok(())
    }
}

impl Drop for Hold {
    fn drop(&mut self) {
        let (service, id) = (self.service.clone(), self.id);
        let was_live = lock(&service.holds).remove(&id);
        if let (true, Ok(runtime)) = (was_live, tokio::runtime::Handle::try_current()) {
            runtime.spawn(async move {
                let mut tx = service.store.write_unsynced().await?;
                tx.end_hold(id).await?;
                tx.commit().await
            });
        }
    }
}
