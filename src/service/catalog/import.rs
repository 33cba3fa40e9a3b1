//! Importing a bundle: everything is judged first, and then stored in one transaction.

use std::sync::Arc;

use tokio::task::block_in_place;

use super::entry_writes::Author;
use super::index::ProbeIndex;
use super::merge::Merge;
use super::prepare::{Probes, ReadyAlias, ReadyEntry, Rules};
use super::project_writes::{add_project, release_switch, save_settings};
use super::settle::settle_all;
use crate::bundle::format::Manifest;
use crate::bundle::{Bundle, Gatherer, Item, portable};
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

const SURELY_QUICK_BYTES: u64 = 32 << 20;

pub struct Importer {
    pub(in crate::service) store: Arc<Store>,
    pub(in crate::service) gate: Arc<Gate>,
    pub(in crate::service) session: Arc<Session>,
    pub(in crate::service) projects: Arc<Projects>,
    pub(in crate::service) index: Arc<ProbeIndex>,
}

/// A request to import that has been read. Only the service can make one, since `force` needs a
/// permit of its own.
pub struct Importing {
    bundle: Bundle,
    project: Option<ProjectId>,
    force: bool,
}

impl Importing {
    /// Of all its requests, each with its parts.
    pub fn whole_bytes(&self) -> u64 {
        self.bundle.whole_bytes
    }

    /// The length of its longest request, with all of its parts.
    pub fn longest_request(&self) -> u64 {
        let items = self.bundle.entries.iter().chain(&self.bundle.aliases);
        items.map(Item::request_bytes).max().unwrap_or(0)
    }
}

/// All of an import but its entries and aliases.
pub(super) struct Intake<'a> {
    who: &'a Principal,
    pub project: ProjectId,
    manifest: Manifest,
    /// The bundle's own.
    pub settings: Settings,
    force: bool,
    notices: Vec<String>,
}

impl<'a> Intake<'a> {
    pub fn of(
        permit: &'a Permit<'_, action::Import>,
        project: Option<ProjectId>,
        manifest: Manifest,
        force: bool,
    ) -> Result<Self> {
        let (project, mut notices) = (target(permit, project, &manifest)?, Vec::new());
        // This compiles the bundle's patterns, which can be slow.
        let settings = block_in_place(|| {
            portable::read(manifest.label, manifest.settings.clone(), &mut notices)
        })?;
        Ok(Self {
            who: permit.principal(),
            project,
            manifest,
            settings,
            force,
            notices,
        })
    }
}

/// What an import does to its project's settings.
pub(super) struct Plan {
    before: Settings,
    pub after: Settings,
    takes_settings: bool,
}

pub(super) async fn plan(db: &mut Db, id: &ProjectId, bundled: &Settings) -> Result<Plan> {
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
    /// `gathered` has the entries and aliases that were taken out of the request as it arrived.
    pub async fn read(
        &self,
        permit: &Permit<'_, action::Import>,
        asked: Unread<Import>,
        gathered: Gatherer,
    ) -> Result<Importing> {
        let Import {
            bundle,
            project,
            force,
        } = asked.read()?;
        let force = force.unwrap_or(false);
        if force {
            self.gate.permit::<action::ForceEntry>(permit.principal())?;
        }
        Ok(Importing {
            bundle: slow_work(move || gathered.finish(bundle)).await??,
            project,
            force,
        })
    }

    pub async fn import(
        &self,
        permit: &Permit<'_, action::Import>,
        Importing {
            bundle,
            project,
            force,
        }: Importing,
    ) -> Result<Imported> {
        let Bundle {
            manifest,
            entries,
            aliases,
            whole_bytes,
            held_bytes,
            ..
        } = bundle;
        let intake = Intake::of(permit, project, manifest, force)?;
        self.check_size(whole_bytes)?;
        let (id, bundled) = (&intake.project, &intake.settings);
        let foreseen = plan(&mut self.store.read().await?, id, bundled).await?;
        let mut rules = Rules::of(&foreseen.after, held_bytes, Probes::Now)?;
        let mut entries = rules.prepare(entries, Rules::entry).await?;
        let mut aliases = rules.prepare(aliases, Rules::alias).await?;

        let mut tx = self.store.write().await?;
        let plan = plan(&mut tx, id, bundled).await?;
        if !plan.after.makes_the_same_keys_as(&foreseen.after) {
            rules = Rules::of(&plan.after, held_bytes, Probes::Now)?;
            rules
                .rekey(&mut entries, |entry| (&mut entry.request, &mut entry.keys))
                .await?;
            rules
                .rekey(&mut aliases, |alias| (&mut alias.request, &mut alias.keys))
                .await?;
        }
        let (entries, aliases) = (entries.into_iter().map(Ok), aliases.into_iter().map(Ok));
        self.store_all(tx, intake, plan, entries, aliases).await
    }

    /// An error among the batches leaves nothing stored.
    pub(super) async fn store_all(
        &self,
        mut tx: Tx,
        intake: Intake<'_>,
        plan: Plan,
        entries: impl Iterator<Item = Result<Vec<ReadyEntry>>>,
        aliases: impl Iterator<Item = Result<Vec<ReadyAlias>>>,
    ) -> Result<Imported> {
        let Intake {
            who,
            project: id,
            manifest,
            settings: bundled,
            force,
            mut notices,
        } = intake;
        let project_created = self.apply_plan(&mut tx, who, &id, &manifest, &plan).await?;
        let (_, project) = self.projects.current(&mut tx, &id).await?;
        let may_pin = self.gate.permit::<action::PinEntry>(who).map(drop);
        let author = Author {
            who: who.actor(),
            project: &project,
        };
        let mut merge = Merge::new(author, may_pin, force, tx.now());
        for batch in entries {
            merge.entries(&mut tx, batch?).await?;
        }
        for batch in aliases {
            merge.aliases(&mut tx, batch?).await?;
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

    /// The quota is checked exactly at the end. But a small bundle can stand for far more than a
    /// project may store, and judging that would take minutes.
    pub(super) fn check_size(&self, whole_bytes: u64) -> Result<()> {
        match self.session.quotas().bytes {
            Some(most) if whole_bytes > most.saturating_mul(2).max(SURELY_QUICK_BYTES) => {
                let message = format!(
                    "A project may store {most} bytes, and the bundle's requests come to \
                     {whole_bytes}. Import fewer, or ask the operator for more."
                );
                Err(Problem::new(Code::QUOTA_EXCEEDED, message))
            }
            _ => Ok(()),
        }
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
