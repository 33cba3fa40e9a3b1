//! From what is stored to what is in force. What `semula run` changes stays in memory.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

use super::mirror::Mirror;
use super::project::{Project, compile, stored_settings};
use super::rerecord::Rerecord;
use crate::bundle::Recordings;
use crate::call::Time;
use crate::model::{Actor, Generation, ProjectId, Settings, StoredProject, Taker};
use crate::policy::{Approved, Mode, Quotas};
use crate::service::journal::Summary;
use crate::wire::Result;

/// The ceiling of a run for which neither the flags nor the project set one.
const DEFAULT_MAX_MISSES: u32 = 200;
const DEFAULT_MAX_FAILURES: u32 = 10;

/// What the command line of `semula run` asks for.
pub struct RunFlags {
    pub project: ProjectId,
    pub mode: Mode,
    pub answerer: bool,
    pub samples: Option<u32>,
    pub max_misses: Option<u32>,
    /// The inner `None` is no limit.
    pub max_failures: Option<Option<u32>>,
    /// Unpinned answers that are older are replaced.
    pub rerecord_before: Option<Time>,
}

/// A `semula run` that is under way.
pub struct RunState {
    pub flags: RunFlags,
    pub began: Time,
    pub summary: Summary,
    /// The number of the project's run when this began. An admin may start further ones.
    pub first_run: OnceLock<i64>,
    /// Whether the answerer is on whatever is stored. An admin can end that.
    holds_switch: AtomicBool,
    rerecord: Arc<Rerecord>,
    mirror: Option<Arc<Mirror>>,
}

impl RunState {
    pub fn new(flags: RunFlags, recordings: Option<Recordings>, began: Time) -> Self {
        let summary = Summary::kept();
        let rerecord = Arc::new(Rerecord::before(flags.rerecord_before));
        let mirror = recordings.map(|recordings| {
            Arc::new(Mirror {
                recordings: Mutex::new(recordings),
                began,
                rerecord: rerecord.clone(),
                summary: summary.clone(),
            })
        });
        Self {
            holds_switch: AtomicBool::new(flags.answerer),
            flags,
            began,
            summary,
            first_run: OnceLock::new(),
            rerecord,
            mirror,
        }
    }

    pub fn holds_switch(&self) -> bool {
        self.holds_switch.load(Ordering::SeqCst)
    }

    pub fn writes_recordings(&self) -> bool {
        self.mirror.is_some()
    }

    fn lay_over(&self, stored: Settings) -> Settings {
        let flags = &self.flags;
        Settings {
            mode: Some(flags.mode),
            answerer: self.holds_switch() || (flags.answerer && stored.answerer),
            fail_fast: flags.answerer,
            samples: flags.samples.unwrap_or(stored.samples),
            max_misses: flags
                .max_misses
                .or(stored.max_misses)
                .or(Some(DEFAULT_MAX_MISSES)),
            max_failures: flags
                .max_failures
                .unwrap_or(stored.max_failures.or(Some(DEFAULT_MAX_FAILURES))),
            ..stored
        }
    }
}

/// What this server adds to every project's stored settings.
pub struct Session {
    pub has_answerer: bool,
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
    pub fn new(approved: &Approved, server: Generation, run: Option<Arc<RunState>>) -> Self {
        let settings = approved.server();
        Self {
            has_answerer: approved.answerer().is_some(),
            requires_max_misses: approved.access().requires_max_misses(),
            server,
            mode: settings.mode,
            record_timeout: settings.record_timeout,
            models: settings.models.clone(),
            quotas: settings.quotas,
            run,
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
        Ok(Project {
            taker: served.taker.map(|taker| Taker { from_run, ..taker }),
            recounts_leftovers: true,
            how_to_pass_ceiling: "Run again to go on from here, or raise --max-misses.".into(),
            how_to_resume: "Then run again to go on from here.",
            summary: run.summary.clone(),
            rerecord: run.rerecord.clone(),
            mirror: run.mirror.clone(),
            ..served
        })
    }

    /// The project as `semula serve` would have it with these settings.
    fn served(&self, stored: &StoredProject, settings: Settings) -> Result<Project> {
        let id = &stored.id;
        let chosen_mode = settings.mode.or(self.mode);
        let implied_mode = if settings.answerer {
            Mode::Record
        } else {
            Mode::Replay
        };
        let is_on = settings.answerer && self.has_answerer;
        let lacks_ceiling = is_on && self.requires_max_misses && settings.max_misses.is_none();
        // As on a first start.
        let replays_by_default = chosen_mode.is_none() && implied_mode == Mode::Replay;
        Ok(Project {
            id: id.clone(),
            mode: chosen_mode.unwrap_or(implied_mode),
            record_timeout: settings.record_timeout().unwrap_or(self.record_timeout),
            models: settings.models.as_ref().unwrap_or(&self.models).clone(),
            quotas: self.quotas,
            keying: compile(&settings)?,
            taker: (is_on && !lacks_ceiling).then_some(Taker {
                server: self.server,
                from_run: 0,
            }),
            lacks_ceiling,
            recounts_leftovers: false,
            how_to_record: replays_by_default.then(|| self.how_to_record(id)),
            how_to_pass_ceiling: format!(
                "Raise max_misses, or start a new run: semula project new-run {id}"
            ),
            how_to_resume: "Then `semula retry --all` goes on.",
            summary: Summary::default(),
            rerecord: Arc::default(),
            mirror: None,
            source: (stored.run, stored.settings.clone()),
            settings,
        })
    }

    fn how_to_record(&self, id: &ProjectId) -> String {
        if self.has_answerer {
            format!(
                r#" To record: semula project settings {id} --set '{{"answerer": true, "max_misses": 200}}'"#
            )
        } else {
            format!(
                " To park calls for a person or an agent to answer: semula mode record --project \
                 {id}"
            )
        }
    }

    /// An admin who switches the answerer off outranks a run that holds it on. The run's own import
    /// of its recordings does not. True if the switch was held until now.
    pub fn release_switch(&self, who: Actor, project: &ProjectId) -> bool {
        let run = self
            .run
            .as_ref()
            .filter(|run| run.flags.project == *project && who != Actor::Run);
        run.is_some_and(|run| run.holds_switch.swap(false, Ordering::SeqCst))
    }

    /// For a call that was refused before its project was known: the summary that is being kept,
    /// and the project whose patterns redact it.
    pub fn summary(&self) -> Option<(&ProjectId, &Summary)> {
        self.run
            .as_ref()
            .map(|run| (&run.flags.project, &run.summary))
    }
}
