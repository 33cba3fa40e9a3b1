//! Telling those who asked for it how one call went wrong, at whichever step it did.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use crate::call::shorten;
use crate::service::journal::{Missed, RunNotes};
use crate::service::session::Project;
use crate::wire::{CallError, Extra, Problem};

/// Goes along with a call. The default is for a call that nobody asked about, and costs nothing.
#[derive(Clone, Default)]
pub struct Witness(Option<Arc<Watched>>);

struct Watched {
    project: Arc<Project>,
    path: String,
    run: Arc<RunNotes>,
    /// An error passes several steps on its way out, and counts at the first.
    has_told: AtomicBool,
}

impl Witness {
    pub(super) fn new(project: Arc<Project>, path: &str, run: Arc<RunNotes>) -> Self {
        Self(Some(Arc::new(Watched {
            project,
            path: path.into(),
            run,
            has_told: AtomicBool::new(false),
        })))
    }

    pub(super) fn is_watching(&self) -> bool {
        self.0.is_some()
    }

    /// A call for embeddings can miss several times.
    pub(super) fn missed(&self, missed: &Missed, problem: &Problem) {
        let Some(watched) = &self.0 else { return };
        let is_first = !watched.has_told.swap(true, Ordering::Relaxed);
        match &watched.project.run_notes {
            Some(run) => run.miss(missed),
            // Among the misses, it could be made an alias in the wrong project.
            None if is_first => watched.run.error(watched.error(problem)),
            None => {}
        }
    }

    pub(super) fn failed(&self, problem: &Problem) {
        let Some(watched) = &self.0 else { return };
        if !watched.has_told.swap(true, Ordering::Relaxed) {
            watched.run.error(watched.error(problem));
        }
    }

    pub(super) fn wait_begins(&self) {
        self.count_waiting(1);
    }

    /// Not for an app that hangs up, whose call so stays unanswered.
    pub(super) fn wait_ends(&self, problem: Option<&Problem>) {
        if let Some(problem) = problem {
            self.failed(problem);
        }
        self.count_waiting(-1);
    }

    fn count_waiting(&self, change: i64) {
        if let Some(watched) = &self.0 {
            watched.run.count_waiting(change);
        }
    }
}

impl Watched {
    fn error(&self, problem: &Problem) -> CallError {
        call_error(Some(&self.project), &self.path, problem)
    }
}

/// The path and the field are the app's own words, and so are redacted, or else left out.
pub(super) fn call_error(project: Option<&Project>, path: &str, problem: &Problem) -> CallError {
    let redacted = |text: &str| project.map(|project| shorten(&project.redacted(text), 100));
    let reason = match problem.extra.as_deref() {
        Some(Extra::Failed { reason, .. } | Extra::UpstreamFailed { reason, .. }) => Some(*reason),
        _ => None,
    };
    CallError {
        path: redacted(path),
        status: Some(problem.code.0),
        code: problem.code.1.into(),
        field: problem.param.as_deref().and_then(redacted),
        reason: reason.map(String::from),
    }
}
