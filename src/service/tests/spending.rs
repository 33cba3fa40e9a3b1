//! The breaker's delays, refusing what cannot be kept, and the minute between refusals' events.

use serde_json::{Value, json};

use super::queue::{LEASE, spent};
use super::{Server, asking, ok, wait};
use crate::model::{Ending, Origin};
use crate::runner::Reason;
use crate::service::{Job, Next, Payload};
use crate::wire::replies::Stage;
use crate::wire::{Code, Problem};

impl Server {
    async fn with_queue(server: &[(&str, &str)], project: Value, calls: u32) -> Self {
        let server = Self::start(server).await;
        server.configure(json!({"answerer": true})).await;
        server.configure(project).await;
        for number in 0..calls {
            ok(server.park(&number.to_string()).await);
        }
        server
    }

    async fn fail(&self, job: &Job) {
        let (jobs, failure) = (&self.service.jobs, Some(Reason::Timeout.into()));
        ok(jobs.give_up(&self.permit(), &spent(job), failure).await);
    }

    async fn answer(&self, job: &Job) {
        let (id, answer) = (job.run.call.to_string(), r#"{"content": "a"}"#.into());
        let (answering, payload) = (&self.service.answering, Payload::Json(answer));
        let done = answering.answer_pending(self.permit(), &id, payload, Origin::Agent);
        ok(done.await);
    }

    async fn idle_milliseconds(&self) -> Option<u128> {
        match self.next().await {
            Next::Idle(time) => time.map(|time| time.as_millis()),
            _ => panic!("a call was taken"),
        }
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn each_failure_delays_the_next_call_and_the_worker_is_told_for_how_long() {
    let server = Server::with_queue(&[], json!({"max_failures": 5}), 6).await;
    for delay in [250, 500, 1000, 2000] {
        server.fail(&server.take().await.unwrap()).await;
        assert_eq!(server.idle_milliseconds().await, Some(delay as u128));
        wait(delay - 1);
        assert!(server.take().await.is_none());
        wait(1);
    }
    server.fail(&server.take().await.unwrap()).await;
    wait(3_600_000);
    assert_eq!(server.idle_milliseconds().await, None);
    assert!(server.stages().await.last() == Some(&Some(Stage::Paused)));
}

#[tokio::test(flavor = "multi_thread")]
async fn after_a_failure_no_more_runs_are_under_way_than_may_still_fail() {
    let server = Server::with_queue(&[], json!({"max_failures": 3}), 6).await;
    server.fail(&server.take().await.unwrap()).await;
    wait(250);
    let running = [server.take().await.unwrap(), server.take().await.unwrap()];
    assert!(server.take().await.is_none());
    server.answer(&running[0]).await;
    assert!(server.take().await.is_some());
}

#[tokio::test(flavor = "multi_thread")]
async fn a_step_that_is_repeated_after_a_lost_reply_counts_once() {
    let server = Server::with_queue(&[], json!({"max_failures": 3}), 2).await;
    let (jobs, mut job) = (&server.service.jobs, server.take().await.unwrap());
    for _ in 0..2 {
        assert!(ok(jobs
            .rerun(&server.permit(), &spent(&job), Ending::Rejected, LEASE)
            .await));
    }
    job.run = job.run.rerun();
    server.fail(&job).await;
    server.fail(&job).await;
    assert!(server.stages().await == [Stage::Failed, Stage::Queued].map(Some));
    let spend = server
        .service
        .reports
        .spend(server.permit(), asking(json!({})));
    let total = ok(spend.await).projects.remove(0);
    assert_eq!((total.calls, total.runs, total.failures), (1, 2, 2));
}

#[tokio::test(flavor = "multi_thread")]
async fn retries_short_of_a_pause_leave_the_failures_counted() {
    let server = Server::with_queue(&[], json!({"max_failures": 2}), 1).await;
    for ends_pause in [false, true, false] {
        let job = server.take().await.unwrap();
        server.fail(&job).await;
        let (id, steering) = (job.run.call.to_string(), &server.service.steering);
        for (resume, after) in [(false, (false, ends_pause)), (true, (ends_pause, false))] {
            let asked = asking(json!({"resume": resume}));
            let retried = ok(steering.retry(server.permit(), &id, asked).await);
            assert_eq!((retried.ended_pause, retried.paused), after);
        }
        wait(if ends_pause { 0 } else { 250 });
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn the_last_entry_of_a_quota_is_promised_to_one_run_and_a_refusal_is_no_failure() {
    let limits = json!({"max_failures": 1, "max_misses": 3});
    let server = Server::with_queue(&[("SEMULA_QUOTA_ENTRIES", "1")], limits, 3).await;
    let job = server.take().await.unwrap();
    assert!(server.idle_milliseconds().await.is_some());
    server.answer(&job).await;
    for _ in 0..2 {
        assert!(matches!(server.next().await, Next::Refused { .. }));
    }
    assert!(server.stages().await == [Some(Stage::Failed); 2]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_call_needs_room_for_its_request_and_the_smallest_answer() {
    let stored =
        r#"{"messages":[{"role":"user","content":"0"}],"tools":[],"params":{"model":"m"}}"#;
    for (spare, is_taken) in [(79, false), (80, true), (81, true)] {
        let bytes = (stored.len() + spare).to_string();
        let server = Server::with_queue(&[("SEMULA_QUOTA_BYTES", &bytes)], json!({}), 1).await;
        assert_eq!(server.take().await.is_some(), is_taken, "{spare}");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_further_sample_needs_bytes_and_no_entry() {
    for (quota, is_taken) in [
        ("SEMULA_QUOTA_ENTRIES", true),
        ("SEMULA_QUOTA_BYTES", false),
    ] {
        let server = Server::with_queue(&[], json!({"samples": 2}), 0).await;
        let held = [ok(server.park("a").await), ok(server.park("a").await)];
        server.answer(&server.take().await.unwrap()).await;
        let server = server.restart(&[(quota, "1")]).await;
        assert_eq!(server.take().await.is_some(), is_taken, "{quota}");
        drop(held);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn refusals_make_at_most_one_event_a_minute() {
    let server = Server::start(&[]).await;
    let (evidence, refusal) = (&server.service.evidence, Problem::new(Code::FORBIDDEN, ""));
    for (later, refusals, counts) in [
        (0, 3, json!([1])),
        (59_999, 1, json!([1])),
        (1, 0, json!([3, 1])),
        (60_000, 0, json!([3, 1])),
        (0, 2, json!([1, 3, 1])),
    ] {
        wait(later);
        for _ in 0..refusals {
            evidence.note_refusal(&refusal).await;
        }
        evidence.catch_up().await;
        let asked = asking(json!({"action": "access.refused"}));
        let log = ok(server
            .service
            .reports
            .audit_log(server.permit(), asked)
            .await);
        let count = |event| json!(event)["detail"]["counts"]["forbidden"].take();
        assert_eq!(log.events.iter().map(count).collect::<Value>(), counts);
    }
}
