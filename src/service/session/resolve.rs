//! From what is stored to what is in force.

use std::sync::Arc;
use std::time::Duration;

use super::project::{Project, compile, stored_settings};
use super::run_state::RunState;
use crate::model::{
    Actor, Generation, ProjectId, Routes, Settings, SourceKind, StoredProject, Taker,
};
use crate::policy::{Approved, Mode, Quotas};
use crate::service::journal::{Epoch, RunNotes, Summary};
use crate::wire::Result;

/// What this server adds to every project's stored settings.
pub struct Session {
    has_answerer: bool,
    has_upstream: bool,
    /// A site policy may forbid an answerer without a ceiling.
    pub requires_max_misses: bool,
    server: Generation,
    mode: Option<Mode>,
    record_timeout: Duration,
    models: Vec<String>,
    quotas: Quotas,
    run: Option<Arc<RunState>>,
}

impl Session {
    pub fn quotas(&self) -> Quotas {
        self.quotas
    }

    pub fn new(approved: &Approved, server: Generation, run: Option<Arc<RunState>>) -> Self {
        let settings = approved.server();
        Self {
            has_answerer: approved.answerer().is_some(),
            has_upstream: approved.upstream().is_some(),
            requires_max_misses: approved.access().requires_max_misses(),
            server,
            mode: settings.mode,
            record_timeout: settings.record_timeout,
            models: settings.models.clone(),
            quotas: settings.quotas,
            run,
        }
    }

    pub fn has(&self, source: SourceKind) -> bool {
        match source {
            SourceKind::Answerer => self.has_answerer,
            SourceKind::Upstream => self.has_upstream,
        }
    }

    pub fn resolve(&self, stored: &StoredProject) -> Result<Project> {
        let settings = stored_settings(stored)?;
        let Some(run) = &self.run else {
            return self.served(stored, settings);
        };
        // The summary of a run says how to record.
        if run.flags.project != stored.id {
            return Ok(Project {
                routes: Routes::default(),
                taker: None,
                lacks_ceiling: false,
                how_to_record: None,
                ..self.served(stored, settings)?
            });
        }
        let served = self.served(stored, run.lay_over(settings))?;
        // A run answers only the calls made during it. A project that is deleted and made again
        // counts its runs afresh.
        let from_run = run
            .first_run
            .get()
            .map_or(stored.run, |first| stored.run.min(*first));
        let (asked_for, routes) = (run.flags.routes, served.routes.within(run.flags.routes));
        Ok(Project {
            routes,
            taker: served.taker.map(|taker| Taker {
                from_run,
                routes,
                ..taker
            }),
            parks_only_embeddings: asked_for.conversations.is_none() && !asked_for.is_empty(),
            how_to_pass_budget: "Run again to go on from here, or raise that: --max-misses sets \
                                 the number of calls."
                .into(),
            how_to_try_again: "The next run tries it again.",
            how_to_embed: "Set SEMULA_UPSTREAM_URL, and record with --record-through, or with \
                           --record-through=embeddings beside an answerer."
                .into(),
            recounts_leftovers: true,
            how_to_pass_ceiling: "Run again to go on from here, or raise --max-misses.".into(),
            how_to_resume: "Then run again to go on from here.",
            summary: run.summary.clone(),
            run_notes: run.notes.clone(),
            rerecord: run.rerecord.clone(),
            mirror: run.mirror.clone(),
            ..served
        })
    }

    /// The project as `semula serve` would have it with these settings.
    fn served(&self, stored: &StoredProject, settings: Settings) -> Result<Project> {
        let id = &stored.id;
        let chosen_mode = settings.mode.or(self.mode);
        let implied_mode = if settings.has_a_switch_on() {
            Mode::Record
        } else {
            Mode::Replay
        };
        let routes = Routes::of(&settings, |source| self.has(source));
        let is_on = !routes.is_empty();
        let lacks_ceiling = is_on && self.requires_max_misses && settings.max_misses.is_none();
        // As on a first start.
        let replays_by_default = chosen_mode.is_none() && implied_mode == Mode::Replay;
        Ok(Project {
            id: id.clone(),
            epoch: Epoch {
                created_at: stored.created_at,
                run: stored.run,
            },
            mode: chosen_mode.unwrap_or(implied_mode),
            record_timeout: settings.record_timeout().unwrap_or(self.record_timeout),
            models: settings.models.as_ref().unwrap_or(&self.models).clone(),
            quotas: self.quotas,
            keying: compile(&settings)?,
            routes,
            taker: (is_on && !lacks_ceiling).then_some(Taker {
                server: self.server,
                from_run: 0,
                routes,
            }),
            lacks_ceiling,
            parks_only_embeddings: false,
            recounts_leftovers: false,
            how_to_record: replays_by_default.then(|| self.how_to_record(id)),
            how_to_pass_ceiling: format!(
                "Raise max_misses, or start a new run: semula project new-run {id}"
            ),
            how_to_resume: "Then `semula retry --all` goes on.",
            how_to_pass_budget: format!(
                "Raise that, or reset it: semula project upstream {id} --reset"
            ),
            how_to_try_again: "`semula retry --all` tries it again.",
            how_to_embed: format!(
                r#"Start the server with SEMULA_UPSTREAM_URL, and record with: semula project settings {id} --set '{{"record_through": true}}'"#
            ),
            summary: Summary::default(),
            run_notes: None,
            rerecord: Arc::default(),
            mirror: None,
            source: stored.settings.clone(),
            settings,
        })
    }

    fn how_to_record(&self, id: &ProjectId) -> String {
        if let Some(source) = SourceKind::BOTH
            .into_iter()
            .find(|source| self.has(*source))
        {
            let switch = source.switch();
            format!(
                r#" To record: semula project settings {id} --set '{{"{switch}": true, "max_misses": 200}}'"#
            )
        } else {
            format!(
                " To park calls for a person or an agent to answer: semula mode record --project \
                 {id}"
            )
        }
    }

    /// An admin who switches a source off outranks a run that holds it on. The run's own import
    /// of its recordings does not. True if the switch was held until now.
    pub fn release_switch(&self, who: Actor, project: &ProjectId, source: SourceKind) -> bool {
        let run = self
            .run
            .as_ref()
            .filter(|run| run.flags.project == *project && who != Actor::Run);
        run.is_some_and(|run| run.release_switch(source))
    }

    /// Where the run's calls that go wrong are noted, whatever their project.
    pub fn run_notes(&self) -> Option<&Arc<RunNotes>> {
        self.run.as_ref()?.notes.as_ref()
    }

    /// For a call that was refused before its project was known: the summary that is being kept,
    /// and the project whose patterns redact it.
    pub fn summary(&self) -> Option<(&ProjectId, &Summary)> {
        self.run
            .as_ref()
            .map(|run| (&run.flags.project, &run.summary))
    }
}
