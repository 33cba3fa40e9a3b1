//! Loading a run's recordings into its empty database. Nobody else is there yet, so unlike an
//! import it takes every core, and stores some entries while it judges the next.

use std::sync::Arc;

use super::import::{Importer, Intake, plan};
use super::prepare::{Probes, Rules};
use crate::bundle::{Item, Loaded, PlainEntry, in_parallel};
use crate::policy::action;
use crate::service::gate::Permit;
use crate::wire::Result;

impl Importer {
    /// Blocks its thread. Returns what the user should be told.
    pub async fn load(
        &self,
        permit: &Permit<'_, action::Import>,
        loaded: Loaded,
    ) -> Result<Vec<String>> {
        let Loaded {
            project,
            bundle,
            plain,
            notices,
        } = loaded;
        self.check_size(bundle.whole_bytes)?;
        let intake = Intake::of(permit, Some(project), bundle.manifest, false)?;
        let mut tx = self.store.write().await?;
        let plan = plan(&mut tx, &intake.project, &intake.settings).await?;
        let held_bytes = bundle.held_bytes + plain.iter().map(PlainEntry::bytes).sum::<u64>();
        let rules = Arc::new(Rules::of(&plan.after, held_bytes, Probes::Later)?);
        let entries = judged(&rules, plain, PlainEntry::bytes, Rules::plain_entry).chain(judged(
            &rules,
            bundle.entries,
            Item::request_bytes,
            Rules::entry,
        ));
        let aliases = judged(&rules, bundle.aliases, Item::request_bytes, Rules::alias);
        let stored = self.store_all(tx, intake, plan, entries, aliases).await?;
        self.index.put_off(stored.project).await;
        Ok([notices, stored.notices].concat())
    }
}

fn judged<T: Send + 'static, R: Send + 'static>(
    rules: &Arc<Rules>,
    items: Vec<T>,
    bytes_of: fn(&T) -> u64,
    judge: fn(&Rules, &T) -> Result<R>,
) -> impl Iterator<Item = Result<Vec<R>>> + use<T, R> {
    let rules = rules.clone();
    in_parallel(items, bytes_of, move |item| judge(&rules, &item))
}
