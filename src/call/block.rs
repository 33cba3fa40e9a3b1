//! What semula has no form of its own for: a hosted tool, its items in a conversation, and any type
//! that it does not know. It is kept, keyed and shown as it stands.

use serde::Serialize;
use serde_json::{Map, Value};

use super::fields::Fields;
use super::{Invalid, json, quoted};
use crate::secret::redact::MARKER;

pub const NO_UPLOADS: &str = "semula keeps no uploads, so send the data inline";
pub const NO_CONTAINERS: &str = "semula keeps no containers, so ask for a new one";

/// Members whose keys the app or the model chose, and which so mean nothing to a provider.
const FREE_FORM: [&str; 5] = ["input", "arguments", "parameters", "input_schema", "tools"];

#[derive(Clone, PartialEq, Eq, Serialize)]
#[serde(transparent)]
pub struct Block(pub Map<String, Value>);

impl Block {
    /// An item or a part of a conversation, whose `type` has been taken.
    pub fn read(kind: &str, mut fields: Fields) -> Result<Self, Invalid> {
        if kind.contains("audio") {
            return Err(unsupported(&fields, kind, "semula has no audio"));
        }
        fields.ignore(&["cache_control", "prompt_cache_breakpoint"]);
        ignore_direct_caller(&mut fields);
        let path = fields.path.clone();
        let mut block = Self(Map::from_iter([("type".to_owned(), kind.into())]));
        block.0.extend(fields.rest()?);
        block.refuse(&path, &["file_id", "file_ids"], NO_UPLOADS)?;
        let id = block
            .0
            .keys()
            .find(|key| *key == "id" || key.ends_with("_id"));
        match id.filter(|_| kind.ends_with("_reference")) {
            Some(id) => Err(Invalid::at(
                format!("{path}.{id}"),
                "is not supported: it names what a provider keeps, so send the content itself",
            )),
            None => Ok(block),
        }
    }

    /// A tool, whose `type` has been taken.
    pub fn read_tool(kind: &str, fields: Fields) -> Result<Self, Invalid> {
        let path = fields.path.clone();
        let mut tool = Self::read(kind, fields)?;
        tool.refuse(&path, &["container_id"], NO_CONTAINERS)?;
        if tool.text("container").is_some_and(|id| id != "auto") {
            tool.refuse(&path, &["container"], NO_CONTAINERS)?;
        }
        hide_credentials(&mut tool.0);
        Ok(tool)
    }

    /// The hosted tool that a field of the body asks for. As a tool, it is always in the key.
    pub fn take_tool(body: &mut Fields, field: &str) -> Result<Option<Self>, Invalid> {
        let Some(given) = body.take_if_on(field) else {
            return Ok(None);
        };
        let mut tool = Self(Map::from_iter([("type".to_owned(), field.into())]));
        let settings = Some(given.keep()?).filter(|settings| !json::is_empty(settings));
        tool.0.extend(settings.map(|it| (field.to_owned(), it)));
        hide_credentials(&mut tool.0);
        Ok(Some(tool))
    }

    pub fn kind(&self) -> &str {
        self.text("type").unwrap_or_default()
    }

    pub fn text(&self, key: &str) -> Option<&str> {
        self.0.get(key)?.as_str()
    }

    /// The member that pairs a call with its result, and the id in it, whose value is not keyed.
    pub(super) fn pairing(&self) -> Option<(&'static str, &str)> {
        let key = match self.kind() {
            kind if kind.ends_with("_tool_use") => "id",
            kind if kind.ends_with("_tool_result") => "tool_use_id",
            kind if kind.ends_with("_call") || kind.ends_with("_output") => "call_id",
            _ => return None,
        };
        Some((key, self.text(key)?))
    }

    pub(super) fn size(&self) -> usize {
        let members = self.0.iter();
        members
            .map(|(key, member)| key.len() + json::size(member))
            .sum()
    }

    /// Looks one level down, but not into lists: there, a tool's results name the files that they
    /// quote.
    fn refuse(&self, path: &str, keys: &[&str], why: &str) -> Result<(), Invalid> {
        let is_set = |value: &Value| !json::is_empty(value);
        let found = self.0.iter().find_map(|(name, member)| {
            if keys.contains(&name.as_str()) {
                return Some(name.clone());
            }
            let inner = keys.iter().find(|key| member.get(key).is_some_and(is_set));
            inner
                .filter(|_| !FREE_FORM.contains(&name.as_str()))
                .map(|key| format!("{name}.{key}"))
        });
        found.map_or(Ok(()), |key| {
            Err(Invalid::at(
                format!("{path}.{key}"),
                format_args!("is not supported: {why}"),
            ))
        })
    }
}

/// The error for a `type` that cannot be honoured.
pub fn unsupported(fields: &Fields, kind: &str, why: &str) -> Invalid {
    fields.invalid(
        "type",
        format_args!("is {}, which is not supported: {why}", quoted(kind)),
    )
}

/// That the model itself made a call goes without saying.
pub fn ignore_direct_caller(fields: &mut Fields) {
    let caller = fields.peek("caller").and_then(|caller| caller.get("type"));
    if caller.is_some_and(|kind| kind == "direct") {
        fields.ignore(&["caller"]);
    }
}

/// These members hold what a provider logs in with, in no shape that redaction would know.
fn hide_credentials(members: &mut Map<String, Value>) {
    let hide = |secret: &mut Value| *secret = MARKER.into();
    for (key, member) in members {
        match (key.as_str(), member) {
            (key, _) if FREE_FORM.contains(&key) => {}
            ("authorization" | "authorization_token", secret @ Value::String(_)) => hide(secret),
            ("headers", Value::Object(headers)) => headers.values_mut().for_each(hide),
            ("domain_secrets", Value::Array(secrets)) => secrets
                .iter_mut()
                .filter_map(|secret| secret.get_mut("value"))
                .for_each(hide),
            (_, Value::Object(inner)) => hide_credentials(inner),
            (_, Value::Array(items)) => items
                .iter_mut()
                .filter_map(Value::as_object_mut)
                .for_each(hide_credentials),
            _ => {}
        }
    }
}
