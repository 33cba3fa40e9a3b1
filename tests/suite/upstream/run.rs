//! `semula run --record-through`

use serde_json::{Value, json};

use crate::support::{Eval, Provider, Setup, StandIn, chat, with};

fn embed(eval: &Eval, input: Value) -> crate::support::Reply {
    eval.post("/v1/embeddings", &json!({"model": "e", "input": input}))
}

#[track_caller]
fn assert_says(summary: &str, words: &str) {
    assert!(summary.contains(words), "{summary}");
}

#[test]
fn it_records_in_the_answerers_place_and_the_files_replay_without_it() {
    let (provider, stand_in) = (Provider::working(), StandIn::unique());
    let setup = Setup::on_sqlite().upstream(&provider).answerer(&stand_in);
    let options = [
        "--recordings",
        "r",
        "--record-through",
        "--upstream-model",
        "small",
    ];
    let eval = Eval::start(&setup, &options);
    assert!(
        eval.env
            .keys()
            .all(|name| !name.starts_with("SEMULA_UPSTREAM"))
    );
    let broken = with(
        chat("JSON."),
        json!({"response_format": {"type": "json_object"}}),
    );
    assert_eq!(eval.call(&broken).content(), "answer 1");
    let vectors = embed(&eval, json!(["a", "bb"])).expect(200);
    let summary = eval.finish().exits(0).stderr;
    assert_says(&summary, "The upstream took 2 calls in 2 requests");
    assert_says(&summary, "0 hits, 3 recorded, 0 failed.");
    assert_says(&summary, "1 call got a provider's answer that breaks");
    let models: Vec<_> = provider
        .bodies()
        .iter()
        .map(|it| it["model"].clone())
        .collect();
    assert_eq!(
        (models, stand_in.runs()),
        (vec![json!("small"), json!("e")], 0)
    );

    let eval = Eval::start(&setup, &[&options[..], &["--mode", "strict"]].concat());
    assert_eq!(eval.call(&broken).content(), "answer 1");
    assert_eq!(embed(&eval, json!(["a", "bb"])).expect(200), vectors);
    embed(&eval, json!(["a", "new"])).refused(424, "semula_no_match");
    let summary = eval.finish().exits(1).stderr;
    assert_says(&summary, "2 hits, 0 recorded");
    assert_says(&summary, "\"valid\": false");
    assert_says(&summary, "--record-through");
    assert_eq!(provider.calls(), 2);
}

#[test]
fn max_misses_is_the_budget_of_each_run_and_may_pass_the_projects() {
    let provider = Provider::working();
    let setup = Setup::new().upstream(&provider);
    setup.start().configure(json!({"upstream_max_calls": 1}));
    for run in ["a", "b"] {
        let eval = Eval::start(&setup, &["--record-through", "--max-misses", "2"]);
        let statuses = [1, 2, 3].map(|n| eval.ask(&format!("{run}{n}")).status);
        assert_eq!(statuses, [200, 200, 424]);
        assert_says(&eval.finish().stderr, "raise --max-misses");
    }
    assert_eq!(provider.calls(), 4);
    let server = setup.start();
    server.ask("later").refused(424, "semula_no_match");
    assert_eq!(
        server
            .events("action=project.record_through")
            .as_array()
            .unwrap()
            .len(),
        4
    );
}

#[test]
fn without_the_flag_nothing_is_sent_whatever_is_stored() {
    let provider = Provider::working();
    let setup = Setup::new().upstream(&provider);
    drop(setup.start_recording_through());
    let eval = Eval::start(&setup, &[]);
    eval.ask("hello").refused(424, "semula_no_match");
    assert_says(&eval.finish().stderr, "--record-through");
    assert_eq!(provider.calls(), 0);

    let ran = Setup::new()
        .run(&["run", "--record-through", "--", "true"])
        .exits(2);
    assert_says(&ran.stderr, "set SEMULA_UPSTREAM_URL");
}

#[test]
fn for_embeddings_alone_no_conversation_goes_upstream() {
    let (provider, stand_in) = (Provider::working(), StandIn::unique());
    let alone = Setup::new().upstream(&provider);
    for (setup, status) in [(alone.clone(), 424), (alone.answerer(&stand_in), 200)] {
        let eval = Eval::start(&setup, &["--record-through=embeddings"]);
        assert_eq!(eval.ask("hello").status, status);
        embed(&eval, json!("a")).expect(200);
        eval.finish().exits(0);
    }
    assert_eq!((provider.calls(), stand_in.runs()), (1, 1));
}

#[test]
fn rerecord_replaces_each_vector_once() {
    let provider = Provider::working();
    let setup = Setup::on_sqlite().upstream(&provider);
    let options = ["--recordings", "r", "--record-through", "--rerecord"];
    for request in [1.0, 2.0] {
        let eval = Eval::start(&setup, &options);
        for _ in 0..2 {
            let reply = embed(&eval, json!(["a", "bb"])).expect(200);
            assert_eq!(reply["data"][1]["embedding"], json!([2.0, request, -0.1]));
        }
        eval.finish().exits(0);
    }
    assert_eq!(
        std::fs::read_dir(setup.dir().join("r/entries"))
            .unwrap()
            .count(),
        2
    );
}

#[test]
fn the_summary_says_how_to_look_into_a_failing_upstream() {
    let setup = Setup::new().upstream(&Provider::replying(401, ""));
    let eval = Eval::start(&setup, &["--record-through"]);
    eval.ask("hello").refused(424, "semula_upstream_error");
    let summary = eval.finish().stderr;
    assert_says(&summary, "1 failed (upstream_status: 1)");
    assert_says(&summary, "semula answerer try --upstream");
}
