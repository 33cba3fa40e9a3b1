//! What `semula run` does to the database before the first call and after the last.

use std::sync::{Arc, OnceLock};

use super::catalog::{Entries, Importer, add_project, save_settings};
use super::gate::{Gate, Principal, no_such_project};
use super::journal::{Journal, Tally};
use super::live::Projects;
use super::run_usage::Findings;
use super::session::{RunFlags, RunState, stored_settings};
use crate::bundle::{Loaded, Recordings};
use crate::call::Time;
use crate::model::{Pause, Settings, SourceKind};
use crate::policy::{Mode, Role, action};
use crate::secret::Secret;
use crate::store::{self, Audited, EntryState, LedgerFilter, Store};
use crate::wire::Result;

/// What a server needs to know in order to serve `semula run`.
pub struct RunSetup {
    pub flags: RunFlags,
    /// The key that the app is given, and its role.
    pub key: Secret,
    pub role: Role,
    /// The directory to record to.
    pub recordings: Option<Recordings>,
}

pub struct Run {
    pub(super) state: Arc<RunState>,
    pub(super) who: Principal,
    pub(super) store: Arc<Store>,
    pub(super) gate: Arc<Gate>,
    pub(super) journal: Arc<Journal>,
    pub(super) projects: Arc<Projects>,
    pub(super) importer: Arc<Importer>,
    pub(super) entries: Entries,
    /// Known only to a run that takes notes.
    pub(super) entries_at_first: OnceLock<Vec<EntryState>>,
}

impl Run {
    /// No answer of this run is older.
    pub fn began(&self) -> Time {
        self.state.began
    }

    /// Imports what the directory of `--recordings` holds. Returns what the user should be told.
    pub async fn load(&self, loaded: Loaded) -> Result<Vec<String>> {
        let permit = self.gate.permit::<action::Import>(&self.who)?;
        self.importer.load(&permit, loaded).await
    }

    /// Afterwards the project exists, its counters are at zero, and the switches are audited.
    pub async fn begin(&self) -> Result<()> {
        let (who, flags) = (self.who.actor(), &self.state.flags);
        let id = &flags.project;
        let mut tx = self.store.write().await?;
        add_project(&mut tx, who, id, id.as_str()).await?;
        tx.start_run(id).await?;
        let stored = tx.project(id).await?.ok_or_else(no_such_project)?;
        let _ = self.state.first_run.set(stored.run);
        if flags.takes_notes {
            let _ = self.entries_at_first.set(tx.entry_states(id).await?);
        }
        // A bundle says in its own file how it is matched.
        let is_blank =
            !self.state.writes_recordings() && !stored.chose_params && !tx.has_entries(id).await?;
        let settings = stored_settings(&stored)?;
        if is_blank
            && flags.mode == Mode::Record
            && settings.include_params == Settings::default().include_params
        {
            save_settings(
                &mut tx,
                &self.projects,
                who,
                &stored,
                &stored.name,
                &settings.with_all_params(),
            )
            .await?;
        }
        tx.audit(who, Some(id), Audited::RunStarted).await?;
        for source in SourceKind::BOTH
            .into_iter()
            .filter(|it| flags.routes.has(*it))
        {
            self.gate.permit::<action::EnableAnswerer>(&self.who)?;
            let enabled = true;
            tx.audit(who, Some(id), Audited::Switched { source, enabled })
                .await?;
        }
        if flags.routes.has(SourceKind::Upstream) {
            tx.reset_upstream(id).await?;
            tx.audit(who, Some(id), Audited::UpstreamReset).await?;
        }
        Ok(tx.commit().await?)
    }

    /// What the database cannot tell just now is left out.
    pub async fn tally(&self) -> Tally {
        let (queued, pause) = self.queue().await.unwrap_or_default();
        Tally {
            pause: pause.map(|pause| pause.to_string()),
            ..self.state.summary.tally(&self.journal.metrics, queued)
        }
    }

    /// [`Self::tally`] with what the run has cost, for when its work has ended.
    pub async fn last_tally(&self) -> Tally {
        let filter = LedgerFilter {
            project: Some(&self.state.flags.project),
            since: Some(self.state.began),
            server: Some(self.store.generation()),
        };
        let spent = async { self.store.read().await?.spending(filter).await }.await;
        Tally {
            spent: spent.unwrap_or_default().pop(),
            ..self.tally().await
        }
    }

    /// For when its work has ended. `None` if it took no notes.
    pub async fn findings(&self, app_succeeded: bool) -> Result<Option<Findings>> {
        let (Some(notes), Some(at_first)) = (&self.state.notes, self.entries_at_first.get()) else {
            return Ok(None);
        };
        let project = &self.state.flags.project;
        let at_last = self.store.read().await?.entry_states(project).await?;
        let mut findings = Findings::new(notes, at_first, at_last);
        findings.report.complete &= app_succeeded;
        Ok(Some(findings))
    }

    /// Deletes the unused entries that are not pinned, as an admin would.
    pub async fn prune(&self, findings: &mut Findings) {
        let pruned = findings.prune(&self.gate, &self.who, &self.entries).await;
        findings.pruning_fault = pruned.err().map(|problem| problem.message);
    }

    async fn queue(&self) -> store::Result<(u64, Option<Pause>)> {
        let id = &self.state.flags.project;
        let mut db = self.store.read().await?;
        let queued = db.count_queued(id, self.store.generation()).await?;
        let pause = db.project(id).await?.and_then(|stored| {
            let project = self.projects.resolve(&stored).ok()?;
            stored.breaker.pause(project.settings.max_failures)
        });
        Ok((queued, pause))
    }

    /// Audits that the switches are back at what is stored.
    pub async fn end(&self) -> Result<()> {
        let held = SourceKind::BOTH.into_iter();
        let held: Vec<_> = held.filter(|it| self.state.holds_switch(*it)).collect();
        if held.is_empty() {
            return Ok(());
        }
        let mut tx = self.store.write().await?;
        let stored = tx
            .project(&self.state.flags.project)
            .await?
            .ok_or_else(no_such_project)?;
        let (settings, enabled) = (stored_settings(&stored)?, false);
        for source in held.into_iter().filter(|it| !settings.is_on(*it)) {
            let event = Audited::Switched { source, enabled };
            tx.audit(self.who.actor(), Some(&stored.id), event).await?;
        }
        Ok(tx.commit().await?)
    }
}
