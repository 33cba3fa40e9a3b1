//! An upper bound on the work of checking one value against one schema, found without checking it.

use std::cell::Cell;
use std::collections::HashMap;
use std::ptr;

use serde_json::Value;

use super::document::Document;
use super::keywords::{self, Applies};
use super::pattern;
use super::reading::Reading;
use crate::call::json;

/// For all the checks of one answer. A step is about one subschema applied to one value.
pub const STEPS: u64 = 2_000_000;

const MAX_DEPTH: usize = 1000;
const BYTES_PER_STEP: usize = 64;

/// The steps that a check takes without caching. To decide validity, the validator caches the
/// result of each `$ref` for each value. To explain a failure it does not, and then a recursive
/// union takes exponential time.
#[derive(Clone, Copy, Default)]
pub struct Cost {
    steps: u64,
    /// Each of these may become an error that holds a copy of the value.
    in_branches: u64,
}

impl Cost {
    pub fn affords_reasons(self, value_bytes: usize) -> bool {
        self.steps <= STEPS
            && self
                .in_branches
                .saturating_mul(value_bytes.max(4096) as u64)
                <= 1 << 27
    }

    fn add(&mut self, other: Self, applies: Applies) {
        let in_branches = if applies == Applies::AsBranch {
            other.steps
        } else {
            other.in_branches
        };
        self.steps = self.steps.saturating_add(other.steps);
        self.in_branches = self.in_branches.saturating_add(in_branches);
    }
}

/// Subtracts the steps of deciding validity from `left`. `None` if those run out.
pub fn measure(document: &Document, value: &Value, left: &Cell<u64>) -> Option<Cost> {
    let mut meter = Meter {
        document,
        left,
        known: HashMap::new(),
    };
    let cost = meter.apply(&document.root, value, 0)?;
    // Under `unevaluated…` the validator caches nothing, so the whole cost counts.
    if document.has_unevaluated {
        meter.spend(cost.steps)?;
    }
    Some(cost)
}

struct Meter<'a> {
    document: &'a Document,
    left: &'a Cell<u64>,
    known: HashMap<(*const Value, *const Value), Cost>,
}

impl Meter<'_> {
    fn spend(&self, steps: u64) -> Option<Cost> {
        let left = self.left.get().checked_sub(steps);
        self.left.set(left.unwrap_or(0));
        left.map(|_| Cost {
            steps,
            in_branches: 0,
        })
    }

    fn apply(&mut self, schema: &Value, value: &Value, depth: usize) -> Option<Cost> {
        let depth = Some(depth + 1).filter(|depth| *depth <= MAX_DEPTH)?;
        let mut cost = self.spend(own_steps(schema, value, self.document.reading))?;
        for (applies, sub) in keywords::in_place(schema) {
            cost.add(self.apply(sub, value, depth)?, applies);
        }
        if let Some(target) = self.document.target(schema) {
            cost.add(self.follow(target, value, depth)?, Applies::InPlace);
        }
        match value {
            Value::Object(members) => {
                let by_pattern = schema.get("patternProperties").and_then(Value::as_object);
                for (name, member) in members {
                    let declared = schema
                        .get("properties")
                        .and_then(|properties| properties.get(name));
                    let others = [
                        schema.get("additionalProperties"),
                        schema.get("unevaluatedProperties"),
                    ];
                    let others = others.into_iter().flatten().filter(|_| declared.is_none());
                    for sub in declared.into_iter().chain(others) {
                        cost.add(self.apply(sub, member, depth)?, Applies::Elsewhere);
                    }
                    for (pattern, sub) in by_pattern.into_iter().flatten() {
                        cost.add(
                            self.spend(pattern::match_steps(pattern, name, self.document.reading))?,
                            Applies::Elsewhere,
                        );
                        cost.add(self.apply(sub, member, depth)?, Applies::Elsewhere);
                    }
                    if let Some(sub) = schema.get("propertyNames") {
                        cost.add(
                            self.apply(sub, &name.as_str().into(), depth)?,
                            Applies::Elsewhere,
                        );
                    }
                }
            }
            Value::Array(items) => {
                // A draft that does not know `prefixItems` applies `items` to all.
                let all = schema
                    .get("items")
                    .filter(|all| all.is_object() && schema.get("prefixItems").is_some());
                let others = [all, schema.get("contains"), schema.get("unevaluatedItems")];
                for (index, item) in items.iter().enumerate() {
                    for sub in keywords::item(schema, index)
                        .into_iter()
                        .chain(others.into_iter().flatten())
                    {
                        cost.add(self.apply(sub, item, depth)?, Applies::Elsewhere);
                    }
                }
            }
            _ => {}
        }
        if keywords::has_unevaluated(schema) {
            cost.steps = cost.steps.saturating_mul(3);
        }
        Some(cost)
    }

    /// Follows a `$ref`. The validator is assumed to cache results only for arrays and objects.
    fn follow(&mut self, target: &Value, value: &Value, depth: usize) -> Option<Cost> {
        if !value.is_object() && !value.is_array() {
            return self.apply(target, value, depth);
        }
        let pair = (ptr::from_ref(target), ptr::from_ref(value));
        if let Some(known) = self.known.get(&pair) {
            return Some(*known);
        }
        let cost = self.apply(target, value, depth)?;
        self.known.insert(pair, cost);
        Some(cost)
    }
}

/// The work of the keywords that hold no subschema.
fn own_steps(schema: &Value, value: &Value, reading: Reading) -> u64 {
    let Some(keywords) = schema.as_object() else {
        return 1;
    };
    let listed = [
        "enum",
        "const",
        "required",
        "dependentRequired",
        "dependencies",
        "$ref",
    ];
    let listed = listed
        .into_iter()
        .filter_map(|keyword| keywords.get(keyword))
        .map(json::size)
        .sum::<usize>();
    let declared = keywords
        .get("properties")
        .and_then(Value::as_object)
        .map_or(0, |properties| properties.len());
    let (breadth, matching) = match value {
        Value::Object(members) => (
            members
                .keys()
                .map(|name| 1 + name.len() / BYTES_PER_STEP)
                .sum::<usize>()
                + declared / 8,
            0,
        ),
        Value::Array(_) if keywords.contains_key("uniqueItems") => (json::size(value) / 4, 0),
        Value::Array(items) => (items.len() / 8, 0),
        Value::String(text) => {
            let pattern = keywords.get("pattern").and_then(Value::as_str);
            // Some formats parse the text: `regex`, for one.
            let per_step = if keywords.contains_key("format") {
                2
            } else {
                BYTES_PER_STEP
            };
            (
                text.len() / per_step,
                pattern.map_or(0, |pattern| pattern::match_steps(pattern, text, reading)),
            )
        }
        _ => (0, 0),
    };
    matching.saturating_add((1 + keywords.len() / 8 + listed / BYTES_PER_STEP + breadth) as u64)
}
