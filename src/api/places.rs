//! How many connections may be open. A held call keeps its connection for minutes, so the last few
//! places are for short requests only, and the admin API stays within reach.

use std::sync::Arc;

use tokio::sync::{OwnedSemaphorePermit, Semaphore};

const MOST_CONNECTIONS: u32 = 16_384;
const MOST_BRIEF: u32 = 64;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stay {
    Long,
    /// One request, and no waiting for an answer.
    Brief,
}

pub struct Places {
    most: u32,
    all: Arc<Semaphore>,
    long: Arc<Semaphore>,
}

pub struct Place {
    // Freed first, so that whoever gets the other finds this one free too.
    long: Option<OwnedSemaphorePermit>,
    _any: OwnedSemaphorePermit,
}

impl Places {
    /// `descriptors` is how many may be open without starving the database and the runs. Unless
    /// some are `kept_for_admins`, a call beyond them waits to be accepted, and is not turned away.
    pub fn new(descriptors: u64, kept_for_admins: bool) -> Self {
        let most = u32::try_from(descriptors).unwrap_or(u32::MAX);
        let most = most.min(MOST_CONNECTIONS);
        let brief = if kept_for_admins {
            MOST_BRIEF.min(most / 4)
        } else {
            0
        };
        let long = most - brief;
        Self {
            most,
            all: Arc::new(Semaphore::new(most as usize)),
            long: Arc::new(Semaphore::new(long as usize)),
        }
    }

    /// Waits for a place, and only then for the connection that is to have it.
    pub async fn admit<T>(&self, connection: impl Future<Output = T>) -> Option<(T, Place)> {
        let any = self.all.clone().acquire_owned().await.ok()?;
        let connection = connection.await;
        let long = self.long.clone().try_acquire_owned().ok();
        Some((connection, Place { _any: any, long }))
    }

    pub async fn all_free(&self) {
        let _ = self.all.acquire_many(self.most).await;
    }
}

impl Place {
    pub fn stay(&self) -> Stay {
        self.long.as_ref().map_or(Stay::Brief, |_| Stay::Long)
    }
}
