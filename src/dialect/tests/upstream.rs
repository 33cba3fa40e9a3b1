//! What the upstream is asked when an app sends more than text and functions.

use super::traffic::{blocks, items, namespace, sent};
use super::*;
use crate::call::judge_completion;
use crate::runner::Printed;

#[test]
fn the_upstream_gets_namespaced_and_deferred_tools_as_plain_ones_and_its_calls_are_mapped_back() {
    let function = |name| json!({"type": "function", "name": name, "defer_loading": true});
    let fields = json!({
        "input": [
            {"type": "additional_tools", "tools": [namespace("train", json!([function("book")]))]},
            {"role": "user", "content": "Book."},
            {"type": "configuration_update", "reasoning": {"effort": "low"}},
            {"type": "reasoning", "summary": [{"type": "summary_text", "text": "Hm."}]},
            {"type": "tool_search_call", "arguments": {}},
            {"type": "configuration_update", "tools": {"add": [{"definition": function("ferry__book")}]}},
            {"type": "tool_search_output", "tools": [function("ferry__book")]},
            {"type": "function_call", "call_id": "c", "namespace": "train", "name": "book", "arguments": "{}"},
            {"type": "function_call_output", "call_id": "c", "output": "Full"},
        ],
        "tools": [{"type": "tool_search"}, namespace("ferry", json!([function("book"), function("cancel")]))],
        "tool_choice": {"type": "function", "name": "book", "namespace": "ferry"},
        "reasoning": {"effort": "high", "context": "all_turns"},
        "top_logprobs": 2,
    });
    let tool = |name, description: Option<&str>| {
        let mut function = json!({"name": name});
        description
            .into_iter()
            .for_each(|it| function["description"] = it.into());
        json!({"type": "function", "function": function})
    };
    let call = |name| json!({"id": "c", "type": "function", "function": {"name": name, "arguments": "{}"}});
    let expected = json!({
        "model": "m", "reasoning_effort": "low", "logprobs": true, "top_logprobs": 2,
        "messages": [
            {"role": "user", "content": "Book."},
            {"role": "assistant", "content": null, "tool_calls": [call("train__book")]},
            {"role": "tool", "tool_call_id": "c", "content": "Full"},
        ],
        "tools": [
            tool("ferry__book_0_1", Some("By ferry.")), tool("cancel", Some("By ferry.")),
            tool("train__book", Some("By train.")), tool("ferry__book", None),
        ],
        "tool_choice": tool("ferry__book_0_1", None),
    });
    assert_eq!(sent(Responses, fields.clone()).unwrap(), expected);

    let request = parse(Responses, fields).unwrap().request;
    for (name, full_name, is_valid) in [
        ("ferry__book_0_1", json!(["ferry", "book"]), true),
        ("cancel", json!(["ferry", "cancel"]), false),
        ("ferry__book", json!([null, "ferry__book"]), false),
    ] {
        let reply = json!({"choices": [{"message": {"tool_calls": [call(name)]}}]}).to_string();
        let answer = judge_completion(&request, &Printed::new(reply.as_bytes()).unwrap()).unwrap();
        let call = &answer.tool_calls()[0];
        assert_eq!(json!([call.namespace, call.function.name]), full_name);
        assert_eq!(answer.is_valid(), is_valid, "{name}");
    }
}

#[test]
fn the_upstream_gets_reasoning_back_only_from_an_app_of_its_own_api() {
    let mut call = weather_call("{}");
    call["extra_content"] = json!({"google": {"thought_signature": "AA"}});
    let turn = json!({"role": "assistant", "content": "Nine.", "reasoning_content": "Hm.", "tool_calls": [call]});
    assert_eq!(
        sent(Chat, json!({"messages": [turn]})).unwrap()["messages"],
        json!([turn])
    );
    let thinking =
        json!([{"type": "thinking", "thinking": "Hm."}, {"type": "text", "text": "Nine."}]);
    let turns =
        |said| json!([{"role": "assistant", "content": said}, {"role": "user", "content": "Why?"}]);
    assert_eq!(
        sent(Messages, json!({"messages": turns(thinking)})).unwrap()["messages"],
        turns(json!("Nine."))
    );
}

/// Reading the callers again for each tool would take minutes.
#[test]
fn a_namespaces_own_members_are_checked_once_for_the_upstream() {
    let tools: Value = (0..20_000)
        .map(|it| json!({"name": it.to_string()}))
        .collect();
    let count = |last| {
        let mut large = namespace("a", tools.clone());
        large["allowed_callers"] = std::iter::repeat_n("program", 200_000)
            .chain([last])
            .collect();
        let body = sent(Responses, json!({"tools": [large]})).map_err(|it| it.param)?;
        Ok(body["tools"].as_array().unwrap().len())
    };
    assert_eq!(count("direct"), Ok(20_000));
    assert_eq!(count("program"), Err("tools[0]".to_owned()));
}

#[test]
fn the_upstream_gets_a_chat_apps_video_as_it_was_sent() {
    let video = json!({"type": "video_url", "video_url": {"url": "https://a.example/v.mp4"}});
    let messages = json!([{"role": "user", "content": [{"type": "text", "text": "What?"}, video]}]);
    assert_eq!(
        sent(Chat, json!({"messages": messages})).unwrap()["messages"],
        messages
    );
}

#[test]
fn what_the_upstream_cannot_be_given_whole_is_named_as_the_app_knows_it() {
    let tools = |dialect, tool| (dialect, json!({"tools": [{"name": "f"}, tool]}));
    let many: Value = (0..9).map(|it| json!({"name": it.to_string()})).collect();
    let wordy = json!({"type": "namespace", "name": "a", "description": "a".repeat(1 << 20), "tools": many});
    let cited = json!({"type": "search_result", "citations": {"enabled": true}});
    for ((dialect, fields), param) in [
        (tools(Responses, json!({"type": "web_search"})), "tools[1]"),
        (tools(Responses, wordy), "tools[1]"),
        (
            tools(
                Responses,
                json!({"type": "tool_search", "execution": "client"}),
            ),
            "tools[1]",
        ),
        (
            tools(
                Responses,
                namespace("a", json!([{"name": "g", "async": true}])),
            ),
            "tools[1]",
        ),
        (
            tools(Messages, json!({"type": "bash_20250124", "name": "bash"})),
            "tools[1]",
        ),
        (
            tools(
                Messages,
                json!({"name": "g", "allowed_callers": ["code_execution_20250825"]}),
            ),
            "tools[1]",
        ),
        (
            (
                Responses,
                json!({"tools": [{"type": "tool_search"}, {"name": "f"}], "tool_choice": {"type": "tool_search"}}),
            ),
            "tool_choice",
        ),
        (
            (Chat, json!({"web_search_options": {}})),
            "web_search_options",
        ),
        (
            (Messages, json!({"mcp_servers": [{"name": "a"}]})),
            "mcp_servers",
        ),
        (items(json!([{"type": "web_search_call"}])), "input"),
        (
            items(json!([{"type": "additional_tools", "tools": [{"type": "web_search"}]}])),
            "input",
        ),
        (
            items(json!([{"type": "function_call", "call_id": "c", "name": "f", "async": true}])),
            "input",
        ),
        (blocks("user", json!([cited])), "messages"),
        (
            blocks("assistant", json!("The ferry leaves at")),
            "messages",
        ),
        (
            items(json!([{"type": "configuration_update", "tools": {"replace": []}}])),
            "input",
        ),
        (
            blocks(
                "user",
                json!([{"type": "tool_result", "tool_use_id": "c", "status": "running"}]),
            ),
            "messages",
        ),
    ] {
        assert_eq!(
            sent(dialect, fields.clone()).unwrap_err().param,
            param,
            "{fields}"
        );
    }
    let (_, found) = blocks(
        "user",
        json!([{"type": "search_result", "title": "Timetable"}]),
    );
    let text = &sent(Messages, found).unwrap()["messages"][0]["content"];
    assert_eq!(text, r#"{"type":"search_result","title":"Timetable"}"#);
}
