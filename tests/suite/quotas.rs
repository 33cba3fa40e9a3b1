//! Ceilings on spending, and quotas on what a project may store.

use serde_json::{Value, json};

use crate::support::{Setup, StandIn, chat, id, wait_until, with};

#[test]
fn a_burst_of_200_calls_under_max_misses_5_starts_exactly_five() {
    let stand_in = StandIn::gated();
    let server = Setup::new()
        .answerer(&stand_in)
        .env("SEMULA_ANSWERER_CONCURRENCY", "32")
        .start();
    server.configure(json!({"answerer": true, "max_misses": 5}));

    let calls: Vec<_> = (0..200)
        .map(|n| server.ask_in_background(&format!("question {n}")))
        .collect();
    wait_until("195 refusals", || {
        calls.iter().filter(|call| call.is_finished()).count() >= 195
    });
    stand_in.open_gate();
    let (answered, refused): (Vec<_>, Vec<_>) = calls
        .into_iter()
        .map(|call| call.join().unwrap())
        .partition(|reply| reply.status == 200);
    assert_eq!((answered.len(), stand_in.runs()), (5, 5));
    refused
        .into_iter()
        .for_each(|reply| drop(reply.refused(424, "semula_miss_ceiling")));

    assert_eq!(
        server
            .ask(&stand_in.prompts()[0])
            .header("x-semula-outcome"),
        "hit"
    );
    server
        .post("/api/v1/projects/default/runs", &Value::Null)
        .expect(200);
    assert_eq!(
        server.ask("in a new run").header("x-semula-outcome"),
        "recorded"
    );
}

#[test]
fn no_run_starts_for_an_answer_that_cannot_be_kept_and_none_is_repeated() {
    for (quota, limit, runs) in [
        ("SEMULA_QUOTA_ENTRIES", "1", 0),
        ("SEMULA_QUOTA_BYTES", "1350", 0),
        // Only the run can show that its answer is too long.
        ("SEMULA_QUOTA_BYTES", "2000", 1),
    ] {
        let stand_in = StandIn::new("head -c 1000 /dev/zero | tr '\\0' x");
        let server = Setup::new().answerer(&stand_in).env(quota, limit).start();
        server.configure(json!({"answerer": true, "fail_fast": true}));
        let first = server.add_entry(&chat("first"), &"y".repeat(1000));

        let refusal = server.ask("second").refused(424, "semula_answerer_failed");
        assert!(refusal.to_string().contains("quota"), "{refusal}");
        let call = server.wait_for_failure();
        assert_eq!(
            call["answerer"],
            json!({"state": "failed", "attempts": runs, "reason": "refused", "status": null})
        );
        let by_hand = json!({"content": "z".repeat(1000)});
        server
            .answer(&call, &by_hand)
            .refused(403, "quota_exceeded");
        assert_eq!(
            server.get("/api/v1/projects/default").expect(200)["entries"],
            1
        );

        server
            .send(
                "DELETE",
                &format!("/api/v1/entries/{}?version=1", id(&first)),
                &Value::Null,
            )
            .expect(200);
        server.cli(&["retry", "--all"]).exits(0);
        server.ask("second").expect(200);
        assert_eq!(stand_in.runs(), runs + 1);
    }
}

#[test]
fn a_burst_pays_only_for_the_entries_that_a_quota_has_room_for_and_samples_still_fit() {
    let stand_in = StandIn::unique();
    let setup = Setup::new().env("SEMULA_ANSWERER_CONCURRENCY", "16");
    let server = setup
        .answerer(&stand_in)
        .env("SEMULA_QUOTA_ENTRIES", "3")
        .start();
    server.configure(json!({"answerer": true, "fail_fast": true}));
    let calls: Vec<_> = (0..40)
        .map(|n| server.ask_in_background(&format!("question {n}")))
        .collect();
    let replies = calls.into_iter().map(|call| call.join().unwrap());
    let answered = replies.filter(|reply| reply.status == 200).count();
    assert_eq!((answered, stand_in.runs()), (3, 3));
    assert_eq!(
        server.metric(r#"semula_runs_total{reason="refused"}"#),
        37.0
    );

    let twice = with(chat(&stand_in.prompts()[0]), json!({"n": 2}));
    server.call(&twice).expect(200);
}

#[test]
fn storage_quotas_are_per_project_and_cover_edits() {
    let server = Setup::new()
        .env("SEMULA_QUOTA_ENTRIES", "1")
        .env("SEMULA_QUOTA_BYTES", "2000")
        .start();
    server.create_project("other");
    let entry = format!("/api/v1/entries/{}", id(&server.add_entry(&chat("q"), "a")));
    let second = json!({"request": chat("r"), "response": {"content": "b"}});
    server
        .post("/api/v1/projects/default/entries", &second)
        .refused(403, "quota_exceeded");
    server
        .post("/api/v1/projects/other/entries", &second)
        .expect(201);

    for field in ["response", "add_response"] {
        server
            .send(
                "PUT",
                &entry,
                &json!({"version": 1, field: {"content": "x".repeat(2000)}}),
            )
            .refused(403, "quota_exceeded");
    }
    assert_eq!(server.ask("q").content(), "a");
}

#[test]
fn a_hosted_project_parks_fifty_calls_and_takes_bodies_of_a_megabyte() {
    let server = Setup::recording().hosted().start();
    let calls: Vec<_> = (0..50)
        .map(|n| server.open_call(&chat(&format!("call {n}"))))
        .collect();
    let oldest = &server.wait_for_pending(calls.len())[0];
    server.ask("one more").refused(429, "too_many_parked");

    let huge = "x".repeat(1_100_000);
    server.ask(&huge).refused(413, "request_too_large");
    server
        .answer(oldest, &json!({"content": huge}))
        .refused(413, "request_too_large");
    server
        .answer(oldest, &json!({"content": "x".repeat(900_000)}))
        .expect(200);
    assert_eq!(server.park(&chat("one more"))["last_message"], "one more");
}
