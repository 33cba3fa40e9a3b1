//! The arguments of an admin request, from a JSON body, a query string or an MCP call.
//! An error names the field and what it should be, and never repeats the value.

use std::collections::{HashMap, HashSet};

use serde::de::DeserializeOwned;
use serde_json::value::RawValue;
use serde_json::{Map, Value};

use super::{Code, Problem, Result};
use crate::store::{Page, ProjectId};

const LONGEST_NAME: usize = 200;
const DEFAULT_PAGE: u32 = 100;
const LARGEST_PAGE: u32 = 1000;
const PAYLOADS: [&str; 2] = ["response", "add_response"];

#[derive(Default)]
pub struct Fields {
    values: Map<String, Value>,
    /// In a query string, numbers and booleans arrive as text.
    from_query: HashSet<String>,
    /// Payloads as they were sent, since `values` rounds long numbers.
    payloads: HashMap<&'static str, String>,
    known: Vec<&'static str>,
}

impl Fields {
    pub fn from_json(body: Value) -> Result<Self> {
        match body {
            Value::Object(values) => Ok(Self { values, ..Self::default() }),
            _ => Err(Problem::new(Code::INVALID_REQUEST, "The body must be a JSON object.")),
        }
    }

    /// `body` is the text that the fields were read from.
    pub fn with_payloads_of(mut self, body: &[u8]) -> Self {
        if PAYLOADS.iter().any(|name| self.values.contains_key(*name)) {
            let body = body.strip_prefix(b"\xef\xbb\xbf").unwrap_or(body);
            let sent: HashMap<String, &RawValue> = serde_json::from_slice(body).unwrap_or_default();
            self.payloads =
                PAYLOADS.into_iter().filter_map(|name| Some((name, sent.get(name)?.get().into()))).collect();
        }
        self
    }

    /// Where both have a field, the body wins.
    pub fn with_query(mut self, query: &str) -> Self {
        for (name, text) in url::form_urlencoded::parse(query.as_bytes()).filter(|(_, text)| !text.is_empty()) {
            let field = self.values.entry(&*name).or_insert(Value::Null);
            if field.is_null() {
                *field = text.into();
                self.from_query.insert(name.into());
            }
        }
        self
    }

    pub fn take(&mut self, name: &'static str) -> Option<Value> {
        self.known.push(name);
        self.values.remove(name).filter(|value| !value.is_null())
    }

    /// As JSON text.
    pub fn payload(&mut self, name: &'static str) -> Option<String> {
        let value = self.take(name)?;
        Some(self.payloads.remove(name).unwrap_or_else(|| value.to_string()))
    }

    pub fn optional<T: DeserializeOwned>(&mut self, name: &'static str, expected: &str) -> Result<Option<T>> {
        let Some(value) = self.take(name) else { return Ok(None) };
        let spelled_out = || serde_json::from_str(value.as_str().filter(|_| self.from_query.contains(name))?).ok();
        T::deserialize(&value).ok().or_else(spelled_out).map(Some).ok_or_else(|| must_be(name, expected))
    }

    pub fn required<T: DeserializeOwned>(&mut self, name: &'static str, expected: &str) -> Result<T> {
        self.optional(name, expected)?.ok_or_else(|| must_be(name, &format!("given: {expected}")))
    }

    pub fn flag(&mut self, name: &'static str) -> Result<Option<bool>> {
        // Python's HTTP clients put `True` in a query, and scripts put `1`.
        if let Some(value) = self.values.get_mut(name).filter(|_| self.from_query.contains(name)) {
            match value.as_str().map(str::to_ascii_lowercase).as_deref() {
                Some("true" | "1") => *value = true.into(),
                Some("false" | "0") => *value = false.into(),
                _ => {}
            }
        }
        self.optional(name, "true or false")
    }

    pub fn number(&mut self, name: &'static str, least: u32, most: u32) -> Result<Option<u32>> {
        let expected = format!("a whole number from {least} to {most}");
        match self.optional(name, &expected)? {
            Some(number) if !(least..=most).contains(&number) => Err(must_be(name, &expected)),
            number => Ok(number),
        }
    }

    /// Short text on one line, such as a name.
    pub fn label(&mut self, name: &'static str) -> Result<Option<String>> {
        let expected = format!("text of 1 to {LONGEST_NAME} characters, with no control characters");
        match self.optional::<String>(name, &expected)? {
            Some(text) if !is_label(&text) => Err(must_be(name, &expected)),
            text => Ok(text),
        }
    }

    pub fn project(&mut self) -> Result<Option<ProjectId>> {
        self.optional("project", &format!("valid: {}", ProjectId::RULE))
    }

    pub fn page(&mut self) -> Result<Page> {
        let limit = self.number("limit", 1, LARGEST_PAGE)?.unwrap_or(DEFAULT_PAGE);
        Ok(Page { limit, offset: self.number("offset", 0, u32::MAX)?.unwrap_or(0) })
    }

    /// Refuses whatever was not asked for: a misspelt field must not be ignored.
    pub fn finish(self) -> Result<()> {
        let Some(name) = self.values.keys().next() else { return Ok(()) };
        let known = if self.known.is_empty() { "none".into() } else { self.known.join(", ") };
        let name = shortened(name);
        Err(Problem::new(Code::INVALID_REQUEST, format!("Unknown field {name:?}. Known here: {known}.")).at(name))
    }
}

pub fn is_label(text: &str) -> bool {
    (1..=LONGEST_NAME).contains(&text.chars().count()) && !text.contains(char::is_control)
}

pub fn shortened(name: &str) -> String {
    name.chars().take(64).collect()
}

pub fn must_be(name: &str, expected: &str) -> Problem {
    Problem::new(Code::INVALID_REQUEST, format!("`{name}` must be {expected}.")).at(name)
}
