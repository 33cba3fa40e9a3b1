//! Which recordings a `semula run` used, and deleting the others from the database.

use std::collections::HashSet;

use serde::{Deserialize, Serialize};

use super::catalog::Entries;
use super::gate::{Gate, Principal};
use super::journal::RunNotes;
use crate::store::EntryState;
use crate::wire::{Code, Result, RunReport};

/// What `--report` and `--unused` go by.
#[derive(Default, Serialize, Deserialize)]
pub struct Findings {
    pub report: RunReport,
    /// The report's unused entries, as the run found them.
    pub unused: Vec<EntryState>,
    /// Why pruning stopped short.
    pub pruning_fault: Option<String>,
}

impl Findings {
    /// Only an entry that was there at first, and that nobody has written to since, can be unused.
    pub(super) fn new(notes: &RunNotes, at_first: &[EntryState], at_last: Vec<EntryState>) -> Self {
        let at_first: HashSet<_> = at_first.iter().collect();
        let (unused, used): (Vec<_>, Vec<_>) = at_last
            .into_iter()
            .partition(|entry| at_first.contains(entry) && !notes.is_needed(entry.id));
        let ids = |entries: &[EntryState]| entries.iter().map(|entry| entry.id).collect();
        Self {
            report: RunReport {
                used: ids(&used),
                unused: ids(&unused),
                versions: unused.iter().map(|it| (it.id, it.version)).collect(),
                ..notes.take_unserved()
            },
            unused,
            pruning_fault: None,
        }
    }

    pub(super) async fn prune(
        &mut self,
        gate: &Gate,
        who: &Principal,
        entries: &Entries,
    ) -> Result<()> {
        // Another server on the same database may have got there first.
        const CHANGED: [Code; 3] = [
            Code::ENTRY_NOT_FOUND,
            Code::ENTRY_PINNED,
            Code::VERSION_CONFLICT,
        ];
        for entry in self.unused.iter().filter(|entry| !entry.pinned) {
            let (permit, id) = (gate.permit(who)?, entry.id.to_string());
            let version = || Ok(entry.version);
            match entries.delete_at(permit, &id, version, false).await {
                Ok(deleted) => self.report.pruned.push(deleted.id),
                Err(problem) if CHANGED.contains(&problem.code) => {}
                Err(problem) => return Err(problem),
            }
        }
        Ok(())
    }
}
