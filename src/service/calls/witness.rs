//! Telling a call's scope and the run's report how the call went wrong, at whichever step it did.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use crate::call::shorten;
use crate::model::{Actor, ScopeId};
use crate::service::journal::{Missed, RunNotes, ScopeNotes};
use crate::service::session::Project;
use crate::wire::replies::CallError;
use crate::wire::{Extra, Problem};

/// Goes along with a call. The default is for one with no scope and no report, and costs nothing.
#[derive(Clone, Default)]
pub struct Witness(Option<Arc<Watched>>);

struct Watched {
    who: Actor,
    project: Arc<Project>,
    path: String,
    run: Option<Arc<RunNotes>>,
    scope: Option<(ScopeId, Arc<ScopeNotes>)>,
    /// An error passes several steps on its way out, and counts at the first.
    has_told: AtomicBool,
}

impl Witness {
    pub(super) fn new(
        who: Actor,
        project: Arc<Project>,
        path: String,
        run: Option<Arc<RunNotes>>,
        scope: Option<(ScopeId, Arc<ScopeNotes>)>,
    ) -> Self {
        Self(Some(Arc::new(Watched {
            who,
            project,
            path,
            run,
            scope,
            has_told: AtomicBool::new(false),
        })))
    }

    pub(super) fn is_watching(&self) -> bool {
        self.0.is_some()
    }

    pub(super) fn scope(&self) -> Option<ScopeId> {
        self.0.as_ref()?.scope.as_ref().map(|(id, _)| *id)
    }

    /// A call for embeddings can miss several times.
    pub(super) fn missed(&self, missed: &Missed, problem: &Problem) {
        let Some(watched) = &self.0 else { return };
        let is_first = !watched.has_told.swap(true, Ordering::Relaxed);
        match (&watched.project.run_notes, &watched.run) {
            (Some(run), _) => run.miss(missed),
            // Among the run's misses, another project's could be made an alias in the wrong one.
            (None, Some(run)) if is_first => run.error(watched.error(problem)),
            (None, _) => {}
        }
        if let Some((_, scope)) = &watched.scope {
            scope.miss(missed, watched.who, problem);
        }
    }

    /// Adds the nearest entry and the full message to a miss that it was told of.
    pub(super) fn explained(&self, missed: &Missed, problem: &Problem) {
        let Some(watched) = &self.0 else { return };
        if let Some(run) = &watched.project.run_notes {
            run.explain_miss(missed);
        }
        if let Some((_, scope)) = &watched.scope {
            scope.explain_miss(missed, watched.who, problem);
        }
    }

    pub(super) fn failed(&self, problem: &Problem) {
        let Some(watched) = &self.0 else { return };
        if watched.has_told.swap(true, Ordering::Relaxed) {
            return;
        }
        let error = watched.error(problem);
        if let Some((_, scope)) = &watched.scope {
            scope.error(error.clone(), watched.who, problem);
        }
        if let Some(run) = &watched.run {
            run.error(error);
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
        let Some(watched) = &self.0 else { return };
        if let Some((_, scope)) = &watched.scope {
            scope.count_waiting(change);
        }
        if let Some(run) = &watched.run {
            run.count_waiting(change);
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
