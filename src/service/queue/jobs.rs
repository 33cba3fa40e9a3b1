//! The queue as a source's worker sees it. Each method applies one transition of
//! `model::Progress` under the write lock, and a run is in the ledger before it starts.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::watch;

use super::breaker::{self, Turn, count_run};
use super::room::{Room, room_for};
use super::upstream::{charge, charge_again};
use crate::call::{Api, Id, Request};
use crate::model::{
    Allowance, Ending, Pause, Pending, Progress, ProjectId, RunKey, SourceKind, Spent, Status,
    StoredProject, Taker,
};
use crate::policy::action;
use crate::runner::{Failure, Reason};
use crate::service::gate::Permit;
use crate::service::live::{Projects, RETRY_INTERVAL, Wakeups};
use crate::service::session::Project;
use crate::store::{Store, Tx};
use crate::wire::Result;

type Claiming<'a> = Permit<'a, action::ClaimPending>;

pub struct Job {
    /// Its first run.
    pub run: RunKey,
    pub request: Request,
    pub api: Api,
    pub upstream_model: Option<String>,
}

pub enum Next {
    Job(Box<Job>),
    /// The worker has this call already. Its claim had lapsed, as in an outage.
    Renewed(Id),
    /// This call has failed without a run: its answer could not be kept, or it may not be sent.
    Refused {
        call: Id,
        reason: Reason,
        cause: &'static str,
    },
    /// Nothing to take now. After this long, a claim lapses or a delay ends.
    Idle(Option<Duration>),
}

/// What the queue asks of the worker that it hands a call to.
pub trait Asking {
    fn source(&self) -> SourceKind;
    /// How long a call is kept from others for one attempt.
    fn lease(&self) -> Duration;
    /// The project of the lowest rank goes first.
    fn rank(&self, project: &ProjectId) -> impl Ord;
    fn has(&self, call: Id) -> bool;
}

pub struct Jobs {
    pub(in crate::service) store: Arc<Store>,
    pub(in crate::service) projects: Arc<Projects>,
    pub(in crate::service) wakeups: Arc<Wakeups>,
}

impl Jobs {
    /// Changes whenever there may be a new call to take.
    pub fn news(&self) -> watch::Receiver<()> {
        self.wakeups.work()
    }

    /// Takes the oldest free call of the first project that has one. The switch, the ceiling and
    /// the breaker are read in the same transaction, so no call is taken in spite of them.
    pub async fn take(&self, _permit: &Claiming<'_>, worker: &impl Asking) -> Result<Next> {
        let tx = self.store.write_unsynced().await?;
        self.store.in_one_go(self.take_in(tx, worker)).await
    }

    async fn take_in(&self, mut tx: Tx, worker: &impl Asking) -> Result<Next> {
        let mut waiting = tx.projects_with_parked_calls().await?;
        waiting.sort_by(|one, other| worker.rank(&one.id).cmp(&worker.rank(&other.id)));
        // Before the queues are read, so that a claim which lapses meanwhile is not missed.
        let now = tx.now();
        let mut look_again = Vec::new();
        for stored in &waiting {
            let project = self.projects.resolve(stored)?;
            match breaker::turn(&mut tx, &project, stored).await? {
                Turn::Now => {}
                Turn::At(time) => {
                    look_again.push(time);
                    continue;
                }
                Turn::Later => continue,
            }
            if let Some(mut next) = self.take_oldest(&mut tx, &project, stored, worker).await? {
                tx.commit().await?;
                if let Next::Job(job) = &mut next {
                    project.redact(&mut job.request);
                }
                return Ok(next);
            }
        }
        if !waiting.is_empty() {
            look_again.extend(tx.next_claim_to_lapse(now).await?);
        }
        tx.commit().await?;
        let soonest = look_again.into_iter().min();
        Ok(Next::Idle(soonest.map(|time| self.store.now().until(time))))
    }

    async fn take_oldest(
        &self,
        tx: &mut Tx,
        project: &Project,
        stored: &StoredProject,
        worker: &impl Asking,
    ) -> Result<Option<Next>> {
        let (source, routes) = (worker.source(), project.routes.only(worker.source()));
        let Some(taker) = project.taker.filter(|_| !routes.is_empty()) else {
            return Ok(None);
        };
        let taker = Taker { routes, ..taker };
        let (allowance, now) = (Allowance::of(stored, project.settings.max_misses), tx.now());
        // At the ceiling, only a call that this run has counted may be tried again.
        let taken_in = (allowance.room() == Some(0)).then_some(stored.run);
        let Some(call) = tx.oldest_open_to(taker, &stored.id, taken_in, now).await? else {
            return Ok(None);
        };
        let until = now.plus(worker.lease());
        let Some(taken) = call.progress.take(taker, allowance, now, until) else {
            return Ok(None);
        };
        if worker.has(call.id) {
            save_taken(tx, &call, &taken, allowance).await?;
            return Ok(Some(Next::Renewed(call.id)));
        }
        let Some((_, request)) = tx.pending_with_request(call.id).await? else {
            return Ok(None);
        };
        match room_for(tx, project, &call, &request).await? {
            Room::Enough => {}
            Room::Promised => return Ok(None),
            Room::None(cause) => {
                let (newest, reason) = (tx.meta("generation").await?, Reason::Refused);
                let refused = call.progress.refuse(newest, reason.into());
                tx.save_progress(call.id, &refused).await?;
                let call = call.id;
                return Ok(Some(Next::Refused {
                    call,
                    reason,
                    cause,
                }));
            }
        }
        if source == SourceKind::Upstream
            && let Err(reason) = charge(tx, project, stored, &request).await?
        {
            let held_back = call.progress.hold_back(reason.into());
            tx.save_progress(call.id, &held_back).await?;
            let (call, cause) = (call.id, reason.code());
            return Ok(Some(Next::Refused {
                call,
                reason,
                cause,
            }));
        }
        save_taken(tx, &call, &taken, allowance).await?;
        let run = RunKey {
            project: call.project,
            source,
            call: call.id,
            job: Id::new(),
            taken_at: now,
            attempt: 1,
        };
        tx.open_run(&run, taker.server).await?;
        Ok(Some(Next::Job(Box::new(Job {
            run,
            request,
            api: call.api,
            upstream_model: project.settings.upstream_model.clone(),
        }))))
    }

    /// After a rejected answer or a 429. False when the call is no longer this server's to run, the
    /// switch has gone off, the project is paused, or the upstream's budget is spent.
    pub async fn rerun(
        &self,
        _permit: &Claiming<'_>,
        earlier: &Spent,
        ending: Ending,
        lease: Duration,
    ) -> Result<bool> {
        let run = earlier.run.rerun();
        let mut tx = self.store.write_unsynced().await?;
        let (stored, project) = self.projects.current(&mut tx, &run.project).await?;
        let pause = count_run(&mut tx, &project, &stored, earlier, ending).await?;
        let (call, until) = (tx.pending(run.call).await?, tx.now().plus(lease));
        let is_ours = |call: &Pending| project.routes.source_for(call.api) == Some(run.source);
        let mut again = call
            .filter(|call| is_ours(call) && pause.is_none())
            .zip(project.taker)
            .and_then(|(call, taker)| call.progress.rerun(taker.server, run.attempt, until));
        if again.is_some()
            && run.source == SourceKind::Upstream
            && !charge_again(&mut tx, &project, &stored).await?
        {
            again = None;
        }
        if let Some(again) = &again {
            tx.save_progress(run.call, again).await?;
            tx.open_run(&run, self.store.generation()).await?;
        }
        tx.commit().await?;
        Ok(again.is_some())
    }

    /// Leaves the call parked. After a failure, no server that is running now takes it again.
    /// Returns the project's pause, if it has one.
    pub async fn give_up(
        &self,
        _permit: &Claiming<'_>,
        spent: &Spent,
        failure: Option<Failure>,
    ) -> Result<Option<Pause>> {
        let (run, ending) = (
            &spent.run,
            failure.map_or(Ending::Cancelled, Ending::Failed),
        );
        let mut tx = self.store.write().await?;
        let (server, newest) = (self.store.generation(), tx.meta("generation").await?);
        let given_up = tx.pending(run.call).await?.and_then(|call| match failure {
            Some(failure) => call.progress.fail(server, newest, failure),
            None => call.progress.release(server),
        });
        if let Some(given_up) = given_up {
            tx.save_progress(run.call, &given_up).await?;
        }
        let pause = match tx.project(&run.project).await? {
            Some(stored) => {
                let project = self.projects.resolve(&stored)?;
                count_run(&mut tx, &project, &stored, spent, ending).await?
            }
            None => tx.close_run(spent, ending).await.map(|_| None)?,
        };
        tx.commit().await?;
        Ok(pause)
    }

    /// Returns once somebody has answered or dropped the call, or its project is gone.
    pub async fn no_longer_parked(&self, id: Id) {
        let watch = self.wakeups.watch(vec![id]);
        loop {
            match async { self.store.read().await?.pending(id).await }.await {
                Ok(Some(call)) if call.progress.state.status() == Status::Pending => {
                    watch.changed().await
                }
                Ok(_) => return,
                Err(_) => tokio::time::sleep(RETRY_INTERVAL).await,
            }
        }
    }
}

async fn save_taken(
    tx: &mut Tx,
    call: &Pending,
    taken: &Progress,
    allowance: Allowance,
) -> Result<()> {
    tx.save_progress(call.id, taken).await?;
    if taken.taken_in != call.progress.taken_in {
        tx.count_taken(&call.project, allowance.room() == Some(1))
            .await?;
    }
    Ok(())
}
