//! One call that the answerer has taken: ask the source, store its answer, and after a rejection
//! ask once more.

use std::sync::Arc;

use tokio::time::sleep;

use super::source::{Rejection, Reply, Source};
use crate::call::{Id, Invalid};
use crate::model::Origin;
use crate::policy::Action;
use crate::runner::{Failure, Reason};
use crate::secret::log::log;
use crate::service::{Job, Permit, Principal, RETRY_INTERVAL, RunEnd, Service};
use crate::wire::{Code, Result};

/// What all of a worker's jobs share.
pub struct Context {
    pub service: Arc<Service>,
    pub source: Source,
    pub who: Principal,
}

impl Context {
    pub fn permit<A: Action>(&self) -> Result<Permit<'_, A>> {
        self.service.gate.permit(&self.who)
    }
}

pub const REFUSED: Failure = Failure {
    reason: Reason::Refused,
    status: None,
};

enum Ended {
    Answered,
    Cancelled,
    Failed(Failure),
}

pub async fn run(context: Arc<Context>, job: Job) {
    let (id, project) = (job.id, job.project.clone());
    let mut timer = context.service.metrics().time_run();
    let ended = attempts(&context, &job)
        .await
        .unwrap_or_else(|problem| match problem.code {
            Code::ALREADY_ANSWERED | Code::PENDING_NOT_FOUND | Code::PROJECT_NOT_FOUND => {
                Ended::Cancelled
            }
            // Only a shutdown ends the wait for the database.
            Code::STORAGE_UNAVAILABLE => Ended::Cancelled,
            _ => Ended::Failed(REFUSED),
        });
    timer.end = match ended {
        Ended::Answered => RunEnd::Answered,
        Ended::Cancelled => RunEnd::Cancelled,
        Ended::Failed(failure) => RunEnd::Failed(failure.reason),
    };
    drop(timer);
    match ended {
        Ended::Answered => log!(INFO, "answered", pending = id, project = project),
        Ended::Cancelled => {
            log!(INFO, "run cancelled", pending = id);
            give_up(&context, id, None).await;
        }
        Ended::Failed(failure) => {
            log!(
                WARN,
                "answerer failed",
                pending = id,
                reason = failure.reason.code(),
                status = failure.status
            );
            give_up(&context, id, Some(failure)).await;
        }
    }
}

async fn attempts(context: &Context, job: &Job) -> Result<Ended> {
    let Context {
        service, source, ..
    } = context;
    let mut rejected = None;
    for attempt in 1..=source.attempts() {
        let retry = || async {
            service
                .jobs
                .retry(&context.permit()?, job, attempt, source.lease())
                .await
        };
        if attempt > 1 && !through_outages(context, retry).await? {
            return Ok(Ended::Cancelled);
        }
        log!(DEBUG, "run started", pending = job.id, attempt = attempt);
        let offer = match source
            .ask(job, rejected.as_ref(), unwanted(service, job.id))
            .await?
        {
            Reply::Offered(offer) => offer,
            Reply::Failed(failure) => return Ok(Ended::Failed(failure)),
            Reply::Cancelled => return Ok(Ended::Cancelled),
        };
        let id = job.id.to_string();
        let answer = || async {
            let (permit, payload) = (context.permit()?, offer.payload.clone());
            service
                .answering
                .answer_pending(permit, &id, payload, Origin::Answerer)
                .await
        };
        match through_outages(context, answer).await {
            Err(problem) if problem.code == Code::INVALID_ANSWER => {
                log!(INFO, "answer rejected", pending = job.id, attempt = attempt);
                let reason = Invalid {
                    param: problem.param.unwrap_or_default(),
                    message: problem.message,
                };
                rejected = Some(Rejection { offer, reason });
            }
            stored => return stored.map(|_| Ended::Answered),
        }
    }
    Ok(Ended::Failed(Failure {
        reason: Reason::RejectedTwice,
        status: None,
    }))
}

/// Returns when nobody needs this run's answer any more.
async fn unwanted(service: &Service, id: Id) {
    tokio::select! {
        () = service.stop.begun() => {}
        () = service.jobs.no_longer_parked(id) => {}
    }
}

pub async fn give_up(context: &Context, id: Id, failure: Option<Failure>) {
    // If even this fails, the server is stopping, and the claim lapses by itself.
    let _ = through_outages(context, || async {
        context
            .service
            .jobs
            .give_up(&context.permit()?, id, failure)
            .await
    })
    .await;
}

/// A run has been paid for, so its result waits for the database, and keeps its slot meanwhile.
async fn through_outages<T, Work: Future<Output = Result<T>>>(
    context: &Context,
    work: impl Fn() -> Work,
) -> Result<T> {
    loop {
        match work().await {
            Err(problem)
                if problem.code == Code::STORAGE_UNAVAILABLE
                    && !context.service.stop.has_begun() => {}
            done => return done,
        }
        tokio::select! {
            () = sleep(RETRY_INTERVAL) => {}
            () = context.service.stop.begun() => {}
        }
    }
}
