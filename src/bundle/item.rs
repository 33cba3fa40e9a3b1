//! An entry or an alias that waits in memory to be judged. It is kept as text, with its request
//! split, so that a bundle takes about as much memory as it has distinct text.

use serde_json::Value;

use super::format::{self, BundledAlias, BundledEntry, Place};
use super::shared::{self, MOST_JOINED_VALUES, Sent};
use crate::call::fields::{Field, Fields};
use crate::call::sharing::Split;
use crate::call::{Invalid, Keying, parse_json_up_to};
use crate::wire::Result;

pub struct Item {
    pub place: Place,
    /// All but the request, as a JSON object.
    pub(super) fields: String,
    pub(super) request: Split,
    /// The references in the request are the bundle's own, and not made to save memory.
    pub(super) has_references: bool,
}

impl Item {
    /// Redacts the request, and judges each answer as if it had just been given.
    pub fn entry(&self, keying: &Keying, legacy_match: bool) -> Result<BundledEntry> {
        let entry = |fields| format::entry(fields, keying, legacy_match);
        (self.whole().and_then(entry)).map_err(|invalid| self.place.refuse(invalid))
    }

    pub fn alias(&self, keying: &Keying) -> Result<BundledAlias> {
        let alias = |fields| format::alias(fields, keying);
        (self.whole().and_then(alias)).map_err(|invalid| self.place.refuse(invalid))
    }

    /// The length of its request, with all of its parts.
    pub fn request_bytes(&self) -> u64 {
        self.request.whole_bytes()
    }

    fn whole(&self) -> std::result::Result<Fields, Invalid> {
        let most_values = match self.has_references {
            true => MOST_JOINED_VALUES,
            false => usize::MAX,
        };
        let request = parse_json_up_to(self.request.whole().as_bytes(), most_values);
        let request = request.map_err(|invalid| {
            let fault = invalid.message.trim_start_matches("The body ");
            let fault = fault.trim_end_matches('.');
            Invalid::at("request", format_args!("with its shared parts {fault}"))
        })?;
        let mut fields = Field::root(shared::parsed(&self.fields)).object()?;
        fields.ignore(&["id"]);
        fields.put("request", request);
        Ok(fields)
    }

    /// As its file has it.
    pub(super) fn as_given(&self) -> Value {
        let request = match self.has_references {
            true => shared::parsed(self.request.text()),
            false => shared::parsed(&self.request.whole()),
        };
        let mut item = shared::parsed(&self.fields);
        if let Some(fields) = item.as_object_mut().filter(|_| !request.is_null()) {
            fields.insert("request".into(), request);
        }
        item
    }

    /// As it goes over HTTP.
    pub(super) fn sent(&self, sent: &mut Sent) -> Value {
        let mut item = self.as_given();
        if self.has_references {
            sent.attach(&mut item, &self.request);
        }
        item
    }
}
