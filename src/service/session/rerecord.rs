//! `--rerecord`: which stored answers count as missing.

use std::collections::HashMap;
use std::sync::Mutex;

use crate::call::{AnswerRef, Id, Time};
use crate::model::{Recording, Response};
use crate::service::threads::lock;

/// By default no answer is stale.
#[derive(Default)]
pub struct Rerecord {
    before: Option<Time>,
    /// This run's answers. The time tells each from the one that it replaces, which a cache may
    /// still hold.
    fresh: Mutex<HashMap<AnswerRef, Option<Time>>>,
}

impl Rerecord {
    pub fn before(time: Option<Time>) -> Self {
        Self {
            before: time,
            ..Self::default()
        }
    }

    pub fn is_on(&self) -> bool {
        self.before.is_some()
    }

    /// Unpinned, older than the limit, and not given in this run.
    pub fn is_stale(&self, recording: &Recording, response: &Response) -> bool {
        let is_old = self
            .before
            .is_some_and(|time| recording.time_of(response) < time);
        let answer = AnswerRef {
            entry: recording.id,
            sample: response.sample,
        };
        is_old && !recording.pinned && lock(&self.fresh).get(&answer) != Some(&response.recorded_at)
    }

    /// Unpinned, and first recorded before the limit. Unlike staleness, that lasts for the run.
    pub fn covers(&self, recording: &Recording) -> bool {
        self.before.is_some_and(|time| recording.created_at < time) && !recording.pinned
    }

    pub fn note_fresh(&self, entry: Id, response: &Response) {
        if self.is_on() {
            lock(&self.fresh).insert(
                AnswerRef {
                    entry,
                    sample: response.sample,
                },
                response.recorded_at,
            );
        }
    }
}
