//! Where an app's call enters: it is replayed from memory where possible, else decided in the
//! database.

use std::collections::HashMap;
use std::sync::Arc;

use super::witness::call_error;
use super::{Answers, Call, Explainer, Parking, Resolved, Witness};
use crate::call::{Answer, AnswerRef, Request};
use crate::model::{CallOutcome, Recording, ScopeId};
use crate::policy::action;
use crate::service::gate::Permit;
use crate::service::journal::{CallLine, Journal, Refusal, Scopes};
use crate::service::live::{Cache, Projects};
use crate::service::session::{Project, Session};
use crate::store::Store;
use crate::wire::{Problem, Result};

type Calling<'p> = Permit<'p, action::Call>;

pub struct Calls {
    pub(in crate::service) store: Arc<Store>,
    pub(in crate::service) journal: Arc<Journal>,
    pub(in crate::service) session: Arc<Session>,
    pub(in crate::service) cache: Arc<Cache>,
    pub(in crate::service) projects: Arc<Projects>,
    pub(in crate::service) explainer: Arc<Explainer>,
    pub(in crate::service) scopes: Arc<Scopes>,
    pub(in crate::service) parking: Parking,
}

impl Calls {
    pub async fn project(&self, permit: &Calling<'_>, name: &str) -> Result<Arc<Project>> {
        self.projects.named(permit, name).await
    }

    /// Enters the call's scope, if it has one.
    pub fn witness(
        &self,
        permit: &Calling<'_>,
        project: &Arc<Project>,
        scope: Option<ScopeId>,
        path: impl FnOnce() -> String,
    ) -> Result<Witness> {
        let run = self.session.run_notes().cloned();
        let scope = match scope {
            None if run.is_none() => return Ok(Witness::default()),
            None => None,
            Some(id) => {
                project.summary.scoped_call();
                Some((id, self.scopes.enter(&project.id, project.epoch, id)?))
            }
        };
        Ok(Witness::new(
            permit.actor(),
            project.clone(),
            path(),
            run,
            scope,
        ))
    }

    pub async fn call(&self, permit: Calling<'_>, call: Call) -> Result<Resolved> {
        let mut line = CallLine::begin(
            &self.journal,
            &call.project.summary,
            &call.project.id,
            call.keys.current,
        );
        let mut resolved = self.replay_or_park(&permit, call).await;
        match &mut resolved {
            Ok(Resolved { answers, differs }) => {
                line.differs.clone_from(differs);
                match answers {
                    Answers::Hit(served) => line.served(CallOutcome::Hit, served),
                    Answers::Held(held) => held.keep_line(line),
                }
            }
            Err(problem) => line.failed(problem),
        }
        resolved
    }

    async fn replay_or_park(&self, permit: &Calling<'_>, call: Call) -> Result<Resolved> {
        let recording = self.recording(&call).await?;
        let recording = recording.filter(|it| !call.project.replaces_alias(it, call.keys));
        let (recording, demand) = (recording.as_deref(), call.demand());
        call.project.note_needed(recording);
        // Where the choice depends on earlier calls, it is counted in the database.
        if !demand.is_counted(recording)
            && let Some(served) = call.all_of(recording, &demand.choose(recording, &HashMap::new()))
        {
            return Ok(Resolved::hit(&call, served, recording));
        }
        // Boxed, so that a replay stays small.
        Box::pin(self.parking.decide(permit.principal(), call, recording)).await
    }

    pub(super) async fn recording(&self, call: &Call) -> Result<Option<Arc<Recording>>> {
        let (project, keys) = (&call.project.id, call.keys);
        let ticket = match self.cache.recording(project, keys) {
            Ok(recording) => return Ok(Some(recording)),
            Err(ticket) => ticket,
        };
        let loading =
            Box::pin(async { self.store.read().await?.recording_for(project, keys).await });
        let Some((key, mut recording)) = loading.await? else {
            return Ok(None);
        };
        recording.responses.forget_provenance();
        let recording = Arc::new(recording);
        self.cache
            .keep_recording(ticket, project, keys, key, &recording);
        Ok(Some(recording))
    }

    /// The request and the answer behind an id that this server issued, in this project only.
    pub async fn referenced(
        &self,
        _permit: &Calling<'_>,
        project: &Project,
        reference: AnswerRef,
    ) -> Result<Option<(Arc<Request>, Answer)>> {
        let mut db = self.store.read().await?;
        let mut entry = db.entry(reference.entry).await?;
        if entry.is_none()
            && let Some(id) = db.entry_in_place_of(&project.id, reference.entry).await?
        {
            entry = db.entry(id).await?;
        }
        Ok(entry
            .filter(|entry| entry.project == project.id)
            .and_then(|entry| {
                project.note_needed(Some(&entry.recording));
                let answer =
                    Answer::clone(&entry.recording.responses.get(reference.sample)?.answer);
                Some((entry.request, answer))
            }))
    }

    /// Tells of an app's POST that ended in this problem. It has no witness if that came before
    /// its project was known.
    pub async fn note_problem(&self, path: &str, witness: &Witness, problem: &Problem) {
        witness.failed(problem);
        let Some((id, summary)) = self.session.summary() else {
            return;
        };
        let project = self.projects.get(id).await.ok();
        if let Some(run) = self.session.run_notes().filter(|_| !witness.is_watching()) {
            run.error(call_error(project.as_deref(), path, problem));
        }
        if problem.code.is_refusal() {
            let error = call_error(project.as_deref(), path, problem);
            summary.refusal(Refusal {
                path: error.path.unwrap_or_default(),
                status: problem.code.0,
                code: error.code,
                field: error.field,
            });
        }
    }
}
