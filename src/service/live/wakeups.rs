//! Waking whoever waits for a change. A wake-up carries no news: the one woken reads the database
//! again.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use tokio::sync::{Notify, watch};

use crate::call::Id;
use crate::service::threads::lock;
use crate::store::Change;

#[derive(Default)]
pub struct Wakeups {
    watchers: Mutex<HashMap<Id, Vec<Arc<Notify>>>>,
    work: watch::Sender<()>,
    calls: watch::Sender<()>,
}

/// Wakes when one of its parked calls may have changed. A change since the last wait is not missed.
pub struct Watch {
    wakeups: Arc<Wakeups>,
    ids: Vec<Id>,
    bell: Arc<Notify>,
}

impl Wakeups {
    pub fn watch(self: &Arc<Self>, ids: Vec<Id>) -> Watch {
        let bell = Arc::new(Notify::new());
        let mut watchers = lock(&self.watchers);
        ids.iter()
            .for_each(|id| watchers.entry(*id).or_default().push(bell.clone()));
        Watch {
            wakeups: self.clone(),
            ids,
            bell,
        }
    }

    /// Changes whenever there may be a new call to take.
    pub fn work(&self) -> watch::Receiver<()> {
        self.work.subscribe()
    }

    /// Changes whenever a parked call may have been answered.
    pub fn calls(&self) -> watch::Receiver<()> {
        self.calls.subscribe()
    }

    pub fn wake(&self, change: &Change) {
        match change {
            Change::Work => self.work.send_replace(()),
            Change::Pending(id) => {
                lock(&self.watchers)
                    .get(id)
                    .into_iter()
                    .flatten()
                    .for_each(|bell| bell.notify_one());
                self.calls.send_replace(());
            }
            Change::Project(_) | Change::Everything => {
                lock(&self.watchers)
                    .values()
                    .flatten()
                    .for_each(|bell| bell.notify_one());
                self.work.send_replace(());
                self.calls.send_replace(());
            }
            Change::Recording(..) | Change::Tokens => {}
        }
    }
}

impl Watch {
    pub async fn changed(&self) {
        self.bell.notified().await;
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        let mut watchers = lock(&self.wakeups.watchers);
        for id in &self.ids {
            let Some(bells) = watchers.get_mut(id) else {
                continue;
            };
            bells.retain(|bell| !Arc::ptr_eq(bell, &self.bell));
            if bells.is_empty() {
                watchers.remove(id);
            }
        }
    }
}
