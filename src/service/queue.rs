//! The queue as the answerer's worker sees it.

use std::time::Duration;

use super::ceiling::room;
use super::{Project, RETRY_INTERVAL, Result, Service, after};
use crate::call::{Id, Request, Time};
use crate::policy::{Permit, action};
use crate::runner::Failure;
use crate::store::{Claimant, ProjectId, Status, Tx};

type Claiming<'a> = Permit<'a, action::ClaimPending>;

pub struct Job {
    pub id: Id,
    pub project: ProjectId,
    pub request: Request,
}

pub enum Next {
    Job(Job),
    /// Nothing to take now. Somebody's claim lapses at that time, if any is held.
    Idle(Option<Time>),
}

impl Service {
    /// `semula run` answers only the calls made during it.
    pub(super) fn first_answered_run(&self, project: &Project) -> i64 {
        let Some(eval) = &self.eval else { return 0 };
        // A project that is deleted and made again counts its runs afresh.
        eval.first_run.get().map_or(project.run, |first| project.run.min(*first))
    }

    pub fn work(&self) -> tokio::sync::watch::Receiver<()> {
        self.live.wakeups.work()
    }

    /// Claims the oldest free call of the first project, by `rank`, that has one. The switch is read in the same
    /// transaction, so no call is claimed after it has gone off.
    pub async fn claim_for_answerer<Rank: Ord>(
        &self,
        _permit: &Claiming<'_>,
        lease: Duration,
        rank: impl Fn(&ProjectId) -> Rank,
    ) -> Result<Next> {
        let tx = self.store.write_unsynced().await?;
        self.store.in_one_go(self.claim_in(tx, lease, rank)).await
    }

    async fn claim_in<Rank: Ord>(
        &self,
        mut tx: Tx,
        lease: Duration,
        rank: impl Fn(&ProjectId) -> Rank,
    ) -> Result<Next> {
        let mut rows = tx.projects_with_parked_calls().await?;
        rows.sort_by_key(|row| rank(&row.id));
        let now = Time::now();
        for row in &rows {
            let project = self.compile(row)?;
            if !project.is_answered {
                continue;
            }
            let room = room(&project, row);
            let only_taken_in = (room == Some(0)).then_some(row.run);
            let claimant = Claimant::Answerer { eligible: self.eligible(&project), only_taken_in };
            let Some(claimed) = tx.claim(claimant, now, after(lease)).await? else { continue };
            if room.is_some() && claimed.taken_in != row.run {
                tx.count_taken(&claimed, row.run, room == Some(1)).await?;
            }
            let Some((_, mut request)) = tx.pending_with_request(claimed.id).await? else { continue };
            tx.commit().await?;
            project.redact(&mut request);
            return Ok(Next::Job(Job { id: claimed.id, project: claimed.project, request }));
        }
        let lapse = if rows.is_empty() { None } else { tx.next_claim_to_lapse(now).await? };
        tx.commit().await?;
        Ok(Next::Idle(lapse))
    }

    /// False when the call is no longer this server's to run, or the switch has gone off.
    pub async fn renew_claim(&self, _permit: &Claiming<'_>, job: &Job, attempt: u32, lease: Duration) -> Result<bool> {
        let mut tx = self.store.write_unsynced().await?;
        let renewed = self.current_project(&mut tx, &job.project).await?.1.is_answered
            && tx.renew_for_attempt(job.id, self.store.generation(), attempt, after(lease)).await?;
        tx.commit().await?;
        Ok(renewed)
    }

    /// Leaves the call parked. After a failure, no server that is running now takes it again.
    pub async fn give_up(&self, _permit: &Claiming<'_>, id: Id, failure: Option<Failure>) -> Result<()> {
        let mut tx = self.store.write().await?;
        match failure {
            Some(failure) => tx.record_failure(id, self.store.generation(), failure).await?,
            None => tx.release(id, self.store.generation()).await?,
        }
        Ok(tx.commit().await?)
    }

    /// Returns once somebody has answered the call, or its project is gone.
    pub async fn no_longer_parked(&self, id: Id) {
        let watch = self.live.wakeups.watch(vec![id]);
        loop {
            match async { self.store.read().await?.pending(id).await }.await {
                Ok(Some(pending)) if pending.status == Status::Pending => watch.changed().await,
                Ok(_) => return,
                Err(_) => tokio::time::sleep(RETRY_INTERVAL).await,
            }
        }
    }
}
