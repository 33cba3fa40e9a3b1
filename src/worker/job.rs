//! One call that a worker has taken: ask the source, store its answer, and after a rejection or a
//! 429 ask once more.

use std::sync::Arc;

use tokio::time::{Instant, sleep};

use super::offer::{Offer, Rejection, Reply};
use super::source::Source;
use crate::call::{Id, Invalid};
use crate::model::{Ending, SourceKind, Spent};
use crate::policy::Action;
use crate::runner::{Failure, Reason};
use crate::secret::log::log;
use crate::service::{Job, Permit, Principal, RETRY_INTERVAL, RunEnd, Service};
use crate::wire::{Code, Result};

/// What all of a worker's jobs share.
pub struct Context {
    pub service: Arc<Service>,
    pub source: Source,
    pub who: Arc<Principal>,
}

impl Context {
    pub fn permit<A: Action>(&self) -> Result<Permit<'_, A>> {
        self.service.gate.permit(&self.who)
    }
}

enum Ended {
    Answered,
    Cancelled,
    Failed(Failure),
}

pub async fn run(context: Arc<Context>, job: Box<Job>) {
    let id = job.run.call;
    let mut timer = context.service.metrics().time_run();
    let mut spent = Spent::nothing_yet(job.run.clone());
    let ended = attempts(&context, &job, &mut spent)
        .await
        .unwrap_or_else(|problem| match problem.code {
            Code::ALREADY_ANSWERED | Code::PENDING_NOT_FOUND | Code::PROJECT_NOT_FOUND => {
                Ended::Cancelled
            }
            // Only a shutdown ends the wait for the database.
            Code::STORAGE_UNAVAILABLE => Ended::Cancelled,
            code => {
                log!(WARN, "an answer was not kept", pending = id, cause = code.1);
                Ended::Failed(Reason::Refused.into())
            }
        });
    timer.end = match ended {
        Ended::Answered => RunEnd::Answered,
        Ended::Cancelled => RunEnd::Cancelled,
        Ended::Failed(failure) => RunEnd::Failed(failure.reason),
    };
    drop(timer);
    match ended {
        Ended::Answered => log!(INFO, "answered", pending = id, project = job.run.project),
        Ended::Cancelled => {
            log!(INFO, "run cancelled", pending = id);
            give_up(&context, &spent, None).await;
        }
        Ended::Failed(failure) => {
            let (reason, status) = (failure.reason.code(), failure.status);
            match job.run.source {
                SourceKind::Answerer => log!(
                    WARN,
                    "answerer failed",
                    pending = id,
                    reason = reason,
                    status = status
                ),
                SourceKind::Upstream => log!(
                    WARN,
                    "upstream failed",
                    pending = id,
                    reason = reason,
                    status = status
                ),
            }
            give_up(&context, &spent, Some(failure)).await;
        }
    }
}

/// `spent` is kept at the latest run, whose end is still to be entered in the ledger.
async fn attempts(context: &Context, job: &Job, spent: &mut Spent) -> Result<Ended> {
    let Context {
        service, source, ..
    } = context;
    let (id, job_began, mut rejected) = (job.run.call, Instant::now(), None);
    loop {
        let (attempt, began) = (spent.run.attempt, Instant::now());
        log!(DEBUG, "run started", pending = id, attempt = attempt);
        let reply = source.ask(job, job_began, rejected.as_ref(), unwanted(service, id));
        let reply = reply.await?;
        spent.time = began.elapsed();
        let offer = match reply {
            Reply::Offered(offer) => offer,
            Reply::Busy(failure, wait) if attempt < source.attempts() => {
                tokio::select! {
                    () = sleep(wait) => {}
                    () = unwanted(service, id) => return Ok(Ended::Cancelled),
                }
                match rerun(context, spent, Ending::Failed(failure)).await? {
                    true => continue,
                    false => return Ok(Ended::Failed(failure)),
                }
            }
            Reply::Busy(failure, _) | Reply::Failed(failure) => return Ok(Ended::Failed(failure)),
            Reply::Cancelled => return Ok(Ended::Cancelled),
        };
        let Err(problem) = hand_in(context, &offer, spent).await else {
            return Ok(Ended::Answered);
        };
        spent.tokens = offer.tokens().await?;
        if problem.code != Code::INVALID_ANSWER {
            return Err(problem);
        }
        log!(INFO, "answer rejected", pending = id, attempt = attempt);
        if let Some(reason) = source.gives_up_after_rejection(attempt) {
            return Ok(Ended::Failed(reason.into()));
        }
        if !rerun(context, spent, Ending::Rejected).await? {
            return Ok(Ended::Cancelled);
        }
        let reason = Invalid {
            param: problem.param.unwrap_or_default(),
            message: problem.message,
        };
        rejected = Some(Rejection { offer, reason });
    }
}

/// Ends the latest run, and moves `spent` on to the next. False if there may be none.
async fn rerun(context: &Context, spent: &mut Spent, ending: Ending) -> Result<bool> {
    let asking = || async {
        let (permit, lease) = (context.permit()?, context.source.lease());
        context
            .service
            .jobs
            .rerun(&permit, spent, ending, lease)
            .await
    };
    let may_go_on = through_outages(context, asking).await?;
    if may_go_on {
        *spent = Spent::nothing_yet(spent.run.rerun());
    }
    Ok(may_go_on)
}

async fn hand_in(context: &Context, offer: &Offer, spent: &Spent) -> Result<()> {
    let id = spent.run.call.to_string();
    let answer = || async {
        let (permit, payload) = (context.permit()?, offer.payload(spent));
        let answering = &context.service.answering;
        answering
            .answer_pending(permit, &id, payload, spent.run.source.into())
            .await
    };
    through_outages(context, answer).await.map(drop)
}

/// Returns when nobody needs this run's answer any more.
async fn unwanted(service: &Service, id: Id) {
    tokio::select! {
        () = service.stop.begun() => {}
        () = service.jobs.no_longer_parked(id) => {}
    }
}

pub async fn give_up(context: &Context, spent: &Spent, failure: Option<Failure>) {
    let giving_up = || async {
        let permit = context.permit()?;
        context.service.jobs.give_up(&permit, spent, failure).await
    };
    // If even this fails, the server is stopping, and the claim lapses by itself.
    if let Ok(Some(pause)) = through_outages(context, giving_up).await {
        log!(
            WARN,
            "the answerer is paused by max_failures",
            project = spent.run.project,
            failures = pause.failures
        );
    }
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
