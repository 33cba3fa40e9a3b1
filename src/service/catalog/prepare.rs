//! Judging a bundle's entries and aliases, before an import takes the write lock.

use crate::bundle::format::{BundledAlias, BundledEntry, Item, Place};
use crate::call::{Keying, Request, StoredKeys};
use crate::model::Settings;
use crate::service::session::compile;
use crate::service::threads::slow_work;
use crate::store::IDS_PER_LOOKUP;
use crate::wire::Result;

/// An entry or an alias that has passed its checks, with what is derived from its request.
pub struct Ready<T> {
    pub place: Place,
    pub item: T,
    pub probes: Vec<String>,
}

/// Each batch is one piece of slow work, and one look-up in the database.
pub type Batches<T> = Vec<Vec<Ready<T>>>;

/// How the target project redacts and matches.
pub struct Rules {
    keying: Keying,
    legacy_match: bool,
}

impl Rules {
    pub fn of(settings: &Settings) -> Result<Self> {
        Ok(Self {
            keying: compile(settings)?,
            legacy_match: settings.legacy_match,
        })
    }

    pub fn entry(&self, item: Item) -> Result<Ready<BundledEntry>> {
        let (place, item) = (item.place, item.entry(&self.keying, self.legacy_match)?);
        Ok(Ready {
            place,
            probes: item.request.probes(),
            item,
        })
    }

    pub fn alias(&self, item: Item) -> Result<Ready<BundledAlias>> {
        let (place, item) = (item.place, item.alias(&self.keying)?);
        Ok(Ready {
            place,
            probes: Vec::new(),
            item,
        })
    }

    pub async fn prepare<T>(
        &self,
        items: Vec<Item>,
        read: fn(&Self, Item) -> Result<Ready<T>>,
    ) -> Result<Batches<T>> {
        let (mut items, mut batches) = (items.into_iter(), Vec::new());
        while items.len() > 0 {
            let reading = || {
                items
                    .by_ref()
                    .take(IDS_PER_LOOKUP)
                    .map(|item| read(self, item))
                    .collect::<Result<_>>()
            };
            batches.push(slow_work(reading).await??);
        }
        Ok(batches)
    }

    /// For a project whose settings changed while the bundle was being judged.
    pub async fn rekey<T>(
        &self,
        mut batches: Batches<T>,
        parts_of: fn(&mut T) -> (&mut Request, &mut StoredKeys),
    ) -> Result<Batches<T>> {
        slow_work(move || {
            for ready in batches.iter_mut().flatten() {
                let (request, keys) = parts_of(&mut ready.item);
                *keys = self.keying.stored(request, keys.version);
            }
            batches
        })
        .await
    }
}
