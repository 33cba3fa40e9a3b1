//! Changing a directory of recordings with no server: adding an alias, deleting, and upgrading.

use std::collections::{BTreeSet, HashSet};
use std::path::Path;

use serde::Serialize;

use super::directory::{Directory, file_name};
use super::format::{Kind, MANIFEST, alias_json};
use super::shared::SHARED;
use super::writer::Writer;
use super::{Collection, Label};
use crate::call::sharing::LONG_REQUEST;
use crate::call::{Id, Request, StoredKeys, Time};
use crate::model::Alias;
use crate::wire::Result;

/// Keeps other writers out for as long as it lives.
pub struct Editor {
    writer: Writer,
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

#[derive(Serialize)]
pub struct Upgraded {
    /// False if it was `semula/2` already.
    pub relabelled: bool,
    /// Entries and aliases that now refer to shared parts, and the files that were made for those.
    pub rewritten: usize,
    pub shared: usize,
    /// Of the files that were rewritten, and of all that took their place.
    pub bytes_before: u64,
    pub bytes_after: u64,
}

impl Editor {
    pub fn open(path: &Path) -> Result<Self> {
        // So that a mistyped path is reported, not made.
        Directory::open(path)?;
        let directory = Directory::open_to_write(path)?;
        let contents = directory.read_existing()?;
        Ok(Self {
            writer: Writer::new(directory, &contents.bundle)?,
            collection: Collection::of(contents)?,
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
        let (id, writer) = (alias.id, &mut self.writer);
        let mut write = || {
            let needs = |_: &_| Label::for_alias(&alias);
            let notice = writer.make_fit_for(format_args!("Alias {id}"), needs)?;
            let item = alias_json(writer.label, &alias, &alias.request);
            let files = writer.files_for(Kind::Aliases, id, item)?;
            writer.write(&files).map(|()| (id, notice))
        };
        write().map_err(|error| self.writer.directory.failed(Kind::Aliases.name(), &error))
    }

    /// Deletes these entries, their aliases, and every shared part that nothing uses then.
    pub fn remove(self, entries: &BTreeSet<Id>) -> Result<Removed> {
        let (collection, directory) = (&self.collection, &self.writer.directory);
        let mut aliases = BTreeSet::new();
        for alias in collection.aliases() {
            let (id, alias) = alias?;
            aliases.extend(entries.contains(&alias.entry).then_some(id));
        }
        let mut used = HashSet::new();
        for item in collection.items().filter(|item| item.has_references) {
            let goes = match item.place.kind {
                Kind::Entries => entries.contains(&item.place.id),
                Kind::Aliases => aliases.contains(&item.place.id),
            };
            if !goes {
                item.request.visit(&mut |part| used.insert(part.digest));
            }
        }
        let entries = collection.ids().filter(|id| entries.contains(id));
        let parts = directory.unused_parts(|it| used.contains(&it) || self.writer.has_needed(it));
        // In this order, an interruption leaves no file without one that it needs.
        Ok(Removed {
            aliases: directory.remove(Kind::Aliases.name(), aliases.into_iter().map(file_name))?,
            entries: directory.remove(Kind::Entries.name(), entries.map(file_name))?,
            shared: directory.remove(SHARED, parts)?,
        })
    }

    /// Makes it `semula/2`, and has its long requests share. It loads after every step, so an
    /// upgrade that was interrupted can be run again.
    pub fn upgrade(self) -> Result<Upgraded> {
        let Self {
            mut writer,
            collection,
        } = self;
        collection.entries().try_for_each(|it| it.map(drop))?;
        collection.aliases().try_for_each(|it| it.map(drop))?;
        let mut upgraded = Upgraded {
            relabelled: writer.label == Label::One,
            rewritten: 0,
            shared: 0,
            bytes_before: 0,
            bytes_after: 0,
        };
        if upgraded.relabelled {
            let raised = writer.raise_label();
            raised.map_err(|error| writer.directory.failed(MANIFEST, &error))?;
        }
        let long = collection
            .items()
            .filter(|item| !item.has_references && item.request_bytes() >= LONG_REQUEST as u64);
        for item in long {
            let mut rewrite = || {
                let files = writer.files_for(item.place.kind, item.place.id, item.as_given())?;
                if files.shares() {
                    upgraded.rewritten += 1;
                    upgraded.shared += files.new_parts();
                    upgraded.bytes_before += writer.bytes_replaced_by(&files);
                    upgraded.bytes_after += files.bytes();
                    writer.write(&files)?;
                }
                Ok(())
            };
            rewrite().map_err(|error| writer.directory.failed(&item.place.file(), &error))?;
        }
        Ok(upgraded)
    }
}
