//! The three APIs: one recording serves all, and each reply is whole in its own form.

use serde_json::{Value, json};

use crate::support::{Reply, Server, Setup, StandIn, chat, with};

const CHAT: &str = "/v1/chat/completions";
const RESPONSES: &str = "/v1/responses";
const MESSAGES: &str = "/v1/messages";

fn hello(path: &str) -> Value {
    if path == RESPONSES {
        json!({"model": "m", "input": "Hello"})
    } else {
        chat("Hello")
    }
}

fn store(server: &Server, request: &Value, response: Value) {
    server
        .post(
            "/api/v1/projects/default/entries",
            &json!({"request": request, "response": response}),
        )
        .expect(201);
}

/// The same conversation in each API, with everything that they spell differently.
fn one_conversation() -> [(&'static str, Value); 3] {
    let (png, image) = ("iVBORw0K", "data:image/png;base64,iVBORw0K");
    let order = json!({"type": "object", "properties": {"n": {"type": "integer"}}});
    let verdict = json!({"type": "object", "required": ["ok"]});
    let call = |id: &str, n: u8| {
        json!({
            "id": id,
            "type": "function",
            "function": {"name": "track", "arguments": format!("{{\"n\": {n}}}")},
        })
    };
    let chat = json!({
        "model": "m",
        "messages": [
            {"role": "system", "content": "Be brief."},
            {"role": "user", "content": [{"type": "text", "text": "These?"}, {"type": "image_url", "image_url": {"url": image}}]},
            {"role": "assistant", "content": "Checking.", "tool_calls": [call("a", 1), call("b", 2)]},
            {"role": "tool", "tool_call_id": "b", "content": "lost"},
            {"role": "tool", "tool_call_id": "a", "content": "here"},
            {"role": "user", "content": "So?"},
        ],
        "tools": [{"type": "function", "function": {"name": "track", "description": "Finds.", "parameters": order}}],
        "tool_choice": "auto", "parallel_tool_calls": false, "max_tokens": 50,
        "response_format": {"type": "json_schema", "json_schema": {"name": "verdict", "schema": verdict, "strict": true}},
    });
    let responses = json!({
        "model": "m", "instructions": "Be brief.",
        "input": [
            {"role": "user", "content": [{"type": "input_text", "text": "These?"}, {"type": "input_image", "image_url": image, "detail": "auto"}]},
            {"type": "message", "id": "msg_1", "status": "completed", "role": "assistant", "content": [{"type": "output_text", "text": "Checking.", "annotations": []}]},
            {"type": "function_call", "call_id": "x", "name": "track", "arguments": "{\"n\":1}"},
            {"type": "function_call", "call_id": "y", "name": "track", "arguments": "{\"n\":2}"},
            {"type": "function_call_output", "call_id": "y", "output": "lost"},
            {"type": "function_call_output", "call_id": "x", "output": [{"type": "input_text", "text": "here"}]},
            {"role": "user", "content": "So?"},
        ],
        "tools": [{"type": "function", "name": "track", "description": "Finds.", "parameters": order, "strict": false}],
        "tool_choice": "auto", "parallel_tool_calls": false, "max_output_tokens": 50,
        "text": {"format": {"type": "json_schema", "name": "final_output", "schema": verdict, "strict": true}},
    });
    let used =
        |id: &str, n: u8| json!({"type": "tool_use", "id": id, "name": "track", "input": {"n": n}});
    let result = |id: &str, text: &str| {
        json!({
            "type": "tool_result",
            "tool_use_id": id,
            "content": text,
            "is_error": false,
        })
    };
    let messages = json!({
        "model": "m",
        "system": [{"type": "text", "text": "Be brief.", "cache_control": {"type": "ephemeral"}}],
        "messages": [
            {"role": "user", "content": [{"type": "text", "text": "These?"}, {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": png}}]},
            {"role": "assistant", "content": [{"type": "text", "text": "Checking."}, used("p", 1), used("q", 2)]},
            {"role": "user", "content": [result("q", "lost"), result("p", "here"), {"type": "text", "text": "So?"}]},
        ],
        "tools": [{"name": "track", "description": "Finds.", "input_schema": order}],
        "tool_choice": {"type": "auto", "disable_parallel_tool_use": true}, "max_tokens": 50,
        "output_config": {"format": {"type": "json_schema", "schema": verdict}},
    });
    [(CHAT, chat), (RESPONSES, responses), (MESSAGES, messages)]
}

#[test]
fn a_conversation_recorded_through_any_api_replays_through_all() {
    for (first, recorded) in one_conversation() {
        let stand_in = StandIn::new(r#"echo '{"ok": "yes-yes"}'"#);
        let server = Setup::new().answerer(&stand_in).start_answering();
        server.configure(json!({"include_params": ["model", "max_tokens"]}));
        assert_eq!(
            server.post(first, &recorded).header("x-semula-outcome"),
            "recorded"
        );
        for (path, body) in one_conversation() {
            for stream in [false, true] {
                let reply = server.post(path, &with(body.clone(), json!({"stream": stream})));
                assert!(
                    reply.header("x-semula-outcome") == "hit" && reply.text.contains("yes-yes"),
                    "{path}: {reply:?}"
                );
            }
        }
        let [input] = &stand_in.inputs()[..] else {
            panic!("one run")
        };
        let (seen, [(_, chat), ..]) = (&input["request"], one_conversation());
        assert_eq!(
            (&seen["tools"], &seen["messages"][1]),
            (&chat["tools"], &chat["messages"][1]),
            "{first}"
        );
        assert_eq!(
            seen["messages"][3]["tool_call_id"],
            seen["messages"][2]["tool_calls"][1]["id"]
        );
    }
}

#[test]
fn requests_that_real_clients_sent_are_answered_by_their_own_skeleton() {
    let server = Setup::new().start();
    server.configure(json!({"mode": "record"}));
    for (number, line) in include_str!("fixtures/captured_requests.jsonl")
        .lines()
        .enumerate()
    {
        let captured: Value = serde_json::from_str(line).unwrap();
        let body = with(
            captured["body"].clone(),
            json!({"model": format!("model-{number}")}),
        );
        let held = server.post_in_background(captured["path"].as_str().unwrap(), &body);
        for parked in server.wait_for_pending(body["n"].as_u64().unwrap_or(1) as usize) {
            let view = server
                .get(&format!(
                    "/api/v1/pending/{}",
                    parked["id"].as_str().unwrap()
                ))
                .expect(200);
            assert_eq!(view["shape"]["skeleton_valid"], true, "{line}");
            server
                .answer(&parked, &view["shape"]["skeleton"])
                .expect(200);
        }
        assert_eq!(held.join().unwrap().status, 200, "{line}");
    }
}

/// An answer of text and one call, recorded in chunks, as `path` gives it: whole, and streamed.
fn served(path: &str) -> (Value, Reply) {
    let server = Setup::new().start();
    let piece = |function: Value| {
        json!({
            "tool_calls": [{"index": 0, "id": "call_1", "function": function}],
        })
    };
    let chunks = json!([
        "On ",
        "it, {{request.model}}.",
        piece(json!({"name": "track", "arguments": "{\"n\""})),
        piece(json!({"arguments": ": 7}"}))
    ]);
    let tools = |path| match path {
        CHAT => json!({"tools": [{"type": "function", "function": {"name": "track"}}]}),
        RESPONSES => json!({"tools": [{"type": "function", "name": "track"}]}),
        _ => json!({"tools": [{"name": "track", "input_schema": {}}]}),
    };
    let usage = json!({"prompt_tokens": 11, "completion_tokens": 5});
    store(
        &server,
        &with(hello(CHAT), tools(CHAT)),
        json!({"chunks": chunks, "usage": usage}),
    );
    let body = with(hello(path), tools(path));
    let streamed = server.post(
        path,
        &with(
            body.clone(),
            json!({"stream": true, "stream_options": {"include_usage": true}}),
        ),
    );
    assert!(
        streamed
            .header("content-type")
            .starts_with("text/event-stream")
    );
    (server.post(path, &body).expect(200), streamed)
}

fn each(events: &[Value], pointer: &str) -> Value {
    events
        .iter()
        .filter_map(|event| event.pointer(pointer))
        .filter(|found| !found.is_null())
        .cloned()
        .collect()
}

/// The `event:` lines, which must agree with the events' own types.
fn names(stream: &Reply) -> String {
    let names: Vec<_> = stream
        .text
        .lines()
        .filter_map(|line| line.strip_prefix("event: "))
        .collect();
    assert_eq!(json!(names), each(&stream.events(), "/type"));
    names.join(" ").replace("response.", "")
}

#[test]
fn a_chat_completion_is_whole() {
    let (whole, stream) = served(CHAT);
    let call = json!({
        "id": "call_1",
        "type": "function",
        "function": {"name": "track", "arguments": "{\"n\": 7}"},
    });
    let message = json!({
        "role": "assistant",
        "content": "On it, m.",
        "refusal": null,
        "annotations": [],
        "tool_calls": [call],
    });
    assert_eq!(
        whole["choices"],
        json!([{"index": 0, "message": message, "logprobs": null, "finish_reason": "tool_calls"}])
    );
    assert_eq!(
        whole["usage"],
        json!({"prompt_tokens": 11, "completion_tokens": 5, "total_tokens": 16})
    );

    let events = stream.events();
    assert!(
        events
            .iter()
            .all(|event| event["id"] == whole["id"] && event["object"] == "chat.completion.chunk")
    );
    assert_eq!(each(&events, "/choices/0/delta/role"), json!(["assistant"]));
    assert_eq!(
        each(&events, "/choices/0/delta/content"),
        json!(["", "On ", "it, m."])
    );
    assert_eq!(
        each(&events, "/choices/0/delta/tool_calls/0"),
        json!([
            {"index": 0, "id": "call_1", "type": "function", "function": {"name": "track", "arguments": "{\"n\""}},
            {"index": 0, "function": {"arguments": ": 7}"}},
        ])
    );
    assert_eq!(
        each(&events, "/choices/0/finish_reason"),
        json!(["tool_calls"])
    );
    assert_eq!(each(&events, "/usage"), json!([whole["usage"]]));
    assert!(stream.text.ends_with("data: [DONE]\n\n"));
}

#[test]
fn a_response_is_whole() {
    let (whole, stream) = served(RESPONSES);
    let [text, call] = &whole["output"].as_array().unwrap()[..] else {
        panic!("{whole}")
    };
    assert_eq!(
        text["content"],
        json!([{"type": "output_text", "text": "On it, m.", "annotations": [], "logprobs": []}])
    );
    assert_eq!(
        json!([call["call_id"], call["name"], call["arguments"]]),
        json!(["call_1", "track", "{\"n\": 7}"])
    );
    assert_eq!(
        json!([whole["status"], whole["usage"]["total_tokens"]]),
        json!(["completed", 16])
    );

    let events = stream.events();
    assert_eq!(
        names(&stream),
        "created in_progress output_item.added content_part.added output_text.delta output_text.delta output_text.done \
         content_part.done output_item.done output_item.added function_call_arguments.delta \
         function_call_arguments.delta function_call_arguments.done output_item.done completed"
    );
    assert_eq!(
        each(&events, "/sequence_number"),
        (0..events.len()).collect::<Value>()
    );
    assert_eq!(
        each(&events, "/delta"),
        json!(["On ", "it, m.", "{\"n\"", ": 7}"])
    );
    assert_eq!(
        each(&events, "/output_index"),
        json!([0, 0, 0, 0, 0, 0, 0, 1, 1, 1, 1, 1])
    );
    assert_eq!(
        each(&events, "/response/id"),
        json!([whole["id"], whole["id"], whole["id"]])
    );
    assert_eq!([&events[8]["item"], &events[13]["item"]], [text, call]);
    assert_eq!(events[14]["response"]["output"], whole["output"]);
}

#[test]
fn a_message_is_whole() {
    let (whole, stream) = served(MESSAGES);
    let call = |input| json!({"type": "tool_use", "id": "call_1", "name": "track", "input": input});
    assert_eq!(
        whole["content"],
        json!([{"type": "text", "text": "On it, m."}, call(json!({"n": 7}))])
    );
    assert_eq!(
        json!([whole["type"], whole["role"], whole["stop_reason"]]),
        json!(["message", "assistant", "tool_use"])
    );
    assert_eq!(
        whole["usage"],
        json!({"input_tokens": 11, "output_tokens": 5})
    );

    let events = stream.events();
    let block = "content_block_start content_block_delta content_block_delta content_block_stop";
    assert_eq!(
        names(&stream),
        format!("message_start {block} {block} message_delta message_stop")
    );
    assert_eq!(
        each(&events, "/content_block"),
        json!([{"type": "text", "text": ""}, call(json!({}))])
    );
    assert_eq!(each(&events, "/delta/text"), json!(["On ", "it, m."]));
    assert_eq!(
        each(&events, "/delta/partial_json"),
        json!(["{\"n\"", ": 7}"])
    );
    assert_eq!(each(&events, "/delta/stop_reason"), json!(["tool_use"]));
    assert_eq!(each(&events, "/usage"), json!([whole["usage"]]));
}

#[test]
fn a_reply_cut_short_says_so_and_usage_is_estimated() {
    let server = Setup::new().start();
    store(
        &server,
        &hello(CHAT),
        json!({"content": "Once upon", "finish_reason": "length"}),
    );
    let reply = |path| server.post(path, &hello(path)).expect(200);
    assert_eq!(
        reply(CHAT)["usage"],
        json!({"prompt_tokens": 4 + 2, "completion_tokens": 3, "total_tokens": 9})
    );
    assert_eq!(
        reply(RESPONSES)["incomplete_details"],
        json!({"reason": "max_output_tokens"})
    );
    assert_eq!(reply(MESSAGES)["stop_reason"], "max_tokens");
    let stream = server.post(RESPONSES, &with(hello(RESPONSES), json!({"stream": true})));
    assert!(names(&stream).ends_with(" incomplete"));
}

#[test]
fn what_cannot_be_honoured_is_refused_by_name_and_nothing_is_parked() {
    let server = Setup::new().start();
    server.configure(json!({"mode": "record"}));
    let part = |part: Value| json!([{"role": "user", "content": [part]}]);
    let remote = json!({"$ref": format!("{}/health", server.url)});
    for (path, fields, param, named) in [
        (CHAT, json!({"stream": "yes"}), "stream", "true or false"),
        (CHAT, json!({"n": 0}), "n", "128"),
        (CHAT, json!({"n": 129}), "n", "128"),
        (CHAT, json!({"model": "m".repeat(257)}), "model", "256"),
        (
            CHAT,
            json!({"modalities": ["text", "audio"]}),
            "modalities",
            "audio",
        ),
        (
            CHAT,
            json!({"functions": [{"name": "f"}]}),
            "functions",
            "tools",
        ),
        (
            CHAT,
            json!({"messages": part(json!({"type": "input_audio"}))}),
            "messages[0].content[0].type",
            "input_audio",
        ),
        (
            CHAT,
            json!({"tools": [{"function": {"name": "f", "parameters": remote}}]}),
            "tools[0].function.parameters",
            "fetched",
        ),
        (
            RESPONSES,
            json!({"input": 7}),
            "input",
            "a string or an array",
        ),
        (RESPONSES, json!({"input": []}), "input", "required"),
        (RESPONSES, json!({"n": 2}), "n", "one choice"),
        (
            RESPONSES,
            json!({"background": true}),
            "background",
            "not supported",
        ),
        (
            RESPONSES,
            json!({"conversation": "conv_1"}),
            "conversation",
            "previous_response_id",
        ),
        (
            RESPONSES,
            json!({"prompt": {"id": "p"}}),
            "prompt",
            "not supported",
        ),
        (
            RESPONSES,
            json!({"tools": [{"type": "code_interpreter", "container": "cntr_1"}]}),
            "tools[0].container",
            "no containers",
        ),
        (
            RESPONSES,
            json!({"tool_choice": {"type": "file_search"}}),
            "tool_choice",
            "file_search",
        ),
        (
            RESPONSES,
            json!({"input": [{"type": "compaction", "encrypted_content": "AAAA"}]}),
            "input[0].type",
            "compaction",
        ),
        (
            RESPONSES,
            json!({"input": part(json!({"type": "input_image", "file_id": "f"}))}),
            "input[0].content[0].file_id",
            "inline",
        ),
        (
            RESPONSES,
            json!({"tools": [{"name": "f", "parameters": {"type": "strng"}}]}),
            "tools[0].parameters",
            "strng",
        ),
        (
            RESPONSES,
            json!({"text": {"format": {"type": "json_schema", "schema": remote}}}),
            "text.format.schema",
            "fetched",
        ),
        (
            MESSAGES,
            json!({"messages": []}),
            "messages",
            "at least one",
        ),
        (MESSAGES, json!({"system": 7}), "system", "a string"),
        (
            MESSAGES,
            json!({"container": "container_1"}),
            "container",
            "no containers",
        ),
        (
            MESSAGES,
            json!({"messages": part(json!({"type": "tool_use"}))}),
            "messages[0].content[0].type",
            "role",
        ),
        (
            MESSAGES,
            json!({"tools": [{"name": "f", "input_schema": remote}]}),
            "tools[0].input_schema",
            "fetched",
        ),
        (
            MESSAGES,
            json!({"output_config": {"format": {"type": "json_schema", "schema": remote}}}),
            "output_config.format.schema",
            "fetched",
        ),
    ] {
        let body = server
            .post(path, &with(hello(path), fields))
            .refused(400, "invalid_request");
        let message = body["error"]["message"].as_str().unwrap();
        assert!(
            body["error"]["param"] == param && message.contains(param) && message.contains(named),
            "{body}"
        );
        assert_eq!(body["type"] == "error", path == MESSAGES);
        assert_eq!(body["error"]["type"], "invalid_request_error");
    }
    assert_eq!(server.pending().len(), 0);
}
