//! One call of an app, redacted and keyed.

use std::sync::Arc;

use crate::call::{CallKeys, Differing, Key, ParamHashes, Request, Served};
use crate::model::{Demand, Recording};
use crate::service::session::Project;

pub struct Call {
    pub(super) project: Arc<Project>,
    pub(super) request: Request,
    pub(super) keys: CallKeys,
    /// How many choices the reply is to have.
    pub(super) n: u32,
}

impl Call {
    pub fn new(project: Arc<Project>, mut request: Request, n: u32) -> Self {
        let keys = project.admit(&mut request);
        Self {
            project,
            request,
            keys,
            n,
        }
    }

    /// What its counters and parked calls are kept under. All the calls that one entry serves share
    /// them.
    pub(super) fn key_of(&self, recording: Option<&Recording>) -> Key {
        recording.map_or(self.keys.current, |recording| recording.keys.own)
    }

    pub(super) fn differs_from(&self, recorded: &ParamHashes) -> Differing {
        self.request
            .differing_params(recorded, &self.project.keying.matching)
    }

    pub(super) fn demand(&self) -> Demand {
        Demand::new(self.n, self.project.settings.samples)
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

    pub(super) fn lacks(&self, recording: Option<&Recording>, sample: u32) -> bool {
        self.project.servable(recording, sample).is_none()
    }
}
