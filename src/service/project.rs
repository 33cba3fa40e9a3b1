//! A project as a call meets it: its settings, with the server's defaults filled in and its patterns compiled.

use std::sync::Arc;
use std::time::Duration;

use super::{Code, Problem, Result, Service, Settings};
use crate::call::{CallKeys, KeyVersion, Keying, Request};
use crate::policy::{Action, Mode, Permit};
use crate::store::{Db, Entry, ProjectId, ProjectRow, StoreError};

pub struct Project {
    pub id: ProjectId,
    pub run: i64,
    /// With the overrides of `semula run`, so not to be stored.
    pub settings: Settings,
    pub mode: Mode,
    /// Whether this server's answerer takes the project's calls.
    pub is_answered: bool,
    pub record_timeout: Duration,
    pub keying: Keying,
    stored: String,
}

impl Project {
    /// Redacts the request, and returns its keys.
    pub fn admit(&self, request: &mut Request) -> CallKeys {
        self.settings.with_patterns(|| self.keying.admit(request))
    }

    pub fn redact(&self, request: &mut Request) {
        self.settings.with_patterns(|| request.redact(self.keying.redactor(KeyVersion::CURRENT)));
    }

    /// A stored request as it may be shown: patterns added since it was stored apply too.
    pub fn shown(&self, request: &Request, version: KeyVersion) -> Request {
        let mut request = request.clone();
        self.settings.with_patterns(|| request.redact(self.keying.redactor(version)));
        request
    }

    pub fn shown_of(&self, entry: &Entry) -> Request {
        self.shown(&entry.request, entry.recording.keys.version)
    }
}

pub fn stored_settings(row: &ProjectRow) -> Result<Settings> {
    Ok(serde_json::from_str(&row.settings).map_err(|_| StoreError::Damaged)?)
}

/// Also for a project that the caller's token is not bound to, so that a tenant learns nothing of the others.
pub fn no_such_project() -> Problem {
    let message = "There is no such project. `semula project list` shows them, and `semula project create` makes one.";
    Problem::new(Code::PROJECT_NOT_FOUND, message).at("project")
}

pub fn covered<A: Action>(permit: &Permit<'_, A>, id: &str) -> Result<ProjectId> {
    ProjectId::parse(id).filter(|_| permit.covers(id)).ok_or_else(no_such_project)
}

/// The one project that a list is limited to: the one asked for, else the token's.
pub fn scope<A: Action>(permit: &Permit<'_, A>, asked: Option<ProjectId>) -> Result<Option<ProjectId>> {
    let id = asked.as_ref().map(ProjectId::as_str).or(permit.principal().project.as_deref());
    id.map(|id| covered(permit, id)).transpose()
}

impl Service {
    pub async fn project<A: Action>(&self, permit: &Permit<'_, A>, id: &str) -> Result<Arc<Project>> {
        self.project_by_id(&covered(permit, id)?).await
    }

    pub(super) async fn project_by_id(&self, id: &ProjectId) -> Result<Arc<Project>> {
        let ticket = match self.live.cache.project(id) {
            Ok(project) => return Ok(project),
            Err(ticket) => ticket,
        };
        let loading = async { self.store.read().await?.project(id).await };
        let project = self.compile(&Box::pin(loading).await?.ok_or_else(no_such_project)?)?;
        self.live.cache.keep_project(ticket, &project);
        Ok(project)
    }

    /// Like [`scope`], and the project must exist.
    pub(super) async fn existing_scope<A: Action>(
        &self,
        permit: &Permit<'_, A>,
        asked: Option<ProjectId>,
    ) -> Result<Option<ProjectId>> {
        match scope(permit, asked)? {
            Some(id) => self.project_by_id(&id).await.map(|_| Some(id)),
            None => Ok(None),
        }
    }

    /// Inside a transaction, the row decides and the cache only saves compiling.
    pub(super) async fn current_project(&self, db: &mut Db, id: &ProjectId) -> Result<(ProjectRow, Arc<Project>)> {
        let row = db.project(id).await?.ok_or_else(no_such_project)?;
        let project = self.compile(&row)?;
        Ok((row, project))
    }

    pub(super) fn compile(&self, row: &ProjectRow) -> Result<Arc<Project>> {
        let cached = self.live.cache.project(&row.id).ok();
        if let Some(project) = cached.filter(|project| project.run == row.run && project.stored == row.settings) {
            return Ok(project);
        }
        let mut settings = stored_settings(row)?;
        if let Some(eval) = self.eval_in(&row.id) {
            eval.apply_to(&mut settings);
        }
        let is_within_site_policy = settings.max_misses.is_some() || !self.access.requires_max_misses();
        let is_in_reach = self.eval.as_ref().is_none_or(|eval| eval.overrides.project == row.id);
        let implied_mode = if settings.answerer { Mode::Record } else { Mode::Replay };
        let keying = settings.compile()?;
        Ok(Arc::new(Project {
            id: row.id.clone(),
            run: row.run,
            mode: settings.mode.or(self.defaults.mode).unwrap_or(implied_mode),
            is_answered: settings.answerer && self.has_answerer && is_within_site_policy && is_in_reach,
            record_timeout: settings.record_timeout().unwrap_or(self.defaults.record_timeout),
            settings,
            keying,
            stored: row.settings.clone(),
        }))
    }
}
