//! Explaining a miss: which entry is nearest, and where the two requests first differ.

use std::sync::Arc;

use tokio::sync::Mutex;

use super::Call;
use crate::call::{Api, KeyVersion};
use crate::model::{Actor, Recording};
use crate::policy::{Mode, Role, action};
use crate::service::catalog::ProbeIndex;
use crate::service::gate::{Gate, Principal};
use crate::service::journal::Miss;
use crate::service::threads::slow_work;
use crate::store::Store;
use crate::wire::replies::Nearest;
use crate::wire::{Code, Extra, Problem, Result};

/// A small call can be compared with large entries, so such calls take turns.
const LARGE_REQUEST_BYTES: u64 = 1 << 20;
static LOADING_LARGE: Mutex<()> = Mutex::const_new(());

pub struct Explainer {
    pub(in crate::service) store: Arc<Store>,
    pub(in crate::service) gate: Arc<Gate>,
    pub(in crate::service) index: Arc<ProbeIndex>,
}

impl Explainer {
    pub(super) async fn nearest(&self, call: &Call) -> Result<Option<Nearest>> {
        self.index.complete().await?;
        let probes = slow_work(|| call.request.probes()).await?;
        let mut db = self.store.read().await?;
        let candidates = db.neighbours(&call.project.id, &probes).await?;
        let has_large = db.largest_request(&candidates).await? > LARGE_REQUEST_BYTES;
        drop(db);
        let _turn = match has_large {
            true => Some(LOADING_LARGE.lock().await),
            false => None,
        };
        let mut nearest: Option<Nearest> = None;
        for entry_id in candidates {
            let Some(entry) = self.store.read().await?.entry(entry_id).await? else {
                continue;
            };
            let (request, project) = (&call.request, &call.project);
            let candidate = slow_work(move || {
                let stored = project.shown(&entry.request, KeyVersion::CURRENT);
                let difference = request.compare(&stored, &project.keying.matching);
                let (score, differs_at) = (difference.score, difference.differs_at);
                Nearest {
                    entry_id,
                    score,
                    differs_at,
                    last_message: Some(stored.last_message()),
                    difference: Some(difference.excerpts.into()),
                }
            });
            let candidate = candidate.await?;
            if nearest
                .as_ref()
                .is_none_or(|best| candidate.score > best.score)
            {
                nearest = Some(candidate);
            }
        }
        Ok(nearest.map(|nearest| Nearest {
            score: (nearest.score * 1000.0).floor() / 1000.0,
            ..nearest
        }))
    }

    /// The call counts in the summary meanwhile, and for good if its app hangs up.
    async fn nearest_to_a_miss(&self, call: &Call) -> Result<Option<Nearest>> {
        call.project.summary.count_unexplained(1);
        let nearest = self.nearest(call).await;
        call.project.summary.count_unexplained(-1);
        nearest
    }

    /// `recording` is the call's entry, where only a sample is missing.
    pub(super) async fn no_match(
        &self,
        who: &Principal,
        call: &Call,
        recording: Option<&Recording>,
    ) -> Problem {
        let has_permit = self.gate.permit::<action::ReadEntries>(who).is_ok();
        // Every process of the machine can call an open `/v1`, the answerer's runs among them.
        let may_read = has_permit && who.actor() != Actor::Open;
        // Noted first, since the search can take seconds and the app may not wait.
        let mut missed = call.missed(None, recording.map(|recording| recording.id));
        let unexplained = Problem::new(Code::NO_MATCH, "No recording matches this call.");
        call.witness.missed(&missed, &unexplained);
        missed.nearest = match recording {
            Some(_) => None,
            None => match self.nearest_to_a_miss(call).await {
                Ok(nearest) if may_read => nearest,
                Ok(nearest) => nearest.map(without_stored_text),
                Err(problem) => return problem,
            },
        };
        let problem = Self::explain(who, has_permit, call, recording, missed.nearest.clone());
        call.witness.explained(&missed, &problem);
        problem
    }

    /// `has_permit` is whether the caller's role may read entries.
    fn explain(
        who: &Principal,
        has_permit: bool,
        call: &Call,
        recording: Option<&Recording>,
        nearest: Option<Nearest>,
    ) -> Problem {
        let project = &call.project.id;
        let cause = match call.project.mode {
            Mode::Replay => format!("project '{project}' is in replay mode"),
            Mode::Record if !call.project.parks(call.api) => match call.api {
                Api::Embeddings => format!("project '{project}' has no upstream to ask"),
                _ => "this run records only embeddings".into(),
            },
            Mode::Record => format!("this key may only replay project '{project}'"),
        };
        if let Some(Recording { id, responses, .. }) = recording {
            call.project
                .summary
                .miss(call.keys.current, Miss::Sample { entry: *id });
            let count = responses.iter().len();
            let message = format!(
                "This call needs a sample that entry {id} lacks (it has {count}), and {cause}. \
                 Record the rest, or lower `samples` or `n`."
            );
            return Problem::new(Code::NO_MATCH, message).with(Extra::NoMatch { nearest: None });
        }
        let miss = nearest.as_ref().map(|it| Miss::Differs {
            entry: it.entry_id,
            at: it.differs_at.clone(),
        });
        call.project
            .summary
            .miss(call.keys.current, miss.unwrap_or(Miss::NoRecordings));
        let is_embedding = call.api == Api::Embeddings;
        let message = if is_embedding {
            call.project.summary.embedding_miss();
            let how = &call.project.how_to_embed;
            format!("An input has no recording, and {cause}. An embedding is never invented. {how}")
        } else {
            format!("No recording matches this call, and {cause}.")
        };
        // With an entry's id, an app could go on from it and have the answerer repeat its prompt.
        let nearest = nearest.filter(|_| who.role() != Role::App);
        if who.role() == Role::App || is_embedding {
            return Problem::new(Code::NO_MATCH, message).with(Extra::NoMatch { nearest });
        }
        let hint = match &nearest {
            None => "The project has no recordings yet.".into(),
            Some(Nearest {
                entry_id,
                differs_at,
                last_message,
                ..
            }) => {
                let quoted = last_message
                    .as_ref()
                    .map(|text| format!(" ({text:?})"))
                    .unwrap_or_default();
                format!(
                    "The nearest is entry {entry_id}{quoted}, which first differs at {differs_at}."
                )
            }
        };
        let remedy = call
            .project
            .how_to_record
            .as_deref()
            .filter(|_| has_permit)
            .unwrap_or_default();
        let message = format!("{message} {hint}{remedy}");
        Problem::new(Code::NO_MATCH, message).with(Extra::NoMatch { nearest })
    }
}

/// An exact position or score would let a caller spell out a stored prompt by trial.
fn without_stored_text(nearest: Nearest) -> Nearest {
    let field = nearest
        .differs_at
        .split(',')
        .next()
        .unwrap_or_default()
        .to_owned();
    Nearest {
        score: (nearest.score * 10.0).floor() / 10.0,
        differs_at: field,
        last_message: None,
        difference: None,
        ..nearest
    }
}
