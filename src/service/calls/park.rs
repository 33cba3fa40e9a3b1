//! Choosing a call's samples and parking the missing ones, in one transaction, so that ceilings are
//! exact.

use std::collections::HashMap;
use std::sync::Arc;

use super::held::Choice;
use super::{Call, Explainer, Held, Reservations, WaitingRoom};
use crate::call::{AnswerRef, Differing, Id, KeyVersion, Served};
use crate::model::{Pending, ProjectId, Recording, Status, StoredProject};
use crate::policy::action;
use crate::runner::Reason;
use crate::secret::log::log;
use crate::service::gate::{Gate, Principal};
use crate::service::journal::over_limit;
use crate::service::live::Projects;
use crate::service::queue::{refuse_misses, refuse_over_budget, refuse_without_ceiling};
use crate::store::{Db, NewPending, Store, Tx};
use crate::wire::replies::Would;
use crate::wire::{Code, Problem, Result};

/// A counter is a row: one for each sample of each request in each scope.
const MOST_SCOPED_COUNTERS: usize = 250_000;

/// What a call gets.
pub struct Resolved {
    pub answers: Answers,
    /// The parameters in which the call differs from the one that its answers are for.
    pub differs: Differing,
}

pub enum Answers {
    Hit(Vec<Served>),
    Held(Box<Held>),
}

impl Resolved {
    pub(super) fn hit(call: &Call, served: Vec<Served>, recording: Option<&Recording>) -> Self {
        let differs = recording
            .map(|recording| call.differs_from(&recording.params))
            .unwrap_or_default();
        Self {
            answers: Answers::Hit(served),
            differs,
        }
    }
}

pub struct Parking {
    pub(in crate::service) store: Arc<Store>,
    pub(in crate::service) gate: Arc<Gate>,
    pub(in crate::service) projects: Arc<Projects>,
    pub(in crate::service) explainer: Arc<Explainer>,
    pub(in crate::service) reservations: Arc<Reservations>,
    pub(in crate::service) room: Arc<WaitingRoom>,
}

impl Parking {
    /// `seen` is what served the key a moment ago. It only decides what to do before taking the
    /// write lock.
    pub(super) async fn decide(
        &self,
        who: &Principal,
        call: Call,
        seen: Option<&Recording>,
    ) -> Result<Resolved> {
        let may_park = self.may_park(who, &call);
        if !may_park && !call.demand().is_counted(seen) {
            return Err(self.explainer.no_match(who, &call, seen).await);
        }
        let is_checked = may_park
            && call
                .demand()
                .candidates(seen)
                .iter()
                .any(|sample| call.lacks(seen, *sample));
        if is_checked {
            call.check_askable().await?;
        }
        let tx = self.store.write_unsynced().await?;
        self.store
            .in_one_go(self.serve_or_park(tx, who, call, is_checked))
            .await
    }

    pub(super) fn may_park(&self, who: &Principal, call: &Call) -> bool {
        call.project.parks(call.api) && self.gate.permit::<action::Park>(who).is_ok()
    }

    async fn serve_or_park(
        &self,
        mut tx: Tx,
        who: &Principal,
        mut call: Call,
        is_checked: bool,
    ) -> Result<Resolved> {
        let (stored, project) = self.projects.current(&mut tx, &call.project.id).await?;
        if project.settings != call.project.settings {
            call = Call::new(project, call.request, call.api, call.n).with(call.witness);
        }
        let recording = current_recording(&mut tx, &call).await?;
        let recording = recording.as_ref();
        call.project.note_needed(recording);
        let is_counted = call.demand().is_counted(recording);
        if is_counted && call.witness.scope().is_some() {
            check_room_to_count(&mut tx, &stored.id).await?;
        }
        let samples = choose_samples(&mut tx, &call, recording).await?;

        if let Some(served) = call.all_of(recording, &samples) {
            for sample in samples.iter().filter(|_| is_counted) {
                tx.count_delivery(&call.counter(recording), *sample).await?;
            }
            tx.commit().await?;
            return Ok(Resolved::hit(&call, served, recording));
        }
        if !self.may_park(who, &call) {
            drop(tx);
            return Err(self.explainer.no_match(who, &call, recording).await);
        }
        if !is_checked {
            call.check_askable().await?;
        }
        let (held, differs) = self
            .hold(tx, &stored, &mut call, recording, &samples)
            .await?;
        let answers = Answers::Held(held);
        Ok(Resolved { answers, differs })
    }

    /// Parks what the call lacks, and commits. Also returns the parameters that it gave up.
    pub(super) async fn hold(
        &self,
        mut tx: Tx,
        stored: &StoredProject,
        call: &mut Call,
        recording: Option<&Recording>,
        samples: &[u32],
    ) -> Result<(Box<Held>, Differing)> {
        if let Some(refusal) = refuse_without_ceiling(&call.project) {
            return Err(refusal);
        }
        let (id, key) = (&stored.id, call.key_of(recording));
        let parked = tx.parked_under(id, key).await?;
        let differs = fit_to_entry(&mut tx, call, &parked, recording).await?;
        let choices = park(&mut tx, stored, call, &parked, recording, samples).await?;
        let reservation = if call.demand().is_counted(recording) {
            let counter = call.counter(recording);
            Some(self.reservations.reserve(&mut tx, counter, samples).await?)
        } else {
            None
        };
        tx.commit().await?;
        let held = Held::new(&self.room, call, choices, reservation);
        Ok((Box::new(held), differs))
    }

    /// [`Self::decide`] without its writes.
    pub(super) async fn would(
        &self,
        who: &Principal,
        call: &Call,
        recording: Option<&Recording>,
    ) -> Result<Would> {
        let mut db = self.store.read().await?;
        let mut missing = choose_samples(&mut db, call, recording).await?;
        missing.retain(|sample| call.lacks(recording, *sample));
        if missing.is_empty() {
            return Ok(Would::Replay);
        }
        if !self.may_park(who, call) || call.project.lacks_ceiling {
            return Ok(Would::Miss);
        }
        let (stored, _) = self.projects.current(&mut db, &call.project.id).await?;
        let mut parked = db.parked_under(&stored.id, call.key_of(recording)).await?;
        parked.retain(|other| missing.contains(&other.sample));
        let new = missing
            .iter()
            .filter(|sample| parked.iter().all(|other| other.sample != **sample))
            .count() as u64;
        let misses = new
            + parked
                .iter()
                .filter(|other| is_left_over(&stored, call, other))
                .count() as u64;
        let is_refused = misses > 0
            && limit_passed(&mut db, &stored, call, misses, new)
                .await?
                .is_some();
        Ok(if is_refused { Would::Miss } else { Would::Park })
    }
}

async fn current_recording(db: &mut Db, call: &Call) -> Result<Option<Recording>> {
    let project = &call.project;
    Ok(match db.recording_for(&project.id, call.keys).await? {
        Some((_, old)) if project.is_superseded(&old, call.keys) => {
            db.recording(&project.id, call.keys.current).await?
        }
        Some((_, other)) if project.replaces_alias(&other, call.keys) => {
            let own = db.recording(&project.id, call.keys.current).await?;
            own.filter(|own| own.has_key(call.keys.current))
        }
        found => found.map(|(_, recording)| recording),
    })
}

async fn check_room_to_count(db: &mut Db, project: &ProjectId) -> Result<()> {
    match db.scoped_counts(project).await? < MOST_SCOPED_COUNTERS as u64 {
        true => Ok(()),
        false => Err(over_limit(
            project,
            MOST_SCOPED_COUNTERS,
            "counters in its scopes",
        )),
    }
}

async fn choose_samples(
    db: &mut Db,
    call: &Call,
    recording: Option<&Recording>,
) -> Result<Vec<u32>> {
    let taken = match call.demand().is_counted(recording) {
        true => db.samples_taken(&call.counter(recording)).await?,
        false => HashMap::new(),
    };
    Ok(call.demand().choose(recording, &taken))
}

/// An entry holds one request for all of its answers, so a further answer is asked for with that
/// request's redaction and parameters: those of the calls that are parked for it already, else the
/// stored ones. A call that came through an alias asks with all of the stored request. Returns the
/// parameters that the call gives up.
async fn fit_to_entry(
    tx: &mut Tx,
    call: &mut Call,
    parked: &[Pending],
    recording: Option<&Recording>,
) -> Result<Differing> {
    if let Some(aliased) = recording.filter(|it| it.serves_by_alias(call.keys)) {
        let entry = tx.entry(aliased.id).await?.ok_or_else(Problem::internal)?;
        let differs = call.differs_from(&aliased.params);
        call.request = call.project.shown_of(&entry);
        return call.check_askable().await.map(|()| differs);
    }
    if let Some(older) = recording
        .map(|recording| recording.keys.version)
        .filter(|it| *it != KeyVersion::CURRENT)
    {
        call.request = call.project.shown(&call.request, older);
    }
    let first = match (parked.first(), recording) {
        _ if call.project.keying.matching.all_params => None,
        (Some(first), _) => tx
            .pending_with_request(first.id)
            .await?
            .map(|(_, request)| Arc::new(request)),
        (None, Some(recording)) if !call.project.replaces_whole(recording) => {
            tx.entry(recording.id).await?.map(|entry| entry.request)
        }
        (None, _) => None,
    };
    let Some(first) = first else {
        return Ok(Differing::default());
    };
    let differs = call.differs_from(&first.param_hashes());
    call.request.adopt_params(&first, &differs);
    Ok(differs)
}

fn is_left_over(stored: &StoredProject, call: &Call, parked: &Pending) -> bool {
    call.project.recounts_leftovers && parked.progress.run != stored.run
}

/// A call that was kept from the upstream is tried when an app asks again, unless the dry run has
/// counted it already.
fn is_asked_again(call: &Call, parked: &Pending) -> bool {
    let is_dry =
        call.project.settings.upstream_dry_run && call.project.routes.goes_upstream(call.api);
    let is_counted = parked.progress.failure == Some(Reason::UpstreamDryRun.into());
    parked.progress.is_held_back() && !(is_dry && is_counted)
}

/// Joins or parks each missing sample: all of them, or none. A refusal comes before any write.
async fn park(
    tx: &mut Tx,
    stored: &StoredProject,
    call: &Call,
    parked: &[Pending],
    recording: Option<&Recording>,
    samples: &[u32],
) -> Result<Vec<Choice>> {
    let key = call.key_of(recording);
    let known_entry = recording
        .map(|recording| recording.id)
        .or(parked.first().map(|other| other.reserved_entry_id));
    let entry = known_entry.unwrap_or_else(Id::new);
    let (mut choices, mut woken, mut new) = (Vec::new(), Vec::new(), Vec::new());
    for &sample in samples {
        if let Some(served) = call.project.servable(recording, sample) {
            choices.push(Choice::Ready(served));
            continue;
        }
        let joined = parked.iter().find(|other| other.sample == sample);
        let pending = joined.map_or_else(Id::new, |joined| joined.id);
        woken
            .extend(joined.filter(|it| is_left_over(stored, call, it) || is_asked_again(call, it)));
        new.extend(joined.is_none().then_some((sample, pending)));
        choices.push(Choice::Parked {
            pending,
            answer: AnswerRef { entry, sample },
        });
    }
    let left_over = woken.iter().filter(|it| is_left_over(stored, call, it));
    let misses = (left_over.count() + new.len()) as u64;
    if woken.is_empty() && new.is_empty() {
        return Ok(choices);
    }
    if let Some(refusal) = limit_passed(tx, stored, call, misses, new.len() as u64).await? {
        return Err(refusal);
    }
    for joined in woken {
        let progress = match is_asked_again(call, joined) {
            true => joined.progress.forgive(stored.run),
            false => joined.progress.move_to_run(stored.run),
        };
        tx.save_progress(joined.id, &progress).await?;
    }
    if !new.is_empty() {
        tx.park(NewPending {
            project: &stored.id,
            api: call.api,
            key,
            samples: &new,
            run: stored.run,
            reserved_entry_id: entry,
            request: &call.request,
        })
        .await?;
    }
    tx.count_misses(&stored.id, misses).await?;
    log!(DEBUG, "parked", project = stored.id, calls = misses);
    Ok(choices)
}

/// The ceiling, budget or quota that these misses would pass. `unwritten` of them have no row in `db`.
async fn limit_passed(
    db: &mut Db,
    stored: &StoredProject,
    call: &Call,
    misses: u64,
    unwritten: u64,
) -> Result<Option<Problem>> {
    if let Some(refusal) = refuse_misses(&call.project, stored, misses) {
        return Ok(Some(refusal));
    }
    if call.project.routes.goes_upstream(call.api)
        && let Some(refusal) = refuse_over_budget(&call.project, stored)
    {
        return Ok(Some(refusal));
    }
    let project = &stored.id;
    if let Some(most) = call.project.quotas.parked_per_project
        && db
            .count_pending(Some(project), Some(Status::Pending))
            .await?
            + unwritten
            > most
    {
        let message = format!(
            "Project '{project}' may have {most} calls parked at once. Answer some, then try again."
        );
        return Ok(Some(Problem::new(Code::TOO_MANY_PARKED, message)));
    }
    Ok(None)
}
