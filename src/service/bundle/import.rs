//! Importing a bundle: everything is judged first, and then stored in one transaction.

use serde::Serialize;
use serde_json::{Value, json};

use super::format::{Bundle, BundledAlias, BundledEntry, Item, Manifest, Place};
use super::merge::{Merge, Tallies};
use super::portable;
use crate::call::{Keying, Request, StoredKeys};
use crate::policy::{Permit, Principal, action};
use crate::service::fields::must_be;
use crate::service::project::{covered, no_such_project, stored_settings};
use crate::service::{Code, Fields, Problem, Result, Service, Settings, costly};
use crate::store::{Audited, Db, IDS_PER_LOOKUP, ProjectId, Tx};

/// An entry or an alias that has passed its checks, with what is derived from its request.
pub struct Ready<T> {
    pub place: Place,
    pub item: T,
    pub probes: Vec<String>,
}

/// Each is one piece of costly work, and one look-up.
type Batches<T> = Vec<Vec<Ready<T>>>;

struct Rules {
    keying: Keying,
    legacy_match: bool,
}

impl Rules {
    fn of(settings: &Settings) -> Result<Self> {
        Ok(Self { keying: settings.compile()?, legacy_match: settings.legacy_match })
    }

    fn entry(&self, item: Item) -> Result<Ready<BundledEntry>> {
        let (place, item) = (item.place, item.entry(&self.keying, self.legacy_match)?);
        Ok(Ready { place, probes: item.request.probes(), item })
    }

    fn alias(&self, item: Item) -> Result<Ready<BundledAlias>> {
        let (place, item) = (item.place, item.alias(&self.keying)?);
        Ok(Ready { place, probes: Vec::new(), item })
    }

    async fn prepare<T>(&self, items: Vec<Item>, read: fn(&Self, Item) -> Result<Ready<T>>) -> Result<Batches<T>> {
        let (mut items, mut batches) = (items.into_iter(), Vec::new());
        while items.len() > 0 {
            let reading = || items.by_ref().take(IDS_PER_LOOKUP).map(|item| read(self, item)).collect::<Result<_>>();
            batches.push(costly(reading).await??);
        }
        Ok(batches)
    }

    /// For a project whose settings changed while the bundle was being judged.
    async fn rekey<T>(
        &self,
        mut batches: Batches<T>,
        parts_of: fn(&mut T) -> (&mut Request, &mut StoredKeys),
    ) -> Result<Batches<T>> {
        costly(move || {
            for ready in batches.iter_mut().flatten() {
                let (request, keys) = parts_of(&mut ready.item);
                *keys = self.keying.stored(request, keys.version);
            }
            batches
        })
        .await
    }
}

/// What an import does to its project's settings.
struct Plan {
    before: Settings,
    after: Settings,
    takes_settings: bool,
}

async fn plan(db: &mut Db, id: &ProjectId, bundled: &Settings) -> Result<Plan> {
    let before = db.project(id).await?.as_ref().map(stored_settings).transpose()?.unwrap_or_default();
    let takes_settings = !db.has_entries(id).await?;
    let after = if takes_settings { portable::taken(&before, bundled)? } else { before.clone() };
    Ok(Plan { before, after: Settings { answerer: false, ..after }, takes_settings })
}

#[derive(Serialize)]
pub struct Imported {
    pub project: ProjectId,
    project_created: bool,
    #[serde(flatten)]
    tallies: Tallies,
    settings_taken: bool,
    settings_differ: Vec<&'static str>,
    answerer_switched_off: bool,
    pub notices: Vec<String>,
}

impl Service {
    pub async fn import(&self, permit: Permit<'_, action::Import>, mut fields: Fields) -> Result<Value> {
        let bundle = fields.take("bundle").ok_or_else(|| must_be("bundle", "given: what an export returns"))?;
        let (project, force) = (fields.project()?, fields.flag("force")?.unwrap_or(false));
        fields.finish()?;
        if force {
            self.permit::<action::ForceEntry>(permit.principal())?;
        }
        let bundle = costly(move || Bundle::read(bundle)).await??;
        Ok(json!(self.import_bundle(&permit, bundle, project, force).await?))
    }

    pub(super) async fn import_bundle(
        &self,
        permit: &Permit<'_, action::Import>,
        Bundle { manifest, entries, aliases }: Bundle,
        project: Option<ProjectId>,
        force: bool,
    ) -> Result<Imported> {
        let (who, id) = (permit.principal(), target(permit, project, &manifest)?);
        let mut notices = Vec::new();
        let bundled = portable::read(manifest.label, manifest.settings.clone(), &mut notices)?;
        let foreseen = plan(&mut self.store.read().await?, &id, &bundled).await?;
        let mut rules = Rules::of(&foreseen.after)?;
        let mut entries = rules.prepare(entries, Rules::entry).await?;
        let mut aliases = rules.prepare(aliases, Rules::alias).await?;

        let mut tx = self.store.write().await?;
        let plan = plan(&mut tx, &id, &bundled).await?;
        if !plan.after.makes_the_same_keys_as(&foreseen.after) {
            rules = Rules::of(&plan.after)?;
            entries = rules.rekey(entries, |entry| (&mut entry.request, &mut entry.keys)).await?;
            aliases = rules.rekey(aliases, |alias| (&mut alias.request, &mut alias.keys)).await?;
        }
        let project_created = self.apply_plan(&mut tx, who, &id, &manifest, &plan).await?;
        let (_, project) = self.current_project(&mut tx, &id).await?;
        let mut merge = Merge::new(self, who, project, force);
        for batch in entries {
            merge.entries(&mut tx, batch).await?;
        }
        for batch in aliases {
            merge.aliases(&mut tx, batch).await?;
        }
        let tallies = merge.finish(&mut tx, &mut notices).await?;
        self.settle_all(&mut tx, &id).await?;
        let (created, updated) = (tallies.entries.created, tallies.entries.updated);
        tx.audit(who, Some(&id), Audited::Imported { created, updated, forced: force }).await?;
        let was_held_on = self.release_switch(&mut tx, who, &id, plan.before.answerer).await?;
        tx.commit().await?;

        Ok(Imported {
            project: id,
            project_created,
            tallies,
            settings_taken: plan.takes_settings,
            settings_differ: portable::differences(&plan.after, &bundled),
            answerer_switched_off: plan.before.answerer || was_held_on,
            notices,
        })
    }

    /// True when the project is new. Saving the settings, changed or not, also tells the caches.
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
            self.permit::<action::CreateProject>(who)?;
            self.add_project(tx, who, id, manifest.name.as_deref().unwrap_or(id.as_str())).await?;
        }
        let row = tx.project(id).await?.ok_or_else(no_such_project)?;
        let name = manifest.name.as_ref().filter(|_| plan.takes_settings && manifest.id == *id).unwrap_or(&row.name);
        if *name != row.name || !portable::differences(&plan.before, &plan.after).is_empty() {
            self.permit::<action::ConfigureProject>(who)?;
        }
        if plan.takes_settings && manifest.settings.contains_key("include_params") {
            tx.set_chose_params(id, true).await?;
        }
        self.save_settings(tx, who, &row, name, &plan.after).await?;
        Ok(is_new)
    }
}

fn target(permit: &Permit<'_, action::Import>, asked: Option<ProjectId>, manifest: &Manifest) -> Result<ProjectId> {
    match asked {
        Some(id) => covered(permit, id.as_str()),
        None => covered(permit, manifest.id.as_str()).map_err(|_| {
            let message = "The bundle is of a project that this token is not bound to. Name the token's as `project`.";
            Problem::new(Code::PROJECT_NOT_FOUND, message).at("project")
        }),
    }
}
