//! Managing projects and their settings, and with them the answerer's switch.

use serde_json::{Map, Value, json};

use super::fields::must_be;
use super::pending::extended;
use super::project::{covered, no_such_project, scope, stored_settings};
use super::{Code, Fields, Problem, Result, Service, Settings, settings};
use crate::policy::{Action, Mode, Permit, Principal, action};
use crate::secret::log::log;
use crate::store::{Audited, Db, EntryFilter, ProjectId, ProjectRow, Status, Tx};

const NO_CEILING: &str =
    "The answerer is on and max_misses is not set, so an app that loops can start any number of runs.";

impl Service {
    async fn project_row(&self, db: &mut Db, row: &ProjectRow) -> Result<Value> {
        Ok(json!({
            "id": row.id,
            "name": row.name,
            "created_at": row.created_at,
            "entries": db.count_entries(&row.id, &EntryFilter::default()).await?,
            "pending": db.count_pending(Some(&row.id), Some(Status::Pending)).await?,
            "mode": self.compile(row)?.mode,
        }))
    }

    async fn project_in_full(&self, id: &ProjectId) -> Result<Value> {
        let mut db = self.store.read().await?;
        let (row, project) = self.current_project(&mut db, id).await?;
        let has_no_ceiling = project.settings.answerer && project.settings.max_misses.is_none();
        let warnings: Vec<_> = has_no_ceiling.then_some(NO_CEILING).into_iter().collect();
        let more = json!({"settings": project.settings, "misses": row.misses, "warnings": warnings});
        Ok(extended(self.project_row(&mut db, &row).await?, more))
    }

    pub async fn list_projects(&self, permit: Permit<'_, action::ReadProjects>, mut fields: Fields) -> Result<Value> {
        let page = fields.page()?;
        fields.finish()?;
        let mut db = self.store.read().await?;
        let mut projects = Vec::new();
        for row in db.projects(scope(&permit, None)?.as_ref(), page).await? {
            projects.push(self.project_row(&mut db, &row).await?);
        }
        Ok(json!({"projects": projects}))
    }

    pub async fn get_project(&self, permit: Permit<'_, action::ReadProjects>, id: &str) -> Result<Value> {
        self.project_in_full(&covered(&permit, id)?).await
    }

    pub async fn create_project(&self, permit: Permit<'_, action::CreateProject>, mut fields: Fields) -> Result<Value> {
        let id: ProjectId =
            fields.optional("id", &format!("valid: {}", ProjectId::RULE))?.ok_or_else(|| must_be("id", "given"))?;
        let name = fields.label("name")?.unwrap_or_else(|| id.to_string());
        fields.finish()?;
        let mut tx = self.store.write().await?;
        if !self.add_project(&mut tx, permit.principal(), &id, &name).await? {
            return Err(Problem::new(Code::PROJECT_EXISTS, format!("Project '{id}' exists already.")).at("id"));
        }
        tx.commit().await?;
        self.project_in_full(&id).await
    }

    /// False when it exists already.
    pub(super) async fn add_project(&self, tx: &mut Tx, who: &Principal, id: &ProjectId, name: &str) -> Result<bool> {
        let is_new = tx.create_project(id, name, &Settings::default()).await?;
        if is_new {
            tx.audit(who, Some(id), Audited::ProjectCreated).await?;
        }
        Ok(is_new)
    }

    pub async fn delete_project(
        &self,
        permit: Permit<'_, action::DeleteProject>,
        id: &str,
        fields: Fields,
    ) -> Result<Value> {
        let id = covered(&permit, id)?;
        fields.finish()?;
        if id == ProjectId::default() {
            return Err(Problem::new(
                Code::PROJECT_PROTECTED,
                "The project 'default' always exists. Delete its entries instead.",
            ));
        }
        let mut tx = self.store.write().await?;
        tx.project(&id).await?.ok_or_else(no_such_project)?;
        tx.delete_project(&id).await?;
        tx.audit(permit.principal(), Some(&id), Audited::ProjectDeleted).await?;
        tx.commit().await?;
        Ok(json!({"id": id, "deleted": true}))
    }

    pub async fn start_run(&self, permit: Permit<'_, action::StartRun>, id: &str) -> Result<Value> {
        let id = covered(&permit, id)?;
        let mut tx = self.store.write().await?;
        tx.project(&id).await?.ok_or_else(no_such_project)?;
        tx.start_run(&id).await?;
        tx.audit(permit.principal(), Some(&id), Audited::RunStarted).await?;
        tx.commit().await?;
        self.project_in_full(&id).await
    }

    /// Takes a principal, because which permits it needs depends on what the request changes.
    pub async fn update_project(&self, who: &Principal, id: &str, mut fields: Fields) -> Result<Value> {
        let patch: Map<String, Value> = fields.optional("settings", "an object")?.unwrap_or_default();
        let switch = patch.get("answerer").filter(|value| value.is_boolean() || value.is_null());
        let switches_on = switch == Some(&Value::Bool(true));
        if switches_on {
            self.permit::<action::EnableAnswerer>(who)?;
        }
        let name = fields.label("name")?;
        let id = if switch.is_some() && !switches_on && patch.len() == 1 && name.is_none() {
            covered(&self.permit::<action::DisableAnswerer>(who)?, id)?
        } else {
            covered(&self.permit::<action::ConfigureProject>(who)?, id)?
        };
        // It begins a run, even with the value that it had.
        if patch.contains_key("max_misses") {
            self.permit::<action::StartRun>(who)?;
        }
        fields.finish()?;

        let mut tx = self.store.write().await?;
        let row = tx.project(&id).await?.ok_or_else(no_such_project)?;
        let settings = stored_settings(&row)?.merged(&patch)?;
        if switches_on || (settings.answerer && patch.contains_key("max_misses")) {
            self.check_switch(&settings, switches_on)?;
        }
        if patch.contains_key("max_misses") {
            tx.start_run(&id).await?;
            tx.audit(who, Some(&id), Audited::RunStarted).await?;
        }
        if let Some(names) = patch.get("include_params") {
            tx.set_chose_params(&id, !names.is_null()).await?;
        }
        self.save_settings(&mut tx, who, &row, name.as_ref().unwrap_or(&row.name), &settings).await?;
        if switch.is_some() && !switches_on {
            self.release_switch(&mut tx, who, &id, stored_settings(&row)?.answerer).await?;
        }
        tx.commit().await?;
        if switches_on && settings.max_misses.is_none() {
            log!(WARN, "the answerer is on without max_misses", project = id);
        }
        self.project_in_full(&id).await
    }

    pub(super) fn check_switch(&self, settings: &Settings, switches_on: bool) -> Result<()> {
        if switches_on && !self.has_answerer {
            let message =
                "This server has no answerer. Start it with SEMULA_ANSWERER_COMMAND or SEMULA_ANSWERER_URL set.";
            return Err(Problem::new(Code::ANSWERER_NOT_CONFIGURED, message).at("settings.answerer"));
        }
        if self.access.requires_max_misses() && settings.max_misses.is_none() {
            let message = "This server's policy needs `max_misses` set while the answerer is on.";
            return Err(settings::invalid("max_misses", message.into()));
        }
        Ok(())
    }

    /// Stores, re-keys and audits, all in the caller's transaction.
    pub(super) async fn save_settings(
        &self,
        tx: &mut Tx,
        who: &Principal,
        row: &ProjectRow,
        name: &str,
        settings: &Settings,
    ) -> Result<()> {
        let before = stored_settings(row)?;
        tx.update_project(&row.id, name, settings).await?;
        if !settings.makes_the_same_keys_as(&before) {
            self.rekey(tx, &row.id, settings, false).await?;
            tx.reset_sample_counts(&row.id).await?;
        }
        if settings.samples != before.samples {
            tx.level_sample_counts(&row.id).await?;
        }
        if settings.answerer != before.answerer {
            tx.audit(who, Some(&row.id), Audited::AnswererSwitched { enabled: settings.answerer }).await?;
        }
        let mut changed = settings.differences(&before);
        changed.retain(|name| *name != "answerer");
        changed.extend((name != row.name).then_some("name"));
        if !changed.is_empty() {
            tx.audit(who, Some(&row.id), Audited::ProjectConfigured { changed }).await?;
        }
        Ok(())
    }

    pub async fn get_mode(&self, permit: Permit<'_, action::ReadStatus>, mut fields: Fields) -> Result<Value> {
        let id = own_project(&permit, fields.project()?)?;
        fields.finish()?;
        Ok(json!({"project": id, "mode": self.project_by_id(&id).await?.mode}))
    }

    pub async fn set_mode(&self, permit: Permit<'_, action::ConfigureProject>, mut fields: Fields) -> Result<Value> {
        let id = own_project(&permit, fields.project()?)?;
        let mode: Mode = fields.required("mode", "record or replay")?;
        fields.finish()?;
        let patch = Fields::from_json(json!({"settings": {"mode": mode}}))?;
        self.update_project(permit.principal(), id.as_str(), patch).await?;
        Ok(json!({"project": id, "mode": self.project_by_id(&id).await?.mode}))
    }

    pub async fn status(&self, permit: Permit<'_, action::ReadStatus>) -> Result<Value> {
        let project = self.project_by_id(&own_project(&permit, None)?).await?;
        let pending =
            self.store.read().await?.count_pending(scope(&permit, None)?.as_ref(), Some(Status::Pending)).await?;
        Ok(json!({
            "version": env!("CARGO_PKG_VERSION"),
            "role": permit.principal().role,
            "project": project.id,
            "mode": project.mode,
            "pending": pending,
            "answerer_configured": self.has_answerer,
        }))
    }
}

/// The project asked for, else the token's, else `default`.
fn own_project<A: Action>(permit: &Permit<'_, A>, asked: Option<ProjectId>) -> Result<ProjectId> {
    Ok(scope(permit, asked)?.unwrap_or_default())
}
