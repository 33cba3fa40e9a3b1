//! What `semula run` changes about its project. All of it stays in memory.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, OnceLock};

use super::mirror::Mirror;
use super::rerecord::Rerecord;
use crate::bundle::Recordings;
use crate::call::Time;
use crate::model::{ProjectId, Routes, Settings, SourceKind};
use crate::policy::Mode;
use crate::service::journal::{RunNotes, Summary};

/// The ceiling of a run for which neither the flags nor the project set one.
const DEFAULT_MAX_MISSES: u32 = 200;
const DEFAULT_MAX_FAILURES: u32 = 10;

/// What the command line of `semula run` asks for.
pub struct RunFlags {
    pub project: ProjectId,
    pub mode: Mode,
    pub routes: Routes,
    pub upstream_model: Option<String>,
    pub samples: Option<u32>,
    pub max_misses: Option<u32>,
    /// The inner `None` is no limit.
    pub max_failures: Option<Option<u32>>,
    /// Unpinned answers that are older are replaced.
    pub rerecord_before: Option<Time>,
    /// For `--report` and `--unused`.
    pub takes_notes: bool,
}

/// A `semula run` that is under way.
pub struct RunState {
    pub flags: RunFlags,
    pub began: Time,
    pub summary: Summary,
    pub notes: Option<Arc<RunNotes>>,
    /// The number of the project's run when this began. An admin may start further ones.
    pub first_run: OnceLock<i64>,
    /// Whether each is on whatever is stored. An admin can end that.
    holds_answerer: AtomicBool,
    holds_upstream: AtomicBool,
    pub(super) rerecord: Arc<Rerecord>,
    pub(super) mirror: Option<Arc<Mirror>>,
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
            holds_answerer: flags.routes.has(SourceKind::Answerer).into(),
            holds_upstream: flags.routes.has(SourceKind::Upstream).into(),
            notes: flags.takes_notes.then(Arc::default),
            flags,
            began,
            summary,
            first_run: OnceLock::new(),
            rerecord,
            mirror,
        }
    }

    fn hold_on(&self, source: SourceKind) -> &AtomicBool {
        match source {
            SourceKind::Answerer => &self.holds_answerer,
            SourceKind::Upstream => &self.holds_upstream,
        }
    }

    pub fn holds_switch(&self, source: SourceKind) -> bool {
        self.hold_on(source).load(Ordering::SeqCst)
    }

    /// True if it was held until now.
    pub(super) fn release_switch(&self, source: SourceKind) -> bool {
        self.hold_on(source).swap(false, Ordering::SeqCst)
    }

    pub fn writes_recordings(&self) -> bool {
        self.mirror.is_some()
    }

    pub(super) fn lay_over(&self, stored: Settings) -> Settings {
        let flags = &self.flags;
        let is_on = |source| {
            self.holds_switch(source) || (flags.routes.has(source) && stored.is_on(source))
        };
        let [answerer, record_through] = SourceKind::BOTH.map(is_on);
        let max_misses = flags.max_misses.or(stored.max_misses);
        let max_misses = max_misses.unwrap_or(DEFAULT_MAX_MISSES);
        Settings {
            mode: Some(flags.mode),
            answerer,
            record_through,
            upstream_model: flags.upstream_model.clone().or(stored.upstream_model),
            upstream_max_calls: max_misses,
            fail_fast: !flags.routes.is_empty(),
            samples: flags.samples.unwrap_or(stored.samples),
            max_misses: Some(max_misses),
            max_failures: flags
                .max_failures
                .unwrap_or(stored.max_failures.or(Some(DEFAULT_MAX_FAILURES))),
            ..stored
        }
    }
}
