//! The one way in which a parked call is answered, for the answerer, the upstream, REST, MCP and the
//! command line alike.

use std::sync::Arc;

use super::breaker::count_run;
use super::listing::{covered_call, no_such_call};
use crate::call::{
    Answer, Api, Id, Invalid, Request, Submission, Tokens, judge, judge_completion, judge_output,
    reported_model,
};
use crate::model::{
    Actor, Ending, Origin, Pending, Provenance, Response, SourceKind, Spent, Status,
};
use crate::policy::{Output, action};
use crate::runner::Printed;
use crate::service::catalog::{Given, file_answer, file_vector};
use crate::service::gate::Permit;
use crate::service::live::Projects;
use crate::service::threads::slow_work;
use crate::store::{Audited, Store, Tx};
use crate::wire::replies::Answered;
use crate::wire::{Code, Extra, Problem, Result};

/// An answer that has not been judged yet.
#[derive(Clone)]
pub enum Payload {
    /// JSON as it was sent, so that its numbers keep their spelling.
    Json(String),
    /// What a source gave, how that is to be read, and the run that it took.
    Output {
        printed: Arc<Printed>,
        output: Output,
        spent: Spent,
        /// What was known before the run.
        provenance: Provenance,
    },
}

struct Accepted {
    /// One, or one for each input of a batch of embeddings.
    parts: Vec<Part>,
    origin: Origin,
    provenance: Arc<Provenance>,
    spent: Option<Spent>,
}

fn accept(
    request: Request,
    payload: Payload,
    origin: Origin,
) -> std::result::Result<Accepted, Invalid> {
    let (answer, provenance, spent) = match payload {
        Payload::Json(text) => {
            let answer = judge(&request, Submission::Json(&text))?;
            (answer, Provenance::of(origin), None)
        }
        Payload::Output {
            printed,
            output,
            spent,
            provenance,
        } => {
            let answer = match spent.run.source {
                SourceKind::Upstream => judge_completion(&request, &printed)?,
                SourceKind::Answerer => judge_output(&request, &printed, output)?,
            };
            let model = reported_model(&request, &printed, output, &answer);
            let (provenance, tokens) =
                (provenance.after_run(model, spent.time), Tokens::of(&answer));
            (answer, provenance, Some(Spent { tokens, ..spent }))
        }
    };
    Ok(Accepted {
        parts: parts(request, answer),
        origin,
        provenance: provenance.into(),
        spent,
    })
}

/// What goes into one entry.
struct Part {
    answer: Arc<Answer>,
    probes: Vec<String>,
    request: Request,
}

fn parts(request: Request, answer: Answer) -> Vec<Part> {
    let part = |(request, answer): (Request, Answer)| Part {
        answer: Arc::new(answer),
        probes: request.probes(),
        request,
    };
    match request.is_embedding() {
        true => request
            .into_inputs()
            .zip(answer.for_each_input())
            .map(part)
            .collect(),
        false => vec![part((request, answer))],
    }
}

pub(super) fn still_open(pending: &Pending) -> Result<()> {
    let Some(entry) = pending.progress.state.entry() else {
        return Ok(());
    };
    let message = format!(
        "This call is already answered, by entry {entry}. Edit that entry to change the answer."
    );
    Err(Problem::new(Code::ALREADY_ANSWERED, message).with(Extra::AnsweredBy { entry_id: entry }))
}

pub struct Answering {
    pub(in crate::service) store: Arc<Store>,
    pub(in crate::service) projects: Arc<Projects>,
}

impl Answering {
    pub async fn answer_pending(
        &self,
        permit: Permit<'_, action::AnswerPending>,
        id: &str,
        payload: Payload,
        origin: Origin,
    ) -> Result<Answered> {
        let (who, id) = (permit.actor(), Id::parse(id).ok_or_else(no_such_call)?);
        let (pending, request) = covered_call(&self.store, &permit, id).await?;
        still_open(&pending)?;
        let accepted = slow_work(move || accept(request, payload, origin))
            .await?
            .map_err(|invalid| Problem::invalid(Code::INVALID_ANSWER, invalid))?;
        let tx = self.store.write().await?;
        self.store
            .in_one_go(self.store_answer(tx, who, id, accepted))
            .await
    }

    async fn store_answer(
        &self,
        mut tx: Tx,
        who: Actor,
        id: Id,
        accepted: Accepted,
    ) -> Result<Answered> {
        let Accepted {
            parts,
            origin,
            provenance,
            spent,
        } = accepted;
        let call = tx.pending(id).await?.ok_or_else(no_such_call)?;
        still_open(&call)?;
        let (stored, project) = self.projects.current(&mut tx, &call.project).await?;
        let (mut first, mut recorded) = (None, Vec::new());
        for part in parts {
            let response = Response::new(call.sample, part.answer, provenance.clone(), tx.now());
            let given = Given {
                who,
                project: &project,
                request: part.request,
                response: response.clone(),
                probes: part.probes,
                origin,
            };
            let (entry, is_kept) = match call.api {
                Api::Embeddings => file_vector(&mut tx, given).await?,
                _ => (file_answer(&mut tx, &call, given).await?, true),
            };
            first = first.or(Some(entry));
            recorded.extend(is_kept.then_some((entry, response)));
        }
        let entry = first.ok_or_else(Problem::internal)?;
        // A change of keys can leave two parked calls that are now the same.
        for same in tx.parked_under(&call.project, call.key).await? {
            if same.sample == call.sample {
                tx.mark_answered(&same, entry).await?;
            }
        }
        if let Some(spent) = &spent {
            count_run(&mut tx, &project, &stored, spent, Ending::Answered).await?;
        }
        if who != Actor::Answerer {
            tx.audit(
                who,
                Some(&call.project),
                Audited::PendingAnswered { pending: id, entry },
            )
            .await?;
        }
        for (entry, response) in &recorded {
            project.note_recorded(*entry, response);
        }
        tx.commit().await?;
        Ok(Answered {
            entry_id: entry,
            pending_id: id,
            status: Status::Answered,
        })
    }
}
