//! Other workers' claims, and the answerer's.

use serde_json::{Value, json};

use crate::support::{Client, Setup, StandIn, chat, id};

fn claim(client: &Client, body: Value) -> Value {
    client.post("/api/v1/pending/claim", &body).expect(200)["pending"].take()
}

#[test]
fn workers_that_claim_at_once_each_get_a_call_of_their_own() {
    let server = Setup::recording().start();
    let parked: Vec<_> = (0..5)
        .map(|n| server.park(&chat(&format!("call {n}"))))
        .collect();
    let first = claim(&server, json!({"worker": "ada"}));
    assert_eq!(
        (id(&first), &first["claim"]["lease_seconds"]),
        (id(&parked[0]), &json!(300))
    );
    assert_eq!(
        (
            &first["request"]["messages"][0]["content"],
            &first["shape"]["skeleton"]
        ),
        (&json!("call 0"), &json!({"content": ""}))
    );
    assert_eq!(server.pending()[0]["claimed_by"], "ada");

    let workers: Vec<_> = (0..12)
        .map(|_| server.post_in_background("/api/v1/pending/claim", &json!({})))
        .collect();
    let claimed = workers
        .into_iter()
        .map(|worker| worker.join().unwrap().expect(200)["pending"].take());
    let mut ids: Vec<_> = claimed
        .filter(Value::is_object)
        .map(|call| id(&call).to_owned())
        .collect();
    ids.sort();
    assert_eq!(ids, parked[1..].iter().map(id).collect::<Vec<_>>());

    // A claim is advice: anyone may answer, but only once.
    server
        .with_role("record", None)
        .answer(&first, &json!({"content": "mine"}))
        .expect(200);
    server
        .answer(&first, &json!({"content": "ada's"}))
        .refused(409, "already_answered");
    assert_eq!(server.ask("call 0").content(), "mine");
}

#[test]
fn a_claim_can_wait_for_a_call_that_is_free() {
    let server = Setup::recording().start();
    server.park(&chat("taken"));
    claim(&server, json!({}));
    assert_eq!(claim(&server, json!({"wait": 0.05})), Value::Null);

    let setup = server.setup.clone();
    let waiting = std::thread::spawn(move || setup.run(&["claim", "--wait", "120", "--json"]));
    server.park(&chat("new"));
    assert_eq!(
        waiting.join().unwrap().exits(0).json()["pending"]["last_message"],
        "new"
    );
}

#[test]
fn the_answerer_skips_a_claimed_call() {
    let stand_in = StandIn::unique();
    let server = Setup::recording()
        .answerer(&stand_in)
        .env("SEMULA_ANSWERER_CONCURRENCY", "1")
        .start();
    server.park(&chat("claimed"));
    claim(&server, json!({"worker": "ada", "lease_seconds": 3600}));
    server.configure(json!({"answerer": true}));

    // It goes oldest first, so it has passed the claimed call by.
    server.ask("free").expect(200);
    assert_eq!(stand_in.prompts(), ["free"]);
    assert_eq!(server.pending()[0]["claimed_by"], "ada");
}

#[test]
fn a_lapsed_claim_frees_the_call_for_another_worker_and_for_the_answerer() {
    let stand_in = StandIn::unique();
    let server = Setup::recording().answerer(&stand_in).start();
    let held = server.ask_in_background("left");
    server.wait_for_pending(1);
    claim(&server, json!({"worker": "ada", "lease_seconds": 1}));
    let second = claim(
        &server,
        json!({"worker": "bob", "lease_seconds": 1, "wait": 60}),
    );
    assert_eq!(second["claim"]["worker"], "bob");

    server.configure(json!({"answerer": true}));
    assert_eq!(
        held.join().unwrap().content(),
        format!("answer {}", stand_in.pids()[0])
    );
}

#[test]
fn a_worker_gets_a_call_only_once_the_answerer_has_let_go() {
    let stand_in = StandIn::new("gate; exit 1");
    let server = Setup::new().answerer(&stand_in).start_answering();
    let call = server.park(&chat("q"));
    stand_in.wait_for_runs(1);
    assert_eq!(claim(&server, json!({})), Value::Null);
    assert_eq!(server.pending()[0]["claimed_by"], "answerer");

    stand_in.open_gate();
    server.wait_for_failure();
    assert_eq!(id(&claim(&server, json!({}))), id(&call));
}

#[test]
fn a_bad_claim_names_its_field_and_holds_nothing() {
    let server = Setup::recording().start();
    server.park(&chat("q"));
    for (field, value) in [
        ("lease_seconds", json!(0)),
        ("lease_seconds", json!("60")),
        ("worker", json!("answerer")),
        ("lease", json!(5)),
    ] {
        let refusal = server
            .post("/api/v1/pending/claim", &json!({field: value}))
            .refused(400, "invalid_request");
        assert_eq!(refusal["error"]["param"], field);
    }
    assert_eq!(server.pending()[0]["claimed_by"], Value::Null);
}
