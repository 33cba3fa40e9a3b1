//! What `semula run` tells of its calls. It ends up in CI logs, so it holds counts, ids and the
//! names of fields, and no text of a prompt or an answer.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::sync::{Arc, Mutex};

use serde::{Deserialize, Serialize};

use super::{Metrics, RunEnd};
use crate::call::{AnswerRef, Differing, Id, Key, Served, shorten};
use crate::model::{CallOutcome, Response};
use crate::runner::Reason;
use crate::service::threads::lock;
use crate::wire::replies::Spending;

/// The most items in each of its lists.
const MOST_LISTED: usize = 20;

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Tally {
    pub hits: u64,
    /// Answers, not calls: identical calls share one, and `n: 3` makes three.
    pub recorded: u64,
    pub misses: u64,
    pub over_ceiling: u64,
    pub timeouts: u64,
    pub running: u64,
    pub queued: u64,
    pub failures: BTreeMap<String, u64>,
    /// What to tell the user, if the answerer is paused.
    pub pause: Option<String>,
    /// From the ledger. Only the last tally has it.
    pub spent: Option<Spending>,
    #[serde(flatten)]
    pub details: Details,
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Details {
    pub errors: u64,
    /// Calls that got an answer which an earlier, identical call of this run got too.
    pub repeats: u64,
    pub has_scopes: bool,
    /// Calls that got an answer which was made with other parameters.
    pub differing: u64,
    pub differing_params: BTreeSet<String>,
    /// Calls that got an answer with `"valid": false`.
    pub invalid: u64,
    /// Those of the misses that asked for embeddings.
    pub embedding_misses: u64,
    /// The first different requests that missed, each with its number of calls.
    pub first_misses: Vec<(Miss, u64)>,
    pub refused: u64,
    pub first_refusals: Vec<(Refusal, u64)>,
    pub answers_with_credentials: u64,
    pub entries_with_credentials: BTreeSet<Id>,
    pub notices: Vec<String>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub enum Miss {
    NoRecordings,
    Differs { entry: Id, at: String },
    Sample { entry: Id },
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Refusal {
    pub path: String,
    pub status: u16,
    pub code: String,
    pub field: Option<String>,
}

#[derive(Default)]
struct Seen {
    details: Details,
    recorded: HashSet<AnswerRef>,
    /// By the key of the call, since an alias is another request with the same answers.
    delivered: HashSet<(Key, AnswerRef, Differing)>,
    /// The keys of `first_misses`, in the same order.
    missed: Vec<Key>,
    /// Misses whose app has not been told yet, or hung up before it was.
    unexplained: u64,
}

/// Gathers a [`Tally`]. The default gathers nothing, and is what `semula serve` has.
#[derive(Clone, Default)]
pub struct Summary(Option<Arc<Mutex<Seen>>>);

impl Summary {
    pub fn kept() -> Self {
        Self(Some(Arc::default()))
    }

    fn note(&self, change: impl FnOnce(&mut Seen)) {
        if let Some(seen) = &self.0 {
            change(&mut lock(seen));
        }
    }

    pub fn recording(&self, entry: Id, response: &Response) {
        // Searched outside the lock, since an answer can be long.
        let holds_credential = self.0.is_some() && response.answer.holds_credential();
        self.note(|seen| {
            seen.recorded.insert(AnswerRef {
                entry,
                sample: response.sample,
            });
            let Details {
                answers_with_credentials,
                entries_with_credentials: named,
                ..
            } = &mut seen.details;
            *answers_with_credentials += u64::from(holds_credential);
            named.extend((holds_credential && named.len() < MOST_LISTED).then_some(entry));
        });
    }

    pub fn delivery(&self, key: Key, served: &[Served], differs: &Differing) {
        self.note(|seen| {
            // A text has one vector, so nothing is lost when calls share it.
            if served.iter().any(|it| !it.answer.vectors().is_empty()) {
                return;
            }
            seen.details.invalid += u64::from(served.iter().any(|it| !it.answer.is_valid()));
            let new = served
                .iter()
                .filter(|served| seen.delivered.insert((key, served.id, differs.clone())))
                .count();
            let Details {
                repeats,
                differing,
                differing_params: names,
                ..
            } = &mut seen.details;
            *repeats += u64::from(new < served.len());
            *differing += u64::from(!differs.is_empty());
            names.extend(
                differs
                    .names()
                    .take(MOST_LISTED - names.len())
                    .map(|name| shorten(name, 64)),
            );
        });
    }

    pub fn miss(&self, key: Key, miss: Miss) {
        self.note(|seen| {
            match seen
                .missed
                .iter()
                .zip(&mut seen.details.first_misses)
                .find(|(other, _)| **other == key)
            {
                Some((_, (_, calls))) => *calls += 1,
                None if seen.missed.len() < MOST_LISTED => {
                    seen.missed.push(key);
                    seen.details.first_misses.push((miss, 1));
                }
                None => {}
            }
        });
    }

    pub fn count_unexplained(&self, change: i64) {
        self.note(|seen| seen.unexplained = seen.unexplained.saturating_add_signed(change));
    }

    pub fn refusal(&self, refusal: Refusal) {
        self.note(|seen| {
            let Details {
                refused,
                first_refusals,
                ..
            } = &mut seen.details;
            *refused += 1;
            match first_refusals
                .iter_mut()
                .find(|(other, _)| *other == refusal)
            {
                Some((_, calls)) => *calls += 1,
                None => first_refusals
                    .extend((first_refusals.len() < MOST_LISTED).then_some((refusal, 1))),
            }
        });
    }

    pub fn scoped_call(&self) {
        self.note(|seen| seen.details.has_scopes = true);
    }

    pub fn embedding_miss(&self) {
        self.note(|seen| seen.details.embedding_misses += 1);
    }

    pub fn error(&self) {
        self.note(|seen| seen.details.errors += 1);
    }

    pub fn notice(&self, notice: String) {
        self.note(|seen| seen.details.notices.push(notice));
    }

    pub fn tally(&self, metrics: &Metrics, queued: u64) -> Tally {
        let failures = Reason::ALL
            .into_iter()
            .map(|reason| (reason.code().into(), metrics.runs(RunEnd::Failed(reason))));
        let mut tally = Tally {
            hits: metrics.calls(CallOutcome::Hit),
            misses: metrics.calls(CallOutcome::Miss),
            over_ceiling: metrics.calls(CallOutcome::MissCeiling),
            timeouts: metrics.calls(CallOutcome::Timeout),
            running: metrics.running(),
            queued,
            failures: failures.filter(|(_, count)| *count > 0).collect(),
            ..Tally::default()
        };
        self.note(|seen| {
            tally.misses += seen.unexplained;
            tally.recorded = seen.recorded.len() as u64;
            tally.details = seen.details.clone();
        });
        tally
    }
}
