//! `max_misses`, the ceiling on what one run of a project can cost. It is applied twice: when a
//! call is parked, and when the answerer takes one, since calls may be left from earlier runs.

use super::StoredProject;
use crate::call::Id;

/// What a project's current run has used of its ceiling.
#[derive(Clone, Copy, Debug)]
pub struct Allowance {
    pub run: i64,
    /// `max_misses`. `None` is no limit.
    pub most: Option<u32>,
    /// Calls parked in this run.
    pub misses: u64,
    /// Calls that were parked already when this run began.
    pub carried: u64,
    /// Different calls that the answerer has taken in this run.
    pub taken: u64,
}

impl Allowance {
    pub fn of(project: &StoredProject, most: Option<u32>) -> Self {
        let StoredProject {
            run,
            misses,
            carried,
            taken,
            ..
        } = *project;
        Self {
            run,
            most,
            misses,
            carried,
            taken,
        }
    }

    /// The ceiling, if parking this many more calls would pass it.
    pub fn passed_by(self, more_misses: u64) -> Option<u32> {
        self.most
            .filter(|most| self.misses + more_misses > u64::from(*most))
    }

    /// How many more calls the answerer may take, if there is a limit.
    pub fn room(self) -> Option<u64> {
        self.most
            .map(|most| u64::from(most).saturating_sub(self.taken))
    }

    /// The ceiling, if the run has met more calls than that. Usually it has not, and the queue need
    /// not be counted to know that every call will be taken.
    pub fn exceeded_by_queue(self) -> Option<u32> {
        self.passed_by(self.carried)
    }
}

/// The place in a project's queue from which on the answerer will take no call, if there is one.
#[derive(Clone, Copy, Default)]
pub struct Ceiling {
    pub run: i64,
    pub first_over: Option<Id>,
}

impl Ceiling {
    /// A call that was taken in this run is counted already, and may be tried again.
    pub fn excludes(self, call: Id, taken_in: i64) -> bool {
        taken_in != self.run && self.first_over.is_some_and(|first| call >= first)
    }
}
