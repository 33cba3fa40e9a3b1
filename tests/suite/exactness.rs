//! No call gets another's answer, and none gets an answer that it could not have had from a model.

use std::collections::HashSet;

use serde_json::{Value, json};

use crate::support::{Setup, StandIn, chat};

fn with(name: &str, value: Value) -> Value {
    let mut request = chat("Hello");
    request[name] = value;
    request
}

#[test]
fn question_10_does_not_get_the_recording_of_question_1() {
    let server = Setup::new().start();
    let entry = server.add_entry(&chat("Question 1"), "One");
    let nearest = &server.ask("Question 10").refused(424, "semula_no_match")["nearest"];
    assert_eq!(
        json!([nearest["entry_id"], nearest["differs_at"]]),
        json!([entry["id"], "messages[0].content, character 11"])
    );
    assert_eq!(nearest["score"], 0.666);
    assert_eq!(server.ask("Question 1").content(), "One");
}

#[test]
fn two_images_get_two_answers() {
    let stand_in = StandIn::unique();
    let server = Setup::new().answerer(&stand_in).start_answering();
    let look = |data: &str| {
        let image = json!({
            "type": "image_url",
            "image_url": {"url": format!("data:image/png;base64,{data}")},
        });
        let messages =
            json!([{"role": "user", "content": [{"type": "text", "text": "What?"}, image]}]);
        server
            .call(&with("messages", messages))
            .content()
            .to_owned()
    };
    let (cat, dog) = (look("Y2F0"), look("ZG9n"));
    assert_ne!(cat, dog);
    assert_eq!((look("Y2F0"), stand_in.runs()), (cat, 2));
}

#[test]
fn three_choices_are_three_answers_plain_and_streamed() {
    let stand_in = StandIn::unique();
    let server = Setup::new().answerer(&stand_in).start_answering();
    let mut request = with("n", json!(3));
    let whole = server.call(&request).expect(200);
    let texts: Vec<_> = whole["choices"]
        .as_array()
        .unwrap()
        .iter()
        .map(|choice| choice["message"]["content"].as_str().unwrap())
        .collect();
    assert_eq!(HashSet::<&&str>::from_iter(&texts).len(), 3);

    request["stream"] = true.into();
    let mut streamed = [const { String::new() }; 3];
    for event in server.call(&request).events() {
        let choice = &event["choices"][0];
        streamed[choice["index"].as_u64().unwrap() as usize] +=
            choice["delta"]["content"].as_str().unwrap_or_default();
    }
    assert_eq!(
        (
            streamed.iter().map(String::as_str).collect(),
            stand_in.runs()
        ),
        (texts, 3)
    );
}

#[test]
fn a_rejected_answer_leaves_the_call_parked_for_a_better_one() {
    let server = Setup::new().start();
    server.configure(json!({"mode": "record"}));
    let parameters =
        json!({"properties": {"id": {"type": "string", "format": "uuid"}}, "required": ["id"]});
    let request = with(
        "tools",
        json!([{"type": "function", "function": {"name": "track", "parameters": parameters}}]),
    );
    let held = server.post_in_background("/v1/chat/completions", &request);
    let parked = server.wait_for_pending(1).remove(0);
    let call = |name: &str, id: &str| {
        json!({
            "tool_calls": [{"function": {"name": name, "arguments": {"id": id}}}],
        })
    };
    for (payload, param) in [
        (
            call("never_offered", "{{uuid}}"),
            "message.tool_calls[0].function.name",
        ),
        (
            call("track", "7"),
            "message.tool_calls[0].function.arguments",
        ),
        (
            json!({"message": {"role": "user", "content": "x"}}),
            "message.role",
        ),
        (json!({"content": "x", "score": 1}), "score"),
    ] {
        assert_eq!(
            server
                .answer(&parked, &payload)
                .refused(422, "invalid_answer")["error"]["param"],
            param
        );
    }
    server
        .answer(&parked, &call("track", "{{uuid}}"))
        .expect(200);

    let [first, again] = [held.join().unwrap(), server.call(&request)]
        .map(|reply| reply.expect(200)["choices"][0]["message"]["tool_calls"][0].take());
    assert_eq!(first["id"], again["id"]);
    assert_ne!(
        first["function"]["arguments"],
        again["function"]["arguments"]
    );
}

#[test]
fn json_that_was_asked_for_is_served_as_it_was_printed() {
    let stand_in =
        StandIn::new(r#"printf '```json\n{ "p": 0.50, "n": 123456789012345678901234567 }\n```\n'"#);
    let server = Setup::new().answerer(&stand_in).start_answering();
    let reply = server.call(&with("response_format", json!({"type": "json_object"})));
    assert_eq!(
        reply.content(),
        r#"{ "p": 0.50, "n": 123456789012345678901234567 }"#
    );
}

#[test]
fn a_credential_in_a_prompt_is_neither_shown_nor_keyed() {
    let stand_in = StandIn::unique();
    let server = Setup::new().answerer(&stand_in).start_answering();
    let ask = |letter: &str| {
        server
            .ask(&format!("Use sk-{} now", letter.repeat(24)))
            .content()
            .to_owned()
    };
    assert_eq!(ask("a"), ask("b"));
    assert_eq!(stand_in.prompts(), ["Use [REDACTED] now"]);
}
