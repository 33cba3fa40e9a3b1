//! Reading and rewriting JSON that others wrote.

use std::borrow::Cow;
use std::cell::Cell;
use std::fmt;

use serde::de::{self, DeserializeSeed, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde_json::{Map, Number, Value};

use super::Invalid;

const MAX_DEPTH: usize = 120;

/// Two bytes of JSON can take 72 in memory, so the values are limited as well as the bytes.
const MAX_VALUES: usize = 1_000_000;

/// serde_json reads an object with this key as the JSON in its value, wherever it later meets it.
const RESERVED_KEY: &str = "$serde_json::private::RawValue";

/// The only key of an object that stands for a number too long for 64 bits.
const LONG_NUMBER: &str = "\0number";

/// Refuses what a reader could take in two ways. An error gives a line and a column, and none of
/// the text.
pub fn parse_json(bytes: &[u8]) -> Result<Value, Invalid> {
    parse_json_up_to(bytes, MAX_VALUES)
}

/// [`parse_json`] with another limit on the number of values.
pub fn parse_json_up_to(bytes: &[u8], max_values: usize) -> Result<Value, Invalid> {
    parse_up_to(
        bytes.strip_prefix(b"\xef\xbb\xbf").unwrap_or(bytes),
        max_values,
    )
    .map_err(|error| Invalid::at("", format_args!("is not valid JSON: {error}")))
}

pub(super) fn parse(bytes: &[u8]) -> serde_json::Result<Value> {
    parse_up_to(bytes, MAX_VALUES)
}

fn parse_up_to(bytes: &[u8], max_values: usize) -> serde_json::Result<Value> {
    let mut reader = serde_json::Deserializer::from_slice(bytes);
    let value = Strict {
        depth: 0,
        values: &Cell::new(0),
        max_values,
    }
    .deserialize(&mut reader)?;
    reader.end().map(|()| value)
}

#[derive(Clone, Copy)]
struct Strict<'a> {
    depth: usize,
    values: &'a Cell<usize>,
    max_values: usize,
}

impl Strict<'_> {
    fn deeper<E: de::Error>(self) -> Result<Self, E> {
        if self.depth == MAX_DEPTH {
            return Err(E::custom(format_args!(
                "more than {MAX_DEPTH} levels of nesting"
            )));
        }
        Ok(Self {
            depth: self.depth + 1,
            ..self
        })
    }
}

impl<'de> DeserializeSeed<'de> for Strict<'_> {
    type Value = Value;

    fn deserialize<D: de::Deserializer<'de>>(self, deserializer: D) -> Result<Value, D::Error> {
        if self.values.replace(self.values.get() + 1) == self.max_values {
            return Err(de::Error::custom(format_args!(
                "more than {} values",
                self.max_values
            )));
        }
        deserializer.deserialize_any(self)
    }
}

macro_rules! scalars {
    ($($method:ident: $kind:ty),*) => {$(
        fn $method<E>(self, scalar: $kind) -> Result<Value, E> {
            Ok(scalar.into())
        }
    )*};
}

impl<'de> Visitor<'de> for Strict<'_> {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("JSON")
    }

    scalars!(visit_bool: bool, visit_i64: i64, visit_u64: u64, visit_f64: f64, visit_str: &str);

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut access: A) -> Result<Value, A::Error> {
        let inner = self.deeper()?;
        let mut items = Vec::new();
        while let Some(item) = access.next_element_seed(inner)? {
            items.push(item);
        }
        Ok(Value::Array(items))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut access: A) -> Result<Value, A::Error> {
        let inner = self.deeper()?;
        let mut members = Map::new();
        while let Some(key) = access.next_key::<String>()? {
            if key == RESERVED_KEY {
                return Err(de::Error::custom("a reserved key"));
            }
            match members.entry(key) {
                serde_json::map::Entry::Vacant(place) => {
                    place.insert(access.next_value_seed(inner)?)
                }
                serde_json::map::Entry::Occupied(_) => {
                    return Err(de::Error::custom("a duplicate key"));
                }
            };
        }
        Ok(Value::Object(members))
    }
}

pub fn is_json(text: &str) -> bool {
    serde_json::from_str::<IgnoredAny>(text).is_ok()
}

/// Null, absent and empty all mean the same in a request.
pub fn is_empty(value: &Value) -> bool {
    match value {
        Value::Null => true,
        Value::String(text) => text.is_empty(),
        Value::Array(items) => items.is_empty(),
        Value::Object(members) => members.is_empty(),
        Value::Bool(_) | Value::Number(_) => false,
    }
}

pub(super) fn deeper_than(value: &Value, levels: usize) -> bool {
    match value {
        Value::Array(items) => {
            levels == 0 || items.iter().any(|item| deeper_than(item, levels - 1))
        }
        Value::Object(members) => {
            levels == 0
                || members
                    .values()
                    .any(|member| deeper_than(member, levels - 1))
        }
        _ => false,
    }
}

/// About the length of the value as compact JSON, without writing it.
pub fn size(value: &Value) -> usize {
    match value {
        Value::String(text) => text.len() + 2,
        Value::Array(items) => 2 + items.iter().map(|item| size(item) + 1).sum::<usize>(),
        Value::Object(members) => {
            2 + members
                .iter()
                .map(|(key, member)| key.len() + 4 + size(member))
                .sum::<usize>()
        }
        Value::Null | Value::Bool(_) | Value::Number(_) => 4,
    }
}

pub fn string_literal(text: &str) -> String {
    serde_json::to_string(text).unwrap_or_default()
}

/// Offers each string (with its quotes) and each number of a valid JSON text for replacement, and
/// keeps all else.
pub(super) fn rewrite_tokens(
    text: &str,
    mut rewrite: impl FnMut(&str) -> Option<String>,
) -> Cow<'_, str> {
    let mut rewritten = String::new();
    let mut done = 0;
    let mut bytes = text.bytes().enumerate().peekable();
    while let Some((start, first)) = bytes.next() {
        match first {
            b'"' => {
                while let Some((_, byte)) = bytes.next().filter(|(_, byte)| *byte != b'"') {
                    bytes.next_if(|_| byte == b'\\');
                }
            }
            b'-' | b'0'..=b'9' => {
                while bytes
                    .next_if(|(_, byte)| b"0123456789+-.eE".contains(byte))
                    .is_some()
                {}
            }
            _ => continue,
        }
        let end = bytes.peek().map_or(text.len(), |(next, _)| *next);
        if let Some(replacement) = text.get(start..end).and_then(&mut rewrite) {
            rewritten.push_str(text.get(done..start).unwrap_or_default());
            rewritten.push_str(&replacement);
            done = end;
        }
    }
    if done == 0 {
        Cow::Borrowed(text)
    } else {
        Cow::Owned(rewritten + text.get(done..).unwrap_or_default())
    }
}

/// Like [`parse`], but numbers that 64 bits would round keep their digits, for [`write`] to put
/// back.
pub(super) fn parse_exact(text: &str) -> serde_json::Result<Value> {
    let value = parse(text.as_bytes())?;
    let boxed = rewrite_tokens(text, |token| {
        let long = !token.starts_with('"') && token.bytes().filter(u8::is_ascii_digit).count() > 17;
        (long && token.parse::<i64>().is_err() && token.parse::<u64>().is_err())
            .then(|| format!("{{{}:\"{token}\"}}", string_literal(LONG_NUMBER)))
    });
    match boxed {
        Cow::Borrowed(_) => Ok(value),
        Cow::Owned(boxed) => parse(boxed.as_bytes()),
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Style {
    AsGiven,
    /// Sorted keys, and `1.0` as `1`: equal values give equal text.
    Canonical,
}

/// Compact JSON.
pub(super) fn write(value: &Value, style: Style) -> String {
    let mut out = Vec::new();
    write_into(&mut out, value, style);
    String::from_utf8(out).unwrap_or_default()
}

fn write_into(out: &mut Vec<u8>, value: &Value, style: Style) {
    // Writing a scalar to a vector cannot fail.
    match value {
        Value::Array(items) => {
            out.push(b'[');
            for (index, item) in items.iter().enumerate() {
                out.extend((index > 0).then_some(b','));
                write_into(out, item, style);
            }
            out.push(b']');
        }
        Value::Object(members) => {
            if let Some(digits) = long_number(members) {
                return out.extend(digits.as_bytes());
            }
            let mut members: Vec<_> = members.iter().collect();
            if style == Style::Canonical {
                members.sort_unstable_by_key(|(key, _)| *key);
            }
            out.push(b'{');
            for (index, (key, member)) in members.into_iter().enumerate() {
                out.extend((index > 0).then_some(b','));
                let _ = serde_json::to_writer(&mut *out, key);
                out.push(b':');
                write_into(out, member, style);
            }
            out.push(b'}');
        }
        Value::Number(number) if style == Style::Canonical => {
            drop(serde_json::to_writer(out, &whole(number)))
        }
        scalar => drop(serde_json::to_writer(out, scalar)),
    }
}

fn long_number(members: &Map<String, Value>) -> Option<&str> {
    let (key, digits) = members.iter().next().filter(|_| members.len() == 1)?;
    digits.as_str().filter(|digits| {
        key == LONG_NUMBER && digits.len() > 17 && digits.parse::<Number>().is_ok()
    })
}

/// Undoes [`parse_exact`] where a value is kept as a value, and a long number may be rounded.
pub(super) fn round_long_numbers(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(round_long_numbers),
        Value::Object(members) => match long_number(members).and_then(|digits| digits.parse().ok())
        {
            Some(number) => *value = Value::Number(number),
            None => members.values_mut().for_each(round_long_numbers),
        },
        _ => {}
    }
}

/// The number as an integer, if it is exactly one.
pub(super) fn whole(number: &Number) -> Number {
    match number.as_f64() {
        Some(float) if number.is_f64() && float.fract() == 0.0 && float.abs() < 9e18 => {
            (float as i64).into()
        }
        _ => number.clone(),
    }
}

/// Spells 1.0 as 1 throughout, as JavaScript would on saving. No key tells the two apart.
pub fn with_whole_numbers(mut value: Value) -> Value {
    fn respell(value: &mut Value) {
        match value {
            Value::Number(number) => *number = whole(number),
            Value::Array(items) => items.iter_mut().for_each(respell),
            Value::Object(members) => members.values_mut().for_each(respell),
            Value::Null | Value::Bool(_) | Value::String(_) => {}
        }
    }
    respell(&mut value);
    value
}
