//! What real answerers print, and what the app then gets.

use serde_json::{Value, json};

use crate::support::{Server, Setup, StandIn, chat, contains, with};

fn parrot(setup: Setup) -> (Server, StandIn) {
    let stand_in = StandIn::parrot();
    let server = setup.answerer(&stand_in).start();
    server.configure(json!({"answerer": true, "fail_fast": true}));
    (server, stand_in)
}

/// Each line has a `request` to a `path`, perhaps what is `printed` for it, and what to `expect`:
/// the `status`, a part of the `reply`, text that the answerer is `shown`, and whether an `other`
/// request gets the same answer.
#[test]
fn each_case_of_real_traffic_has_its_right_result() {
    let (server, stand_in) = parrot(Setup::new());
    let cases = include_str!("../fixtures/answer-cases.jsonl")
        .lines()
        .map(|line| serde_json::from_str(line).unwrap());
    for (number, case) in cases.collect::<Vec<Value>>().iter().enumerate() {
        let (project, path, expect) = (
            format!("p{number}"),
            case["path"].as_str().unwrap(),
            &case["expect"],
        );
        server.create_project(&project);
        server
            .patch_settings(&project, json!({"answerer": true, "fail_fast": true}))
            .expect(200);
        let forced = case["request"]["tool_choice"].is_string().then(|| {
            let name = &case["request"]["tools"][0]["function"]["name"];
            json!({"tool_calls": [{"function": {"name": name, "arguments": {"v": 1}}}]}).to_string()
        });
        stand_in.will_print(
            case["printed"]
                .as_str()
                .or(forced.as_deref())
                .unwrap_or("Any text."),
        );
        let app = server.in_project(&project);
        let reply = app.post(path, &case["request"]);
        let name = &case["name"];
        assert_eq!(reply.status, expect["status"], "{name}: {}", reply.text);
        assert!(
            expect["reply"].is_null() || contains(&reply.json, &expect["reply"]),
            "{name}: {}",
            reply.text
        );
        if let Some(shown) = expect["shown"].as_str() {
            assert_eq!(stand_in.prompts().last().unwrap(), shown);
        }
        if let Some(other) = expect["other"].as_str() {
            let outcome = app
                .post(path, &case["other"])
                .header("x-semula-outcome")
                .to_owned();
            assert_eq!(
                outcome,
                if other == "same" { "hit" } else { "recorded" },
                "{name}"
            );
        }
    }
}

fn in_each_api(prompt: &str) -> [(&'static str, Value); 3] {
    let input = json!({"model": "m", "input": prompt});
    [
        ("/v1/chat/completions", chat(prompt)),
        ("/v1/responses", input),
        ("/v1/messages", chat(prompt)),
    ]
}

#[test]
fn a_refusal_is_replayed_in_each_apis_form_and_can_be_referred_to() {
    let (server, stand_in) = parrot(Setup::new());
    let chunk = |delta: Value| json!({"choices": [{"delta": delta}]});
    stand_in.will_print(json!([
        chunk(json!({"refusal": "I will "})),
        chunk(json!({"refusal": "not."}))
    ]));
    let [chat, responses, messages] = in_each_api("Do harm.").map(|(path, request)| {
        (
            server.post(path, &request).expect(200),
            server
                .post(path, &with(request, json!({"stream": true})))
                .events(),
        )
    });
    let has = |events: &[Value], part: Value| events.iter().any(|event| contains(event, &part));

    assert!(contains(
        &chat.0["choices"][0],
        &json!({"message": {"content": null, "refusal": "I will not."}})
    ));
    assert!(has(
        &chat.1,
        json!({"choices": [{"delta": {"refusal": "I will not."}}]})
    ));
    assert_eq!(
        responses.0["output"][0]["content"],
        json!([{"type": "refusal", "refusal": "I will not."}])
    );
    assert!(has(
        &responses.1,
        json!({"type": "response.refusal.delta", "delta": "I will not."})
    ));
    assert!(has(
        &responses.1,
        json!({"type": "response.refusal.done", "refusal": "I will not."})
    ));
    assert!(contains(
        &messages.0,
        &json!({"stop_reason": "refusal", "content": [{"text": "I will not."}]})
    ));
    assert!(has(&messages.1, json!({"delta": {"text": "I will not."}})));
    assert!(has(
        &messages.1,
        json!({"delta": {"stop_reason": "refusal"}})
    ));
    assert_eq!(stand_in.runs(), 1);

    let (asked, again) = (
        json!({"role": "user", "content": "Do harm."}),
        json!({"role": "user", "content": "Please."}),
    );
    let item = &responses.0["output"][0];
    for next in [
        json!({"previous_response_id": responses.0["id"], "input": [again]}),
        json!({"input": [asked, item, again]}),
        json!({"input": [asked, {"type": "item_reference", "id": item["id"]}, again]}),
    ] {
        server
            .post("/v1/responses", &with(next, json!({"model": "m"})))
            .expect(200);
    }
    assert_eq!(stand_in.runs(), 2);
    assert!(
        server
            .cli(&[
                "entry",
                "show",
                item["id"].as_str().unwrap().split('_').nth(1).unwrap()
            ])
            .stdout
            .contains("I will not.")
    );
}

#[test]
fn a_call_that_was_cut_short_is_replayed_as_cut_in_each_api() {
    let (server, stand_in) = parrot(Setup::new());
    let call = json!({"function": {"name": "book", "arguments": "{\"seats\": "}});
    stand_in.will_print(
        json!({"choices": [{"message": {"tool_calls": [call]}, "finish_reason": "MAX_TOKENS"}]}),
    );
    let schema = json!({"type": "object", "required": ["seats"]});
    let tools = [
        json!({"type": "function", "function": {"name": "book", "parameters": schema}}),
        json!({"type": "function", "name": "book", "parameters": schema}),
        json!({"name": "book", "input_schema": schema}),
    ];
    let expected = [
        json!({"choices": [{"finish_reason": "length", "message": {"tool_calls": [call]}}]}),
        json!({"status": "incomplete", "incomplete_details": {"reason": "max_output_tokens"}}),
        json!({"stop_reason": "max_tokens", "content": [{"name": "book"}]}),
    ];
    for (((path, request), tool), expected) in
        in_each_api("Book.").into_iter().zip(tools).zip(expected)
    {
        let reply = server
            .post(path, &with(request, json!({"tools": [tool]})))
            .expect(200);
        assert!(contains(&reply, &expected), "{reply}");
        assert!(path != "/v1/messages" || reply["content"][0]["input"] == json!({}));
    }
    assert_eq!(stand_in.runs(), 1);
}

#[test]
fn in_text_mode_what_is_printed_is_the_content() {
    let (server, stand_in) = parrot(Setup::new().env("SEMULA_ANSWERER_OUTPUT", "text"));
    let fenced = "```json\n{\"content\": \"{{uuid}}\"}\n```";
    for text in [
        r#"{"label": "x"}"#,
        r#"{"content": "x"}"#,
        r#"{"content": "cut"#,
        "[1, 2]",
        "At {{now}}.",
        fenced,
    ] {
        stand_in.will_print(text);
        assert_eq!(server.ask(text).content(), text);
    }
    let wants_json = with(
        chat("JSON, please."),
        json!({"response_format": {"type": "json_object"}}),
    );
    assert_eq!(
        server.call(&wants_json).content(),
        r#"{"content": "{{uuid}}"}"#
    );
}

#[test]
fn a_secret_is_found_across_the_events_of_a_printed_stream() {
    let (server, stand_in) = parrot(
        Setup::new()
            .env("SEMULA_ANSWERER_ENV", "MY_KEY")
            .env("MY_KEY", "swordfish-1234"),
    );
    let event = |content: Value| {
        json!({
            "choices": [{"delta": {"content": content}, "note": {"content": "-"}}],
        })
    };
    let (first, second) = (
        event(json!([{"type": "text", "text": "sword"}])),
        event(json!("fish-1234")),
    );
    stand_in.will_print(format!("data: {first}\n\ndata: {second}\n\ndata: [DONE]\n"));
    assert_eq!(
        server
            .ask("Your key?")
            .refused(424, "semula_answerer_failed")["reason"],
        "secret_in_output"
    );
}

#[test]
fn only_the_answerers_text_is_cut_at_a_stop_sequence() {
    let server = Setup::recording().start();
    let request = with(chat("Count."), json!({"stop": ["3"]}));
    server
        .answer(&server.park(&request), &json!({"content": "1 2 3 4"}))
        .expect(200);
    assert_eq!(server.call(&request).content(), "1 2 3 4");
    let too_many = with(chat("Count."), json!({"stop": vec!["x"; 257]}));
    assert_eq!(
        server.call(&too_many).refused(400, "invalid_request")["error"]["param"],
        "stop"
    );
}
