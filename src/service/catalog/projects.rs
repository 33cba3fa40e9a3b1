//! Managing projects and their settings, and with them the sources' switches.

use std::sync::Arc;

use serde_json::{Map, json};

use super::patch::{Patch, changes_upstream_spending};
use super::project_writes::{add_project, release_switch, save_settings};
use crate::model::{Page, ProjectId, Settings, SourceKind, Status, StoredProject};
use crate::policy::action;
use crate::secret::log::log;
use crate::service::gate::{Gate, Permit, Principal, no_such_project};
use crate::service::journal::Scopes;
use crate::service::live::Projects;
use crate::service::session::{Session, stored_settings};
use crate::store::{Audited, Db, EntryFilter, Store};
use crate::wire::replies::{self, Deleted, ProjectMode, ProjectSummary, ServerStatus};
use crate::wire::requests::{
    CreateProject, InProject, Nothing, Paged, SetMode, SettingsPatch, UpdateProject,
};
use crate::wire::{Code, Problem, Result, Unread, field};

const NO_CEILING: &str = "The answerer is on and max_misses is not set, so an app that loops can \
    start any number of runs.";

pub struct ProjectAdmin {
    pub(in crate::service) scopes: Arc<Scopes>,
    pub(in crate::service) store: Arc<Store>,
    pub(in crate::service) gate: Arc<Gate>,
    pub(in crate::service) session: Arc<Session>,
    pub(in crate::service) projects: Arc<Projects>,
}

impl ProjectAdmin {
    pub async fn list(
        &self,
        permit: Permit<'_, action::ReadProjects>,
        asked: Unread<Paged>,
    ) -> Result<replies::Projects> {
        let Paged { limit, offset } = asked.read()?;
        let mut db = self.store.read().await?;
        let mut projects = Vec::new();
        for stored in db
            .projects(permit.scope(None)?.as_ref(), Page::asked(limit, offset))
            .await?
        {
            projects.push(self.summary(&mut db, &stored).await?);
        }
        Ok(replies::Projects { projects })
    }

    pub async fn get(
        &self,
        permit: Permit<'_, action::ReadProjects>,
        id: &str,
    ) -> Result<replies::Project> {
        self.in_full(&permit.project(id)?).await
    }

    pub async fn create(
        &self,
        permit: Permit<'_, action::CreateProject>,
        asked: Unread<CreateProject>,
    ) -> Result<replies::Project> {
        let CreateProject { id, name } = asked.read()?;
        let mut tx = self.store.write().await?;
        if !add_project(
            &mut tx,
            permit.actor(),
            &id,
            name.as_deref().unwrap_or(id.as_str()),
        )
        .await?
        {
            let message = format!("Project '{id}' exists already.");
            return Err(Problem::new(Code::PROJECT_EXISTS, message).at(field!(CreateProject.id)));
        }
        tx.commit().await?;
        self.in_full(&id).await
    }

    pub async fn delete(
        &self,
        permit: Permit<'_, action::DeleteProject>,
        id: &str,
        asked: Unread<Nothing>,
    ) -> Result<Deleted<ProjectId>> {
        let id = permit.project(id)?;
        asked.read()?;
        if id == ProjectId::default() {
            let message = "The project 'default' always exists. Delete its entries instead.";
            return Err(Problem::new(Code::PROJECT_PROTECTED, message));
        }
        let mut tx = self.store.write().await?;
        tx.project(&id).await?.ok_or_else(no_such_project)?;
        tx.delete_project(&id).await?;
        tx.audit(permit.actor(), Some(&id), Audited::ProjectDeleted)
            .await?;
        tx.commit().await?;
        self.scopes.forget(&id);
        Ok(Deleted { id, deleted: true })
    }

    pub async fn start_run(
        &self,
        permit: Permit<'_, action::StartRun>,
        id: &str,
    ) -> Result<replies::Project> {
        let id = permit.project(id)?;
        let mut tx = self.store.write().await?;
        tx.project(&id).await?.ok_or_else(no_such_project)?;
        tx.start_run(&id).await?;
        tx.audit(permit.actor(), Some(&id), Audited::RunStarted)
            .await?;
        tx.commit().await?;
        self.in_full(&id).await
    }

    /// Takes a principal, because which permits it needs depends on what the request changes.
    pub async fn update(
        &self,
        who: &Principal,
        id: &str,
        asked: Unread<UpdateProject>,
    ) -> Result<replies::Project> {
        let patch = Patch(asked.peek::<SettingsPatch>()?.settings.unwrap_or_default());
        if patch.switches_on() {
            self.gate.permit::<action::EnableAnswerer>(who)?;
        }
        let name = asked.peek::<UpdateProject>()?.name;
        let id = if patch.only_switches_off() && name.is_none() {
            self.gate
                .permit::<action::DisableAnswerer>(who)?
                .project(id)?
        } else {
            self.gate
                .permit::<action::ConfigureProject>(who)?
                .project(id)?
        };
        if patch.starts_run() {
            self.gate.permit::<action::StartRun>(who)?;
        }
        asked.read()?;
        self.apply(who, &id, name, &patch).await?;
        self.in_full(&id).await
    }

    async fn apply(
        &self,
        who: &Principal,
        id: &ProjectId,
        name: Option<String>,
        patch: &Patch,
    ) -> Result<()> {
        let mut tx = self.store.write().await?;
        let stored = tx.project(id).await?.ok_or_else(no_such_project)?;
        let before = stored_settings(&stored)?;
        let mut settings = before.merged(&patch.0).map_err(Problem::invalid_settings)?;
        if changes_upstream_spending(&before, &settings) {
            self.gate.permit::<action::EnableAnswerer>(who)?;
        }
        // Stopping the answerer hands its conversations to the upstream, which is switching that on.
        let hands_over = before.answerer && !settings.answerer;
        if hands_over && self.gate.permit::<action::EnableAnswerer>(who).is_err() {
            settings.record_through = false;
        }
        patch.check_switches(&self.session, &settings)?;
        let who = who.actor();
        if patch.starts_run() {
            tx.start_run(id).await?;
            tx.audit(who, Some(id), Audited::RunStarted).await?;
        }
        if let Some(names) = patch.0.get(field!(Settings.include_params)) {
            tx.set_chose_params(id, !names.is_null()).await?;
        }
        let name = name.as_ref().unwrap_or(&stored.name);
        save_settings(&mut tx, &self.projects, who, &stored, name, &settings).await?;
        for source in patch.switches(false) {
            release_switch(&mut tx, &self.session, who, id, source, &before).await?;
        }
        tx.commit().await?;
        let switches_answerer_on = patch.switches(true).any(|it| it == SourceKind::Answerer);
        if switches_answerer_on && settings.max_misses.is_none() {
            log!(WARN, "the answerer is on without max_misses", project = *id);
        }
        Ok(())
    }

    pub async fn get_mode(
        &self,
        permit: Permit<'_, action::ReadStatus>,
        asked: Unread<InProject>,
    ) -> Result<ProjectMode> {
        let id = permit
            .scope(asked.peek::<InProject>()?.project)?
            .unwrap_or_default();
        asked.read()?;
        self.mode(id).await
    }

    pub async fn set_mode(
        &self,
        permit: Permit<'_, action::ConfigureProject>,
        asked: Unread<SetMode>,
    ) -> Result<ProjectMode> {
        let id = permit
            .scope(asked.peek::<InProject>()?.project)?
            .unwrap_or_default();
        let patch = Map::from_iter([(field!(Settings.mode).into(), json!(asked.read()?.mode))]);
        self.apply(permit.principal(), &id, None, &Patch(patch))
            .await?;
        self.mode(id).await
    }

    pub async fn status(&self, permit: Permit<'_, action::ReadStatus>) -> Result<ServerStatus> {
        let scope = permit.scope(None)?;
        let ProjectMode { project, mode } = self.mode(scope.clone().unwrap_or_default()).await?;
        let pending = self
            .store
            .read()
            .await?
            .count_pending(scope.as_ref(), Some(Status::Pending))
            .await?;
        Ok(ServerStatus {
            version: env!("CARGO_PKG_VERSION").into(),
            role: permit.principal().role(),
            project,
            mode,
            pending,
            answerer_configured: self.session.has(SourceKind::Answerer),
            upstream_configured: self.session.has(SourceKind::Upstream),
        })
    }

    async fn mode(&self, project: ProjectId) -> Result<ProjectMode> {
        Ok(ProjectMode {
            mode: self.projects.get(&project).await?.mode,
            project,
        })
    }

    async fn summary(&self, db: &mut Db, stored: &StoredProject) -> Result<ProjectSummary> {
        Ok(ProjectSummary {
            id: stored.id.clone(),
            name: stored.name.clone(),
            created_at: stored.created_at,
            entries: db
                .count_entries(&stored.id, &EntryFilter::default())
                .await?,
            pending: db
                .count_pending(Some(&stored.id), Some(Status::Pending))
                .await?,
            mode: self.projects.resolve(stored)?.mode,
        })
    }

    async fn in_full(&self, id: &ProjectId) -> Result<replies::Project> {
        let mut db = self.store.read().await?;
        let (stored, project) = self.projects.current(&mut db, id).await?;
        let has_no_ceiling = project.settings.answerer && project.settings.max_misses.is_none();
        Ok(replies::Project {
            summary: self.summary(&mut db, &stored).await?,
            settings: project.settings.clone(),
            misses: stored.misses,
            warnings: has_no_ceiling
                .then(|| NO_CEILING.into())
                .into_iter()
                .collect(),
        })
    }
}
