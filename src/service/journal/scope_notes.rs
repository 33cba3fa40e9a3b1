//! The scopes in use on this server, each with its calls that got no answer. Their sample counters
//! are in the database.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::troubles::{Distinct, Errors, Missed, miss_id};
use crate::call::{Id, Key, Time, shorten};
use crate::model::{Actor, ProjectId, ScopeId};
use crate::service::threads::lock;
use crate::wire::replies::{CallError, Nearest, ScopeError, ScopeMiss, ScopeReset};
use crate::wire::{Code, Problem, Result};

const MOST_SCOPES_OF_A_PROJECT: usize = 10_000;
/// Different misses, and as many different errors.
const MOST_LISTED_IN_A_SCOPE: usize = 20;
const MOST_LISTED_IN_A_PROJECT: usize = 2_000;
const LONGEST_MESSAGE: usize = 600;

/// Tells a project from a deleted one with its id, and its run from earlier ones.
#[derive(Clone, Copy)]
pub struct Epoch {
    pub created_at: Time,
    pub run: i64,
}

#[derive(Default)]
pub struct Scopes(Mutex<HashMap<ProjectId, OfProject>>);

struct OfProject {
    created_at: Time,
    /// Each with the run of its last call.
    scopes: HashMap<ScopeId, (Arc<ScopeNotes>, i64)>,
    room: Arc<Semaphore>,
}

impl OfProject {
    fn new(epoch: Epoch) -> Self {
        Self {
            created_at: epoch.created_at,
            scopes: HashMap::new(),
            room: Arc::new(Semaphore::new(MOST_LISTED_IN_A_PROJECT)),
        }
    }
}

impl Scopes {
    /// A scope takes its place with its first call, so that no later miss goes uncounted.
    pub fn enter(&self, project: &ProjectId, epoch: Epoch, id: ScopeId) -> Result<Arc<ScopeNotes>> {
        let mut projects = lock(&self.0);
        let of_project = (projects.entry(project.clone())).or_insert_with(|| OfProject::new(epoch));
        if of_project.created_at != epoch.created_at {
            *of_project = OfProject::new(epoch);
        }
        let OfProject { scopes, room, .. } = of_project;
        if scopes.len() >= MOST_SCOPES_OF_A_PROJECT && !scopes.contains_key(&id) {
            scopes.retain(|_, (_, run)| *run >= epoch.run);
            if scopes.len() >= MOST_SCOPES_OF_A_PROJECT {
                return Err(over_limit(project, MOST_SCOPES_OF_A_PROJECT, "scopes"));
            }
        }
        let new = || ScopeNotes {
            room: room.clone(),
            unserved: Mutex::default(),
        };
        let (notes, run) = scopes.entry(id).or_insert_with(|| (Arc::new(new()), 0));
        *run = epoch.run;
        Ok(notes.clone())
    }

    /// Frees the scope's place. What its calls under way still note is seen by nobody.
    pub fn leave(&self, project: &ProjectId, epoch: Epoch, id: ScopeId) -> Unserved {
        let mut projects = lock(&self.0);
        let of_project = projects.get_mut(project);
        let of_project = of_project.filter(|it| it.created_at == epoch.created_at);
        let left = of_project.and_then(|it| it.scopes.remove(&id));
        left.map(|(notes, _)| std::mem::take(&mut *lock(&notes.unserved)))
            .unwrap_or_default()
    }

    pub fn forget(&self, project: &ProjectId) {
        lock(&self.0).remove(project);
    }
}

pub fn over_limit(project: &ProjectId, most: usize, what: &str) -> Problem {
    let message = format!(
        "Project '{project}' may have {most} {what} at once. Reset each scope that is done with: \
         POST /api/v1/projects/{project}/scopes/NAME/reset. A new run frees them all."
    );
    Problem::new(Code::TOO_MANY_SCOPES, message)
}

pub struct ScopeNotes {
    /// Shared by the project's scopes.
    room: Arc<Semaphore>,
    unserved: Mutex<Unserved>,
}

#[derive(Default)]
pub struct Unserved {
    misses: Distinct<Key, NotedMiss>,
    errors: Errors<Option<Told>>,
}

struct NotedMiss {
    told: Told,
    last_message: String,
    nearest: Option<Nearest>,
    entry_id: Option<Id>,
}

/// An error's message. It may quote the call or an entry, so only who was told it sees it again.
struct Told {
    to: Actor,
    message: String,
    _room: OwnedSemaphorePermit,
}

impl Told {
    fn for_the_eyes_of(self, reader: Actor) -> Option<String> {
        (self.to == reader).then_some(self.message)
    }
}

impl ScopeNotes {
    fn told(&self, listed: usize, to: Actor, problem: &Problem) -> Option<Told> {
        let room = self.room.clone().try_acquire_owned().ok();
        Some(Told {
            _room: room.filter(|_| listed < MOST_LISTED_IN_A_SCOPE)?,
            to,
            message: shorten(&problem.message, LONGEST_MESSAGE),
        })
    }

    pub fn miss(&self, missed: &Missed, who: Actor, problem: &Problem) {
        let misses = &mut lock(&self.unserved).misses;
        let listed = misses.len();
        misses.note(missed.key, || {
            Some(NotedMiss {
                told: self.told(listed, who, problem)?,
                last_message: missed.request.last_message(),
                nearest: missed.nearest.clone(),
                entry_id: missed.entry_id,
            })
        });
    }

    pub fn explain_miss(&self, missed: &Missed, who: Actor, problem: &Problem) {
        if let Some(noted) = lock(&self.unserved).misses.detail_of(&missed.key)
            && noted.nearest.is_none()
            && noted.told.to == who
        {
            noted.nearest.clone_from(&missed.nearest);
            noted.told.message = shorten(&problem.message, LONGEST_MESSAGE);
        }
    }

    pub fn error(&self, error: CallError, who: Actor, problem: &Problem) {
        let errors = &mut lock(&self.unserved).errors.ended;
        let listed = errors.len();
        errors.note(error, || self.told(listed, who, problem).map(Some));
    }

    pub fn count_waiting(&self, change: i64) {
        lock(&self.unserved).errors.count_waiting(change);
    }
}

impl Unserved {
    /// `may_read` is whether `reader` may see other callers' requests, and stored ones.
    pub fn shown(
        self,
        project: ProjectId,
        scope: &str,
        reader: Actor,
        may_read: bool,
    ) -> ScopeReset {
        let left_out = self.misses.left_out + self.errors.ended.left_out;
        let miss = |(key, miss, calls): (Key, NotedMiss, u64)| ScopeMiss {
            id: miss_id(key),
            calls,
            message: miss.told.for_the_eyes_of(reader),
            last_message: may_read.then_some(miss.last_message),
            difference: (miss.nearest.as_ref().filter(|_| may_read))
                .and_then(|it| it.difference.clone()),
            nearest: miss.nearest.filter(|_| may_read),
            entry_id: miss.entry_id.filter(|_| may_read),
        };
        let (refused, failures) = self.errors.into_lists(|error, told, calls| ScopeError {
            error,
            calls,
            message: told.and_then(|told| told.for_the_eyes_of(reader)),
        });
        ScopeReset {
            project,
            scope: scope.into(),
            misses: self.misses.into_items().map(miss).collect(),
            refused,
            failures,
            left_out,
        }
    }
}
