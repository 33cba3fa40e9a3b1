//! Loading a run's recordings into its empty database. Nobody else is there yet, so unlike an
//! import it takes every core, and stores some entries while it judges the next.

use std::sync::Arc;

use super::import::{Importer, Intake, plan};
use super::prepare::{Probes, Rules};
use crate::bundle::{Bundle, Item, in_parallel};
use crate::model::ProjectId;
use crate::policy::action;
use crate::service::gate::Permit;
use crate::wire::Result;

impl Importer {
    /// Blocks its thread. Returns what the user should be told.
    pub async fn load(
        &self,
        permit: &Permit<'_, action::Import>,
        bundle: Bundle,
        project: ProjectId,
    ) -> Result<Vec<String>> {
        self.check_size(bundle.whole_bytes)?;
        let intake = Intake::of(permit, Some(project), bundle.manifest, false)?;
        let mut tx = self.store.write().await?;
        let plan = plan(&mut tx, &intake.project, &intake.settings).await?;
        let rules = Arc::new(Rules::of(&plan.after, bundle.held_bytes, Probes::Later)?);
        let for_aliases = rules.clone();
        let entries = in_parallel(bundle.entries, Item::request_bytes, move |item| {
            rules.entry(&item)
        })?;
        let aliases = in_parallel(bundle.aliases, Item::request_bytes, move |item| {
            for_aliases.alias(&item)
        })?;
        let loaded = self.store_all(tx, intake, plan, entries, aliases).await?;
        self.index.put_off(loaded.project).await;
        Ok(loaded.notices)
    }
}
