//! The queue in the database keeps the rules of `model::Progress`.

use std::time::Duration;

use serde_json::json;

use super::{Server, asking, ok, refusal, wait};
use crate::runner::{Failure, Reason};
use crate::service::{Job, Next};
use crate::wire::Code;
use crate::wire::replies::Stage;

const LEASE: Duration = Duration::from_secs(60);

impl Server {
    async fn next(&self) -> Next {
        let permit = ok(self.service.gate.permit(&self.answerer));
        ok(self.service.jobs.take(&permit, LEASE, |_| ()).await)
    }

    async fn take(&self) -> Option<Job> {
        if let Next::Job(job) = self.next().await {
            Some(job)
        } else {
            None
        }
    }

    async fn stages(&self) -> Vec<Option<Stage>> {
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
    let claim = async || {
        ok(server
            .service
            .pending
            .claim_next(server.permit(), asking(json!({"lease_seconds": 5})))
            .await)
        .pending
    };
    assert!(claim().await.is_some());

    wait(4_999);
    assert!(matches!(server.next().await, Next::Idle(Some(lapse)) if lapse.as_millis() == 1));
    wait(1);
    assert!(server.take().await.is_some());
    wait(59_999);
    assert!(claim().await.is_none());
    wait(1);
    assert!(claim().await.is_some());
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
    ok(jobs.give_up(&permit, job.id, None).await);
    assert!(!ok(jobs.retry(&permit, &job, 2, LEASE).await));
    let job = server.take().await.unwrap();
    assert!(ok(jobs.retry(&permit, &job, 2, LEASE).await));
    ok(jobs
        .give_up(
            &permit,
            job.id,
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
        .retry(&server.permit(), &job, 2, LEASE)
        .await));
    assert!(server.take().await.is_none());
}
