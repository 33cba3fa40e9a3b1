//! Takes a JSON value apart, so that every error names its field and no field is overlooked.

use std::fmt::Display;

use serde_json::{Map, Value};

use super::{Invalid, json, quoted};

/// Leaves room, under the reader's own limit, for whatever a stored request is wrapped in.
const MAX_KEPT_DEPTH: usize = 100;

/// A value, and where it stood.
pub struct Field {
    pub value: Value,
    pub path: String,
}

impl Field {
    pub fn root(value: Value) -> Self {
        Self {
            value,
            path: String::new(),
        }
    }

    pub fn invalid(&self, problem: impl Display) -> Invalid {
        Invalid::at(&self.path, problem)
    }

    pub fn expected(&self, kind: &str) -> Invalid {
        let found = match self.value {
            Value::Null => "null",
            Value::Bool(_) => "a boolean",
            Value::Number(_) => "a number",
            Value::String(_) => "a string",
            Value::Array(_) => "an array",
            Value::Object(_) => "an object",
        };
        self.invalid(format_args!("must be {kind}, but is {found}"))
    }

    pub fn string(self) -> Result<String, Invalid> {
        match self.value {
            Value::String(text) => Ok(text),
            _ => Err(self.expected("a string")),
        }
    }

    pub fn boolean(self) -> Result<bool, Invalid> {
        self.value
            .as_bool()
            .ok_or_else(|| self.expected("true or false"))
    }

    pub fn count(self) -> Result<u64, Invalid> {
        let count = self
            .value
            .as_number()
            .and_then(|number| json::whole(number).as_u64());
        count.ok_or_else(|| self.invalid("must be a whole number, 0 or more"))
    }

    pub fn one_of<T: Copy>(self, choices: &[(&str, T)]) -> Result<T, Invalid> {
        let found = choices.iter().find(|(name, _)| self.value == *name);
        found.map(|(_, choice)| *choice).ok_or_else(|| {
            let names: Vec<_> = choices.iter().map(|(name, _)| quoted(name)).collect();
            let given = self
                .value
                .as_str()
                .map(|given| format!(", but is {}", quoted(given)))
                .unwrap_or_default();
            self.invalid(format_args!("must be {}{given}", names.join(" or ")))
        })
    }

    pub fn object(self) -> Result<Fields, Invalid> {
        match self.value {
            Value::Object(members) => Ok(Fields {
                members,
                path: self.path,
            }),
            _ => Err(self.expected("an object")),
        }
    }

    pub fn items(self) -> Result<impl Iterator<Item = Field>, Invalid> {
        let Value::Array(items) = self.value else {
            return Err(self.expected("an array"));
        };
        let path = self.path;
        Ok(items
            .into_iter()
            .enumerate()
            .map(move |(index, value)| Field {
                value,
                path: format!("{path}[{index}]"),
            }))
    }

    /// The value as it is, to be stored.
    pub fn keep(self) -> Result<Value, Invalid> {
        if json::deeper_than(&self.value, MAX_KEPT_DEPTH) {
            return Err(self.invalid(format_args!(
                "has more than {MAX_KEPT_DEPTH} levels of nesting"
            )));
        }
        Ok(self.value)
    }
}

/// The members of an object that have not been taken yet. A null member counts as absent.
pub struct Fields {
    members: Map<String, Value>,
    pub path: String,
}

impl Fields {
    pub fn path_of(&self, key: &str) -> String {
        if self.path.is_empty() {
            key.to_owned()
        } else {
            [&self.path, ".", key].concat()
        }
    }

    pub fn invalid(&self, key: &str, problem: impl Display) -> Invalid {
        Invalid::at(self.path_of(key), problem)
    }

    pub fn peek(&self, key: &str) -> Option<&Value> {
        self.members.get(key).filter(|value| !value.is_null())
    }

    pub fn take(&mut self, key: &str) -> Option<Field> {
        let value = self
            .members
            .shift_remove(key)
            .filter(|value| !value.is_null())?;
        Some(Field {
            value,
            path: self.path_of(key),
        })
    }

    pub fn need(&mut self, key: &str) -> Result<Field, Invalid> {
        self.take(key)
            .ok_or_else(|| self.invalid(key, "is required"))
    }

    pub fn put(&mut self, key: &str, value: Value) {
        self.members.insert(key.to_owned(), value);
    }

    /// A string that may be absent or empty.
    pub fn text(&mut self, key: &str) -> Result<Option<String>, Invalid> {
        Ok(self
            .take(key)
            .map(Field::string)
            .transpose()?
            .filter(|text| !text.is_empty()))
    }

    pub fn need_text(&mut self, key: &str) -> Result<String, Invalid> {
        self.text(key)?
            .ok_or_else(|| self.invalid(key, "is required and must not be empty"))
    }

    pub fn flag(&mut self, key: &str) -> Result<bool, Invalid> {
        self.take(key).map_or(Ok(false), Field::boolean)
    }

    pub fn object(&mut self, key: &str) -> Result<Option<Fields>, Invalid> {
        self.take(key).map(Field::object).transpose()
    }

    pub fn list<T>(
        &mut self,
        key: &str,
        read: impl FnMut(Field) -> Result<T, Invalid>,
    ) -> Result<Vec<T>, Invalid> {
        self.take(key)
            .map_or(Ok(Vec::new()), |list| list.items()?.map(read).collect())
    }

    /// Passes over members that say nothing about the call.
    pub fn ignore(&mut self, keys: &[&str]) {
        if !self.members.is_empty() {
            self.members.retain(|key, _| !keys.contains(&key.as_str()));
        }
    }

    /// A member that is false, 0 or an empty list asks for nothing, and is dropped.
    pub fn take_if_on(&mut self, key: &str) -> Option<Field> {
        self.take(key).filter(|field| !is_off(&field.value))
    }

    pub fn ignore_if_off(&mut self, key: &str) {
        if self.peek(key).is_some_and(is_off) {
            self.members.shift_remove(key);
        }
    }

    /// Refuses a member that asks for something that cannot be done.
    pub fn refuse(&mut self, key: &str, why: &str) -> Result<(), Invalid> {
        self.take_if_on(key).map_or(Ok(()), |field| {
            Err(field.invalid(format_args!("is not supported: {why}")))
        })
    }

    /// The members that are left and not empty, to be stored.
    pub fn rest(mut self) -> Result<Map<String, Value>, Invalid> {
        self.members.retain(|_, value| !json::is_empty(value));
        if self.members.is_empty() {
            // The emptied map still has its table, which is most of a short message's memory.
            return Ok(Map::new());
        }
        match self
            .members
            .iter()
            .find(|(_, value)| json::deeper_than(value, MAX_KEPT_DEPTH))
        {
            Some((key, _)) => Err(self.invalid(
                key,
                format_args!("has more than {MAX_KEPT_DEPTH} levels of nesting"),
            )),
            None => Ok(self.members),
        }
    }

    /// Refuses to drop a member that is left and not empty.
    pub fn finish(self) -> Result<(), Invalid> {
        match self
            .members
            .iter()
            .find(|(_, value)| !json::is_empty(value))
        {
            Some((key, _)) => Err(self.invalid(key, "is not supported here: remove it")),
            None => Ok(()),
        }
    }
}

fn is_off(value: &Value) -> bool {
    *value == false || *value == 0 || value.as_array().is_some_and(Vec::is_empty)
}

impl From<Fields> for Field {
    fn from(fields: Fields) -> Self {
        Self {
            value: Value::Object(fields.members),
            path: fields.path,
        }
    }
}
