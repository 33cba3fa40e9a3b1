//! Schemas as pydantic and zod write them, and prompts with keys or with names that look like keys.

use serde_json::{Value, json};

use crate::support::{Setup, StandIn, chat};

fn offering(parameters: &Value) -> Value {
    let mut request = chat("Book.");
    request["tools"] =
        json!([{"type": "function", "function": {"name": "book", "parameters": parameters}}]);
    request
}

fn calling(arguments: &Value) -> Value {
    json!({"tool_calls": [{"function": {"name": "book", "arguments": arguments}}]})
}

#[test]
fn what_the_apps_library_accepts_is_recorded_and_what_none_does_is_rejected() {
    for (schema, good, bad) in [
        (
            json!({"type": "string", "format": "time"}),
            json!("09:30:00"),
            json!("noon"),
        ),
        (
            json!({"type": "string", "format": "date-time"}),
            json!("2027-01-05T09:30:00"),
            json!("2027-02-30T09:30:00"),
        ),
        (
            json!({"type": "string", "format": "duration"}),
            json!("PT1.5S"),
            json!("soon"),
        ),
        (
            json!({"type": "string", "format": "uri"}),
            json!("https://example.com/café"),
            json!("café"),
        ),
        (
            json!({"type": "string", "nullable": true}),
            json!(null),
            json!(7),
        ),
        (
            json!({"type": "object", "required": null}),
            json!({}),
            json!([]),
        ),
        (
            json!({"type": "string", "pattern": r"^[\w-\.]+$"}),
            json!("a-b.c"),
            json!("a b"),
        ),
        (
            json!({"type": "string", "pattern": r"^\w+$"}),
            json!("Zoë"),
            json!("Zoë!"),
        ),
    ] {
        let server = Setup::new().start();
        server.configure(json!({"mode": "record"}));
        let request =
            offering(&json!({"type": "object", "properties": {"v": schema}, "required": ["v"]}));
        let held = server.post_in_background("/v1/chat/completions", &request);
        let pending = &server.wait_for_pending(1)[0];

        let rejection = server
            .answer(pending, &calling(&json!({"v": bad})))
            .refused(422, "invalid_answer");
        assert!(
            rejection["error"]["message"]
                .as_str()
                .unwrap()
                .contains("at $.v"),
            "{rejection}"
        );
        server
            .answer(pending, &calling(&json!({"v": good})))
            .expect(200);
        for reply in [held.join().unwrap(), server.call(&request)] {
            let call = &reply.expect(200)["choices"][0]["message"]["tool_calls"][0];
            assert_eq!(
                call["function"]["arguments"],
                json!({"v": good}).to_string()
            );
        }
    }
}

#[test]
fn the_answerer_sees_the_schema_as_the_app_wrote_it() {
    let stand_in = StandIn::unique();
    let server = Setup::new().answerer(&stand_in).start_answering();
    let parameters = json!({
        "required": null,
        "properties": {"v": {"pattern": r"^[\w-\.]+$", "nullable": true}},
    });
    server.call(&offering(&parameters)).expect(200);
    let input = &stand_in.inputs()[0];
    assert_eq!(
        input["request"]["tools"][0]["function"]["parameters"],
        parameters
    );
    assert_eq!(input["shape"]["tools"][0]["parameters"], parameters);
}

#[test]
fn a_changed_credential_gets_the_same_answer_and_is_never_shown() {
    let stand_in = StandIn::unique();
    let server = Setup::new().answerer(&stand_in).start_answering();
    let prompt = |tail: &str| {
        let keys = ["hf_", "gsk_", "xai-", "AIza", "glpat-", "sk_live_"]
            .map(|prefix| format!("{prefix}{tail}"));
        format!(
            "\x1b[32msk-{tail}.{tail} {} eyJ{tail}.eyJ{tail}.{tail} postgres://app:{tail}@db",
            keys.join(" ")
        )
    };
    let ask = |tail: &str| server.ask(&prompt(tail)).content().to_owned();
    assert_eq!(
        ask("Zq7Lw2Xv9Kp4Rt6Yb8Nm3Hc5Jd1Fg0Sa2Ue"),
        ask("Wo8Ti5Ek3Gn7Bx1Vr6Ml0Ps9Cy2Hd4Jf7Qz")
    );
    assert_eq!(
        stand_in.prompts(),
        [format!(
            "\x1b[32m{}postgres://app:[REDACTED]@db",
            "[REDACTED] ".repeat(8)
        )]
    );
}

#[test]
fn prompts_that_differ_in_a_name_get_different_answers() {
    let stand_in = StandIn::unique();
    let server = Setup::new().answerer(&stand_in).start_answering();
    let prompts = [
        "Review sk-learn-spam-classifier",
        "Review sk-learn-image-segmenter",
        "Deploy linuxapp-production-east",
        "Deploy linuxapp-production-west",
        "List the standard-bearer responsibilities",
        "List the standard-bearer accomplishments",
    ];
    for prompt in prompts {
        server.ask(prompt).expect(200);
    }
    assert_eq!(stand_in.prompts(), prompts);
}
