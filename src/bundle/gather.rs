//! Taking a bundle in, an entry at a time, from a directory or from a request's body.

use std::collections::{HashMap, HashSet};
use std::iter::once;

use serde_json::{Value, json};

use super::Label;
use super::format::{self, Kind, MANIFEST, Manifest, Place, in_file};
use super::item::Item;
use super::shared::{self, MOST_JOINED_BYTES, SHARED, Sent};
use super::unpacked::Unpacked;
use crate::call::fields::{Field, Fields};
use crate::call::sharing::{Digest, NewTurn, Pool, Split};
use crate::call::{Id, Invalid};
use crate::wire::{Code, Problem, Result};

/// What a bundle may take in memory, where a text that long requests repeat counts once.
pub const MOST_HELD_BYTES: u64 = 4 << 30;
/// What its requests may come to when each is whole. Loading takes time in proportion to this.
pub const MOST_WHOLE_BYTES: u64 = 16 << 30;

pub struct Bundle {
    pub manifest: Manifest,
    pub entries: Vec<Item>,
    pub aliases: Vec<Item>,
    /// The shared parts that it uses.
    pub parts: HashSet<Digest>,
    /// Of all its requests.
    pub whole_bytes: u64,
    /// What it takes in memory.
    pub held_bytes: u64,
}

impl Bundle {
    /// The pieces add up to its JSON over HTTP. Each is made only when it is asked for.
    pub fn into_pieces(self) -> impl Iterator<Item = String> {
        let Manifest {
            label,
            id,
            name,
            settings,
        } = self.manifest;
        let project = json!({"id": id, "name": name, "settings": settings});
        let opening = format!(r#"{{"format":"{}","project":{project}"#, label.name());
        let list = |(kind, items): (Kind, Vec<Item>)| {
            let mut sent = Sent::default();
            let items = items.into_iter().enumerate().map(move |(index, item)| {
                let comma = if index > 0 { "," } else { "" };
                format!("{comma}{}", item.sent(&mut sent))
            });
            let opening = format!(r#","{}":["#, kind.name());
            once(opening).chain(items).chain(once("]".into()))
        };
        let lists = Kind::BOTH.into_iter().zip([self.entries, self.aliases]);
        once(opening)
            .chain(lists.flat_map(list))
            .chain(once("}".into()))
    }
}

/// An item whose parts may not have arrived yet.
struct Arrived {
    place: Place,
    fields: String,
    request: std::result::Result<Split, WithReferences>,
}

struct WithReferences(String);

#[derive(Default)]
pub struct Gatherer {
    arrived: Vec<Arrived>,
    ids: [HashSet<Id>; 2],
    /// For long requests that came whole.
    repeated: Pool,
    /// Parts that came with an item.
    attached: HashMap<Digest, String>,
    held_bytes: u64,
    /// Told only at the end, since a fault in the manifest may be its cause.
    fault: Option<Problem>,
}

fn refuse(invalid: Invalid) -> Problem {
    Problem::invalid(Code::INVALID_BUNDLE, invalid)
}

fn too_large(what: &str, most: u64) -> Problem {
    let message = format!("{what} more than {} GiB. Split the bundle.", most >> 30);
    Problem::new(Code::INVALID_BUNDLE, message)
}

impl Gatherer {
    pub fn add(&mut self, kind: Kind, item: impl Into<Unpacked>) {
        if self.fault.is_none() {
            self.fault = self.hold(kind, item.into()).err();
        }
    }

    /// Nothing that is added from now on makes a difference.
    pub fn has_failed(&self) -> bool {
        self.fault.is_some()
    }

    fn hold(&mut self, kind: Kind, item: Unpacked) -> Result<()> {
        let Unpacked {
            named,
            attached,
            fields,
            request,
            has_references,
        } = item;
        let place = self.place_of(kind, named).map_err(refuse)?;
        for (digest, part) in shared::checked(attached, &place.file())? {
            self.held_bytes += part.len() as u64;
            self.attached.insert(digest, part);
        }
        let (bytes, request) = if !has_references {
            let split = self.repeated.split(request, NewTurn::Shared);
            (split.text().len(), Ok(split))
        } else {
            (request.len(), Err(WithReferences(request)))
        };
        self.held_bytes += (bytes + fields.len()) as u64;
        if self.held_bytes + self.repeated.bytes() > MOST_HELD_BYTES {
            return Err(too_large("The recordings hold", MOST_HELD_BYTES));
        }
        self.arrived.push(Arrived {
            place,
            fields,
            request,
        });
        Ok(())
    }

    fn place_of(&mut self, kind: Kind, value: Value) -> std::result::Result<Place, Invalid> {
        let [entries, aliases] = &mut self.ids;
        let seen = match kind {
            Kind::Entries => entries,
            Kind::Aliases => aliases,
        };
        let index = seen.len();
        let path = format!("{}[{index}]", kind.name());
        let mut fields = Field { value, path }.object()?;
        let id = format::id(&mut fields, "id")?;
        if !seen.insert(id) {
            return Err(fields.invalid("id", format_args!("is {id}, which the bundle has already")));
        }
        Ok(Place { kind, index, id })
    }

    /// `document` is the manifest, with any entries and aliases that have not been added.
    pub fn finish(self, document: Value) -> Result<Bundle> {
        self.finish_with(document, |_| Ok(None))
    }

    /// `file` reads a part from under `shared/`.
    pub(super) fn finish_with(
        mut self,
        document: Value,
        mut file: impl FnMut(Digest) -> Result<Option<Value>>,
    ) -> Result<Bundle> {
        let manifest = self.manifest_in(document)?;
        self.fault.map_or(Ok(()), Err)?;
        let mut held_bytes = self.held_bytes + self.repeated.bytes();
        let mut fetch = |digest| match self.attached.remove(&digest) {
            Some(part) => Ok(Some(part)),
            None => {
                let part = file(digest)?.map(shared::canonical);
                held_bytes += part.as_ref().map_or(0, String::len) as u64;
                match held_bytes > MOST_HELD_BYTES {
                    true => Err(too_large("The recordings hold", MOST_HELD_BYTES)),
                    false => Ok(part),
                }
            }
        };
        let (mut pool, mut whole_bytes) = (Pool::default(), 0);
        let (mut entries, mut aliases) = (Vec::new(), Vec::new());
        for arrived in self.arrived {
            let item = arrived.linked(manifest.label, &mut pool, &mut fetch)?;
            whole_bytes += item.request_bytes();
            match item.place.kind {
                Kind::Entries => entries.push(item),
                Kind::Aliases => aliases.push(item),
            }
        }
        if whole_bytes > MOST_WHOLE_BYTES {
            let what = "With their shared parts, the requests come to";
            return Err(too_large(what, MOST_WHOLE_BYTES));
        }
        Ok(Bundle {
            manifest,
            entries,
            aliases,
            parts: pool.digests().collect(),
            whole_bytes,
            held_bytes,
        })
    }

    fn manifest_in(&mut self, document: Value) -> Result<Manifest> {
        let in_manifest = |invalid| in_file(MANIFEST, refuse(invalid));
        let document = Field {
            value: document,
            path: "bundle".into(),
        };
        let mut fields: Fields = document.object().map_err(refuse)?;
        fields.path.clear();
        let manifest = format::manifest(&mut fields).map_err(in_manifest)?;
        let lists = Kind::BOTH.map(|kind| (kind, fields.take(kind.name())));
        fields.finish().map_err(in_manifest)?;
        for (kind, list) in lists {
            let items = list.map(Field::items).transpose().map_err(refuse)?;
            (items.into_iter().flatten()).for_each(|item| self.add(kind, item.value));
        }
        Ok(manifest)
    }
}

impl Arrived {
    fn linked(
        self,
        label: Label,
        pool: &mut Pool,
        fetch: &mut impl FnMut(Digest) -> Result<Option<String>>,
    ) -> Result<Item> {
        let (place, has_references) = (self.place, self.request.is_err());
        let request = match self.request {
            Ok(split) => split,
            Err(_) if label == Label::One => {
                let fault = format!(
                    "refers to parts under {SHARED}/, which semula/1 has not. Set `format` to \
                     \"semula/2\" in {MANIFEST}"
                );
                return Err(place.refuse(Invalid::at("request", fault)));
            }
            Err(WithReferences(text)) => pool.link(text, fetch, &|digest, why| {
                let request = format!("{}[{}].request", place.kind.name(), place.index);
                shared::refuse(&place.file(), digest, why).at(&request)
            })?,
        };
        if has_references && request.whole_bytes() > MOST_JOINED_BYTES {
            let most = MOST_JOINED_BYTES >> 20;
            let fault = format!("comes to more than {most} MiB with its shared parts");
            return Err(place.refuse(Invalid::at("request", fault)));
        }
        Ok(Item {
            place,
            fields: self.fields,
            request,
            has_references,
        })
    }
}
