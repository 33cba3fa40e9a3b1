//! The queue in the database keeps the rules of `model::Progress`.

use std::pin::pin;
use std::time::Duration;

use futures_util::FutureExt;
use serde_json::json;
use tokio::time::timeout;

use super::{Server, asking, ok, refusal, wait};
use crate::call::Id;
use crate::model::{Ending, Origin, ProjectId, SourceKind, Spent};
use crate::runner::{Failure, Reason};
use crate::service::{Asking, Job, Next, Payload};
use crate::wire::Code;
use crate::wire::replies::{Stage, Would};

pub const LEASE: Duration = Duration::from_secs(60);
/// Only a test that fails waits this long.
const PATIENCE: Duration = Duration::from_secs(20);

struct Worker;

impl Asking for Worker {
    fn source(&self) -> SourceKind {
        SourceKind::Answerer
    }

    fn lease(&self) -> Duration {
        LEASE
    }

    fn rank(&self, _: &ProjectId) -> impl Ord {}

    fn has(&self, _: Id) -> bool {
        false
    }
}

pub fn spent(job: &Job) -> Spent {
    Spent::nothing_yet(job.run.clone())
}

impl Server {
    pub async fn next(&self) -> Next {
        let permit = ok(self.service.gate.permit(&self.answerer));
        ok(self.service.jobs.take(&permit, &Worker).await)
    }

    pub async fn take(&self) -> Option<Job> {
        if let Next::Job(job) = self.next().await {
            Some(*job)
        } else {
            None
        }
    }

    /// As an agent, for five seconds.
    async fn claim(&self) -> bool {
        let asked = asking(json!({"lease_seconds": 5}));
        let claimed = self.service.pending.claim_next(self.permit(), asked).await;
        ok(claimed).pending.is_some()
    }

    pub async fn stages(&self) -> Vec<Option<Stage>> {
        let list = ok(self
            .service
            .pending
            .list(self.permit(), asking(json!({})))
            .await);
        list.pending
            .into_iter()
            .map(|call| call.answerer.map(|report| report.state))
            .collect()
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_claim_keeps_the_answerer_away_until_it_lapses() {
    let server = Server::start(&[]).await;
    server.configure(json!({"answerer": true})).await;
    ok(server.park("a").await);
    assert!(server.claim().await);

    wait(4_999);
    assert!(matches!(server.next().await, Next::Idle(Some(lapse)) if lapse.as_millis() == 1));
    wait(1);
    assert!(server.take().await.is_some());
    wait(59_999);
    assert!(!server.claim().await);
    wait(1);
    assert!(server.claim().await);
}

#[tokio::test(flavor = "multi_thread")]
async fn the_ceiling_counts_a_call_once_however_often_it_is_taken() {
    let server = Server::start(&[]).await;
    server.configure(json!({"mode": "record"})).await;
    for prompt in ["a", "b"] {
        ok(server.park(prompt).await);
    }
    let over = ok(server.park("c").await);
    server
        .configure(json!({"answerer": true, "max_misses": 2}))
        .await;
    assert!(server.stages().await == [Stage::Queued, Stage::Queued, Stage::OverCeiling].map(Some));
    assert_eq!(refusal(over.wait().await), Some(Code::MISS_CEILING));

    for _ in 0..2 {
        assert_eq!(server.take().await.unwrap().request.last_message(), "a");
        wait(60_000);
    }
    for _ in 0..2 {
        for prompt in ["a", "b"] {
            assert_eq!(server.take().await.unwrap().request.last_message(), prompt);
        }
        assert!(server.take().await.is_none());
        wait(60_000);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_run_parks_up_to_its_ceiling() {
    let server = Server::start(&[]).await;
    server
        .configure(json!({"answerer": true, "max_misses": 2}))
        .await;
    for prompt in ["a", "b", "a"] {
        ok(server.park(prompt).await);
    }
    assert_eq!(refusal(server.park("c").await), Some(Code::MISS_CEILING));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_cancelled_call_is_taken_again_and_a_failed_one_is_not() {
    let server = Server::start(&[]).await;
    server.configure(json!({"answerer": true})).await;
    ok(server.park("a").await);
    let (jobs, permit) = (
        &server.service.jobs,
        ok(server.service.gate.permit(&server.answerer)),
    );

    let job = server.take().await.unwrap();
    ok(jobs.give_up(&permit, &spent(&job), None).await);
    assert!(!ok(jobs
        .rerun(&permit, &spent(&job), Ending::Rejected, LEASE)
        .await));
    let job = server.take().await.unwrap();
    assert!(ok(jobs
        .rerun(&permit, &spent(&job), Ending::Rejected, LEASE)
        .await));
    ok(jobs
        .give_up(
            &permit,
            &spent(&job),
            Some(Failure {
                reason: Reason::Timeout,
                status: None,
            }),
        )
        .await);
    wait(3_600_000);
    assert!(server.take().await.is_none());
    assert!(server.stages().await == [Some(Stage::Failed)]);
}

#[tokio::test(flavor = "multi_thread")]
async fn no_run_starts_after_the_switch_is_off() {
    let server = Server::start(&[]).await;
    server
        .configure(json!({"answerer": true, "mode": "record"}))
        .await;
    ok(server.park("a").await);
    ok(server.park("b").await);
    let job = server.take().await.unwrap();
    server.configure(json!({"answerer": false})).await;
    assert!(!ok(server
        .service
        .jobs
        .rerun(&server.permit(), &spent(&job), Ending::Rejected, LEASE)
        .await));
    assert!(server.take().await.is_none());
}

#[tokio::test(flavor = "multi_thread")]
async fn a_held_call_is_refused_as_soon_as_another_takes_the_last_place() {
    let server = Server::start(&[]).await;
    server.configure(json!({"mode": "record"})).await;
    ok(server.park("a").await);
    let mut held = pin!(ok(server.park("b").await).wait());
    assert!(server.claim().await);
    server
        .configure(json!({"answerer": true, "max_misses": 1}))
        .await;
    assert!(held.as_mut().now_or_never().is_none());

    wait(5_000);
    assert_eq!(server.take().await.unwrap().request.last_message(), "a");
    assert_eq!(
        refusal(timeout(PATIENCE, held).await.unwrap()),
        Some(Code::MISS_CEILING)
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn a_run_is_wanted_until_somebody_answers_its_call() {
    let server = Server::start(&[]).await;
    server.configure(json!({"answerer": true})).await;
    ok(server.park("a").await);
    let id = server.take().await.unwrap().run.call;
    let mut unwanted = pin!(server.service.jobs.no_longer_parked(id));
    assert!(unwanted.as_mut().now_or_never().is_none());

    let (id, answer) = (
        id.to_string(),
        Payload::Json(json!({"content": "b"}).to_string()),
    );
    let answering = &server.service.answering;
    ok(answering
        .answer_pending(server.permit(), &id, answer, Origin::Agent)
        .await);
    timeout(PATIENCE, unwanted).await.unwrap();
}

#[tokio::test(flavor = "multi_thread")]
async fn a_project_parks_only_in_record_mode_and_up_to_its_quota() {
    let server = Server::start(&[("SEMULA_QUOTA_PARKED_PER_PROJECT", "2")]).await;
    server.configure(json!({"mode": "replay"})).await;
    assert_eq!(refusal(server.park("a").await), Some(Code::NO_MATCH));
    server.configure(json!({"mode": "record"})).await;
    for prompt in ["a", "b", "a"] {
        ok(server.park(prompt).await);
    }
    assert_eq!(refusal(server.park("c").await), Some(Code::TOO_MANY_PARKED));
    let asked = asking(json!({"prompt": "c"}));
    let tried = server
        .service
        .calls
        .test_match(server.permit(), "default", asked)
        .await;
    assert!(matches!(ok(tried).would, Would::Miss));

    // To wait for a call that is parked already adds none, even above the quota.
    let server = server
        .restart(&[("SEMULA_QUOTA_PARKED_PER_PROJECT", "1")])
        .await;
    ok(server.park("b").await);
}

#[tokio::test(flavor = "multi_thread")]
async fn only_semula_run_counts_a_call_from_an_earlier_run_as_a_miss_and_only_once() {
    let (served, run) = (
        Server::start(&[]).await,
        Server::start_for_run("default", Some(2)).await,
    );
    served
        .configure(json!({"mode": "record", "max_misses": 2}))
        .await;
    for (server, second_new_call) in [(served, None), (run, Some(Code::MISS_CEILING))] {
        ok(server.park("old").await);
        ok(server
            .service
            .projects
            .start_run(server.permit(), "default")
            .await);
        for prompt in ["old", "old", "a"] {
            ok(server.park(prompt).await);
        }
        assert_eq!(refusal(server.park("b").await), second_new_call);
    }
}
