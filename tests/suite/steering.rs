//! Retrying and dropping parked calls.

use std::fs;

use serde_json::{Value, json};

use crate::support::{Client, Reply, Server, Setup, StandIn, chat, column, id, wait_until, with};

fn retry(client: &Client, call: &Value) -> Reply {
    client.post(&format!("/api/v1/pending/{}/retry", id(call)), &Value::Null)
}

fn drop_call(client: &Client, call: &Value) -> Reply {
    let path = format!("/api/v1/pending/{}", id(call));
    client.send("DELETE", &path, &Value::Null)
}

/// Its answerer fails until the gate is opened, and has failed on these prompts.
fn with_failed(prompts: &[&str]) -> (Server, StandIn) {
    let stand_in = StandIn::broken();
    let server = Setup::new().answerer(&stand_in).start();
    server.configure(json!({"answerer": true, "fail_fast": true}));
    for prompt in prompts {
        server.ask(prompt).refused(424, "semula_answerer_failed");
    }
    (server, stand_in)
}

#[test]
fn a_retry_is_one_more_run_and_is_audited() {
    let (server, stand_in) = with_failed(&["a", "b"]);
    let call = &server.pending()[0];
    assert_eq!(
        retry(&server, call).expect(200),
        json!({"id": id(call), "project": "default", "ended_pause": false, "paused": false, "answerer_on": true})
    );
    stand_in.wait_for_runs(3);
    server.ask("a").refused(424, "semula_answerer_failed");

    stand_in.open_gate();
    retry(&server, call).expect(200);
    assert_eq!(server.ask("a").content(), "Fine.");
    server.ask("b").refused(424, "semula_answerer_failed");
    assert_eq!(stand_in.prompts(), ["a", "b", "a", "a"]);
    retry(&server, call).refused(409, "already_answered");
    let events = server.events("action=pending.retry");
    assert_eq!(column(&events, "target"), json!([id(call), id(call)]));
}

#[test]
fn retrying_a_running_call_starts_nothing() {
    let stand_in = StandIn::gated();
    let server = Setup::new().answerer(&stand_in).start_answering();
    let held = server.ask_in_background("a");
    stand_in.wait_for_runs(1);
    retry(&server, &server.pending()[0]).expect(200);
    server.park(&chat("b"));
    stand_in.wait_for_runs(2);
    stand_in.open_gate();
    held.join().unwrap().expect(200);
    assert_eq!(stand_in.prompts(), ["a", "b"]);
}

#[test]
fn a_retry_gets_no_new_call_past_the_ceiling() {
    let (server, stand_in) = with_failed(&["a", "b"]);
    server.configure(json!({"max_misses": 1}));
    stand_in.open_gate();
    server.cli(&["retry", "--all"]).exits(0);
    let left = server.wait_for_pending(1);
    assert_eq!(left[0]["answerer"]["state"], "over_ceiling");
    assert_eq!(stand_in.runs(), 3);
}

#[test]
fn retrying_a_whole_queue_does_not_get_round_the_breaker() {
    let prompts: Vec<_> = (0..40).map(|number| format!("Question {number}")).collect();
    let (server, stand_in) = with_failed(&prompts.iter().map(|it| &**it).collect::<Vec<_>>());
    server.configure(json!({"max_failures": 1}));
    let calls = server.pending();
    let by_id: Vec<_> = calls.iter().map(id).collect();
    for chosen in [&["--all"][..], &by_id] {
        let before = stand_in.runs();
        server.cli(&[&["retry"], chosen].concat()).exits(0);
        assert_eq!(server.ask("Question 39").expect(424)["reason"], "paused");
        wait_until("the runs to end", || server.metric("semula_running") == 0.0);
        // Both slots may be taken before the first failure.
        assert!((1..=2).contains(&(stand_in.runs() - before)), "{chosen:?}");
    }
}

#[test]
fn a_dropped_calls_run_is_killed_and_its_callers_are_told() {
    let stand_in = StandIn::gated();
    let server = Setup::new().answerer(&stand_in).start_answering();
    let held = ["a", "a"].map(|prompt| server.ask_in_background(prompt));
    server.wait_until_held(2);
    stand_in.wait_for_runs(1);
    let call = &server.pending()[0];

    assert_eq!(
        drop_call(&server, call).expect(200),
        json!({"id": id(call), "deleted": true})
    );
    for held in held {
        let refusal = held.join().unwrap().refused(424, "semula_call_dropped");
        assert_eq!(refusal["pending_id"], call["id"]);
    }
    stand_in.wait_until_gone();
    drop_call(&server, call).refused(404, "pending_not_found");
    let events = server.events("action=pending.delete");
    assert_eq!(column(&events, "target"), json!([id(call)]));

    stand_in.open_gate();
    server.ask("a").expect(200);
    let answered = server.get("/api/v1/pending?status=all").expect(200);
    drop_call(&server, &answered["pending"][0]).refused(409, "already_answered");
    assert_eq!(server.ask("a").header("x-semula-outcome"), "hit");
}

#[test]
fn dropping_gives_back_no_miss() {
    let server = Setup::recording().start();
    server.configure(json!({"max_misses": 1}));
    drop_call(&server, &server.park(&chat("a"))).expect(200);
    server.ask("a").refused(424, "semula_miss_ceiling");
}

#[test]
fn the_other_samples_of_a_call_keep_its_request() {
    let server = Setup::recording().start();
    let _socket = server.open_call(&with(chat("Three ways"), json!({"n": 3})));
    let calls = server.wait_for_pending(3);
    drop_call(&server, &calls[0]).expect(200);
    let answer = json!({"content": "One."});
    server.answer(&calls[2], &answer).expect(200);
    server.configure(json!({"scrub": ["uuids"]}));
    let left = server.get(&format!("/api/v1/pending/{}", id(&calls[1])));
    assert!(
        left.expect(200)["request"]
            .to_string()
            .contains("Three ways")
    );
    server.answer(&calls[1], &answer).expect(200);
    let project = server.get("/api/v1/projects/default").expect(200);
    assert_eq!([&project["entries"], &project["pending"]], [1, 0]);
}

#[test]
fn the_commands_take_several_calls_and_go_on_past_a_missing_one() {
    let (server, stand_in) = with_failed(&["a", "b", "c"]);
    server.create_project("other");
    let calls = server.pending();
    let ran = server.cli(&["drop", "nonsense", id(&calls[0])]).exits(3);
    assert_eq!(ran.stdout, format!("Dropped {}.\n", id(&calls[0])));
    assert!(
        ran.stderr
            .contains("nonsense: There is no such parked call")
    );

    let elsewhere = server.cli(&["drop", "--failed", "--project", "other"]);
    assert_eq!(elsewhere.exits(0).stdout, "No call has failed.\n");
    server.configure(json!({"answerer": false, "mode": "record"}));
    let told = server.cli(&["retry", id(&calls[1])]).exits(0).stdout;
    assert!(told.contains("once the answerer of project default is on"));
    let dropped = server.cli(&["drop", "--failed", "--json"]).exits(0).json();
    assert_eq!(column(&dropped["dropped"], "id"), json!([id(&calls[2])]));

    stand_in.open_gate();
    server.configure(json!({"answerer": true}));
    wait_until("the retry", || server.pending().is_empty());
    assert_eq!(stand_in.prompts(), ["a", "b", "c", "b"]);
    for wrong in [&["retry"][..], &["drop"], &["retry", "--all", "x"]] {
        server.cli(wrong).exits(2);
    }
}

#[test]
fn what_a_site_kept_from_admins_stays_kept() {
    for (raised, retried, dropped) in [
        ("start_run", 403, 200),
        ("retry_pending", 403, 200),
        ("delete_entry", 200, 403),
        ("drop_pending", 200, 403),
    ] {
        let setup = Setup::recording().env("SEMULA_POLICY", "site.toml");
        let policy = format!("[roles]\n{raised} = \"operator\"\n");
        fs::write(setup.dir().join("site.toml"), policy).unwrap();
        let server = setup.start();
        let (admin, call) = (server.with_role("admin", None), server.park(&chat("a")));
        retry(&admin, &call).expect(retried);
        drop_call(&admin, &call).expect(dropped);
    }
}
