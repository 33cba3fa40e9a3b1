//! Reading, storing and redacting requests.

use super::*;
use crate::secret::redact::Redactor;

/// Users' databases and bundles hold this form. It may gain fields; it must never stop opening.
const STORED: &str = r#"{"messages":[{"role":"developer","content":"Be brief."},{"role":"user","content":[{"type":"text","text":"What?"},{"type":"image_url","image_url":{"url":"https://example.com/a.png","detail":"low"}},{"type":"file","file":{"filename":"a.pdf","file_data":"data:application/pdf;base64,AA=="}}],"name":"ann"},{"role":"assistant","content":"","tool_calls":[{"id":"c1","type":"function","function":{"name":"look","arguments":"{\"n\": 7}"}}]},{"role":"tool","content":"no","tool_call_id":"c1","is_error":true}],"tools":[{"type":"function","function":{"name":"look","description":"Looks.","parameters":{"type":"object"},"strict":true}}],"params":{"model":"m","temperature":0.5,"stop":["x"],"tool_choice":{"type":"allowed_tools","allowed_tools":{"mode":"auto","tools":[{"type":"function","function":{"name":"look"}}]}},"response_format":{"type":"json_schema","json_schema":{"name":"out","schema":{"type":"object"},"strict":true}}}}"#;

#[test]
fn the_stored_form_opens_unchanged() {
    assert_eq!(
        serde_json::to_string(&Request::from_stored(STORED).unwrap()).unwrap(),
        STORED
    );
}

#[test]
fn keys_and_probes_change_only_with_their_version() {
    let stored = Request::from_stored(STORED).unwrap();
    let key = stored.key_under(&exact(), KeyVersion::V1);
    assert_eq!(Key::from_hex(&key.hex()), Some(key));
    assert_eq!(
        key.hex(),
        "cf96401b9d536002cf6577eb2bc5cd395494c68a77b6fbe828550ab7abea6137"
    );
    assert_eq!(
        stored.probes(),
        [
            "f04uac483i4tgkvrd",
            "b4e17hlb15b4euhrd",
            "s0000000000008in06o5f000000000000000000000000o400000000000000000000000000h7000000f500000000000000rd",
            "q00000000000000000000000000000000000000000000000000000000000000000000000000000000530000002t000000rd",
        ]
    );
}

#[test]
fn a_wrong_field_is_named() {
    let part = |part: Value| json!({"messages": [user(json!([part]))]});
    for (fields, param) in [
        (json!({"messages": []}), "messages"),
        (json!({"messages": "Hi"}), "messages"),
        (json!({"messages": [user("a"), 7]}), "messages[1]"),
        (
            json!({"messages": [{"role": "wizard"}]}),
            "messages[0].role",
        ),
        (json!({"messages": [user(7)]}), "messages[0].content"),
        (
            json!({"messages": [{"role": "tool", "content": "x"}]}),
            "messages[0].tool_call_id",
        ),
        (
            part(json!({"type": "text", "text": 1})),
            "messages[0].content[0].text",
        ),
        (
            part(json!({"type": "text", "text": "a", "bold": true})),
            "messages[0].content[0].bold",
        ),
        (
            part(json!({"type": "input_audio"})),
            "messages[0].content[0].type",
        ),
        (
            part(json!({"type": "file", "file": {"file_id": "f"}})),
            "messages[0].content[0].file.file_id",
        ),
        (json!({"tools": [{"type": "custom"}]}), "tools[0].custom"),
        (
            json!({"tools": [tool("", json!({}))]}),
            "tools[0].function.name",
        ),
        (
            json!({"tools": [tool("a", json!("object"))]}),
            "tools[0].function.parameters",
        ),
        (json!({"tool_choice": "sometimes"}), "tool_choice"),
        (
            json!({"response_format": {"type": "json_schema", "json_schema": {"schema": 7}}}),
            "response_format.json_schema.schema",
        ),
        (json!({"model": 4}), "model"),
        (json!({"temperature": "hot"}), "temperature"),
        (json!({"max_tokens": -1}), "max_tokens"),
        (json!({"stop": [1]}), "stop"),
    ] {
        let invalid = Request::from_chat(body(fields)).unwrap_err();
        assert_eq!(invalid.param, param);
        assert!(invalid.message.contains(param), "{}", invalid.message);
    }
}

#[test]
fn the_deepest_request_that_is_accepted_opens_inside_a_bundle() {
    let nested = |levels| (1..levels).fold(json!({"a": 1}), |inner, _| json!({"not": inner}));
    assert!(Request::from_chat(body(json!({"tools": [tool("a", nested(101))]}))).is_err());
    let bundle = json!({
        "bundle": {"entries": [{"request": request(json!({"tools": [tool("a", nested(100))]}))}]},
    });
    assert!(parse_json(bundle.to_string().as_bytes()).is_ok());
}

#[test]
fn a_preview_is_short_and_shows_what_is_not_text() {
    assert_eq!(
        asking(&"é".repeat(500)).last_message(),
        "é".repeat(199) + "…"
    );
    let image = json!({"type": "image_url", "image_url": {"url": "u"}});
    let looking =
        request(json!({"messages": [user(json!([{"type": "text", "text": "What?"}, image]))]}));
    assert_eq!(looking.last_message(), "What? [image]");
}

#[test]
fn the_answerer_gets_the_documented_keys_and_none_of_the_bookkeeping() {
    let request =
        request(json!({"user": "ann", "metadata": {"a": "b"}, "top_k": 3, "stream": true, "n": 2}));
    let (id, shape) = (Id::new(), request.shape());
    let read = |retry| parse_json(&answerer_input(&request, &shape, "shop", id, retry)).unwrap();
    let mut expected = json!({
        "request": {"messages": [user("Hi")], "tools": [], "params": {"model": "m", "top_k": 3}},
        "shape": {"tools": [], "text": {"content": ""}, "max_tokens": null, "skeleton": {"content": ""}, "skeleton_valid": true},
        "project": "shop", "pending_id": id, "attempt": 1,
    });
    assert_eq!(read(None), expected);
    expected["attempt"] = 2.into();
    expected["rejection"] =
        json!({"code": "invalid_answer", "message": "`a` is bad.", "param": "a"});
    expected["previous_output"] = "oops".into();
    assert_eq!(read(Some((&Invalid::at("a", "is bad"), "oops"))), expected);
}

fn everywhere(secret: &str) -> Request {
    let escaped: String = secret
        .chars()
        .map(|letter| format!("\\u{:04x}", u32::from(letter)))
        .collect();
    let arguments =
        format!(r#"{{"plain": "{secret}", "escaped": "{escaped}", "{secret}": [1.50]}}"#);
    let schema = json!({"description": secret, "properties": {secret: {"enum": [secret]}}});
    let image = json!({
        "type": "image_url",
        "image_url": {"url": format!("https://example.com/?key={secret}")},
    });
    request(json!({
        "messages": [
            {"role": "user", "name": secret, "content": [{"type": "text", "text": secret}, image]},
            {"role": "assistant", "tool_calls": [call(secret, secret, &arguments), call("b", "f", &format!("{{broken {secret}"))]},
            {"role": "tool", "tool_call_id": secret, "content": json!({"note": format!("a\n{secret}")}).to_string()},
        ],
        "tools": [{"type": "function", "function": {"name": secret, "description": secret, "parameters": schema}}],
        "tool_choice": {"type": "function", "function": {"name": secret}},
        "response_format": {"type": "json_schema", "json_schema": {"name": secret, "description": secret, "schema": schema}},
        "model": secret, "stop": [secret], "metadata": {secret: secret},
    }))
}

fn redacted(mut request: Request, patterns: &[&str]) -> Request {
    request.redact(
        &Redactor::new(
            true,
            &patterns
                .iter()
                .map(|pattern| pattern.to_string())
                .collect::<Vec<_>>(),
        )
        .unwrap(),
    );
    request
}

#[test]
fn redaction_keeps_pairing_members_and_image_data() {
    let image = format!("data:image/png;base64,{}", "1234".repeat(20));
    let stored = json!(redacted(
        request(json!({
            "messages": [
                user(json!([{"type": "image_url", "image_url": {"url": image}}])),
                {"role": "assistant", "tool_calls": [call("c1111", "f", r#"{"card": 1234}"#), call("c2222", "f", r#"{"pin":"x"}"#)]},
                {"role": "tool", "tool_call_id": "c1111", "content": "ok"},
            ],
            "metadata": {"1111": "a", "2222": "b"},
        })),
        &[r"\d{4}", r#""pin":"\w+""#],
    ));
    let calls = &stored["messages"][1]["tool_calls"];
    assert_eq!(
        stored["messages"][0]["content"][0]["image_url"]["url"],
        image
    );
    assert_eq!(
        calls[0]["function"]["arguments"],
        r#"{"card": "[REDACTED]"}"#
    );
    assert_eq!(calls[1]["function"]["arguments"], "{[REDACTED]}");
    assert_eq!(calls[0]["id"], stored["messages"][2]["tool_call_id"]);
    assert_ne!(calls[0]["id"], calls[1]["id"]);
    assert_eq!(stored["params"]["metadata"].as_object().unwrap().len(), 2);
}

#[test]
fn no_pattern_makes_a_stored_request_unreadable() {
    for pattern in [r"\w+", "(?s).+", "function|json_schema|type", "[a-z]"] {
        let request = redacted(Request::from_stored(STORED).unwrap(), &[pattern]);
        let reopened = Request::from_stored(&json!(request).to_string()).unwrap();
        assert_eq!(reopened.key(&exact()), request.key(&exact()), "{pattern}");
    }
}

proptest! {
    #![proptest_config(seeded(32))]

    #[test]
    fn a_credential_survives_nowhere_in_a_request(tail in "[A-Za-z0-9]{32}", prefix in "sk-|ghp_|smla_live_|xoxb-") {
        let once = redacted(everywhere(&format!("{prefix}{tail}")), &[]);
        let stored = json!(once);
        prop_assert!(!stored.to_string().contains(&tail));
        prop_assert_eq!(
            &stored["messages"][1]["tool_calls"][0]["function"]["arguments"],
            r#"{"plain": "[REDACTED]", "escaped": "[REDACTED]", "[REDACTED]": [1.50]}"#
        );
        prop_assert_eq!(once.key(&exact()), redacted(everywhere(&format!("sk-{}", "0".repeat(20))), &[]).key(&exact()));
        prop_assert_eq!(json!(redacted(once, &[])), stored);
    }
}
