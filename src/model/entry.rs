//! An entry: one request and its recorded answers.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{Origin, ProjectId, Response, Responses};
use crate::call::{CallKeys, Id, Key, ParamHashes, Request, StoredKeys, Time};

/// Which of several answers a repeated call gets.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Selection {
    #[default]
    First,
    /// Each in turn, and then the last again.
    Sequence,
    Cycle,
}

impl Selection {
    pub const ALL: [Self; 3] = [Self::First, Self::Sequence, Self::Cycle];

    pub fn as_str(self) -> &'static str {
        match self {
            Self::First => "first",
            Self::Sequence => "sequence",
            Self::Cycle => "cycle",
        }
    }
}

/// As much of an entry as replay needs.
#[derive(Clone)]
pub struct Recording {
    pub id: Id,
    pub keys: StoredKeys,
    pub pinned: bool,
    pub selection: Selection,
    pub responses: Responses,
    pub params: ParamHashes,
    pub created_at: Time,
    pub updated_at: Time,
}

impl Recording {
    /// False for the key of a call that it serves through an alias.
    pub fn has_key(&self, key: Key) -> bool {
        self.keys.own == key || self.keys.fallback == Some(key)
    }

    pub fn serves_by_alias(&self, keys: CallKeys) -> bool {
        !self.has_key(keys.v1) && !self.has_key(keys.current)
    }

    /// An answer with no time of its own counts as recorded at the entry's last change.
    pub fn time_of(&self, response: &Response) -> Time {
        response.recorded_at.unwrap_or(self.updated_at)
    }
}

/// An import keeps its requests in another form, since all of them may not fit in memory whole.
#[derive(Clone)]
pub struct Entry<R = Arc<Request>> {
    pub recording: Recording,
    pub project: ProjectId,
    pub origin: Origin,
    pub version: i64,
    pub hit_count: u64,
    pub request: R,
}

impl Entry {
    /// `key` is of the current version.
    pub fn new(
        id: Id,
        project: ProjectId,
        key: Key,
        request: Request,
        response: Response,
        origin: Origin,
        now: Time,
    ) -> Self {
        let recording = Recording {
            id,
            keys: StoredKeys::current(key),
            pinned: false,
            selection: Selection::First,
            responses: Responses::only(response),
            params: request.param_hashes(),
            created_at: now,
            updated_at: now,
        };
        Self {
            recording,
            project,
            origin,
            version: 1,
            hit_count: 0,
            request: Arc::new(request),
        }
    }

    pub fn without_request(self) -> Entry<()> {
        Entry {
            recording: self.recording,
            project: self.project,
            origin: self.origin,
            version: self.version,
            hit_count: self.hit_count,
            request: (),
        }
    }
}

/// A further request that an entry serves. Aliases come only from bundles.
pub struct Alias<R = Request> {
    pub id: Id,
    pub project: ProjectId,
    pub entry: Id,
    pub keys: StoredKeys,
    pub created_at: Time,
    pub request: R,
}
