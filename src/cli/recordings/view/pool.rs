//! Keeps each distinct text, turn and beginning of a conversation once, so that the page does not
//! grow as the square of a conversation. Of what has been written, only hashes and numbers stay.

use std::borrow::Cow;
use std::collections::HashMap;
use std::mem;

use serde::Serialize;
use serde_json::Value;
use serde_json::value::RawValue;
use sha2::{Digest, Sha256};

use super::blocks::{Block, Body, Kind};
use crate::secret::redact::holds_credential;

/// About what a turn's block or a link takes in the page.
const ITEM_BYTES: usize = 64;
/// Of the words that are marked in one text.
const MOST_SUSPECTS: usize = 20;

/// A place in one of the page's lists, which go on from batch to batch.
pub type Index = usize;

/// A message, an answer, or a request's tools or parameters: a role, the call that it answers, and
/// the kind, name, note and body of each block.
#[derive(Clone, PartialEq, Eq, Hash, Serialize)]
struct Turn(String, Index, Vec<(Kind, Index, Index, Index)>);

/// A conversation: the one that it continues, and its last turn.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize)]
struct Link(Option<Index>, Index);

/// What is new since the last batch.
#[derive(Default, Serialize)]
pub struct Batch {
    texts: Vec<String>,
    /// Texts that hold something shaped like a credential, with the words that do.
    credentials: Vec<(Index, Vec<String>)>,
    turns: Vec<Turn>,
    links: Vec<Link>,
    rows: Vec<Box<RawValue>>,
}

#[derive(Default)]
pub struct Pool {
    /// With whether each holds a credential.
    texts: HashMap<[u8; 32], (Index, bool)>,
    turns: HashMap<Turn, Index>,
    links: HashMap<Link, Index>,
    batch: Batch,
    batch_bytes: usize,
    row_holds_credential: bool,
}

impl Pool {
    pub fn text(&mut self, text: &str) -> Index {
        self.body(Body::Text(text.into()))
    }

    fn body(&mut self, mut body: Body) -> Index {
        if let Body::Json(value) = &mut body {
            // Files have their keys sorted, and a report need not.
            value.sort_all_objects();
        }
        let (form, text) = match &body {
            Body::Text(text) => (b't', Cow::Borrowed(&**text)),
            Body::Json(value) => (b'j', Cow::Owned(value.to_string())),
            Body::Encoded(text) => (b'e', Cow::Borrowed(*text)),
        };
        let hash = Sha256::new().chain_update([form]).chain_update(&*text);
        let next = self.texts.len();
        let (index, is_suspect) = *self.texts.entry(hash.finalize().into()).or_insert_with(|| {
            let found = match &body {
                Body::Text(text) => suspects(text),
                Body::Json(value) => suspects_within(value),
                Body::Encoded(_) => None,
            };
            let is_suspect = found.is_some();
            self.batch.credentials.extend(found.map(|it| (next, it)));
            self.batch_bytes += text.len();
            self.batch.texts.push(text.into_owned());
            (next, is_suspect)
        });
        self.row_holds_credential |= is_suspect;
        index
    }

    pub fn turn(&mut self, role: &str, call_id: &str, blocks: Vec<Block>) -> Index {
        let blocks = blocks.into_iter().map(|it| {
            let (name, note) = (self.text(&it.name), self.text(it.note));
            (it.kind, name, note, self.body(it.body))
        });
        let blocks = blocks.collect();
        let turn = Turn(role.to_owned(), self.text(call_id), blocks);
        let next = self.turns.len();
        *self.turns.entry(turn).or_insert_with_key(|turn| {
            self.batch_bytes += ITEM_BYTES * turn.2.len();
            self.batch.turns.push(turn.clone());
            next
        })
    }

    pub fn link(&mut self, before: Option<Index>, turn: Index) -> Index {
        let (link, next) = (Link(before, turn), self.links.len());
        *self.links.entry(link).or_insert_with(|| {
            self.batch_bytes += ITEM_BYTES;
            self.batch.links.push(link);
            next
        })
    }

    /// Tells whether a text that was asked for since the last row holds a credential.
    pub fn add_row(&mut self, row: &impl Serialize) -> serde_json::Result<bool> {
        let row = serde_json::value::to_raw_value(row)?;
        self.batch_bytes += row.get().len();
        self.batch.rows.push(row);
        Ok(mem::take(&mut self.row_holds_credential))
    }

    pub fn batch_bytes(&self) -> usize {
        self.batch_bytes
    }

    pub fn take_batch(&mut self) -> Batch {
        self.batch_bytes = 0;
        mem::take(&mut self.batch)
    }
}

/// If the text holds a credential: the words that do so by themselves, which may be none.
fn suspects(text: &str) -> Option<Vec<String>> {
    holds_credential(text).then(|| {
        let words = text.split(|it: char| it.is_whitespace() || "\"'`\\".contains(it));
        let found = words.filter(|word| holds_credential(word));
        found.take(MOST_SUSPECTS).map(Into::into).collect()
    })
}

/// Looks at each string alone, as redaction does: a schema may well have a key named `password`.
fn suspects_within(value: &Value) -> Option<Vec<String>> {
    let found: Vec<_> = match value {
        Value::String(text) => return suspects(text),
        Value::Array(items) => items.iter().filter_map(suspects_within).collect(),
        Value::Object(members) => (members.keys().filter_map(|key| suspects(key)))
            .chain(members.values().filter_map(suspects_within))
            .collect(),
        _ => return None,
    };
    (!found.is_empty()).then(|| found.into_iter().flatten().take(MOST_SUSPECTS).collect())
}
