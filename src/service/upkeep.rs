//! What a server does by the clock, and once more before it exits.

use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::time::timeout;

use super::calls::Reservations;
use super::journal::{Evidence, Journal};
use super::live::Stop;
use crate::secret::log::log;
use crate::store::{self, Erasure, Store};

const TICK: Duration = Duration::from_secs(1);
const CALL_LOG_INTERVAL: Duration = Duration::from_secs(5);
const PRUNING_INTERVAL: Duration = Duration::from_secs(10);
/// Writes wait during an erasure, so it rests for this many times as long as it took.
const REST_AFTER_ERASURE: u32 = 3;

#[derive(Clone)]
pub struct Upkeep {
    pub store: Arc<Store>,
    pub journal: Arc<Journal>,
    pub evidence: Arc<Evidence>,
    pub reservations: Arc<Reservations>,
    pub stop: Stop,
}

impl Upkeep {
    pub fn start(&self) {
        let this = self.clone();
        tokio::spawn(async move {
            while this.rest(CALL_LOG_INTERVAL).await {
                this.journal.write_call_log().await;
            }
        });
        let this = self.clone();
        tokio::spawn(async move {
            while this.rest(PRUNING_INTERVAL).await {
                this.journal.write_hit_counts().await;
                // Tried again next time. A database that is down is reported by whoever needs it.
                let _ = this.renew_and_prune().await;
            }
        });
        let this = self.clone();
        tokio::spawn(async move {
            while this.rest(TICK).await {
                this.evidence.catch_up().await;
            }
        });
        tokio::spawn(self.clone().keep_erasing());
    }

    pub async fn finish(&self) {
        self.journal.write_call_log().await;
        self.journal.write_hit_counts().await;
        self.evidence.close().await;
        // In a task of its own, so that the exit need not wait for it. The next start goes on.
        let store = self.store.clone();
        let _ = tokio::spawn(async move { store.erase().await }).await;
    }

    /// False once the server is stopping.
    async fn rest(&self, time: Duration) -> bool {
        timeout(time, self.stop.begun()).await.is_err()
    }

    async fn renew_and_prune(&self) -> store::Result<()> {
        let mut tx = self.store.write_unsynced().await?;
        self.reservations.renew(&mut tx).await?;
        tx.prune().await?;
        tx.commit().await
    }

    async fn keep_erasing(self) {
        let (mut rest, mut before) = (TICK, Erasure::Done);
        while self.rest(rest).await {
            let began = Instant::now();
            let erased = self.store.erase().await;
            let now = erased.unwrap_or_else(|error| Erasure::Waits(error.cause()));
            match now {
                _ if now == before => {}
                Erasure::Waits(cause) => {
                    log!(WARN, "deleted text is not erased yet", cause = cause)
                }
                Erasure::Done => log!(INFO, "deleted text is erased now"),
            }
            (rest, before) = (TICK.max(began.elapsed() * REST_AFTER_ERASURE), now);
        }
    }
}
