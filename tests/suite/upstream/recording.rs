//! What the upstream is sent, and what is kept of its replies.

use serde_json::{Value, json};

use super::{entries, recording_through, used};
use crate::support::{Provider, Setup, StandIn, UPSTREAM_KEY, chat, column, wait_until, with};

#[test]
fn a_miss_is_sent_once_redacted_and_with_the_operators_key_alone() {
    let provider = Provider::working();
    let server = recording_through(&provider);
    let app = server.anonymous().with_key("the-apps-own-key");
    let app = app.with_header("openai-organization", "the-apps-org");
    let prompt = "Use sk-proj-abcdefghijklmnopqrstuvwxyz012345 now";
    for outcome in ["recorded", "hit"] {
        let reply = app.call(&with(chat(prompt), json!({"user": "u1", "store": true})));
        assert_eq!(reply.header("x-semula-outcome"), outcome);
        assert_eq!(reply.content(), "answer 1");
        assert_eq!(reply.expect(200)["usage"]["total_tokens"], 10);
    }
    assert_eq!(provider.bodies(), [chat("Use [REDACTED] now")]);
    let head = &provider.server.received()[0].head;
    assert!(head.starts_with("post /v1/chat/completions "), "{head}");
    assert!(head.contains(&format!("bearer {UPSTREAM_KEY}")), "{head}");
    assert!(!head.contains("the-apps"), "{head}");
    assert_eq!(column(&entries(&server), "origin"), json!(["upstream"]));
    assert_eq!(used(&server), (1, 10));
    let spent = &server.get("/api/v1/spend").expect(200)["projects"][0];
    assert_eq!(
        (&spent["runs"], &spent["prompt_tokens"]),
        (&json!(1), &json!(7))
    );
}

#[test]
fn the_upstream_serves_all_three_apis_whole_or_streamed() {
    let provider = Provider::working();
    let server = recording_through(&provider);
    let streamed = server.call(&with(chat("one"), json!({"stream": true})));
    assert_eq!(
        streamed.events()[1]["choices"][0]["delta"]["content"],
        "answer 1"
    );
    let asked = json!({"model": "m", "input": "two", "instructions": "Be brief.",
        "max_output_tokens": 9, "reasoning": {"effort": "low", "summary": "auto"},
        "truncation": "disabled", "include": ["reasoning.encrypted_content"]});
    let response = server.post("/v1/responses", &asked).expect(200);
    assert_eq!(response["output"][0]["content"][0]["text"], "answer 2");
    let asked = with(
        chat("three"),
        json!({"max_tokens": 5, "stop_sequences": ["x"]}),
    );
    let message = server.post("/v1/messages", &asked).expect(200);
    assert_eq!(message["content"][0]["text"], "answer 3");

    let brief =
        json!([{"role": "system", "content": "Be brief."}, {"role": "user", "content": "two"}]);
    let sent = [
        chat("one"),
        json!({"model": "m", "messages": brief, "max_tokens": 9, "reasoning_effort": "low"}),
        with(chat("three"), json!({"max_tokens": 5, "stop": ["x"]})),
    ];
    assert_eq!(provider.bodies(), sent);
}

#[test]
fn a_limit_on_tokens_keeps_the_apps_spelling_or_takes_the_one_that_the_model_knows() {
    let provider = Provider::working();
    let server = recording_through(&provider);
    let cases = [
        ("/v1/chat/completions", "gpt-5", "max_tokens", "max_tokens"),
        (
            "/v1/chat/completions",
            "llama",
            "max_completion_tokens",
            "max_completion_tokens",
        ),
        ("/v1/messages", "olmo", "max_tokens", "max_tokens"),
        (
            "/v1/messages",
            "openai/o3",
            "max_tokens",
            "max_completion_tokens",
        ),
    ];
    for (path, model, given, sent) in cases {
        let asked = with(chat("hello"), json!({"model": model, given: 5}));
        server.post(path, &asked).expect(200);
        let expected = with(chat("hello"), json!({"model": model, sent: 5}));
        assert_eq!(provider.bodies().last(), Some(&expected));
    }
}

#[test]
fn what_cannot_be_put_whole_is_refused_by_name_before_it_is_parked() {
    let provider = Provider::working();
    let server = recording_through(&provider);
    let thinking = json!({"type": "enabled", "budget_tokens": 1024});
    for (path, field, value) in [
        ("/v1/messages", "top_k", json!(5)),
        ("/v1/messages", "thinking", thinking),
        ("/v1/chat/completions", "api_base", json!("elsewhere")),
    ] {
        let reply = server.post(path, &with(chat("hello"), json!({field: value})));
        assert_eq!(
            reply.refused(400, "invalid_request")["error"]["param"],
            field
        );
    }
    assert_eq!((provider.calls(), server.pending().len()), (0, 0));
    let local = with(chat("hello"), json!({"top_k": 5}));
    server.call(&local).expect(200);
    assert_eq!(provider.bodies(), [local]);
}

#[test]
fn a_call_that_was_parked_before_the_switch_is_not_sent_in_part() {
    let provider = Provider::working();
    let server = Setup::recording().upstream(&provider).start();
    let asked = with(chat("hello"), json!({"top_k": 5}));
    let held = server.post_in_background("/v1/messages", &asked);
    server.wait_for_pending(1);
    server.configure(json!({"record_through": true}));
    let error = held.join().unwrap().refused(424, "semula_upstream_error");
    assert_eq!(
        (&error["reason"], provider.calls()),
        (&json!("upstream_unfit"), 0)
    );
}

#[test]
fn upstream_model_changes_what_is_asked_and_not_the_key() {
    let provider = Provider::working();
    let server = recording_through(&provider);
    server.configure(json!({"upstream_model": "small"}));
    assert_eq!(server.ask("hello").expect(200)["model"], "m");
    assert_eq!(provider.bodies()[0]["model"], "small");
    server.configure(json!({"upstream_model": null}));
    assert_eq!(server.ask("hello").header("x-semula-outcome"), "hit");
}

#[test]
fn identical_calls_join_and_each_sample_is_one_request() {
    let (provider, gate) = Provider::gated();
    let server = recording_through(&provider);
    let callers: Vec<_> = (0..4).map(|_| server.ask_in_background("same")).collect();
    server.wait_until_held(4);
    gate.set(()).unwrap();
    for caller in callers {
        assert_eq!(caller.join().unwrap().content(), "answer 1");
    }
    let reply = server
        .call(&with(chat("same"), json!({"n": 2})))
        .expect(200);
    assert_eq!(reply["choices"][1]["message"]["content"], "answer 2");
    assert_eq!(provider.bodies(), [chat("same"), chat("same")]);
}

#[test]
fn an_answer_is_served_verbatim() {
    let text = "{{now}} STOP {\"content\": \"x\"}";
    let provider = Provider::replying(200, Provider::completion(json!({"content": text})));
    let server = recording_through(&provider);
    let reply = server.call(&with(chat("hello"), json!({"stop": "STOP"})));
    assert_eq!(reply.content(), text);
}

fn forcing_a_call() -> Value {
    let tools = json!([{"type": "function", "function": {"name": "book"}}]);
    with(
        chat("Book."),
        json!({"tools": tools, "tool_choice": "required"}),
    )
}

#[test]
fn an_answer_that_breaks_the_request_is_kept_marked_and_travels_in_a_bundle() {
    let provider = Provider::working();
    let server = recording_through(&provider);
    let json_mode = with(
        chat("JSON."),
        json!({"response_format": {"type": "json_object"}}),
    );
    assert_eq!(server.call(&forcing_a_call()).content(), "answer 1");
    assert_eq!(server.call(&json_mode).content(), "answer 2");
    server.ask("plain").expect(200);
    let marks = entries(&server).as_array().unwrap().clone();
    let marks: Vec<_> = marks
        .iter()
        .map(|it| it["responses"][0]["valid"].clone())
        .collect();
    assert_eq!(marks, [json!(false), json!(false), Value::Null]);

    let other = server.copied_by_bundle("semula/2");
    assert_eq!(other.call(&forcing_a_call()).content(), "answer 1");
}

#[test]
fn calls_with_broken_arguments_or_one_id_reach_an_app_of_messages_as_what_they_are() {
    let written = [r#"{"deck": 2"#, "[2]", r#"{"deck":2}"#];
    let calls = written.map(|it| json!({"id": "0", "function": {"name": "book", "arguments": it}}));
    let provider = Provider::replying(200, Provider::completion(json!({"tool_calls": calls})));
    let server = recording_through(&provider);
    let asked = with(chat("Book."), json!({"tools": [{"name": "book"}]}));
    let blocks = &server.post("/v1/messages", &asked).expect(200)["content"];
    let inputs = json!([{"INVALID_JSON": written[0]}, {"INVALID_JSON": written[1]}, {"deck": 2}]);
    assert_eq!(column(blocks, "input"), inputs);
    let [first, second, third] = [0, 1, 2].map(|index| &blocks[index]["id"]);
    assert!(first == "0" && second != first && third != first && third != second);

    let events = server
        .post("/v1/messages", &with(asked, json!({"stream": true})))
        .events();
    let pieces = events
        .iter()
        .filter_map(|it| it["delta"]["partial_json"].as_str());
    assert_eq!(
        pieces
            .map(|it| it.parse::<Value>().unwrap())
            .collect::<Value>(),
        inputs
    );
}

#[test]
fn a_model_that_stops_without_a_word_is_recorded_as_such() {
    let mut reply = Provider::completion(json!({"content": null, "reasoning": "Hm."}));
    reply["choices"][0]["finish_reason"] = "stop".into();
    let provider = Provider::replying(200, reply);
    let server = recording_through(&provider);
    let said = server.ask("hello").expect(200)["choices"].clone();
    assert_eq!(said[0]["message"]["content"], Value::Null);
    assert_eq!(entries(&server)[0]["responses"][0]["valid"], false);

    let asked = |input| json!({"model": "m", "input": input});
    let response = server
        .post("/v1/responses", &asked(json!("hello")))
        .expect(200);
    let by_id = json!([{"id": response["output"][1]["id"]}, {"role": "user", "content": "Well?"}]);
    server.post("/v1/responses", &asked(by_id)).expect(200);

    let bundle = server.get("/api/v1/projects/default/export").expect(200);
    let other = Setup::new().start();
    other
        .post("/api/v1/import", &json!({"bundle": bundle}))
        .expect(200);
    assert_eq!(other.ask("hello").expect(200)["choices"], said);
}

#[test]
fn an_answerer_cannot_excuse_its_answer_with_that_mark() {
    let stand_in = StandIn::parrot();
    stand_in.will_print(json!({"content": "No.", "valid": false}));
    let server = Setup::new().answerer(&stand_in).start_answering();
    server.configure(json!({"fail_fast": true}));
    let reply = server.call(&forcing_a_call());
    assert_eq!(
        reply.refused(424, "semula_answerer_failed")["reason"],
        "rejected_twice"
    );
}

#[test]
fn no_more_requests_are_under_way_than_the_concurrency_allows() {
    let provider = Provider::new(|_, _, _| {
        loop {
            std::thread::park();
        }
    });
    let setup = Setup::new().upstream(&provider);
    let server = setup
        .env("SEMULA_UPSTREAM_CONCURRENCY", "2")
        .start_recording_through();
    let _calls: Vec<_> = (0..5)
        .map(|n| server.open_call(&chat(&n.to_string())))
        .collect();
    server.wait_for_pending(5);
    wait_until("two requests", || provider.calls() >= 2);
    assert_eq!(used(&server), (2, 0));
}
