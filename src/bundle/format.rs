//! The bundle format, which every later release must read. It holds no key, and nothing that a
//! replay changes.

use std::borrow::Cow;
use std::sync::Arc;

use serde_json::{Map, Value, json};

use super::Label;
use crate::call::fields::{Field, Fields};
use crate::call::{
    Id, Invalid, KeyVersion, Keying, Request, StoredKeys, Time, chat, judge_payload, quoted,
};
use crate::model::{Alias, Entry, ProjectId, Provenance, Response, Responses, Selection, is_name};
use crate::wire::{Code, Problem};

type Checked<T> = Result<T, Invalid>;

pub const MANIFEST: &str = "semula.json";

/// What every JSON reader holds exactly.
const HIGHEST_VERSION: i64 = (1 << 53) - 1;
/// Shown by the API, and the server's own business.
const DERIVED: [&str; 5] = ["project", "origin", "hit_count", "last_message", "preview"];

#[derive(Clone, Copy)]
pub enum Kind {
    Entries,
    Aliases,
}

impl Kind {
    pub const BOTH: [Self; 2] = [Self::Entries, Self::Aliases];

    /// Of the list over HTTP, and of the folder on disk.
    pub fn name(self) -> &'static str {
        match self {
            Self::Entries => "entries",
            Self::Aliases => "aliases",
        }
    }
}

/// Where an entry or an alias stands in its bundle.
#[derive(Clone, Copy)]
pub struct Place {
    pub kind: Kind,
    pub index: usize,
    pub id: Id,
}

impl Place {
    pub fn file(self) -> String {
        format!("{}/{}.json", self.kind.name(), self.id)
    }

    pub fn refuse(self, invalid: Invalid) -> Problem {
        let problem = Problem::invalid(Code::INVALID_BUNDLE, invalid);
        in_file(
            &self.file(),
            problem.within(&format!("{}[{}]", self.kind.name(), self.index)),
        )
    }
}

pub fn in_file(file: &str, problem: Problem) -> Problem {
    Problem {
        code: Code::INVALID_BUNDLE,
        message: format!("{file}: {}", problem.message),
        ..problem
    }
}

pub struct Manifest {
    pub label: Label,
    pub id: ProjectId,
    pub name: Option<String>,
    pub settings: Map<String, Value>,
}

pub struct BundledEntry<R = Request> {
    pub keys: StoredKeys,
    pub request: R,
    pub responses: Responses,
    pub pinned: bool,
    pub selection: Selection,
    pub version: i64,
    pub created_at: Option<Time>,
    pub updated_at: Option<Time>,
}

pub struct BundledAlias<R = Request> {
    pub keys: StoredKeys,
    pub entry: Id,
    pub request: R,
    pub created_at: Option<Time>,
}

impl<R> BundledEntry<R> {
    pub fn with_request<Other>(self, request: Other) -> BundledEntry<Other> {
        BundledEntry {
            request,
            keys: self.keys,
            responses: self.responses,
            pinned: self.pinned,
            selection: self.selection,
            version: self.version,
            created_at: self.created_at,
            updated_at: self.updated_at,
        }
    }
}

impl<R> BundledAlias<R> {
    pub fn with_request<Other>(self, request: Other) -> BundledAlias<Other> {
        BundledAlias {
            request,
            keys: self.keys,
            entry: self.entry,
            created_at: self.created_at,
        }
    }
}

pub fn manifest(fields: &mut Fields) -> Checked<Manifest> {
    let format = fields.need_text("format")?;
    let Some(label) = Label::BOTH.into_iter().find(|label| label.name() == format) else {
        let problem = format!(
            r#"is {}, and this release reads only "semula/1" and "semula/2""#,
            quoted(&format)
        );
        return Err(fields.invalid("format", problem));
    };
    let mut project = fields.need("project")?.object()?;
    let id = ProjectId::parse(&project.need_text("id")?);
    let id =
        id.ok_or_else(|| project.invalid("id", format_args!("is not valid: {}", ProjectId::RULE)))?;
    let name = project.text("name")?;
    if !name.as_deref().is_none_or(is_name) {
        return Err(project.invalid(
            "name",
            "must be text of 1 to 200 characters, with no control characters",
        ));
    }
    let settings = match project.take("settings") {
        None => Map::new(),
        Some(Field {
            value: Value::Object(settings),
            ..
        }) => settings,
        Some(other) => return Err(other.expected("an object")),
    };
    project.finish().map(|()| Manifest {
        label,
        id,
        name,
        settings,
    })
}

pub(super) fn entry(
    mut fields: Fields,
    keying: &Keying,
    legacy_match: bool,
) -> Checked<BundledEntry> {
    let (request, keys) = request(&mut fields, keying)?;
    let version = fields
        .take("version")
        .map_or(Ok(1), Field::count)
        .ok()
        .and_then(|number| number.try_into().ok());
    let version = version.filter(|version| (1..=HIGHEST_VERSION).contains(version));
    let entry = BundledEntry {
        responses: responses(&request.as_asked(legacy_match), fields.need("responses")?)?,
        keys,
        request,
        pinned: fields.flag("pinned")?,
        selection: fields
            .take("selection")
            .map_or(Ok(Selection::First), |given| {
                given.one_of(&Selection::ALL.map(|it| (it.as_str(), it)))
            })?,
        version: version.ok_or_else(|| {
            fields.invalid("version", "must be a whole number from 1 to below 2^53")
        })?,
        created_at: time(&mut fields, "created_at")?,
        updated_at: time(&mut fields, "updated_at")?,
    };
    fields.ignore(&DERIVED);
    fields.finish().map(|()| entry)
}

pub(super) fn alias(mut fields: Fields, keying: &Keying) -> Checked<BundledAlias> {
    let (entry, (request, keys)) = (id(&mut fields, "entry_id")?, request(&mut fields, keying)?);
    let created_at = time(&mut fields, "created_at")?;
    fields.finish().map(|()| BundledAlias {
        keys,
        entry,
        request,
        created_at,
    })
}

fn request(fields: &mut Fields, keying: &Keying) -> Checked<(Request, StoredKeys)> {
    let version = fields
        .take("key_version")
        .map_or(Ok(1), Field::count)
        .ok()
        .and_then(KeyVersion::from_number);
    let version = version.ok_or_else(|| {
        fields.invalid(
            "key_version",
            "must be 1 or 2: a higher one needs a newer semula",
        )
    })?;
    let mut request = chat::request(fields.need("request")?.object()?)?;
    let keys = keying.stored(&mut request, version);
    Ok((request, keys))
}

fn responses(request: &Request, list: Field) -> Checked<Responses> {
    let mut responses = Responses::default();
    for item in list.items()? {
        let mut fields = item.object()?;
        let least = responses.next_sample();
        let given = fields.take("sample").map(Field::count).transpose()?;
        let sample = given.map_or(least, |number| number.try_into().unwrap_or(u32::MAX));
        if !(least..Responses::MOST).contains(&sample) {
            let problem = format!(
                "must be above the one before it, and below {}",
                Responses::MOST
            );
            return Err(fields.invalid("sample", problem));
        }
        let is_spare = fields.flag("spare")?;
        let provenance = fields.peek("source").and_then(Provenance::read);
        let recorded_at = fields
            .object("source")?
            .map(|mut source| time(&mut source, "recorded_at"))
            .transpose()?
            .flatten();
        let Field { value, path } = fields.into();
        let answer = judge_payload(request, value).map_err(|invalid| Invalid {
            message: format!("`{path}` is not a valid answer. {}", invalid.message),
            param: if invalid.param.is_empty() {
                path
            } else {
                format!("{path}.{}", invalid.param)
            },
        })?;
        responses.set(Response {
            sample,
            answer: Arc::new(answer),
            recorded_at,
            provenance: provenance.map(Arc::new),
            is_spare,
        });
    }
    let is_all_spare = responses.iter().all(|response| response.is_spare);
    match responses.next_sample() {
        0 => Err(Invalid::at("responses", "must hold at least one answer")),
        _ if is_all_spare => Err(Invalid::at(
            "responses",
            "must hold an answer that is not `spare`",
        )),
        _ => Ok(responses),
    }
}

pub(super) fn id(fields: &mut Fields, name: &str) -> Checked<Id> {
    let id = Id::parse(&fields.need_text(name)?);
    id.ok_or_else(|| fields.invalid(name, "must be a ULID, such as 01K00000000000000000000001"))
}

fn time(fields: &mut Fields, name: &str) -> Checked<Option<Time>> {
    let wrong = "must be a time with its zone, such as 2027-01-05T09:00:00Z";
    let text = fields.text(name)?;
    text.map(|text| Time::parse(&text).ok_or_else(|| fields.invalid(name, wrong)))
        .transpose()
}

pub fn manifest_json(
    label: Label,
    id: &ProjectId,
    name: &str,
    settings: Map<String, Value>,
) -> Value {
    json!({"format": label.name(), "project": {"id": id, "name": name, "settings": settings}})
}

/// `request` is the entry's, as it may be shown. The label must be enough for the entry.
pub fn entry_json(label: Label, entry: &Entry, request: &Request) -> Value {
    let recording = &entry.recording;
    let responses = match label {
        Label::One => Cow::Owned(recording.responses.plainest()),
        Label::Two => Cow::Borrowed(&recording.responses),
    };
    let item = json!({
        "id": recording.id,
        "version": entry.version,
        "pinned": recording.pinned,
        "selection": recording.selection,
        "created_at": recording.created_at,
        "updated_at": recording.updated_at,
        "request": request,
        "responses": responses,
    });
    with_key_version(item, label, recording.keys.version)
}

pub fn alias_json(label: Label, alias: &Alias, request: &Request) -> Value {
    let item = json!({
        "id": alias.id,
        "entry_id": alias.entry,
        "created_at": alias.created_at,
        "request": request,
    });
    with_key_version(item, label, alias.keys.version)
}

/// Version 1 goes without saying, so that the files of a `semula/1` bundle are those of a
/// `semula/2` one.
fn with_key_version(mut item: Value, label: Label, version: KeyVersion) -> Value {
    if let Some(fields) = item
        .as_object_mut()
        .filter(|_| label != Label::One && version != KeyVersion::V1)
    {
        fields.insert("key_version".into(), json!(version));
    }
    item
}
