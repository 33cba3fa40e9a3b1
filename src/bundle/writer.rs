//! Writing one entry or alias into a directory whose files are the only copy.

use std::collections::HashSet;
use std::io::{self, ErrorKind};

use serde_json::Value;

use super::directory::{Directory, file_name};
use super::folder::{Durability, Folder};
use super::format::{Kind, MANIFEST};
use super::gather::Bundle;
use super::shared::{self, SHARED};
use super::text::render;
use super::{Label, portable};
use crate::call::Id;
use crate::call::sharing::Digest;
use crate::model::Settings;
use crate::wire::Result;

pub struct Writer {
    pub directory: Directory,
    pub label: Label,
    pub settings: Settings,
    /// The files of these parts are known to be right. Any other may have been altered, and is
    /// written again.
    read: HashSet<Digest>,
    /// Those that an entry or an alias has needed since.
    needed: HashSet<Digest>,
}

/// The files that an entry or an alias needs.
pub struct Files {
    needed: HashSet<Digest>,
    /// Those of them that are not there yet.
    parts: Vec<(Digest, String)>,
    kind: Kind,
    name: String,
    text: String,
}

impl Files {
    pub fn bytes(&self) -> u64 {
        let parts = self.parts.iter().map(|(_, text)| text.len());
        (parts.sum::<usize>() + self.text.len()) as u64
    }

    pub fn shares(&self) -> bool {
        !self.needed.is_empty()
    }

    pub fn new_parts(&self) -> usize {
        self.parts.len()
    }
}

impl Writer {
    /// `bundle` is what the directory holds.
    pub fn new(directory: Directory, bundle: &Bundle) -> Result<Self> {
        let (label, settings) = (bundle.manifest.label, bundle.manifest.settings.clone());
        Ok(Self {
            directory,
            label,
            settings: portable::read(label, settings, &mut Vec::new())?,
            read: bundle.parts.clone(),
            needed: HashSet::new(),
        })
    }

    /// Raises the label if `what` needs that, and then returns what to tell the user. Finding out
    /// what it needs is slow.
    pub fn make_fit_for(
        &mut self,
        what: std::fmt::Arguments<'_>,
        needs: impl FnOnce(&Settings) -> Label,
    ) -> io::Result<Option<String>> {
        let needed = || Label::for_settings(&self.settings).max(needs(&self.settings));
        if self.label == Label::Two || needed() == Label::One {
            return Ok(None);
        }
        self.raise_label()?;
        Ok(Some(format!(
            "{what} needs more than semula/1 can hold, so {MANIFEST} now says semula/2, which \
             semula 0.1 cannot read."
        )))
    }

    /// Only the label changes, unless it was the label that gave the bundle the Python semula's
    /// matching.
    pub fn raise_label(&mut self) -> io::Result<()> {
        let manifest = self.directory.manifest().ok().flatten();
        let mut manifest = manifest.ok_or(ErrorKind::InvalidData)?;
        *manifest.get_mut("format").ok_or(ErrorKind::InvalidData)? = Label::Two.name().into();
        let project = manifest
            .get_mut("project")
            .and_then(Value::as_object_mut)
            .ok_or(ErrorKind::InvalidData)?;
        let mut given = project
            .get("settings")
            .and_then(Value::as_object)
            .cloned()
            .unwrap_or_default();
        if portable::is_from_python(Label::One, &given) {
            given.extend(portable::exported(&self.settings));
            project.insert("settings".into(), given.into());
        }
        let root = &self.directory.root;
        root.replace(MANIFEST, &render(manifest), Durability::Synced)?;
        self.label = Label::Two;
        Ok(())
    }

    pub fn files_for(&self, kind: Kind, id: Id, mut item: Value) -> io::Result<Files> {
        let (mut parts, mut needed) = (Vec::new(), HashSet::new());
        let may_share = self.label == Label::Two;
        if let Some(split) = may_share.then(|| shared::split(&mut item)).flatten() {
            let folder = self.directory.root.folder(SHARED)?;
            // Git may have removed a file since it was read.
            let is_there = |digest| {
                let has = |it: &Folder| it.size_of(&shared::file_name(digest)) > 0;
                (self.read.contains(&digest) || self.needed.contains(&digest))
                    && folder.as_ref().is_some_and(has)
            };
            split.visit(&mut |part| {
                let is_new = needed.insert(part.digest);
                if is_new && !is_there(part.digest) {
                    parts.push((part.digest, render(shared::parsed(part.list.text()))));
                }
                is_new
            });
        }
        Ok(Files {
            needed,
            parts,
            kind,
            name: file_name(id),
            text: render(item),
        })
    }

    /// Whether something that has been written here uses the part.
    pub fn has_needed(&self, part: Digest) -> bool {
        self.needed.contains(&part)
    }

    /// The size of the file that these would replace.
    pub fn bytes_replaced_by(&self, files: &Files) -> u64 {
        let folder = self.directory.root.folder(files.kind.name());
        (folder.ok().flatten()).map_or(0, |folder| folder.size_of(&files.name))
    }

    /// The parts go first, so that no reader and no crash finds an entry without them.
    pub fn write(&mut self, files: &Files) -> io::Result<()> {
        // Opened each time: git removes a folder when it removes the last file in it.
        let root = &self.directory.root;
        for (digest, text) in &files.parts {
            let folder = root.make_folder(SHARED)?;
            folder.replace(&shared::file_name(*digest), text, Durability::Synced)?;
        }
        self.needed.extend(&files.needed);
        let folder = root.make_folder(files.kind.name())?;
        folder.replace(&files.name, &files.text, Durability::Synced)
    }
}
