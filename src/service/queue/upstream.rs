//! Applying the upstream's budgets and dry run, and telling an app why the upstream gave it nothing.

use crate::call::{Id, Request};
use crate::model::{StoredProject, UpstreamUse};
use crate::runner::{Failure, Reason};
use crate::service::session::Project;
use crate::store::Tx;
use crate::wire::{Code, Extra, Problem, Result};

/// Counts one request that is about to be sent, or says why it may not be. The caller holds the
/// write lock from before it read `stored`, so the count is exact in any burst.
pub async fn charge(
    tx: &mut Tx,
    project: &Project,
    stored: &StoredProject,
    request: &Request,
) -> Result<std::result::Result<(), Reason>> {
    if project.settings.upstream_dry_run {
        let tokens = request.prompt_tokens();
        tx.count_dry_call(&stored.id, tokens).await?;
        return Ok(Err(Reason::UpstreamDryRun));
    }
    Ok(match charge_again(tx, project, stored).await? {
        true => Ok(()),
        false => Err(Reason::UpstreamBudget),
    })
}

/// The same for a call that has been sent before. False if it may not be sent.
pub async fn charge_again(tx: &mut Tx, project: &Project, stored: &StoredProject) -> Result<bool> {
    let settings = &project.settings;
    if settings.upstream_dry_run || stored.upstream.spent_budget(settings).is_some() {
        return Ok(false);
    }
    tx.count_upstream(
        &stored.id,
        UpstreamUse {
            calls: 1,
            tokens: 0,
        },
    )
    .await?;
    Ok(true)
}

/// The refusal of a miss that is known not to fit the budget, which so need not be parked. A dry
/// run goes on counting past the budget.
pub fn refuse_over_budget(project: &Project, stored: &StoredProject) -> Option<Problem> {
    let budget = stored.upstream.spent_budget(&project.settings);
    let budget = budget.filter(|_| !project.settings.upstream_dry_run)?;
    Some(over_budget(project, &format!(" ({budget})")))
}

fn over_budget(project: &Project, which: &str) -> Problem {
    let message = format!(
        "This call has no recording, and project '{}' has spent its budget for the \
         upstream{which}. {}",
        project.id, project.how_to_pass_budget
    );
    Problem::new(Code::UPSTREAM_BUDGET, message)
}

/// It has the provider's status and never its words, which can quote the operator's key.
pub fn upstream_failed(project: &Project, call: Id, failure: Failure) -> Problem {
    let problem = match failure.reason {
        Reason::UpstreamBudget => over_budget(project, ""),
        Reason::UpstreamDryRun => Problem::new(
            Code::UPSTREAM_DRY_RUN,
            "This call has no recording. It was counted and not sent, since upstream_dry_run is on.",
        ),
        reason => Problem::new(
            match reason {
                Reason::UpstreamTimeout => Code::UPSTREAM_TIMEOUT,
                _ => Code::UPSTREAM_ERROR,
            },
            format!(
                "{} Nothing was stored, and the call stays parked as {call}. {}",
                cause(failure),
                project.how_to_try_again
            ),
        ),
    };
    problem.with(Extra::UpstreamFailed {
        pending_id: call,
        reason: failure.reason.code(),
        upstream_status: failure.status,
    })
}

fn cause(Failure { reason, status }: Failure) -> String {
    if let Some(status) = status {
        let advice = match status {
            300..=399 => {
                "semula follows no redirect: put the final address in SEMULA_UPSTREAM_URL."
            }
            401 | 403 => "Check SEMULA_UPSTREAM_KEY.",
            404 => "Check the model's name, and that SEMULA_UPSTREAM_URL is a base such as …/v1.",
            429 => "Check the key's quota, or lower SEMULA_UPSTREAM_CONCURRENCY.",
            500.. => "The fault is the provider's.",
            _ => "It refused the request: check the model's name and the parameters.",
        };
        return format!("The upstream answered with status {status}. {advice}");
    }
    let cause = match reason {
        Reason::UpstreamTimeout => "did not answer within SEMULA_UPSTREAM_TIMEOUT",
        Reason::UpstreamUnreachable => "could not be reached: check SEMULA_UPSTREAM_URL",
        Reason::UpstreamCut => "broke off in the middle of its reply",
        Reason::UpstreamTooLong => "sent a reply that is over the limit on size",
        Reason::UpstreamSecret => "sent a reply that holds one of the server's secrets",
        Reason::UpstreamUnfit => "cannot be asked this call whole",
        _ => "sent a reply that holds no answer: check SEMULA_UPSTREAM_URL",
    };
    format!("The upstream {cause} ({}).", reason.code())
}
