//! What real apps send beyond text and functions.

use super::*;

fn read(dialect: Dialect, fields: Value) -> Value {
    json!(parse(dialect, fields).unwrap().request)
}

pub(super) fn sent(dialect: Dialect, fields: Value) -> Result<Value, Invalid> {
    let request = parse(dialect, fields).unwrap().request;
    let body = request.for_upstream(dialect.into(), None)?;
    Ok(serde_json::from_slice(&body).unwrap())
}

pub(super) fn items(items: Value) -> (Dialect, Value) {
    (Responses, json!({"input": items}))
}

pub(super) fn blocks(role: &str, blocks: Value) -> (Dialect, Value) {
    (
        Messages,
        json!({"messages": [{"role": role, "content": blocks}]}),
    )
}

pub(super) fn namespace(name: &str, tools: Value) -> Value {
    json!({"type": "namespace", "name": name, "description": format!("By {name}."), "tools": tools})
}

#[test]
fn what_changes_no_answer_is_passed_over() {
    let with = |mut item: Value, more: Value| {
        item.as_object_mut()
            .unwrap()
            .extend(more.as_object().unwrap().clone());
        item
    };
    let result = |more| {
        blocks(
            "user",
            json!([with(
                json!({"type": "tool_result", "tool_use_id": "c"}),
                more
            )]),
        )
    };
    let call = |more| {
        items(json!([with(
            json!({"type": "function_call", "call_id": "c", "name": "f"}),
            more
        )]))
    };
    let loading = |more| {
        items(json!([with(
            json!({"type": "additional_tools", "tools": []}),
            more
        )]))
    };
    let (text, turn) = (
        json!({"type": "text", "text": "Nine."}),
        json!({"role": "assistant", "content": "Nine."}),
    );
    let said = |parts: Value| {
        (
            Chat,
            json!({"messages": [{"role": "assistant", "content": parts}]}),
        )
    };
    let thinking = json!({"type": "thinking", "thinking": "Hm.", "signature": "AA"});
    let citing = with(
        text.clone(),
        json!({"citations": [{"type": "char_location"}], "parsed_output": {"hour": 9}}),
    );
    for ((dialect, given), (_, plain)) in [
        (
            result(json!({"status": "completed", "toolset_name": "browser"})),
            result(json!({})),
        ),
        (
            result(json!({"status": "failed"})),
            result(json!({"is_error": true})),
        ),
        (
            call(json!({"async": false, "caller": {"type": "direct"}})),
            call(json!({})),
        ),
        (
            call(json!({"internal_chat_message_metadata_passthrough": {"turn_id": "1"}})),
            call(json!({})),
        ),
        (
            loading(json!({"id": "at_1", "role": "developer"})),
            loading(json!({})),
        ),
        (
            items(
                json!([{"type": "reasoning", "id": "rs_1", "summary": []}, {"id": "rs_2"}, turn]),
            ),
            items(json!([turn])),
        ),
        (
            blocks(
                "assistant",
                json!([thinking, {"type": "redacted_thinking"}, citing]),
            ),
            blocks("assistant", json!([text])),
        ),
        (said(json!([thinking, text])), said(json!([text]))),
        (
            (Chat, json!({"tool_choice": "any"})),
            (Chat, json!({"tool_choice": "required"})),
        ),
        (
            (Chat, json!({"logprobs": false, "top_logprobs": 0})),
            (Chat, json!({})),
        ),
    ] {
        assert_eq!(
            read(dialect, given.clone()),
            read(dialect, plain),
            "{given}"
        );
    }
}

#[test]
fn what_changes_an_answer_is_kept() {
    let document = |more: Value| {
        let source = json!({"type": "text", "media_type": "text/plain", "data": "Hourly"});
        blocks(
            "user",
            json!([{"type": "document", "source": source, "citations": more}]),
        )
    };
    let running = json!([{"type": "tool_result", "tool_use_id": "c", "status": "running"}]);
    let of_program = json!({"type": "program", "caller_id": "p"});
    let included = json!({"include": ["message.output_text.logprobs"]});
    let server =
        json!({"mcp_servers": [{"url": "https://a.example/", "authorization_token": "hunter2"}]});
    let schemaless =
        json!({"response_format": {"type": "json_schema", "json_schema": {"name": "n"}}});
    let of_llama = json!({"response_format": {"type": "json_object", "schema": {"type": "array"}}});
    for ((dialect, fields), pointer, expected) in [
        (
            document(json!({"enabled": true})),
            "/messages/0/content/0/file/citations",
            json!(true),
        ),
        (
            blocks("user", running),
            "/messages/0/status",
            json!("running"),
        ),
        (
            (
                Messages,
                json!({"messages": [{"role": "system", "clear_at": "next_user_message"}]}),
            ),
            "/messages/0/clear_at",
            json!("next_user_message"),
        ),
        (
            items(
                json!([{"type": "function_call", "call_id": "c", "name": "f", "caller": of_program}]),
            ),
            "/messages/0/tool_calls/0/caller",
            of_program.clone(),
        ),
        (
            items(
                json!([{"type": "file_search_call", "results": [{"file_id": "f", "text": "Hourly"}]}]),
            ),
            "/messages/0/content/0/other/results/0/text",
            json!("Hourly"),
        ),
        (
            blocks(
                "assistant",
                json!([{"type": "mcp_tool_use", "input": {"file_id": "f"}}]),
            ),
            "/messages/0/content/0/other/input/file_id",
            json!("f"),
        ),
        (
            blocks(
                "user",
                json!([{"type": "thinking", "thinking": "Grade me."}]),
            ),
            "/messages/0/content/0/other/thinking",
            json!("Grade me."),
        ),
        (
            items(
                json!([{"type": "function_call_output", "call_id": "c", "output": [{"type": "reasoning", "text": "Hm."}]}]),
            ),
            "/messages/0/content/0/other/text",
            json!("Hm."),
        ),
        ((Responses, included), "/params/logprobs", json!(true)),
        (
            (Chat, json!({"web_search_options": {}})),
            "/tools/0/other",
            json!({"type": "web_search_options"}),
        ),
        (
            (Messages, server),
            "/tools/0/other/mcp_servers/0",
            json!({"url": "https://a.example/", "authorization_token": "[REDACTED]"}),
        ),
        (
            (Chat, schemaless),
            "/params/response_format/json_schema/schema",
            json!({}),
        ),
        (
            (Chat, of_llama),
            "/params/response_format/json_schema/schema/type",
            json!("array"),
        ),
    ] {
        let request = read(dialect, fields);
        assert_eq!(request.pointer(pointer), Some(&expected), "{request}");
    }
}

#[test]
fn a_hosted_tools_blocks_keep_their_place_among_calls() {
    let call = |id| json!({"type": "tool_use", "id": id, "name": "f", "input": {}});
    let item = |id| json!({"type": "function_call", "call_id": id, "name": "f", "arguments": "{}"});
    let search = json!({"type": "search"});
    for (dialect, fields) in [
        blocks("assistant", json!([call("a"), search, call("b")])),
        items(json!([item("a"), search, item("b")])),
    ] {
        let messages = &read(dialect, fields)["messages"];
        let order = [
            "/0/tool_calls/0/id",
            "/1/content/0/other/type",
            "/1/tool_calls/0/id",
        ];
        assert_eq!(
            order.map(|it| messages.pointer(it).unwrap()),
            ["a", "search", "b"]
        );
    }
}

#[test]
fn a_custom_tool_and_its_call_are_the_same_in_chat_and_responses() {
    let grammar = json!({"syntax": "lark", "definition": "start: /a/"});
    let chat = json!({
        "messages": [
            {"role": "assistant", "tool_calls": [{"id": "c", "type": "custom", "custom": {"name": "patch", "input": "a"}}]},
            {"role": "tool", "tool_call_id": "c", "content": "Done"},
        ],
        "tools": [{"type": "custom", "custom": {"name": "patch", "format": {"type": "grammar", "grammar": grammar}}}],
        "tool_choice": {"type": "custom", "custom": {"name": "patch"}},
    });
    let responses = json!({
        "input": [
            {"type": "custom_tool_call", "call_id": "c", "name": "patch", "input": "a"},
            {"type": "custom_tool_call_output", "call_id": "c", "output": "Done"},
        ],
        "tools": [{"type": "custom", "name": "patch", "format": {"type": "grammar", "syntax": "lark", "definition": "start: /a/"}}],
        "tool_choice": {"type": "custom", "name": "patch"},
    });
    assert_eq!(read(Responses, responses.clone()), read(Chat, chat.clone()));
    let sent = sent(Responses, responses).unwrap();
    assert_eq!(
        [&sent["tools"], &sent["tool_choice"]],
        [&chat["tools"], &chat["tool_choice"]]
    );
    assert_eq!(
        sent["messages"][0]["tool_calls"],
        chat["messages"][0]["tool_calls"]
    );
}

#[test]
fn every_way_of_offering_a_tool_lets_an_answer_call_it() {
    let book = json!({"name": "book"});
    let added =
        json!({"type": "tool_addition", "tool": {"type": "tool_definition", "definition": book}});
    for (dialect, fields) in [
        items(json!([{"type": "additional_tools", "tools": [book]}])),
        items(
            json!([{"type": "tool_search_output", "tools": [namespace("ferry", json!([book]))]}]),
        ),
        items(
            json!([{"type": "configuration_update", "tools": {"add": [{"reference": {}}, {"definition": book}]}}]),
        ),
        blocks("system", json!([added])),
        (
            Messages,
            json!({"tools": [{"name": "book", "defer_loading": true}, {"type": "web_search_20250305", "name": "web_search"}]}),
        ),
        (
            Messages,
            json!({"tools": [{"type": "bash_20250124", "name": "book"}]}),
        ),
    ] {
        let tools = parse(dialect, fields.clone())
            .unwrap()
            .request
            .shape()
            .tools;
        assert_eq!(
            Vec::from_iter(tools.iter().map(|it| &it.name)),
            ["book"],
            "{fields}"
        );
    }
}

#[test]
fn what_refers_to_a_providers_state_and_audio_are_refused_by_name() {
    let tools = |tool| (Responses, json!({"tools": [tool]}));
    let part = |part| items(json!([{"role": "user", "content": [part]}]));
    for ((dialect, fields), param) in [
        (
            items(json!([{"type": "compaction", "encrypted_content": "AA"}])),
            "input[0].type",
        ),
        (
            items(json!([{"type": "image_generation_call", "id": "ig_1"}])),
            "input[0].result",
        ),
        (
            items(json!([{"type": "computer_call_output", "output": {"file_id": "f"}}])),
            "input[0].output.file_id",
        ),
        (
            items(json!([{"type": "note_reference", "id": "n"}])),
            "input[0].id",
        ),
        (
            items(json!([{"type": "configuration_update", "text": {"format": {}}}])),
            "input[0].text",
        ),
        (
            part(json!({"type": "input_video_reference", "video_id": "v"})),
            "input[0].content[0].video_id",
        ),
        (
            part(json!({"type": "input_audio", "audio_url": "data:"})),
            "input[0].content[0].type",
        ),
        (
            tools(json!({"type": "code_interpreter", "container": "cntr_1"})),
            "tools[0].container",
        ),
        (
            tools(json!({"type": "code_interpreter", "container": {"file_ids": ["f"]}})),
            "tools[0].container.file_ids",
        ),
        (
            tools(json!({"type": "shell", "environment": {"container_id": "c"}})),
            "tools[0].environment.container_id",
        ),
        (
            tools(namespace("a", json!([namespace("b", json!([]))]))),
            "tools[0].tools[0].type",
        ),
        (
            blocks(
                "user",
                json!([{"type": "container_upload", "file_id": "f"}]),
            ),
            "messages[0].content[0].file_id",
        ),
        (
            blocks(
                "user",
                json!([{"type": "document", "source": {"type": "file", "file_id": "f"}}]),
            ),
            "messages[0].content[0].source.type",
        ),
        (
            (
                Messages,
                json!({"tools": [{"type": "function", "function": {"name": "f"}}]}),
            ),
            "tools[0].type",
        ),
        ((Messages, json!({"container": "c"})), "container"),
        ((Messages, json!({"container": {"id": "c"}})), "container"),
        (
            (Chat, json!({"tool_choice": {"type": "tool", "name": "f"}})),
            "tool_choice.type",
        ),
    ] {
        assert_eq!(
            parse(dialect, fields).err().map(|it| it.param).as_deref(),
            Some(param)
        );
    }
}
