//! A whole service on a real database, with a clock that the test moves. No worker runs.

mod gate;
mod queue;
mod spending;

use std::cell::Cell;
use std::sync::Arc;

use serde_json::{Value, json};
use tempfile::TempDir;

use super::{Answers, Call, Held, Opened, Permit, Principal, RunFlags, RunSetup, Service};
use crate::call::{Request, Time};
use crate::model::{Clock, ProjectId};
use crate::policy::{self, Action, Environment, Mode, Options};
use crate::store::Location;
use crate::wire::{Code, Fields, Result, Unread};

pub const OPERATOR_KEY: &str = "the-operator-key-of-this-test";
const RUN_KEY: &str = "smla_live_of-the-run";

thread_local! {
    static NOW: Cell<i64> = const { Cell::new(1_800_000_000_000) };
}

fn now() -> Time {
    Time(NOW.get())
}

fn wait(milliseconds: i64) {
    NOW.set(NOW.get() + milliseconds);
}

fn asking<T>(body: Value) -> Unread<T> {
    ok(Fields::from_json(body)).into()
}

#[track_caller]
fn ok<T>(result: Result<T>) -> T {
    result.unwrap_or_else(|problem| panic!("{}", problem.message))
}

fn refusal<T>(result: Result<T>) -> Option<Code> {
    result.err().map(|problem| problem.code)
}

pub struct Server {
    pub service: Arc<Service>,
    operator: Principal,
    answerer: Principal,
    directory: TempDir,
}

impl Server {
    pub async fn start(settings: &[(&str, &str)]) -> Self {
        Self::open(TempDir::new().unwrap(), settings, None).await
    }

    async fn restart(self, settings: &[(&str, &str)]) -> Self {
        self.service.close().await;
        Self::open(self.directory, settings, None).await
    }

    /// As `semula run` would, in record mode.
    async fn start_for_run(project: &str, max_misses: Option<u32>) -> Self {
        let flags = RunFlags {
            project: ProjectId::parse(project).unwrap(),
            mode: Mode::Record,
            routes: Default::default(),
            upstream_model: None,
            samples: None,
            max_misses,
            max_failures: None,
            rerecord_before: None,
            takes_notes: false,
        };
        let run = RunSetup {
            flags,
            key: RUN_KEY.into(),
            role: crate::policy::Role::Record,
            recordings: None,
        };
        Self::open(TempDir::new().unwrap(), &[], Some(run)).await
    }

    async fn open(directory: TempDir, settings: &[(&str, &str)], run: Option<RunSetup>) -> Self {
        let answerer = [("SEMULA_ANSWERER_COMMAND", r#"["/bin/cat"]"#)];
        let environment = Environment::new(
            answerer.iter().chain(settings).copied(),
            directory.path().into(),
        );
        let approved = policy::evaluate(&environment, &Options::default())
            .approved
            .unwrap();
        let database = directory.path().join("semula.db");
        let key = OPERATOR_KEY.into();
        let Opened {
            service, answerer, ..
        } = ok(Service::open(&approved, Location::File(&database), &key, run, Clock(now)).await);
        let operator = ok(service
            .gate
            .identify([Some(OPERATOR_KEY.as_bytes()), None], false)
            .await);
        Self {
            service,
            operator,
            answerer,
            directory,
        }
    }

    fn permit<A: Action>(&self) -> Permit<'_, A> {
        ok(self.service.gate.permit(&self.operator))
    }

    async fn configure(&self, settings: Value) {
        ok(self
            .service
            .projects
            .update(
                &self.operator,
                "default",
                asking(json!({"settings": settings})),
            )
            .await);
    }

    async fn park(&self, prompt: &str) -> Result<Box<Held>> {
        let calls = &self.service.calls;
        let project = calls.project(&self.permit(), "default").await?;
        let request = Request::from_chat(
            json!({"model": "m", "messages": [{"role": "user", "content": prompt}]}),
        )?;
        match calls
            .call(
                self.permit(),
                Call::new(project, request, crate::call::Api::Chat, 1),
            )
            .await?
            .answers
        {
            Answers::Held(held) => Ok(held),
            Answers::Hit(_) => panic!("{prompt} has a recording"),
        }
    }
}
