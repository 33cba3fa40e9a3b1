//! Keeping other callers off the samples that a held call waits for, so that each gets its own.

use std::collections::HashSet;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use crate::call::Id;
use crate::service::threads::lock;
use crate::store::{self, Counter, Store, Tx};
use crate::wire::Result;

/// Renewed while the caller waits, so only a dead server's reservations lapse.
const LEASE: Duration = Duration::from_secs(30);

/// Those of this server's callers.
pub struct Reservations {
    store: Arc<Store>,
    live: Mutex<HashSet<Id>>,
}

/// Dropping it frees the samples for the caller's retry.
pub struct Reservation {
    all: Arc<Reservations>,
    id: Id,
    counter: Counter,
}

impl Reservations {
    pub fn new(store: Arc<Store>) -> Self {
        Self {
            store,
            live: Mutex::default(),
        }
    }

    pub async fn reserve(
        self: &Arc<Self>,
        tx: &mut Tx,
        counter: Counter,
        samples: &[u32],
    ) -> Result<Reservation> {
        let reservation = Reservation {
            all: self.clone(),
            id: Id::new(),
            counter,
        };
        lock(&self.live).insert(reservation.id);
        let until = tx.now().plus(LEASE);
        tx.reserve(reservation.id, &reservation.counter, samples, until)
            .await?;
        Ok(reservation)
    }

    pub async fn renew(&self, tx: &mut Tx) -> store::Result<()> {
        let live: Vec<Id> = lock(&self.live).iter().copied().collect();
        let until = tx.now().plus(LEASE);
        tx.renew_reservations(&live, until).await
    }
}

impl Reservation {
    pub async fn end(self, delivered: bool) -> Result<()> {
        let mut tx = self.all.store.write_unsynced().await?;
        for sample in tx
            .end_reservation(self.id)
            .await?
            .into_iter()
            .filter(|_| delivered)
        {
            tx.count_delivery(&self.counter, sample).await?;
        }
        tx.commit().await?;
        lock(&self.all.live).remove(&self.id);
        Ok(())
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        let (store, id) = (self.all.store.clone(), self.id);
        let was_live = lock(&self.all.live).remove(&id);
        if let (true, Ok(runtime)) = (was_live, tokio::runtime::Handle::try_current()) {
            runtime.spawn(async move {
                let mut tx = store.write_unsynced().await?;
                tx.end_reservation(id).await?;
                tx.commit().await
            });
        }
    }
}
