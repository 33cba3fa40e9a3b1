//! What replay needs, kept in memory up to a limit. Only what was found is cached, never an
//! absence.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use crate::call::{CallKeys, Key};
use crate::model::{ProjectId, Recording};
use crate::service::session::Project;
use crate::service::threads::lock;
use crate::store::Change;

/// Roughly what the maps and allocations around one recording, and around one answer, take.
const RECORDING_OVERHEAD: u64 = 352;
const ANSWER_OVERHEAD: u64 = 192;
const MOST_PROJECTS: usize = 1_000;

/// Handed out by a look-up that missed. What is then read from the database is kept only if nothing
/// changed in between, so a slow reader cannot put back what an edit has just removed.
#[derive(Clone, Copy, PartialEq, Eq, Default)]
pub struct Ticket(u64);

pub struct Cache {
    limit: u64,
    kept: Mutex<Kept>,
}

#[derive(Default)]
struct Kept {
    now: Ticket,
    projects: HashMap<ProjectId, Arc<Project>>,
    recordings: HashMap<(ProjectId, Key), Found>,
    bytes: u64,
}

/// What serves a key.
struct Found {
    recording: Arc<Recording>,
    /// The version 1 key of the call that found it. That key comes first, so a call with another
    /// must ask again. Entries of version 1 come only by an import or a change of settings, which
    /// both forget the whole project.
    v1: Key,
}

impl Found {
    fn weight(&self) -> u64 {
        let answers = self
            .recording
            .responses
            .iter()
            .map(|response| ANSWER_OVERHEAD + response.answer.weight() as u64);
        RECORDING_OVERHEAD + self.recording.params.weight() as u64 + answers.sum::<u64>()
    }
}

impl Kept {
    fn drop_recordings(&mut self, mut goes: impl FnMut(&ProjectId) -> bool) {
        let dropped = self.recordings.extract_if(|(project, _), _| goes(project));
        self.bytes -= dropped.map(|(_, found)| found.weight()).sum::<u64>();
    }
}

impl Cache {
    pub fn new(limit: u64) -> Self {
        Self {
            limit,
            kept: Mutex::default(),
        }
    }

    pub fn project(&self, id: &ProjectId) -> Result<Arc<Project>, Ticket> {
        let kept = lock(&self.kept);
        kept.projects.get(id).cloned().ok_or(kept.now)
    }

    pub fn recording(&self, project: &ProjectId, keys: CallKeys) -> Result<Arc<Recording>, Ticket> {
        let kept = lock(&self.kept);
        let under = |key| {
            kept.recordings
                .get(&(project.clone(), key))
                .filter(|found| found.v1 == keys.v1)
        };
        under(keys.v1)
            .or_else(|| under(keys.current))
            .map(|found| found.recording.clone())
            .ok_or(kept.now)
    }

    fn keep(&self, ticket: Ticket, insert: impl FnOnce(&mut Kept)) {
        let mut kept = lock(&self.kept);
        if kept.now == ticket {
            insert(&mut kept);
        }
    }

    pub fn keep_project(&self, ticket: Ticket, project: &Arc<Project>) {
        self.keep(ticket, |kept| {
            if kept.projects.len() >= MOST_PROJECTS {
                kept.projects.clear();
            }
            kept.projects.insert(project.id.clone(), project.clone());
        });
    }

    /// `key` is the one of the call's `keys` that found it.
    pub fn keep_recording(
        &self,
        ticket: Ticket,
        project: &ProjectId,
        keys: CallKeys,
        key: Key,
        recording: &Arc<Recording>,
    ) {
        self.keep(ticket, |kept| {
            let found = Found {
                recording: recording.clone(),
                v1: keys.v1,
            };
            kept.bytes += found.weight();
            kept.bytes -= kept
                .recordings
                .insert((project.clone(), key), found)
                .map_or(0, |replaced| replaced.weight());
            while kept.bytes > self.limit {
                // Drops every eighth, in the map's own random order. An eval asks in cycles, so
                // dropping the least recently used would drop just what is needed next.
                let mut turns = (0..8).cycle();
                kept.drop_recordings(|_| turns.next() == Some(0));
            }
        });
    }

    pub fn forget(&self, change: &Change) {
        let mut kept = lock(&self.kept);
        match change {
            Change::Work | Change::Pending(_) | Change::Tokens => return,
            Change::Recording(project, key) => {
                let removed = Key::from_hex(key)
                    .and_then(|key| kept.recordings.remove(&(project.clone(), key)));
                kept.bytes -= removed.map_or(0, |found| found.weight());
            }
            Change::Project(id) => {
                kept.projects.remove(id);
                kept.drop_recordings(|project| project == id);
            }
            Change::Everything => {
                *kept = Kept {
                    now: kept.now,
                    ..Kept::default()
                }
            }
        }
        kept.now.0 += 1;
    }
}
