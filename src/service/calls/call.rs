//! One call of an app, redacted and keyed.

use std::sync::Arc;

use super::Witness;
use crate::call::{Api, CallKeys, Differing, Id, Key, ParamHashes, Request, Served};
use crate::model::{Demand, Recording};
use crate::service::journal::Missed;
use crate::service::session::Project;
use crate::service::threads::slow_work;
use crate::store::Counter;
use crate::wire::Result;
use crate::wire::replies::Nearest;

pub struct Call {
    pub(super) project: Arc<Project>,
    pub(super) request: Request,
    pub(super) api: Api,
    pub(super) keys: CallKeys,
    /// How many choices the reply is to have.
    pub(super) n: u32,
    pub(super) witness: Witness,
}

impl Call {
    pub fn new(project: Arc<Project>, mut request: Request, api: Api, n: u32) -> Self {
        let keys = project.admit(&mut request);
        Self {
            project,
            request,
            api,
            keys,
            n,
            witness: Witness::default(),
        }
    }

    pub fn with(self, witness: Witness) -> Self {
        Self { witness, ..self }
    }

    /// What its counters and parked calls are kept under. All the calls that one entry serves share
    /// them.
    pub(super) fn key_of(&self, recording: Option<&Recording>) -> Key {
        recording.map_or(self.keys.current, |recording| recording.keys.own)
    }

    /// Scopes count apart, though they share the parked calls and the answers.
    pub(super) fn counter(&self, recording: Option<&Recording>) -> Counter {
        Counter {
            project: self.project.id.clone(),
            scope: self.witness.scope(),
            key: self.key_of(recording),
        }
    }

    pub(super) fn differs_from(&self, recorded: &ParamHashes) -> Differing {
        self.request
            .differing_params(recorded, &self.project.keying.matching)
    }

    pub(super) fn demand(&self) -> Demand {
        match self.api {
            // A text has one vector, however many samples its conversations have.
            Api::Embeddings => Demand::new(1, 1),
            _ => Demand::new(self.n, self.project.settings.samples),
        }
    }

    /// Refuses what could not be asked whole, or whose answer could not be checked.
    pub(super) async fn check_askable(&self) -> Result<()> {
        let Self { request, api, .. } = self;
        let check = || {
            request.check_answerable()?;
            match self.project.routes.goes_upstream(*api) {
                true => request.for_upstream(*api, None).map(drop),
                false => Ok(()),
            }
        };
        Ok(slow_work(check).await??)
    }

    /// The answers with these numbers, if they are all there.
    pub(super) fn all_of(
        &self,
        recording: Option<&Recording>,
        samples: &[u32],
    ) -> Option<Vec<Served>> {
        samples
            .iter()
            .map(|sample| self.project.servable(recording, *sample))
            .collect()
    }

    pub(super) fn missed(&self, nearest: Option<Nearest>, entry_id: Option<Id>) -> Missed<'_> {
        Missed {
            key: self.keys.current,
            request: &self.request,
            nearest,
            entry_id,
        }
    }

    pub(super) fn lacks(&self, recording: Option<&Recording>, sample: u32) -> bool {
        self.project.servable(recording, sample).is_none()
    }
}
