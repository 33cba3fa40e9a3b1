//! Each API's request becomes the one request, or is refused with the name of the field at fault.

use std::sync::Arc;

use super::*;
use crate::dialect::Reference;

const OSLO: &str = r#"{"city":"Oslo"}"#;

fn read(dialect: Dialect, fields: Value) -> Value {
    json!(parse(dialect, fields).unwrap().request)
}

/// Takes the fields for Chat Completions, Responses and Messages, and returns their one request.
#[track_caller]
fn read_alike([chat, responses, messages]: [Value; 3]) -> Value {
    let request = read(Chat, chat);
    assert_eq!(read(Responses, responses), request, "Responses");
    assert_eq!(read(Messages, messages), request, "Messages");
    request
}

#[test]
fn a_conversation_with_a_tool_call_is_the_same_request_in_each_api() {
    let (user, schema) = (
        json!({"role": "user", "content": "Weather?"}),
        json!({"type": "object"}),
    );
    let request = read_alike([
        json!({
            "messages": [
                {"role": "system", "content": "Be brief."},
                user,
                {"role": "assistant", "content": "Looking.", "tool_calls": [weather_call(OSLO)]},
                {"role": "tool", "tool_call_id": "c1", "content": "Rain"},
            ],
            "tools": [{"type": "function", "function": {"name": "weather", "parameters": schema}}],
        }),
        json!({
            "instructions": "Be brief.",
            "input": [
                user,
                {"role": "assistant", "content": [{"type": "output_text", "text": "Looking."}]},
                {"type": "function_call", "call_id": "c1", "name": "weather", "arguments": OSLO},
                {"type": "function_call_output", "call_id": "c1", "output": "Rain"},
            ],
            "tools": [{"type": "function", "name": "weather", "parameters": schema}],
        }),
        json!({
            "system": "Be brief.",
            "messages": [
                user,
                {"role": "assistant", "content": [
                    {"type": "text", "text": "Looking."},
                    {"type": "tool_use", "id": "c1", "name": "weather", "input": {"city": "Oslo"}},
                ]},
                {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "c1", "content": "Rain"}]},
            ],
            "tools": [{"name": "weather", "input_schema": schema}],
        }),
    ]);
    let roles: Vec<_> = request["messages"]
        .as_array()
        .unwrap()
        .iter()
        .map(|it| &it["role"])
        .collect();
    assert_eq!(roles, ["system", "user", "assistant", "tool"]);
    assert_eq!(
        request["messages"][2]["tool_calls"],
        json!([weather_call(OSLO)])
    );
    assert_eq!(request["tools"][0]["function"]["parameters"], schema);
}

#[test]
fn an_image_is_the_same_in_each_api() {
    let (url, user) = (
        "data:image/png;base64,AAAA",
        |part| json!([{"role": "user", "content": [part]}]),
    );
    let source = json!({"type": "base64", "media_type": "image/png", "data": "AAAA"});
    let request = read_alike([
        json!({"messages": user(json!({"type": "image_url", "image_url": {"url": url}}))}),
        json!({"input": user(json!({"type": "input_image", "image_url": url}))}),
        json!({"messages": user(json!({"type": "image", "source": source}))}),
    ]);
    assert_eq!(
        request["messages"][0]["content"][0]["image_url"]["url"],
        url
    );
}

#[test]
fn parameters_take_their_chat_completions_names() {
    let cases = [
        [
            json!({"max_tokens": 9}),
            json!({"max_output_tokens": 9}),
            json!({"max_tokens": 9}),
        ],
        [
            json!({"reasoning_effort": "low"}),
            json!({"reasoning": {"effort": "low"}}),
            json!({"output_config": {"effort": "low"}}),
        ],
        [
            json!({"tool_choice": {"type": "function", "function": {"name": "f"}}}),
            json!({"tool_choice": {"type": "function", "name": "f"}}),
            json!({"tool_choice": {"type": "tool", "name": "f"}}),
        ],
        [
            json!({"tool_choice": "required", "parallel_tool_calls": false}),
            json!({"tool_choice": "required", "parallel_tool_calls": false}),
            json!({"tool_choice": {"type": "any", "disable_parallel_tool_use": true}}),
        ],
    ];
    for fields in cases {
        let mut expected = fields[0].clone();
        expected["model"] = "m".into();
        assert_eq!(read_alike(fields)["params"], expected);
    }
    assert_eq!(
        read(Messages, json!({"stop_sequences": ["END"]}))["params"]["stop"],
        json!(["END"])
    );
}

#[test]
fn an_output_schema_is_found_in_each_api() {
    let schema = json!({"type": "integer"});
    let cases = [
        (
            Chat,
            json!({
                "response_format": {"type": "json_schema", "json_schema": {"name": "n", "schema": schema}},
            }),
        ),
        (
            Responses,
            json!({"text": {"format": {"type": "json_schema", "name": "n", "schema": schema}}}),
        ),
        (
            Messages,
            json!({"output_config": {"format": {"type": "json_schema", "schema": schema}}}),
        ),
        (
            Messages,
            json!({"output_format": {"type": "json_schema", "schema": schema}}),
        ),
    ];
    for (dialect, fields) in cases {
        assert_eq!(
            read(dialect, fields)["params"]["response_format"]["json_schema"]["schema"],
            schema
        );
    }
}

#[test]
fn streaming_and_the_number_of_choices_are_no_part_of_the_request() {
    for (dialect, n) in [(Chat, 128), (Responses, 1), (Messages, 1)] {
        let asked = parse(dialect, json!({"stream": true, "n": n})).unwrap();
        let usual = parse(dialect, json!({})).unwrap();
        assert_eq!(
            [(asked.stream, asked.n), (usual.stream, usual.n)],
            [(true, n), (false, 1)]
        );
        assert_eq!(json!(asked.request), json!(usual.request));
    }
}

#[test]
fn a_refusal_names_the_field_at_fault() {
    let user = |part| json!([{"role": "user", "content": [part]}]);
    let cases = [
        (Chat, json!({"n": 0}), "n"),
        (Chat, json!({"n": 129}), "n"),
        (Chat, json!({"stream": "yes"}), "stream"),
        (Chat, json!({"model": "m".repeat(257)}), "model"),
        (Chat, json!({"modalities": ["audio"]}), "modalities"),
        (Chat, json!({"functions": [{"name": "f"}]}), "functions"),
        (
            Chat,
            json!({"messages": [{"role": "robot", "content": "Hi"}]}),
            "messages[0].role",
        ),
        (Responses, json!({"n": 2}), "n"),
        (Responses, json!({"input": []}), "input"),
        (Responses, json!({"background": true}), "background"),
        (
            Responses,
            json!({"previous_response_id": "resp_other"}),
            "previous_response_id",
        ),
        (
            Responses,
            json!({"input": [{"id": format!("msg_{ENTRY}_0")}]}),
            "input[0].id",
        ),
        (
            Responses,
            json!({"input": user(json!({"type": "input_image", "file_id": "f"}))}),
            "input[0].content[0].file_id",
        ),
        (Messages, json!({"n": 2}), "n"),
        (Messages, json!({"messages": []}), "messages"),
        (
            Messages,
            json!({"tool_choice": {"type": "tool"}}),
            "tool_choice.name",
        ),
        (
            Messages,
            json!({"messages": user(json!({"type": "tool_use"}))}),
            "messages[0].content[0].type",
        ),
    ];
    for (dialect, fields, param) in cases {
        let invalid = parse(dialect, fields.clone())
            .err()
            .unwrap_or_else(|| panic!("{fields} passed"));
        assert_eq!(invalid.param, param, "{dialect:?}");
        assert!(
            invalid.message.starts_with(&format!("`{param}` ")),
            "{}",
            invalid.message
        );
    }
}

#[test]
fn earlier_answers_are_listed_and_then_written_out_without_their_instructions() {
    let fields = json!({
        "previous_response_id": format!("resp_{ENTRY}_0_i"),
        "input": [{"role": "user", "content": "More"}, {"id": format!("msg_{ENTRY}_1")}],
    });
    let body = body(Responses, fields);
    let expected = [
        Reference {
            answer: sample(0),
            is_previous: true,
        },
        Reference {
            answer: sample(1),
            is_previous: false,
        },
    ];
    assert_eq!(Responses.references(&body).unwrap(), expected);
    assert_eq!(Chat.references(&body).unwrap(), []);

    let earlier = Arc::new(
        parse(Responses, json!({"instructions": "Be brief."}))
            .unwrap()
            .request,
    );
    let resolved = Resolved::from([
        (sample(0), (Some(earlier), saying("One"))),
        (sample(1), (None, saying("Two"))),
    ]);
    let request = Responses
        .parse(body, &resolved, NOW, Answer::expand)
        .unwrap()
        .request;
    let turns = [
        ("user", "Hi"),
        ("assistant", "One"),
        ("user", "More"),
        ("assistant", "Two"),
    ];
    let messages = turns.map(|(role, content)| json!({"role": role, "content": content}));
    assert_eq!(json!(request), read(Chat, json!({"messages": messages})));
}

#[test]
fn at_most_a_thousand_items_may_be_referred_to() {
    let referring = |count| json!({"input": vec![json!({"id": format!("msg_{ENTRY}_0")}); count]});
    assert_eq!(Responses.references(&referring(1000)).unwrap().len(), 1000);
    assert_eq!(
        Responses.references(&referring(1001)).unwrap_err().param,
        "input"
    );
}
