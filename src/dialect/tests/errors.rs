//! Errors in each API's shape, as a whole reply and inside an open stream.

use super::*;
use crate::wire::{Code, Extra, Problem};

#[test]
fn an_error_has_its_code_its_field_and_its_extras() {
    let problem = Problem::new(Code::NO_MATCH, "No.")
        .at("model")
        .with(Extra::NoMatch { nearest: None });
    let error = json!({
        "message": "No.",
        "type": "invalid_request_error",
        "param": "model",
        "code": "semula_no_match",
    });
    assert_eq!(
        Chat.error_body(&problem),
        json!({"error": error, "nearest": null})
    );
    assert_eq!(Responses.error_body(&problem), Chat.error_body(&problem));
    assert_eq!(
        Messages.error_body(&problem),
        json!({"type": "error", "error": error, "nearest": null})
    );
}

#[test]
fn the_type_follows_from_the_status_in_each_vendors_words() {
    let cases = [
        (
            Code::INVALID_JSON,
            "invalid_request_error",
            "invalid_request_error",
        ),
        (
            Code::INVALID_API_KEY,
            "authentication_error",
            "authentication_error",
        ),
        (Code::FORBIDDEN, "permission_error", "permission_error"),
        (Code::NOT_FOUND, "invalid_request_error", "not_found_error"),
        (
            Code::REQUEST_TOO_LARGE,
            "invalid_request_error",
            "request_too_large",
        ),
        (
            Code::TOO_MANY_PARKED,
            "rate_limit_error",
            "rate_limit_error",
        ),
        (Code::INTERNAL, "server_error", "api_error"),
        (Code::RECORD_TIMEOUT, "server_error", "timeout_error"),
    ];
    for (code, openai, anthropic) in cases {
        let types = ALL
            .map(|dialect| dialect.error_body(&Problem::new(code, "No."))["error"]["type"].clone());
        assert_eq!(types, [openai, openai, anthropic]);
    }
}

#[test]
fn a_fault_in_a_schema_is_named_as_the_app_knows_the_field() {
    let cases = [
        [
            "tools[2].function.parameters",
            "tools[2].parameters",
            "tools[2].input_schema",
        ],
        ["tools[2].function.name", "tools[2].name", "tools[2].name"],
        [
            "response_format.json_schema.schema",
            "text.format.schema",
            "output_config.format.schema",
        ],
    ];
    for names in cases {
        let problem = Problem::from(Invalid::at(names[0], "is wrong"));
        for (dialect, name) in ALL.into_iter().zip(names) {
            let error = &dialect.error_body(&problem)["error"];
            assert_eq!(
                [&error["param"], &error["message"]],
                [name, &format!("`{name}` is wrong.")]
            );
        }
    }
}

#[test]
fn an_open_stream_fails_with_the_status_as_its_code() {
    let [chat, responses, messages] = ALL.map(|dialect| {
        let mut writer = parse(dialect, json!({})).unwrap().writer;
        writer.open(sample(0));
        events(&writer.fail(&Problem::new(Code::RECORD_TIMEOUT, "Late.")))
    });
    let error =
        json!({"message": "Late.", "type": "semula_record_timeout", "param": null, "code": "504"});
    assert_eq!(chat, [json!({"error": error})]);
    assert_eq!(messages, [json!({"type": "error", "error": error})]);
    let repeated_at_the_top = json!({
        "type": "error",
        "error": error,
        "code": "504",
        "message": "Late.",
        "param": null,
        "sequence_number": 2,
    });
    assert_eq!(responses, [repeated_at_the_top]);
}
