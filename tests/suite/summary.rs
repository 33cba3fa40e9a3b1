//! What `semula run` says of the calls that went wrong, and when it fails for them.

use serde_json::json;

use crate::support::{Eval, Setup, StandIn, chat, column, with};

#[test]
fn misses_are_listed_by_where_they_differ_and_without_their_text() {
    let stand_in = StandIn::unique();
    let setup = Setup::new().answerer(&stand_in);
    let eval = Eval::start(&setup, &[]);
    eval.ask("A private question");
    let entry = column(
        &eval.get("/api/v1/projects/default/entries").expect(200)["entries"],
        "id",
    )[0]
    .take();
    eval.finish().exits(0);

    let eval = Eval::start(&setup, &["--mode", "replay", "--deny-refused"]);
    eval.call(&with(chat("A private question"), json!({"n": 2})));
    for number in [0, 0].into_iter().chain(1..25) {
        eval.ask(&format!("A private question {number}"))
            .refused(424, "semula_no_match");
    }
    let summary = eval.finish().exits(0).stderr;
    let differs = format!(
        "differs from entry {} at messages[0].content, character 19",
        entry.as_str().unwrap()
    );
    assert_eq!(summary.matches(&differs).count(), 19, "{summary}");
    for line in [
        "27 calls had no recording",
        "needs a sample that entry",
        "character 19 (2 calls)",
        "and 6 more",
    ] {
        assert!(summary.contains(line), "{summary}");
    }
    assert!(
        !summary.contains("private") && !summary.contains("refused"),
        "{summary}"
    );
}

#[test]
fn refused_calls_are_listed_and_fail_the_run_when_asked() {
    let stand_in = StandIn::unique();
    let setup = Setup::new().answerer(&stand_in);
    for (options, status) in [
        (&["--mode", "strict"][..], 0),
        (&["--mode", "strict", "--deny-refused"], 1),
    ] {
        let eval = Eval::start(&setup, options);
        for _ in 0..2 {
            eval.call(&with(
                chat("A private question"),
                json!({"audio": {"voice": "ash"}}),
            ))
            .expect(400);
        }
        eval.post("/v1/moderations", &json!({"input": "x"}))
            .expect(404);
        eval.post("/chat/completions", &chat("x")).expect(404);
        eval.call(&with(
            chat("x"),
            json!({"response_format": {"type": "text", "\u{1b}[2J": 1}}),
        ))
        .expect(400);
        // Neither is a call that an app lost.
        eval.get("/v1/models/none").expect(404);
        eval.post("/api/v1/projects", &json!({"id": "x"}))
            .expect(403);
        let summary = eval.finish().exits(status).stderr;
        for line in [
            "5 calls were refused",
            "POST /v1/moderations: 404 not_found",
            "POST /v1/chat/completions: 400 invalid_request at audio (2 calls)",
            "POST /chat/completions: 404 not_found",
        ] {
            assert!(summary.contains(line), "{summary}");
        }
        assert!(
            !summary.contains(['\u{1b}'])
                && !summary.contains("private")
                && !summary.contains("No call was served")
        );
    }
}

#[test]
fn an_answer_with_a_credential_is_stored_and_named_by_the_run_and_by_an_export() {
    let stand_in = StandIn::parrot();
    let setup = Setup::new().answerer(&stand_in);
    let eval = Eval::start(&setup, &[]);
    let answers = [
        "Use sk-learn-pipelines-for-that.".to_owned(),
        format!("Use ghp_{}.", "Zq7Lw2Xv9Kp4".repeat(3)),
    ];
    for (number, answer) in answers.iter().enumerate() {
        stand_in.will_print(answer);
        assert_eq!(eval.ask(&format!("Question {number}")).content(), answer);
    }
    let ids = column(
        &eval.get("/api/v1/projects/default/entries").expect(200)["entries"],
        "id",
    );
    let summary = eval.finish().exits(0).stderr;

    let server = setup.start();
    let header = server
        .get("/api/v1/projects/default/export")
        .header("x-semula-credentials")
        .to_owned();
    for told in [
        summary,
        header,
        setup
            .run(&["export", "default", "--dir", "rec"])
            .exits(0)
            .stderr,
    ] {
        assert_eq!(
            [0, 1].map(|number| told.contains(ids[number].as_str().unwrap())),
            [false, true],
            "{told}"
        );
        assert!(!told.contains("ghp_"));
    }
}

#[test]
fn the_agents_library_is_kept_from_tracing_unless_the_user_chose() {
    const NAME: &str = "OPENAI_AGENTS_DISABLE_TRACING";
    assert_eq!(Eval::start(&Setup::new(), &[]).env[NAME], "1");
    assert_eq!(
        Eval::start(&Setup::new().env(NAME, "0"), &[]).env[NAME],
        "0"
    );
}

#[test]
fn a_refusals_path_and_field_are_redacted_as_the_project_asks() {
    let setup = Setup::new();
    setup
        .start()
        .configure(json!({"redact_patterns": ["card-\\d+"]}));
    let eval = Eval::start(&setup, &[]);
    eval.post("/v1/card-42", &chat("x")).expect(404);
    eval.call(&with(
        chat("x"),
        json!({"response_format": {"type": "text", "card-42": 1}}),
    ))
    .expect(400);
    let summary = eval.finish().exits(0).stderr;
    assert!(
        summary.matches("[REDACTED]").count() == 2 && !summary.contains("card-42"),
        "{summary}"
    );
}
