//! Shared parts in `semula/2`: files under `shared/` on disk, and over HTTP the member `shared` of
//! the first entry or alias that needs them.

use std::collections::HashSet;

use serde_json::{Map, Value};

use super::text::sorted;
use crate::call::sharing::{Broken, Digest, MOST_LEVELS, NewTurn, Pool, Split, references};
use crate::call::{json, parse_json_up_to};
use crate::wire::{Code, Problem, Result};

/// The name of both the folder and the member.
pub const SHARED: &str = "shared";

/// A few parts can stand for any amount of text, so a request that is joined from them has limits.
/// A larger one is written whole.
pub const MOST_JOINED_BYTES: u64 = 64 << 20;
pub const MOST_JOINED_VALUES: usize = 2_000_000;

pub fn file_name(digest: Digest) -> String {
    format!("{digest}.json")
}

pub fn digest_in_name(name: &str) -> Option<Digest> {
    Digest::parse(name.strip_suffix(".json")?)
}

/// The text that a digest is made of, however the file was saved.
pub fn canonical(value: Value) -> String {
    sorted(json::with_whole_numbers(value))
}

/// For text that was written from a value here.
pub fn parsed(text: &str) -> Value {
    parse_json_up_to(text.as_bytes(), usize::MAX).unwrap_or_default()
}

/// `user` is the file that needs the part.
pub fn refuse(user: &str, digest: Digest, why: Broken) -> Problem {
    let fault = match why {
        Broken::Missing => format!(
            "is missing, and {user} needs it. Add it to git where it was recorded, or restore it \
             from git's history"
        ),
        Broken::Altered => format!(
            "has been altered: its content no longer has the hash in its name, and {user} needs \
             it. Restore it. To change a request, edit the entry's own file"
        ),
        Broken::Malformed => format!(
            "is no part that {user} could use: a part is a list of more than a single reference, \
             at most {MOST_LEVELS} parts deep"
        ),
    };
    let message = format!("{SHARED}/{} {fault}.", file_name(digest));
    Problem::new(Code::INVALID_BUNDLE, message)
}

/// Puts references in place of what the item's request shares, if it is long. Returns the parts.
pub fn split(item: &mut Value) -> Option<Split> {
    let request = item.get_mut("request")?;
    let text = canonical(request.clone());
    let may_split = text.len() as u64 <= MOST_JOINED_BYTES
        && values_in(request) <= MOST_JOINED_VALUES
        && references(&text).is_empty();
    let split = may_split.then(|| Pool::default().split(text, NewTurn::Shown))?;
    split.parts().next()?;
    *request = parsed(split.text());
    Some(split)
}

fn values_in(value: &Value) -> usize {
    1 + match value {
        Value::Array(items) => items.iter().map(values_in).sum(),
        Value::Object(members) => members.values().map(values_in).sum(),
        _ => 0,
    }
}

/// The parts that have gone out in one document.
#[derive(Default)]
pub struct Sent(HashSet<Digest>);

impl Sent {
    /// Gives the item those of its request's parts that no earlier item had.
    pub fn attach(&mut self, item: &mut Value, request: &Split) {
        let mut new = Map::new();
        request.visit(&mut |part| {
            let is_new = self.0.insert(part.digest);
            new.extend(is_new.then(|| (part.digest.to_string(), parsed(part.list.text()))));
            is_new
        });
        if let Some(item) = item.as_object_mut().filter(|_| !new.is_empty()) {
            item.insert(SHARED.into(), new.into());
        }
    }
}

/// Takes from an item what [`Sent::attach`] gave it.
pub fn take_attached(item: &mut Value) -> Option<Value> {
    item.as_object_mut()?.shift_remove(SHARED)
}

/// Checks those parts against their hashes, and gives each as its [`canonical`] text.
pub fn checked(attached: Option<Value>, file: &str) -> Result<Vec<(Digest, String)>> {
    let malformed = || {
        let message = format!("{file}: `{SHARED}` must be an object of parts, by their hashes.");
        Problem::new(Code::INVALID_BUNDLE, message)
    };
    let parts = match attached {
        Some(Value::Object(parts)) => parts,
        Some(other) if !json::is_empty(&other) => return Err(malformed()),
        _ => return Ok(Vec::new()),
    };
    let checked = |(name, part): (String, Value)| {
        let (digest, text) = (Digest::parse(&name).ok_or_else(malformed)?, canonical(part));
        match Digest::of(&text) == digest {
            true => Ok((digest, text)),
            false => Err(refuse(file, digest, Broken::Altered)),
        }
    };
    parts.into_iter().map(checked).collect()
}
