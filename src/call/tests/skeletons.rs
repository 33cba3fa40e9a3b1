//! The smallest value that fits a schema.

use super::*;

/// The skeleton's content, and whether it is said to be valid, which the judge must agree with.
#[track_caller]
fn skeleton(schema: Value) -> (Value, bool) {
    let request = wanting(schema);
    request.check_schemas().unwrap();
    let shape = json!(request.shape());
    let content = shape["skeleton"]["content"].as_str().unwrap();
    let judged = judged(&request, &shape["skeleton"]).ok();
    assert_eq!(shape["skeleton_valid"], judged.is_some());
    assert!(judged.is_none_or(|answer| answer.content() == Some(content)));
    (
        parse_json(content.as_bytes()).unwrap(),
        shape["skeleton_valid"] == true,
    )
}

fn holding(schema: Value) -> Value {
    json!({"type": "object", "properties": {"x": schema, "optional": {}}, "required": ["x"]})
}

#[test]
fn a_skeleton_is_the_plainest_value_that_fits() {
    for (schema, expected) in [
        (json!({"type": "string"}), json!("")),
        (json!({"type": "string", "minLength": 3}), json!("xxx")),
        (
            json!({"type": "string", "pattern": r"^[A-Z]{2}-\d+$", "minLength": 6}),
            json!("XX-000"),
        ),
        (
            json!({"type": "string", "pattern": r"^(?=.*\d).+$", "examples": ["a1"]}),
            json!("a1"),
        ),
        (
            json!({"type": "string", "pattern": r"^\<[\w-\.]+[^]\>$"}),
            json!("<xx>"),
        ),
        (
            json!({"type": "string", "nullable": true, "minLength": 1}),
            json!("x"),
        ),
        (json!({"type": "object", "required": null}), json!({})),
        (
            json!({"type": "integer", "minimum": 0, "exclusiveMinimum": true}),
            json!(1),
        ),
        (json!({"type": ["null", "integer"]}), json!(0)),
        (
            json!({"type": "integer", "exclusiveMinimum": 4, "multipleOf": 3}),
            json!(6),
        ),
        (json!({"type": "integer", "maximum": -2.5}), json!(-3)),
        (
            json!({"type": "number", "exclusiveMinimum": 0, "exclusiveMaximum": 1}),
            json!(0.5),
        ),
        (json!({"enum": ["good", "bad"]}), json!("good")),
        (
            json!({"anyOf": [{"type": "null"}, {"type": "boolean"}]}),
            json!(false),
        ),
        (
            json!({"anyOf": [{"$ref": "#"}, {"type": "null"}]}),
            json!(null),
        ),
        (json!({"type": "array", "items": {"$ref": "#"}}), json!([])),
        (
            json!({
                "type": "array",
                "items": {"type": "integer"},
                "minItems": 3,
                "uniqueItems": true,
            }),
            json!([0, 1, 2]),
        ),
        (
            json!({"type": "array", "prefixItems": [{"const": 1}, {"type": "string"}]}),
            json!([1, ""]),
        ),
        (
            json!({
                "type": "array",
                "items": [{"const": 1}],
                "additionalItems": {"const": 2},
                "minItems": 2,
            }),
            json!([1, 2]),
        ),
        (
            json!({"allOf": [holding(json!({"type": "integer"})), holding(json!({"minimum": 2}))]}),
            json!({"x": 2}),
        ),
        (
            json!({
                "type": "object",
                "additionalProperties": {"type": "integer"},
                "minProperties": 1,
            }),
            json!({"key1": 0}),
        ),
    ] {
        assert_eq!(
            skeleton(holding(schema.clone())),
            (json!({"x": expected}), true),
            "{schema}"
        );
    }
    for format in [
        "date-time",
        "date",
        "time",
        "duration",
        "email",
        "hostname",
        "ipv4",
        "ipv6",
        "uri",
        "uuid",
    ] {
        let schema = holding(json!({"type": "string", "format": format}));
        assert!(skeleton(schema.clone()).1, "{format}");
        assert!(
            judged(&wanting(schema), &json!({"x": "not that"})).is_err(),
            "{format}"
        );
    }
    assert_eq!(
        skeleton(json!({"properties": {"content": {"type": "string"}}, "required": ["content"]})),
        (json!({"content": ""}), true)
    );
}

#[test]
fn where_nothing_fits_within_the_budget_the_flag_says_so() {
    let huge = |items| json!({"type": "array", "minItems": 1_000_000_000, "items": items});
    for schema in [
        json!({"$ref": "#"}),
        json!({"type": "string", "minLength": 1e15}),
        json!({"type": "object", "minProperties": 1e15}),
        huge(huge(json!({}))),
        json!({"type": "integer", "minimum": 2, "maximum": 1}),
        json!({"type": "string", "not": {"const": ""}}),
    ] {
        assert!(!skeleton(holding(schema.clone())).1, "{schema}");
    }
}

#[test]
fn the_skeleton_is_in_the_form_that_the_request_needs() {
    let tools = json!([
        tool("a", holding(json!({"type": "integer"}))),
        tool("b", Value::Null),
        tool("c", holding(json!(false)))
    ]);
    let shape = |choice: Value| {
        json!(
            request(json!({"tools": tools, "tool_choice": choice, "max_completion_tokens": 9}))
                .shape()
        )
    };
    let call_of = |name, arguments| {
        json!({
            "message": {"tool_calls": [{"function": {"name": name, "arguments": arguments}}]},
        })
    };
    let free = shape(Value::Null);
    assert_eq!(
        (&free["skeleton"], &free["max_tokens"]),
        (&json!({"content": ""}), &json!(9))
    );
    assert_eq!(
        free["tools"][1],
        json!({
            "name": "b",
            "description": null,
            "parameters": {},
            "arguments_valid": true,
            "skeleton": call_of("b", json!({})),
        })
    );
    assert_eq!(free["tools"][2]["arguments_valid"], false);
    assert_eq!(
        shape(json!("required"))["skeleton"],
        call_of("a", json!({"x": 0}))
    );
    for (name, valid) in [("b", true), ("c", false)] {
        let forced = shape(json!({"type": "function", "function": {"name": name}}));
        assert_eq!(
            (&forced["skeleton"], &forced["skeleton_valid"]),
            (&call_of(name, json!({})), &json!(valid))
        );
    }
}

/// Schemas like those that pydantic and zod write, each of which something fits.
fn satisfiable() -> impl Strategy<Value = Value> {
    let leaf = prop_oneof![
        (0..5, 0..5).prop_map(|(least, more)| json!({
            "type": "string",
            "minLength": least,
            "maxLength": least + more,
        })),
        (-20..20, 1..9).prop_map(|(low, step)| json!({
            "type": "integer",
            "exclusiveMinimum": low,
            "maximum": low + step,
            "multipleOf": step,
        })),
        (-2.0..2.0).prop_map(|low: f64| json!({
            "type": "number",
            "minimum": low,
            "exclusiveMaximum": low + 0.1,
        })),
        any_json().prop_map(|only| json!({"enum": [only]})),
        Just(json!({"$ref": "#/$defs/shared"})),
        Just(json!({"anyOf": [{"$ref": "#"}, {"type": "null"}]})),
    ];
    leaf.prop_recursive(3, 12, 3, |inner| {
        prop_oneof![
            (inner.clone(), 0..3).prop_map(|(items, least)| json!({
                "type": "array",
                "items": items,
                "minItems": least,
            })),
            prop::collection::vec(inner.clone(), 1..3).prop_map(|branches| json!({
                "anyOf": branches,
            })),
            prop::collection::btree_map("[a-c/~ ]{1,2}", inner, 0..3).prop_map(|properties| {
                json!({
                    "type": "object",
                    "required": Vec::from_iter(properties.keys()),
                    "properties": properties,
                    "additionalProperties": false,
                })
            }),
        ]
    })
}

proptest! {
    #![proptest_config(seeded(150))]

    #[test]
    fn a_schema_that_something_fits_gets_a_valid_skeleton(schema in satisfiable()) {
        let mut schema = holding(schema);
        schema["$defs"] = json!({"shared": holding(json!({"type": "string", "format": "date"}))});
        let (value, valid) = skeleton(schema);
        prop_assert!(valid, "{value}");
    }
}
