//! Filling in the templates of an answer.

use super::*;

fn expanded(text: &str, model: &str) -> String {
    judge(&asking("Hi"), Submission::Text(text))
        .unwrap()
        .expand(model)
        .content()
        .unwrap()
        .to_owned()
}

#[test]
fn only_the_three_templates_expand_and_only_once() {
    assert_eq!(
        expanded("{{ request.model }}/{{{request.model}}}", "{{now}}"),
        "{{now}}/{{{now}}}"
    );
    let others = "{{other}} {{NOW}} {now} {{now} {{request.messages}} {{ 1 + 1 }} ${HOME}";
    assert_eq!(expanded(others, "m"), others);
    let before = Time::now();
    let now = expanded("{{now}}", "m");
    assert!(
        now.len() == 24
            && now.ends_with('Z')
            && (before..=Time::now()).contains(&Time::parse(&now).unwrap())
    );
    let v4 =
        regex::Regex::new("^[0-9a-f]{8}-[0-9a-f]{4}-4[0-9a-f]{3}-[89ab][0-9a-f]{3}-[0-9a-f]{12}$")
            .unwrap();
    let uuids = expanded(&"{{uuid}} ".repeat(200), "m");
    let uuids: std::collections::HashSet<_> = uuids
        .split_whitespace()
        .filter(|uuid| v4.is_match(uuid))
        .collect();
    assert_eq!(uuids.len(), 200);
}

#[test]
fn validation_sees_an_expansion_and_the_template_is_what_is_stored() {
    let request = wanting(json!({
        "properties": {"id": {"format": "uuid"}, "at": {"format": "date-time"}, "by": {"const": "m"}},
    }));
    let fitting = json!({"id": "{{uuid}}", "at": "{{now}}", "by": "{{request.model}}"});
    assert_eq!(
        judged(&request, &fitting).unwrap().content().unwrap(),
        fitting.to_string()
    );
    assert!(judged(&request, &json!({"id": "{{now}}"})).is_err());
    // This would be JSON only when the uuid happens to start with two hex digits that complete the
    // escape.
    assert!(judge(&request, Submission::Text(r#"{"x": "\u00{{uuid}}"}"#)).is_err());
}

proptest! {
    #![proptest_config(seeded(200))]

    #[test]
    fn json_stays_json_whatever_the_model_is_called(model in "[a\"\\\\\n\0é{}]{0,8}") {
        let (template, expected) = (json!({"by": "<{{request.model}}>"}), json!({"by": format!("<{model}>")}));
        let payload = json!({
            "content": template.to_string(),
            "tool_calls": [call("c", "f", &template.to_string())],
        });
        let answer = judged(&request(json!({"tools": [tool("f", Value::Null)]})), &payload).unwrap();
        let answer = answer.expand(&model);
        prop_assert_eq!(&parse_json(answer.content().unwrap().as_bytes()).unwrap(), &expected);
        prop_assert_eq!(&parse_json(answer.tool_calls()[0].function.arguments.as_bytes()).unwrap(), &expected);
        prop_assert_eq!(expanded("by {{request.model}}", &model), format!("by {model}"));
    }

    #[test]
    fn chunks_add_up_to_the_message_wherever_they_are_cut(text in r"(\{\{uuid\}\}|\{\{request\.model\}\}|[é{} ]){1,8}", size in 1..12_usize) {
        let letters: Vec<_> = text.chars().collect();
        let chunks: Vec<String> = letters.chunks(size).map(String::from_iter).collect();
        let answer = judged(&asking("Hi"), &json!({"chunks": chunks})).unwrap();
        let answer = answer.expand("M");
        let streamed: String = answer.pieces().iter().map(|(Piece::Text(text) | Piece::Arguments { text, .. })| *text).collect();
        prop_assert_eq!(Some(streamed.as_str()), answer.content());
        prop_assert_eq!(streamed.len(), text.replace("{{request.model}}", "M").replace("{{uuid}}", &"0".repeat(36)).len());
    }
}
