//! The one way in which a parked call is answered, for the answerer, REST, MCP and the command line alike.

use std::sync::Arc;

use serde_json::{Value, json};

use super::entry_writes::Edit;
use super::pending::no_such_call;
use super::{Code, Problem, Result, Service, costly};
use crate::call::{Answer, CallKeys, Id, Request, Submission, judge, judge_output};
use crate::policy::{Output, Permit, Principal, PrincipalKind, action};
use crate::runner::Printed;
use crate::store::{Audited, Entry, Origin, Pending, Response, Selection, Tx};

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
        let Accepted { answer, probes, mut request, origin } = accepted;
        let pending = tx.pending(id).await?.ok_or_else(no_such_call)?;
        still_open(&pending)?;
        let Pending { project, key, sample, reserved_entry_id, .. } = pending;
        let response = Response::new(sample, answer);
        let entry = match tx.recording(&project, key).await? {
            Some(recording) => self.add_response(&mut tx, who, recording.id, response.clone()).await?,
            None => {
                let keys = self.current_project(&mut tx, &project).await?.1.admit(&mut request);
                let new =
                    Entry::new(reserved_entry_id, project.clone(), keys.current, request, response.clone(), origin);
                self.add_entry(&mut tx, who, new, keys, &probes).await?
            }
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

    /// Returns the id of the entry that has the answer, which is seldom another than the new one's.
    async fn add_entry(
        &self,
        tx: &mut Tx,
        who: &Principal,
        mut new: Entry,
        keys: CallKeys,
        probes: &[String],
    ) -> Result<Id> {
        match tx.recording_for(&new.project, keys).await? {
            Some((_, old)) if self.is_superseded(&new.project, &old, keys) => {
                let old = tx.entry(old.id).await?.ok_or_else(Problem::internal)?;
                self.save_over(tx, who, &old, new, probes).await.map(|()| old.recording.id)
            }
            // The call was parked under the key of an older entry, which has been deleted since.
            Some((key, other)) if key == keys.current => {
                let response = new.recording.responses.iter().next().cloned().ok_or_else(Problem::internal)?;
                self.add_response(tx, who, other.id, response).await
            }
            _ => {
                // Re-keying can part a call from the entry whose id it reserved.
                if tx.recording_by_id(new.recording.id).await?.is_some() {
                    new.recording.id = Id::new();
                }
                self.save_new(tx, who, &new, probes).await.map(|()| new.recording.id)
            }
        }
    }

    async fn add_response(&self, tx: &mut Tx, who: &Principal, id: Id, mut response: Response) -> Result<Id> {
        let mut entry = tx.entry(id).await?.ok_or_else(Problem::internal)?;
        let (recording, sample) = (&mut entry.recording, response.sample);
        let replaced = recording.responses.get(sample);
        // Only `--rerecord` parks a sample that exists, and the entry may have been pinned since.
        if recording.pinned && replaced.is_some() {
            return Ok(id);
        }
        // A pinned entry may gain a sample, but not one that its selection would then serve.
        let is_first = recording.responses.iter().all(|other| other.is_spare || sample < other.sample);
        let would_be_selected = is_first || recording.selection != Selection::First;
        response.is_spare = replaced.map_or(recording.pinned && would_be_selected, |replaced| replaced.is_spare);
        recording.responses.set(response);
        let edit = Edit { summary: format!("recorded sample {sample}"), forced: false, changes_answers: true };
        self.save_edit(tx, who, &mut entry, edit).await.map(|()| id)
    }
}
