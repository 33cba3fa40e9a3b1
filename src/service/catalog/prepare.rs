//! Judging a bundle's entries and aliases, before an import takes the write lock. Each request is
//! whole only while it is judged.

use std::sync::Mutex;

use crate::bundle::format::{BundledAlias, BundledEntry, Place};
use crate::bundle::{Item, MOST_HELD_BYTES, PlainEntry};
use crate::call::sharing::{NewTurn, Pool, Split};
use crate::call::{Keying, ParamHashes, Request, StoredKeys};
use crate::model::Settings;
use crate::service::session::compile;
use crate::service::threads::{lock, slow_work};
use crate::store::IDS_PER_LOOKUP;
use crate::wire::{Code, Problem, Result};

/// A batch ends early once its requests come to this.
const BATCH_BYTES: u64 = 16 << 20;

/// A bundle's requests are cut anew for the database, where short ones share nothing. They may grow
/// by this factor and by these bytes, far more than those that semula cut ever do.
const MOST_GROWTH: (u64, u64) = (16, 16 << 20);

/// An entry or an alias that has passed its checks, with what is derived from its request.
pub struct Ready<T> {
    pub place: Place,
    pub item: T,
    pub probes: Vec<String>,
    pub params: ParamHashes,
}

pub type ReadyEntry = Ready<BundledEntry<Split>>;
pub type ReadyAlias = Ready<BundledAlias<Split>>;

/// Each batch is one piece of slow work, and one look-up in the database.
pub type Batches<T> = Vec<Vec<Ready<T>>>;

#[derive(Clone, Copy)]
pub enum Probes {
    Now,
    /// By [`super::ProbeIndex`].
    Later,
}

/// The requests so far.
#[derive(Default)]
struct Held {
    parts: Pool,
    /// Without their parts.
    own_bytes: u64,
}

/// How the target project redacts and matches.
pub struct Rules {
    keying: Keying,
    legacy_match: bool,
    probes: Probes,
    held: Mutex<Held>,
    most_bytes: u64,
}

impl Rules {
    /// `held_bytes` is what the bundle takes in memory.
    pub fn of(settings: &Settings, held_bytes: u64, probes: Probes) -> Result<Self> {
        Ok(Self {
            keying: compile(settings)?,
            legacy_match: settings.legacy_match,
            probes,
            held: Mutex::default(),
            most_bytes: MOST_HELD_BYTES.min(held_bytes * MOST_GROWTH.0 + MOST_GROWTH.1),
        })
    }

    pub fn entry(&self, item: &Item) -> Result<ReadyEntry> {
        self.ready(item.place, item.entry(&self.keying, self.legacy_match)?)
    }

    pub fn plain_entry(&self, file: &PlainEntry) -> Result<ReadyEntry> {
        self.ready(file.place, file.entry(&self.keying, self.legacy_match)?)
    }

    fn ready(&self, place: Place, entry: BundledEntry) -> Result<ReadyEntry> {
        let request = self.split(&entry.request)?;
        Ok(Ready {
            place,
            probes: match self.probes {
                Probes::Now => entry.request.probes(),
                Probes::Later => Vec::new(),
            },
            params: entry.request.param_hashes(),
            item: entry.with_request(request),
        })
    }

    pub fn alias(&self, item: &Item) -> Result<ReadyAlias> {
        let alias = item.alias(&self.keying)?;
        let request = self.split(&alias.request)?;
        Ok(Ready {
            place: item.place,
            probes: Vec::new(),
            params: ParamHashes::default(),
            item: alias.with_request(request),
        })
    }

    fn split(&self, request: &Request) -> Result<Split> {
        let text = serde_json::to_string(request).map_err(|_| Problem::internal())?;
        let Held { parts, own_bytes } = &mut *lock(&self.held);
        let split = parts.split(text, NewTurn::Shared);
        *own_bytes += split.text().len() as u64;
        if *own_bytes + parts.bytes() <= self.most_bytes {
            return Ok(split);
        }
        let message = format!(
            "The bundle shares text that semula cannot, such as that of requests under 32 KiB, and \
             would take more than {} MiB here. Write those requests whole, or split the bundle.",
            self.most_bytes >> 20
        );
        Err(Problem::new(Code::INVALID_BUNDLE, message))
    }

    pub async fn prepare<T>(
        &self,
        items: Vec<Item>,
        read: fn(&Self, &Item) -> Result<Ready<T>>,
    ) -> Result<Batches<T>> {
        let (mut items, mut batches) = (items.into_iter(), Vec::new());
        while items.len() > 0 {
            let reading = || {
                let (mut batch, mut bytes) = (Vec::new(), 0);
                while batch.len() < IDS_PER_LOOKUP
                    && bytes < BATCH_BYTES
                    && let Some(item) = items.next()
                {
                    bytes += item.request_bytes();
                    batch.push(read(self, &item)?);
                }
                Ok::<_, Problem>(batch)
            };
            batches.push(slow_work(reading).await??);
        }
        Ok(batches)
    }

    /// For a project whose settings changed while the bundle was being judged.
    pub async fn rekey<T>(
        &self,
        batches: &mut Batches<T>,
        parts_of: fn(&mut T) -> (&mut Split, &mut StoredKeys),
    ) -> Result<()> {
        let rekey = |ready: &mut Ready<T>| {
            let (split, keys) = parts_of(&mut ready.item);
            let mut request = split.request().map_err(|_| Problem::internal())?;
            *keys = self.keying.stored(&mut request, keys.version);
            (*split, ready.params) = (self.split(&request)?, request.param_hashes());
            Ok(())
        };
        slow_work(|| batches.iter_mut().flatten().try_for_each(rekey)).await?
    }
}
