//! The admin routes for parked calls, and a call's row in each of its states.

use serde_json::{Value, json};

use super::client_commands::client_of;
use super::transcript::Transcript;
use super::{chat_with_tool, text, tool_call};
use crate::support::{Setup, StandIn, chat, id, wait_until};

const PENDING: &str = "/api/v1/pending";
const CLAIM: &str = "/api/v1/pending/claim";

#[test]
fn replies() {
    let server = Setup::recording().start();
    let mut t = Transcript::of(&server);
    t.get(PENDING);
    t.post(CLAIM, Value::Null);

    t.heading("Waiting");
    let call = format!("{PENDING}/{}", id(&server.park(&chat_with_tool("Track 7"))));
    server.park(&chat("Hello"));
    t.get("/api/v1/pending?project=default&wait=1");
    t.get("/api/v1/pending?limit=1&offset=1");
    t.get(&call);

    t.heading("Claimed");
    t.post(
        CLAIM,
        json!({"project": "default", "worker": "ada", "lease_seconds": 600, "wait": 1}),
    );
    t.post(CLAIM, json!({}));
    t.get(PENDING);

    t.heading("Answered");
    let answered = t.post(&format!("{call}/answer"), tool_call(json!(7)));
    t.get("/api/v1/pending?status=answered");
    t.get("/api/v1/pending?status=all");
    t.get(&format!(
        "/api/v1/entries/{}/history",
        answered["entry_id"].as_str().unwrap()
    ));
    t.assert_snapshot("admin_pending");
}

#[test]
fn the_answerers_states() {
    let stand_in = StandIn::new("grep -q Fails \"$INPUT\" && exit 3; gate; echo Done.");
    let setup = Setup::recording()
        .answerer(&stand_in)
        .env("SEMULA_ANSWERER_CONCURRENCY", "1");
    let server = setup.start();
    let calls = ["Fails", "Runs", "Queues", "Is one too many"].map(|it| server.park(&chat(it)));
    server.configure(json!({"answerer": true, "max_misses": 3}));
    stand_in.wait_for_runs(2);
    server.wait_for_failure();
    let mut t = Transcript::of(&server);
    let client = client_of(&server);
    t.get(PENDING);
    t.run(&client, "pending");
    t.run(&client, &format!("show {}", id(&calls[0])));

    t.heading("Once the runs have ended");
    stand_in.open_gate();
    wait_until("two answers", || server.pending().len() == 2);
    let answered = t.get("/api/v1/pending?status=answered");
    let entry = answered["pending"][0]["entry_id"].as_str().unwrap();
    t.get(&format!("/api/v1/entries/{entry}"));
    t.get(&format!("/api/v1/entries/{entry}/history"));
    t.get("/api/v1/projects/default");
    t.assert_snapshot("admin_pending_answerer");
}

#[test]
fn a_pause_and_the_ways_out() {
    let stand_in = StandIn::new(
        r#"[ -e "$NOTES/open" ] || exit 3
        echo '{"content": "Done.", "usage": {"prompt_tokens": 9, "completion_tokens": 2}}'"#,
    );
    let server = Setup::new().answerer(&stand_in).start();
    server.configure(json!({"answerer": true, "fail_fast": true, "max_failures": 2}));
    for prompt in ["Fails", "Fails too", "Waits"] {
        server.ask(prompt).expect(424);
    }
    let (mut t, client) = (Transcript::of(&server), client_of(&server));
    t.post("/v1/chat/completions", chat("Waits too"));
    t.run(&client, "pending");
    let calls = server.pending();
    t.send(
        "DELETE",
        &format!("{PENDING}/{}", id(&calls[3])),
        Value::Null,
    );
    stand_in.open_gate();
    t.post(&format!("{PENDING}/{}/retry", id(&calls[0])), Value::Null);
    server.wait_for_pending(1);
    t.run(
        &client,
        &format!("drop {} {}", id(&calls[0]), id(&calls[3])),
    );
    t.run(&client, "retry --all");
    server.wait_for_pending(0);
    t.get("/api/v1/spend");
    t.wrong_fields("GET", "/api/v1/spend", Value::Null, "project since");
    t.run(&client, "spend --project none");
    t.assert_snapshot("admin_pending_pause");
}

#[test]
fn errors() {
    let server = Setup::recording().start();
    let call = server.park(&chat_with_tool("Track 7"));
    let answer = format!("{PENDING}/{}/answer", id(&call));
    let mut t = Transcript::of(&server);
    t.wrong_fields(
        "GET",
        PENDING,
        Value::Null,
        "project status wait limit offset",
    );
    t.wrong_fields(
        "POST",
        CLAIM,
        json!({}),
        "project lease_seconds worker wait",
    );
    t.post(CLAIM, json!({"worker": "answerer"}));
    t.post(CLAIM, json!({"wait": -1}));

    t.heading("Answers");
    t.post(&answer, Value::Null);
    t.send_text("POST", &answer, "{");
    for payload in [
        json!({}),
        json!([]),
        json!({"unknown": 1}),
        json!({"content": 1}),
    ] {
        t.post(&answer, payload);
    }
    t.post(&answer, tool_call(json!("seven")));
    server.answer(&call, &text("First.")).expect(200);
    t.post(&answer, text("Second."));
    t.post(&answer, json!({"content": 1}));
    t.assert_snapshot("admin_pending_errors");
}
