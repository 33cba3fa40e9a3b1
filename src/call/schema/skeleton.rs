//! Builds the smallest value that fits a schema, as an example for whoever answers: required
//! properties only, the shortest arrays, the plainest scalars.

use std::cell::Cell;
use std::ptr;

use serde_json::{Map, Number, Value};

use super::document::Document;
use super::{keywords, pattern};
use crate::call::json;

/// A step is one subschema looked at, or one byte written.
pub const STEPS_PER_REQUEST: usize = 1_000_000;
const STEPS_PER_SKELETON: usize = 50_000;
const MAX_DEPTH: usize = 32;

const FORMATS: [(&str, &str); 19] = [
    ("date-time", "2000-01-01T00:00:00Z"),
    ("date", "2000-01-01"),
    ("time", "00:00:00Z"),
    ("duration", "P1D"),
    ("email", "user@example.com"),
    ("idn-email", "user@example.com"),
    ("hostname", "example.com"),
    ("idn-hostname", "example.com"),
    ("ipv4", "192.0.2.1"),
    ("ipv6", "2001:db8::1"),
    ("uri", "https://example.com/"),
    ("url", "https://example.com/"),
    ("iri", "https://example.com/"),
    ("uri-reference", "https://example.com/"),
    ("iri-reference", "https://example.com/"),
    ("uuid", "00000000-0000-4000-8000-000000000000"),
    ("uuid4", "00000000-0000-4000-8000-000000000000"),
    ("json-pointer", "/a"),
    ("relative-json-pointer", "0"),
];

/// An empty object when nothing is found within the budget.
pub fn build(document: &Document, left: &Cell<usize>) -> Value {
    let granted = left.get().min(STEPS_PER_SKELETON);
    let mut builder = Builder {
        document,
        steps: granted,
        open: Vec::new(),
    };
    let skeleton = builder.value(vec![&document.root], 0);
    left.set(left.get() - (granted - builder.steps));
    skeleton.unwrap_or_else(|| Map::new().into())
}

struct Builder<'d> {
    document: &'d Document,
    steps: usize,
    /// The schemas of the values being built. To meet one again is to recurse, so another branch is
    /// tried.
    open: Vec<&'d Value>,
}

/// The schemas that all apply to one value.
struct All<'a, 'd>(&'a [&'d Value]);

impl<'d> All<'_, 'd> {
    fn each(&self, keyword: &str) -> impl Iterator<Item = &'d Value> {
        self.0.iter().filter_map(move |schema| schema.get(keyword))
    }

    fn least(&self, keyword: &str) -> usize {
        self.each(keyword)
            .filter_map(Value::as_f64)
            .fold(0.0, f64::max) as usize
    }

    fn allows(&self, kind: &str) -> bool {
        let names = |name: &Value| name == kind || (kind == "integer" && name == "number");
        self.each("type").all(|kinds| {
            kinds
                .as_array()
                .map_or_else(|| names(kinds), |kinds| kinds.iter().any(names))
        })
    }
}

impl<'d> Builder<'d> {
    fn spend(&mut self, steps: usize) -> Option<()> {
        let left = self.steps.checked_sub(steps);
        self.steps = left.unwrap_or(0);
        left.map(drop)
    }

    /// `variant` tells the items of an array with `uniqueItems` apart.
    fn value(&mut self, schemas: Vec<&'d Value>, variant: usize) -> Option<Value> {
        self.spend(1)?;
        let first = schemas.first().copied().unwrap_or(&Value::Null);
        if self.open.len() >= MAX_DEPTH || self.open.iter().any(|open| ptr::eq(*open, first)) {
            return None;
        }
        self.open.push(first);
        let value = self.choose(schemas, Vec::new(), Vec::new(), variant);
        self.open.pop();
        value
    }

    /// Follows `$ref` and `allOf`, then takes the first branch of each union that leads to a value.
    fn choose(
        &mut self,
        mut unread: Vec<&'d Value>,
        mut all: Vec<&'d Value>,
        mut unions: Vec<&'d Vec<Value>>,
        variant: usize,
    ) -> Option<Value> {
        while let Some(schema) = unread.pop() {
            let list = |keyword: &str| schema.get(keyword).and_then(Value::as_array);
            self.spend(1 + list("allOf").map_or(0, Vec::len))
                .filter(|()| schema != false)?;
            unread.extend(
                list("allOf")
                    .into_iter()
                    .flatten()
                    .chain(self.document.target(schema)),
            );
            unions.extend(list("anyOf").into_iter().chain(list("oneOf")));
            all.push(schema);
        }
        let Some(branches) = unions.pop() else {
            return self.fitting(&All(&all), variant);
        };
        self.spend(branches.len())?;
        // Null says least about the shape, so it comes last.
        let (nulls, others): (Vec<_>, Vec<_>) = branches
            .iter()
            .partition(|branch| branch.get("type").is_some_and(|kind| kind == "null"));
        others.into_iter().chain(nulls).find_map(|branch| {
            self.spend(all.len() + unions.len())?;
            self.choose(vec![branch], all.clone(), unions.clone(), variant)
        })
    }

    fn fitting(&mut self, all: &All<'_, 'd>, variant: usize) -> Option<Value> {
        let listed = all.each("enum").filter_map(Value::as_array).next();
        let listed = listed.and_then(|options| options.get(variant).or(options.first()));
        if let Some(given) = all.each("const").next().or(listed) {
            return self
                .spend(json::size(given))
                .filter(|()| !json::deeper_than(given, MAX_DEPTH))
                .map(|()| given.clone());
        }
        let hints = [
            ("properties", "object"),
            ("required", "object"),
            ("items", "array"),
            ("minimum", "integer"),
        ];
        let hinted = hints
            .into_iter()
            .find(|(keyword, _)| all.each(keyword).next().is_some())
            .map(|(_, kind)| kind);
        let top = (self.open.len() == 1).then_some("object");
        let usual = [
            "string", "integer", "number", "boolean", "object", "array", "null",
        ];
        let mut tried = Vec::new();
        hinted
            .into_iter()
            .chain(top)
            .chain(usual)
            .filter(|kind| all.allows(kind))
            .find_map(|kind| {
                if tried.contains(&kind) {
                    return None;
                }
                tried.push(kind);
                match kind {
                    "string" => self.string(all, variant).map(Value::String),
                    "integer" | "number" => {
                        number(all, kind == "integer", variant).map(Value::Number)
                    }
                    "boolean" => Some(Value::Bool(variant % 2 == 1)),
                    "object" => self.object(all, variant).map(Value::Object),
                    "array" => self.array(all).map(Value::Array),
                    _ => Some(Value::Null),
                }
            })
    }

    fn string(&mut self, all: &All<'_, 'd>, variant: usize) -> Option<String> {
        let min_length = all.least("minLength");
        self.spend(min_length)?;
        let format = all
            .each("format")
            .find_map(|format| FORMATS.iter().find(|(name, _)| format == name));
        let text = match (format, all.each("pattern").find_map(Value::as_str)) {
            (Some((_, example)), _) => (*example).to_owned(),
            (None, Some(pattern)) => {
                self.spend(
                    usize::try_from(pattern::weight(pattern, self.document.reading)).ok()? / 4
                        + 10 * pattern.len(),
                )?;
                let examples = all.each("examples").filter_map(|examples| examples.get(0));
                let given = all
                    .each("default")
                    .chain(examples)
                    .find_map(Value::as_str)
                    .map(str::to_owned);
                pattern::sample(pattern, min_length)
                    .or(given)
                    .unwrap_or_default()
            }
            (None, None) if variant > 0 => variant.to_string(),
            (None, None) => String::new(),
        };
        self.spend(text.len())?;
        let padding = "x".repeat(min_length.saturating_sub(text.chars().count()));
        Some(text + &padding)
    }

    fn object(&mut self, all: &All<'_, 'd>, variant: usize) -> Option<Map<String, Value>> {
        let required = all
            .each("required")
            .filter_map(Value::as_array)
            .flatten()
            .filter_map(Value::as_str);
        let declared = all
            .each("properties")
            .filter_map(Value::as_object)
            .flat_map(Map::keys)
            .map(String::as_str);
        let wanted = all.least("minProperties");
        let optional = declared
            .map(str::to_owned)
            .chain((1..).map(|number: usize| format!("key{number}")));
        let names = required
            .map(|name| (name.to_owned(), true))
            .chain(optional.map(|name| (name, false)));
        let mut object = Map::new();
        for (name, required) in names {
            if !required && object.len() >= wanted {
                break;
            }
            self.spend(name.len() + all.0.len())?;
            if !object.contains_key(&name) {
                let of = |schema: &&'d Value| {
                    schema
                        .get("properties")
                        .and_then(|named| named.get(&name))
                        .or(schema.get("additionalProperties"))
                };
                let member = self.value(all.0.iter().filter_map(of).collect(), variant)?;
                object.insert(name, member);
            }
        }
        Some(object)
    }

    fn array(&mut self, all: &All<'_, 'd>) -> Option<Vec<Value>> {
        let unique = all.each("uniqueItems").any(|unique| unique == true);
        let tuples = all
            .each("prefixItems")
            .chain(all.each("items"))
            .filter_map(Value::as_array)
            .map(Vec::len);
        let most = all
            .each("maxItems")
            .filter_map(Value::as_f64)
            .fold(f64::INFINITY, f64::min) as usize;
        let contained = all
            .each("contains")
            .next()
            .map_or(0, |_| all.least("minContains").max(1));
        let length = all
            .least("minItems")
            .max(contained)
            .max(tuples.max().unwrap_or(0).min(most));
        let item = |index| {
            self.spend(all.0.len())?;
            let schemas = all
                .0
                .iter()
                .filter_map(|schema| keywords::item(schema, index));
            let schemas = schemas
                .chain(all.each("contains").filter(|_| index < contained))
                .collect();
            self.value(schemas, if unique { index } else { 0 })
        };
        (0..length).map(item).collect()
    }
}

/// Zero, or else the allowed number nearest to it.
fn number(all: &All<'_, '_>, whole: bool, variant: usize) -> Option<Number> {
    let bound = |keyword, start, tighter: fn(f64, f64) -> f64| {
        all.each(keyword)
            .filter_map(Value::as_f64)
            .fold(start, tighter)
    };
    let (least, above) = (
        bound("minimum", f64::MIN, f64::max),
        bound("exclusiveMinimum", f64::MIN, f64::max),
    );
    let (most, below) = (
        bound("maximum", f64::MAX, f64::min),
        bound("exclusiveMaximum", f64::MAX, f64::min),
    );
    let excludes = |keyword| all.each(keyword).any(|flag| flag == true);
    let above = if excludes("exclusiveMinimum") {
        above.max(least)
    } else {
        above
    };
    let below = if excludes("exclusiveMaximum") {
        below.min(most)
    } else {
        below
    };
    let (low, high) = (least.max(above), most.min(below));
    let multiple = all.each("multipleOf").find_map(Value::as_f64);
    let step = multiple
        .filter(|step| !whole || step.fract() == 0.0)
        .unwrap_or(1.0);
    let start = (0_f64.max(low).min(high) / step).round();
    let fits = |number: &f64| (least..=most).contains(number) && above < *number && *number < below;
    let reach = variant.min(100) + 2;
    let offsets = (0..reach)
        .map(|up| up as f64)
        .chain((1..reach).map(|down| -(down as f64)));
    let on_grid = offsets
        .map(|offset| (start + offset) * step)
        .filter(fits)
        .nth(variant);
    let between = [low / 2.0 + high / 2.0]
        .into_iter()
        .find(|middle| !whole && fits(middle));
    Number::from_f64(on_grid.or(between)?)
        .as_ref()
        .map(json::whole)
}
