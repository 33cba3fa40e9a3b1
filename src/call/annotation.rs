//! A note on an answer's text, such as the source of a sentence.

use std::ops::Range;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::fields::Field;
use super::{Invalid, json};

const URL_CITATION: &str = "url_citation";
/// They count characters of the content.
const OFFSETS: [&str; 2] = ["start_index", "end_index"];

/// As it was given, but a `url_citation` always in the form of Chat Completions.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Annotation(Map<String, Value>);

impl Annotation {
    pub(super) fn read(field: Field) -> Result<Self, Invalid> {
        let path = field.path.clone();
        let mut value = field.keep()?;
        json::round_long_numbers(&mut value);
        let mut members = match value {
            Value::Object(members) if members.get("type").is_some_and(Value::is_string) => members,
            _ => return Err(Invalid::at(path, "must be an object with a `type`")),
        };
        if members.get("type").is_some_and(|kind| kind == URL_CITATION) {
            if !members.contains_key(URL_CITATION) {
                members.shift_remove("type");
                members = Map::from_iter([
                    ("type".to_owned(), URL_CITATION.into()),
                    (URL_CITATION.to_owned(), members.into()),
                ]);
            }
            let url = members.get(URL_CITATION).and_then(|it| it.get("url"));
            if !url.is_some_and(Value::is_string) {
                return Err(Invalid::at(path, "must have a `url`"));
            }
        }
        Ok(Self(members))
    }

    pub fn kind(&self) -> &str {
        let kind = self.0.get("type").and_then(Value::as_str);
        kind.unwrap_or_default()
    }

    pub fn is_url_citation(&self) -> bool {
        self.kind() == URL_CITATION
    }

    /// Chat Completions puts them under the type's name, and the other APIs beside the type.
    pub fn details(&self) -> &Map<String, Value> {
        let nested = self.0.get(self.kind()).and_then(Value::as_object);
        nested.unwrap_or(&self.0)
    }

    /// In the form of the other APIs.
    pub fn flat(&self) -> Map<String, Value> {
        let mut flat = Map::from_iter([("type".to_owned(), self.kind().into())]);
        flat.extend(self.details().clone());
        flat
    }

    /// The characters that it is about. Empty if it does not say.
    pub fn range(&self) -> Range<usize> {
        let [start, end] = OFFSETS.map(|key| offset(self.details().get(key)?));
        start.unwrap_or(0)..end.unwrap_or(0)
    }

    /// Follows a change of the text.
    pub(super) fn move_offsets(&mut self, to: impl Fn(usize) -> usize) {
        let kind = self.kind().to_owned();
        let details = match self.0.get_mut(&kind) {
            Some(Value::Object(nested)) => nested,
            _ => &mut self.0,
        };
        for key in OFFSETS {
            if let Some(value) = details.get_mut(key)
                && let Some(offset) = offset(value)
            {
                *value = json!(to(offset));
            }
        }
    }

    /// About the bytes that it holds on the heap.
    pub(super) fn weight(&self) -> usize {
        1024 + self.0.values().map(json::size).sum::<usize>()
    }
}

fn offset(value: &Value) -> Option<usize> {
    value.as_u64()?.try_into().ok()
}
