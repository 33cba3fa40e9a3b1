//! Choosing a call's samples and parking the missing ones, in one transaction, so that ceilings are exact.

use std::collections::HashMap;
use std::sync::Arc;

use serde::Serialize;

use super::held::{Held, Slot};
use super::replay::{Answers, Call, Resolved};
use super::samples::Hold;
use super::{Code, Problem, Result, Service, costly};
use crate::call::{AnswerRef, Differing, Id, KeyVersion, Request};
use crate::policy::{Mode, Permit, Principal, action};
use crate::secret::log::log;
use crate::store::{Db, NewPending, Pending, ProjectRow, Recording, Status, Tx};

/// What a call would get.
#[derive(Serialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Would {
    Replay,
    Park,
    Miss,
}

impl Service {
    fn may_park(&self, who: &Principal, call: &Call) -> bool {
        call.project.mode == Mode::Record && self.permit::<action::Park>(who).is_ok()
    }

    /// `seen` is what served the key a moment ago. It only decides what to do before taking the write lock.
    pub(super) async fn decide(
        self: &Arc<Self>,
        permit: &Permit<'_, action::Call>,
        call: Call,
        seen: Option<&Recording>,
    ) -> Result<Resolved> {
        let who = permit.principal();
        if !self.may_park(who, &call) && !call.demand().is_counted(seen) {
            return Err(self.no_match(who, &call, seen).await);
        }
        let is_missing = |sample: &u32| self.servable(&call.project.id, seen, *sample).is_none();
        let is_checked = self.may_park(who, &call) && call.demand().candidates(seen).iter().any(is_missing);
        if is_checked {
            check_schemas(&call.request).await?;
        }
        let tx = self.store.write_unsynced().await?;
        self.store.in_one_go(self.serve_or_park(tx, who, call, is_checked)).await
    }

    async fn serve_or_park(
        self: &Arc<Self>,
        mut tx: Tx,
        who: &Principal,
        mut call: Call,
        is_checked: bool,
    ) -> Result<Resolved> {
        let id = call.project.id.clone();
        let (row, project) = self.current_project(&mut tx, &id).await?;
        if project.settings != call.project.settings {
            call = Call::new(project, call.request, call.n);
        }
        let recording = match tx.recording_for(&id, call.keys).await? {
            Some((_, old)) if self.is_superseded(&call.project, &old, call.keys) => {
                tx.recording(&id, call.keys.current).await?
            }
            found => found.map(|(_, recording)| recording),
        };
        let recording = recording.as_ref();
        let key = call.key_of(recording);
        let is_counted = call.demand().is_counted(recording);
        let taken = if is_counted { tx.samples_taken(&id, key).await? } else { HashMap::new() };
        let samples = call.demand().choose(recording, &taken);

        if let Some(served) = samples.iter().map(|sample| self.servable(&id, recording, *sample)).collect() {
            for sample in samples.iter().filter(|_| is_counted) {
                tx.count_delivery(&id, key, *sample).await?;
            }
            tx.commit().await?;
            return Ok(call.hit(served, recording));
        }
        if !self.may_park(who, &call) {
            drop(tx);
            return Err(self.no_match(who, &call, recording).await);
        }
        if !is_checked {
            check_schemas(&call.request).await?;
        }
        let parked = tx.parked_under(&id, key).await?;
        let differs = self.fit_to_entry(&mut tx, &mut call, &parked, recording).await?;
        let slots = self.park(&mut tx, &row, &call, &parked, recording, &samples).await?;
        let hold = if is_counted { Some(Hold::take(self, &mut tx, &id, key, &samples).await?) } else { None };
        tx.commit().await?;
        Ok(Resolved { answers: Answers::Held(Box::new(Held::new(self, &call.project, slots, hold))), differs })
    }

    /// An entry holds one request for all of its answers, so a further answer is asked for with that request's
    /// redaction and parameters: those of the calls that are parked for it already, else the stored ones. Returns the
    /// parameters that the call gives up.
    async fn fit_to_entry(
        &self,
        tx: &mut Tx,
        call: &mut Call,
        parked: &[Pending],
        recording: Option<&Recording>,
    ) -> Result<Differing> {
        if let Some(older) = recording.map(|recording| recording.keys.version).filter(|it| *it != KeyVersion::CURRENT) {
            call.request = call.project.shown(&call.request, older);
        }
        let first = match (parked.first(), recording) {
            _ if call.project.keying.matching.all_params => None,
            (Some(first), _) => tx.pending_with_request(first.id).await?.map(|(_, request)| Arc::new(request)),
            (None, Some(recording)) if !self.replaces_whole(&call.project, recording) => {
                tx.entry(recording.id).await?.map(|entry| entry.request)
            }
            (None, _) => None,
        };
        let Some(first) = first else { return Ok(Differing::default()) };
        let differs = call.differs_from(&first.param_hashes());
        call.request.adopt_params(&first, &differs);
        Ok(differs)
    }

    /// [`Self::decide`] without its writes.
    pub(super) async fn would(&self, who: &Principal, call: &Call, recording: Option<&Recording>) -> Result<Would> {
        let (id, key) = (&call.project.id, call.key_of(recording));
        let mut db = self.store.read().await?;
        let taken = if call.demand().is_counted(recording) { db.samples_taken(id, key).await? } else { HashMap::new() };
        let mut missing = call.demand().choose(recording, &taken);
        missing.retain(|sample| self.servable(id, recording, *sample).is_none());
        if missing.is_empty() {
            return Ok(Would::Replay);
        }
        if !self.may_park(who, call) {
            return Ok(Would::Miss);
        }
        let (row, _) = self.current_project(&mut db, id).await?;
        let mut parked = db.parked_under(id, key).await?;
        parked.retain(|call| missing.contains(&call.sample));
        let new = missing.iter().filter(|sample| parked.iter().all(|call| call.sample != **sample)).count() as u64;
        let misses = new + parked.iter().filter(|call| self.is_left_over(&row, call)).count() as u64;
        let is_refused = misses > 0 && self.limit_passed(&mut db, &row, call, misses, new).await?.is_some();
        Ok(if is_refused { Would::Miss } else { Would::Park })
    }

    /// `semula run` answers only its own calls, so one left by an earlier run is a new miss to it.
    fn is_left_over(&self, row: &ProjectRow, parked: &Pending) -> bool {
        parked.run != row.run && self.eval_in(&row.id).is_some()
    }

    /// Joins or parks each missing sample: all of them, or none.
    async fn park(
        &self,
        tx: &mut Tx,
        row: &ProjectRow,
        call: &Call,
        parked: &[Pending],
        recording: Option<&Recording>,
        samples: &[u32],
    ) -> Result<Vec<Slot>> {
        let key = call.key_of(recording);
        let known_entry = recording.map(|recording| recording.id).or(parked.first().map(|call| call.reserved_entry_id));
        let entry = known_entry.unwrap_or_else(Id::new);
        let (mut slots, mut misses) = (Vec::new(), 0);
        for &sample in samples {
            if let Some(served) = self.servable(&row.id, recording, sample) {
                slots.push(Slot::Ready(served));
                continue;
            }
            let pending = match parked.iter().find(|call| call.sample == sample) {
                Some(left) if self.is_left_over(row, left) => {
                    misses += 1;
                    tx.move_to_run(left.id, row.run).await?;
                    left.id
                }
                Some(joined) => joined.id,
                None => {
                    misses += 1;
                    let (project, run, request) = (&row.id, row.run, &call.request);
                    tx.park(NewPending { project, key, sample, run, reserved_entry_id: entry, request }).await?
                }
            };
            slots.push(Slot::Parked { pending, answer: AnswerRef { entry, sample } });
        }
        if misses > 0 {
            if let Some(refusal) = self.limit_passed(tx, row, call, misses, 0).await? {
                return Err(refusal);
            }
            tx.count_misses(&row.id, misses).await?;
            log!(DEBUG, "parked", project = row.id, calls = misses);
        }
        Ok(slots)
    }

    /// The ceiling or quota that these misses would pass. `unwritten` of them have no row in `db`.
    async fn limit_passed(
        &self,
        db: &mut Db,
        row: &ProjectRow,
        call: &Call,
        misses: u64,
        unwritten: u64,
    ) -> Result<Option<Problem>> {
        let project = &row.id;
        if let Some(most) = call.project.settings.max_misses.filter(|most| row.misses + misses > u64::from(*most)) {
            let cause = format!(
                "This call has no recording, and this run of project '{project}' has used {} of its {most} misses.",
                row.misses
            );
            return Ok(Some(self.over_ceiling(project, &cause)));
        }
        if let Some(most) = self.quotas.parked_per_project
            && db.count_pending(Some(project), Some(Status::Pending)).await? + unwritten > most
        {
            let message =
                format!("Project '{project}' may have {most} calls parked at once. Answer some, then try again.");
            return Ok(Some(Problem::new(Code::TOO_MANY_PARKED, message)));
        }
        Ok(None)
    }
}

pub(super) async fn check_schemas(request: &Request) -> Result<()> {
    Ok(costly(|| request.check_stops().and_then(|()| request.check_schemas())).await??)
}
