//! Two calls that differ in a parameter that shapes the answer never share one in silence.

use serde_json::{Value, json};

use crate::support::{Eval, Setup, StandIn, chat, with};

fn asking(params: Value) -> Value {
    with(chat("One prompt."), params)
}

#[test]
fn a_first_run_keys_every_parameter_that_shapes_an_answer_and_no_bookkeeping() {
    for place in [&[][..], &["--recordings", "rec"]] {
        let stand_in = StandIn::unique();
        let setup = Setup::new().answerer(&stand_in);
        let shaping = [
            json!({}),
            json!({"temperature": 0}),
            json!({"temperature": 1}),
            json!({"reasoning_effort": "low"}),
            json!({"max_tokens": 5}),
            json!({"next_months_knob": {"on": true}}),
        ];
        let eval = Eval::start(&setup, place);
        let answers = shaping
            .clone()
            .map(|params| eval.call(&asking(params)).content().to_owned());
        let bookkeeping = json!({"user": "ann", "metadata": {"run": "7"}, "store": true, "prompt_cache_key": "k",
            "stream_options": {"include_usage": true}});
        assert_eq!(eval.call(&asking(bookkeeping)).content(), answers[0]);
        assert_eq!(
            eval.call(&asking(json!({"temperature": 1.0}))).content(),
            answers[2]
        );
        let other_api =
            json!({"model": "m", "input": "One prompt.", "reasoning": {"effort": "low"}});
        assert_eq!(
            eval.post("/v1/responses", &other_api)
                .header("x-semula-outcome"),
            "hit"
        );
        assert_eq!(
            eval.call(&asking(json!({"max_completion_tokens": 5})))
                .content(),
            answers[4]
        );
        eval.finish().exits(0);
        assert_eq!(stand_in.runs(), shaping.len());

        let eval = Eval::start(&setup, &[place, &["--mode", "strict"]].concat());
        assert_eq!(
            shaping.map(|params| eval.call(&asking(params)).content().to_owned()),
            answers
        );
        let miss = eval
            .call(&asking(json!({"temperature": 2})))
            .refused(424, "semula_no_match");
        assert!(
            miss["nearest"]["differs_at"]
                .as_str()
                .unwrap()
                .starts_with("params."),
            "{miss}"
        );
    }
}

#[test]
fn a_run_leaves_a_setting_that_was_chosen_and_a_project_that_has_entries() {
    let stand_in = StandIn::unique();
    let setup = Setup::new().answerer(&stand_in);
    let server = setup.start();
    server.add_entry(&asking(json!({"temperature": 0})), "Cold.");
    server.create_project("chosen");
    server
        .patch_settings("chosen", json!({"include_params": ["model"]}))
        .expect(200);
    drop(server);
    for options in [
        ["--project", "chosen"].as_slice(),
        &["--project", "replayed", "--mode", "replay"],
    ] {
        let eval = Eval::start(&setup, options);
        let project = eval
            .get(&format!("/api/v1/projects/{}", options[1]))
            .expect(200);
        assert_eq!(project["settings"]["include_params"], json!(["model"]));
    }

    let eval = Eval::start(&setup, &[]);
    for temperature in [0, 1, 2] {
        assert_eq!(
            eval.call(&asking(json!({"temperature": temperature})))
                .content(),
            "Cold."
        );
    }
    let summary = eval.finish().exits(0).stderr;
    assert!(
        summary.contains("2 calls got an answer that was made with other parameters (temperature)"),
        "{summary}"
    );
    assert!(
        summary.contains(r#"semula project settings default --set '{"include_params": ["*"]}'"#)
    );
    assert!(!summary.contains("identical"), "{summary}");
}

#[test]
fn a_hit_names_the_parameters_that_differ_until_they_are_keyed() {
    let server = Setup::new().start();
    let recorded = json!({"temperature": 0, "seed": 1, "user": "ann"});
    server.add_entry(&asking(recorded.clone()), "Cold.");
    let differs = |params: Value| {
        server
            .call(&asking(params))
            .header("x-semula-differs")
            .to_owned()
    };
    assert_eq!(
        differs(json!({"temperature": 0.0, "seed": 1, "user": "bob"})),
        ""
    );
    assert_eq!(
        differs(json!({"temperature": 1, "seed": 1, "reasoning_effort": "low"})),
        "reasoning_effort, temperature"
    );
    assert_eq!(differs(json!({"temperature": 0, "stream": true})), "seed");
    assert_eq!(
        differs(with(recorded.clone(), json!({"a\r\nb: é": 1}))),
        "a%0D%0Ab%3A%20%C3%A9"
    );

    server.configure(json!({"include_params": ["*", "user"]}));
    assert_eq!(server.call(&asking(recorded.clone())).content(), "Cold.");
    for other in [json!({"temperature": 1}), json!({"user": "bob"})] {
        server
            .call(&asking(with(recorded.clone(), other)))
            .refused(424, "semula_no_match");
    }
}

#[test]
fn a_call_that_joins_a_parked_one_is_told_too() {
    let server = Setup::recording().start();
    let parked = server.park(&asking(json!({"temperature": 0})));
    server.wait_until_held(0);
    let joined =
        server.post_in_background("/v1/chat/completions", &asking(json!({"temperature": 1})));
    server.wait_until_held(1);
    server
        .answer(&parked, &json!({"content": "Cold."}))
        .expect(200);
    assert_eq!(
        joined.join().unwrap().header("x-semula-differs"),
        "temperature"
    );
}

#[test]
fn an_answer_is_filed_under_the_parameters_that_it_was_made_with() {
    let stand_in = StandIn::unique();
    let setup = Setup::new().answerer(&stand_in);
    setup
        .start()
        .add_entry(&asking(json!({"temperature": 0, "max_tokens": 9})), "Cold.");
    let warm = json!({"temperature": 1});
    let last_params = || stand_in.inputs().pop().unwrap()["request"]["params"].take();

    let eval = Eval::start(&setup, &["--rerecord"]);
    assert_eq!(
        [0; 2].map(|_| eval
            .call(&asking(warm.clone()))
            .header("x-semula-differs")
            .to_owned()),
        ["", ""]
    );
    assert_eq!(last_params(), json!({"model": "m", "temperature": 1}));
    let two = eval.call(&asking(json!({"temperature": 2, "seed": 1, "n": 2})));
    assert_eq!(two.header("x-semula-differs"), "seed, temperature");
    assert_eq!(
        (stand_in.runs(), last_params()),
        (2, json!({"model": "m", "temperature": 1}))
    );
    eval.finish().exits(0);

    let server = setup.start();
    server.configure(json!({"include_params": ["*"]}));
    assert_eq!(
        server
            .call(&asking(with(warm, json!({"n": 2}))))
            .expect(200)["choices"],
        two.json["choices"]
    );
}
