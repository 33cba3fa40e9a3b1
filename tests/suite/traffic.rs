//! What real apps send and get beyond text and functions: hosted, custom and namespaced tools,
//! reasoning, annotations and logprobs.

use serde_json::{Value, json};

use crate::support::{Client, Eval, Server, Setup, StandIn, chat, contains, id, with};

const CHAT: &str = "/v1/chat/completions";
const RESPONSES: &str = "/v1/responses";
const MESSAGES: &str = "/v1/messages";

fn parrot() -> (Server, StandIn) {
    let stand_in = StandIn::parrot();
    let server = Setup::new().answerer(&stand_in).start();
    server.configure(json!({"answerer": true, "fail_fast": true}));
    (server, stand_in)
}

fn stream(app: &Client, path: &str, request: &Value) -> Vec<Value> {
    let request = with(request.clone(), json!({"stream": true}));
    app.post(path, &request).events()
}

/// The value at `pointer` in each event that has one.
fn each(events: &[Value], pointer: &str) -> Value {
    let found = events.iter().filter_map(|event| event.pointer(pointer));
    found.filter(|value| !value.is_null()).cloned().collect()
}

fn of_type(events: &[Value], kind: &str) -> Vec<Value> {
    let found = events.iter().filter(|event| event["type"] == kind);
    found.cloned().collect()
}

fn thinking(prompt: &str) -> Value {
    with(chat(prompt), json!({"thinking": {"type": "adaptive"}}))
}

fn token(text: &str) -> Value {
    json!({"token": text, "logprob": -0.5, "bytes": text.as_bytes(), "top_logprobs": []})
}

fn citation() -> Value {
    json!({"url": "https://example.com/", "title": "Timetable", "start_index": 3, "end_index": 7})
}

fn full_answer() -> Value {
    let cited = json!({"type": "url_citation", "url_citation": citation()});
    json!({
        "chunks": [{"reasoning_content": "Look it up."}, "At", {"content": " nine.", "annotations": [cited]}],
        "logprobs": {"content": (["At", " nine", "."].map(token))},
    })
}

fn codex_like(input: &[Value]) -> Value {
    let namespace = |name, tools| json!({"type": "namespace", "name": name, "tools": tools});
    let tools = [
        namespace("ferry", json!([{"type": "function", "name": "book"}])),
        namespace("train", json!([{"type": "custom", "name": "book"}])),
    ];
    let start = [
        json!({"type": "additional_tools", "role": "developer", "tools": tools}),
        json!({"role": "user", "content": "Book both."}),
    ];
    json!({"model": "m", "input": ([&start, input].concat()), "tools": [{"type": "web_search"}]})
}

fn both_calls() -> Value {
    json!({"reasoning": "Two calls.", "tool_calls": [
        {"id": "c1", "function": {"name": "book", "namespace": "ferry", "arguments": {"deck": 2}}},
        {"id": "c2", "custom": {"name": "book", "namespace": "train", "input": "coach \"B\""}},
    ]})
}

/// The lines are like those of `answer-cases.jsonl`. Where nothing is `printed`, the answer is the
/// skeleton.
#[test]
fn each_case_has_its_right_result() {
    let server = Setup::new().start();
    let cases = include_str!("../fixtures/traffic-cases.jsonl").lines();
    for (number, case) in cases.enumerate() {
        let case: Value = serde_json::from_str(case).unwrap();
        let (name, expect, project) = (&case["name"], &case["expect"], format!("p{number}"));
        let path = case["path"].as_str().unwrap();
        server.create_project(&project);
        let app = server.in_project(&project);
        let settings = |mode| server.patch_settings(&project, json!({"mode": mode}));
        settings("record").expect(200);
        let held = app.post_in_background(path, &case["request"]);
        if expect["status"] == 200 {
            let path = format!("/api/v1/pending/{}", id(&server.wait_for_pending(1)[0]));
            let pending = &server.get(&path).expect(200);
            let shown = expect["shown"].as_str().unwrap_or_default();
            assert!(pending["request"].to_string().contains(shown), "{name}");
            let printed = case["printed"].as_str().map(|it| it.parse().unwrap());
            let payload = printed.unwrap_or_else(|| pending["shape"]["skeleton"].clone());
            server.answer(pending, &payload).expect(200);
        }
        let reply = held.join().unwrap();
        assert_eq!(reply.status, expect["status"], "{name}: {}", reply.text);
        let is_right = expect["reply"].is_null() || contains(&reply.json, &expect["reply"]);
        assert!(is_right, "{name}: {}", reply.text);
        settings("replay").expect(200);
        assert_eq!(
            app.post(path, &case["request"]).status,
            reply.status,
            "{name}"
        );
        if let Some(other) = expect["other"].as_str() {
            let status = app.post(path, &case["other"]).status;
            assert_eq!(status, if other == "same" { 200 } else { 424 }, "{name}");
        }
    }
}

#[test]
fn reasoning_annotations_and_logprobs_are_replayed_in_chat() {
    let (server, stand_in) = parrot();
    stand_in.will_print(full_answer());
    let request = with(chat("When?"), json!({"logprobs": true}));
    let choice = &server.call(&request).expect(200)["choices"][0];
    assert_eq!(stand_in.inputs()[0]["request"]["params"]["logprobs"], true);
    assert_eq!(choice["message"]["reasoning_content"], "Look it up.");
    assert_eq!(
        choice["message"]["annotations"][0]["url_citation"],
        citation()
    );
    assert_eq!(
        choice["logprobs"]["content"],
        full_answer()["logprobs"]["content"]
    );

    let events = stream(&server, CHAT, &request);
    assert_eq!(
        each(&events, "/choices/0/delta/reasoning_content"),
        json!(["Look it up."])
    );
    assert_eq!(
        each(&events, "/choices/0/delta/annotations/0/url_citation"),
        json!([citation()])
    );
    assert_eq!(
        each(&events, "/choices/0/logprobs/content"),
        json!([[token("At")], [token(" nine"), token(".")]])
    );
}

#[test]
fn reasoning_annotations_and_logprobs_are_replayed_in_responses() {
    let (server, stand_in) = parrot();
    stand_in.will_print(full_answer());
    let request =
        json!({"model": "m", "input": "When?", "include": ["message.output_text.logprobs"]});
    let output = &server.post(RESPONSES, &request).expect(200)["output"];
    let expected = json!([
        {"type": "reasoning", "summary": [{"text": "Look it up."}], "content": [{"text": "Look it up."}]},
        {"type": "message", "content": [{"annotations": [citation()], "logprobs": full_answer()["logprobs"]["content"]}]},
    ]);
    assert!(contains(output, &expected), "{output}");

    let events = stream(&server, RESPONSES, &request);
    let all = |kind, pointer| each(&of_type(&events, &format!("response.{kind}")), pointer);
    assert_eq!(all("output_item.done", "/item"), *output);
    assert_eq!(
        all("reasoning_summary_text.delta", "/delta"),
        json!(["Look it up."])
    );
    assert_eq!(all("output_text.delta", "/output_index"), json!([1, 1]));
    assert_eq!(
        all("output_text.delta", "/logprobs/0/token"),
        json!(["At", " nine"])
    );
    assert_eq!(
        all("output_text.annotation.added", "/annotation/title"),
        json!(["Timetable"])
    );
}

#[test]
fn annotations_are_replayed_in_messages_and_reasoning_if_thinking_is_asked_for() {
    let (server, stand_in) = parrot();
    stand_in.will_print(full_answer());
    let content = &server.post(MESSAGES, &thinking("When?")).expect(200)["content"];
    let expected = json!([
        {"type": "thinking", "thinking": "Look it up."},
        {"type": "text", "text": "At nine.", "citations": [{"url": "https://example.com/"}]},
    ]);
    assert!(contains(content, &expected), "{content}");

    let events = stream(&server, MESSAGES, &thinking("When?"));
    assert_eq!(each(&events, "/delta/thinking"), json!(["Look it up."]));
    assert_eq!(
        each(&events, "/delta/signature"),
        json!([content[0]["signature"]])
    );
    assert_eq!(each(&events, "/delta/citation"), content[1]["citations"]);

    let off = with(chat("When?"), json!({"thinking": {"type": "disabled"}}));
    for request in [chat("When?"), off] {
        let reply = server.post(MESSAGES, &request).expect(200);
        assert_eq!(reply["content"], json!([content[1]]));
        let events = stream(&server, MESSAGES, &request);
        assert_eq!(each(&events, "/content_block/type"), json!(["text"]));
    }
}

#[test]
fn a_reply_with_reasoning_has_one_key_however_it_is_sent_back() {
    let (server, stand_in) = parrot();
    stand_in.will_print(full_answer());
    let [first, next] = ["When?", "And back?"].map(|it| json!({"role": "user", "content": it}));
    let in_chat = server.ask("When?").expect(200)["choices"][0]["message"].clone();
    let blocks = server.post(MESSAGES, &thinking("When?")).expect(200)["content"].clone();
    let response = server
        .post(RESPONSES, &json!({"model": "m", "input": "When?"}))
        .expect(200);
    let [thought, said] = [0, 1].map(|index| &response["output"][index]);
    let by_id = |item: &Value| json!({"type": "item_reference", "id": item["id"]});
    for (path, fields) in [
        (
            CHAT,
            json!({"messages": [first, {"role": "assistant", "content": "At nine."}, next]}),
        ),
        (CHAT, json!({"messages": [first, in_chat, next]})),
        (
            MESSAGES,
            json!({"messages": [first, {"role": "assistant", "content": blocks}, next]}),
        ),
        (RESPONSES, json!({"input": [first, thought, said, next]})),
        (
            RESPONSES,
            json!({"input": [first, by_id(thought), by_id(said), next]}),
        ),
        (
            RESPONSES,
            json!({"input": [next], "previous_response_id": response["id"]}),
        ),
    ] {
        server
            .post(path, &with(json!({"model": "m"}), fields))
            .expect(200);
    }
    assert_eq!(stand_in.runs(), 2);
}

#[test]
fn custom_and_namespaced_calls_are_replayed_and_have_one_key_however_they_are_sent_back() {
    let (server, stand_in) = parrot();
    stand_in.will_print(both_calls());
    let response = server.post(RESPONSES, &codex_like(&[])).expect(200);
    let output = response["output"].as_array().unwrap();
    let expected = json!([
        {"type": "reasoning"},
        {"type": "function_call", "namespace": "ferry", "name": "book", "arguments": r#"{"deck":2}"#},
        {"type": "custom_tool_call", "namespace": "train", "name": "book", "input": "coach \"B\""},
    ]);
    assert!(contains(&response["output"], &expected), "{response}");
    let shapes = json!([{"namespace": "ferry"}, {"namespace": "train", "type": "custom"}]);
    assert!(contains(&stand_in.inputs()[0]["shape"]["tools"], &shapes));

    let events = stream(&server, RESPONSES, &codex_like(&[]));
    let all = |kind, pointer| each(&of_type(&events, &format!("response.{kind}")), pointer);
    assert_eq!(all("output_item.done", "/item"), response["output"]);
    assert_eq!(
        all("custom_tool_call_input.delta", "/delta"),
        json!(["coach \"B\""])
    );
    assert_eq!(
        all("custom_tool_call_input.done", "/input"),
        json!(["coach \"B\""])
    );

    stand_in.will_print("Booked.");
    let results = [
        json!({"type": "custom_tool_call_output", "call_id": "c2", "output": "OK"}),
        json!({"type": "function_call_output", "call_id": "c1", "output": "OK"}),
    ];
    let references: Vec<_> = output
        .iter()
        .map(|item| json!({"id": item["id"]}))
        .collect();
    for request in [
        codex_like(&[output, &results[..]].concat()),
        codex_like(&[&references, &results[..]].concat()),
        with(
            codex_like(&[]),
            json!({"input": results, "previous_response_id": response["id"]}),
        ),
    ] {
        server.post(RESPONSES, &request).expect(200);
    }
    assert_eq!(stand_in.runs(), 2);
}

#[test]
fn a_custom_call_and_a_providers_signature_are_replayed_in_chat() {
    let (server, stand_in) = parrot();
    let call = json!({
        "id": "c1", "type": "custom", "custom": {"name": "patch", "input": "+a"},
        "extra_content": {"google": {"thought_signature": "AA"}},
    });
    stand_in.will_print(json!({"choices": [{"message": {"tool_calls": [call]}}]}));
    let request = with(
        chat("Patch."),
        json!({"tools": [{"type": "custom", "custom": {"name": "patch"}}]}),
    );
    let message = &server.call(&request).expect(200)["choices"][0]["message"];
    assert_eq!(message["tool_calls"], json!([call]));
    assert_eq!(
        each(
            &stream(&server, CHAT, &request),
            "/choices/0/delta/tool_calls/0"
        ),
        json!([with(call, json!({"index": 0}))])
    );
}

#[test]
fn the_new_forms_are_replayed_from_a_directory_of_recordings() {
    let stand_in = StandIn::parrot();
    let setup = Setup::new().answerer(&stand_in);
    let calls = [
        (RESPONSES, codex_like(&[]), both_calls(), "output"),
        (
            CHAT,
            with(
                chat("When?"),
                json!({"logprobs": true, "web_search_options": {}}),
            ),
            full_answer(),
            "choices",
        ),
    ];
    let [recorded, replayed] = [&[][..], &["--mode", "strict"]].map(|mode| {
        let eval = Eval::start(&setup, &[&["--recordings", "recordings"], mode].concat());
        let replies = calls.each_ref().map(|(path, request, answer, member)| {
            stand_in.will_print(answer);
            eval.post(path, request).expect(200)[member].clone()
        });
        eval.finish().exits(0);
        replies
    });
    assert_eq!((recorded, stand_in.runs()), (replayed, 2));
}

#[test]
fn a_fault_in_a_namespaced_or_loaded_tool_is_named_as_the_app_knows_it() {
    let (server, _) = parrot();
    let tools = json!([{"type": "namespace", "name": "a", "tools": [{"name": "f", "parameters": {"type": "strng"}}]}]);
    let long = json!([{"type": "namespace", "name": "a".repeat(257)}]);
    for (fields, param) in [
        (json!({"input": "Hi", "tools": long}), "tools[0].name"),
        (
            json!({"input": "Hi", "tools": tools}),
            "tools[0].tools[0].parameters",
        ),
        (
            json!({"input": [{"type": "additional_tools", "tools": tools}]}),
            "input[…].tools[0].tools[0].parameters",
        ),
    ] {
        let body = server
            .post(RESPONSES, &fields)
            .refused(400, "invalid_request");
        assert_eq!(body["error"]["param"], param);
    }
}
