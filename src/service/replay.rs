//! A call from the app: replayed from memory where possible, else decided in the database.

use std::collections::HashMap;
use std::sync::Arc;

use super::held::Held;
use super::journal::Note;
use super::samples::Demand;
use super::{Project, Result, Service};
use crate::call::{Answer, AnswerRef, Key, Request, Served};
use crate::policy::{Permit, action};
use crate::store::{CallOutcome, ProjectId, Recording};

pub enum Resolved {
    Hit(Vec<Served>),
    Held(Box<Held>),
}

/// A call once it is redacted and keyed.
pub struct Call {
    pub(super) project: Arc<Project>,
    pub(super) request: Request,
    pub(super) key: Key,
    pub(super) n: u32,
}

impl Call {
    pub fn new(project: Arc<Project>, mut request: Request, n: u32) -> Self {
        let key = project.admit(&mut request);
        Self { project, request, key, n }
    }

    pub(super) fn demand(&self) -> Demand {
        Demand::new(self.n, self.project.settings.samples)
    }
}

impl Service {
    pub async fn call(self: &Arc<Self>, permit: Permit<'_, action::Call>, call: Call) -> Result<Resolved> {
        let mut note = Note::new(self, &call.project.id, call.key);
        let resolved = async {
            let recording = self.recording(&call.project.id, call.key).await?;
            match self.replay(&call, recording.as_deref()) {
                Some(served) => Ok(Resolved::Hit(served)),
                None => Box::pin(self.decide(&permit, call, recording.as_deref())).await,
            }
        };
        let mut resolved = resolved.await;
        match &mut resolved {
            Ok(Resolved::Hit(served)) => note.served(CallOutcome::Hit, served),
            Ok(Resolved::Held(held)) => held.carry(note),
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
        let id = AnswerRef { entry: recording.id, sample };
        if !recording.pinned && self.eval_in(project).is_some_and(|eval| eval.must_rerecord(id)) {
            return None;
        }
        Some(Served { id, answer: recording.responses.get(sample)?.clone() })
    }

    pub(super) async fn recording(&self, project: &ProjectId, key: Key) -> Result<Option<Arc<Recording>>> {
        let ticket = match self.live.cache.recording(project, key) {
            Ok(recording) => return Ok(Some(recording)),
            Err(ticket) => ticket,
        };
        let loading = async { self.store.read().await?.recording(project, key).await };
        let recording = Box::pin(loading).await?.map(Arc::new);
        recording.iter().for_each(|recording| self.live.cache.keep_recording(ticket, project, key, recording));
        Ok(recording)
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
            let answer = Answer::clone(entry.recording.responses.get(reference.sample)?);
            Some((entry.request, answer))
        }))
    }

    pub fn models<'a>(&'a self, _permit: &Permit<'_, action::Call>, project: &'a Project) -> &'a [String] {
        project.settings.models.as_deref().unwrap_or(&self.defaults.models)
    }
}
