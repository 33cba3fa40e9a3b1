//! Rewrites a copy of a schema so that standard JSON Schema expresses what pydantic or zod meant by
//! it. The request itself is never changed.

use std::collections::{HashMap, HashSet};

use serde_json::{Map, Value, json};

use super::document::{Document, fragment};
use super::javascript;
use super::reading::Reading;

pub fn of(document: &Document, reading: Reading) -> Value {
    let is_nullable =
        |place: &&str| document.root.pointer(&format!("{place}/nullable")) == Some(&true.into());
    let mut places: Vec<_> = document.places.iter().map(String::as_str).collect();
    let nullable: HashSet<_> = places.iter().copied().filter(is_nullable).collect();
    // Inner ones first, while the pointers to them still hold.
    places.sort_unstable_by_key(|place| (usize::MAX - place.len(), *place));
    let (mut root, mut references) = (document.root.clone(), HashMap::new());
    for place in places {
        let Some(schema) = root.pointer_mut(place) else {
            continue;
        };
        let target = document
            .target_pointer(schema)
            .filter(|_| !nullable.is_empty());
        let Some(keywords) = schema.as_object_mut() else {
            continue;
        };
        if let Some(pointer) = target {
            let reference = references
                .entry(pointer)
                .or_insert_with(|| fragment(&moved(pointer, &nullable)));
            keywords.insert("$ref".to_owned(), reference.as_str().into());
        }
        drop_what_says_nothing(keywords);
        respell(keywords, reading);
        if nullable.contains(place) {
            let otherwise = ("else".to_owned(), std::mem::take(keywords).into());
            keywords.extend([("if".to_owned(), json!({"type": "null"})), otherwise]);
        }
    }
    root
}

/// Where a subschema is once each nullable one around it stands under an `else`.
fn moved(pointer: &str, nullable: &HashSet<&str>) -> String {
    let (mut before, mut after) = (String::new(), String::new());
    for step in pointer.split('/').skip(1) {
        after.extend([
            if nullable.contains(before.as_str()) {
                "/else/"
            } else {
                "/"
            },
            step,
        ]);
        before.extend(["/", step]);
    }
    after
}

fn drop_what_says_nothing(keywords: &mut Map<String, Value>) {
    keywords.retain(|keyword, held| match (keyword.as_str(), held) {
        ("const", _) => true,
        ("title" | "description" | "examples", _)
        | (_, Value::Null)
        | ("required", Value::Bool(_)) => false,
        ("items" | "prefixItems" | "allOf", Value::Array(listed)) => !listed.is_empty(),
        ("required" | "type", Value::Array(listed)) => {
            let mut seen = HashSet::new();
            listed.retain(|name| seen.insert(name.to_string()));
            true
        }
        _ => true,
    });
}

fn respell(keywords: &mut Map<String, Value>, reading: Reading) {
    // OpenAPI 3.0 and draft 4 say `"minimum": 0, "exclusiveMinimum": true`.
    for (bound, exclusive) in [
        ("minimum", "exclusiveMinimum"),
        ("maximum", "exclusiveMaximum"),
    ] {
        if keywords.get(exclusive).is_some_and(Value::is_boolean)
            && keywords.remove(exclusive) == Some(true.into())
        {
            let limit = keywords.remove(bound);
            keywords.extend(limit.map(|limit| (exclusive.to_owned(), limit)));
        }
    }
    for union in ["anyOf", "oneOf"] {
        if let Some(Value::Array(branches)) = keywords
            .get_mut(union)
            .filter(|branches| **branches == json!([]))
        {
            branches.push(false.into());
        }
    }
    // zod 4 names these and then checks only its own pattern, which allows more.
    if let Some(pattern) = keywords.get("pattern").and_then(Value::as_str) {
        let is_whole_address =
            pattern.starts_with('^') && pattern.contains('@') && pattern.ends_with('$');
        keywords.retain(|keyword, held| match keyword.as_str() {
            "format" => !(is_whole_address && held == "email"),
            "contentEncoding" => held != "base64url",
            _ => true,
        });
    }
    if reading == Reading::Zod {
        if let Some(Value::String(pattern)) = keywords.get_mut("pattern") {
            *pattern = javascript::respell(pattern);
        }
        if let Some(Value::Object(named)) = keywords.get_mut("patternProperties") {
            let respelt: Map<_, _> = named
                .keys()
                .map(|pattern| (javascript::respell(pattern), Value::Null))
                .collect();
            // Two patterns that became one would lose a subschema.
            if respelt.len() == named.len() {
                *named = respelt
                    .into_iter()
                    .map(|(pattern, _)| pattern)
                    .zip(std::mem::take(named).into_values())
                    .collect();
            }
        }
    }
}
