//! The arguments of an admin request, from a JSON body, a query string or an MCP call.
//! An error names the field and what it should be, and never repeats the value.

use std::collections::{HashMap, HashSet};

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::value::RawValue;
use serde_json::{Map, Value};

use super::{Code, Problem, Result};
use crate::call::Id;
use crate::model::{LONGEST_NAME, Page, ProjectId, is_name, shortened};

/// The id after which a list goes on. `None` is its start.
#[derive(Clone, Copy, Serialize)]
pub struct Cursor(pub Option<Id>);

#[derive(Default)]
#[must_use = "an unknown field must be refused"]
pub struct Fields {
    values: Map<String, Value>,
    /// In a query string, numbers and booleans arrive as text.
    from_query: HashSet<String>,
    /// Names in a query string that have no value. Only a cursor is not absent then.
    blank: HashSet<String>,
    /// Answers as they were sent, since `values` rounds long numbers.
    answers: HashMap<&'static str, Box<RawValue>>,
    /// The names that have been asked for so far.
    known: Vec<&'static str>,
}

impl Fields {
    pub fn from_json(body: Value) -> Result<Self> {
        match body {
            Value::Object(values) => Ok(Self {
                values,
                ..Self::default()
            }),
            _ => Err(Problem::new(
                Code::INVALID_REQUEST,
                "The body must be a JSON object.",
            )),
        }
    }

    /// Keeps the spelling of the named fields. `body` is the text that the fields were read from.
    pub fn with_answers_of(mut self, body: &[u8], names: &[&'static str]) -> Self {
        if names.iter().any(|name| self.values.contains_key(*name)) {
            let body = body.strip_prefix(b"\xef\xbb\xbf").unwrap_or(body);
            let sent: HashMap<String, &RawValue> = serde_json::from_slice(body).unwrap_or_default();
            self.answers = names
                .iter()
                .filter_map(|name| Some((*name, (*sent.get(*name)?).to_owned())))
                .collect();
        }
        self
    }

    /// Where both have a field, the body wins.
    pub fn with_query(mut self, query: &str) -> Self {
        for (name, text) in url::form_urlencoded::parse(query.as_bytes()) {
            if text.is_empty() {
                self.blank.insert(name.into());
                continue;
            }
            let field = self.values.entry(&*name).or_insert(Value::Null);
            if field.is_null() {
                *field = text.into();
                self.from_query.insert(name.into());
            }
        }
        self
    }

    /// A copy of these fields alone.
    pub(super) fn only(&self, names: &[&str]) -> Self {
        let values = names
            .iter()
            .filter_map(|name| Some(((*name).into(), self.values.get(*name)?.clone())));
        Self {
            values: values.collect(),
            from_query: self.from_query.clone(),
            ..Self::default()
        }
    }
}

/// One reader for each kind of field. Null counts as absent.
impl Fields {
    fn take(&mut self, name: &'static str) -> Option<Value> {
        self.known.push(name);
        self.values.remove(name).filter(|value| !value.is_null())
    }

    /// The user's own JSON, which may be large and so is not copied.
    pub(super) fn json(&mut self, name: &'static str, expected: &str) -> Result<Value> {
        self.take(name)
            .ok_or_else(|| must_be(name, &format!("given: {expected}")))
    }

    pub(super) fn answer(&mut self, name: &'static str) -> Result<Option<Box<RawValue>>> {
        let Some(value) = self.take(name) else {
            return Ok(None);
        };
        let answer = self
            .answers
            .remove(name)
            .map_or_else(|| serde_json::value::to_raw_value(&value), Ok);
        answer.map(Some).map_err(|_| Problem::internal())
    }

    /// Text as it is, and anything else as its JSON.
    pub(super) fn spelled(&mut self, name: &'static str) -> Result<Option<String>> {
        Ok(self.take(name).map(|value| {
            value
                .as_str()
                .map_or_else(|| value.to_string(), str::to_owned)
        }))
    }

    pub(super) fn optional<T: DeserializeOwned>(
        &mut self,
        name: &'static str,
        expected: &str,
    ) -> Result<Option<T>> {
        let Some(value) = self.take(name) else {
            return Ok(None);
        };
        let spelled_out = || {
            serde_json::from_str(value.as_str().filter(|_| self.from_query.contains(name))?).ok()
        };
        T::deserialize(&value)
            .ok()
            .or_else(spelled_out)
            .map(Some)
            .ok_or_else(|| must_be(name, expected))
    }

    pub(super) fn required<T: DeserializeOwned>(
        &mut self,
        name: &'static str,
        expected: &str,
    ) -> Result<T> {
        self.optional(name, expected)?
            .ok_or_else(|| must_be(name, &format!("given: {expected}")))
    }

    pub(super) fn flag(&mut self, name: &'static str) -> Result<Option<bool>> {
        // Python's HTTP clients put `True` in a query, and scripts put `1`.
        if let Some(value) = self
            .values
            .get_mut(name)
            .filter(|_| self.from_query.contains(name))
        {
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

    pub(super) fn name(&mut self, name: &'static str) -> Result<Option<String>> {
        let expected =
            format!("text of 1 to {LONGEST_NAME} characters, with no control characters");
        match self.optional::<String>(name, &expected)? {
            Some(text) if !is_name(&text) => Err(must_be(name, &expected)),
            text => Ok(text),
        }
    }

    /// One of the names of an enum's variants, and only as text.
    pub(super) fn word<T: DeserializeOwned>(
        &mut self,
        name: &'static str,
        expected: &str,
    ) -> Result<Option<T>> {
        let word = self.optional::<String>(name, expected)?;
        word.map(|word| T::deserialize(Value::String(word)).map_err(|_| must_be(name, expected)))
            .transpose()
    }

    pub(super) fn required_name(&mut self, name: &'static str, meaning: &str) -> Result<String> {
        self.name(name)?
            .ok_or_else(|| must_be(name, &format!("given: {meaning}")))
    }

    pub(super) fn project(&mut self, name: &'static str) -> Result<Option<ProjectId>> {
        self.optional(name, &format!("valid: {}", ProjectId::RULE))
    }

    pub(super) fn required_project(&mut self, name: &'static str) -> Result<ProjectId> {
        self.project(name)?.ok_or_else(|| must_be(name, "given"))
    }

    pub(super) fn limit(&mut self, name: &'static str) -> Result<Option<u32>> {
        self.number(name, 1, Page::LARGEST)
    }

    pub(super) fn offset(&mut self, name: &'static str) -> Result<Option<u32>> {
        self.number(name, 0, u32::MAX)
    }

    /// Nothing, `0` or an id of zeros is the start, so that a reader needs no special first request.
    pub(super) fn cursor(&mut self, name: &'static str) -> Result<Option<Cursor>> {
        let Some(text) = self.spelled(name)? else {
            return Ok(self.blank.contains(name).then_some(Cursor(None)));
        };
        match Id::parse(&text) {
            _ if text.bytes().all(|digit| digit == b'0') => Ok(Some(Cursor(None))),
            None => Err(must_be(name, "the id of an event, or 0 for the start")),
            id => Ok(Some(Cursor(id))),
        }
    }

    /// Seconds. More than a minute is taken as a minute.
    pub(super) fn wait(&mut self, name: &'static str) -> Result<Option<f64>> {
        let expected = "a number of seconds from 0 to 60";
        match self.optional::<f64>(name, expected)? {
            Some(seconds) if seconds < 0.0 => Err(must_be(name, expected)),
            seconds => Ok(seconds.map(|seconds| seconds.min(60.0))),
        }
    }

    /// Refuses whatever was not asked for: a misspelt field must not be ignored.
    pub fn finish(self) -> Result<()> {
        let Some(name) = self.values.keys().next() else {
            return Ok(());
        };
        let known = if self.known.is_empty() {
            "none".into()
        } else {
            self.known.join(", ")
        };
        let name = shortened(name);
        Err(Problem::new(
            Code::INVALID_REQUEST,
            format!("Unknown field {name:?}. Known here: {known}."),
        )
        .at(name))
    }
}

pub fn must_be(name: &str, expected: &str) -> Problem {
    Problem::new(
        Code::INVALID_REQUEST,
        format!("`{name}` must be {expected}."),
    )
    .at(name)
}
