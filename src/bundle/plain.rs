//! Most entries are short and share nothing. A run keeps such a file as it is, and parses it only
//! once, when it judges it.

use std::sync::LazyLock;

use regex::bytes::Regex;

use super::directory::{bad_file, misnamed};
use super::format::{self, BundledEntry, Kind, Place};
use super::text::parse_bundle_text;
use crate::call::fields::Field;
use crate::call::sharing::LONG_REQUEST;
use crate::call::{Id, Keying};
use crate::wire::Result;

pub struct PlainEntry {
    pub place: Place,
    text: Vec<u8>,
}

impl PlainEntry {
    pub(super) const MOST_BYTES: u64 = LONG_REQUEST as u64 - 1;

    /// `None` if the file may have the key `shared`, however that is escaped or encoded.
    pub(super) fn new(id: Id, text: Vec<u8>) -> Option<Self> {
        static MAY_SHARE: LazyLock<Option<Regex>> =
            LazyLock::new(|| Regex::new(r#"shared"|\\u00[67]|\x00"#).ok());
        // Only an import shows the index.
        let (kind, index) = (Kind::Entries, 0);
        let place = Place { kind, index, id };
        (!MAY_SHARE.as_ref()?.is_match(&text)).then_some(Self { place, text })
    }

    pub fn bytes(&self) -> u64 {
        self.text.len() as u64
    }

    /// As [`super::Item::entry`].
    pub fn entry(&self, keying: &Keying, legacy_match: bool) -> Result<BundledEntry> {
        let bad = |fault: String| bad_file(&self.place.file(), &fault);
        let item = parse_bundle_text(&self.text).map_err(bad)?;
        misnamed(&item, Some(self.place.id)).map_or(Ok(()), |fault| Err(bad(fault)))?;
        let entry = Field::root(item).object().and_then(|mut fields| {
            fields.ignore(&["id"]);
            format::entry(fields, keying, legacy_match)
        });
        entry.map_err(|invalid| self.place.refuse(invalid))
    }
}
