//! The one way in which a parked call is answered, for the answerer, REST, MCP and the command line alike.

use std::sync::Arc;

use serde_json::{Value, json};

use super::filing::Given;
use super::pending::no_such_call;
use super::{Code, Problem, Result, Service, costly};
use crate::call::{Answer, Id, Request, Submission, judge, judge_output};
use crate::policy::{Output, Permit, Principal, PrincipalKind, action};
use crate::runner::Printed;
use crate::store::{Audited, Origin, Pending, Response, Tx};

#[derive(Clone)]
pub enum Payload {
    /// JSON as it was sent, so that its numbers keep their spelling.
    Json(String),
    Output {
        printed: Arc<Printed>,
        output: Output,
    },
}

struct Accepted {
    answer: Arc<Answer>,
    probes: Vec<String>,
    request: Request,
    origin: Origin,
}

fn still_open(pending: &Pending) -> Result<()> {
    let Some(entry) = pending.entry_id else { return Ok(()) };
    let message = format!("This call is already answered, by entry {entry}. Edit that entry to change the answer.");
    Err(Problem::new(Code::ALREADY_ANSWERED, message).with("entry_id", json!(entry)))
}

impl Service {
    pub async fn answer_pending(
        &self,
        permit: Permit<'_, action::AnswerPending>,
        id: &str,
        payload: Payload,
        origin: Origin,
    ) -> Result<Value> {
        let (who, id) = (permit.principal(), Id::parse(id).ok_or_else(no_such_call)?);
        let (pending, request) = self.covered_pending(&permit, id).await?;
        still_open(&pending)?;
        let judged = costly(move || {
            let answer = match &payload {
                Payload::Json(text) => judge(&request, Submission::Json(text)),
                Payload::Output { printed, output } => judge_output(&request, printed, *output),
            };
            answer.map(|answer| Accepted { answer: Arc::new(answer), probes: request.probes(), request, origin })
        });
        let accepted = judged.await?.map_err(|invalid| Problem::invalid(Code::INVALID_ANSWER, invalid))?;
        let tx = self.store.write().await?;
        self.store.in_one_go(self.store_answer(tx, who, id, accepted)).await
    }

    async fn store_answer(&self, mut tx: Tx, who: &Principal, id: Id, accepted: Accepted) -> Result<Value> {
        let Accepted { answer, probes, request, origin } = accepted;
        let pending = tx.pending(id).await?.ok_or_else(no_such_call)?;
        still_open(&pending)?;
        let Pending { project, key, sample, reserved_entry_id, .. } = pending;
        let (response, (_, current)) = (Response::new(sample, answer), self.current_project(&mut tx, &project).await?);
        let given = Given { who, project: &current, request, response: response.clone(), probes, origin };
        let entry = match tx.recording(&project, key).await? {
            Some(recording) => self.add_response(&mut tx, recording.id, given).await?,
            None => self.add_entry(&mut tx, reserved_entry_id, given).await?,
        };
        // Re-keying can also leave two parked calls that are now the same.
        for same in tx.parked_under(&project, key).await?.iter().filter(|other| other.sample == sample) {
            tx.mark_answered(same.id, entry).await?;
        }
        if who.kind != PrincipalKind::Answerer {
            tx.audit(who, Some(&project), Audited::PendingAnswered { pending: id, entry }).await?;
        }
        if let Some(eval) = self.eval_in(&project) {
            let holds_credential = response.answer.holds_credential();
            eval.seen().recording(entry, &response, holds_credential);
        }
        tx.commit().await?;
        Ok(json!({"entry_id": entry, "pending_id": id, "status": "answered"}))
    }
}
