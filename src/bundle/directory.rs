//! A bundle on disk: `semula.json`, `entries/<id>.json` and `aliases/<id>.json`. All else in it is
//! the user's.

use std::collections::BTreeMap;
use std::fs::TryLockError;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use serde::Serialize;
use serde_json::Value;

use super::credentials::holds_credential;
use super::folder::{Durability, Folder};
use super::format::{self, Kind, MANIFEST, in_file};
use super::text::{parse_bundle_text, render};
use crate::call::fields::Field;
use crate::call::{Id, quoted};
use crate::model::ProjectId;
use crate::secret::terminal::printable;
use crate::wire::{Code, Problem, Result};

/// For all of a bundle's files together, since they are read into memory.
pub const MOST_BYTES: u64 = 512 << 20;
const ID_LENGTH: usize = 26;

pub struct Directory {
    path: PathBuf,
    pub(super) root: Folder,
}

pub struct Contents {
    /// In the form that goes over HTTP.
    pub bundle: Value,
    pub notices: Vec<String>,
    pub bytes: u64,
}

#[derive(Default, Serialize)]
pub struct Written {
    pub entries: usize,
    pub aliases: usize,
    /// These three count files.
    pub written: u64,
    pub unchanged: u64,
    pub removed: u64,
    /// Entries and aliases that hold something shaped like a credential.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub credentials: Vec<Id>,
}

pub(super) fn file_name(id: Id) -> String {
    format!("{id}.json")
}

fn id_in_name(name: &str) -> Option<Id> {
    Id::parse(name.strip_suffix(".json")?).filter(|id| file_name(*id) == name)
}

fn id_in(item: &Value) -> Option<Id> {
    Id::parse(item.get("id")?.as_str()?)
}

fn bad_file(file: &str, fault: &str) -> Problem {
    Problem::new(Code::INVALID_BUNDLE, format!("{} {fault}", printable(file)))
}

fn project_in(manifest: &Value) -> Result<ProjectId> {
    let read = Field::root(manifest.clone())
        .object()
        .and_then(|mut fields| format::manifest(&mut fields));
    read.map(|manifest| manifest.id)
        .map_err(|invalid| in_file(MANIFEST, invalid.into()))
}

impl Directory {
    /// Takes no lock and writes nothing.
    pub fn open(path: &Path) -> Result<Self> {
        let root = Folder::open(path).map_err(|error| match error.kind() {
            ErrorKind::NotFound => {
                Problem::new(Code::NOT_FOUND, format!("There is no directory {path:?}."))
            }
            ErrorKind::NotADirectory => Problem::new(
                Code::NOT_FOUND,
                format!("{path:?} is no directory. Name the one that holds {MANIFEST}."),
            ),
            _ => Problem::new(
                Code::RECORDINGS_UNAVAILABLE,
                format!("Cannot open {path:?}: {error}."),
            ),
        })?;
        Ok(Self {
            path: path.into(),
            root,
        })
    }

    /// Makes it if need be, and keeps other writers out for as long as this value lives.
    pub fn open_to_write(path: &Path) -> Result<Self> {
        let cannot = |why: String| {
            Problem::new(
                Code::RECORDINGS_UNAVAILABLE,
                format!("Cannot write to {path:?}: {why}."),
            )
        };
        if !path.exists() {
            std::fs::create_dir_all(path).map_err(|error| cannot(error.to_string()))?;
        }
        let directory = Self::open(path)?;
        // The lock is on the directory itself, so git sees no lock file. Some network file systems
        // have no such lock; writing goes on there, and each file is still replaced whole.
        if let Err(TryLockError::WouldBlock) = directory.root.handle().try_lock() {
            return Err(cannot(
                "another semula is recording or exporting there. Let it finish first".into(),
            ));
        }
        directory
            .root
            .remove_drafts()
            .map_err(|error| directory.failed("", &error))?;
        for kind in Kind::BOTH {
            let swept = directory
                .folder(kind)?
                .map_or(Ok(()), |folder| folder.remove_drafts());
            swept.map_err(|error| directory.failed(kind.name(), &error))?;
        }
        Ok(directory)
    }

    pub(super) fn failed(&self, file: &str, error: &io::Error) -> Problem {
        match error.kind() {
            ErrorKind::InvalidData => bad_file(file, &error.to_string()),
            ErrorKind::FileTooLarge => bad_file(
                file,
                &format!(
                    "takes the bundle past its limit of {} MiB. Split it.",
                    MOST_BYTES >> 20
                ),
            ),
            _ => Problem::new(
                Code::RECORDINGS_UNAVAILABLE,
                format!("Cannot use {:?}: {error}.", self.path.join(file)),
            ),
        }
    }

    pub(super) fn folder(&self, kind: Kind) -> Result<Option<Folder>> {
        self.root
            .folder(kind.name())
            .map_err(|error| self.failed(kind.name(), &error))
    }

    fn names(&self, kind: Kind, folder: &Folder) -> Result<impl Iterator<Item = String> + use<>> {
        Ok(folder
            .names()
            .map_err(|error| self.failed(kind.name(), &error))?
            .into_iter())
    }

    /// `file` is its path in the bundle, and `bytes` counts towards [`MOST_BYTES`].
    fn json(&self, folder: &Folder, file: &str, bytes: &mut u64) -> Result<Option<Value>> {
        let name = file.rsplit('/').next().unwrap_or(file);
        let read = folder
            .read(name, MOST_BYTES.saturating_sub(*bytes))
            .map_err(|error| self.failed(file, &error))?;
        let Some(text) = read else { return Ok(None) };
        *bytes += text.len() as u64;
        parse_bundle_text(&text)
            .map(Some)
            .map_err(|fault| bad_file(file, &fault))
    }

    pub(super) fn manifest(&self) -> Result<Option<Value>> {
        self.json(&self.root, MANIFEST, &mut 0)
    }

    /// None where no bundle has been started.
    pub fn read(&self) -> Result<Option<Contents>> {
        let mut contents = Contents {
            bundle: Value::Null,
            notices: Vec::new(),
            bytes: 0,
        };
        let manifest = self.json(&self.root, MANIFEST, &mut contents.bytes)?;
        if manifest.is_none() && self.folder(Kind::Entries)?.is_none() {
            return Ok(None);
        }
        let mut bundle = match manifest {
            Some(Value::Object(manifest)) => manifest,
            Some(_) => return Err(bad_file(MANIFEST, "must hold a JSON object.")),
            None => {
                return Err(bad_file(
                    MANIFEST,
                    "is missing, and it says how the entries are matched. Restore it.",
                ));
            }
        };
        for kind in Kind::BOTH {
            let items = self.items(kind, &mut contents)?;
            if bundle.insert(kind.name().into(), items.into()).is_some() {
                return Err(bad_file(
                    MANIFEST,
                    &format!("has `{0}`, which belong in files under {0}/.", kind.name()),
                ));
            }
        }
        Ok(Some(Contents {
            bundle: bundle.into(),
            ..contents
        }))
    }

    pub fn read_existing(&self) -> Result<Contents> {
        let message = || format!("{:?} holds no recordings: it has no {MANIFEST}.", self.path);
        self.read()?
            .ok_or_else(|| Problem::new(Code::NOT_FOUND, message()))
    }

    fn items(&self, kind: Kind, contents: &mut Contents) -> Result<Vec<Value>> {
        let Some(folder) = self.folder(kind)? else {
            return Ok(Vec::new());
        };
        let mut items = Vec::new();
        for name in self.names(kind, &folder)? {
            // What editors and operating systems leave behind.
            if name.starts_with(['.', '~', '#']) || !name.to_ascii_lowercase().ends_with(".json") {
                continue;
            }
            let file = format!("{}/{name}", kind.name());
            let is_a_copy = name.len() > ID_LENGTH + ".json".len()
                && name.get(..ID_LENGTH).and_then(Id::parse).is_some();
            let item = if is_a_copy {
                None
            } else {
                self.json(&folder, &file, &mut contents.bytes)?
            };
            let named = id_in_name(&name);
            let Some(item) = item.filter(|item| named.is_some() || item.get("request").is_some())
            else {
                contents.notices.push(format!(
                    "Skipped {}, which is not named <id>.json.",
                    quoted(&file)
                ));
                continue;
            };
            let fault = match (id_in(&item), named) {
                (Some(id), Some(named)) if id == named => None,
                _ if !item.is_object() => Some("must hold a JSON object.".into()),
                (Some(id), _) => Some(format!(
                    "has the `id` {id}. Name it {id}.json, or make the id fit the name."
                )),
                (None, _) => Some(
                    "needs an `id` that is a ULID, and the same as in its name, <id>.json.".into(),
                ),
            };
            fault.map_or(Ok(()), |fault| Err(bad_file(&file, &fault)))?;
            items.push(item);
        }
        Ok(items)
    }

    /// Makes the directory hold exactly this bundle. Nothing is touched until all of it has been
    /// looked at.
    pub fn write(&self, mut bundle: Value) -> Result<Written> {
        let [entries, aliases] = Kind::BOTH.map(|kind| take_items(&mut bundle, kind));
        let (entries, aliases, project) = (entries?, aliases?, project_in(&bundle)?);
        let present = self.manifest()?.as_ref().map(project_in).transpose()?;
        if let Some(other) = present.as_ref().filter(|other| **other != project) {
            let fault = format!(
                "is of project '{other}', whose recordings would be lost. Export to another \
                 directory."
            );
            return Err(bad_file(MANIFEST, &fault));
        }
        let mut stale = Vec::new();
        // In this order, and after the writing, so that an interruption leaves no alias without its
        // entry.
        for (kind, wanted) in [(Kind::Aliases, &aliases), (Kind::Entries, &entries)] {
            if let Some(folder) = self.folder(kind)?.filter(|_| present.is_some()) {
                stale.push((self.stale(kind, &folder, wanted)?, kind, folder));
            }
        }

        let mut written = Written {
            entries: entries.len(),
            aliases: aliases.len(),
            ..Written::default()
        };
        written.credentials.extend(
            entries
                .iter()
                .chain(&aliases)
                .filter(|(_, item)| holds_credential(item))
                .map(|(id, _)| id),
        );
        written
            .put(&self.root, MANIFEST, bundle)
            .map_err(|error| self.failed(MANIFEST, &error))?;
        for (kind, items) in Kind::BOTH
            .into_iter()
            .zip([entries, aliases])
            .filter(|(_, items)| !items.is_empty())
        {
            let folder = self
                .root
                .make_folder(kind.name())
                .map_err(|error| self.failed(kind.name(), &error))?;
            for (id, item) in items {
                let failed = |error| self.failed(&format!("{}/{id}.json", kind.name()), &error);
                written.put(&folder, &file_name(id), item).map_err(failed)?;
            }
        }
        for (names, kind, folder) in stale {
            for name in names {
                folder
                    .remove(&name)
                    .map_err(|error| self.failed(&format!("{}/{name}", kind.name()), &error))?;
                written.removed += 1;
            }
        }
        Ok(written)
    }

    /// Files of ours that are no longer wanted. Ours is a regular file that holds the recording
    /// which its name says.
    fn stale(
        &self,
        kind: Kind,
        folder: &Folder,
        wanted: &BTreeMap<Id, Value>,
    ) -> Result<Vec<String>> {
        let is_stale = |name: &String| {
            let Some(id) = id_in_name(name).filter(|id| !wanted.contains_key(id)) else {
                return false;
            };
            let item = self.json(folder, name, &mut 0).ok().flatten();
            item.is_some_and(|item| id_in(&item) == Some(id) && item.get("request").is_some())
        };
        Ok(self.names(kind, folder)?.filter(is_stale).collect())
    }
}

/// The bundle comes from a server, and its ids are about to become file names.
fn take_items(bundle: &mut Value, kind: Kind) -> Result<BTreeMap<Id, Value>> {
    let items = match bundle
        .as_object_mut()
        .and_then(|fields| fields.remove(kind.name()))
    {
        Some(Value::Array(items)) => items
            .into_iter()
            .map(|item| Some((id_in(&item)?, item)))
            .collect(),
        _ => None,
    };
    let message = || {
        format!(
            "The server's `{}` are not a list of objects with ULIDs as their ids.",
            kind.name()
        )
    };
    items.ok_or_else(|| Problem::new(Code::INVALID_BUNDLE, message()))
}

impl Written {
    fn put(&mut self, folder: &Folder, name: &str, value: Value) -> io::Result<()> {
        let text = render(value);
        if folder
            .read(name, text.len() as u64)
            .ok()
            .flatten()
            .is_some_and(|present| present == text.as_bytes())
        {
            self.unchanged += 1;
            return Ok(());
        }
        self.written += 1;
        folder.replace(name, &text, Durability::Cached)
    }
}
