//! `semula run`. The app is a shell that hands its settings to the test and waits, so the test
//! makes its calls.

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::support::{Eval, OPERATOR_KEY, Setup, StandIn, chat, column, wait_until};

#[test]
fn it_records_and_the_next_run_is_all_hits() {
    let stand_in = StandIn::unique();
    let setup = Setup::new().answerer(&stand_in);
    let eval = Eval::start(&setup, &["--project", "shop"]);
    let answers = [eval.ask("one"), eval.ask("two")].map(|reply| reply.content().to_owned());
    assert_eq!(
        eval.finish().exits(0).stderr.lines().last(),
        Some("semula: 0 hits, 2 recorded, 0 failed.")
    );

    let eval = Eval::start(&setup, &["--project", "shop"]);
    assert_eq!(
        [eval.ask("one"), eval.ask("two")].map(|reply| reply.content().to_owned()),
        answers
    );
    assert_eq!(
        eval.finish().exits(0).stderr.lines().last(),
        Some("semula: 2 hits, 0 recorded, 0 failed.")
    );
    assert_eq!(stand_in.runs(), 2);
}

#[test]
fn its_overrides_are_audited_and_not_stored() {
    let stand_in = StandIn::unique();
    let setup = Setup::new().answerer(&stand_in);
    let eval = Eval::start(&setup, &["--project", "shop", "--samples", "2"]);
    let during = eval.get("/api/v1/projects/shop").expect(200);
    eval.finish().exits(0);
    let server = setup.start();
    let after = server.get("/api/v1/projects/shop").expect(200);
    let pick = |project: &Value| {
        ["mode", "answerer", "fail_fast", "max_misses", "samples"]
            .map(|name| project["settings"][name].clone())
    };
    assert_eq!(json!(pick(&during)), json!(["record", true, true, 200, 2]));
    assert_eq!(json!(pick(&after)), json!([null, false, false, null, 1]));
    let audit = server
        .get("/api/v1/audit?action=project.answerer")
        .expect(200);
    let details: Value = audit["events"]
        .as_array()
        .unwrap()
        .iter()
        .map(|event| event["detail"].clone())
        .collect();
    assert_eq!(details, json!([{"enabled": false}, {"enabled": true}]));
}

#[test]
fn an_admin_can_switch_the_answerer_off_during_a_run() {
    for by_import in [false, true] {
        let stand_in = StandIn::unique();
        let setup = Setup::new()
            .answerer(&stand_in)
            .env("SEMULA_API_KEY", OPERATOR_KEY);
        let setup = setup.env("SEMULA_RECORD_TIMEOUT", "0.01");
        let eval = Eval::start(&setup, &[]);
        let admin = eval.with_key(OPERATOR_KEY);
        eval.ask("before").expect(200);
        if by_import {
            let bundle = admin.get("/api/v1/projects/default/export").expect(200);
            let imported = admin
                .post("/api/v1/import", &json!({"bundle": bundle}))
                .expect(200);
            assert_eq!(imported["answerer_switched_off"], true);
        } else {
            assert_eq!(
                admin.configure(json!({"answerer": false}))["settings"]["answerer"],
                false
            );
        }
        eval.ask("after").refused(504, "semula_record_timeout");
        eval.finish().exits(0);
        assert_eq!(stand_in.runs(), 1);
        let events = &setup
            .start()
            .get("/api/v1/audit?action=project.answerer")
            .expect(200)["events"];
        assert_eq!(
            column(events, "detail"),
            json!([{"enabled": false}, {"enabled": true}])
        );
        assert_eq!(column(events, "principal_kind"), json!(["operator", "run"]));
    }
}

#[test]
fn calls_that_are_queued_when_an_admin_starts_a_new_run_are_still_answered() {
    let stand_in = StandIn::gated();
    let setup = Setup::new()
        .answerer(&stand_in)
        .env("SEMULA_API_KEY", OPERATOR_KEY);
    let eval = Eval::start(&setup.env("SEMULA_ANSWERER_CONCURRENCY", "1"), &[]);
    let calls = [eval.ask_in_background("one"), eval.ask_in_background("two")];
    eval.wait_for_pending(2);
    eval.with_key(OPERATOR_KEY)
        .post("/api/v1/projects/default/runs", &Value::Null)
        .expect(200);
    stand_in.open_gate();
    assert_eq!(calls.map(|call| call.join().unwrap().status), [200, 200]);
    eval.finish().exits(0);
}

#[test]
fn the_app_gets_a_token_for_this_run_and_none_of_the_servers_secrets() {
    let stand_in = StandIn::unique();
    let setup = Setup::new()
        .answerer(&stand_in)
        .env("SEMULA_API_KEY", "secret-operator-key")
        .env("SEMULA_UPSTREAM_KEY", "secret-upstream")
        .env("SEMULA_ANSWERER_TIMEOUT", "50")
        .env("OPENAI_API_KEY", "secret-openai")
        .env("ANTHROPIC_AUTH_TOKEN", "secret-anthropic")
        .env("HTTP_PROXY", "http://127.0.0.1:1")
        .env("APP_SETTING", "kept");
    let eval = Eval::start(&setup, &["--project", "shop"]);
    let env = &eval.env;
    assert!(
        env.iter().all(|(name, value)| !value.contains("secret-") && !name.starts_with("SEMULA_ANSWERER")),
        "{env:?}"
    );
    assert!(!env.contains_key("SEMULA_DATABASE_URL"));
    assert_eq!(
        (&*env["APP_SETTING"], &*env["NO_PROXY"]),
        ("kept", "127.0.0.1")
    );
    assert_eq!(
        env["OPENAI_BASE_URL"],
        format!("{}/v1/projects/shop", env["SEMULA_URL"])
    );
    assert_eq!(
        (&env["ANTHROPIC_BASE_URL"], &env["ANTHROPIC_API_KEY"]),
        (&env["OPENAI_BASE_URL"], &env["OPENAI_API_KEY"])
    );
    eval.ask("hello").expect(200);
    eval.send(
        "PATCH",
        "/api/v1/projects/shop",
        &json!({"settings": {"max_misses": 9999}}),
    )
    .refused(403, "insufficient_scope");
    eval.post("/v1/projects/default/chat/completions", &chat("hello"))
        .refused(404, "project_not_found");
    let token = env["OPENAI_API_KEY"].clone();
    eval.finish().exits(0);
    setup
        .start()
        .with_key(&token)
        .ask("hello")
        .refused(401, "invalid_api_key");
}

#[test]
fn it_exits_as_the_command_did() {
    let setup = Setup::new();
    let ran = setup
        .run(&["run", "--", "/bin/sh", "-c", "echo out; exit 7"])
        .exits(7);
    assert_eq!(ran.stdout, "out\n");
    assert!(ran.stderr.contains("No call was served"), "{}", ran.stderr);
    setup
        .run(&["run", "--", "/bin/sh", "-c", "kill -TERM $$"])
        .exits(143);
    assert!(
        setup
            .run(&["run", "--", "no-such-program"])
            .exits(127)
            .stderr
            .contains("no-such-program")
    );
    setup
        .run(&["run", "--mode", "strict", "--rerecord", "--", "true"])
        .exits(2);
}

#[test]
fn a_bad_setting_stops_it_before_the_command_starts() {
    let ran = Setup::new()
        .env("SEMULA_ANSWERER_COMMAND", "cat -u")
        .run(&["run", "--", "echo", "started"])
        .exits(78);
    assert!(
        ran.stdout.is_empty() && ran.stderr.contains("SEMULA_ANSWERER_COMMAND"),
        "{ran:?}"
    );
}

#[test]
fn strict_fails_on_a_miss_that_the_command_swallowed() {
    let stand_in = StandIn::unique();
    let setup = Setup::new().answerer(&stand_in);
    for (mode, code) in [("replay", 0), ("strict", 1)] {
        let eval = Eval::start(&setup, &["--mode", mode]);
        eval.ask("new").refused(424, "semula_no_match");
        assert!(
            eval.finish()
                .exits(code)
                .stderr
                .contains("1 call had no recording")
        );
    }
    assert_eq!(stand_in.runs(), 0);
}

#[test]
fn hosted_it_starts_no_answerer_and_the_summary_says_why() {
    let stand_in = StandIn::unique();
    let eval = Eval::start(&Setup::new().answerer(&stand_in).hosted(), &[]);
    eval.ask("one").refused(424, "semula_no_match");
    let stderr = eval.finish().exits(0).stderr;
    assert!(
        stderr.contains("To record, run with an answerer and without SEMULA_HOSTED."),
        "{stderr}"
    );
    assert_eq!(stand_in.runs(), 0);
}

#[test]
fn the_summary_names_repeats_and_samples_removes_them() {
    let stand_in = StandIn::unique();
    let setup = Setup::new().answerer(&stand_in);
    let eval = Eval::start(&setup, &[]);
    let shared = [eval.ask("same"), eval.ask("same"), eval.ask("same")];
    assert_eq!(shared[0].content(), shared[2].content());
    let summary = eval.finish().stderr;
    assert!(
        summary.contains("2 calls repeated an identical request") && summary.contains("--samples"),
        "{summary}"
    );

    let eval = Eval::start(&setup, &["--samples", "2"]);
    assert_eq!(eval.ask("same").content(), shared[0].content());
    assert_ne!(eval.ask("same").content(), shared[0].content());
    assert!(
        eval.finish()
            .stderr
            .ends_with("semula: 1 hit, 1 recorded, 0 failed.\n")
    );
}

#[test]
fn when_all_calls_fail_alike_the_summary_points_to_answerer_try() {
    let stand_in = StandIn::new("exit 2");
    let eval = Eval::start(&Setup::new().answerer(&stand_in), &["--max-misses", "2"]);
    eval.ask("one").refused(424, "semula_answerer_failed");
    eval.ask("two").refused(424, "semula_answerer_failed");
    eval.ask("three").refused(424, "semula_miss_ceiling");
    let summary = eval.finish().stderr;
    for expected in [
        "2 failed (exit_status: 2)",
        "1 call went over the miss ceiling",
        "semula answerer try",
    ] {
        assert!(summary.contains(expected), "{summary}");
    }
}

#[test]
fn rerecord_replaces_the_unpinned_answers_that_the_run_asks_for() {
    let stand_in = StandIn::unique();
    let setup = Setup::new().answerer(&stand_in);
    let server = setup.start();
    let entries =
        ["asked", "pinned", "not asked"].map(|prompt| server.add_entry(&chat(prompt), "old"));
    let pinned = format!("/api/v1/entries/{}", entries[1]["id"].as_str().unwrap());
    server
        .send("PUT", &pinned, &json!({"version": 1, "pinned": true}))
        .expect(200);
    drop(server);

    let eval = Eval::start(&setup, &["--rerecord"]);
    let new = eval.ask("asked").content().to_owned();
    assert_eq!(
        (eval.ask("asked").content(), eval.ask("pinned").content()),
        (&*new, "old")
    );
    eval.finish().exits(0);
    assert_eq!(new, format!("answer {}", stand_in.pids()[0]));
    let server = setup.start();
    assert_eq!(
        (
            server.ask("asked").content(),
            server.ask("not asked").content(),
            stand_in.runs()
        ),
        (&*new, "old", 1)
    );
}

#[test]
fn ctrl_c_reaches_the_app_and_the_next_run_answers_only_what_it_asks_for() {
    let stand_in = StandIn::new("if grep -q slow \"$INPUT\"; then gate; fi; echo \"answer $$\"");
    let setup = Setup::new().answerer(&stand_in);
    let mut eval = Eval::start(&setup, &[]);
    eval.ask("quick").expect(200);
    let _held = [
        eval.open_call(&chat("slow, asked again")),
        eval.open_call(&chat("slow, never again")),
    ];
    stand_in.wait_for_runs(3);
    crate::support::signal(&mut eval.child, Signal::INT);
    assert!(eval.wait().exits(130).stderr.contains("1 recorded"));
    stand_in.wait_until_gone();
    stand_in.open_gate();

    let eval = Eval::start(&setup, &[]);
    assert_eq!(eval.ask("quick").header("x-semula-outcome"), "hit");
    assert_eq!(
        eval.ask("slow, asked again").header("x-semula-outcome"),
        "recorded"
    );
    assert_eq!(eval.pending().len(), 1);
    eval.finish().exits(0);
    assert_eq!(stand_in.prompts()[3..], ["slow, asked again"]);
}

#[test]
fn its_server_and_runs_end_when_it_is_killed() {
    let stand_in = StandIn::gated();
    let mut eval = Eval::start(&Setup::new().answerer(&stand_in), &[]);
    let _held = eval.open_call(&chat("hello"));
    stand_in.wait_for_runs(1);
    crate::support::signal(&mut eval.child, Signal::KILL);
    stand_in.wait_until_gone();
    wait_until("the server to stop", || {
        eval.try_send("GET", "/health", b"").is_err()
    });
}
