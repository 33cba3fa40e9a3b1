//! The answerer's worker: take a slot, take a call, ask the source. It exists only where policy
//! approved an answerer.

mod job;
mod source;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use tokio::task::{self, JoinError, JoinSet};
use tokio::time::sleep;

use crate::call::Id;
use crate::model::ProjectId;
use crate::service::{Job, Next, Principal, RETRY_INTERVAL, Service};
use crate::wire::{Code, Result};
use job::Context;
pub use source::Source;

/// After an outage, a replica that holds a finished answer gets this long to store it before its
/// claim counts as lapsed.
const GRACE_AFTER_OUTAGE: Duration = RETRY_INTERVAL.saturating_mul(3);
/// Timers stand still while a machine sleeps, and claims do not.
const LONGEST_IDLE: Duration = Duration::from_secs(30);

struct Taken {
    id: Id,
    project: ProjectId,
    /// Its claim lapsed during an outage, and this worker took it again.
    reclaimed: bool,
}

struct Worker {
    context: Arc<Context>,
    /// One task is one slot.
    tasks: JoinSet<()>,
    taken: HashMap<task::Id, Taken>,
    last_turn: HashMap<ProjectId, Id>,
}

/// Returns once the service is stopping and every run is dead.
pub async fn run(service: Arc<Service>, who: Principal, source: Source) {
    let slots = source.slots();
    let context = Arc::new(Context {
        service: service.clone(),
        source,
        who,
    });
    let mut worker = Worker {
        context,
        tasks: JoinSet::new(),
        taken: HashMap::new(),
        last_turn: HashMap::new(),
    };
    let mut work = service.jobs.news();
    while !service.stop.has_begun() {
        while let Some(ended) = worker.tasks.try_join_next_with_id() {
            worker.free_slot(ended).await;
        }
        work.mark_unchanged();
        let has_slot = worker.tasks.len() < slots;
        let idle = match if has_slot {
            worker.take().await
        } else {
            Ok(Next::Idle(None))
        } {
            Ok(Next::Job(job)) => {
                worker.start(job);
                continue;
            }
            Ok(Next::Idle(lapse)) => lapse.map_or(LONGEST_IDLE, |lapse| lapse.min(LONGEST_IDLE)),
            Err(problem) if problem.code == Code::STORAGE_UNAVAILABLE => {
                tokio::select! {
                    () = sit_out_outage(&service) => continue,
                    () = service.stop.begun() => break,
                }
            }
            Err(_) => LONGEST_IDLE,
        };
        tokio::select! {
            Some(ended) = worker.tasks.join_next_with_id() => worker.free_slot(ended).await,
            _ = work.changed(), if has_slot => {}
            () = sleep(idle) => {}
            () = service.stop.begun() => {}
        }
    }
    while let Some(ended) = worker.tasks.join_next_with_id().await {
        worker.free_slot(ended).await;
    }
    worker.context.source.drain().await;
}

impl Worker {
    /// The project with the fewest runs goes first, and among equals the one that has waited
    /// longest for a turn.
    async fn take(&self) -> Result<Next> {
        let Context {
            service, source, ..
        } = &*self.context;
        let rank = |project: &ProjectId| {
            (
                self.taken
                    .values()
                    .filter(|taken| taken.project == *project)
                    .count(),
                self.last_turn.get(project).copied(),
            )
        };
        service
            .jobs
            .take(&self.context.permit()?, source.lease(), rank)
            .await
    }

    fn start(&mut self, job: Job) {
        if let Some(taken) = self.taken.values_mut().find(|taken| taken.id == job.id) {
            taken.reclaimed = true;
            return;
        }
        self.last_turn.insert(job.project.clone(), Id::new());
        let taken = Taken {
            id: job.id,
            project: job.project.clone(),
            reclaimed: false,
        };
        self.taken.insert(
            self.tasks.spawn(job::run(self.context.clone(), job)).id(),
            taken,
        );
    }

    async fn free_slot(&mut self, ended: std::result::Result<(task::Id, ()), JoinError>) {
        let task = ended
            .as_ref()
            .map_or_else(JoinError::id, |(task, ())| *task);
        match (self.taken.remove(&task), ended) {
            // A call that makes us panic must not be run again and again.
            (Some(taken), Err(_)) => {
                job::give_up(&self.context, taken.id, Some(job::REFUSED)).await
            }
            (Some(taken), Ok(_)) if taken.reclaimed => {
                job::give_up(&self.context, taken.id, None).await
            }
            _ => {}
        }
    }
}

async fn sit_out_outage(service: &Service) {
    while service.check_storage().await.is_err() {
        sleep(RETRY_INTERVAL).await;
    }
    sleep(GRACE_AFTER_OUTAGE).await;
}
