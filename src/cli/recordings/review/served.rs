//! Which entry of a directory serves a call, as a run that has loaded it would decide.

use std::collections::HashMap;

use crate::bundle::Collection;
use crate::call::{CallKeys, Id, Key, Time};
use crate::wire::Result;

pub struct Served(HashMap<Key, Id>);

impl Served {
    /// An own key comes before a fallback, an entry before an alias, and older before newer.
    pub fn by(collection: &Collection) -> Result<Self> {
        let entries = collection.entries();
        let entries = entries.map(|it| it.map(|(id, it)| (false, it.created_at, id, id, it.keys)));
        let aliases = collection.aliases();
        let aliases =
            aliases.map(|it| it.map(|(id, it)| (true, it.created_at, id, it.entry, it.keys)));
        let mut claims = Vec::new();
        for item in entries.chain(aliases) {
            let (is_alias, created_at, id, entry, keys) = item?;
            let age = (created_at.unwrap_or(Time(i64::MAX)), id);
            claims.push(((false, is_alias, age), keys.own, entry));
            claims.extend(keys.fallback.map(|key| ((true, is_alias, age), key, entry)));
        }
        claims.sort_unstable();
        // The last for a key stays.
        let claims = claims.into_iter().rev();
        Ok(Self(claims.map(|(_, key, entry)| (key, entry)).collect()))
    }

    pub fn entry_for(&self, keys: CallKeys) -> Option<Id> {
        self.0.get(&keys.v1).or(self.0.get(&keys.current)).copied()
    }

    /// For a new alias.
    pub fn note(&mut self, keys: CallKeys, entry: Id) {
        self.0.insert(keys.current, entry);
    }
}
