//! A call from the app: replayed from memory where possible, else decided in the database.

use std::collections::HashMap;
use std::sync::Arc;

use super::held::Held;
use super::journal::Note;
use super::samples::Demand;
use super::{Eval, Project, Result, Service};
use crate::call::{Answer, AnswerRef, CallKeys, Differing, Key, ParamHashes, Request, Served};
use crate::policy::{Permit, action};
use crate::store::{CallOutcome, ProjectId, Recording};

pub struct Resolved {
    pub answers: Answers,
    pub differs: Differing,
}

pub enum Answers {
    Hit(Vec<Served>),
    Held(Box<Held>),
}

/// A call once it is redacted and keyed.
pub struct Call {
    pub(super) project: Arc<Project>,
    pub(super) request: Request,
    pub(super) keys: CallKeys,
    pub(super) n: u32,
}

impl Call {
    pub fn new(project: Arc<Project>, mut request: Request, n: u32) -> Self {
        let keys = project.admit(&mut request);
        Self { project, request, keys, n }
    }

    /// What its counters and parked calls are kept under. All the calls that one entry serves share them.
    pub(super) fn key_of(&self, recording: Option<&Recording>) -> Key {
        recording.map_or(self.keys.current, |recording| recording.keys.own)
    }

    pub(super) fn differs_from(&self, recorded: &ParamHashes) -> Differing {
        self.request.differing_params(recorded, &self.project.keying.matching)
    }

    pub(super) fn hit(&self, served: Vec<Served>, recording: Option<&Recording>) -> Resolved {
        let differs = recording.map(|recording| self.differs_from(&recording.params)).unwrap_or_default();
        Resolved { answers: Answers::Hit(served), differs }
    }

    pub(super) fn demand(&self) -> Demand {
        Demand::new(self.n, self.project.settings.samples)
    }
}

impl Service {
    pub async fn call(self: &Arc<Self>, permit: Permit<'_, action::Call>, call: Call) -> Result<Resolved> {
        let mut note = Note::new(self, &call.project.id, call.keys.current);
        let resolved = async {
            let recording = self.recording(&call.project.id, call.keys).await?;
            match self.replay(&call, recording.as_deref()) {
                Some(served) => Ok(call.hit(served, recording.as_deref())),
                None => Box::pin(self.decide(&permit, call, recording.as_deref())).await,
            }
        };
        let mut resolved = resolved.await;
        match &mut resolved {
            Ok(Resolved { answers, differs }) => {
                note.differs.clone_from(differs);
                match answers {
                    Answers::Hit(served) => note.served(CallOutcome::Hit, served),
                    Answers::Held(held) => held.carry(note),
                }
            }
            Err(problem) => note.failed(problem),
        }
        resolved
    }

    /// The answers, if they are all there and do not depend on earlier calls.
    fn replay(&self, call: &Call, recording: Option<&Recording>) -> Option<Vec<Served>> {
        let demand = call.demand();
        if demand.is_counted(recording) {
            return None;
        }
        let samples = demand.choose(recording, &HashMap::new());
        samples.into_iter().map(|sample| self.servable(&call.project.id, recording, sample)).collect()
    }

    pub(super) fn servable(&self, project: &ProjectId, recording: Option<&Recording>, sample: u32) -> Option<Served> {
        let recording = recording?;
        let response = recording.responses.get(sample)?;
        if self.eval_in(project).is_some_and(|eval| eval.must_rerecord(recording, response)) {
            return None;
        }
        Some(Served { id: AnswerRef { entry: recording.id, sample }, answer: response.answer.clone() })
    }

    /// Whether `--rerecord` has all of an entry's answers still to replace, and so may change its request too.
    pub(super) fn replaces_whole(&self, project: &Project, recording: &Recording) -> bool {
        let is_stale = |eval: &Eval| recording.responses.iter().all(|response| eval.must_rerecord(recording, response));
        recording.responses.next_sample() <= project.settings.samples && self.eval_in(&project.id).is_some_and(is_stale)
    }

    /// Whether an entry makes way for a new one: version 1 redacted the call wrongly, and a new answer under that key
    /// would again serve every prompt that was merged into it.
    pub(super) fn is_superseded(&self, project: &Project, recording: &Recording, keys: CallKeys) -> bool {
        let was_merged = recording.keys.own == keys.v1 && recording.keys.fallback != Some(keys.current);
        was_merged && self.replaces_whole(project, recording)
    }

    pub(super) async fn recording(&self, project: &ProjectId, keys: CallKeys) -> Result<Option<Arc<Recording>>> {
        let ticket = match self.live.cache.recording(project, keys) {
            Ok(recording) => return Ok(Some(recording)),
            Err(ticket) => ticket,
        };
        let loading = async { self.store.read().await?.recording_for(project, keys).await };
        let Some((key, recording)) = Box::pin(loading).await? else { return Ok(None) };
        let recording = Arc::new(recording);
        self.live.cache.keep_recording(ticket, project, keys, key, &recording);
        Ok(Some(recording))
    }

    /// The request and the answer behind an id that this server issued, in this project only.
    pub async fn referenced(
        &self,
        _permit: &Permit<'_, action::Call>,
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
        Ok(entry.filter(|entry| entry.project == project.id).and_then(|entry| {
            let answer = Answer::clone(&entry.recording.responses.get(reference.sample)?.answer);
            Some((entry.request, answer))
        }))
    }

    pub fn models<'a>(&'a self, _permit: &Permit<'_, action::Call>, project: &'a Project) -> &'a [String] {
        project.settings.models.as_deref().unwrap_or(&self.defaults.models)
    }
}
