//! A directory of recordings for the commands that need no server. Entries are judged and handed
//! out one at a time, since all of their requests together may not fit in memory.

use std::collections::BTreeMap;
use std::path::Path;

use super::directory::Directory;
use super::format::{BundledAlias, BundledEntry, Manifest};
use super::gather::Bundle;
use super::item::Item;
use super::portable;
use super::reading::Contents;
use crate::call::{Id, Keying};
use crate::model::Settings;
use crate::wire::{Problem, Result};

pub struct Collection {
    pub manifest: Manifest,
    pub settings: Settings,
    /// How the bundle's own settings redact and match.
    pub keying: Keying,
    /// What the user should be told about its files.
    pub notices: Vec<String>,
    entries: BTreeMap<Id, Item>,
    aliases: Vec<Item>,
}

impl Collection {
    /// Takes no lock and writes nothing.
    pub fn open(path: &Path) -> Result<Self> {
        Self::of(Directory::open(path)?.read_existing()?)
    }

    pub(super) fn of(contents: Contents) -> Result<Self> {
        let mut notices = contents.notices;
        let Bundle {
            manifest,
            entries,
            aliases,
            ..
        } = contents.bundle;
        let settings = portable::read(manifest.label, manifest.settings.clone(), &mut notices)?;
        Ok(Self {
            keying: settings.compile().map_err(Problem::invalid_settings)?,
            entries: entries.into_iter().map(|it| (it.place.id, it)).collect(),
            manifest,
            settings,
            notices,
            aliases,
        })
    }

    /// In order.
    pub fn ids(&self) -> impl ExactSizeIterator<Item = Id> {
        self.entries.keys().copied()
    }

    /// Its request is redacted, as a run would load it.
    pub fn entry(&self, id: Id) -> Result<Option<BundledEntry>> {
        self.entries.get(&id).map(|it| self.judge(it)).transpose()
    }

    /// In the order of their ids.
    pub fn entries(&self) -> impl Iterator<Item = Result<(Id, BundledEntry)>> {
        (self.entries.iter()).map(|(id, item)| Ok((*id, self.judge(item)?)))
    }

    pub fn aliases(&self) -> impl Iterator<Item = Result<(Id, BundledAlias)>> {
        (self.aliases.iter()).map(|item| Ok((item.place.id, item.alias(&self.keying)?)))
    }

    pub(super) fn items(&self) -> impl Iterator<Item = &Item> {
        self.entries.values().chain(&self.aliases)
    }

    fn judge(&self, item: &Item) -> Result<BundledEntry> {
        item.entry(&self.keying, self.settings.legacy_match)
    }
}
