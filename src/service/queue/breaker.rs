//! Applying a project's `max_failures`. The arithmetic is in `model/breaker.rs`.

use crate::call::{Id, Time};
use crate::model::{Ending, Pause, SourceKind, Spent, StoredProject, UpstreamUse};
use crate::service::session::Project;
use crate::store::{Db, Tx};
use crate::wire::{Code, Extra, Problem, Result};

/// Whether the breaker lets the answerer take a call.
pub enum Turn {
    Now,
    At(Time),
    /// After a run that is under way has ended, or a pause.
    Later,
}

pub async fn turn(db: &mut Db, project: &Project, stored: &StoredProject) -> Result<Turn> {
    let breaker = stored.breaker;
    let Some(room) = breaker.room(project.settings.max_failures) else {
        return Ok(Turn::Now);
    };
    Ok(if db.count_running(&stored.id).await? >= room.into() {
        Turn::Later
    } else if breaker.resumes_at > db.now() {
        Turn::At(breaker.resumes_at)
    } else {
        Turn::Now
    })
}

/// Enters the end of a run in the ledger, the upstream's budget and the breaker, once. Returns the
/// pause in force.
pub async fn count_run(
    tx: &mut Tx,
    project: &Project,
    stored: &StoredProject,
    spent: &Spent,
    ending: Ending,
) -> Result<Option<Pause>> {
    let (before, most) = (stored.breaker, project.settings.max_failures);
    if !tx.close_run(spent, ending).await? {
        return Ok(before.pause(most));
    }
    let source = spent.run.source;
    if source == SourceKind::Upstream {
        let tokens = u64::from(spent.tokens.prompt) + u64::from(spent.tokens.completion);
        tx.count_upstream(&stored.id, UpstreamUse { calls: 0, tokens })
            .await?;
    }
    // Else the embeddings of a RAG app would keep a broken answerer from ever being paused.
    let is_another = |failing| failing != source && project.routes.has(failing);
    if ending == Ending::Answered && before.failing_source().is_some_and(is_another) {
        return Ok(before.pause(most));
    }
    let after = before.after(ending, most, tx.now());
    if after != before {
        let pauses = before.pause(most).is_none() && after.pause(most).is_some();
        tx.save_breaker(&stored.id, after, pauses).await?;
    }
    Ok(after.pause(most))
}

pub fn paused(project: &Project, pause: Pause, call: Id) -> Problem {
    let message = format!(
        "{pause} {} The call stays parked as {call}.",
        project.how_to_resume
    );
    Problem::new(Code::ANSWERER_FAILED, message).with(Extra::Failed {
        pending_id: call,
        reason: "paused",
    })
}
