//! The admin routes for entries, and `test-match`.

use serde_json::{Value, json};

use super::transcript::Transcript;
use super::{chat_with_tool, text, tool_call};
use crate::support::{Setup, chat, id, with};

const ENTRIES: &str = "/api/v1/projects/default/entries";
const TEST_MATCH: &str = "/api/v1/projects/default/test-match";

#[test]
fn replies() {
    let server = Setup::new().start();
    let mut t = Transcript::of(&server);
    t.get(ENTRIES);
    t.post(TEST_MATCH, json!({"prompt": "Where is order 7?"}));
    let new = json!({"request": chat("Where is order 7?"), "response": text("In transit.")});
    let entry = format!("/api/v1/entries/{}", id(&t.post(ENTRIES, new.clone())));
    t.post(
        ENTRIES,
        with(new, json!({"response": text("Delivered."), "version": 1})),
    );
    server.ask("Where is order 7?").expect(200);
    t.get(&entry);
    let changes = json!({"add_response": text("Lost."), "selection": "cycle", "pinned": true});
    t.send("PUT", &entry, with(json!({"version": 2}), changes));
    let changes = json!({"response": text("Found."), "sample": 1, "force": true});
    t.send("PUT", &entry, with(json!({"version": 3}), changes));
    t.get(&format!("{entry}/history"));

    t.caller("a record token", &server.with_role("record", None));
    t.post(
        ENTRIES,
        json!({"request": chat_with_tool("Track 8"), "response": tool_call(json!(8))}),
    );
    t.get(&format!("{ENTRIES}?limit=1"));
    t.get(&format!(
        "{ENTRIES}?q=TRACK&pinned=False&origin=agent&never_hit=1"
    ));
    t.post(TEST_MATCH, json!({"request": chat("Where is order 7?")}));
    t.post(TEST_MATCH, json!({"prompt": "Where is order 9?"}));
    server.configure(json!({"mode": "record"}));
    t.post(
        TEST_MATCH,
        json!({"prompt": "Where is order 7?", "model": "other"}),
    );

    t.caller("the operator", &server);
    t.send(
        "DELETE",
        &format!("{entry}?version=4&force=true"),
        Value::Null,
    );
    t.assert_snapshot("admin_entries");
}

#[test]
fn errors() {
    let server = Setup::new().env("SEMULA_QUOTA_ENTRIES", "1").start();
    let entry = format!("/api/v1/entries/{}", id(&server.add_entry(&chat("q"), "a")));
    let mut t = Transcript::of(&server);
    t.heading("Fields");
    t.wrong_fields(
        "GET",
        ENTRIES,
        Value::Null,
        "q pinned origin never_hit limit offset",
    );
    let new = json!({"request": chat("new"), "response": text("a")});
    t.wrong_fields("POST", ENTRIES, new.clone(), "request response version");
    t.post(ENTRIES, json!({}));
    t.post(ENTRIES, json!({"request": chat("new")}));
    t.post(
        ENTRIES,
        json!({"request": {"model": "m", "messages": [1]}, "response": text("a")}),
    );
    t.post(
        ENTRIES,
        json!({"request": chat_with_tool("q"), "response": tool_call(json!("x"))}),
    );
    let edit = json!({"version": 1, "response": text("b")});
    let fields = "version response sample add_response selection pinned force";
    t.wrong_fields("PUT", &entry, edit.clone(), fields);
    t.send("PUT", &entry, json!({}));
    t.send("PUT", &entry, json!({"version": 1}));
    t.send("PUT", &entry, json!({"version": 1, "sample": 0}));
    t.wrong_fields("DELETE", &entry, json!({"version": 1}), "version force");
    t.send("DELETE", &entry, Value::Null);
    t.wrong_fields(
        "POST",
        TEST_MATCH,
        json!({"prompt": "q"}),
        "prompt request model",
    );
    t.post(TEST_MATCH, json!({}));
    t.post(TEST_MATCH, json!({"request": []}));
    t.post(TEST_MATCH, json!({"request": chat("q"), "model": "m"}));

    t.heading("Conflicts and quotas");
    t.post(ENTRIES, new);
    let again = json!({"request": chat("q"), "response": text("b")});
    t.post(ENTRIES, again.clone());
    server
        .send("PUT", &entry, &json!({"version": 1, "pinned": true}))
        .expect(200);
    for version in [1, 2] {
        t.post(ENTRIES, with(again.clone(), json!({"version": version})));
        t.send(
            "PUT",
            &entry,
            with(edit.clone(), json!({"version": version})),
        );
        t.send("DELETE", &entry, json!({"version": version}));
    }

    t.heading("Routes that read no fields");
    t.get(&format!("{entry}?unknown=1"));
    t.get(&format!("{entry}/history?unknown=1"));
    t.assert_snapshot("admin_entries_errors");
}
