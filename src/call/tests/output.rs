//! What an answerer prints around, or in place of, a payload.

use super::*;

const CHUNK: &str = r#"{"id":"c","choices":[{"delta":{"content":"Hi"},"finish_reason":null}]}"#;
const LAST_CHUNK: &str =
    r#"{"id":"c","choices":[{"delta":{"content":"!"},"finish_reason":"stop"}]}"#;
const COMPLETION: &str =
    r#"{"id":"c","object":"chat.completion","choices":[{"message":{"content":"Hi!"}}]}"#;

const CALLS: [&str; 13] = [
    r#"{"arguments": {"code": "if (x) {"}, "name": "book"}"#,
    r#"{"arguments": "{\"code\": \"}\"}", "name": "book"}"#,
    r#"{"name": "functions.book", "arguments": {}}"#,
    "<tool_call>\n{\"name\": \"book\"}\n</tool_call>",
    r#"{"tool_calls": [{"function": {"name": "book", "arguments": {"n": 2}}}]}"#,
    r#"{"message": {"tool_calls": [{"function": {"name": "book"}}]}}"#,
    r#"{"name": "book", "arguments": {"n": 2}}"#,
    r#"{"arguments": {"name": "Ann"}, "id": "1", "name": "book"}"#,
    r#"{'name': 'book', 'arguments': {'n': 2},}"#,
    r#"{"name": "book", "parameters": {"n": 2}}"#,
    r#"{"type": "tool_use", "name": "book", "input": {"n": "#,
    "<invoke name=\"book\">\n<parameter name=\"n\">2</parameter>\n</invoke>",
    r#"<function=book>{"n": 2}</function>"#,
];

fn booking() -> Request {
    request(json!({"tools": [tool("book", json!({"type": "object"}))]}))
}

#[test]
fn a_stream_is_an_answer_as_it_came_off_the_wire_unless_it_broke_off() {
    for whole in [
        format!(
            ": PROCESSING\r\n\r\ndata: {CHUNK}\r\n\r\ndata:{LAST_CHUNK}\r\n\r\ndata: [DONE]\r\n\r\n"
        ),
        format!(
            "data: {CHUNK}\n\ndata: {}\n\ndata: [DONE]",
            LAST_CHUNK.replace("\"stop\"", "null")
        ),
        format!("{CHUNK}\n{LAST_CHUNK}\n"),
        format!("data: {{\"choices\": [{{\"index\": 0}}]}}\n\ndata: {CHUNK}\n\ndata: {LAST_CHUNK}"),
    ] {
        let answer = printed(&booking(), &whole).unwrap();
        assert_eq!((answer.content(), answer.pieces().len()), (Some("Hi!"), 2));
    }
    for broken in [
        format!("data: {CHUNK}\n\n"),
        format!("{CHUNK}\n{CHUNK}"),
        format!("data: {CHUNK}\n\ndata: {{\"id\":"),
        format!("data: {CHUNK}\n\ndata: {{\"error\": {{\"message\": \"Lost\"}}}}\n\ndata: [DONE]"),
        "data: {\"error\": {\"message\": \"Busy\"}}\n\ndata: [DONE]".into(),
        "event: message_start\ndata: {\"type\": \"message_start\"}\n\n".into(),
        COMPLETION.replace("}}]}", ""),
        format!("data: {CHUNK}\n\nevent: error\ndata: {{\"why\": \"load\"}}\n\ndata: [DONE]"),
        format!("HTTP/1.1 200 OK\r\n\r\ndata: {CHUNK}\n\ndata: {LAST_CHUNK}"),
        format!("A banner\n{COMPLETION}\nTook 2 s"),
        "data: {\"error\": \"overloaded\"}".into(),
        "data: {\"candidates\": [{\"content\": {\"parts\": []}}]}".into(),
        "{\"model\": \"m\", \"created_at\": \"now\", \"done\": false}\n".repeat(2),
        COMPLETION.replace('"', "'"),
        r#"{"error": {"message": "Cut"#.into(),
    ] {
        assert!(printed(&booking(), &broken).is_err(), "{broken}");
    }
}

#[test]
fn a_payload_behind_escape_codes_thinking_or_a_banner_is_rejected() {
    let fenced = format!("```json\n{COMPLETION}\n```");
    for payload in [
        r#"{"content": "Hi!"}"#,
        r#"{"content": "Hi"#,
        COMPLETION,
        &fenced,
        r#"{"error": {"message": "x"}}"#,
    ] {
        for before in [
            "\x1b[0m",
            "\x1b[?25l⠙ \x1b[K\x1b]0;title\x07",
            "<think>Hm {.</think>\n",
            "Hm.\n</think>\n\n",
        ] {
            assert!(
                printed(&asking("Hi"), &format!("{before}{payload}")).is_err(),
                "{before}{payload}"
            );
        }
    }
    assert!(
        printed(
            &asking("Hi"),
            "\x1b[1;39m{\n\x1b[0m\x1b[34;1m\"content\"\x1b[0m: \"Hi!\"}"
        )
        .is_err()
    );
    for text in [
        "<think>a</think>\nHere it is:\n{\"content\": \"Hi\"}",
        "<think>a </think> b</think>\n```json\n{\"content\": \"Hi\"}\n```\nHope that helps.",
        "\x1b[32mLoaded\x1b[0m\n{\"content\": \"Hi\"}",
    ] {
        assert!(printed(&asking("Hi"), text).is_err(), "{text}");
    }
    assert!(
        printed(
            &asking("Hi"),
            &format!("A new version is out!\n{COMPLETION}")
        )
        .is_err()
    );
}

#[test]
fn text_that_only_resembles_these_is_the_reply() {
    for text in [
        r#"Send {"seats": 2} to the desk."#,
        r#"The record is {"name": "book", "price": 3}, and {"arguments": 2} is another."#,
        r#"Call {"name": "other", "arguments": {}} yourself."#,
        r#"I have {"name": "book", "parameters": {"type": "object", "properties": {}}}."#,
        r#"I have {"name": "book", "parameters": {}, "description": "Books."}."#,
        "<function=bookmark>{}</function> and <invoke name=\"book_all\"> are not mine.",
        "book, as in <function=other>",
        "I would book it with the tool \"book\", given arguments.",
        "<think>Hm.</think>It leaves at nine.",
        "<think>Hm.</think>\n```json\n{\"label\": \"x\"}\n```",
        "\x1b[1mAt nine.\x1b[0m",
        "data: the plural of datum",
        "Return this:\n{\"error\": \"not found\"}",
        "{\"n\": 1}\n{\"n\": 2}",
        &format!("A reply looks like this:\n```json\n{COMPLETION}\n```"),
    ] {
        assert_eq!(printed(&booking(), text).unwrap().content(), Some(text));
    }
}

#[test]
fn a_stray_quote_hides_no_call() {
    for before in [
        r#"Sure, "call": ""#,
        r#"So {"name": "Ann "#,
        r#"So {'name': '"#,
        r#"So {"input": ""#,
        r#"A": "{ "#,
    ] {
        for call in CALLS {
            let text = format!("{before}{call}");
            assert!(
                printed(&booking(), &text)
                    .is_err_and(|rejection| rejection.message.contains("tool_calls")),
                "{text}"
            );
        }
    }
}

#[test]
fn a_call_is_found_whatever_its_tool_is_named() {
    for name in [
        "git:log",
        "GET /users/{id}",
        "réserver",
        "予約",
        "a{b",
        "b}",
        "user's",
        "a>b",
        &"n".repeat(256),
    ] {
        let request = request(json!({"tools": [tool(name, json!({}))]}));
        // Python would put a name with an apostrophe in double quotes.
        for call in CALLS
            .iter()
            .filter(|call| !(name.contains('\'') && call.contains('\'')))
        {
            let text = format!("Sure: {}", call.replace("book", name));
            assert!(
                printed(&request, &text)
                    .is_err_and(|rejection| rejection.message.contains("tool_calls")),
                "{text}"
            );
        }
    }
}

#[test]
fn a_call_is_found_when_its_tools_name_is_escaped() {
    for (name, escaped) in [
        ("é📅", r"\u00e9\ud83d\udcc5"),
        ("a/b", r"a\/b"),
        (r#"say "hi""#, r#"say \"hi\""#),
    ] {
        let call = format!(r#"{{"name": "{escaped}", "arguments": {{}}}}"#);
        let tools = [tool(name, json!({}))];
        assert!(
            printed(&request(json!({"tools": tools})), &format!("Sure: {call}")).is_err(),
            "{call}"
        );
        let wanting_json =
            request(json!({"tools": tools, "response_format": {"type": "json_object"}}));
        assert!(printed(&wanting_json, &call).is_err(), "{call}");
    }
}

#[test]
fn a_call_quoted_in_a_json_string_is_no_text_but_may_be_json_content() {
    let wanting_json = request(
        json!({"tools": [tool("book", json!({}))], "response_format": {"type": "json_object"}}),
    );
    for call in CALLS {
        let quoted = json!({"result": call});
        let text = format!("Done: {quoted}");
        assert!(
            printed(&booking(), &text)
                .is_err_and(|rejection| rejection.message.contains("tool_calls")),
            "{text}"
        );
    }
    let content = json!({"name": "Ann", "said": CALLS[0]}).to_string();
    assert_eq!(
        printed(&wanting_json, &content).unwrap().content(),
        Some(content.as_str())
    );
}

#[test]
fn a_bare_call_is_no_json_content() {
    let request = request(
        json!({"tools": [tool("book", json!({}))], "response_format": {"type": "json_object"}}),
    );
    let bare = r#"{"name": "book", "arguments": {}}"#;
    for wrong in [
        bare.to_owned(),
        format!(r#"{{"type": "function", "function": {bare}}}"#),
    ] {
        assert!(printed(&request, &wrong).is_err());
    }
    let message =
        r#"{"role": "assistant", "tool_calls": [{"function": {"name": "book", "arguments": {}}}]}"#;
    assert_eq!(printed(&request, message).unwrap().tool_calls().len(), 1);
    let plan = format!(r#"{{"plan": [{bare}]}}"#);
    assert_eq!(
        printed(&request, &plan).unwrap().content(),
        Some(plan.as_str())
    );
}

#[test]
fn objects_that_never_close_overflow_no_stack() {
    let text = format!("So {}", r#"{"input": "#.repeat(20_000));
    assert_eq!(
        printed(&booking(), &text).unwrap().content(),
        Some(text.trim())
    );
}

#[test]
fn a_call_that_follows_a_stop_sequence_was_never_made() {
    let request = request(json!({"tools": [tool("book", json!({}))], "stop": "END"}));
    let made =
        json!({"tool_calls": [{"function": {"name": "book", "arguments": {"note": "END"}}}]});
    let said =
        |text: &str| printed(&request, &json!({"chunks": [text, made]}).to_string()).unwrap();
    assert_eq!(
        said("Sure.").tool_calls()[0].function.arguments,
        r#"{"note":"END"}"#
    );
    assert_eq!(
        json!(said("Sure.END")),
        json!(judged(&request, &json!({"chunks": ["Sure."]})).unwrap())
    );
}

proptest! {
    #![proptest_config(seeded(300))]

    #[test]
    fn a_call_among_other_text_is_never_stored_as_text(
        before in "[A-Za-z<`\x1b][ -z|\n]{0,30}",
        call in prop::sample::select(&CALLS[..]),
        after in "[ -z|\n]{0,30}",
    ) {
        let rejection = printed(&booking(), &format!("{before}{call}{after}")).unwrap_err();
        prop_assert!(rejection.message.contains("tool_calls"));
    }

    #[test]
    fn text_ends_before_its_first_stop_sequence_however_it_was_chunked(
        pieces in prop::collection::vec("[abé]{0,4}", 1..6),
        stops in prop::collection::vec("[abé]{0,3}", 1..3),
    ) {
        let (request, text) = (request(json!({"stop": stops})), pieces.concat());
        let answer = printed(&request, &json!({"chunks": pieces, "finish_reason": "length"}).to_string()).unwrap();
        let end = stops.iter().filter(|stop| !stop.is_empty()).filter_map(|stop| text.find(stop)).min();
        prop_assert_eq!(answer.content(), text.get(..end.unwrap_or(text.len())));
        prop_assert_eq!(answer.finish_reason() == FinishReason::Stop, end.is_some());
        prop_assert_eq!(judge_payload(&request, json!(answer)), Ok(answer));
    }
}
