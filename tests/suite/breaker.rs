//! `max_failures` bounds what a broken answerer costs.

use serde_json::{Value, json};

use crate::support::{Eval, Server, Setup, StandIn, chat, column, id, wait_until};

fn failing_on_bad() -> StandIn {
    StandIn::new("grep -q bad \"$INPUT\" && exit 1; echo Fine.")
}

fn states(server: &Server) -> Value {
    let reports = column(&server.pending().into(), "answerer");
    column(&reports, "state")
}

#[test]
fn two_hundred_calls_to_a_broken_answerer_cost_a_run_ten_processes() {
    let stand_in = StandIn::broken();
    let setup = Setup::new().answerer(&stand_in);
    let eval = Eval::start(&setup, &[]);
    let calls: Vec<_> = (0..200)
        .map(|number| eval.ask_in_background(&format!("Question {number}")))
        .collect();
    let reasons: Vec<_> = calls
        .into_iter()
        .map(|call| call.join().unwrap().refused(424, "semula_answerer_failed")["reason"].take())
        .collect();
    let count = |reason| reasons.iter().filter(|it| *it == reason).count();
    assert_eq!(
        (stand_in.runs(), count("exit_status"), count("paused")),
        (10, 10, 190)
    );

    let told = "semula: The answerer is paused: 10 runs in a row gave no answer (the last: \
                exit_status 3). To see why, run `semula answerer try --show-stderr`.\n";
    wait_until("the news, while the app runs", || {
        eval.stderr().contains(told)
    });
    let summary = eval.finish().exits(0).stderr;
    assert!(summary.ends_with(told), "{summary}");
    assert!(summary.contains("190 calls went unanswered because of the pause"));

    stand_in.open_gate();
    let eval = Eval::start(&setup, &[]);
    assert_eq!(eval.ask("Question 0").content(), "Fine.");
    assert_eq!(stand_in.runs(), 11);
}

#[test]
fn a_run_takes_its_limit_from_the_flag_then_the_project() {
    let stand_in = StandIn::broken();
    let setup = Setup::new().answerer(&stand_in);
    let server = setup.start();
    let stored = server.get("/api/v1/projects/default").expect(200);
    assert_eq!(stored["settings"]["max_failures"], Value::Null);
    server.configure(json!({"max_failures": 2}));
    drop(server);
    for (flags, runs) in [
        (&[][..], 2),
        (&["--max-failures", "1"], 1),
        (&["--max-failures", "none"], 12),
    ] {
        let (before, eval) = (stand_in.runs(), Eval::start(&setup, flags));
        (0..12).for_each(|number| drop(eval.ask(&format!("Question {number}")).expect(424)));
        assert_eq!(stand_in.runs() - before, runs, "{flags:?}");
    }
    for wrong in ["0", "-1", "many"] {
        let flag = format!("--max-failures={wrong}");
        let told = setup.run(&["run", &flag, "--", "true"]).exits(2).stderr;
        assert!(told.contains("1 or more, or `none`"), "{told}");
    }
}

#[test]
fn a_run_that_pauses_after_hits_says_how_to_get_past_its_hopeless_calls() {
    let stand_in = failing_on_bad();
    let setup = Setup::new().answerer(&stand_in);
    for (limit, last, has_hint) in [("1", 424, true), ("none", 200, false)] {
        let eval = Eval::start(&setup, &["--max-failures", limit]);
        let statuses = ["good", "bad", "new"].map(|prompt| eval.ask(prompt).status);
        assert_eq!(statuses, [200, 424, last]);
        assert_eq!(
            eval.finish().stderr.contains("--max-failures none"),
            has_hint
        );
    }
}

#[test]
fn a_rerun_counts_and_none_follows_the_pause() {
    let stand_in = StandIn::new(r#"echo '{"content": 1}'"#);
    let server = Setup::new().answerer(&stand_in).start();
    server.configure(json!({"answerer": true, "fail_fast": true, "max_failures": 3}));
    assert_eq!(server.ask("a").expect(424)["reason"], "rejected_twice");
    let refusal = server.ask("b").refused(424, "semula_answerer_failed");
    let message = refusal["error"]["message"].as_str().unwrap();
    assert!(
        message.contains("3 runs in a row gave no answer (the last: rejected)"),
        "{message}"
    );
    assert_eq!(stand_in.prompts(), ["a", "a", "b"]);
    assert_eq!(states(&server), json!(["failed", "paused"]));
}

#[test]
fn an_answer_ends_the_row() {
    let stand_in = failing_on_bad();
    let server = Setup::new().answerer(&stand_in).start();
    server.configure(json!({"answerer": true, "fail_fast": true, "max_failures": 2}));
    for number in 0..3 {
        server.ask(&format!("bad {number}")).expect(424);
        server.ask(&format!("good {number}")).expect(200);
    }
}

#[test]
fn a_pause_outlasts_a_restart_and_ends_when_a_person_says_so() {
    let ways: [fn(&Server); 4] = [
        |server| drop(server.cli(&["retry", id(&server.pending()[1])]).exits(0)),
        |server| drop(server.cli(&["retry", "--all"]).exits(0)),
        |server| drop(server.cli(&["project", "new-run", "default"]).exits(0)),
        |server| drop(server.configure(json!({"max_failures": null}))),
    ];
    for end_pause in ways {
        let stand_in = StandIn::broken();
        let server = Setup::new().answerer(&stand_in).start();
        server.configure(json!({"answerer": true, "max_failures": 1}));
        server.park(&chat("a"));
        server.wait_for_failure();
        stand_in.open_gate();

        let server = server.restart();
        let held = server.ask_in_background("b");
        server.wait_until_held(1);
        assert_eq!(states(&server), json!(["failed", "paused"]));
        assert_eq!(stand_in.runs(), 1);
        end_pause(&server);
        assert_eq!(held.join().unwrap().content(), "Fine.");
    }
}

#[test]
fn without_fail_fast_a_paused_call_waits_for_a_person_and_times_out() {
    let stand_in = StandIn::broken();
    let server = Setup::new().answerer(&stand_in).start();
    server.configure(json!({"answerer": true, "max_failures": 1, "record_timeout": 0.05}));
    for prompt in ["a", "b"] {
        server.ask(prompt).refused(504, "semula_record_timeout");
    }
    let by_hand = json!({"content": "By hand."});
    server.answer(&server.pending()[1], &by_hand).expect(200);
    assert_eq!(server.ask("b").content(), "By hand.");
    assert_eq!(stand_in.runs(), 1);
}

#[test]
fn one_projects_pause_leaves_the_others_alone() {
    let stand_in = failing_on_bad();
    let server = Setup::new().answerer(&stand_in).start();
    server.create_project("other");
    let settings = json!({"answerer": true, "fail_fast": true, "max_failures": 1});
    for project in ["default", "other"] {
        server.patch_settings(project, settings.clone()).expect(200);
    }
    server.ask("bad").expect(424);
    assert_eq!(server.ask("good").expect(424)["reason"], "paused");
    server.in_project("other").ask("good").expect(200);
}

#[test]
fn the_setting_is_the_operators_and_travels_in_no_bundle() {
    let server = Setup::new().start();
    server
        .patch_settings("default", json!({"max_failures": 0}))
        .refused(422, "invalid_settings");
    server.configure(json!({"max_failures": 4}));
    let mut bundle = server.get("/api/v1/projects/default/export").expect(200);
    assert!(!bundle.to_string().contains("max_failures"));
    bundle["project"]["settings"]["max_failures"] = 1000.into();
    server
        .post("/api/v1/import", &json!({"bundle": bundle}))
        .expect(200);
    let project = server.get("/api/v1/projects/default").expect(200);
    assert_eq!(project["settings"]["max_failures"], 4);
}
