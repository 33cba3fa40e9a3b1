//! Permit, validate, store, audit. REST, MCP and the worker all come through here, each with a [`Permit`].

mod answer;
mod bundle;
mod cache;
mod ceiling;
mod entries;
mod entry_writes;
mod eval;
mod fields;
mod filing;
mod held;
mod journal;
mod long_poll;
mod metrics;
mod nearest;
mod park;
mod pending;
mod project;
mod projects;
mod queue;
mod rekey;
mod replay;
mod reports;
mod samples;
mod search;
mod settings;
mod tally;
mod tokens;
mod wakeups;

use std::collections::HashSet;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use tokio::sync::{Semaphore, watch};

pub use crate::wire::{Code, Problem, Result};
pub use answer::Payload;
pub use bundle::{Directory, Loaded, Recordings, parse_bundle_text};
pub use eval::{Eval, Overrides};
pub use fields::Fields;
pub use held::Held;
pub use metrics::{Metrics, RunEnd};
pub use project::Project;
pub use queue::{Job, Next};
pub use replay::{Answers, Call, Resolved};
use settings::Settings;
pub use tally::{Details, Miss, Refusal, Tally};
pub use tokens::{built_in, looks_like_ours, new_key};

use crate::call::{Id, Time};
use crate::policy::{Access, Action, Approved, Mode, Permit, Principal, Quotas};
use crate::secret::Secret;
use crate::store::{self, Change, Location, ProjectId, Store};

/// How soon a database that has failed is asked again.
pub const RETRY_INTERVAL: Duration = Duration::from_secs(1);
/// Far fewer than the runtime's blocking threads, which the database needs too.
const THREADS_FOR_CALLERS: usize = 16;
const CALL_LOG_INTERVAL: Duration = Duration::from_secs(5);
const UPKEEP_INTERVAL: Duration = Duration::from_secs(10);

pub struct Service {
    store: Store,
    live: Arc<Live>,
    access: Access,
    operator_key: tokens::KeyHash,
    has_answerer: bool,
    defaults: Defaults,
    pub quotas: Quotas,
    pub metrics: Metrics,
    journal: journal::Journal,
    holds: Mutex<HashSet<Id>>,
    eval: Option<Eval>,
    stop: watch::Sender<bool>,
}

/// What has to hear of every change.
struct Live {
    cache: cache::Cache,
    wakeups: Arc<wakeups::Wakeups>,
}

/// For projects that have not chosen.
struct Defaults {
    mode: Option<Mode>,
    record_timeout: Duration,
    models: Vec<String>,
}

impl Service {
    pub async fn open(
        approved: &Approved,
        location: Location<'_>,
        operator_key: &Secret,
        eval: Option<Eval>,
    ) -> Result<Arc<Self>> {
        let server = approved.server();
        let live = Arc::new(Live { cache: cache::Cache::new(server.cache_bytes), wakeups: Arc::default() });
        let listening = live.clone();
        let listener = Arc::new(move |change: &Change| {
            // In this order: whoever is woken must not find the old value.
            listening.cache.forget(change);
            listening.wakeups.wake(change);
        });
        let store = Store::open(location, listener).await;
        let service = Arc::new(Self {
            store: store.map_err(|error| Problem::new(Code::STORAGE_UNAVAILABLE, error.cause()))?,
            live,
            access: approved.access().clone(),
            operator_key: tokens::KeyHash::of(operator_key),
            has_answerer: approved.answerer().is_some(),
            defaults: Defaults {
                mode: server.mode,
                record_timeout: server.record_timeout,
                models: server.models.clone(),
            },
            quotas: server.quotas,
            metrics: Metrics::default(),
            journal: journal::Journal::default(),
            holds: Mutex::default(),
            eval,
            stop: watch::Sender::new(false),
        });
        let mut tx = service.store.write().await?;
        service.upgrade_keys(&mut tx).await?;
        tx.create_project(&ProjectId::default(), "default", &Settings::default()).await?;
        tx.prune().await?;
        tx.commit().await?;
        service.start_upkeep();
        Ok(service)
    }

    pub fn permit<'p, A: Action>(&self, who: &'p Principal) -> Result<Permit<'p, A>> {
        Ok(self.access.permit(who)?)
    }

    pub async fn check_storage(&self) -> Result<()> {
        Ok(self.store.read().await?.meta("generation").await.map(drop)?)
    }

    /// Held calls get their 503, and the worker kills its runs.
    pub fn begin_stopping(&self) {
        self.stop.send_replace(true);
    }

    pub fn is_stopping(&self) -> bool {
        *self.stop.borrow()
    }

    pub async fn stopping(&self) {
        let _ = self.stop.subscribe().wait_for(|stopping| *stopping).await;
    }

    pub async fn close(&self) {
        self.write_call_log().await;
        self.write_hit_counts().await;
        self.store.close().await;
    }

    fn start_upkeep(self: &Arc<Self>) {
        let service = self.clone();
        tokio::spawn(async move {
            while tokio::time::timeout(CALL_LOG_INTERVAL, service.stopping()).await.is_err() {
                service.write_call_log().await;
            }
        });
        let service = self.clone();
        tokio::spawn(async move {
            while tokio::time::timeout(UPKEEP_INTERVAL, service.stopping()).await.is_err() {
                service.write_hit_counts().await;
                // Tried again next time; a database that is down is reported by whoever needs it.
                let _ = service.renew_and_prune().await;
            }
        });
    }

    async fn renew_and_prune(&self) -> store::Result<()> {
        let holds: Vec<Id> = lock(&self.holds).iter().copied().collect();
        let mut tx = self.store.write_unsynced().await?;
        tx.renew_holds(&holds, after(samples::HOLD_LEASE)).await?;
        tx.prune().await?;
        tx.commit().await
    }
}

/// Work whose cost a caller decides, such as a schema. Meanwhile another thread serves this one's other calls.
pub async fn costly<T>(work: impl FnOnce() -> T) -> Result<T> {
    static THREADS: Semaphore = Semaphore::const_new(THREADS_FOR_CALLERS);
    let (turn, began) = (THREADS.acquire().await.map_err(|_| Problem::internal())?, Instant::now());
    let done = tokio::task::block_in_place(|| catch_unwind(AssertUnwindSafe(work)).map_err(|_| Problem::internal()));
    drop(turn);
    if began.elapsed() > Duration::from_millis(1) {
        // Here a caller who has hung up is dropped, before the next piece of its work.
        tokio::task::yield_now().await;
    }
    done
}

/// No lock here guards an invariant that a panic could leave broken for good.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

fn after(duration: Duration) -> Time {
    Time(Time::now().0.saturating_add(duration.as_millis().try_into().unwrap_or(i64::MAX)))
}
