//! Hosted, custom, namespaced and loaded tools: how they are stored and keyed, and how they are
//! called.

use super::*;
use crate::secret::redact::Redactor;

/// Users' databases and bundles hold these forms too.
const STORED: &str = r#"{"messages":[{"role":"developer","content":[{"type":"other","other":{"type":"additional_tools"}},{"type":"tools","tools":[{"type":"namespace","namespace":{"name":"ferry","description":"Tickets","tools":[{"type":"function","function":{"name":"book"}}]}}]}]},{"role":"assistant","content":"","tool_calls":[{"id":"c1","type":"function","function":{"name":"book","namespace":"ferry","arguments":"{}"},"extra_content":{"google":{"thought_signature":"AA"}},"async":true},{"id":"c2","type":"custom","custom":{"name":"patch","input":"+a"}}]}],"tools":[{"type":"custom","custom":{"name":"patch","format":{"type":"grammar","grammar":{"syntax":"regex","definition":"\\+\\w"}}}},{"type":"other","other":{"type":"web_search"}}],"params":{"tool_choice":{"type":"allowed_tools","allowed_tools":{"mode":"auto","tools":[{"type":"function","function":{"name":"book","namespace":"ferry"}},{"type":"custom","custom":{"name":"patch"}},{"type":"other","other":{"type":"web_search"}}]}}}}"#;

fn needing(key: &str) -> Value {
    json!({"type": "object", "properties": {key: {"type": "integer"}}, "required": [key]})
}

fn namespace(name: &str, tools: Value) -> Value {
    json!({"type": "namespace", "namespace": {"name": name, "tools": tools}})
}

fn custom(name: &str, regex: Option<&str>) -> Value {
    let grammar = |it| json!({"type": "grammar", "grammar": {"syntax": "regex", "definition": it}});
    json!({"type": "custom", "custom": {"name": name, "format": regex.map(grammar)}})
}

fn calling(call: Value) -> Value {
    json!({"tool_calls": [call]})
}

fn two_books() -> Value {
    json!([
        namespace(
            "ferry",
            json!([tool("book", needing("deck")), tool("cancel", json!({}))])
        ),
        namespace("train", json!([tool("book", needing("coach"))])),
    ])
}

#[test]
fn the_stored_form_opens_unchanged_whatever_is_redacted() {
    let stored = Request::from_stored(STORED).unwrap();
    assert_eq!(serde_json::to_string(&stored).unwrap(), STORED);
    for pattern in [r"\w+", "(?s).+", "type|other|async", "[a-z]"] {
        let mut request = stored.clone();
        request.redact(&Redactor::new(true, &[pattern.to_owned()]).unwrap());
        let reopened = Request::from_stored(&json!(request).to_string()).unwrap();
        assert_eq!(reopened.key(&exact()), request.key(&exact()), "{pattern}");
    }
}

#[test]
fn each_piece_is_keyed_and_redacted_but_ids_and_signatures_are_not_keyed() {
    let key = |text: &str| Request::from_stored(text).unwrap().key(&exact());
    let secret = "ghp_Zq7Lw2Xv9Kp4Rt6Yb8Nm3Hc5Jd1Fg0Sa2Ue1";
    let counting = [
        "additional_tools",
        "ferry",
        "Tickets",
        "book",
        "+a",
        "patch",
        "regex",
        "web_search",
    ];
    for (word, counts) in counting
        .map(|it| (it, true))
        .into_iter()
        .chain([("c2", false), ("AA", false)])
    {
        let places: Vec<_> = STORED.match_indices(&format!("\"{word}\"")).collect();
        assert!(!places.is_empty(), "{word}");
        for (at, old) in places {
            let mut changed = STORED.to_owned();
            changed.replace_range(at..at + old.len(), &format!("\"{secret}\""));
            assert_eq!(key(&changed) != key(STORED), counts, "{word} at {at}");
            let mut request = Request::from_stored(&changed).unwrap();
            request.redact(&Redactor::new(true, &[]).unwrap());
            assert!(
                !json!(request).to_string().contains(secret),
                "{word} at {at}"
            );
        }
    }
    assert_ne!(key(&STORED.replace(r#","async":true"#, "")), key(STORED));
}

#[test]
fn a_hosted_call_is_paired_with_its_result_by_position_and_any_other_id_counts() {
    let key = |blocks: Value| {
        let turn = json!({"role": "assistant", "content": blocks});
        request(json!({"messages": [turn]})).key(&exact())
    };
    let search = |first, second, answered| {
        key(json!([
            {"type": "server_tool_use", "id": first, "input": {"query": "a"}},
            {"type": "server_tool_use", "id": second, "input": {"query": "b"}},
            {"type": "web_search_tool_result", "tool_use_id": answered},
        ]))
    };
    assert_eq!(search("1", "2", "1"), search("x", "y", "x"));
    assert_ne!(search("1", "2", "1"), search("1", "2", "2"));
    let unknown = |id| key(json!([{"type": "bookmark", "id": id}]));
    assert_ne!(unknown("1"), unknown("2"));
}

#[test]
fn a_loaded_tool_is_keyed_even_where_its_message_is_not() {
    let settings = MatchSettings {
        tail_n: Some(1),
        ..MatchSettings::default()
    };
    let key = |name| {
        let loading = user(json!([{"type": "tools", "tools": [tool(name, json!({}))]}]));
        request(json!({"messages": [loading, user("Go")]})).key(&Matching::new(&settings).unwrap())
    };
    assert_ne!(key("book"), key("cancel"));
}

#[test]
fn what_a_provider_logs_in_with_is_never_kept() {
    let secrets = json!({"domain_secrets": [{"domain": "a.example", "value": "hunter2"}]});
    let tools = json!([
        {"type": "mcp", "server_label": "wiki", "authorization": "hunter2", "headers": {"X-Key": "hunter2"}},
        {"type": "shell", "environment": {"type": "container_auto", "network_policy": secrets}},
    ]);
    let stored = json!(request(json!({"tools": tools}))).to_string();
    assert!(!stored.contains("hunter2") && stored.contains("wiki") && stored.contains("a.example"));
}

#[test]
fn a_namespace_is_filled_in_where_it_goes_without_saying_and_demanded_where_not() {
    let request = request(json!({"tools": two_books()}));
    request.check_schemas().unwrap();
    let called = |function| judged(&request, &calling(json!({"function": function})));
    let namespace = |function| called(function).unwrap().tool_calls()[0].namespace.clone();
    assert_eq!(namespace(json!({"name": "cancel"})).unwrap(), "ferry");
    let on_train =
        |arguments| json!({"name": "book", "namespace": "train", "arguments": arguments});
    assert_eq!(namespace(on_train(json!({"coach": 1}))).unwrap(), "train");
    let wrong = called(on_train(json!({"deck": 1}))).unwrap_err();
    assert_eq!(wrong.param, "message.tool_calls[0].function.arguments");
    let unclear = called(json!({"name": "book", "arguments": {"deck": 1}})).unwrap_err();
    assert!(
        unclear
            .message
            .contains(r#""book" in "ferry" or "book" in "train""#),
        "{unclear:?}"
    );
}

#[test]
fn a_custom_call_is_free_text_that_must_fit_a_regular_grammar() {
    let tools = json!([custom("say", None), custom("dial", Some(r"\d{3}|none"))]);
    let request = request(json!({"tools": tools}));
    let called = |name, input| {
        judged(
            &request,
            &calling(json!({"custom": {"name": name, "input": input}})),
        )
    };
    for (name, input) in [
        ("say", ""),
        ("say", "{not JSON"),
        ("dial", "112"),
        ("dial", "none"),
    ] {
        assert_eq!(
            called(name, input).unwrap().tool_calls()[0]
                .function
                .arguments,
            input
        );
    }
    assert_eq!(
        called("dial", "1123").unwrap_err().param,
        "message.tool_calls[0].custom.input"
    );
    let as_function = judged(&request, &calling(json!({"function": {"name": "say"}})));
    assert!(as_function.unwrap_err().message.contains(r#"{"custom":"#));
    let in_prose = printed(
        &request,
        r#"Sure: {"custom": {"name": "say", "input": "Hi"}}"#,
    );
    assert!(in_prose.unwrap_err().message.contains("a call of the tool"));
}

#[test]
fn streamed_calls_keep_their_kind_and_namespace_when_stored() {
    let mut tools = two_books();
    tools.as_array_mut().unwrap().push(custom("say", None));
    let request = request(json!({"tools": tools}));
    let chunks = [
        json!({"index": 0, "type": "custom", "custom": {"name": "say", "input": "H"}}),
        json!({"index": 0, "custom": {"input": "i"}}),
        json!({"index": 1, "custom": {"name": "say"}}),
        json!({"index": 2, "function": {"name": "cancel"}}),
    ];
    let answer = judged(&request, &json!({"chunks": chunks.map(calling)})).unwrap();
    let inputs = answer
        .tool_calls()
        .iter()
        .map(|it| it.function.arguments.as_str());
    assert_eq!(inputs.collect::<Vec<_>>(), ["Hi", "", "{}"]);
    assert_eq!(
        json!(answer)["message"]["tool_calls"][2]["function"]["namespace"],
        "ferry"
    );
    assert_eq!(judge_payload(&request, json!(answer)).unwrap(), answer);
    assert_eq!(
        serde_json::from_value::<Answer>(json!(answer)).unwrap(),
        answer
    );
}

#[test]
fn the_skeleton_calls_what_the_choice_allows_and_is_text_where_only_a_hosted_tool_could_meet_it() {
    let (hosted, mut all) = (json!({"type": "web_search", "name": "search"}), two_books());
    all.as_array_mut()
        .unwrap()
        .extend([custom("dial", Some(r"\d{3}")), hosted.clone()]);
    let named = |kind: &str, details| json!({"type": kind, kind: details});
    let book = |namespace, key: &str| json!({"function": {"name": "book", "namespace": namespace, "arguments": {key: 0}}});
    for (tools, choice, call) in [
        (&all, json!("required"), book("ferry", "deck")),
        (
            &all,
            named("function", json!({"name": "book", "namespace": "train"})),
            book("train", "coach"),
        ),
        (
            &all,
            json!({"type": "namespace", "name": "train"}),
            book("train", "coach"),
        ),
        (
            &all,
            named("custom", json!({"name": "dial"})),
            json!({"custom": {"name": "dial", "input": "000"}}),
        ),
        (&all, json!({"type": "web_search"}), Value::Null),
        (
            &all,
            named("function", json!({"name": "search"})),
            Value::Null,
        ),
        (&json!([hosted]), json!("required"), Value::Null),
    ] {
        let request = request(json!({"tools": tools, "tool_choice": choice}));
        request.check_schemas().unwrap();
        let shape = request.shape();
        assert_eq!(shape.skeleton["message"]["tool_calls"][0], call, "{choice}");
        assert!(shape.skeleton_valid, "{choice}");
        assert_eq!(
            printed(&request, "Text.").is_ok(),
            call.is_null(),
            "{choice}"
        );
    }
}

#[test]
fn a_tool_that_is_loaded_again_replaces_the_first_but_tools_may_not_repeat_one() {
    let loading = user(json!([{"type": "tools", "tools": [tool("book", needing("deck"))]}]));
    let loaded = request(json!({"messages": [loading], "tools": [tool("book", json!({}))]}));
    loaded.check_schemas().unwrap();
    let shape = json!(loaded.shape().tools);
    assert_eq!(
        (&shape[0]["parameters"], &shape[1]),
        (&needing("deck"), &Value::Null)
    );

    let twice = namespace(
        "ferry",
        json!([tool("book", json!({})), custom("book", None)]),
    );
    for (fields, param) in [
        (
            json!({"tools": [twice]}),
            "tools[0].namespace.tools[1].custom.name",
        ),
        (
            json!({"tools": [custom("dial", Some("("))]}),
            "tools[0].custom.format",
        ),
        (
            json!({"tools": two_books(), "tool_choice": {"type": "web_search"}}),
            "tool_choice",
        ),
        (
            json!({"tools": two_books(), "tool_choice": {"type": "namespace", "name": "bus"}}),
            "tool_choice",
        ),
    ] {
        assert_eq!(request(fields).check_schemas().unwrap_err().param, param);
    }
}
