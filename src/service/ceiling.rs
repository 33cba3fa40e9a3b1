//! `max_misses` as a bound on what is paid for: in one run the answerer takes at most that many different calls,
//! whenever they were parked.

use super::{Code, Problem, Project, Result, Service};
use crate::call::Id;
use crate::store::{Db, Eligible, Pending, ProjectId, ProjectRow};

/// Where a project's queue passes its ceiling, if it does.
#[derive(Clone, Copy, Default)]
pub(super) struct Ceiling {
    run: i64,
    first_over: Option<Id>,
}

impl Ceiling {
    /// For a call that the answerer could otherwise take. One that this run has taken may be tried again.
    pub fn excludes(self, call: &Pending) -> bool {
        call.taken_in != self.run && self.first_over.is_some_and(|first| call.id >= first)
    }
}

/// How many more calls the answerer may take in this run, if there is a limit.
pub(super) fn room(project: &Project, row: &ProjectRow) -> Option<u32> {
    project.settings.max_misses.map(|most| most.saturating_sub(row.taken.try_into().unwrap_or(u32::MAX)))
}

impl Service {
    pub(super) fn eligible<'p>(&self, project: &'p Project) -> Eligible<'p> {
        Eligible {
            generation: self.store.generation(),
            project: &project.id,
            from_run: self.first_answered_run(project),
        }
    }

    pub(super) async fn ceiling(&self, db: &mut Db, project: &Project) -> Result<Ceiling> {
        let Some(most) = project.settings.max_misses.filter(|_| project.is_answered) else {
            return Ok(Ceiling::default());
        };
        // Usually every call that the run has met fits, and the queue need not be counted.
        if db.project(&project.id).await?.is_none_or(|row| row.carried + row.misses <= most.into()) {
            return Ok(Ceiling::default());
        }
        let (run, first_over) = db.first_beyond(self.eligible(project), most).await?.unwrap_or_default();
        Ok(Ceiling { run, first_over })
    }

    pub(super) fn over_ceiling(&self, project: &ProjectId, cause: &str) -> Problem {
        let remedy = match self.eval_in(project) {
            Some(_) => "Run again to go on from here, or raise --max-misses.".into(),
            None => format!("Raise max_misses, or start a new run: semula project new-run {project}"),
        };
        Problem::new(Code::MISS_CEILING, format!("{cause} {remedy}"))
    }
}
