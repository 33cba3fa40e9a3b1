//! A schema is read as the standard, pydantic or zod would read it.

use super::schemas::{nested, refusal, verdict};
use super::*;
use crate::call::schema::{Schemas, with_released_schemas, with_schemas};

/// Whether each value fits, or why the schema is refused.
fn verdicts(schemas: &Schemas<'_>, values: &[Value]) -> Result<Vec<bool>, Invalid> {
    let schema = schemas.output()?.unwrap();
    Ok(values
        .iter()
        .map(|value| schemas.check(schema, value, "").is_ok())
        .collect())
}

#[test]
fn a_value_fits_if_pydantic_or_zod_or_the_standard_says_so_and_not_otherwise() {
    let fixture = parse_json(include_bytes!(
        "../../../tests/fixtures/library-verdicts.json"
    ))
    .unwrap();
    for row in fixture["schemas"].as_array().unwrap() {
        let request = wanting(row["schema"].clone());
        let values = fixture["values"][row["values"].as_str().unwrap()]
            .as_array()
            .unwrap();
        let ours = with_schemas(&request, |schemas| verdicts(schemas, values)).unwrap();
        let standard = with_released_schemas(&request, |schemas| verdicts(schemas, values))
            .unwrap_or_default();
        for (index, mark) in row["accepted"].as_str().unwrap().chars().enumerate() {
            let expected = mark == '+' || standard.get(index) == Some(&true);
            assert_eq!(
                ours[index], expected,
                "{} in {}",
                values[index], row["schema"]
            );
        }
    }
}

#[test]
fn the_released_verdict_forgives_nothing() {
    for (schema, value, released) in [
        (json!({"format": "time"}), json!("09:30:00Z"), Some(true)),
        (json!({"format": "time"}), json!("09:30:00"), Some(false)),
        (json!({"pattern": r"^\w+$"}), json!("Zoë"), Some(false)),
        (
            json!({"type": "string", "nullable": true}),
            json!(null),
            Some(false),
        ),
        (json!({"pattern": r"^[\w-\.]+$"}), json!("a"), None),
        (json!({"required": null}), json!({}), None),
        // Here leniency alone would refuse.
        (
            json!({"not": {"format": "time"}}),
            json!("09:30:00"),
            Some(true),
        ),
        (
            json!({"oneOf": [{"type": "null"}, {"type": "string", "nullable": true}]}),
            json!(null),
            Some(true),
        ),
    ] {
        assert_eq!(verdict(schema.clone(), &value), Ok(()), "{schema}");
        let found = with_released_schemas(&wanting(schema.clone()), |schemas| {
            verdicts(schemas, &[value])
        });
        assert_eq!(found.ok(), released.map(|fits| vec![fits]), "{schema}");
    }
}

#[test]
fn what_says_nothing_is_passed_over_and_the_rest_still_binds() {
    for extra in [
        json!({"required": null, "description": null, "enum": null, "additionalProperties": null}),
        json!({
            "required": ["x", "x"],
            "type": ["object", "object"],
            "examples": {"x": 1},
            "allOf": [],
        }),
        json!({"required": true, "$schema": "http://json-schema.org/draft-04/schema#"}),
        json!({"patternProperties": {r"^[\w-.]$": {"minimum": 0}}}),
    ] {
        let mut schema = extra;
        schema["properties"] = json!({"x": {"type": "integer"}, "required": {"const": null}});
        assert_eq!(
            verdict(schema.clone(), &json!({"x": 1, "required": null})),
            Ok(()),
            "{schema}"
        );
        assert!(
            verdict(schema.clone(), &json!({"x": "1"}))
                .unwrap_err()
                .contains("at $.x"),
            "{schema}"
        );
        assert!(
            verdict(schema.clone(), &json!({"required": 1})).is_err(),
            "{schema}"
        );
    }
    assert!(
        refusal(json!({"required": null, "properties": {"x": {"type": "strng"}}}))
            .contains("at #/properties/x/type")
    );
}

#[test]
fn references_lead_to_and_through_what_is_nullable() {
    let home =
        json!({"type": "object", "nullable": true, "properties": {"city": {"type": "string"}}});
    let schema = json!({"nullable": true, "properties": {
        "home": home,
        "work": {"$ref": "#/properties/home"},
        "born": {"$ref": "#/properties/home/properties/city"},
        "died": {"$ref": "#/properties/home/properties/city", "nullable": true},
    }});
    assert_eq!(
        verdict(
            schema.clone(),
            &json!({"home": null, "work": null, "born": "a", "died": null})
        ),
        Ok(())
    );
    for (wrong, place) in [
        (json!({"born": null}), "$.born"),
        (json!({"work": {"city": 1}}), "$.work.city"),
    ] {
        assert!(
            verdict(schema.clone(), &wrong).unwrap_err().contains(place),
            "{wrong}"
        );
    }
}

#[test]
fn a_rejection_names_a_fault_that_is_not_forgiven() {
    let schema = json!({"properties": {
        "at": {"format": "time"},
        "by": {"pattern": r"^\w+$"},
        "n": {"type": "integer", "multipleOf": 5},
    }});
    for (value, reason) in [
        (
            json!({"at": "09:30", "by": "Zoë", "n": "7"}),
            r#"at $.n: "7" is not of type "integer""#,
        ),
        (
            json!({"at": "09:30", "by": "Zoë", "n": 7}),
            "at $.n: the value is not a multiple of 5",
        ),
        (
            json!({"at": "noon", "by": "Zoë"}),
            r#"at $.at: "noon" is not a "time""#,
        ),
        (
            json!({"at": "09:30", "by": "Z e"}),
            r#"at $.by: "Z e" does not match "^\w+$""#,
        ),
    ] {
        let message = verdict(schema.clone(), &value).unwrap_err();
        assert!(message.contains(reason), "{message}");
    }
}

#[test]
fn the_limits_hold_for_what_only_a_library_can_read() {
    let doubling: String = (1..40)
        .map(|group| format!(r"(\g<{group}>\g<{group}>)"))
        .collect();
    for pattern in [
        r"(([\w-.]{1000}){1000}){1000}".to_owned(),
        "(?x)(?P<n>a{400}) #\n {400}(?P=n)".to_owned(),
        r"(?P<n>[[\w]]{150})(?P=n)[[\w]]{150}".to_owned(),
        format!("(?P<n>a){doubling}"),
    ] {
        assert!(
            wanting(json!({"pattern": pattern}))
                .check_schemas()
                .is_err(),
            "{pattern}"
        );
    }
    assert_eq!(
        verdict(
            json!({"pattern": "(?x) ^ \\w{3} $ # a name"}),
            &json!("Zoë")
        ),
        Ok(())
    );

    let half = json!({
        "required": null,
        "properties": (0..12_000).map(|n| (n.to_string(), true)).collect::<Value>(),
    });
    let both = request(json!({"tools": [tool("a", half.clone()), tool("b", half)]}));
    assert!(
        both.check_schemas()
            .unwrap_err()
            .message
            .contains("20,000 subschemas")
    );

    let again = || json!({"type": "object", "nullable": true, "properties": {"x": {"$ref": "#"}}});
    let doubles = json!({"required": null, "anyOf": [again(), again()]});
    assert_eq!(verdict(doubles.clone(), &nested(100, json!(null))), Ok(()));
    assert!(verdict(doubles, &nested(100, json!(1))).is_err());
}
