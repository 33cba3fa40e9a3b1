//! From a request to its keys. An entry keeps the version of redaction and keying that it was made
//! under, so a call is looked up under each.

use super::{Key, KeyVersion, Matching, Request};
use crate::secret::redact::{self, Redactor, Table};

/// A call's keys, in the order in which they are tried. Keys of different versions are never equal.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct CallKeys {
    pub v1: Key,
    pub current: Key,
}

/// What an entry or an alias is found by.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct StoredKeys {
    /// The version that it was made under, and its key under that.
    pub version: KeyVersion,
    pub own: Key,
    /// For an entry of an older version, its key under the current one. It is used only for a call
    /// that no other entry matches.
    pub fallback: Option<Key>,
}

impl StoredKeys {
    pub fn current(own: Key) -> Self {
        Self {
            version: KeyVersion::CURRENT,
            own,
            fallback: None,
        }
    }
}

/// A project's redaction and matching.
pub struct Keying {
    pub matching: Matching,
    current: Redactor,
    v1: Redactor,
    has_patterns: bool,
}

impl Keying {
    pub fn new(redactor: Redactor, has_patterns: bool, matching: Matching) -> Self {
        Self {
            matching,
            v1: redactor.with_table(Table::V1),
            current: redactor,
            has_patterns,
        }
    }

    pub fn redactor(&self, version: KeyVersion) -> &Redactor {
        match version {
            KeyVersion::V1 => &self.v1,
            KeyVersion::V2 => &self.current,
        }
    }

    /// Redacts a call's request as it is to be stored and shown.
    pub fn admit(&self, request: &mut Request) -> CallKeys {
        let mut differing = request
            .any_text(redact::may_hold_credential)
            .then(|| request.clone());
        // Nearly every request holds nothing that either table looks at, and is spared the copy and
        // the second pass.
        if differing.is_some() || self.has_patterns {
            request.redact(&self.current);
        }
        if request.asks_for_logprobs() && !request.params.has_stray_logprobs {
            // Release 0.1 refused this call, and its key for it would be that of a call without.
            let current = request.key(&self.matching);
            let v1 = current.into_other_version();
            return CallKeys { v1, current };
        }
        differing.iter_mut().for_each(|copy| copy.redact(&self.v1));
        let v1 = differing
            .as_ref()
            .unwrap_or(request)
            .key_under(&self.matching, KeyVersion::V1);
        let is_read_alike =
            differing.is_none() && request.is_in_key_order() && request.counts_alike_in_0_1();
        CallKeys {
            v1,
            current: if is_read_alike {
                v1.into_other_version()
            } else {
                request.key(&self.matching)
            },
        }
    }

    /// Redacts a stored request under its own version, with any patterns that were added since.
    pub fn stored(&self, request: &mut Request, version: KeyVersion) -> StoredKeys {
        request.redact(self.redactor(version));
        let fallback =
            (version != KeyVersion::CURRENT).then(|| self.admit(&mut request.clone()).current);
        StoredKeys {
            version,
            own: request.key_under(&self.matching, version),
            fallback,
        }
    }
}
