//! Telling a payload from plain text in what an answerer printed.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::json;

use crate::runner::{Printed, Reason, Reply};
use crate::secret::tripwire::Tripwire;

fn printed(text: &str) -> Printed {
    Printed::new(text.as_bytes()).unwrap()
}

fn fenced(text: &str) -> Printed {
    printed(&format!("```json\n{text}\n```"))
}

const PAYLOADS: [&str; 8] = [
    r#"{"content": "x"}"#,
    r#"{"role": "assistant", "content": "x", "finish_reason": "stop", "usage": {}}"#,
    r#"{"content": null, "tool_calls": []}"#,
    r#"{"message": {"content": "x"}}"#,
    r#"{"chunks": ["x"]}"#,
    r#"{"id": "c", "choices": [{"message": {}}]}"#,
    r#"[{"choices": [{"delta": {}}]}]"#,
    "{\n  \"content\": \"```code```\"\n}",
];

const OTHER_JSON: [&str; 9] = [
    r#"{"label": "x"}"#,
    r#"{"content": "x", "score": 1}"#,
    r#"{"content": 1}"#,
    r#"{"message": "hello"}"#,
    r#"{"chunks": 3}"#,
    r#"{"choices": ["a", "b"]}"#,
    r#"{"role": "admin"}"#,
    r#"["a", "b"]"#,
    "{}",
];

#[test]
fn nothing_and_bytes_that_are_not_utf8_are_failures() {
    for blank in ["", " \r\n\t", "\u{feff}", "\u{feff}\n"] {
        assert_eq!(
            Printed::new(blank.as_bytes()).unwrap_err(),
            Reason::NoOutput
        );
    }
    for bytes in [&b"caf\xe9"[..], b"\xff\xfeh\0i\0", b"cut \xe2\x82"] {
        assert_eq!(Printed::new(bytes).unwrap_err(), Reason::NotUtf8);
    }
}

#[test]
fn verbatim_text_loses_a_fence_only_around_json_that_was_asked_for() {
    assert_eq!(fenced("{}").verbatim(true), "{}");
    assert_eq!(fenced("{}").verbatim(false), "```json\n{}\n```");
    assert_eq!(fenced("no JSON").verbatim(true), "```json\nno JSON\n```");
}

#[test]
fn a_completion_that_was_cut_is_broken_and_a_cut_quiz_is_text() {
    for cut in [
        r#"{"object": "chat.completion", "#,
        r#"{"id": 1, "choices": [{"message""#,
        r#"{"id": 1, "choices": [{"delta""#,
    ] {
        assert_eq!(printed(cut).reply(false), Reply::BrokenPayload, "{cut}");
    }
    for cut in [
        r#"{"question": "Why?", "choices": ["a", "#,
        r#"{"to": "Bob", "message": "Hel"#,
    ] {
        assert_eq!(printed(cut).reply(false), Reply::Text(cut.trim_end()));
    }
}

#[test]
fn any_bare_object_or_array_is_the_payload() {
    for json in PAYLOADS.iter().chain(&OTHER_JSON) {
        assert_eq!(printed(json).reply(false), Reply::Json(json));
    }
}

#[test]
fn a_fence_is_removed_from_a_payload_and_from_json_that_was_asked_for() {
    for payload in PAYLOADS {
        assert_eq!(fenced(payload).reply(false), Reply::Json(payload));
        assert_eq!(
            printed(&format!("```\r\n{payload}\r\n```\r\n")).reply(false),
            Reply::Json(payload)
        );
    }
    for json in OTHER_JSON {
        assert_eq!(fenced(json).reply(true), Reply::Json(json));
        assert_eq!(fenced(json).reply(false), Reply::Text(fenced(json).text()));
    }
    assert_eq!(fenced("42").reply(true), Reply::Text("42"));
    assert_eq!(fenced("42").reply(false), Reply::Text("```json\n42\n```"));
}

#[test]
fn a_payload_that_does_not_parse_is_broken_and_never_text() {
    let broken = [
        r#"{"content": "cut"#,
        "{ \n\"message\": {]",
        "{'content': 'x'}",
        r#"[ {"choices": ["#,
        r#"{"role":"a"} and"#,
    ];
    for text in broken {
        assert_eq!(
            (printed(text).reply(false), fenced(text).reply(false)),
            (Reply::BrokenPayload, Reply::BrokenPayload)
        );
    }
}

#[test]
fn everything_else_is_text_unchanged() {
    let texts = [
        "[1] First, we…",
        "42",
        "\"hi\"",
        "{name} is a placeholder",
        r#"{"label": cut"#,
        "```python\nprint(1)\n```",
        "```",
        "```{\"content\": \"x\"}```",
        "```not a language\n{\"content\": \"x\"}\n```",
        "Here:\n```json\n{\"content\": \"x\"}\n```",
        "```json\n{\"content\": \"x\"}\n```\nor\n```json\n{\"content\": \"y\"}\n```",
    ];
    for text in texts {
        assert_eq!(
            (printed(text).reply(false), printed(text).reply(true)),
            (Reply::Text(text), Reply::Text(text))
        );
    }
}

#[test]
fn a_mebibyte_of_nesting_overflows_no_stack() {
    let nested = "[".repeat(1 << 19) + &"]".repeat(1 << 19);
    assert!(printed(&nested).reply(false) == Reply::Json(&nested));
    assert!(matches!(fenced(&nested).reply(false), Reply::Text(_)));
    assert!(!printed(&nested).trips(&Tripwire::new(["swordfish".into()])));
}

#[test]
fn the_tripwire_sees_text_and_fenced_chunks() {
    let tripwire = Tripwire::new(["swordfish".into()]);
    assert!(
        printed("a swordfish").trips(&tripwire)
            && fenced(r#"{"chunks": ["sword", "fish"]}"#).trips(&tripwire)
    );
    assert!(!fenced(r#"{"chunks": ["fish", "sword"]}"#).trips(&tripwire));
}

#[test]
fn debug_shows_nothing_of_the_output() {
    assert_eq!(format!("{:?}", printed("private")), "Printed(..)");
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(14), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn padding_and_a_byte_order_mark_change_nothing(text in "[!-~](.*[!-~])?", before in "\u{feff}?[ \t\r\n]*", after in "[ \t\r\n]*") {
        let padded = printed(&format!("{before}{text}{after}"));
        prop_assert_eq!(padded.text(), text);
    }

    #[test]
    fn any_content_survives_a_payload_and_a_fence(content in "(?s)(.|```|\n){0,40}", pretty: bool, wants_json: bool) {
        let payload = json!({"content": content});
        let payload = if pretty { format!("{payload:#}") } else { payload.to_string() };
        for output in [printed(&payload), fenced(&payload)] {
            prop_assert_eq!(output.reply(wants_json), Reply::Json(&payload));
        }
    }

    #[test]
    fn a_payload_cut_anywhere_after_its_first_key_is_broken(content in "[ -~]{0,40}", cut in 0..100usize) {
        let mut payload = json!({"content": content}).to_string();
        let key = r#"{"content""#.len();
        payload.truncate(key + cut % (payload.len() - key));
        let output = printed(&payload);
        prop_assert_eq!(output.reply(false), Reply::BrokenPayload);
    }

    #[test]
    fn text_that_opens_with_no_bracket_or_fence_is_the_reply(text in "[A-Za-z0-9\"#*](?s:.)*", wants_json: bool) {
        let output = printed(&text);
        prop_assert_eq!(output.reply(wants_json), Reply::Text(text.trim_end()));
    }
}
