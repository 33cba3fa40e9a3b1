//! One claimed call: run, answer, and after a rejection run once more.

use std::sync::Arc;

use tokio::time::sleep;

use super::Context;
use crate::call::{Id, Invalid, answerer_input};
use crate::runner::{Failure, Outcome, Printed, Reason};
use crate::secret::log::log;
use crate::service::{Code, Job, Payload, RETRY_INTERVAL, Result, RunEnd, costly};
use crate::store::Origin;

pub const REFUSED: Failure = Failure { reason: Reason::Refused, status: None };

enum Ended {
    Answered,
    Cancelled,
    Failed(Failure),
}

pub async fn run(context: Arc<Context>, job: Job) {
    let (id, project) = (job.id, job.project.clone());
    context.media_warning.consider(&job);
    let mut timer = context.service.metrics.time_run();
    let ended = attempts(&context, &job).await.unwrap_or_else(|problem| match problem.code {
        Code::ALREADY_ANSWERED | Code::PENDING_NOT_FOUND | Code::PROJECT_NOT_FOUND => Ended::Cancelled,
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
            log!(WARN, "answerer failed", pending = id, reason = failure.reason.code(), status = failure.status);
            give_up(&context, id, Some(failure)).await;
        }
    }
}

async fn attempts(context: &Context, job: &Job) -> Result<Ended> {
    let Context { service, runner, who, .. } = context;
    let mut rejected: Option<(Invalid, Arc<Printed>)> = None;
    for attempt in 1..=runner.answerer().attempts() {
        let renew = || async { service.renew_claim(&service.permit(who)?, job, attempt, context.lease()).await };
        if attempt > 1 && !through_outages(context, renew).await? {
            return Ok(Ended::Cancelled);
        }
        let retry = rejected.as_ref().map(|(rejection, printed)| (rejection, printed.text()));
        let input = costly(|| answerer_input(&job.request, &job.request.shape(), job.project.as_str(), job.id, retry));
        let unwanted = async {
            tokio::select! {
                () = service.stopping() => {}
                () = service.no_longer_parked(job.id) => {}
            }
        };
        log!(DEBUG, "run started", pending = job.id, attempt = attempt);
        let printed = match runner.run(input.await?, unwanted).await {
            Outcome::Printed(printed) => Arc::new(printed),
            Outcome::Failed(failure) => return Ok(Ended::Failed(failure)),
            Outcome::Cancelled => return Ok(Ended::Cancelled),
        };
        let payload = Payload::Output { printed: printed.clone(), output: runner.answerer().output() };
        let id = job.id.to_string();
        let answer =
            || async { service.answer_pending(service.permit(who)?, &id, payload.clone(), Origin::Answerer).await };
        match through_outages(context, answer).await {
            Err(problem) if problem.code == Code::INVALID_ANSWER => {
                log!(INFO, "answer rejected", pending = job.id, attempt = attempt);
                rejected =
                    Some((Invalid { param: problem.param.unwrap_or_default(), message: problem.message }, printed));
            }
            stored => return stored.map(|_| Ended::Answered),
        }
    }
    Ok(Ended::Failed(Failure { reason: Reason::RejectedTwice, status: None }))
}

pub async fn give_up(context: &Context, id: Id, failure: Option<Failure>) {
    let Context { service, who, .. } = context;
    // If even this fails, the server is stopping, and the claim lapses by itself.
    let _ = through_outages(context, || async { service.give_up(&service.permit(who)?, id, failure).await }).await;
}

/// A run has been paid for, so its result waits for the database, and keeps its slot meanwhile.
async fn through_outages<T, Work: Future<Output = Result<T>>>(context: &Context, work: impl Fn() -> Work) -> Result<T> {
    loop {
        match work().await {
            Err(problem) if problem.code == Code::STORAGE_UNAVAILABLE && !context.service.is_stopping() => {}
            done => return done,
        }
        tokio::select! {
            () = sleep(RETRY_INTERVAL) => {}
            () = context.service.stopping() => {}
        }
    }
}
