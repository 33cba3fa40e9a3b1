//! What a release stored opens in every later one.

use std::fs;

use serde_json::json;
use sha2::{Digest, Sha256};

use crate::support::{Setup, chat};

#[test]
fn a_released_migration_is_never_edited() {
    let digest = Sha256::digest(include_str!("../../src/store/migrations/0001_initial.sql").replace('\r', ""));
    let hex: String = digest.iter().map(|byte| format!("{byte:02x}")).collect();
    assert_eq!(hex, "c81d87aa9b588fc46503647f799ecf0ddb815d802bad393ce4c9d9e394fa8cca");
}

#[test]
fn a_database_of_release_0_1_opens_whole() {
    let setup = Setup::on_sqlite();
    fs::create_dir(setup.data_dir()).unwrap();
    setup.sql(include_str!("../fixtures/database-0.1.sql"));
    let server = setup.start();

    let app = server.with_key(&format!("smla_live_{}", "0".repeat(32)));
    assert_eq!([app.ask("Hello").content(), app.ask("Hello").content()], ["Hello again.", "Hi there."]);
    let mut tracking = chat("Track order 7");
    tracking["tools"] = json!([{"type": "function", "function": {"name": "track", "parameters": {"type": "object"}}}]);
    let call = &app.call(&tracking).expect(200)["choices"][0]["message"]["tool_calls"][0];
    assert_eq!((&call["id"], &call["function"]["arguments"]), (&json!("call_1"), &json!("{\"n\": 7}")));

    let project = server.get("/api/v1/projects/shop").expect(200);
    assert_eq!((&project["name"], &project["misses"]), (&json!("The shöp"), &json!(1)));
    assert_eq!(project["settings"]["redact_patterns"], json!(["card-\\d+"]));
    let pinned = &server.get("/api/v1/projects/shop/entries?pinned=true").expect(200)["entries"][0];
    assert_eq!((&pinned["version"], &pinned["hit_count"]), (&json!(2), &json!(3)));
    let history = server.get(&format!("/api/v1/entries/{}/history", pinned["id"].as_str().unwrap())).expect(200);
    assert_eq!(history["revisions"].as_array().unwrap().len(), 2);
    assert_eq!(server.get("/api/v1/audit").expect(200)["events"][0]["action"], "token.create");

    server.answer(&server.pending()[0], &json!({"content": "At last."})).expect(200);
    assert_eq!(app.ask("Still parked").content(), "At last.");
}
