//! Independent answers to one request.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::support::{Server, Setup, StandIn, chat, wait_until};

fn with_samples(stand_in: &StandIn, samples: u32) -> Server {
    let server = Setup::new()
        .answerer(stand_in)
        .env("SEMULA_ANSWERER_CONCURRENCY", "4")
        .start();
    server.configure(json!({"answerer": true, "samples": samples}));
    server
}

fn ask_in_turn(server: &Server, times: usize) -> Vec<String> {
    (0..times)
        .map(|_| server.ask("roll a die").content().to_owned())
        .collect()
}

fn new_run(server: &Server) {
    server
        .post("/api/v1/projects/default/runs", &Value::Null)
        .expect(200);
}

fn choices(server: &Server, n: u32) -> Vec<String> {
    let mut request = chat("roll a die");
    request["n"] = n.into();
    let reply = server.call(&request).expect(200);
    reply["choices"]
        .as_array()
        .unwrap()
        .iter()
        .map(|choice| choice["message"]["content"].as_str().unwrap().into())
        .collect()
}

#[test]
fn each_sample_has_its_own_process_and_the_next_run_replays_the_same_set() {
    let stand_in = StandIn::unique();
    let server = with_samples(&stand_in, 3);
    let first = ask_in_turn(&server, 4);
    let answers: Vec<_> = stand_in
        .pids()
        .iter()
        .map(|pid| format!("answer {pid}"))
        .collect();
    assert_eq!(first, [0, 1, 2, 0].map(|sample| answers[sample].clone()));
    new_run(&server);
    assert_eq!((ask_in_turn(&server, 4), stand_in.runs()), (first, 3));
}

#[test]
fn calls_at_the_same_time_get_different_samples() {
    let stand_in = StandIn::gated();
    let server = with_samples(&stand_in, 3);
    let calls: Vec<_> = (0..6)
        .map(|_| server.ask_in_background("roll a die"))
        .collect();
    server.wait_until_held(6);
    stand_in.open_gate();
    let mut answers: Vec<_> = calls
        .into_iter()
        .map(|call| call.join().unwrap().content().to_owned())
        .collect();
    let mut each_twice: Vec<_> = stand_in
        .pids()
        .iter()
        .cycle()
        .take(6)
        .map(|pid| format!("answer {pid}"))
        .collect();
    answers.sort();
    each_twice.sort();
    assert_eq!((answers, stand_in.runs()), (each_twice, 3));
}

#[test]
fn raising_samples_records_only_the_new_ones() {
    let stand_in = StandIn::unique();
    let server = with_samples(&stand_in, 2);
    let before = ask_in_turn(&server, 6);
    server.configure(json!({"samples": 3}));
    let after = ask_in_turn(&server, 3);
    assert_eq!(
        after,
        [
            format!("answer {}", stand_in.pids()[2]),
            before[0].clone(),
            before[1].clone()
        ]
    );
    assert_eq!(stand_in.runs(), 3);
}

#[test]
fn the_retry_of_an_abandoned_call_starts_nothing() {
    let stand_in = StandIn::gated();
    let server = with_samples(&stand_in, 3);
    let abandoned = server.open_call(&chat("roll a die"));
    stand_in.wait_for_runs(1);
    drop(abandoned);
    wait_until("the hang-up", || {
        server.metric("semula_calls_total{outcome=\"abandoned\"}") == 1.0
    });
    let retry = server.ask_in_background("roll a die");
    server.wait_until_held(1);
    assert_eq!(server.pending().len(), 1);
    stand_in.open_gate();
    assert_eq!(
        (retry.join().unwrap().content(), stand_in.runs()),
        (&*format!("answer {}", stand_in.pids()[0]), 1)
    );
}

#[test]
fn n_takes_different_samples_and_each_counts_as_a_miss() {
    let stand_in = StandIn::unique();
    let server = with_samples(&stand_in, 1);
    server.configure(json!({"max_misses": 4}));
    let three = choices(&server, 3);
    assert_eq!(three.iter().collect::<BTreeSet<_>>().len(), 3);
    assert_eq!(
        (choices(&server, 3), choices(&server, 1)),
        (three.clone(), three[..1].to_vec())
    );

    let mut five = chat("roll a die");
    five["n"] = 5.into();
    server.call(&five).refused(424, "semula_miss_ceiling");
    assert_eq!((server.pending().len(), stand_in.runs()), (0, 3));
    assert_eq!(choices(&server, 4)[..3], three);
}

#[test]
fn a_sample_that_failed_leaves_a_gap_and_the_others_keep_their_numbers() {
    let stand_in = StandIn::new("if mkdir \"$NOTES/first\"; then exit 1; fi; echo \"answer $$\"");
    let server = with_samples(&stand_in, 2);
    let stuck = server.ask_in_background("roll a die");
    let failed = server.wait_for_failure();
    let second = server.ask("roll a die").content().to_owned();
    let entry = &server.get("/api/v1/projects/default/entries").expect(200)["entries"][0];
    assert_eq!(entry["responses"][0]["sample"], 1);

    server
        .answer(&failed, &json!({"content": "By hand."}))
        .expect(200);
    assert_eq!(stuck.join().unwrap().content(), "By hand.");
    new_run(&server);
    assert_eq!(ask_in_turn(&server, 2), ["By hand.".into(), second]);
}

#[test]
fn a_missing_sample_is_a_miss_in_replay() {
    let server = Setup::new().start();
    server.add_entry(&chat("roll a die"), "4");
    server.configure(json!({"samples": 2}));
    assert_eq!(ask_in_turn(&server, 1), ["4"]);
    let miss = server.ask("roll a die").refused(424, "semula_no_match");
    assert!(
        miss["error"]["message"]
            .as_str()
            .unwrap()
            .contains("needs a sample"),
        "{miss}"
    );
}

#[test]
fn selection_follows_the_runs_counter_and_samples_overrides_it() {
    let server = Setup::new().start();
    let path = format!(
        "/api/v1/entries/{}",
        server.add_entry(&chat("roll a die"), "a")["id"]
            .as_str()
            .unwrap()
    );
    server
        .send(
            "PUT",
            &path,
            &json!({"version": 1, "add_response": {"content": "b"}}),
        )
        .expect(200);
    assert_eq!(ask_in_turn(&server, 2), ["a", "a"]);
    server
        .send("PUT", &path, &json!({"version": 2, "selection": "cycle"}))
        .expect(200);
    assert_eq!(ask_in_turn(&server, 3), ["a", "b", "a"]);
    server
        .send(
            "PUT",
            &path,
            &json!({"version": 3, "selection": "sequence"}),
        )
        .expect(200);
    new_run(&server);
    assert_eq!(ask_in_turn(&server, 3), ["a", "b", "b"]);
    server.configure(json!({"samples": 2}));
    new_run(&server);
    assert_eq!(ask_in_turn(&server, 3), ["a", "b", "a"]);
}
