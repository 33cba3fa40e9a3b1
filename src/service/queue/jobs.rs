//! The queue as the answerer's worker sees it. Each method applies one transition of
//! `model::Progress` under the write lock.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::watch;

use crate::call::{Id, Request};
use crate::model::{Allowance, ProjectId, Status, StoredProject};
use crate::policy::action;
use crate::runner::Failure;
use crate::service::gate::Permit;
use crate::service::live::{Projects, RETRY_INTERVAL, Wakeups};
use crate::service::session::Project;
use crate::store::{Store, Tx};
use crate::wire::Result;

type Claiming<'a> = Permit<'a, action::ClaimPending>;

pub struct Job {
    pub id: Id,
    pub project: ProjectId,
    pub request: Request,
}

pub enum Next {
    Job(Job),
    /// Nothing to take now. If anybody has a call, the first claim lapses after this long.
    Idle(Option<Duration>),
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

    /// Takes the oldest free call of the first project, by `rank`, that has one. The switch and the
    /// ceiling are read in the same transaction, so no call is taken in spite of them.
    pub async fn take<Rank: Ord>(
        &self,
        _permit: &Claiming<'_>,
        lease: Duration,
        rank: impl Fn(&ProjectId) -> Rank,
    ) -> Result<Next> {
        let tx = self.store.write_unsynced().await?;
        self.store.in_one_go(self.take_in(tx, lease, rank)).await
    }

    async fn take_in<Rank: Ord>(
        &self,
        mut tx: Tx,
        lease: Duration,
        rank: impl Fn(&ProjectId) -> Rank,
    ) -> Result<Next> {
        let mut waiting = tx.projects_with_parked_calls().await?;
        waiting.sort_by_key(|stored| rank(&stored.id));
        // Before the queues are read, so that a claim which lapses meanwhile is not missed.
        let now = tx.now();
        for stored in &waiting {
            let project = self.projects.resolve(stored)?;
            let Some(id) = take_oldest(&mut tx, &project, stored, lease).await? else {
                continue;
            };
            let Some((_, mut request)) = tx.pending_with_request(id).await? else {
                continue;
            };
            tx.commit().await?;
            project.redact(&mut request);
            return Ok(Next::Job(Job {
                id,
                project: stored.id.clone(),
                request,
            }));
        }
        let lapse = if waiting.is_empty() {
            None
        } else {
            tx.next_claim_to_lapse(now).await?
        };
        tx.commit().await?;
        Ok(Next::Idle(lapse.map(|lapse| self.store.now().until(lapse))))
    }

    /// False when the call is no longer this server's to run, or the switch has gone off.
    pub async fn retry(
        &self,
        _permit: &Claiming<'_>,
        job: &Job,
        attempt: u32,
        lease: Duration,
    ) -> Result<bool> {
        let mut tx = self.store.write_unsynced().await?;
        let (_, project) = self.projects.current(&mut tx, &job.project).await?;
        let (call, until) = (tx.pending(job.id).await?, tx.now().plus(lease));
        let retried = call
            .zip(project.taker)
            .and_then(|(call, taker)| call.progress.retry(taker.server, attempt, until));
        if let Some(retried) = &retried {
            tx.save_progress(job.id, retried).await?;
        }
        tx.commit().await?;
        Ok(retried.is_some())
    }

    /// Leaves the call parked. After a failure, no server that is running now takes it again.
    pub async fn give_up(
        &self,
        _permit: &Claiming<'_>,
        id: Id,
        failure: Option<Failure>,
    ) -> Result<()> {
        let mut tx = self.store.write().await?;
        let (server, newest) = (self.store.generation(), tx.meta("generation").await?);
        let given_up = tx.pending(id).await?.and_then(|call| match failure {
            Some(failure) => call.progress.fail(server, newest, failure),
            None => call.progress.release(server),
        });
        if let Some(given_up) = given_up {
            tx.save_progress(id, &given_up).await?;
        }
        Ok(tx.commit().await?)
    }

    /// Returns once somebody has answered the call, or its project is gone.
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

async fn take_oldest(
    tx: &mut Tx,
    project: &Project,
    stored: &StoredProject,
    lease: Duration,
) -> Result<Option<Id>> {
    let Some(taker) = project.taker else {
        return Ok(None);
    };
    let (allowance, now) = (Allowance::of(stored, project.settings.max_misses), tx.now());
    // At the ceiling, only a call that this run has counted may be tried again.
    let taken_in = (allowance.room() == Some(0)).then_some(stored.run);
    let Some(call) = tx.oldest_open_to(taker, &stored.id, taken_in, now).await? else {
        return Ok(None);
    };
    let Some(taken) = call.progress.take(taker, allowance, now, now.plus(lease)) else {
        return Ok(None);
    };
    tx.save_progress(call.id, &taken).await?;
    if taken.taken_in != call.progress.taken_in {
        tx.count_taken(&stored.id, allowance.room() == Some(1))
            .await?;
    }
    Ok(Some(call.id))
}
