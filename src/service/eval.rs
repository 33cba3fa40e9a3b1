//! What `semula run` lays over one project, in memory only.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, MutexGuard, OnceLock};

use super::project::{no_such_project, stored_settings};
use super::tally::Seen;
use super::tokens::{KeyHash, built_in};
use super::{Recordings, Result, Service, Settings, lock};
use crate::call::Time;
use crate::policy::{Mode, Principal, PrincipalKind, Role, action};
use crate::secret::Secret;
use crate::store::{Audited, ProjectId, Recording, Response, Tx};

const DEFAULT_MAX_MISSES: u32 = 200;

pub struct Overrides {
    pub project: ProjectId,
    pub mode: Mode,
    pub answerer: bool,
    pub samples: Option<u32>,
    pub max_misses: Option<u32>,
    /// Unpinned answers that are older are replaced.
    pub rerecord_before: Option<Time>,
}

pub struct Eval {
    pub(super) overrides: Overrides,
    pub(super) token: KeyHash,
    pub(super) recordings: Option<Recordings>,
    /// Whether the run holds the switch on, whatever is stored. An admin can end that.
    holds_switch: AtomicBool,
    /// The project's run when this began. An admin may start further ones.
    pub(super) first_run: OnceLock<i64>,
    pub began: Time,
    seen: Mutex<Seen>,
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
            began: Time::now(),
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

    pub(super) fn must_rerecord(&self, recording: &Recording, response: &Response) -> bool {
        let is_old = self.overrides.rerecord_before.is_some_and(|time| recording.time_of(response) < time);
        is_old && !recording.pinned && !self.seen().has_recorded(recording.id, response)
    }

    pub(super) fn seen(&self) -> MutexGuard<'_, Seen> {
        lock(&self.seen)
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
        let row = tx.project(id).await?.ok_or_else(no_such_project)?;
        let _ = eval.first_run.set(row.run);
        // A bundle says in its own file how it is matched.
        let is_blank = eval.recordings.is_none() && !row.chose_params && !tx.has_entries(id).await?;
        let settings = stored_settings(&row)?;
        if is_blank
            && eval.overrides.mode == Mode::Record
            && settings.include_params == Settings::default().include_params
        {
            self.save_settings(&mut tx, &who, &row, &row.name, &settings.with_all_params()).await?;
        }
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
}
