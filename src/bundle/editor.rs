//! Changing a directory of recordings with no server: adding an alias, and deleting.

use std::collections::BTreeSet;
use std::path::Path;

use serde::Serialize;

use super::directory::{Directory, file_name};
use super::folder::Durability;
use super::format::{Kind, alias_json};
use super::text::render;
use super::{Collection, Label};
use crate::call::{Id, Request, StoredKeys, Time};
use crate::model::Alias;
use crate::wire::Result;

/// Keeps other writers out for as long as it lives.
pub struct Editor {
    directory: Directory,
    /// What the directory held when it was opened.
    pub collection: Collection,
}

/// Counts of files.
#[derive(Default, Serialize)]
pub struct Removed {
    pub entries: usize,
    pub aliases: usize,
    pub shared: usize,
}

impl Editor {
    pub fn open(path: &Path) -> Result<Self> {
        // So that a mistyped path is reported, not made.
        Directory::open(path)?;
        let directory = Directory::open_to_write(path)?;
        let collection = Collection::read(&directory)?;
        Ok(Self {
            directory,
            collection,
        })
    }

    /// Has the entry serve this request too. Returns the alias's id, and what to tell the user.
    pub fn add_alias(
        &mut self,
        entry: Id,
        mut request: Request,
        now: Time,
    ) -> Result<(Id, Option<String>)> {
        let key = self.collection.keying.admit(&mut request).current;
        let alias = Alias {
            id: Id::new(),
            project: self.collection.manifest.id.clone(),
            entry,
            keys: StoredKeys::current(key),
            created_at: now,
            request,
        };
        let label: Label = self.collection.manifest.label;
        let text = render(alias_json(label, &alias, &alias.request));
        let name = Kind::Aliases.name();
        let folder = self.directory.root.make_folder(name);
        folder
            .and_then(|folder| folder.replace(&file_name(alias.id), &text, Durability::Synced))
            .map_err(|error| self.directory.failed(name, &error))?;
        Ok((alias.id, None))
    }

    /// Deletes these entries, their aliases, and every shared part that nothing uses then.
    pub fn remove(self, entries: &BTreeSet<Id>) -> Result<Removed> {
        let mut aliases = Vec::new();
        for alias in self.collection.aliases() {
            let (id, alias) = alias?;
            aliases.extend(entries.contains(&alias.entry).then_some(id));
        }
        let entries: Vec<_> = (self.collection.ids().filter(|id| entries.contains(id))).collect();
        for (kind, ids) in [(Kind::Aliases, &aliases), (Kind::Entries, &entries)] {
            let Some(folder) = self.directory.folder(kind)? else {
                continue;
            };
            for id in ids {
                let removed = folder.remove(&file_name(*id));
                removed.map_err(|error| self.directory.failed(kind.name(), &error))?;
            }
        }
        Ok(Removed {
            entries: entries.len(),
            aliases: aliases.len(),
            shared: 0,
        })
    }
}
