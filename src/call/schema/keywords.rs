//! Which keywords hold subschemas, and what those apply to.

use serde_json::Value;

#[derive(Clone, Copy, PartialEq)]
pub enum Applies {
    /// To the same value.
    InPlace,
    /// To the same value, as one of several that may fail.
    AsBranch,
    /// To its members, their names or its items; or only through a `$ref`.
    Elsewhere,
}

/// How a keyword's subschemas apply, and whether it holds them by name.
fn role(keyword: &str) -> Option<(Applies, bool)> {
    Some(match keyword {
        "allOf" | "then" | "else" => (Applies::InPlace, false),
        "anyOf" | "oneOf" | "not" | "if" => (Applies::AsBranch, false),
        "dependentSchemas" | "dependencies" => (Applies::InPlace, true),
        "properties" | "patternProperties" | "$defs" | "definitions" => (Applies::Elsewhere, true),
        "additionalProperties"
        | "unevaluatedProperties"
        | "propertyNames"
        | "items"
        | "prefixItems"
        | "additionalItems"
        | "unevaluatedItems"
        | "contains"
        | "contentSchema" => (Applies::Elsewhere, false),
        _ => return None,
    })
}

/// Each subschema, with the JSON pointer that leads to it from `schema`.
pub fn subschemas(schema: &Value) -> Vec<(String, &Value)> {
    let mut found = Vec::new();
    for (keyword, held) in schema.as_object().into_iter().flatten() {
        match (role(keyword), held) {
            (Some((_, true)), Value::Object(named)) => {
                found.extend(named.iter().map(|(name, sub)| {
                    (
                        format!("/{keyword}/{}", name.replace('~', "~0").replace('/', "~1")),
                        sub,
                    )
                }))
            }
            (Some((_, false)), Value::Array(listed)) => {
                found.extend(
                    listed
                        .iter()
                        .enumerate()
                        .map(|(index, sub)| (format!("/{keyword}/{index}"), sub)),
                );
            }
            (Some((_, false)), sub) => found.push((format!("/{keyword}"), sub)),
            _ => {}
        }
    }
    found
}

/// The subschemas that apply to the same value, `$ref` aside.
pub fn in_place(schema: &Value) -> Vec<(Applies, &Value)> {
    let mut found = Vec::new();
    for (keyword, held) in schema.as_object().into_iter().flatten() {
        match (role(keyword), held) {
            (None | Some((Applies::Elsewhere, _)), _) => {}
            (Some((applies, true)), Value::Object(named)) => {
                found.extend(named.values().map(|sub| (applies, sub)))
            }
            (Some((applies, false)), Value::Array(listed)) => {
                found.extend(listed.iter().map(|sub| (applies, sub)))
            }
            (Some((applies, _)), sub) => found.push((applies, sub)),
        }
    }
    found
}

/// These make the validator go through the other subschemas a second time.
pub fn has_unevaluated(schema: &Value) -> bool {
    schema
        .get("unevaluatedProperties")
        .or(schema.get("unevaluatedItems"))
        .is_some()
}

/// The schema's `pattern`, and the keys of its `patternProperties`.
pub fn patterns(schema: &Value) -> impl Iterator<Item = &str> {
    let keys = schema
        .get("patternProperties")
        .and_then(Value::as_object)
        .into_iter()
        .flat_map(|named| named.keys());
    schema
        .get("pattern")
        .and_then(Value::as_str)
        .into_iter()
        .chain(keys.map(String::as_str))
}

/// The schema for item `index` of an array, in the spelling of any draft.
pub fn item(schema: &Value, index: usize) -> Option<&Value> {
    match schema.get("items") {
        Some(Value::Array(tuple)) => tuple.get(index).or_else(|| schema.get("additionalItems")),
        rest => schema
            .get("prefixItems")
            .and_then(|tuple| tuple.get(index))
            .or(rest),
    }
}
