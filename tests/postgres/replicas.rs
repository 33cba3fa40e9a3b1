//! One queue, shared.

use std::collections::HashSet;

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::support::{Provider, Server, Setup, StandIn, chat, id, wait_until};

fn shared() -> Setup {
    let setup = Setup::new();
    assert!(
        setup.var("SEMULA_DATABASE_URL").is_some(),
        "set SEMULA_TEST_POSTGRES, or run .ci/postgres"
    );
    setup.env("SEMULA_API_KEY", "the-operator-key-of-the-fleet")
}

/// Starts them all at once, on a database that may be empty.
fn fleet(setup: &Setup, size: usize) -> Vec<Server> {
    let starting: Vec<_> = (0..size)
        .map(|_| setup.replica())
        .map(|it| std::thread::spawn(move || it.start()))
        .collect();
    starting
        .into_iter()
        .map(|server| server.join().unwrap())
        .collect()
}

fn configure(fleet: &[Server], settings: Value) {
    fleet[0].configure(settings);
    let mode = fleet[0].get("/api/v1/mode").json;
    wait_until("all replicas to hear", || {
        fleet
            .iter()
            .all(|server| server.get("/api/v1/mode").json == mode)
    });
}

#[test]
fn replicas_that_start_together_share_the_work_and_each_call_runs_once() {
    let stand_in = StandIn::gated();
    let fleet = fleet(&shared().answerer(&stand_in), 3);
    configure(&fleet, json!({"answerer": true}));
    let calls: Vec<_> = (0..60)
        .map(|call| fleet[call % 2].ask_in_background(&format!("Question {}", call / 2)))
        .collect();
    stand_in.wait_for_runs(6);
    assert!(
        fleet
            .iter()
            .all(|server| server.metric("semula_running") == 2.0)
    );
    stand_in.open_gate();
    let answers: Vec<_> = calls
        .into_iter()
        .map(|call| call.join().unwrap().content().to_owned())
        .collect();
    assert!(
        answers
            .chunks(2)
            .all(|same_question| same_question[0] == same_question[1])
    );
    assert_eq!(
        (
            answers.iter().collect::<HashSet<_>>().len(),
            stand_in.runs()
        ),
        (30, 30)
    );
}

#[test]
fn replicas_share_the_upstreams_budget_and_its_vectors() {
    let provider = Provider::working();
    let fleet = fleet(&shared().upstream(&provider), 3);
    configure(
        &fleet,
        json!({"record_through": true, "upstream_max_calls": 8}),
    );
    let batch = json!({"model": "e", "input": ["a", "bb"]});
    let callers = fleet
        .iter()
        .map(|it| it.post_in_background("/v1/embeddings", &batch));
    let callers: Vec<_> = callers.collect();
    let replies = callers.into_iter().map(|it| it.join().unwrap().expect(200));
    assert_eq!(
        (replies.collect::<HashSet<_>>().len(), provider.calls()),
        (1, 1)
    );

    let burst: Vec<_> = (0..60)
        .map(|n| fleet[n % 3].ask_in_background(&n.to_string()))
        .collect();
    let replies = burst.into_iter().map(|caller| caller.join().unwrap());
    let refused = replies.filter(|reply| reply.status != 200);
    let refused = refused.map(|reply| reply.refused(424, "semula_upstream_budget"));
    assert_eq!(
        (refused.collect::<Vec<_>>().len(), provider.calls()),
        (53, 8)
    );
}

#[test]
fn a_call_held_on_one_replica_is_released_by_an_answer_on_another() {
    let fleet = fleet(&shared().env("SEMULA_MODE", "record"), 2);
    let held = fleet[0].ask_in_background("hello");
    let pending = &fleet[1].get("/api/v1/pending?wait=60").expect(200)["pending"][0];
    fleet[1]
        .answer(pending, &json!({"content": "Hi."}))
        .expect(200);
    assert_eq!(held.join().unwrap().content(), "Hi.");
}

#[test]
fn the_breaker_a_retry_and_the_ledger_are_exact_across_replicas() {
    let stand_in = StandIn::broken();
    let fleet = fleet(&shared().answerer(&stand_in), 3);
    configure(
        &fleet,
        json!({"answerer": true, "fail_fast": true, "max_failures": 8}),
    );
    let calls: Vec<_> = (0..60)
        .map(|call| fleet[call % 3].ask_in_background(&format!("Question {call}")))
        .collect();
    for call in calls {
        call.join().unwrap().refused(424, "semula_answerer_failed");
    }
    assert_eq!(stand_in.runs(), 8);

    stand_in.open_gate();
    fleet[1].cli(&["retry", "--all"]).exits(0);
    fleet[2].wait_for_pending(0);
    let spend = &fleet[0].get("/api/v1/spend").expect(200)["projects"][0];
    assert_eq!(
        [&spend["calls"], &spend["runs"], &spend["failures"]],
        [60, 68, 8]
    );
    assert_eq!(stand_in.runs(), 68);
}

#[test]
fn a_drop_on_one_replica_kills_the_run_and_releases_the_caller_on_others() {
    let stand_in = StandIn::gated();
    let setup = shared();
    let mut fleet = fleet(&setup, 2);
    fleet.insert(0, setup.replica().answerer(&stand_in).start());
    configure(&fleet, json!({"answerer": true}));
    let held = fleet[1].ask_in_background("hello");
    stand_in.wait_for_runs(1);
    fleet[2].cli(&["drop", id(&fleet[2].pending()[0])]).exits(0);
    held.join().unwrap().refused(424, "semula_call_dropped");
    stand_in.wait_until_gone();
}

#[test]
fn the_audit_cursor_skips_nothing_that_any_replica_writes() {
    let fleet = fleet(&shared(), 3);
    let mut read = Vec::<Value>::new();
    std::thread::scope(|scope| {
        for (at, server) in fleet.iter().enumerate() {
            scope.spawn(move || (0..40).for_each(|n| server.create_project(&format!("p{at}-{n}"))));
        }
        wait_until("three starts and 120 projects", || {
            let after = read.last().map_or("0", id);
            let page = fleet[read.len() % 3].events(&format!("after_id={after}"));
            read.extend(page.as_array().unwrap().clone());
            read.len() >= 123
        });
    });
    read.reverse();
    assert_eq!(fleet[0].events("limit=1000"), json!(read));
}

#[test]
fn polling_finds_a_change_that_no_notification_announced() {
    let setup = shared();
    let server = setup.start();
    server.add_entry(&chat("hello"), "Hi.");
    server.ask("hello").expect(200);
    setup.sql(r#"DELETE FROM entries; INSERT INTO changes SELECT COALESCE(MAX(seq), 0) + 1, 0, '[{"project":"default"}]' FROM changes"#);
    wait_until("the poll", || server.ask("hello").status == 424);
}

#[test]
fn a_failure_is_retried_only_by_a_replica_that_starts_later() {
    let stand_in = StandIn::new(
        "if grep -q doomed \"$INPUT\" && [ ! -e \"$NOTES/open\" ]; then exit 1; fi; echo Fine.",
    );
    let setup = shared().answerer(&stand_in);
    let fleet = fleet(&setup, 3);
    configure(&fleet, json!({"answerer": true, "fail_fast": true}));
    for (number, server) in fleet.iter().enumerate() {
        server.ask("doomed").refused(424, "semula_answerer_failed");
        server.ask(&format!("later {number}")).expect(200);
    }
    assert_eq!(stand_in.runs(), 4);
    stand_in.open_gate();
    let _newcomer = setup.replica().start();
    fleet[0].wait_for_pending(0);
    assert_eq!(
        (fleet[0].ask("doomed").content(), stand_in.runs()),
        ("Fine.", 5)
    );
}

#[test]
fn max_misses_is_exact_across_replicas() {
    let stand_in = StandIn::unique();
    let fleet = fleet(&shared().answerer(&stand_in), 3);
    configure(&fleet, json!({"answerer": true, "max_misses": 5}));
    let calls: Vec<_> = (0..90)
        .map(|call| fleet[call % 3].ask_in_background(&format!("Question {call}")))
        .collect();
    let (served, refused): (Vec<_>, Vec<_>) = calls
        .into_iter()
        .map(|call| call.join().unwrap())
        .partition(|reply| reply.status == 200);
    refused
        .into_iter()
        .for_each(|reply| drop(reply.refused(424, "semula_miss_ceiling")));
    assert_eq!((served.len(), stand_in.runs()), (5, 5));
}

#[test]
fn sample_counters_are_exact_across_replicas() {
    let stand_in = StandIn::unique();
    let fleet = fleet(&shared().answerer(&stand_in), 3);
    configure(&fleet, json!({"answerer": true, "samples": 12}));
    let run = || {
        fleet[0]
            .post("/api/v1/projects/default/runs", &Value::Null)
            .expect(200);
        let calls: Vec<_> = (0..12)
            .map(|call| fleet[call % 3].ask_in_background("roll a die"))
            .collect();
        calls
            .into_iter()
            .map(|call| call.join().unwrap().content().to_owned())
            .collect::<HashSet<_>>()
    };
    let recorded = run();
    assert_eq!((recorded.len(), run(), stand_in.runs()), (12, recorded, 12));
}

#[test]
fn an_edit_and_a_revocation_reach_the_other_replicas() {
    let fleet = fleet(&shared(), 2);
    let entry = fleet[0].add_entry(&chat("hello"), "Old.");
    let token = fleet[0]
        .post("/api/v1/tokens", &json!({"name": "app", "scope": "replay"}))
        .expect(201);
    let app = fleet[1].with_key(token["token"].as_str().unwrap());
    assert_eq!(app.ask("hello").content(), "Old.");

    let edit = json!({"version": 1, "response": {"content": "New."}});
    fleet[0]
        .send(
            "PUT",
            &format!("/api/v1/entries/{}", entry["id"].as_str().unwrap()),
            &edit,
        )
        .expect(200);
    wait_until("the edit", || app.ask("hello").content() == "New.");
    fleet[0]
        .post(
            &format!("/api/v1/tokens/{}/revoke", token["id"].as_str().unwrap()),
            &Value::Null,
        )
        .expect(200);
    wait_until("the revocation", || app.ask("hello").status == 401);
}

#[test]
fn the_call_of_a_killed_replica_is_taken_over_when_its_claim_lapses() {
    let stand_in = StandIn::gated();
    let setup = shared()
        .answerer(&stand_in)
        .env("SEMULA_ANSWERER_TIMEOUT", "10");
    let mut doomed = setup.start_answering();
    let _call = doomed.open_call(&chat("hello"));
    stand_in.wait_for_runs(1);
    let survivor = setup.replica().start();
    let held = survivor.ask_in_background("hello");
    doomed.stop_with(Signal::KILL);
    stand_in.wait_until_gone();
    let lapses: jiff::Timestamp = survivor.pending()[0]["claimed_until"]
        .as_str()
        .unwrap()
        .parse()
        .unwrap();
    stand_in.open_gate();
    let reply = held.join().unwrap();
    assert!(jiff::Timestamp::now() >= lapses);
    assert_eq!(
        (reply.content(), stand_in.runs()),
        (&*format!("answer {}", stand_in.pids()[1]), 2)
    );
}

#[test]
fn a_database_from_a_newer_release_is_refused_untouched() {
    let setup = shared();
    drop(setup.start());
    setup.sql("UPDATE meta SET value = value + 1 WHERE name = 'schema_version'");
    assert!(
        setup
            .run(&["serve"])
            .exits(1)
            .stderr
            .contains("newer release")
    );
    setup.sql("DO $$ BEGIN ASSERT (SELECT value FROM meta WHERE name = 'generation') = 1; END $$");
}

#[test]
fn a_scope_counts_across_replicas_and_each_keeps_the_misses_that_it_saw() {
    let stand_in = StandIn::unique();
    let fleet = fleet(&shared().answerer(&stand_in), 2);
    configure(&fleet, json!({"answerer": true, "samples": 3}));
    let roll = |at: usize, scope| fleet[at].in_scope(scope).ask("roll").content().to_owned();
    let (first, second) = (roll(0, "a"), roll(1, "a"));
    assert_ne!(first, second);
    assert_eq!([roll(1, "b"), roll(0, "b")], [first.clone(), second]);

    fleet[0].in_scope("a").call(&json!({})).expect(400);
    assert_eq!(fleet[1].reset_scope("a")["refused"], json!([]));
    assert_eq!((roll(0, "a"), stand_in.runs()), (first, 2));
    assert_eq!(fleet[0].reset_scope("a")["refused"][0]["calls"], 1);
}
