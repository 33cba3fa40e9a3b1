//! A bundle on disk: `semula.json`, `entries/<id>.json`, `aliases/<id>.json` and
//! `shared/<hash>.json`. All else in it is the user's.

use std::collections::BTreeSet;
use std::fs::TryLockError;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use serde_json::Value;

use super::folder::Folder;
use super::format::{Kind, MANIFEST};
use super::shared::SHARED;
use super::text::parse_bundle_text;
use crate::call::Id;
use crate::secret::terminal::printable;
use crate::wire::{Code, Problem, Result};

/// For all the files that a run loads, since its database is in memory. One file must be smaller.
pub const MOST_BYTES: u64 = 512 << 20;

#[derive(Clone)]
pub struct Directory {
    pub(super) path: PathBuf,
    pub(super) root: Folder,
}

pub(super) fn file_name(id: Id) -> String {
    format!("{id}.json")
}

pub(super) fn id_in_name(name: &str) -> Option<Id> {
    Id::parse(name.strip_suffix(".json")?).filter(|id| file_name(*id) == name)
}

pub(super) fn id_in(item: &Value) -> Option<Id> {
    Id::parse(item.get("id")?.as_str()?)
}

pub(super) fn misnamed(item: &Value, named: Option<Id>) -> Option<String> {
    match (id_in(item), named) {
        (Some(id), Some(named)) if id == named => None,
        _ if !item.is_object() => Some("must hold a JSON object.".into()),
        (Some(id), _) => Some(format!(
            "has the `id` {id}. Name it {id}.json, or make the id fit the name."
        )),
        (None, _) => {
            Some("needs an `id` that is a ULID, and the same as in its name, <id>.json.".into())
        }
    }
}

pub(super) fn bad_file(file: &str, fault: &str) -> Problem {
    Problem::new(Code::INVALID_BUNDLE, format!("{} {fault}", printable(file)))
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
                .folder(kind.name())?
                .map_or(Ok(()), |folder| folder.remove_drafts());
            swept.map_err(|error| directory.failed(kind.name(), &error))?;
        }
        // That name may be the user's, for something else.
        if let Ok(Some(folder)) = directory.folder(SHARED) {
            let _ = folder.remove_drafts();
        }
        Ok(directory)
    }

    pub(super) fn failed(&self, file: &str, error: &io::Error) -> Problem {
        match error.kind() {
            ErrorKind::InvalidData => bad_file(file, &error.to_string()),
            ErrorKind::FileTooLarge => bad_file(
                file,
                &format!(
                    "is past a file's limit of {} MiB. Restore it, or delete it.",
                    MOST_BYTES >> 20
                ),
            ),
            _ => Problem::new(
                Code::RECORDINGS_UNAVAILABLE,
                format!("Cannot use {:?}: {error}.", self.path.join(file)),
            ),
        }
    }

    pub(super) fn folder(&self, name: &str) -> Result<Option<Folder>> {
        (self.root.folder(name)).map_err(|error| self.failed(name, &error))
    }

    /// None in a folder that is not there.
    pub(super) fn names(&self, folder: &str) -> Result<BTreeSet<String>> {
        let names = self.folder(folder)?.map(|it| it.names()).transpose();
        (names.map(Option::unwrap_or_default)).map_err(|error| self.failed(folder, &error))
    }

    /// `file` is its path in the bundle.
    pub(super) fn json(&self, folder: &Folder, file: &str) -> Result<Option<Value>> {
        let name = file.rsplit('/').next().unwrap_or(file);
        let read = folder
            .read(name, MOST_BYTES - 1)
            .map_err(|error| self.failed(file, &error))?;
        let parse = |text: Vec<u8>| parse_bundle_text(&text).map_err(|it| bad_file(file, &it));
        read.map(parse).transpose()
    }

    pub(super) fn manifest(&self) -> Result<Option<Value>> {
        self.json(&self.root, MANIFEST)
    }

    /// Returns how many it removed.
    pub(super) fn remove(
        &self,
        folder: &str,
        names: impl IntoIterator<Item = String>,
    ) -> Result<usize> {
        let names = Vec::from_iter(names);
        let opened = (!names.is_empty()).then(|| self.folder(folder));
        if let Some(opened) = opened.transpose()?.flatten() {
            for name in &names {
                let failed = |error| self.failed(&format!("{folder}/{name}"), &error);
                opened.remove(name).map_err(failed)?;
            }
        }
        Ok(names.len())
    }
}
