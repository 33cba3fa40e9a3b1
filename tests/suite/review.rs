//! The remedy for a wrong recording: find it, read it, edit it, pin it or delete it.

use serde_json::{Value, json};

use crate::support::{Client, Setup, StandIn, chat, column, id};

fn listed(client: &Client, query: &str) -> Value {
    column(
        &client
            .get(&format!("/api/v1/projects/default/entries?{query}"))
            .expect(200)["entries"],
        "last_message",
    )
}

fn path(entry: &Value) -> String {
    format!("/api/v1/entries/{}", id(entry))
}

#[test]
fn a_wrong_answer_is_found_corrected_pinned_and_in_the_end_answered_afresh() {
    let stand_in = StandIn::unique();
    let server = Setup::new().answerer(&stand_in).start_answering();
    let reviewer = server.with_role("record", None);
    server.add_entry(&chat("by hand"), "a");
    let wrong = server.ask("q").content().to_owned();

    let found = reviewer
        .get("/api/v1/projects/default/entries?origin=answerer")
        .expect(200);
    assert_eq!(
        (
            &found["total"],
            &found["entries"][0]["responses"][0]["message"]["content"]
        ),
        (&json!(1), &json!(wrong))
    );
    let entry = path(&found["entries"][0]);
    let edit =
        |version: u32, content: &str| json!({"version": version, "response": {"content": content}});
    reviewer.send("PUT", &entry, &edit(1, "right")).expect(200);
    assert_eq!(server.ask("q").content(), "right");
    assert_eq!(
        reviewer
            .send("PUT", &entry, &edit(1, "stale"))
            .refused(409, "version_conflict")["version"],
        2
    );

    server
        .send("PUT", &entry, &json!({"version": 2, "pinned": true}))
        .expect(200);
    for caller in [&reviewer, &*server] {
        caller
            .send("PUT", &entry, &edit(3, "over the pin"))
            .refused(409, "entry_pinned");
        caller
            .send("PUT", &entry, &json!({"version": 3, "selection": "cycle"}))
            .refused(409, "entry_pinned");
        let upsert =
            json!({"request": chat("q"), "response": {"content": "around it"}, "version": 3});
        caller
            .post("/api/v1/projects/default/entries", &upsert)
            .refused(409, "entry_pinned");
    }
    reviewer
        .send("PUT", &entry, &json!({"version": 3, "pinned": false}))
        .refused(403, "insufficient_scope");
    server
        .send("DELETE", &entry, &json!({"version": 3}))
        .refused(409, "entry_pinned");
    server
        .send(
            "PUT",
            &entry,
            &json!({"version": 3, "response": {"content": "forced"}, "force": true}),
        )
        .expect(200);
    assert_eq!(server.ask("q").content(), "forced");

    let revisions = &reviewer.get(&format!("{entry}/history")).expect(200)["revisions"];
    assert_eq!(
        column(revisions, "summary"),
        json!([
            "created",
            "replaced the response",
            "pinned",
            "replaced the response"
        ])
    );
    assert_eq!(
        column(revisions, "forced"),
        json!([false, false, false, true])
    );
    assert_eq!(
        (&revisions[0]["actor"], &revisions[2]["actor"]),
        (&json!("answerer"), &json!("operator"))
    );
    assert!(
        revisions[1]["actor"]
            .as_str()
            .unwrap()
            .starts_with("token:")
    );

    server
        .send("DELETE", &entry, &json!({"version": 4, "force": true}))
        .expect(200);
    server.get(&entry).refused(404, "entry_not_found");
    assert_eq!(
        server.ask("q").content(),
        format!("answer {}", stand_in.pids()[1])
    );
}

#[test]
fn of_edits_made_at_once_from_one_version_only_one_wins() {
    let server = Setup::new().start();
    let entry = path(&server.add_entry(&chat("q"), "a"));
    let edit = |n| {
        server
            .send(
                "PUT",
                &entry,
                &json!({"version": 1, "response": {"content": format!("edit {n}")}}),
            )
            .status
    };
    let statuses: Vec<_> = std::thread::scope(|scope| {
        let edits: Vec<_> = (0..8).map(|n| scope.spawn(move || edit(n))).collect();
        edits.into_iter().map(|edit| edit.join().unwrap()).collect()
    });
    assert_eq!(statuses.iter().filter(|status| **status == 409).count(), 7);
    assert_eq!(
        server.ask("q").content(),
        format!(
            "edit {}",
            statuses.iter().position(|status| *status == 200).unwrap()
        )
    );
}

#[test]
fn an_edit_is_validated_like_any_answer() {
    let server = Setup::new().start();
    let entry = path(&server.add_entry(&chat("q"), "a"));
    let call = json!({"tool_calls": [{"function": {"name": "not_offered", "arguments": {}}}]});
    for (body, status, param) in [
        (json!({"version": 1, "response": call}), 422, "response."),
        (
            json!({"version": 1, "add_response": {"label": "x"}}),
            422,
            "add_response",
        ),
        (json!({"response": {"content": "b"}}), 400, "version"),
        (
            json!({"version": 1, "selection": "random"}),
            400,
            "selection",
        ),
        (json!({"version": 1, "pined": true}), 400, "pined"),
        (json!({"version": 1}), 400, "response"),
    ] {
        let refusal = server.send("PUT", &entry, &body).expect(status);
        assert!(
            refusal["error"]["param"]
                .as_str()
                .unwrap()
                .starts_with(param),
            "{body}: {refusal}"
        );
    }
    assert_eq!(server.get(&entry).expect(200)["version"], 1);
}

#[test]
fn adding_an_entry_never_overwrites_unasked_and_releases_a_held_call() {
    let server = Setup::recording().start();
    let held = server.ask_in_background("q");
    server.wait_for_pending(1);
    let entry = server.add_entry(&chat("q"), "first");
    assert_eq!(held.join().unwrap().content(), "first");

    let mut again = json!({"request": entry["request"], "response": {"content": "second"}});
    let current = server
        .post("/api/v1/projects/default/entries", &again)
        .refused(409, "entry_exists")["current"]
        .take();
    assert_eq!(id(&current), id(&entry));
    again["version"] = current["version"].clone();
    server
        .post("/api/v1/projects/default/entries", &again)
        .expect(200);
    assert_eq!(server.ask("q").content(), "second");
}

#[test]
fn selection_decides_which_answer_a_repeated_call_gets() {
    let server = Setup::new().start();
    for (selection, served) in [("first", "aaaa"), ("sequence", "abbb"), ("cycle", "abab")] {
        let entry = path(&server.add_entry(&chat(selection), "a"));
        server
            .send(
                "PUT",
                &entry,
                &json!({"version": 1, "add_response": {"content": "b"}, "selection": selection}),
            )
            .expect(200);
        assert_eq!(
            (0..4)
                .map(|_| server.ask(selection).content().to_owned())
                .collect::<String>(),
            served
        );
    }
}

#[test]
fn entries_are_filtered_and_paged_and_a_search_is_only_text() {
    let server = Setup::new().start();
    let pinned = server.add_entry(&chat("100% Sure"), "say \"hi\"");
    server
        .with_role("record", None)
        .add_entry(&chat("a_b"), "Größe");
    server.add_entry(&chat("axb"), "it's");
    server
        .send(
            "PUT",
            &path(&pinned),
            &json!({"version": 1, "pinned": true}),
        )
        .expect(200);
    (0..3).for_each(|_| drop(server.ask("axb").expect(200)));

    for (query, expected) in [
        ("pinned=true", json!(["100% Sure"])),
        ("origin=agent", json!(["a_b"])),
        ("origin=human&never_hit=false", json!(["axb"])),
        ("never_hit=true", json!(["100% Sure", "a_b"])),
        ("limit=1&offset=1", json!(["a_b"])),
        ("q=%25%20sure", json!(["100% Sure"])),
        ("q=a_b", json!(["a_b"])),
        ("q=%22hi%22", json!(["100% Sure"])),
        ("q=Gr%C3%B6%C3%9Fe", json!(["a_b"])),
        ("q=it%27s", json!(["axb"])),
        ("q=%27%20OR%201%3D1%20--", json!([])),
    ] {
        assert_eq!(listed(&server, query), expected, "{query}");
    }
    let page = server
        .get("/api/v1/projects/default/entries?offset=2")
        .expect(200);
    assert_eq!(
        (&page["total"], &page["entries"][0]["hit_count"]),
        (&json!(3), &json!(3))
    );
}

#[test]
fn a_page_of_large_entries_ends_early_and_says_where_to_go_on() {
    let setup = Setup::new();
    let server = setup.start();
    let ids =
        ["a", "b", "c", "d"].map(|prompt| server.add_entry(&chat(prompt), "Hi.")["id"].clone());
    for (entry, mebibytes) in ids.iter().zip([20, 7, 7, 7]) {
        let (id, bytes) = (entry.as_str().unwrap(), mebibytes << 20);
        setup.sql(&format!(
            "UPDATE entries SET request_bytes = {bytes} WHERE id = '{id}'"
        ));
    }
    for (offset, prompts, next) in [
        (0, json!(["a"]), json!(1)),
        (1, json!(["b", "c"]), json!(3)),
        (3, json!(["d"]), json!(null)),
    ] {
        let page = server
            .get(&format!("/api/v1/projects/default/entries?offset={offset}"))
            .expect(200);
        assert_eq!(
            (
                column(&page["entries"], "last_message"),
                &page["next_offset"]
            ),
            (prompts, &next)
        );
    }
    let all = server
        .cli(&["entry", "list", "default", "--json"])
        .exits(0)
        .json();
    assert_eq!(column(&all["entries"], "id"), json!(ids));
}

#[test]
fn the_call_log_has_each_outcome_and_no_text() {
    let server = Setup::recording().start();
    let held = server.ask_in_background("MARK");
    let call = server.wait_for_pending(1).remove(0);
    let entry = server
        .answer(&call, &json!({"content": "MARK"}))
        .expect(200)["entry_id"]
        .take();
    held.join().unwrap().expect(200);
    (0..2).for_each(|_| drop(server.ask("MARK").expect(200)));
    server.configure(json!({"mode": "replay"}));
    server.ask("MARK too").refused(424, "semula_no_match");

    let server = server.restart();
    let calls = server.get("/api/v1/log").expect(200)["calls"].take();
    assert_eq!(
        column(&calls, "outcome"),
        json!(["miss", "hit", "hit", "recorded"])
    );
    assert_eq!(
        column(&calls, "entry_id"),
        json!([null, entry, entry, entry])
    );
    assert_eq!(
        column(&calls, "pending_id"),
        json!([null, null, null, call["id"]])
    );
    assert!(!calls.to_string().contains("MARK"));
    assert_eq!(
        server.get("/api/v1/log?outcome=hit&offset=1").expect(200)["calls"],
        json!([calls[2]])
    );

    let stats = server.get("/api/v1/log/stats").expect(200);
    assert_eq!(
        [
            &stats["total"],
            &stats["hit_rate"],
            &stats["outcomes"]["recorded"]
        ],
        [&json!(4), &json!(0.5), &json!(1)]
    );
}

#[test]
fn a_long_number_in_tool_arguments_keeps_its_digits_on_every_way_into_an_entry() {
    let server = Setup::new().start();
    let mut request = chat("q");
    request["tools"] =
        json!([{"type": "function", "function": {"name": "f", "parameters": {"type": "object"}}}]);
    let arguments = |last: u32| format!(r#"{{"n":12345678901234567890123456789{last}}}"#);
    let payload = |last| {
        format!(
            r#"{{"tool_calls":[{{"function":{{"name":"f","arguments":{}}}}}]}}"#,
            arguments(last)
        )
    };
    let stored = |entry: &Value, sample: usize| {
        entry["responses"][sample]["message"]["tool_calls"][0]["function"]["arguments"].clone()
    };

    let body = format!(
        "\u{feff}{{\"request\":{request},\"response\":{}}}",
        payload(1)
    );
    let entry = server
        .try_send("POST", "/api/v1/projects/default/entries", body.as_bytes())
        .unwrap()
        .expect(201);
    assert_eq!(stored(&entry, 0), arguments(1));

    server.create_project("other");
    std::fs::write(server.setup.dir().join("request.json"), request.to_string()).unwrap();
    for (last, command, sample) in [
        (2, &["set", id(&entry)][..], 0),
        (3, &["set", id(&entry), "--add"], 1),
        (4, &["add", "other", "--request", "request.json"], 0),
    ] {
        std::fs::write(server.setup.dir().join("answer.json"), payload(last)).unwrap();
        let written = server
            .cli(&[&["entry"], command, &["--file", "answer.json", "--json"]].concat())
            .exits(0)
            .json();
        assert_eq!(stored(&written, sample), arguments(last));
    }
}

#[test]
fn a_boolean_in_a_query_is_read_as_scripts_write_it() {
    let server = Setup::new().start();
    server.add_entry(&chat("q"), "a");
    for (no, yes) in [("false", "true"), ("False", "True"), ("0", "1")] {
        assert_eq!(listed(&server, &format!("pinned={no}")), json!(["q"]));
        assert_eq!(listed(&server, &format!("pinned={yes}")), json!([]));
    }
    server
        .get("/api/v1/projects/default/entries?pinned=maybe")
        .refused(400, "invalid_request");
}
