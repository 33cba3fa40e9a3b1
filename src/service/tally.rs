//! What `semula run` tells of its calls. It ends up in CI logs, so it holds counts, ids and the names of fields, and
//! no text of a prompt or an answer.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use serde::{Deserialize, Serialize};

use super::{Problem, Project, RunEnd, Service};
use crate::call::{AnswerRef, Differing, Id, Key, KeyVersion, Served, Time, shorten};
use crate::runner::Reason;
use crate::store::{CallOutcome, Response};

/// Of each list.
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
    #[serde(flatten)]
    pub details: Details,
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Details {
    pub errors: u64,
    /// Calls that got an answer which an earlier, identical call of this run got too.
    pub repeats: u64,
    /// Calls that got an answer which was made with other parameters.
    pub differing: u64,
    pub differing_params: BTreeSet<String>,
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
pub(super) struct Seen {
    pub details: Details,
    /// The time tells this run's answer from the one that it replaces, which a cache may still hold.
    recorded: HashMap<AnswerRef, Option<Time>>,
    /// By the key of the call, since an alias is another request with the same answers.
    delivered: HashSet<(Key, AnswerRef, Differing)>,
    /// Those of `first_misses`.
    missed: Vec<Key>,
}

impl Seen {
    pub fn has_recorded(&self, entry: Id, response: &Response) -> bool {
        self.recorded.get(&AnswerRef { entry, sample: response.sample }) == Some(&response.recorded_at)
    }

    pub fn recording(&mut self, entry: Id, response: &Response, holds_credential: bool) {
        self.recorded.insert(AnswerRef { entry, sample: response.sample }, response.recorded_at);
        let Details { answers_with_credentials, entries_with_credentials: named, .. } = &mut self.details;
        *answers_with_credentials += u64::from(holds_credential);
        named.extend((holds_credential && named.len() < MOST_LISTED).then_some(entry));
    }

    pub fn delivery(&mut self, key: Key, served: &[Served], differs: &Differing) {
        let new = served.iter().filter(|served| self.delivered.insert((key, served.id, differs.clone()))).count();
        let Details { repeats, differing, differing_params: names, .. } = &mut self.details;
        *repeats += u64::from(new < served.len());
        *differing += u64::from(!differs.is_empty());
        names.extend(differs.names().take(MOST_LISTED - names.len()).map(|name| shorten(name, 64)));
    }

    pub fn miss(&mut self, key: Key, miss: Miss) {
        match self.missed.iter().zip(&mut self.details.first_misses).find(|(other, _)| **other == key) {
            Some((_, (_, calls))) => *calls += 1,
            None if self.missed.len() < MOST_LISTED => {
                self.missed.push(key);
                self.details.first_misses.push((miss, 1));
            }
            None => {}
        }
    }

    fn refusal(&mut self, refusal: Refusal) {
        let Details { refused, first_refusals, .. } = &mut self.details;
        *refused += 1;
        match first_refusals.iter_mut().find(|(other, _)| *other == refusal) {
            Some((_, calls)) => *calls += 1,
            None => first_refusals.extend((first_refusals.len() < MOST_LISTED).then_some((refusal, 1))),
        }
    }
}

impl Service {
    /// For an app's POST that ended in this problem. The path and the field are the app's own words.
    pub async fn note_refusal(&self, path: &str, problem: &Problem) {
        let Some(eval) = self.eval.as_ref().filter(|_| problem.code.is_refusal()) else { return };
        let project = self.project_by_id(&eval.overrides.project).await.ok();
        let redacted = |project: &Project, text: &str| {
            project.settings.with_patterns(|| shorten(&project.keying.redactor(KeyVersion::CURRENT).redact(text), 100))
        };
        let tamed = |text: &str| project.as_deref().map(|project| redacted(project, text)).unwrap_or_default();
        let (status, code) = (problem.code.0, problem.code.1.into());
        eval.seen().refusal(Refusal { path: tamed(path), status, code, field: problem.param.as_deref().map(tamed) });
    }

    pub async fn tally(&self) -> Tally {
        let Some(eval) = &self.eval else { return Tally::default() };
        let queued =
            async { self.store.read().await?.count_queued(&eval.overrides.project, self.store.generation()).await };
        let queued = queued.await.unwrap_or(0);
        let failures =
            Reason::ALL.into_iter().map(|reason| (reason.code().into(), self.metrics.runs(RunEnd::Failed(reason))));
        let seen = eval.seen();
        Tally {
            hits: self.metrics.calls(CallOutcome::Hit),
            recorded: seen.recorded.len() as u64,
            misses: self.metrics.calls(CallOutcome::Miss),
            over_ceiling: self.metrics.calls(CallOutcome::MissCeiling),
            timeouts: self.metrics.calls(CallOutcome::Timeout),
            running: self.metrics.running(),
            queued,
            failures: failures.filter(|(_, count)| *count > 0).collect(),
            details: seen.details.clone(),
        }
    }
}
