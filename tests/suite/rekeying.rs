//! The matching settings, what changing them does to stored entries, and how a miss is explained.

use serde_json::{Value, json};

use crate::support::{Client, Setup, StandIn, chat, id};

fn test_match(client: &Client, body: Value) -> Value {
    client
        .post("/api/v1/projects/default/test-match", &body)
        .expect(200)
}

fn with(mut request: Value, name: &str, value: Value) -> Value {
    request[name] = value;
    request
}

#[test]
fn each_tolerance_applies_to_entries_that_were_stored_before_it() {
    let server = Setup::new().start();
    let after = |system: &str| {
        with(
            chat(""),
            "messages",
            json!([{"role": "system", "content": system}, {"role": "user", "content": "go"}]),
        )
    };
    let uuids = [
        "id 3f2b8c1e-5d4a-4e6f-9a7b-1c2d3e4f5a6b",
        "id 9e8d7c6b-5a4f-4321-8765-0fedcba98765",
    ];
    for (setting, value, stored, sent) in [
        (
            "scrub",
            json!(["timestamps"]),
            chat("at 2027-01-05T09:00:00Z"),
            chat("at 2028-11-30T23:59:01Z"),
        ),
        ("scrub", json!(["uuids"]), chat(uuids[0]), chat(uuids[1])),
        (
            "scrub",
            json!(["paths"]),
            chat("read /tmp/run-1/out.txt"),
            chat("read /tmp/run-2/out.txt"),
        ),
        (
            "scrub",
            json!(["whitespace"]),
            chat("two words"),
            chat("two \n  words"),
        ),
        (
            "scrub_patterns",
            json!(["order \\d+"]),
            chat("order 7"),
            chat("order 1234"),
        ),
        ("tail_n", json!(1), after("be brief"), after("be kind")),
        (
            "include_params",
            json!([]),
            chat("any model"),
            with(chat("any model"), "model", json!("other")),
        ),
        (
            "redact_patterns",
            json!(["user-\\d+"]),
            chat("for user-1"),
            chat("for user-2"),
        ),
    ] {
        let answer = format!("{setting} {value}");
        server.add_entry(&stored, &answer);
        server.call(&sent).refused(424, "semula_no_match");
        server.configure(json!({setting: value}));
        assert_eq!(
            [server.call(&sent).content(), server.call(&stored).content()],
            [&answer; 2]
        );
        server.configure(json!({setting: null}));
        server.call(&sent).refused(424, "semula_no_match");
        assert_eq!(server.call(&stored).content(), answer);
    }
}

#[test]
fn a_parameter_counts_once_it_is_included() {
    let server = Setup::new().start();
    let at = |temperature: f64| with(chat("q"), "temperature", json!(temperature));
    server.add_entry(&at(0.2), "a");
    server.call(&at(0.9)).expect(200);
    server.configure(json!({"include_params": ["model", "temperature"]}));
    server.call(&at(0.2)).expect(200);
    assert_eq!(
        server.call(&at(0.9)).refused(424, "semula_no_match")["nearest"]["differs_at"],
        "params.temperature"
    );
}

#[test]
fn entries_that_come_to_share_a_key_are_both_kept_and_the_older_serves() {
    let server = Setup::new().start();
    let older = server.add_entry(&chat("order 1"), "older");
    server.add_entry(&chat("order 2"), "newer");
    assert_eq!(server.ask("order 2").content(), "newer");

    assert_eq!(
        server.configure(json!({"scrub_patterns": ["\\d+"]}))["entries"],
        2
    );
    assert_eq!(server.ask("order 2").content(), "older");
    server.configure(json!({"scrub_patterns": null}));
    assert_eq!(
        [
            server.ask("order 1").content(),
            server.ask("order 2").content()
        ],
        ["older", "newer"]
    );

    server.configure(json!({"scrub_patterns": ["\\d+"]}));
    assert_eq!(server.ask("order 3").content(), "older");
    server
        .send(
            "DELETE",
            &format!("/api/v1/entries/{}?version=1", id(&older)),
            &Value::Null,
        )
        .expect(200);
    assert_eq!(server.ask("order 3").content(), "newer");
}

#[test]
fn held_calls_are_rekeyed_too() {
    let server = Setup::recording().start();
    server.add_entry(&chat("order 1"), "stored");
    let held = ["order 2", "parcel 1", "parcel 2"].map(|prompt| server.ask_in_background(prompt));
    server.wait_for_pending(3);
    server.configure(json!({"scrub_patterns": ["\\d+"]}));
    server
        .answer(
            &server.wait_for_pending(2)[0],
            &json!({"content": "shared"}),
        )
        .expect(200);
    assert_eq!(
        held.map(|call| call.join().unwrap().content().to_owned()),
        ["stored", "shared", "shared"]
    );
}

#[test]
fn a_bad_setting_is_named_and_the_rest_of_its_request_is_not_applied() {
    let server = Setup::new().start();
    let before = server.get("/api/v1/projects/default").expect(200);
    for (name, value) in [
        ("scrub", json!(["dates"])),
        ("scrub", json!("uuids")),
        ("scrub_patterns", json!(["fine", "("])),
        ("redact_patterns", json!(["[a"])),
        ("tail_n", json!(0)),
        ("samples", json!(129)),
        ("max_misses", json!(-1)),
        ("mode", json!("strict")),
        ("record_timeout", json!(0)),
        ("max_mises", json!(5)),
    ] {
        let refusal = server
            .patch_settings("default", json!({"fail_fast": true, name: value}))
            .refused(422, "invalid_settings");
        assert!(
            refusal["error"]["param"]
                .as_str()
                .unwrap()
                .starts_with(&format!("settings.{name}")),
            "{refusal}"
        );
    }
    assert_eq!(server.get("/api/v1/projects/default").expect(200), before);
}

#[test]
fn a_miss_names_the_nearest_entry_and_where_it_first_differs() {
    let server = Setup::new().start();
    assert_eq!(
        server.ask("q").refused(424, "semula_no_match")["nearest"],
        Value::Null
    );
    let template =
        "You are a careful support agent. Read the ticket and say what to do. ".repeat(20);
    let ticket = |n: u32, ending: &str| {
        format!(
            "{template}Ticket {} about parcel {} {ending}",
            n * 7919,
            n * 104_729
        )
    };
    let entries: Vec<_> = (0..60)
        .map(|n| server.add_entry(&chat(&ticket(n, "is late")), "a"))
        .collect();

    let sent = ticket(41, "is lost");
    let miss = server.ask(&sent).refused(424, "semula_no_match");
    let nearest = &miss["nearest"];
    assert_eq!(nearest["entry_id"], entries[41]["id"]);
    assert_eq!(
        nearest["differs_at"],
        format!("messages[0].content, character {}", sent.len() - 2)
    );
    assert!(
        (0.9..1.0).contains(&nearest["score"].as_f64().unwrap()),
        "{nearest}"
    );
    assert!(
        miss["error"]["message"]
            .as_str()
            .unwrap()
            .contains(id(&entries[41]))
    );
    assert_eq!(
        &test_match(&server, json!({"request": chat(&sent)}))["nearest"],
        nearest
    );
}

#[test]
fn test_match_says_what_a_call_would_get_and_changes_nothing() {
    let server = Setup::new().start();
    let entry = server.add_entry(&chat("Where is order 7?"), "a");
    let hit = json!({"matched": true, "entry_id": entry["id"], "nearest": null, "would": "replay"});
    assert_eq!(
        test_match(&server, json!({"request": chat("Where is order 7?")})),
        hit
    );
    assert_eq!(
        test_match(&server, json!({"prompt": "Where is order 7?"})),
        hit
    );
    let other_model = test_match(
        &server,
        json!({"prompt": "Where is order 7?", "model": "other"}),
    );
    assert_eq!(
        [&other_model["would"], &other_model["nearest"]["differs_at"]],
        ["miss", "params.model"]
    );
    server.configure(json!({"mode": "record"}));
    assert_eq!(
        test_match(&server, json!({"prompt": "new"}))["would"],
        "park"
    );

    assert_eq!(
        server
            .get(&format!("/api/v1/entries/{}", id(&entry)))
            .expect(200)["hit_count"],
        0
    );
    assert_eq!(
        (
            server.pending().len(),
            &server.get("/api/v1/log").expect(200)["calls"]
        ),
        (0, &json!([]))
    );
}

#[test]
fn test_match_foresees_a_spent_ceiling_and_a_full_queue() {
    let server = Setup::recording()
        .env("SEMULA_QUOTA_PARKED_PER_PROJECT", "2")
        .start();
    let would =
        |prompt: &str| test_match(&server, json!({"request": chat(prompt)}))["would"].take();
    server.configure(json!({"max_misses": 1}));
    server.park(&chat("first"));
    assert_eq!([would("first"), would("second")], ["park", "miss"]);
    server.ask("second").refused(424, "semula_miss_ceiling");

    server.configure(json!({"max_misses": null}));
    assert_eq!(would("second"), "park");
    server.park(&chat("second"));
    assert_eq!([would("second"), would("third")], ["park", "miss"]);
    server.ask("third").refused(429, "too_many_parked");
}

#[test]
fn test_match_foresees_a_missing_sample() {
    let server = Setup::new().start();
    server.add_entry(&chat("q"), "a");
    let two = test_match(&server, json!({"request": with(chat("q"), "n", json!(2))}));
    assert_eq!(
        [&two["matched"], &two["would"]],
        [&json!(true), &json!("miss")]
    );

    server.configure(json!({"samples": 2}));
    assert_eq!(
        test_match(&server, json!({"prompt": "q"}))["would"],
        "replay"
    );
    assert_eq!(server.ask("q").content(), "a");
    let said = server.cli(&["test-match", "q"]).exits(0).stdout;
    assert!(
        said.starts_with("A miss: the call would be refused.") && said.contains("lacks a sample"),
        "{said}"
    );
    server.ask("q").refused(424, "semula_no_match");
}

#[test]
fn a_miss_says_how_to_record_unless_replay_was_chosen() {
    let said = |client: &Client| {
        client.ask("q").refused(424, "semula_no_match")["error"]["message"]
            .as_str()
            .unwrap()
            .to_owned()
    };
    assert!(said(&Setup::new().start()).ends_with("semula mode record --project default"));

    let stand_in = StandIn::unique();
    let server = Setup::new().answerer(&stand_in).start();
    assert!(said(&server).ends_with(
        r#"semula project settings default --set '{"answerer": true, "max_misses": 200}'"#
    ));
    assert!(!said(&server.with_role("replay", None)).contains("semula "));
    server.configure(json!({"mode": "replay"}));
    assert!(!said(&server).contains("semula "));
}

#[test]
fn a_new_pattern_also_hides_the_preview_of_an_answered_call() {
    let server = Setup::recording().start();
    let pending = server.park(&chat("card 4111"));
    server
        .answer(&pending, &json!({"content": "Paid."}))
        .expect(200);
    server.configure(json!({"redact_patterns": ["4111"]}));
    assert_eq!(
        server.get("/api/v1/pending?status=all").expect(200)["pending"][0]["last_message"],
        "card [REDACTED]"
    );
}
