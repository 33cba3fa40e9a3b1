//! The worker: which calls it takes, and what it does when a run goes wrong.

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::support::{Server, Setup, StandIn, chat, wait_until};

const NOT_A_PAYLOAD: &str = r#"{"label": "x"}"#;

fn one_at_a_time(stand_in: &StandIn) -> Server {
    Setup::new()
        .answerer(stand_in)
        .env("SEMULA_ANSWERER_CONCURRENCY", "1")
        .env("SEMULA_MODE", "record")
        .start()
}

/// Parks each call after the one before it, and hangs up.
fn park(server: &Server, project: &str, prompts: &[&str]) {
    for prompt in prompts {
        let before = server.pending().len();
        let _call = server
            .with_header("x-semula-project", project)
            .open_call(&chat(prompt));
        server.wait_for_pending(before + 1);
    }
}

fn switch(server: &Server, project: &str, on: bool) {
    server
        .send(
            "PATCH",
            &format!("/api/v1/projects/{project}"),
            &json!({"settings": {"answerer": on}}),
        )
        .expect(200);
}

#[test]
fn a_switch_wakes_it_and_it_takes_calls_oldest_first_and_fairly() {
    let stand_in = StandIn::gated();
    let server = one_at_a_time(&stand_in);
    server
        .post("/api/v1/projects", &json!({"id": "other"}))
        .expect(201);
    park(&server, "default", &["a1", "a2", "a3", "a4"]);
    park(&server, "other", &["b1", "b2"]);
    assert_eq!(stand_in.runs(), 0);
    switch(&server, "default", true);
    stand_in.wait_for_runs(1);
    switch(&server, "other", true);
    stand_in.open_gate();
    server.wait_for_pending(0);
    assert_eq!(stand_in.prompts(), ["a1", "b1", "a2", "b2", "a3", "a4"]);
}

#[test]
fn no_more_run_at_once_than_the_concurrency_allows() {
    let stand_in = StandIn::gated();
    let server = Setup::new()
        .answerer(&stand_in)
        .env("SEMULA_ANSWERER_CONCURRENCY", "3")
        .start_answering();
    park(&server, "default", &["1", "2", "3", "4", "5"]);
    stand_in.wait_for_runs(3);
    let rows = server.pending();
    let states: Vec<_> = rows
        .iter()
        .map(|row| row["answerer"]["state"].as_str().unwrap())
        .collect();
    assert_eq!(
        (states, stand_in.runs()),
        (vec!["running", "running", "running", "queued", "queued"], 3)
    );
    stand_in.open_gate();
    server.wait_for_pending(0);
    assert_eq!(stand_in.runs(), 5);
}

#[test]
fn switching_off_stops_the_backlog_at_once() {
    let stand_in = StandIn::gated();
    let server = one_at_a_time(&stand_in);
    switch(&server, "default", true);
    park(&server, "default", &["running", "backlog 1", "backlog 2"]);
    stand_in.wait_for_runs(1);
    switch(&server, "default", false);
    stand_in.open_gate();

    // The worker has moved on when it answers a later call of another project.
    server
        .post("/api/v1/projects", &json!({"id": "other"}))
        .expect(201);
    switch(&server, "other", true);
    server
        .post("/v1/projects/other/chat/completions", &chat("later"))
        .expect(200);
    assert_eq!(stand_in.prompts(), ["running", "later"]);
    assert!(
        server
            .wait_for_pending(2)
            .iter()
            .all(|row| row["answerer"].is_null())
    );
}

#[test]
fn it_holds_a_call_for_the_timeout_and_a_margin() {
    let stand_in = StandIn::gated();
    let server = Setup::new()
        .answerer(&stand_in)
        .env("SEMULA_ANSWERER_TIMEOUT", "600")
        .start_answering();
    park(&server, "default", &["mine"]);
    stand_in.wait_for_runs(1);
    let seen_at = jiff::Timestamp::now();
    let row = &server.pending()[0];
    let claimed_at = row["claimed_until"]
        .as_str()
        .unwrap()
        .parse::<jiff::Timestamp>()
        .unwrap()
        - jiff::SignedDuration::from_secs(630);
    assert!(
        (row["created_at"].as_str().unwrap().parse().unwrap()..=seen_at).contains(&claimed_at),
        "{row}"
    );
    assert_eq!(row["claimed_by"], "answerer");
    assert_eq!(
        server.post("/api/v1/pending/claim", &json!({})).expect(200),
        json!({"pending": null})
    );
}

#[test]
fn it_skips_a_call_that_another_worker_holds_until_the_claim_lapses() {
    let stand_in = StandIn::unique();
    let server = one_at_a_time(&stand_in);
    park(
        &server,
        "default",
        &["held for long", "held briefly", "free"],
    );
    for lease_seconds in [3600, 1] {
        server
            .post(
                "/api/v1/pending/claim",
                &json!({"worker": "agent", "lease_seconds": lease_seconds}),
            )
            .expect(200);
    }
    switch(&server, "default", true);
    let left = &server.wait_for_pending(1)[0];
    assert_eq!(
        (&left["last_message"], &left["claimed_by"]),
        (&json!("held for long"), &json!("agent"))
    );
    assert_eq!(stand_in.runs(), 2);
}

#[test]
fn a_rejected_answer_is_run_once_more_with_the_reason_and_a_renewed_claim() {
    let stand_in = StandIn::new(&format!(
        "if grep -q rejection \"$INPUT\"; then while [ ! -e \"$NOTES/done\" ]; do sleep 0.02; done; echo Better.\n\
         else gate; echo '{NOT_A_PAYLOAD}'; fi"
    ));
    let server = Setup::new().answerer(&stand_in).start_answering();
    let call = server.ask_in_background("hello");
    stand_in.wait_for_runs(1);
    let first_claim = server.pending()[0]["claimed_until"]
        .as_str()
        .unwrap()
        .to_owned();
    stand_in.open_gate();
    stand_in.wait_for_runs(2);
    let row = &server.pending()[0];
    assert!(row["claimed_until"].as_str().unwrap() > first_claim.as_str());
    assert_eq!(
        row["answerer"],
        json!({"state": "running", "attempts": 2, "reason": null, "status": null})
    );
    std::fs::write(stand_in.path("done"), "").unwrap();
    assert_eq!(call.join().unwrap().content(), "Better.");

    let second = &stand_in.inputs()[1];
    assert_eq!(
        (&second["attempt"], &second["previous_output"]),
        (&json!(2), &json!(NOT_A_PAYLOAD))
    );
    assert_eq!(second["rejection"]["code"], "invalid_answer");
    assert!(
        second["rejection"]["message"]
            .as_str()
            .unwrap()
            .contains("content"),
        "{second}"
    );
}

#[test]
fn a_second_rejection_stops_at_two_runs() {
    let stand_in = StandIn::new(&format!("echo '{NOT_A_PAYLOAD}'"));
    let server = Setup::new().answerer(&stand_in).start_answering();
    let call = server.ask_in_background("hello");
    let row = server.wait_for_failure();
    assert_eq!(
        row["answerer"],
        json!({"state": "failed", "attempts": 2, "reason": "rejected_twice", "status": null})
    );
    server
        .answer(&row, &json!({"content": "By hand."}))
        .expect(200);
    assert_eq!(
        (call.join().unwrap().content(), stand_in.runs()),
        ("By hand.", 2)
    );
}

#[test]
fn a_failed_call_is_not_retried_until_a_restart() {
    let stand_in = StandIn::new(
        "if grep -q doomed \"$INPUT\" && [ ! -e \"$NOTES/open\" ]; then exit 3; fi; echo Fine.",
    );
    let server = one_at_a_time(&stand_in);
    server.configure(json!({"answerer": true, "fail_fast": true}));
    let error = server.ask("doomed").refused(424, "semula_answerer_failed");
    let row = server.wait_for_failure();
    assert_eq!(
        row["answerer"],
        json!({"state": "failed", "attempts": 1, "reason": "exit_status", "status": 3})
    );
    assert_eq!(row["claimed_by"], Value::Null);
    let (id, message) = (
        row["id"].as_str().unwrap(),
        error["error"]["message"].as_str().unwrap(),
    );
    assert!(
        message.contains(id) && message.contains("exit_status"),
        "{message}"
    );
    let line = format!(" answerer failed pending={id} reason=exit_status status=3\n");
    wait_until("the failure to be logged", || server.log().contains(&line));

    stand_in.open_gate();
    server.ask("doomed").refused(424, "semula_answerer_failed");
    switch(&server, "default", false);
    switch(&server, "default", true);
    server
        .post("/api/v1/projects/default/runs", &Value::Null)
        .expect(200);
    server.ask("later").expect(200);
    assert_eq!(stand_in.prompts(), ["doomed", "later"]);

    assert_eq!(server.restart().ask("doomed").content(), "Fine.");
    assert_eq!(stand_in.runs(), 3);
}

#[test]
fn a_restart_on_sqlite_frees_the_claims_of_a_killed_server() {
    let stand_in = StandIn::gated();
    let setup = Setup::on_sqlite()
        .answerer(&stand_in)
        .env("SEMULA_ANSWERER_TIMEOUT", "3600");
    let mut server = setup.start_answering();
    park(&server, "default", &["hello"]);
    stand_in.wait_for_runs(1);
    server.stop_with(Signal::KILL);
    stand_in.wait_until_gone();
    stand_in.open_gate();
    assert_eq!(
        setup.start().ask("hello").content(),
        format!("answer {}", stand_in.pids()[1])
    );
}

#[test]
fn a_run_is_killed_when_somebody_else_answers_first() {
    let stand_in = StandIn::gated();
    let server = Setup::new().answerer(&stand_in).start_answering();
    let call = server.ask_in_background("hello");
    stand_in.wait_for_runs(1);
    server
        .answer(&server.pending()[0], &json!({"content": "Me first."}))
        .expect(200);
    stand_in.wait_until_gone();
    assert_eq!(call.join().unwrap().content(), "Me first.");
}

#[test]
fn a_run_is_killed_when_its_project_is_deleted() {
    let stand_in = StandIn::gated();
    let server = one_at_a_time(&stand_in);
    server
        .post("/api/v1/projects", &json!({"id": "brief"}))
        .expect(201);
    switch(&server, "brief", true);
    let call = server.post_in_background("/v1/projects/brief/chat/completions", &chat("hello"));
    stand_in.wait_for_runs(1);
    server
        .send("DELETE", "/api/v1/projects/brief", &Value::Null)
        .expect(200);
    stand_in.wait_until_gone();
    assert_eq!(call.join().unwrap().status, 404);
}

#[test]
fn an_answer_is_stored_although_the_app_has_hung_up() {
    let stand_in = StandIn::gated();
    let server = Setup::new().answerer(&stand_in).start_answering();
    park(&server, "default", &["hello"]);
    wait_until("the hang-up", || {
        server.metric("semula_calls_total{outcome=\"abandoned\"}") == 1.0
    });
    stand_in.open_gate();
    server.wait_for_pending(0);
    assert_eq!(
        (
            server.ask("hello").header("x-semula-outcome"),
            stand_in.runs()
        ),
        ("hit", 1)
    );
}

#[test]
fn a_signal_kills_the_runs_and_tells_held_callers_why() {
    for signal in [Signal::TERM, Signal::INT] {
        let stand_in = StandIn::gated();
        let mut server = Setup::new()
            .answerer(&stand_in)
            .env("SEMULA_ANSWERER_TIMEOUT", "3600")
            .start_answering();
        let call = server.ask_in_background("hello");
        stand_in.wait_for_runs(1);
        let _idle = std::net::TcpStream::connect(server.url.trim_start_matches("http://")).unwrap();
        assert!(server.stop_with(signal).success());
        stand_in.wait_until_gone();
        let error = call.join().unwrap().refused(503, "semula_shutting_down");
        assert!(
            error["error"]["message"]
                .as_str()
                .unwrap()
                .contains("shutting down")
        );

        // It stayed parked, with its claim released.
        stand_in.open_gate();
        let server = server.setup.start();
        server.wait_for_pending(0);
        assert_eq!(stand_in.inputs()[1]["pending_id"], error["pending_id"]);
    }
}

#[test]
fn metrics_count_calls_runs_and_the_queue() {
    let stand_in = StandIn::new("if grep -q doomed \"$INPUT\"; then exit 1; fi; echo Fine.");
    let server = Setup::new().answerer(&stand_in).start_answering();
    server.configure(json!({"fail_fast": true}));
    for prompt in ["one", "one", "one", "doomed"] {
        server.ask(prompt);
    }
    wait_until("both runs to be counted", || {
        server.metric("semula_run_duration_seconds_count") == 2.0
    });
    for (name, value) in [
        ("semula_calls_total{outcome=\"hit\"}", 2.0),
        ("semula_calls_total{outcome=\"recorded\"}", 1.0),
        ("semula_calls_total{outcome=\"answerer_failed\"}", 1.0),
        ("semula_runs_total{reason=\"answered\"}", 1.0),
        ("semula_runs_total{reason=\"exit_status\"}", 1.0),
        ("semula_runs_total{reason=\"timeout\"}", 0.0),
        ("semula_queue_depth", 1.0),
        ("semula_running", 0.0),
    ] {
        assert_eq!(server.metric(name), value, "{name}");
    }
    server
        .anonymous()
        .get("/metrics")
        .refused(401, "invalid_api_key");
}
