//! `POST /import`: what it stores, what it leaves, and who may do it.

use serde_json::{Value, json};

use super::{bundle, entry, export, id, import};
use crate::support::{Client, Setup, StandIn, chat};

fn tallies(reply: &Value) -> [u64; 4] {
    ["created", "updated", "unchanged", "skipped_pinned"].map(|name| reply[name].as_u64().unwrap())
}

fn stored(client: &Client, number: usize) -> Value {
    client
        .get(&format!("/api/v1/entries/{}", id(number)))
        .expect(200)
}

fn settings(client: &Client) -> Value {
    client.get("/api/v1/projects/default").expect(200)["settings"].clone()
}

fn with(mut value: Value, pointer: &str, new: Value) -> Value {
    let (parent, name) = pointer.rsplit_once('/').unwrap();
    value.pointer_mut(parent).unwrap()[name] = new;
    value
}

#[test]
fn it_matches_by_id_never_deletes_and_is_served_at_once() {
    let server = Setup::new().start();
    let first = bundle(
        "default",
        [
            entry(1, "one", "1"),
            entry(2, "two", "2"),
            entry(3, "three", "3"),
        ],
    );
    assert_eq!(tallies(&import(&server, &first).expect(200)), [3, 0, 0, 0]);
    assert_eq!(
        ["one", "two", "three"].map(|prompt| server.ask(prompt).content().to_owned()),
        ["1", "2", "3"]
    );
    let before = export(&server, "default");
    assert_eq!(tallies(&import(&server, &first).expect(200)), [0, 0, 3, 0]);
    assert_eq!(export(&server, "default"), before);

    let second = bundle(
        "default",
        [
            entry(1, "one", "uno"),
            entry(2, "deux", "2"),
            entry(4, "four", "4"),
        ],
    );
    assert_eq!(tallies(&import(&server, &second).expect(200)), [1, 2, 0, 0]);
    let answers =
        ["one", "deux", "three", "four"].map(|prompt| server.ask(prompt).content().to_owned());
    assert_eq!(answers, ["uno", "2", "3", "4"]);
    server.ask("two").refused(424, "semula_no_match");
    let changed = stored(&server, 1);
    assert_eq!(
        [
            &changed["version"],
            &changed["origin"],
            &changed["hit_count"]
        ],
        [&json!(2), &json!("import"), &json!(2)]
    );
    let event = &server
        .get("/api/v1/audit?action=project.import")
        .expect(200)["events"][0];
    assert_eq!(
        event["detail"],
        json!({"created": 1, "updated": 2, "forced": false})
    );
}

#[test]
fn a_version_never_goes_down_and_an_older_one_is_reported() {
    let server = Setup::new().start();
    let at = |version: u32, content| {
        bundle(
            "default",
            [with(entry(1, "q", content), "/version", json!(version))],
        )
    };
    import(&server, &at(5, "five")).expect(200);
    assert_eq!(
        import(&server, &at(7, "five")).expect(200)["notices"],
        json!([])
    );
    assert_eq!(stored(&server, 1)["version"], 7);

    let notice = import(&server, &at(2, "two")).expect(200)["notices"][0].to_string();
    assert!(
        notice.contains("older version") && notice.contains(&id(1)),
        "{notice}"
    );
    assert_eq!(
        (server.ask("q").content(), &stored(&server, 1)["version"]),
        ("two", &json!(8))
    );
}

#[test]
fn a_pinned_entry_is_skipped_unless_forced() {
    let server = Setup::new().start();
    import(
        &server,
        &bundle(
            "default",
            [with(entry(1, "q", "reviewed"), "/pinned", json!(true))],
        ),
    )
    .expect(200);
    let other = bundle("default", [entry(1, "q", "other")]);
    assert_eq!(tallies(&import(&server, &other).expect(200)), [0, 0, 0, 1]);
    assert_eq!(server.ask("q").content(), "reviewed");

    assert_eq!(
        tallies(
            &server
                .post("/api/v1/import", &json!({"bundle": other, "force": true}))
                .expect(200)
        ),
        [0, 1, 0, 0]
    );
    assert_eq!(server.ask("q").content(), "other");
    assert_eq!(
        server
            .get(&format!("/api/v1/entries/{}/history", id(1)))
            .expect(200)["revisions"][1]["forced"],
        true
    );
}

#[test]
fn only_a_project_without_entries_takes_the_settings() {
    let server = Setup::new().start();
    server.configure(json!({"redact_patterns": ["pin \\d+"], "max_misses": 3, "tail_n": 9}));
    let loose = with(
        bundle("default", [entry(1, "a  b", "x")]),
        "/project/settings/scrub",
        json!(["whitespace"]),
    );
    assert_eq!(import(&server, &loose).expect(200)["settings_taken"], true);
    let taken = settings(&server);
    assert_eq!(
        [&taken["scrub"], &taken["tail_n"]],
        [&json!(["whitespace"]), &Value::Null]
    );
    assert_eq!(
        [&taken["redact_patterns"], &taken["max_misses"]],
        [&json!(["pin \\d+"]), &json!(3)]
    );

    let reply = import(&server, &bundle("default", [entry(2, "c  d", "y")])).expect(200);
    assert_eq!(
        [&reply["settings_taken"], &reply["settings_differ"]],
        [&json!(false), &json!(["scrub", "redact_patterns"])]
    );
    assert_eq!(
        (settings(&server), server.ask("c d").content()),
        (taken, "y")
    );
}

#[test]
fn it_switches_the_answerer_off_and_command_like_fields_change_nothing() {
    let (ours, theirs) = (StandIn::unique(), StandIn::unique());
    let server = Setup::new().answerer(&ours).start_answering();
    let command: Value = serde_json::from_str(&theirs.command()).unwrap();
    let hostile = json!({
        "scrub": [],
        "answerer": true,
        "mode": "record",
        "max_misses": 9,
        "fail_fast": true,
        "redact_defaults": false,
        "answerer_command": command,
        "SEMULA_ANSWERER_COMMAND": theirs.command(),
        "answerer_url": "http://127.0.0.1:1",
    });
    let mut expected = settings(&server);
    expected["answerer"] = json!(false);
    let clean = bundle("default", [entry(1, "q", "a")]);
    let hostile = with(clean.clone(), "/project/settings", hostile);
    // Once as a project that takes settings, and once as one that keeps its own.
    for _ in 0..2 {
        let reply = import(&server, &hostile).expect(200);
        assert_eq!(
            (&reply["answerer_switched_off"], settings(&server)),
            (&json!(true), expected.clone())
        );
        assert!(
            reply["notices"][0]
                .as_str()
                .unwrap()
                .contains("\"answerer_command\""),
            "{reply}"
        );
        let event = &server
            .get("/api/v1/audit?action=project.answerer")
            .expect(200)["events"][0];
        assert_eq!(event["detail"], json!({"enabled": false}));
        server.ask("new").refused(424, "semula_no_match");
        server.configure(json!({"answerer": true}));
    }
    for place in ["/command", "/project/command", "/entries/0/command"] {
        import(&server, &with(clean.clone(), place, command.clone()))
            .refused(422, "invalid_bundle");
    }
    server.ask("new").expect(200);
    assert_eq!((ours.runs(), theirs.runs()), (1, 0));
}

#[test]
fn a_bad_bundle_is_refused_whole_with_its_field() {
    let stand_in = StandIn::unique();
    let server = Setup::new().answerer(&stand_in).start_answering();
    let mut good = bundle("default", [entry(1, "one", "1"), entry(2, "two", "2")]);
    good["aliases"] = json!([{"id": id(3), "entry_id": id(1), "request": chat("uno")}]);
    let unoffered = json!([{"tool_calls": [{"function": {"name": "rm"}}]}]);
    let faults = [
        ("/format", json!("semula/3"), "format"),
        ("/project/id", json!("../up"), "project.id"),
        (
            "/project/settings/samples",
            json!(0),
            "project.settings.samples",
        ),
        (
            "/project/settings/scrub_patterns",
            json!(["("]),
            "project.settings.scrub_patterns[0]",
        ),
        (
            "/entries/1/id",
            json!("../../../../../../../../x"),
            "entries[1].id",
        ),
        (
            "/entries/1/id",
            json!(id(1).to_lowercase()),
            "entries[1].id",
        ),
        (
            "/entries/1/request/messages/0/role",
            json!("robot"),
            "entries[1].request.messages[0].role",
        ),
        ("/entries/1/responses", json!([]), "entries[1].responses"),
        (
            "/entries/1/responses",
            unoffered,
            "entries[1].responses[0].message.tool_calls[0].function.name",
        ),
        (
            "/entries/1/responses/0/sample",
            json!(128),
            "entries[1].responses[0].sample",
        ),
        ("/entries/1/version", json!(i64::MAX), "entries[1].version"),
        (
            "/entries/1/created_at",
            json!("yesterday"),
            "entries[1].created_at",
        ),
        ("/entries/1/pined", json!(true), "entries[1].pined"),
        ("/aliases/0/entry_id", json!(id(9)), "aliases[0].entry_id"),
    ];
    let before = (settings(&server), server.get("/api/v1/audit").expect(200));
    for (pointer, value, param) in faults {
        let refusal =
            import(&server, &with(good.clone(), pointer, value)).refused(422, "invalid_bundle");
        assert_eq!(refusal["error"]["param"], param);
    }
    assert_eq!(
        (settings(&server), server.get("/api/v1/audit").expect(200)),
        before
    );
    assert_eq!(export(&server, "default")["entries"], json!([]));
    import(&server, &good).expect(200);
    assert_eq!(server.ask("uno").content(), "1");
}

#[test]
fn a_bound_token_reaches_only_its_project_and_learns_no_other_name() {
    let server = Setup::new().start();
    let mut theirs = bundle("rival", [entry(1, "q", "theirs")]);
    theirs["aliases"] = json!([{"id": id(2), "entry_id": id(1), "request": chat("r")}]);
    assert_eq!(
        import(&server, &theirs).expect(200)["project_created"],
        true
    );
    let before = export(&server, "rival");
    import(&server.with_key(&server.token("record", None)), &theirs)
        .refused(403, "insufficient_scope");

    let tenant = server.with_key(&server.token("admin", Some("default")));
    let [existing, absent] =
        ["rival", "nobody"].map(|project| import(&tenant, &bundle(project, json!([]))));
    assert_eq!(existing.refused(404, "project_not_found"), absent.json);
    tenant
        .get("/api/v1/projects/rival/export")
        .refused(404, "project_not_found");

    let aliased = |alias, target| {
        let aliases = json!([{"id": id(alias), "entry_id": id(target), "request": chat("r")}]);
        with(
            bundle("default", [entry(5, "q", "mine")]),
            "/aliases",
            aliases,
        )
    };
    for taken in [bundle("default", [entry(1, "q", "mine")]), aliased(2, 5)] {
        assert!(
            !import(&tenant, &taken)
                .refused(409, "entry_in_other_project")
                .to_string()
                .contains("rival")
        );
    }
    assert_eq!(
        import(&tenant, &aliased(6, 1)).refused(422, "invalid_bundle"),
        import(&tenant, &aliased(6, 9)).json
    );
    assert_eq!(export(&server, "rival"), before);

    let renamed = json!({"bundle": bundle("rival", [entry(5, "q", "mine")]), "project": "default"});
    tenant.post("/api/v1/import", &renamed).expect(200);
    assert_eq!(tenant.ask("q").content(), "mine");
}

#[test]
fn an_import_is_no_way_round_the_roles_that_a_site_has_raised() {
    let setup = Setup::new().env("SEMULA_POLICY", "site.toml");
    let raised = [
        "create_project",
        "configure_project",
        "pin_entry",
        "force_entry",
    ]
    .map(|it| format!("{it} = 'operator'\n"));
    std::fs::write(
        setup.dir().join("site.toml"),
        format!("[roles]\n{}", raised.concat()),
    )
    .unwrap();
    let server = setup.start();
    let admin = server.with_key(&server.token("admin", None));
    let plain = json!({"bundle": bundle("default", [entry(1, "q", "a")])});
    let overreaching = [
        ("/project", json!("new")),
        ("/bundle/project/settings/samples", json!(2)),
        ("/bundle/entries/0/pinned", json!(true)),
        ("/force", json!(true)),
    ];
    for (pointer, value) in overreaching {
        admin
            .post("/api/v1/import", &with(plain.clone(), pointer, value))
            .refused(403, "insufficient_scope");
    }
    assert_eq!(
        admin.post("/api/v1/import", &plain).expect(200)["created"],
        1
    );
}

#[test]
fn settings_that_change_while_a_bundle_is_judged_apply_to_it() {
    let server = Setup::new().start();
    let large = |from| {
        let entries: Vec<_> = (from..from + 1000)
            .map(|n| entry(n, &format!("spaced   {n}"), "a"))
            .collect();
        json!({"bundle": bundle("default", entries)})
    };
    let started = std::time::Instant::now();
    server.post("/api/v1/import", &large(0)).expect(200);
    let duration = started.elapsed();
    let importing = server.post_in_background("/api/v1/import", &large(1000));
    // Aims between the first look at the settings and the write lock. The outcome is the same at
    // any other moment.
    std::thread::sleep(duration / 5);
    server.configure(json!({"scrub": ["whitespace"]}));
    importing.join().unwrap().expect(200);
    assert_eq!(server.ask("spaced 1999").content(), "a");
}

#[test]
fn quotas_apply_and_a_refusal_leaves_no_project() {
    let setup = Setup::new()
        .env("SEMULA_QUOTA_ENTRIES", "2")
        .env("SEMULA_QUOTA_BYTES", "3000");
    let server = setup.env("SEMULA_QUOTA_BODY_BYTES", "9000").start();
    import(
        &server,
        &bundle("p", [1, 2, 3].map(|n| entry(n, &id(n), "a"))),
    )
    .refused(403, "quota_exceeded");
    import(&server, &bundle("p", [entry(1, "q", &"a".repeat(4000))]))
        .refused(403, "quota_exceeded");
    import(&server, &bundle("p", [entry(1, "q", &"a".repeat(9000))]))
        .refused(413, "request_too_large");
    server
        .get("/api/v1/projects/p")
        .refused(404, "project_not_found");
    import(&server, &bundle("p", [1, 2].map(|n| entry(n, &id(n), "a")))).expect(200);
}

#[test]
fn requests_are_redacted_before_they_are_stored() {
    let server = Setup::new().start();
    let prompt = format!("my key is sk-{}", "a1B2".repeat(8));
    import(&server, &bundle("default", [entry(1, &prompt, "noted")])).expect(200);
    assert_eq!(server.ask(&prompt).content(), "noted");
    server.configure(json!({"redact_defaults": false}));
    assert_eq!(stored(&server, 1)["last_message"], "my key is [REDACTED]");
}

#[test]
fn it_releases_the_calls_that_it_answers() {
    let server = Setup::new().env("SEMULA_MODE", "record").start();
    let held = server.ask_in_background("q");
    server.wait_for_pending(1);
    import(&server, &bundle("default", [entry(1, "q", "from git")])).expect(200);
    assert_eq!(held.join().unwrap().content(), "from git");
}

#[test]
fn of_two_entries_for_one_request_the_older_serves_and_the_other_is_reported() {
    let server = Setup::new().start();
    let dated =
        |number, content, time| with(entry(number, "q", content), "/created_at", json!(time));
    let merged = bundle(
        "default",
        [
            dated(1, "newer", "2026-02-01T00:00:00Z"),
            dated(2, "older", "2026-01-01T00:00:00Z"),
        ],
    );
    let notice = import(&server, &merged).expect(200)["notices"][0].to_string();
    assert!(
        notice.contains("Never served") && notice.contains(&id(1)) && !notice.contains(&id(2)),
        "{notice}"
    );
    assert_eq!(server.ask("q").content(), "older");
}
