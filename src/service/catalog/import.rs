//! Importing a bundle: everything is judged first, and then stored in one transaction.

use std::sync::Arc;

use tokio::task::block_in_place;

use super::entry_writes::Author;
use super::merge::Merge;
use super::prepare::Rules;
use super::project_writes::{add_project, release_switch, save_settings};
use super::settle::settle_all;
use crate::bundle::format::{Bundle, Manifest};
use crate::bundle::portable;
use crate::model::{ProjectId, Settings, SourceKind};
use crate::policy::action;
use crate::service::gate::{Gate, Permit, Principal, no_such_project};
use crate::service::live::Projects;
use crate::service::session::{Session, stored_settings};
use crate::service::threads::slow_work;
use crate::store::{Audited, Db, Store, Tx};
use crate::wire::replies::Imported;
use crate::wire::requests::Import;
use crate::wire::{Code, Problem, Result, Unread, field};

pub struct Importer {
    pub(in crate::service) store: Arc<Store>,
    pub(in crate::service) gate: Arc<Gate>,
    pub(in crate::service) session: Arc<Session>,
    pub(in crate::service) projects: Arc<Projects>,
}

/// What an import does to its project's settings.
struct Plan {
    before: Settings,
    after: Settings,
    takes_settings: bool,
}

async fn plan(db: &mut Db, id: &ProjectId, bundled: &Settings) -> Result<Plan> {
    let before = db
        .project(id)
        .await?
        .as_ref()
        .map(stored_settings)
        .transpose()?
        .unwrap_or_default();
    let takes_settings = !db.has_entries(id).await?;
    let after = if takes_settings {
        portable::taken(&before, bundled)?
    } else {
        before.clone()
    };
    Ok(Plan {
        before,
        after: Settings {
            answerer: false,
            record_through: false,
            ..after
        },
        takes_settings,
    })
}

impl Importer {
    pub async fn import(
        &self,
        permit: Permit<'_, action::Import>,
        asked: Unread<Import>,
    ) -> Result<Imported> {
        let Import {
            bundle,
            project,
            force,
        } = asked.read()?;
        let force = force.unwrap_or(false);
        if force {
            self.gate.permit::<action::ForceEntry>(permit.principal())?;
        }
        let bundle = slow_work(move || Bundle::read(bundle)).await??;
        self.import_bundle(&permit, bundle, project, force).await
    }

    pub(in crate::service) async fn import_bundle(
        &self,
        permit: &Permit<'_, action::Import>,
        bundle: Bundle,
        project: Option<ProjectId>,
        force: bool,
    ) -> Result<Imported> {
        let Bundle {
            manifest,
            entries,
            aliases,
        } = bundle;
        let (who, id) = (permit.principal(), target(permit, project, &manifest)?);
        let mut notices = Vec::new();
        // This compiles the bundle's patterns, which can be slow.
        let bundled = block_in_place(|| {
            portable::read(manifest.label, manifest.settings.clone(), &mut notices)
        })?;
        let foreseen = plan(&mut self.store.read().await?, &id, &bundled).await?;
        let mut rules = Rules::of(&foreseen.after)?;
        let mut entries = rules.prepare(entries, Rules::entry).await?;
        let mut aliases = rules.prepare(aliases, Rules::alias).await?;

        let mut tx = self.store.write().await?;
        let plan = plan(&mut tx, &id, &bundled).await?;
        if !plan.after.makes_the_same_keys_as(&foreseen.after) {
            rules = Rules::of(&plan.after)?;
            entries = rules
                .rekey(entries, |entry| (&mut entry.request, &mut entry.keys))
                .await?;
            aliases = rules
                .rekey(aliases, |alias| (&mut alias.request, &mut alias.keys))
                .await?;
        }
        let project_created = self.apply_plan(&mut tx, who, &id, &manifest, &plan).await?;
        let (_, project) = self.projects.current(&mut tx, &id).await?;
        let may_pin = self.gate.permit::<action::PinEntry>(who).map(drop);
        let author = Author {
            who: who.actor(),
            project: &project,
        };
        let mut merge = Merge::new(author, may_pin, force, tx.now());
        for batch in entries {
            merge.entries(&mut tx, batch).await?;
        }
        for batch in aliases {
            merge.aliases(&mut tx, batch).await?;
        }
        let tallies = merge.finish(&mut tx, &mut notices).await?;
        settle_all(&mut tx, &project).await?;
        let (created, updated) = (tallies.entries.created, tallies.entries.updated);
        tx.audit(
            who.actor(),
            Some(&id),
            Audited::Imported {
                created,
                updated,
                forced: force,
            },
        )
        .await?;
        let mut was_on = Vec::new();
        for source in SourceKind::BOTH {
            if release_switch(
                &mut tx,
                &self.session,
                who.actor(),
                &id,
                source,
                &plan.before,
            )
            .await?
            {
                was_on.push(source);
            }
        }
        tx.commit().await?;

        Ok(Imported {
            project: id,
            project_created,
            entries: tallies.entries,
            skipped_pinned: tallies.skipped_pinned,
            aliases: tallies.aliases,
            settings_taken: plan.takes_settings,
            settings_differ: portable::differences(&plan.after, &bundled)
                .into_iter()
                .map(String::from)
                .collect(),
            answerer_switched_off: was_on.contains(&SourceKind::Answerer),
            record_through_switched_off: was_on.contains(&SourceKind::Upstream),
            notices,
        })
    }

    /// True when the project is new.
    async fn apply_plan(
        &self,
        tx: &mut Tx,
        who: &Principal,
        id: &ProjectId,
        manifest: &Manifest,
        plan: &Plan,
    ) -> Result<bool> {
        let is_new = tx.project(id).await?.is_none();
        if is_new {
            self.gate.permit::<action::CreateProject>(who)?;
            add_project(
                tx,
                who.actor(),
                id,
                manifest.name.as_deref().unwrap_or(id.as_str()),
            )
            .await?;
        }
        let stored = tx.project(id).await?.ok_or_else(no_such_project)?;
        let name = manifest
            .name
            .as_ref()
            .filter(|_| plan.takes_settings && manifest.id == *id)
            .unwrap_or(&stored.name);
        if *name != stored.name || !portable::differences(&plan.before, &plan.after).is_empty() {
            self.gate.permit::<action::ConfigureProject>(who)?;
        }
        if plan.takes_settings
            && manifest
                .settings
                .contains_key(field!(Settings.include_params))
        {
            tx.set_chose_params(id, true).await?;
        }
        save_settings(tx, &self.projects, who.actor(), &stored, name, &plan.after).await?;
        Ok(is_new)
    }
}

fn target(
    permit: &Permit<'_, action::Import>,
    asked: Option<ProjectId>,
    manifest: &Manifest,
) -> Result<ProjectId> {
    match asked {
        Some(id) => permit.project(id.as_str()),
        None => permit.project(manifest.id.as_str()).map_err(|_| {
            let message = "The bundle is of a project that this token is not bound to. Name the \
                           token's as `project`.";
            Problem::new(Code::PROJECT_NOT_FOUND, message).at("project")
        }),
    }
}
