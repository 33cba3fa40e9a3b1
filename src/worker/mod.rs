//! A source's worker: take a slot, take a call, ask the source. There is one for the answerer and
//! one for the upstream, where policy approved them.

mod answerer;
mod job;
mod offer;
mod source;
mod upstream;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use tokio::task::{self, JoinError, JoinSet};
use tokio::time::sleep;

use crate::call::Id;
use crate::model::{ProjectId, RunKey, SourceKind, Spent};
use crate::runner::Reason;
use crate::secret::log::log;
use crate::service::{Asking, Job, Next, Principal, RETRY_INTERVAL, RunEnd, Service};
use crate::wire::{Code, Result};
use job::Context;
pub use source::Source;

/// After an outage, a replica that holds a finished answer gets this long to store it before its
/// claim counts as lapsed.
const GRACE_AFTER_OUTAGE: Duration = RETRY_INTERVAL.saturating_mul(3);
/// Timers stand still while a machine sleeps, and claims do not.
const LONGEST_IDLE: Duration = Duration::from_secs(30);

struct Taken {
    run: RunKey,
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
pub async fn run(service: Arc<Service>, who: Arc<Principal>, source: Source) {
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
            Ok(Next::Renewed(call)) => {
                worker.note_renewed(call);
                continue;
            }
            Ok(Next::Refused {
                call,
                reason,
                cause,
            }) => {
                log!(WARN, "no run was started", pending = call, cause = cause);
                service.metrics().count_run(RunEnd::Failed(reason));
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

impl Asking for Worker {
    fn source(&self) -> SourceKind {
        self.context.source.kind()
    }

    fn lease(&self) -> Duration {
        self.context.source.lease()
    }

    /// The project with the fewest runs goes first, and among equals the one that has waited
    /// longest for a turn.
    fn rank(&self, project: &ProjectId) -> impl Ord {
        let runs = self.taken.values().filter(|it| it.run.project == *project);
        (runs.count(), self.last_turn.get(project).copied())
    }

    fn has(&self, call: Id) -> bool {
        self.taken.values().any(|taken| taken.run.call == call)
    }
}

impl Worker {
    async fn take(&self) -> Result<Next> {
        let jobs = &self.context.service.jobs;
        jobs.take(&self.context.permit()?, self).await
    }

    fn start(&mut self, job: Box<Job>) {
        let run = job.run.clone();
        self.last_turn.insert(run.project.clone(), run.job);
        let task = self.tasks.spawn(job::run(self.context.clone(), job));
        let reclaimed = false;
        self.taken.insert(task.id(), Taken { run, reclaimed });
    }

    fn note_renewed(&mut self, call: Id) {
        for taken in self.taken.values_mut() {
            taken.reclaimed |= taken.run.call == call;
        }
    }

    async fn free_slot(&mut self, ended: std::result::Result<(task::Id, ()), JoinError>) {
        let task = ended
            .as_ref()
            .map_or_else(JoinError::id, |(task, ())| *task);
        let Some(Taken { run, reclaimed }) = self.taken.remove(&task) else {
            return;
        };
        // A call that makes us panic must not be run again and again.
        let failure = ended.is_err().then(|| Reason::Refused.into());
        if failure.is_some() || reclaimed {
            let attempt = self.context.source.attempts();
            let spent = Spent::nothing_yet(RunKey { attempt, ..run });
            job::give_up(&self.context, &spent, failure).await;
        }
    }
}

async fn sit_out_outage(service: &Service) {
    while service.check_storage().await.is_err() {
        sleep(RETRY_INTERVAL).await;
    }
    sleep(GRACE_AFTER_OUTAGE).await;
}
