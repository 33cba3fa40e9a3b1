//! A call for embeddings. Each input is replayed on its own, and those that have no recording are
//! parked together, as one call.

use std::collections::HashSet;
use std::sync::Arc;

use serde_json::Map;

use super::{Call, Calls, Held, Parking, Witness};
use crate::call::request::Params;
use crate::call::{Api, Request, Served};
use crate::model::{CallOutcome, Recording};
use crate::policy::action;
use crate::service::gate::{Permit, Principal};
use crate::service::journal::CallLine;
use crate::service::session::Project;
use crate::store::{Db, Tx};
use crate::wire::{Code, Problem, Result};

/// The inputs of one call, each redacted and keyed.
pub struct Batch {
    project: Arc<Project>,
    params: Params,
    inputs: Vec<Input>,
    witness: Witness,
}

struct Input {
    call: Call,
    vector: Option<Served>,
}

impl Input {
    fn take_from(&mut self, recording: Option<&Recording>) {
        self.call.project.note_needed(recording);
        let served = self.call.project.servable(recording, 0);
        self.vector = served.filter(|served| served.answer.vectors().len() == 1);
    }
}

impl Batch {
    pub fn new(project: Arc<Project>, request: Request, witness: Witness) -> Self {
        let params = request.params.clone();
        let input = |request| Input {
            call: Call::new(project.clone(), request, Api::Embeddings, 1).with(witness.clone()),
            vector: None,
        };
        let inputs = request.into_inputs().map(input).collect();
        Self {
            project,
            params,
            inputs,
            witness,
        }
    }

    fn missing(&self) -> impl Iterator<Item = &Call> {
        let missing = self.inputs.iter().filter(|input| input.vector.is_none());
        missing.map(|input| &input.call)
    }

    fn found(&self) -> Vec<Served> {
        let found = self.inputs.iter().filter_map(|input| input.vector.clone());
        found.collect()
    }

    fn missing_once(&self) -> impl Iterator<Item = &Call> {
        let mut seen = HashSet::new();
        self.missing()
            .filter(move |call| seen.insert(call.keys.current))
    }

    /// The call for what is missing.
    fn rest(&self) -> Call {
        let inputs = self.missing_once();
        let inputs = inputs.flat_map(|call| call.request.messages.clone());
        let request = Request::embedding(inputs.collect(), self.params.plain.clone());
        Call::new(self.project.clone(), request, Api::Embeddings, 1).with(self.witness.clone())
    }

    /// Before a wait that may be long, after which only the keys are needed.
    fn forget_texts(&mut self) {
        for input in &mut self.inputs {
            input.call.request = Request::embedding(Vec::new(), Map::new());
        }
    }

    /// Past the cache, which may not have heard yet of another replica's answer.
    async fn look_again(&mut self, db: &mut Db) -> Result<()> {
        for input in self.inputs.iter_mut().filter(|it| it.vector.is_none()) {
            let key = input.call.keys.current;
            input.take_from(db.recording(&self.project.id, key).await?.as_ref());
        }
        Ok(())
    }
}

/// What a batch gets.
pub enum Vectors {
    Hit(Vec<Served>),
    Held(Box<Held>, Batch),
}

impl Calls {
    pub async fn embed(
        &self,
        permit: &Permit<'_, action::Call>,
        mut batch: Batch,
    ) -> Result<Vectors> {
        let (project, first) = (batch.project.clone(), batch.inputs.first());
        let key = first.ok_or_else(Problem::internal)?.call.keys.current;
        let mut line = CallLine::begin(&self.journal, &project.summary, &project.id, key);
        match self.replay_or_park_batch(permit, &mut batch).await {
            Ok(None) => {
                let served = batch.found();
                line.served(CallOutcome::Hit, &served);
                // The line counts the hit of the first.
                self.journal.count_hits(served.iter().skip(1));
                Ok(Vectors::Hit(served))
            }
            Ok(Some(mut held)) => {
                self.journal.count_hits(batch.found().iter());
                held.keep_line(line);
                batch.forget_texts();
                Ok(Vectors::Held(held, batch))
            }
            Err(problem) => {
                line.failed(&problem);
                Err(problem)
            }
        }
    }

    /// `None` when every input has its vector.
    async fn replay_or_park_batch(
        &self,
        permit: &Permit<'_, action::Call>,
        batch: &mut Batch,
    ) -> Result<Option<Box<Held>>> {
        for input in &mut batch.inputs {
            input.take_from(self.recording(&input.call).await?.as_deref());
        }
        Box::pin(self.parking.decide_batch(permit.principal(), batch)).await
    }

    pub async fn wait_for_vectors(&self, held: Box<Held>, mut batch: Batch) -> Result<Vec<Served>> {
        held.wait().await?;
        batch.look_again(&mut self.store.read().await?).await?;
        match batch.missing().next() {
            None => Ok(batch.found()),
            Some(_) => Err(changed_meanwhile()),
        }
    }
}

impl Parking {
    async fn decide_batch(&self, who: &Principal, batch: &mut Batch) -> Result<Option<Box<Held>>> {
        let Some(first) = batch.missing().next() else {
            return Ok(None);
        };
        if !self.may_park(who, first) {
            return Err(self.no_vectors(who, batch).await);
        }
        first.check_askable().await?;
        let tx = self.store.write_unsynced().await?;
        self.store.in_one_go(self.park_rest(tx, who, batch)).await
    }

    /// Each missing input is a miss. There can be thousands, so only the first is explained.
    async fn no_vectors(&self, who: &Principal, batch: &Batch) -> Problem {
        let Some(first) = batch.missing().next() else {
            return Problem::internal();
        };
        let problem = self.explainer.no_match(who, first, None).await;
        if problem.code == Code::NO_MATCH && batch.witness.is_watching() {
            for call in batch.missing_once().skip(1) {
                batch.witness.missed(&call.missed(None, None), &problem);
            }
        }
        problem
    }

    async fn park_rest(
        &self,
        mut tx: Tx,
        who: &Principal,
        batch: &mut Batch,
    ) -> Result<Option<Box<Held>>> {
        let (stored, project) = self.projects.current(&mut tx, &batch.project.id).await?;
        if !project
            .settings
            .makes_the_same_keys_as(&batch.project.settings)
        {
            return Err(changed_meanwhile());
        }
        batch.project = project;
        batch.look_again(&mut tx).await?;
        if batch.missing().next().is_none() {
            return Ok(None);
        }
        let mut rest = batch.rest();
        if !self.may_park(who, &rest) {
            drop(tx);
            return Err(self.no_vectors(who, batch).await);
        }
        let (held, _) = self.hold(tx, &stored, &mut rest, None, &[0]).await?;
        Ok(Some(held))
    }
}

/// Its status is one that clients try again by themselves.
fn changed_meanwhile() -> Problem {
    Problem::new(
        Code::SERVER_BUSY,
        "The project's settings or entries changed during this call. Send it again.",
    )
}
