//! What a release stored opens in every later one.

use std::fs;

use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::bundles::{plant, tree};
use crate::source::root;
use crate::support::{Client, Eval, Server, Setup, StandIn, chat, id, with};

#[test]
fn a_released_migration_is_never_edited() {
    let digest = Sha256::digest(
        include_str!("../../src/store/migrations/0001_initial.sql").replace('\r', ""),
    );
    let hex: String = digest.iter().map(|byte| format!("{byte:02x}")).collect();
    assert_eq!(
        hex,
        "c81d87aa9b588fc46503647f799ecf0ddb815d802bad393ce4c9d9e394fa8cca"
    );
}

#[test]
fn a_database_of_release_0_1_opens_whole() {
    let setup = Setup::on_sqlite();
    fs::create_dir(setup.data_dir()).unwrap();
    setup.sql(include_str!("../fixtures/database-0.1.sql"));
    let server = setup.start();

    let app = server.with_key(&format!("smla_live_{}", "0".repeat(32)));
    assert_eq!(
        [app.ask("Hello").content(), app.ask("Hello").content()],
        ["Hello again.", "Hi there."]
    );
    let mut tracking = chat("Track order 7");
    tracking["tools"] = json!([{"type": "function", "function": {"name": "track", "parameters": {"type": "object"}}}]);
    let call = &app.call(&tracking).expect(200)["choices"][0]["message"]["tool_calls"][0];
    assert_eq!(
        (&call["id"], &call["function"]["arguments"]),
        (&json!("call_1"), &json!("{\"n\": 7}"))
    );

    let project = server.get("/api/v1/projects/shop").expect(200);
    assert_eq!(
        (&project["name"], &project["misses"]),
        (&json!("The shöp"), &json!(1))
    );
    assert_eq!(project["settings"]["redact_patterns"], json!(["card-\\d+"]));
    let pinned = &server
        .get("/api/v1/projects/shop/entries?pinned=true")
        .expect(200)["entries"][0];
    assert_eq!(
        (&pinned["version"], &pinned["hit_count"]),
        (&json!(2), &json!(3))
    );
    let history = server
        .get(&format!(
            "/api/v1/entries/{}/history",
            pinned["id"].as_str().unwrap()
        ))
        .expect(200);
    assert_eq!(history["revisions"].as_array().unwrap().len(), 2);
    assert_eq!(
        server.get("/api/v1/audit").expect(200)["events"][1]["action"],
        "token.create"
    );

    server
        .answer(&server.pending()[0], &json!({"content": "At last."}))
        .expect(200);
    assert_eq!(app.ask("Still parked").content(), "At last.");
}

/// The calls that release 0.1 answered from `keys-0.1`, and what it answered.
fn calls_of_0_1() -> Vec<Value> {
    include_str!("../fixtures/keys-0.1/calls.jsonl")
        .lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect()
}

fn with_database_of_0_1(setup: Setup) -> Server {
    fs::create_dir(setup.data_dir()).unwrap();
    setup.sql("CREATE TABLE meta (name TEXT PRIMARY KEY, value BIGINT NOT NULL)");
    setup.sql(include_str!("../../src/store/migrations/0001_initial.sql"));
    setup.sql(include_str!("../fixtures/keys-0.1/rows.sql"));
    setup.start()
}

/// Twice, since the second round comes from the cache.
fn assert_serves_as_0_1(client: &Client) {
    for call in [calls_of_0_1(), calls_of_0_1()].concat() {
        assert_eq!(client.call(&call["request"]).content(), call["content"]);
    }
    assert_eq!(
        client.ask("Review sk-learn-image-segmenter").content(),
        "Wrongly redacted."
    );
    // Only where 0.1 had no answer do the new rules apply.
    assert_eq!(
        client
            .ask("Connect to postgres://app:third-made-up-3@db.example.com/shop")
            .content(),
        "First password."
    );
    let mut reordered = calls_of_0_1()[5]["request"].take();
    reordered["tools"][0]["function"]["parameters"]["required"] = json!(["a", "b"]);
    assert_eq!(client.call(&reordered).content(), "Once.");
}

#[test]
fn the_entries_in_a_database_of_0_1_serve_the_same_calls_and_export_the_same_files() {
    let server = with_database_of_0_1(Setup::new());
    assert_serves_as_0_1(&server);
    let warmer = with(
        calls_of_0_1()[8]["request"].take(),
        json!({"temperature": 1}),
    );
    assert_eq!(
        server.call(&warmer).header("x-semula-differs"),
        "temperature"
    );

    let told = server
        .cli(&["export", "default", "--dir", "rec"])
        .exits(0)
        .stderr;
    assert!(
        tree(&server.setup.dir().join("rec"))
            == tree(&root().join("tests/fixtures/keys-0.1/bundle"))
    );
    for entry in server.get("/api/v1/projects/default/entries").expect(200)["entries"]
        .as_array()
        .unwrap()
    {
        assert_eq!(
            told.contains(id(entry)),
            entry["last_message"].as_str().unwrap().contains("made-up"),
            "{told}"
        );
    }

    // Keys are made again, each under its own version.
    server.configure(json!({"scrub": ["uuids"]}));
    assert_serves_as_0_1(&server);

    let parked = &server.pending()[0];
    let request = server
        .get(&format!("/api/v1/pending/{}", id(parked)))
        .expect(200)["request"]
        .take();
    let retry = server.post_in_background("/v1/chat/completions", &request);
    server.wait_until_held(1);
    server
        .answer(parked, &json!({"content": "At last."}))
        .expect(200);
    assert_eq!(retry.join().unwrap().content(), "At last.");
}

#[test]
fn an_entry_of_0_1_gains_samples_and_is_edited_and_replaced_on_its_own() {
    let stand_in = StandIn::unique();
    let server = with_database_of_0_1(Setup::new().answerer(&stand_in));
    server
        .answer(&server.pending()[0], &json!({"content": "At last."}))
        .expect(200);
    assert_serves_as_0_1(&server);
    server.configure(json!({"answerer": true}));
    let [first, second] = [1, 2].map(|number| calls_of_0_1()[number]["request"].take());
    let both = server
        .call(&with(second.clone(), json!({"n": 2})))
        .expect(200);
    assert_eq!(both["choices"][0]["message"]["content"], "Second password.");
    assert_eq!(
        stand_in.prompts(),
        ["Connect to postgres://app:[REDACTED]@db.example.com/shop"]
    );

    let entries = server.get("/api/v1/projects/default/entries").expect(200)["entries"].take();
    assert_eq!(
        [1, 2].map(|number| entries[number]["responses"].as_array().unwrap().len()),
        [1, 2]
    );
    let third = chat("Connect to postgres://app:third-made-up-3@db.example.com/shop");
    server.call(&third).expect(200);
    let edit = json!({"version": 1, "response": {"content": "Edited."}});
    server
        .send(
            "PUT",
            &format!("/api/v1/entries/{}", id(&entries[1])),
            &edit,
        )
        .expect(200);
    assert_eq!(
        [server.call(&first).content(), server.call(&third).content()],
        ["Edited."; 2]
    );

    server
        .send(
            "DELETE",
            &format!("/api/v1/entries/{}?version=1", id(&entries[0])),
            &Value::Null,
        )
        .expect(200);
    assert_ne!(
        server.ask("Review sk-learn-spam-classifier").content(),
        server.ask("Review sk-learn-image-segmenter").content()
    );
}

#[test]
fn a_bundle_of_0_1_serves_the_same_calls_also_once_it_is_semula_2() {
    let stand_in = StandIn::unique();
    let setup = Setup::new().answerer(&stand_in);
    let released = tree(&root().join("tests/fixtures/keys-0.1/bundle"));
    let dir = plant(setup.dir().join("rec"), &released);
    let eval = Eval::start(&setup, &["--recordings", "rec"]);
    assert_serves_as_0_1(&eval);
    assert!(tree(&dir) == released);
    let new = [
        "Deploy linuxapp-production-east",
        "Deploy linuxapp-production-west",
    ];
    let answers = new.map(|prompt| eval.ask(prompt).content().to_owned());
    assert!(answers[0] != answers[1] && eval.finish().exits(0).stderr.contains("semula/2"));

    let eval = Eval::start(&setup, &["--recordings", "rec", "--mode", "strict"]);
    assert_serves_as_0_1(&eval);
    assert_eq!(
        new.map(|prompt| eval.ask(prompt).content().to_owned()),
        answers
    );
    eval.finish().exits(0);
}

#[test]
fn rerecording_parts_the_prompts_that_0_1_merged_and_a_further_sample_does_not() {
    let stand_in = StandIn::unique();
    let setup = Setup::new().answerer(&stand_in);
    let dir = plant(
        setup.dir().join("rec"),
        &tree(&root().join("tests/fixtures/keys-0.1/bundle")),
    );
    let prompts = [
        "Review sk-learn-spam-classifier",
        "Review sk-learn-image-segmenter",
    ];
    Eval::start(&setup, &["--recordings", "rec"])
        .call(&with(chat(prompts[0]), json!({"n": 2})))
        .expect(200);
    assert_eq!(stand_in.prompts(), ["Review [REDACTED]"]);

    // Not while the run would leave one of its samples as it is.
    let eval = Eval::start(&setup, &["--recordings", "rec", "--rerecord"]);
    assert_eq!(
        eval.ask(prompts[0]).content(),
        eval.ask(prompts[1]).content()
    );
    eval.finish().exits(0);

    let eval = Eval::start(
        &setup,
        &["--recordings", "rec", "--rerecord", "--samples", "2"],
    );
    let held = prompts.map(|prompt| eval.ask_in_background(prompt));
    let answers = held.map(|reply| reply.join().unwrap().content().to_owned());
    eval.finish().exits(0);
    assert!(
        answers[0] != answers[1]
            && prompts
                .iter()
                .all(|prompt| stand_in.prompts().contains(&prompt.to_string()))
    );

    let eval = Eval::start(&setup, &["--recordings", "rec", "--mode", "strict"]);
    assert_eq!(
        prompts.map(|prompt| eval.ask(prompt).content().to_owned()),
        answers
    );
    eval.ask("Review sk-learn-something-other")
        .refused(424, "semula_no_match");
    assert_eq!((stand_in.runs(), tree(&dir).len()), (4, 11));
}

#[test]
fn an_answer_that_an_entry_of_0_1_could_not_hold_is_not_stored() {
    let stand_in = StandIn::new(r#"echo '"postgres://app:[REDACTED]@db"'"#);
    let setup = Setup::new().answerer(&stand_in);
    let url = "postgres://app:made-up-1@db";
    let request = with(
        chat("q"),
        json!({
            "response_format": {"type": "json_schema", "json_schema": {"schema": {"const": url}}},
        }),
    );
    let entry = json!({
        "id": "01K00000000000000000000001",
        "request": request,
        "responses": [{"content": format!("{url:?}")}],
    });
    let bundle = json!({
        "format": "semula/1",
        "project": {"id": "default", "settings": {"scrub": []}},
        "entries": [entry],
    });
    setup
        .start()
        .post("/api/v1/import", &json!({"bundle": bundle}))
        .expect(200);
    Eval::start(&setup, &["--rerecord"])
        .call(&request)
        .refused(424, "semula_answerer_failed");
    assert!(!json!(stand_in.inputs()).to_string().contains("made-up-1"));
    assert_eq!(setup.start().call(&request).content(), format!("{url:?}"));
}

#[test]
fn a_call_that_0_1_parked_can_be_run_and_is_the_ledgers_first() {
    let stand_in = StandIn::unique();
    let server = with_database_of_0_1(Setup::new().answerer(&stand_in));
    let started = &server.events("limit=1")[0]["detail"];
    assert_eq!(started["answerer_changed"], false);
    assert_eq!(
        server.get("/api/v1/spend").expect(200),
        json!({"projects": []})
    );
    server.configure(json!({"answerer": true, "max_failures": 2}));
    server.wait_for_pending(0);
    assert_eq!(stand_in.prompts(), ["Still parked."]);
    assert_eq!(
        server.get("/api/v1/spend").expect(200)["projects"][0]["runs"],
        1
    );
}
