//! A schema that is known to be self-contained and of bounded size.
//!
//! Every `$ref` is rewritten as a plain JSON pointer and every id is removed, so the validator
//! cannot resolve a reference to anything but what was measured here.

use std::collections::{HashMap, HashSet};
use std::fmt::Write;

use jsonschema::Draft;
use serde_json::Value;

use super::keywords::{self, has_unevaluated};
use super::pattern;
use super::reading::Reading;
use crate::call::{json, quoted};

const MAX_POINTER_BYTES: usize = 2048;

/// The time to compile a long chain of references grows faster than its length.
const MAX_TARGETS: usize = 1000;

/// How many subschemas may apply to one value, and through how long a chain of `$ref`, `allOf` and
/// the like.
const MAX_EXPANSION: u64 = 10_000;
const MAX_CHAIN: usize = 64;

/// What the schemas of one request may still use.
#[derive(Default)]
pub struct Allowance {
    bytes: u64,
    subschemas: u64,
    expansion: u64,
    pattern_weight: u64,
    patterns: HashSet<String>,
}

impl Allowance {
    pub fn full() -> Self {
        Self {
            bytes: 4 << 20,
            subschemas: 20_000,
            expansion: 1_000_000,
            pattern_weight: 300_000,
            patterns: HashSet::new(),
        }
    }
}

fn spend(left: &mut u64, amount: u64, why: &str) -> Result<(), String> {
    *left = left
        .checked_sub(amount)
        .ok_or_else(|| format!("the request's schemas {why}"))?;
    Ok(())
}

pub struct Document {
    pub root: Value,
    pub draft: Draft,
    pub reading: Reading,
    pub has_unevaluated: bool,
    pub has_patterns: bool,
    /// The pointer to each subschema.
    pub places: Vec<String>,
    /// The pointer that each rewritten `$ref` spells.
    targets: HashMap<String, String>,
}

impl Document {
    pub fn read(
        source: &Value,
        reading: Reading,
        allowance: &mut Allowance,
    ) -> Result<Self, String> {
        spend(
            &mut allowance.bytes,
            json::size(source) as u64,
            "are larger than 4 MiB together",
        )?;
        let mut survey = Survey {
            reading,
            allowance,
            places: HashMap::new(),
            names: HashMap::new(),
            references: Vec::new(),
        };
        survey.visit(source, String::new(), "")?;
        let mut document = Self {
            root: source.clone(),
            draft: Draft::Draft202012,
            reading,
            has_unevaluated: false,
            has_patterns: false,
            places: Vec::new(),
            targets: HashMap::new(),
        };
        while let Some((place, base, reference)) = survey.references.pop() {
            let target = survey
                .resolve(&base, reference)
                .and_then(|pointer| Some((source.pointer(&pointer)?, pointer)));
            let (target, pointer) = target.ok_or_else(|| {
                format!(
                    "its $ref {} points to nothing inside it, and nothing is ever fetched",
                    quoted(reference)
                )
            })?;
            survey.visit(target, pointer.clone(), &base)?;
            if let Some(reference) = document
                .root
                .pointer_mut(&place)
                .and_then(|schema| schema.get_mut("$ref"))
            {
                *reference = fragment(&pointer).into();
            }
            document.targets.insert(fragment(&pointer), pointer);
            if document.targets.len() > MAX_TARGETS {
                return Err(format!(
                    "its references point to more than {MAX_TARGETS} different places"
                ));
            }
        }
        document.draft = draft(
            source,
            survey
                .places
                .values()
                .any(|sub| sub.get("items").is_some_and(Value::is_array)),
        );
        document.has_unevaluated = survey.places.values().copied().any(has_unevaluated);
        document.has_patterns = survey
            .places
            .values()
            .any(|schema| keywords::patterns(schema).next().is_some());
        for place in survey.places.keys() {
            if let Some(schema) = document
                .root
                .pointer_mut(place)
                .and_then(Value::as_object_mut)
            {
                let names = ["$id", "id", "$anchor", "$dynamicAnchor", "$schema"];
                schema.retain(|key, value| !(value.is_string() && names.contains(&key.as_str())));
            }
        }
        let mut known = HashMap::new();
        for schema in survey
            .places
            .keys()
            .filter_map(|place| document.root.pointer(place))
        {
            let (expansion, _) = document.expansion(schema, 0, &mut known)?;
            // For these keywords the validator compiles all that applies in place once more.
            let weight = if has_unevaluated(schema) { 20 } else { 1 };
            spend(
                &mut survey.allowance.expansion,
                expansion * weight,
                "combine their subschemas in too many ways",
            )?;
        }
        document.places = survey.places.into_keys().collect();
        Ok(document)
    }

    pub fn target(&self, schema: &Value) -> Option<&Value> {
        self.root.pointer(self.target_pointer(schema)?)
    }

    pub fn target_pointer(&self, schema: &Value) -> Option<&str> {
        self.targets
            .get(schema.get("$ref")?.as_str()?)
            .map(String::as_str)
    }

    fn in_place<'d>(&'d self, schema: &'d Value) -> impl Iterator<Item = &'d Value> {
        keywords::in_place(schema)
            .into_iter()
            .map(|(_, sub)| sub)
            .chain(self.target(schema))
    }

    /// Whether the schema names this property of the top object.
    pub fn declares(&self, key: &str) -> bool {
        let (mut unread, mut seen) = (vec![&self.root], HashSet::new());
        while let Some(schema) = unread.pop() {
            let required = schema.get("required").and_then(Value::as_array);
            if schema
                .get("properties")
                .is_some_and(|properties| properties.get(key).is_some())
                || required.is_some_and(|required| required.iter().any(|name| name == key))
            {
                return true;
            }
            unread.extend(
                self.in_place(schema)
                    .filter(|sub| seen.insert(std::ptr::from_ref(*sub))),
            );
        }
        false
    }

    /// How many subschemas apply to the value that `schema` applies to, and the longest chain of
    /// them.
    fn expansion(
        &self,
        schema: &Value,
        depth: usize,
        known: &mut HashMap<*const Value, (u64, usize)>,
    ) -> Result<(u64, usize), String> {
        let endless =
            || format!("it refers to itself without end, or through more than {MAX_CHAIN} steps");
        if let Some(found) = known.get(&std::ptr::from_ref(schema)) {
            return Ok(*found);
        }
        if depth > MAX_CHAIN {
            return Err(endless());
        }
        let (mut count, mut chain) = (1, 0);
        for sub in self.in_place(schema) {
            let (below, length) = self.expansion(sub, depth + 1, known)?;
            count += if has_unevaluated(schema) {
                3 * below
            } else {
                below
            };
            chain = chain.max(length + 1);
        }
        if chain > MAX_CHAIN {
            return Err(endless());
        }
        if count > MAX_EXPANSION {
            return Err(format!(
                "it applies more than {MAX_EXPANSION} subschemas to one value"
            ));
        }
        known.insert(schema, (count, chain));
        Ok((count, chain))
    }
}

/// One pass over every subschema.
struct Survey<'s, 'a> {
    reading: Reading,
    allowance: &'a mut Allowance,
    places: HashMap<String, &'s Value>,
    /// The pointer of each `$id` (with no anchor) and of each anchor (under the pointer of its
    /// resource).
    names: HashMap<(String, &'s str), String>,
    /// Those still to resolve: the pointer of each, that of its resource, and its text.
    references: Vec<(String, String, &'s str)>,
}

impl<'s> Survey<'s, '_> {
    fn visit(&mut self, schema: &'s Value, place: String, base: &str) -> Result<(), String> {
        if self.places.contains_key(&place) {
            return Ok(());
        }
        spend(
            &mut self.allowance.subschemas,
            1,
            "have more than 20,000 subschemas together",
        )?;
        if place.len() > MAX_POINTER_BYTES {
            return Err(format!(
                "the path to one of its subschemas is longer than {MAX_POINTER_BYTES} bytes"
            ));
        }
        let text = |keyword: &str| schema.get(keyword).and_then(Value::as_str);
        if text("$dynamicRef").or(text("$recursiveRef")).is_some() {
            return Err("$dynamicRef and $recursiveRef are not supported, so use $ref".to_owned());
        }
        let id = text("$id")
            .map(|id| id.trim_end_matches('#'))
            .filter(|id| !id.is_empty());
        let mut base = base;
        if let Some(id) = id.filter(|id| !id.starts_with('#')) {
            self.names.insert((id.to_owned(), ""), place.clone());
            base = &place;
        }
        let anchors = [
            text("$anchor"),
            text("$dynamicAnchor"),
            id.and_then(|id| id.strip_prefix('#')),
        ];
        for anchor in anchors
            .into_iter()
            .flatten()
            .filter(|anchor| !anchor.is_empty())
        {
            self.names.insert((base.to_owned(), anchor), place.clone());
        }
        self.references
            .extend(text("$ref").map(|reference| (place.clone(), base.to_owned(), reference)));
        for pattern in keywords::patterns(schema) {
            if self.allowance.patterns.insert(pattern.to_owned()) {
                let weight =
                    pattern::COMPILE_WEIGHT.saturating_add(pattern::weight(pattern, self.reading));
                spend(
                    &mut self.allowance.pattern_weight,
                    weight,
                    "have too many patterns, or too large repeat counts",
                )?;
            }
        }
        for (step, sub) in keywords::subschemas(schema) {
            self.visit(sub, place.clone() + &step, base)?;
        }
        self.places.insert(place, schema);
        Ok(())
    }

    fn resolve(&self, base: &str, reference: &'s str) -> Option<String> {
        let (resource, within) = reference.split_once('#').unwrap_or((reference, ""));
        let base = if resource.is_empty() {
            base
        } else {
            self.names.get(&(resource.to_owned(), ""))?
        };
        if within.is_empty() || within.starts_with('/') {
            Some(format!("{base}{}", percent_decode(within)?))
        } else {
            self.names.get(&(base.to_owned(), within)).cloned()
        }
    }
}

/// Without `$schema` it is the latest, unless the schema has the older spelling of a tuple.
fn draft(source: &Value, has_old_tuple: bool) -> Draft {
    let named = source
        .get("$schema")
        .and_then(Value::as_str)
        .unwrap_or_default();
    let drafts = [
        ("draft-04", Draft::Draft4),
        ("draft-06", Draft::Draft6),
        ("draft-07", Draft::Draft7),
        ("2019-09", Draft::Draft201909),
    ];
    let unnamed = if has_old_tuple {
        Draft::Draft201909
    } else {
        Draft::Draft202012
    };
    drafts
        .into_iter()
        .find(|(name, _)| named.contains(name))
        .map_or(unnamed, |(_, draft)| draft)
}

pub fn fragment(pointer: &str) -> String {
    pointer.bytes().fold("#".to_owned(), |mut fragment, byte| {
        if byte.is_ascii_alphanumeric() || b"/~$_-.".contains(&byte) {
            fragment.push(byte.into());
        } else {
            let _ = write!(fragment, "%{byte:02X}");
        }
        fragment
    })
}

fn percent_decode(fragment: &str) -> Option<String> {
    let mut pieces = fragment.split('%');
    let mut bytes = pieces.next()?.as_bytes().to_vec();
    for piece in pieces {
        let (hex, rest) = piece.split_at_checked(2)?;
        bytes.push(u8::from_str_radix(hex, 16).ok()?);
        bytes.extend(rest.bytes());
    }
    String::from_utf8(bytes).ok()
}
