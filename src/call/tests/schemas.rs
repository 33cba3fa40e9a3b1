//! Unbounded, most of these cases would run for years or overflow the stack, so finishing is part
//! of each test.

use super::*;

#[track_caller]
pub(super) fn refusal(schema: Value) -> String {
    let invalid = request(json!({"tools": [tool("fine", json!({})), tool("f", schema)]}))
        .check_schemas()
        .unwrap_err();
    assert_eq!(invalid.param, "tools[1].function.parameters");
    invalid.message
}

#[track_caller]
pub(super) fn verdict(schema: Value, value: &Value) -> Result<(), String> {
    let request = wanting(schema);
    request.check_schemas().unwrap();
    request.shape();
    judge(&request, Submission::Text(&value.to_string()))
        .map(drop)
        .map_err(|invalid| invalid.message)
}

/// Definitions `0` to `levels`, each made from a reference to the next.
fn ladder(levels: usize, rung: impl Fn(Value) -> Value, last: Value) -> Value {
    let rungs = (0..levels).map(|level| rung(json!({"$ref": format!("#/$defs/{}", level + 1)})));
    let defs: Value = rungs
        .chain([last])
        .enumerate()
        .map(|(level, rung)| (level.to_string(), rung))
        .collect();
    json!({"$ref": "#/$defs/0", "$defs": defs})
}

pub(super) fn nested(levels: usize, leaf: Value) -> Value {
    (0..levels).fold(leaf, |inner, _| json!({"x": inner}))
}

#[test]
fn a_schema_that_cannot_be_used_is_refused_with_the_cause() {
    let text = json!({"type": "string"});
    let many = |count: usize, each: &dyn Fn(usize) -> Value| {
        json!({
            "properties": (0..count).map(|n| (n.to_string(), each(n))).collect::<Value>(),
        })
    };
    for (schema, cause) in [
        (json!({"type": "strng"}), "at #/type"),
        (json!({"required": "x"}), "at #/required"),
        (json!({"pattern": "("}), "regex"),
        (
            json!({"$ref": "https://example.invalid/schema.json"}),
            "nothing is ever fetched",
        ),
        (
            json!({"$ref": "file:///nonexistent/schema.json"}),
            "nothing is ever fetched",
        ),
        (
            json!({"$ref": "https://json-schema.org/draft/2020-12/schema"}),
            "nothing is ever fetched",
        ),
        (json!({"$ref": "#/$defs/gone"}), "points to nothing"),
        (
            json!({"$ref": "#/x", "x": {"items": {"$ref": "other.json"}}}),
            "nothing is ever fetched",
        ),
        (
            json!({"$dynamicRef": "#a", "$dynamicAnchor": "a"}),
            "use $ref",
        ),
        (json!({"$ref": "#"}), "without end"),
        (
            json!({"anyOf": [text, {"not": {"$ref": "#"}}]}),
            "without end",
        ),
        (ladder(900, |next| next, text.clone()), "64 steps"),
        (
            ladder(5000, |next| json!({"items": next}), text.clone()),
            "1000 different places",
        ),
        (
            ladder(25, |next| json!({"anyOf": [next, next]}), text.clone()),
            "to one value",
        ),
        (
            ladder(
                25,
                |next| json!({"allOf": [next], "unevaluatedProperties": false}),
                text.clone(),
            ),
            "to one value",
        ),
        (
            json!({"pattern": "((a{1000}){1000}){1000}"}),
            "repeat counts",
        ),
        (
            many(2000, &|n| json!({"pattern": format!("a{n}")})),
            "too many patterns",
        ),
        (many(20_001, &|_| json!(true)), "20,000 subschemas"),
        (json!({"properties": {"k".repeat(3000): {}}}), "2048 bytes"),
        (json!({"description": "d".repeat(5 << 20)}), "4 MiB"),
    ] {
        let message = refusal(schema);
        assert!(message.contains(cause), "{cause}: {message}");
    }
}

#[test]
fn a_request_that_no_answer_could_satisfy_is_refused() {
    let named = json!({"type": "function", "function": {"name": "b"}});
    for (fields, param) in [
        (
            json!({"tools": [tool("a", json!({})), tool("a", json!({}))]}),
            "tools[1].function.name",
        ),
        (
            json!({"tools": [tool("a", json!({}))], "tool_choice": named}),
            "tool_choice",
        ),
        (json!({"tool_choice": "required"}), "tool_choice"),
        (
            json!({"response_format": format(json!({"type": 1}))}),
            "response_format.json_schema.schema",
        ),
    ] {
        assert_eq!(request(fields).check_schemas().unwrap_err().param, param);
    }
}

#[test]
fn references_resolve_however_they_are_spelt() {
    let number = json!({"type": "integer"});
    let to = |reference: &str| json!({"x": {"$ref": reference}});
    for schema in [
        json!({
            "$schema": "http://json-schema.org/draft-07/schema#",
            "properties": to("#/definitions/n"),
            "definitions": {"n": number},
        }),
        json!({
            "$schema": "https://example.invalid/dialect",
            "properties": to("#/components/n"),
            "components": {"n": number},
        }),
        json!({"properties": to("#/$defs/Page[a~1b] é"), "$defs": {"Page[a/b] é": number}}),
        json!({"properties": to("#/$defs/a%20b"), "$defs": {"a b": number}}),
        json!({"properties": to("#n"), "$defs": {"a": {"$anchor": "n", "type": "integer"}}}),
        json!({
            "$id": "https://example.invalid/s",
            "properties": to("https://example.invalid/s#/$defs/n"),
            "$defs": {"n": number},
        }),
        json!({
            "properties": to("T0"),
            "$defs": {"n": true, "a": {"$id": "T0", "$ref": "#/$defs/n", "$defs": {"n": number}}},
        }),
        json!({
            "properties": {"x": number, "id": {"type": "string"}, "$ref": {"const": {"$ref": "https://example.invalid"}}},
        }),
    ] {
        assert_eq!(
            verdict(schema.clone(), &json!({"x": 1})),
            Ok(()),
            "{schema}"
        );
        assert!(
            verdict(schema.clone(), &json!({"x": "1"}))
                .unwrap_err()
                .contains("at $.x"),
            "{schema}"
        );
    }
}

#[test]
fn a_failed_union_is_explained_by_its_nearest_branch() {
    let home = json!({"type": "object", "properties": {"city": {"type": "string"}}});
    let schema = json!({"properties": {"home": {"anyOf": [{"type": "null"}, home]}}});
    assert!(
        verdict(schema, &json!({"home": {"city": 7}}))
            .unwrap_err()
            .contains("at $.home.city: 7 is not")
    );
}

#[test]
fn lookahead_works_and_runaway_backtracking_ends() {
    let password = json!({"pattern": r"^(?=.*\d)(?!.*\s).{8,}$"});
    assert_eq!(verdict(password.clone(), &json!("hunter22")), Ok(()));
    assert!(verdict(password, &json!("hunter two")).is_err());
    let runaway = json!({"pattern": "^(?:a|(?=a)a)*(?=b)"});
    assert!(verdict(runaway.clone(), &json!("a".repeat(100))).is_err());
    let all_of_them = json!({"items": {"not": runaway}});
    assert!(
        verdict(all_of_them, &json!(vec!["a".repeat(100); 5000]))
            .unwrap_err()
            .contains("too much work")
    );
}

#[test]
fn recursion_that_doubles_at_each_level_of_the_answer_ends() {
    let again = || json!({"type": "object", "properties": {"x": {"$ref": "#"}}});
    let both = json!({
        "type": "object",
        "properties": {"x": {"$ref": "#"}},
        "patternProperties": {"x": {"$ref": "#"}},
    });
    let conditional = json!({"type": "object", "if": again(), "then": again(), "else": again()});
    let negated = json!({"not": {"anyOf": [{"not": again()}, {"not": again()}]}});
    let dependent = json!({
        "type": "object",
        "dependentSchemas": {"x": again()},
        "additionalProperties": {"$ref": "#"},
    });
    let combined = ["anyOf", "allOf"].map(|keyword| json!({keyword: [again(), again()]}));
    for schema in combined
        .into_iter()
        .chain([both, conditional, negated, dependent])
    {
        assert_eq!(
            verdict(schema.clone(), &nested(100, json!({}))),
            Ok(()),
            "{schema}"
        );
        assert!(
            verdict(schema.clone(), &nested(100, json!(1))).is_err(),
            "{schema}"
        );
    }
    assert!(verdict(json!({"oneOf": [again(), again()]}), &nested(100, json!(1))).is_err());
    let lists = json!({
        "type": "array",
        "items": {"$ref": "#"},
        "contains": {"$ref": "#"},
        "minContains": 0,
    });
    assert_eq!(
        verdict(lists, &(0..100).fold(json!([]), |inner, _| json!([inner]))),
        Ok(())
    );
    let unevaluated = json!({"anyOf": [again(), again()], "unevaluatedProperties": false});
    assert_eq!(verdict(unevaluated.clone(), &nested(3, json!({}))), Ok(()));
    assert!(
        verdict(unevaluated, &nested(100, json!({})))
            .unwrap_err()
            .contains("too much work")
    );
}

#[test]
fn the_deepest_schemas_and_answers_fit_the_stack() {
    let inline = (0..49).fold(
        json!({"type": "null"}),
        |inner, _| json!({"properties": {"x": inner}, "required": ["x"]}),
    );
    assert!(
        verdict(inline, &nested(49, json!(1)))
            .unwrap_err()
            .contains("is not of type")
    );
    let long = ladder(
        999,
        |next| json!({"properties": {"x": next}, "required": ["x"]}),
        json!({}),
    );
    assert!(
        verdict(long, &nested(119, json!({})))
            .unwrap_err()
            .contains("required")
    );
    let winding = || {
        ladder(
            30,
            |next| json!({"allOf": [next]}),
            json!({"type": "object", "properties": {"x": {"$ref": "#"}}}),
        )
    };
    assert!(
        verdict(winding(), &nested(14, json!(1)))
            .unwrap_err()
            .contains("is not of type")
    );
    assert!(
        verdict(winding(), &nested(119, json!(1)))
            .unwrap_err()
            .contains("too much work")
    );
}

#[test]
fn a_wide_subschema_that_is_reached_in_many_ways_is_not_read_for_each() {
    let wide: Value = (0..100_000).map(|n| (format!("x-{n}"), 0)).collect();
    let request = wanting(ladder(11, |next| json!({"allOf": [next, next]}), wide));
    assert_eq!(
        judged(&request, &json!({"content": "{}"}))
            .unwrap()
            .content(),
        Some("{}")
    );
    assert!(
        judged(&request, &json!(1))
            .unwrap_err()
            .message
            .contains("too much work")
    );
}

#[test]
fn a_large_ordinary_answer_is_within_the_budget() {
    let row = json!({
        "type": "object",
        "required": ["id"],
        "properties": {"id": {"type": "integer"}, "note": {"anyOf": [{"type": "string"}, {"type": "null"}]}},
    });
    let schema = json!({"type": "array", "items": {"$ref": "#/$defs/row"}, "$defs": {"row": row}});
    assert_eq!(
        verdict(
            schema,
            &(0..20_000)
                .map(|id| json!({"id": id, "note": "twenty bytes of text"}))
                .collect()
        ),
        Ok(())
    );
}
