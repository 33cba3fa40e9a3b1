//! Replies about entries.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::call::{Excerpts, Id, Time};
use crate::model::{Origin, ProjectId, Responses, Selection};

/// Reading, adding or changing one entry.
#[derive(Clone, Serialize, Deserialize)]
pub struct Entry {
    pub id: Id,
    pub project: ProjectId,
    /// Goes up with each change, and a change must quote it.
    pub version: i64,
    pub pinned: bool,
    pub selection: Selection,
    /// The rules by which its request is redacted and matched. Release 0.1 sends none.
    pub key_version: Option<u8>,
    pub origin: Origin,
    pub hit_count: u64,
    pub created_at: Time,
    pub updated_at: Time,
    /// The start of the request's last message.
    pub last_message: String,
    /// The start of the first answer.
    pub preview: Option<String>,
    /// `{messages, tools, params}`, redacted.
    pub request: Value,
    pub responses: Responses,
}

/// `GET /projects/{id}/entries`
#[derive(Clone, Serialize, Deserialize)]
pub struct Entries {
    /// How many fit the filter, on all pages.
    pub total: u64,
    /// Where the next page begins. A page of large entries is shorter than its `limit`.
    pub next_offset: Option<u64>,
    pub entries: Vec<Entry>,
}

/// `GET /entries/{id}/history`
#[derive(Clone, Serialize, Deserialize)]
pub struct History {
    pub entry_id: Id,
    pub version: i64,
    /// Oldest first.
    pub revisions: Vec<Revision>,
}

/// One change of an entry.
#[derive(Clone, Serialize, Deserialize)]
pub struct Revision {
    /// The version that it made.
    pub version: i64,
    pub ts: Time,
    /// Such as `answerer` or `token:ID`.
    pub actor: String,
    pub summary: String,
    /// Whether it was told to overrule a pin.
    pub forced: bool,
}

/// `POST /projects/{id}/test-match`
#[derive(Clone, Serialize, Deserialize)]
pub struct Match {
    pub matched: bool,
    pub entry_id: Option<Id>,
    /// Only where nothing matched.
    pub nearest: Option<Nearest>,
    pub would: Would,
}

/// The entry that is most like a request which has none.
#[derive(Clone, Serialize, Deserialize)]
pub struct Nearest {
    pub entry_id: Id,
    /// From 0 to 1.
    pub score: f64,
    /// The first field that differs, and the place in it.
    pub differs_at: String,
    /// Only for a caller who may read entries.
    pub last_message: Option<String>,
    /// Likewise. Only a scope's reset shows it.
    #[serde(skip)]
    pub difference: Option<Box<Excerpts>>,
}

/// What a call would get.
#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Would {
    Replay,
    Park,
    Miss,
}
