//! What `semula run` gathers for `--report` and `--unused`. Unlike the tally it holds requests, and
//! so it is never printed.

use std::collections::HashSet;
use std::sync::Mutex;

use serde_json::{Value, json};

use super::troubles::{Distinct, Errors, Missed, miss_id};
use crate::call::{Id, Key};
use crate::service::threads::lock;
use crate::wire::replies::CallError;
use crate::wire::{FailedCall, LeftOut, MissedCall, RunReport};

const MOST_MISSES: usize = 10_000;
/// Of all the misses' requests together, as compact JSON.
const MOST_REQUEST_BYTES: usize = 64 << 20;
const MOST_ERRORS: usize = 1_000;

#[derive(Default)]
pub struct RunNotes {
    needed: Mutex<HashSet<Id>>,
    unserved: Mutex<Unserved>,
}

#[derive(Default)]
struct Unserved {
    misses: Distinct<Key, MissedCall>,
    request_bytes: usize,
    errors: Errors<()>,
}

impl RunNotes {
    /// A call matched this entry, or named one of its answers.
    pub fn need(&self, entry: Id) {
        lock(&self.needed).insert(entry);
    }

    pub fn is_needed(&self, entry: Id) -> bool {
        lock(&self.needed).contains(&entry)
    }

    pub fn miss(&self, missed: &Missed) {
        let Unserved {
            misses,
            request_bytes,
            ..
        } = &mut *lock(&self.unserved);
        let has_room = misses.len() < MOST_MISSES;
        let mut request = || {
            let afterwards = *request_bytes + serde_json::to_vec(missed.request).ok()?.len();
            (afterwards <= MOST_REQUEST_BYTES).then(|| {
                *request_bytes = afterwards;
                json!(missed.request)
            })
        };
        misses.note(missed.key, || {
            has_room.then(|| MissedCall {
                id: miss_id(missed.key),
                calls: 1,
                request: request().unwrap_or(Value::Null),
                nearest: missed.nearest.clone(),
                entry_id: missed.entry_id,
            })
        });
    }

    pub fn explain_miss(&self, missed: &Missed) {
        if let Some(noted) = lock(&self.unserved).misses.detail_of(&missed.key)
            && noted.nearest.is_none()
        {
            noted.nearest.clone_from(&missed.nearest);
        }
    }

    pub fn error(&self, error: CallError) {
        let errors = &mut lock(&self.unserved).errors.ended;
        let has_room = errors.len() < MOST_ERRORS;
        errors.note(error, || has_room.then_some(()));
    }

    pub fn count_waiting(&self, change: i64) {
        lock(&self.unserved).errors.count_waiting(change);
    }

    /// The part of the report that tells of calls with no answer.
    pub fn take_unserved(&self) -> RunReport {
        let Unserved { misses, errors, .. } = std::mem::take(&mut *lock(&self.unserved));
        let calls = misses.left_out + errors.ended.left_out;
        let misses = misses.into_items();
        let misses: Vec<_> = (misses.map(|(_, it, calls)| MissedCall { calls, ..it })).collect();
        let requests = misses.iter().filter(|it| it.request.is_null()).count() as u64;
        let (refused, failures) = errors.into_lists(|error, (), calls| FailedCall { error, calls });
        RunReport {
            complete: misses.is_empty() && refused.is_empty() && failures.is_empty(),
            misses,
            refused,
            failures,
            left_out: LeftOut { calls, requests },
            ..RunReport::default()
        }
    }
}
