//! Reading answers and validating them against a request.

use super::*;

fn shop(fields: Value) -> Request {
    let track =
        json!({"type": "object", "properties": {"n": {"type": "number"}}, "required": ["n"]});
    let mut all = json!({"tools": [tool("track", track), tool("ping", Value::Null)]});
    all.as_object_mut()
        .unwrap()
        .extend(fields.as_object().unwrap().clone());
    request(all)
}

fn calls(made: &[(&str, Value)]) -> Value {
    json!({
        "tool_calls": made.iter().map(|(name, arguments)| json!({"function": {"name": name, "arguments": arguments}})).collect::<Value>(),
    })
}

fn chunk(delta: Value, finish_reason: Value) -> Value {
    json!({
        "id": "c",
        "object": "chat.completion.chunk",
        "choices": [{"index": 0, "delta": delta, "finish_reason": finish_reason}],
    })
}

#[test]
fn every_form_gives_the_same_message_and_its_stored_form_comes_back_unchanged() {
    let made = call("c1", "track", r#"{"n": 7}"#);
    let message = json!({"role": "assistant", "content": "One moment.", "tool_calls": [made]});
    let start = json!({
        "tool_calls": [{"index": 0, "id": "c1", "type": "function", "function": {"name": "track", "arguments": "{\"n\""}}],
    });
    let end = json!({"tool_calls": [{"index": 0, "function": {"arguments": ": 7}"}}]});
    let null = Value::Null;
    let forms = [
        json!({"content": "One moment.", "tool_calls": [made]}),
        message.clone(),
        json!({"message": message, "usage": null}),
        json!({
            "id": "x",
            "object": "chat.completion",
            "model": "m",
            "choices": [{"index": 0, "logprobs": null, "message": message}],
        }),
        json!({"chunks": ["One ", {"content": "moment."}, start, end]}),
        json!([chunk(json!({"role": "assistant", "content": "One moment."}), null.clone()), chunk(start, null.clone()), chunk(end, null),
            chunk(json!({}), json!("tool_calls")), {"id": "c", "choices": [], "usage": {"prompt_tokens": 1, "completion_tokens": 2}}]),
    ];
    for form in forms {
        let answer = judged(&shop(json!({})), &form).unwrap();
        let stored = json!(answer);
        assert_eq!(
            (&stored["message"], &stored["finish_reason"]),
            (&message, &json!("tool_calls")),
            "{form}"
        );
        assert_eq!(judged(&shop(json!({})), &stored).unwrap(), answer);
        assert_eq!(
            serde_json::from_str::<Answer>(&stored.to_string()).unwrap(),
            answer
        );
    }
}

#[test]
fn the_answers_of_the_python_tool_are_stored_as_they_came() {
    for stored in [
        json!({
            "chunks": [{"content": "On its "}, {"content": "way."}],
            "finish_reason": "stop",
            "message": {"content": "On its way.", "role": "assistant"},
            "usage": null,
        }),
        json!({
            "finish_reason": "tool_calls",
            "message": {"content": null, "role": "assistant", "tool_calls": [call("call_0a", "track", "{\"n\": 7}")]},
            "usage": null,
        }),
    ] {
        assert_eq!(
            json!(judge_payload(&shop(json!({})), stored.clone()).unwrap()),
            stored
        );
    }
}

#[test]
fn calls_get_ids_of_their_own_and_keep_every_digit() {
    let payload = r#"{"tool_calls": [{"function": {"name": "track", "arguments": {"n": 123456789012345678901234567}}}, {"function": {"name": "ping"}}]}"#;
    let answer = judge(&shop(json!({})), Submission::Json(payload)).unwrap();
    let [track, ping] = answer.tool_calls() else {
        panic!()
    };
    assert_eq!(
        [&track.function.arguments, &ping.function.arguments],
        [r#"{"n":123456789012345678901234567}"#, "{}"]
    );
    assert!(track.id.starts_with("call_") && track.id != ping.id);
}

#[test]
fn a_rejection_names_the_field_and_the_cause() {
    let (track, ping) = (("track", json!({"n": 1})), ("ping", json!({})));
    let (free, text) = (json!({}), json!({"content": "x"}));
    let forced = json!({"tool_choice": {"type": "function", "function": {"name": "track"}}});
    let allowed = json!({
        "tool_choice": {"type": "allowed_tools", "allowed_tools": {"mode": "auto", "tools": [forced["tool_choice"]]}},
    });
    let (name, arguments) = (
        "message.tool_calls[0].function.name",
        "message.tool_calls[0].function.arguments",
    );
    for (fields, payload, param, cause) in [
        (&free, json!({"label": "x"}), "label", r#"{"content": "…"}"#),
        (
            &free,
            json!({"content": "x", "score": 1}),
            "score",
            r#"{"content": "…"}"#,
        ),
        (&free, json!(["a", "b"]), "message", r#"{"content": "…"}"#),
        (&free, json!("x"), "message", r#"{"content": "…"}"#),
        (
            &free,
            json!({"content": null}),
            "message",
            "neither content nor",
        ),
        (
            &free,
            json!({"content": {"a": 1}}),
            "message.content",
            "must be a string",
        ),
        (
            &free,
            json!({"content": "x", "message": text}),
            "content",
            "only one",
        ),
        (
            &free,
            json!({"message": {"role": "user", "content": "x"}}),
            "message.role",
            "assistant",
        ),
        (
            &free,
            json!({"message": {"content": "x", "thoughts": "…"}}),
            "message.thoughts",
            "not supported",
        ),
        (
            &free,
            json!({"choices": [{"message": text}, {"message": text}]}),
            "choices",
            "one choice",
        ),
        (
            &free,
            json!({"content": "x", "finish_reason": "done"}),
            "finish_reason",
            "content_filter",
        ),
        (
            &free,
            json!({"content": "x", "finish_reason": "tool_calls"}),
            "finish_reason",
            "calls no tool",
        ),
        (
            &free,
            json!({"content": "x", "usage": {"prompt_tokens": -1}}),
            "usage.prompt_tokens",
            "whole number",
        ),
        (
            &free,
            json!({"message": text, "chunks": ["y"]}),
            "chunks",
            "do not add up",
        ),
        (
            &free,
            json!({"chunks": [{"tool_calls": [{"index": 9, "function": {"name": "ping"}}]}]}),
            "chunks[0].tool_calls[0].index",
            "gaps",
        ),
        (
            &free,
            json!({"tool_calls": [{"name": "ping"}]}),
            "message.tool_calls[0].function",
            "write a call as",
        ),
        (
            &free,
            json!({"tool_calls": [call("a", "ping", "{}"), call("a", "ping", "{}")]}),
            "message.tool_calls[1].id",
            "repeats",
        ),
        (
            &free,
            calls(&[("refund", json!({}))]),
            name,
            r#"offers "track" or "ping""#,
        ),
        (
            &free,
            calls(&[("track", json!({"n": "7"}))]),
            arguments,
            r#"at $.n: "7" is not of type "number""#,
        ),
        (
            &free,
            calls(&[("track", json!({}))]),
            arguments,
            r#""n" is a required property"#,
        ),
        (&free, calls(&[("ping", json!("{"))]), arguments, "line 1"),
        (
            &free,
            calls(&[("ping", json!("[]"))]),
            arguments,
            "JSON object",
        ),
        (
            &forced,
            text.clone(),
            "message.tool_calls",
            r#"a call of "track""#,
        ),
        (
            &forced,
            calls(std::slice::from_ref(&ping)),
            name,
            "allows only",
        ),
        (
            &allowed,
            calls(std::slice::from_ref(&ping)),
            name,
            "allows only",
        ),
        (
            &json!({"tool_choice": "required"}),
            text.clone(),
            "message.tool_calls",
            "demands",
        ),
        (
            &json!({"tool_choice": "none"}),
            calls(std::slice::from_ref(&ping)),
            "message.tool_calls",
            "forbids",
        ),
        (
            &json!({"parallel_tool_calls": false}),
            calls(&[track, ping.clone()]),
            "message.tool_calls",
            "only one",
        ),
        (
            &json!({"response_format": {"type": "json_object"}}),
            text.clone(),
            "message.content",
            "must be JSON",
        ),
        (
            &json!({"response_format": {"type": "json_object"}}),
            json!([1]),
            "message.content",
            "JSON object",
        ),
    ] {
        let invalid = judged(&shop(fields.clone()), &payload).unwrap_err();
        assert!(
            invalid.param == param && invalid.message.contains(cause),
            "{payload}: {invalid:?}"
        );
    }
}

#[test]
fn json_that_was_asked_for_is_the_content_verbatim_unless_it_is_a_payload() {
    let object = request(json!({"response_format": {"type": "json_object"}}));
    let post = json!({
        "properties": {"content": {"type": "string", "maxLength": 5}},
        "required": ["content"],
    });
    let post = wanting(json!({"$ref": "#/$defs/post", "$defs": {"post": post}}));
    let list = wanting(json!({"type": "array", "items": {"type": "object"}}));
    for (request, given, content) in [
        (&object, r#"{ "label": "x", "p": 1.50 }"#, None),
        (&object, r#"{"content": "x", "score": 1}"#, None),
        (&object, r#"{"id": 1, "model": "x"}"#, None),
        (&object, r#"{"content": "{\"a\": 1}"}"#, Some(r#"{"a": 1}"#)),
        (&post, r#"{"content": "hello"}"#, None),
        (
            &post,
            r#"{"content": "{\"content\": \"hello\"}"}"#,
            Some(r#"{"content": "hello"}"#),
        ),
        (&list, r#"[{"content": "a"}]"#, None),
        (&wanting(json!({"type": "integer"})), "42", None),
    ] {
        assert_eq!(
            judge(request, Submission::Json(given)).unwrap().content(),
            Some(content.unwrap_or(given))
        );
    }
    let unfit = judged(&list, &json!([{}, 1])).unwrap_err();
    assert!(
        unfit.param == "message.content" && unfit.message.contains("at $[1]"),
        "{unfit:?}"
    );
}

#[test]
fn a_tool_call_is_an_answer_even_where_json_is_asked_for() {
    let request =
        shop(json!({"response_format": format(json!({"type": "object", "required": ["a"]}))}));
    assert_eq!(
        judged(&request, &calls(&[("ping", json!({}))]))
            .unwrap()
            .tool_calls()
            .len(),
        1
    );
}

proptest! {
    #![proptest_config(seeded(300))]

    #[test]
    fn whatever_is_accepted_is_accepted_again_as_stored(
        members in prop::collection::vec(("content|message|chunks|usage|finish_reason|tool_calls|choices", prop_oneof![
            any_json(),
            "[ab]{0,2}".prop_map(Value::from),
            Just(json!("length")),
            Just(json!({"content": "ab"})),
            Just(json!(["a", "", {"content": "b"}])),
            Just(json!([{"tool_calls": [{"function": {"name": "ping"}}]}])),
            Just(json!([{"function": {"name": "ping"}}])),
        ]), 1..3),
    ) {
        let request = shop(json!({}));
        match judged(&request, &Value::from_iter(members)) {
            Ok(answer) => prop_assert_eq!(judged(&request, &json!(answer)), Ok(answer)),
            Err(invalid) => prop_assert!(!invalid.param.is_empty()),
        }
    }
}
