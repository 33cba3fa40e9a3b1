//! What `semula run` lays over one project, in memory only, and the tally that it reports.

use std::collections::{BTreeMap, HashSet};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, OnceLock};

use serde::{Deserialize, Serialize};

use super::project::{no_such_project, stored_settings};
use super::tokens::{KeyHash, built_in};
use super::{Recordings, Result, RunEnd, Service, Settings, lock};
use crate::call::{AnswerRef, Key, Served};
use crate::policy::{Mode, Principal, PrincipalKind, Role, action};
use crate::runner::Reason;
use crate::secret::Secret;
use crate::store::{Audited, CallOutcome, ProjectId, Tx};

const DEFAULT_MAX_MISSES: u32 = 200;

pub struct Overrides {
    pub project: ProjectId,
    pub mode: Mode,
    pub answerer: bool,
    pub samples: Option<u32>,
    pub max_misses: Option<u32>,
    pub rerecord: bool,
}

pub struct Eval {
    pub(super) overrides: Overrides,
    pub(super) token: KeyHash,
    pub(super) recordings: Option<Recordings>,
    /// Whether the run holds the switch on, whatever is stored. An admin can end that.
    holds_switch: AtomicBool,
    /// The project's run when this began. An admin may start further ones.
    pub(super) first_run: OnceLock<i64>,
    seen: Mutex<Seen>,
}

#[derive(Default)]
struct Seen {
    recorded: HashSet<AnswerRef>,
    /// By the key of the call, since an alias is another request with the same answers.
    delivered: HashSet<(Key, AnswerRef)>,
    repeats: u64,
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Tally {
    pub hits: u64,
    /// Answers, not calls: identical calls share one, and `n: 3` makes three.
    pub recorded: u64,
    pub misses: u64,
    pub over_ceiling: u64,
    pub timeouts: u64,
    pub errors: u64,
    /// Calls that got an answer which an earlier, identical call of this run got too.
    pub repeats: u64,
    pub running: u64,
    pub queued: u64,
    pub failures: BTreeMap<String, u64>,
}

impl Eval {
    pub fn new(overrides: Overrides, token: &Secret, recordings: Option<Recordings>) -> Self {
        let holds_switch = AtomicBool::new(overrides.answerer);
        Self {
            overrides,
            token: KeyHash::of(token),
            recordings,
            holds_switch,
            first_run: OnceLock::new(),
            seen: Mutex::default(),
        }
    }

    pub(super) fn apply_to(&self, settings: &mut Settings) {
        settings.mode = Some(self.overrides.mode);
        settings.answerer = self.holds_switch.load(Ordering::SeqCst) || (self.overrides.answerer && settings.answerer);
        settings.fail_fast = self.overrides.answerer;
        settings.samples = self.overrides.samples.unwrap_or(settings.samples);
        settings.max_misses = self.overrides.max_misses.or(settings.max_misses).or(Some(DEFAULT_MAX_MISSES));
    }

    pub(super) fn must_rerecord(&self, answer: AnswerRef) -> bool {
        self.overrides.rerecord && !lock(&self.seen).recorded.contains(&answer)
    }

    pub(super) fn note_recorded(&self, answer: AnswerRef) {
        lock(&self.seen).recorded.insert(answer);
    }

    pub(super) fn note_delivered(&self, key: Key, served: &[Served]) {
        let mut seen = lock(&self.seen);
        let new = served.iter().filter(|served| seen.delivered.insert((key, served.id))).count();
        seen.repeats += u64::from(new < served.len());
    }
}

/// Whoever starts `semula run` chose the server's settings, and so is its operator.
pub(super) fn operator() -> Principal {
    built_in(PrincipalKind::Run, Role::Operator, None)
}

impl Service {
    pub(super) fn eval_in(&self, project: &ProjectId) -> Option<&Eval> {
        self.eval.as_ref().filter(|eval| eval.overrides.project == *project)
    }

    /// Before the first call is accepted: the project exists, its counters are at zero and the switch is audited.
    pub async fn begin_eval(&self) -> Result<()> {
        let Some(eval) = &self.eval else { return Ok(()) };
        let (who, id) = (operator(), &eval.overrides.project);
        let mut tx = self.store.write().await?;
        self.add_project(&mut tx, &who, id, id.as_str()).await?;
        tx.start_run(id).await?;
        let _ = eval.first_run.set(tx.project(id).await?.ok_or_else(no_such_project)?.run);
        tx.audit(&who, Some(id), Audited::RunStarted).await?;
        if eval.overrides.answerer {
            self.permit::<action::EnableAnswerer>(&who)?;
            tx.audit(&who, Some(id), Audited::AnswererSwitched { enabled: true }).await?;
        }
        Ok(tx.commit().await?)
    }

    /// An admin who switches the answerer off outranks the run. The caller saves the project in the same transaction,
    /// which tells the caches and audits a stored switch. True when the run was holding the switch on.
    pub(super) async fn release_switch(
        &self,
        tx: &mut Tx,
        who: &Principal,
        id: &ProjectId,
        was_stored_on: bool,
    ) -> Result<bool> {
        // The run's own import of its recordings is no such admin.
        let eval = self.eval_in(id).filter(|_| who.kind != PrincipalKind::Run);
        let Some(eval) = eval.filter(|eval| eval.holds_switch.load(Ordering::SeqCst)) else { return Ok(false) };
        if !was_stored_on {
            tx.audit(who, Some(id), Audited::AnswererSwitched { enabled: false }).await?;
        }
        eval.holds_switch.store(false, Ordering::SeqCst);
        Ok(true)
    }

    /// Audits that the switch is back at what is stored.
    pub async fn end_eval(&self) -> Result<()> {
        let Some(eval) = self.eval.as_ref().filter(|eval| eval.holds_switch.load(Ordering::SeqCst)) else {
            return Ok(());
        };
        let mut tx = self.store.write().await?;
        let row = tx.project(&eval.overrides.project).await?.ok_or_else(no_such_project)?;
        if !stored_settings(&row)?.answerer {
            tx.audit(&operator(), Some(&row.id), Audited::AnswererSwitched { enabled: false }).await?;
        }
        Ok(tx.commit().await?)
    }

    pub async fn tally(&self) -> Tally {
        let Some(eval) = &self.eval else { return Tally::default() };
        let queued =
            async { self.store.read().await?.count_queued(&eval.overrides.project, self.store.generation()).await };
        let queued = queued.await.unwrap_or(0);
        let failures =
            Reason::ALL.into_iter().map(|reason| (reason.code().into(), self.metrics.runs(RunEnd::Failed(reason))));
        let seen = lock(&eval.seen);
        Tally {
            hits: self.metrics.calls(CallOutcome::Hit),
            recorded: seen.recorded.len() as u64,
            misses: self.metrics.calls(CallOutcome::Miss),
            over_ceiling: self.metrics.calls(CallOutcome::MissCeiling),
            timeouts: self.metrics.calls(CallOutcome::Timeout),
            errors: self.metrics.calls(CallOutcome::Error),
            repeats: seen.repeats,
            running: self.metrics.running(),
            queued,
            failures: failures.filter(|(_, count)| *count > 0).collect(),
        }
    }
}
