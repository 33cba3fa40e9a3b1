//! Completions and streams in the shapes that providers give them.

use super::*;

fn booking() -> Request {
    request(json!({"tools": [tool("book", json!({"type": "object"}))]}))
}

fn completion(choice: Value) -> Value {
    json!({
        "id": "c",
        "object": "chat.completion",
        "choices": [choice],
        "x_vendor": {"region": "eu"},
    })
}

fn stream(deltas: &[Value]) -> Value {
    deltas
        .iter()
        .map(|delta| json!({"choices": [{"index": 0, "delta": delta}]}))
        .collect()
}

#[test]
fn a_vendors_own_keys_are_passed_over_at_every_level() {
    let made = json!({"id": "c1", "type": "function", "index": 0, "extra_content": {"google": {"thought_signature": "AA"}},
        "function": {"name": "book", "arguments": "", "parsed": 1}});
    let parts = json!([{"type": "thinking", "thinking": [{"type": "text", "text": "Hm."}]}, {"type": "text", "text": "Yes."}]);
    let message = json!({
        "role": "assistant",
        "content": parts,
        "reasoning": "Hm.",
        "annotations": [{}],
        "tool_calls": [made],
    });
    let whole = completion(json!({
        "message": message,
        "content_filter_results": {"hate": {}},
        "stop_reason": 2,
        "seed": 7,
    }));
    let chunks = json!([
        {"id": "", "choices": [], "prompt_filter_results": [{"prompt_index": 0}]},
        {"choices": [{"delta": message, "message": {"content": "Yes."}, "text": "Yes.", "finish_reason": ""}]},
        {"choices": [{"content_filter_offsets": {"end_offset": 4}, "finish_reason": null}]},
        {"x_groq": {"id": "req"}, "usage": {"input_tokens": 3}},
    ]);
    let mut kept = call("c1", "book", "{}");
    kept["extra_content"] = made["extra_content"].clone();
    let expected =
        json!({"role": "assistant", "content": "Yes.", "reasoning": "Hm.", "tool_calls": [kept]});
    for form in [whole, chunks] {
        let stored = json!(judged(&booking(), &form).unwrap());
        assert_eq!(
            (&stored["message"], &stored["finish_reason"]),
            (&expected, &json!("tool_calls")),
            "{form}"
        );
    }
}

#[test]
fn each_way_of_numbering_streamed_calls_gives_the_same_two() {
    let piece = |index: u8, id: &str, name: &str, arguments: &str| {
        json!({
            "tool_calls": [{"index": index, "id": id, "function": {"name": name, "arguments": arguments}}],
        })
    };
    for (first, second, later_id) in [(0, 1, ""), (1, 2, ""), (0, 0, ""), (0, 1, "made-up")] {
        let deltas = [
            piece(first, "a", "book", "{\"n\""),
            piece(first, later_id, "", ":1}"),
            piece(second, "b", "book", "{}"),
        ];
        let answer = judged(&booking(), &stream(&deltas)).unwrap();
        assert_eq!(
            json!(answer.tool_calls()),
            json!([call("a", "book", "{\"n\":1}"), call("b", "book", "{}")])
        );
        assert_eq!(judge_payload(&booking(), json!(answer)), Ok(answer));
    }
}

#[test]
fn a_call_whose_name_is_repeated_stays_one_and_a_message_may_be_the_only_event() {
    let piece = |index: &Value, id: &str, arguments: &str| {
        json!({
            "tool_calls": [{"index": index, "id": id, "function": {"name": "book", "arguments": arguments}}],
        })
    };
    for (index, ids) in [
        (json!(0), ["a", "b"]),
        (json!(0), ["", "a"]),
        (Value::Null, ["a", "a"]),
    ] {
        let deltas = [
            piece(&index, ids[0], ""),
            piece(&index, ids[1], "{\"n\":1}"),
        ];
        assert_eq!(
            json!(judged(&booking(), &stream(&deltas)).unwrap().tool_calls()),
            json!([call("a", "book", "{\"n\":1}")])
        );
    }
    let unnumbered = [piece(&Value::Null, "", "{}"), piece(&Value::Null, "", "{}")];
    assert_eq!(
        judged(&booking(), &stream(&unnumbered))
            .unwrap()
            .tool_calls()
            .len(),
        2
    );
    let only = json!([completion(
        json!({"message": {"content": "Half", "function_call": {}}, "finish_reason": "length"})
    )]);
    assert_eq!(judged(&booking(), &only).unwrap().content(), Some("Half"));
}

#[test]
fn where_any_json_would_fit_a_refusal_or_a_message_is_still_not_content() {
    let object = request(json!({"response_format": {"type": "json_object"}}));
    assert!(
        judged(&object, &json!({"refusal": "yes"}))
            .unwrap_err()
            .message
            .contains("could be a refusal")
    );
    for (request, payload) in [
        (&object, json!({"refusal": "No.", "templates": false})),
        (
            &object,
            json!({"role": "assistant", "content": null, "refusal": "No."}),
        ),
        (
            &wanting(json!({"type": "object"})),
            json!({"refusal": "No."}),
        ),
    ] {
        assert_eq!(judged(request, &payload).unwrap().refusal(), Some("No."));
    }
    assert_eq!(
        judged(&object, &json!({"role": "assistant", "content": "{}"}))
            .unwrap()
            .content(),
        Some("{}")
    );
}

#[test]
fn a_vendors_word_for_the_end_maps_to_what_it_means_or_is_rejected() {
    let reason = |word: Value| {
        let answer = judged(
            &booking(),
            &completion(json!({"message": {"content": "x"}, "finish_reason": word})),
        );
        answer.map(|answer| answer.finish_reason()).ok()
    };
    for word in [
        json!(null),
        json!(""),
        json!("eos"),
        json!("STOP"),
        json!("end_turn"),
    ] {
        assert_eq!(reason(word), Some(FinishReason::Stop));
    }
    assert_eq!(
        ["max_tokens", "model_length"].map(|word| reason(word.into())),
        [Some(FinishReason::Length); 2]
    );
    assert_eq!(
        ["guardrail_intervened", "SAFETY"].map(|word| reason(word.into())),
        [Some(FinishReason::ContentFilter); 2]
    );
    for word in [
        json!("error"),
        json!("abort"),
        json!("insufficient_system_resource"),
        json!(1),
    ] {
        assert_eq!(reason(word), None);
    }
    let cut_then_closed = ["length", "stop"]
        .map(|word| json!({"choices": [{"delta": {"content": "x"}, "finish_reason": word}]}));
    assert_eq!(
        judged(&booking(), &json!(cut_then_closed))
            .unwrap()
            .finish_reason(),
        FinishReason::Length
    );
}

#[test]
fn an_error_or_an_unreadable_reply_is_no_answer_even_where_json_is_asked_for() {
    let (error, good) = (
        json!({"message": "Overloaded", "code": 502}),
        json!({"content": "{}"}),
    );
    let first = json!({"choices": [{"delta": good}]});
    let failures = [
        json!({"error": error}),
        json!({"error": "model not found"}),
        json!([{"error": error}]),
        json!({"detail": "Not Found"}),
        json!({
            "message": "Wrong key",
            "type": "invalid_request_error",
            "param": "api_key",
            "code": "wrong_api_key",
        }),
        json!({"message": "Unauthorized", "request_id": "req"}),
        json!({"statusCode": 401, "message": "Access denied"}),
        json!([first, {"message": "Overloaded", "code": 503}]),
        json!([first, {"type": "error", "message": "Overloaded"}]),
        json!({"type": "error", "error": error, "request_id": "req"}),
        json!({
            "object": "error",
            "message": "Too long",
            "type": "BadRequestError",
            "param": null,
            "code": 400,
        }),
        json!({"choices": [{"message": good}], "error": error}),
        completion(json!({"message": good, "error": error})),
        completion(json!({"message": {"content": "{}", "function_call": {"name": "book"}}})),
        completion(json!({"message": {"content": null, "reasoning": "Hm."}})),
        completion(json!({"message": {"content": "{}", "images": [{"type": "image_url"}]}})),
        stream(&[json!({"content": "{}"}), json!({"audio": {"data": "AA"}})]),
        json!({"object": "chat.completion", "choices": [], "base_resp": {"status_code": 1008}}),
        json!([first, {"error": error}]),
        json!([first, {"object": "error", "message": "Lost"}]),
        json!({
            "type": "message",
            "role": "assistant",
            "content": [{"type": "text", "text": "{}"}],
            "stop_reason": "end_turn",
        }),
        json!({"object": "response", "output": []}),
        json!({"type": "result", "is_error": true, "result": "Not logged in"}),
        json!({"model": "m", "created_at": "now", "message": good, "done": true}),
    ];
    for format in [
        Value::Null,
        json!({"type": "json_object"}),
        format(json!({})),
    ] {
        for failure in &failures {
            assert!(
                judged(&request(json!({"response_format": format})), failure).is_err(),
                "{failure}"
            );
        }
    }
}

#[test]
fn a_models_own_json_is_still_the_content() {
    let object = request(json!({"response_format": {"type": "json_object"}}));
    let naming =
        |key: &str| wanting(json!({"type": "object", "properties": {key: {}}, "required": [key]}));
    for (request, given) in [
        (object.clone(), json!({"error": null})),
        (object.clone(), json!({"error": "none", "label": "x"})),
        (
            object.clone(),
            json!({"question": "?", "choices": [{"message": "Hi"}]}),
        ),
        (object.clone(), json!({"status": "ok", "error": "none"})),
        (object.clone(), json!({"detail": "The sky is blue"})),
        (
            object.clone(),
            json!({"role": "assistant", "content": "Hello."}),
        ),
        (naming("refusal"), json!({"refusal": "yes"})),
        (object.clone(), json!({"templates": false})),
        (object, json!({"content": "x", "refusal": true})),
        (naming("error"), json!({"error": {"message": "A typo"}})),
        (
            naming("choices"),
            json!({"choices": [{"message": {"content": "x"}}]}),
        ),
    ] {
        assert_eq!(
            judged(&request, &given).unwrap().content(),
            Some(given.to_string().as_str())
        );
    }
}

#[test]
fn a_refusal_or_a_cut_need_not_fit_but_its_calls_must_be_real() {
    let strict = request(
        json!({"tools": [tool("book", json!({"required": ["n"]}))], "tool_choice": "required",
        "response_format": format(json!({"required": ["n"]}))}),
    );
    let cut = |calls: Value| json!({"tool_calls": calls, "finish_reason": "length"});
    for (payload, is_taken) in [
        (json!({"refusal": "No."}), true),
        (json!({"content": null, "refusal": "No."}), true),
        (
            completion(json!({"message": {}, "finish_reason": "content_filter"})),
            true,
        ),
        (json!({"content": "{\"n", "finish_reason": "length"}), true),
        (
            cut(json!([
                call("a", "book", "{\"n\": 1}"),
                call("b", "book", "{\"")
            ])),
            true,
        ),
        (
            cut(json!([call("a", "book", "{}"), call("b", "book", "{\"")])),
            false,
        ),
        (cut(json!([call("a", "other", "{\"")])), false),
        (json!({"content": "{\"n", "refusal": ""}), false),
    ] {
        let answer = judged(&strict, &payload);
        assert_eq!(
            answer.as_ref().is_ok_and(Answer::is_partial),
            is_taken,
            "{payload}"
        );
        answer
            .into_iter()
            .for_each(|answer| assert_eq!(judge_payload(&strict, json!(answer)), Ok(answer)));
    }
}

#[test]
fn reasoning_that_comes_as_a_summary_among_the_parts_is_kept() {
    let thought =
        json!({"type": "reasoning", "summary": [{"type": "summary_text", "text": "Hm."}]});
    let parts = json!([thought, {"type": "text", "text": "Yes."}]);
    let answer = judged(
        &booking(),
        &completion(json!({"message": {"content": parts}})),
    )
    .unwrap();
    assert_eq!(answer.reasoning().text(), Some("Hm."));
}
