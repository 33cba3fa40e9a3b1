//! Making a directory hold exactly an export, which arrives an entry at a time. New files wait
//! under other names, so nothing is touched until all of it has been looked at.

use std::collections::HashSet;

use serde::Serialize;
use serde_json::Value;

use super::Label;
use super::credentials::Credentials;
use super::directory::{Directory, bad_file, file_name, id_in, id_in_name};
use super::folder::Durability;
use super::format::{self, Kind, MANIFEST, Manifest, in_file};
use super::shared::{self, SHARED};
use super::text::render;
use crate::call::Id;
use crate::call::fields::Field;
use crate::call::sharing::LONG_REQUEST;
use crate::wire::{Code, Problem, Result};

pub struct Staging {
    directory: Directory,
    drafts: Vec<Draft>,
    /// The folder and the name of every file of the export.
    wanted: HashSet<(&'static str, String)>,
    credentials: Credentials,
    written: Written,
}

struct Draft {
    draft: String,
    folder: &'static str,
    name: String,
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
    /// Of all files, and of the requests that would share under a higher label.
    #[serde(skip)]
    pub bytes: u64,
    #[serde(skip)]
    pub long_bytes: u64,
}

/// The bundle's own folder.
const ROOT: &str = "";

impl Directory {
    /// None where no bundle has been started.
    pub fn present_manifest(&self) -> Result<Option<Manifest>> {
        self.manifest()?.map(manifest_in).transpose()
    }
}

fn manifest_in(manifest: Value) -> Result<Manifest> {
    let read = Field::root(manifest).object();
    read.and_then(|mut fields| format::manifest(&mut fields))
        .map_err(|invalid| in_file(MANIFEST, invalid.into()))
}

/// The export comes from a server, and its ids are about to become file names.
fn not_ids(kind: Kind) -> Problem {
    let message = format!(
        "The server's `{}` are not a list of objects with ULIDs as their ids.",
        kind.name()
    );
    Problem::new(Code::INVALID_BUNDLE, message)
}

impl Staging {
    pub fn new(directory: Directory) -> Self {
        Self {
            directory,
            drafts: Vec::new(),
            wanted: HashSet::new(),
            credentials: Credentials::default(),
            written: Written::default(),
        }
    }

    pub fn add(&mut self, kind: Kind, mut item: Value) -> Result<()> {
        let id = id_in(&item).ok_or_else(|| not_ids(kind))?;
        let attached = shared::take_attached(&mut item);
        let parts = shared::checked(attached, &format!("{}/{id}.json", kind.name()))?;
        if self.credentials.are_in(&item, &parts) {
            self.written.credentials.push(id);
        }
        for (digest, part) in parts {
            self.stage(SHARED, shared::file_name(digest), shared::parsed(&part))?;
        }
        match kind {
            Kind::Entries => self.written.entries += 1,
            Kind::Aliases => self.written.aliases += 1,
        }
        let request = item.get("request").map_or(0, |it| it.to_string().len());
        if request >= LONG_REQUEST {
            self.written.long_bytes += request as u64;
        }
        self.stage(kind.name(), file_name(id), item)
    }

    fn stage(&mut self, folder: &'static str, name: String, value: Value) -> Result<()> {
        let (directory, text) = (&self.directory, render(value));
        let inner = match folder {
            ROOT => None,
            name => directory.folder(name)?,
        };
        let place = inner
            .as_ref()
            .or((folder == ROOT).then_some(&directory.root));
        let present = place.and_then(|it| it.read(&name, text.len() as u64).ok().flatten());
        self.written.bytes += text.len() as u64;
        if present.is_some_and(|present| present == text.as_bytes()) {
            self.written.unchanged += 1;
        } else {
            let draft = directory.root.write_draft(&text, Durability::Cached);
            let draft = draft.map_err(|error| directory.failed(folder, &error))?;
            self.written.written += 1;
            self.drafts.push(Draft {
                draft,
                folder,
                name: name.clone(),
            });
        }
        self.wanted.insert((folder, name));
        Ok(())
    }

    /// `document` is the export, without the entries and aliases that have been added.
    pub fn finish(mut self, mut document: Value) -> Result<Written> {
        for kind in Kind::BOTH {
            let list = document
                .as_object_mut()
                .and_then(|it| it.remove(kind.name()));
            let Some(Value::Array(items)) = list else {
                return Err(not_ids(kind));
            };
            items.into_iter().try_for_each(|it| self.add(kind, it))?;
        }
        let Manifest {
            id: project, label, ..
        } = manifest_in(document.clone())?;
        if label > Label::One {
            self.written.long_bytes = 0;
        }
        let present = self.directory.present_manifest()?.map(|it| it.id);
        if let Some(other) = present.as_ref().filter(|other| **other != project) {
            let fault = format!(
                "is of project '{other}', whose recordings would be lost. Export to another \
                 directory."
            );
            return Err(bad_file(MANIFEST, &fault));
        }
        self.stage(ROOT, MANIFEST.into(), document)?;
        let stale = present.map_or(Ok(Vec::new()), |_| self.stale())?;
        // In these orders, an interruption leaves no file without one that it needs.
        for folder in [ROOT, SHARED, Kind::Entries.name(), Kind::Aliases.name()] {
            self.put_in_place(folder)?;
        }
        for (folder, names) in stale {
            self.written.removed += self.directory.remove(folder, names)? as u64;
        }
        self.drafts.clear();
        Ok(std::mem::take(&mut self.written))
    }

    fn put_in_place(&self, folder: &str) -> Result<()> {
        let (directory, root) = (&self.directory, &self.directory.root);
        let mut drafts = self
            .drafts
            .iter()
            .filter(|it| it.folder == folder)
            .peekable();
        let inner = (folder != ROOT && drafts.peek().is_some()).then(|| root.make_folder(folder));
        let inner = (inner.transpose()).map_err(|error| directory.failed(folder, &error))?;
        drafts.try_for_each(|Draft { draft, name, .. }| {
            let moved = root.move_draft(draft, inner.as_ref().unwrap_or(root), name);
            let file = || format!("{folder}/{name}");
            moved.map_err(|error| directory.failed(file().trim_start_matches('/'), &error))
        })
    }

    /// Files of ours that are no longer wanted. Ours is a regular file that holds the recording
    /// or the part which its name says.
    fn stale(&self) -> Result<Vec<(&'static str, Vec<String>)>> {
        let is_wanted = |folder, name: &String| self.wanted.contains(&(folder, name.clone()));
        let mut stale = Vec::new();
        for kind in [Kind::Aliases, Kind::Entries].map(Kind::name) {
            let Some(folder) = self.directory.folder(kind)? else {
                continue;
            };
            let is_stale = |name: &String| {
                let Some(id) = id_in_name(name).filter(|_| !is_wanted(kind, name)) else {
                    return false;
                };
                let item = self.directory.json(&folder, name).ok().flatten();
                item.is_some_and(|item| id_in(&item) == Some(id) && item.get("request").is_some())
            };
            let names = self.directory.names(kind)?.into_iter();
            stale.push((kind, names.filter(is_stale).collect()));
        }
        let is_used = |part| is_wanted(SHARED, &shared::file_name(part));
        stale.push((SHARED, self.directory.unused_parts(is_used)));
        Ok(stale)
    }
}

impl Drop for Staging {
    fn drop(&mut self) {
        for Draft { draft, .. } in &self.drafts {
            let _ = self.directory.root.remove(draft);
        }
    }
}
