//! `semula run --recordings`: the database is in memory, and a bundle directory is what lasts.

use std::borrow::Cow;
use std::io::{self, ErrorKind};
use std::path::Path;

use serde_json::Value;

use super::directory::{Contents, Directory, MOST_BYTES, file_name};
use super::folder::Durability;
use super::format::{Bundle, Kind, MANIFEST, Manifest, entry_json, manifest_json};
use super::text::render;
use super::{Label, portable};
use crate::call::{Id, Time};
use crate::model::{Entry, ProjectId, Settings};
use crate::wire::Result;

/// A directory that this run records to.
pub struct Recordings {
    directory: Directory,
    /// How much of [`MOST_BYTES`] is used: a run must not write what the next one would refuse to
    /// read.
    bytes: u64,
    /// An entry did not fit.
    is_full: bool,
    label: Label,
    settings: Settings,
}

/// What a directory held when the run began.
pub struct Loaded {
    pub project: ProjectId,
    pub bundle: Bundle,
    pub notices: Vec<String>,
}

impl Loaded {
    /// For replay: no lock, no writing.
    pub fn read(path: &Path, project: Option<&ProjectId>) -> Result<Self> {
        Self::new(Directory::open(path)?.read_existing()?, project)
    }

    fn new(
        Contents {
            bundle,
            mut notices,
            ..
        }: Contents,
        project: Option<&ProjectId>,
    ) -> Result<Self> {
        let bundle = Bundle::read(bundle)?;
        let own = &bundle.manifest.id;
        notices.extend(project.filter(|asked| *asked != own).map(|asked| {
            format!(
                "The directory holds the recordings of project '{own}', and this run uses them as \
                 those of '{asked}'. To keep the two apart, give '{asked}' a directory of its own."
            )
        }));
        Ok(Self {
            project: project.unwrap_or(&bundle.manifest.id).clone(),
            bundle,
            notices,
        })
    }
}

impl Recordings {
    /// Starts a bundle where there is none. One that exists keeps its `semula.json` until it needs
    /// a new label.
    pub fn open(path: &Path, project: Option<&ProjectId>) -> Result<(Self, Loaded)> {
        let directory = Directory::open_to_write(path)?;
        let contents = match directory.read()? {
            Some(contents) => contents,
            None => {
                let id = project.cloned().unwrap_or_default();
                let settings = portable::exported(&Settings::default().with_all_params());
                let manifest = render(manifest_json(Label::Two, &id, id.as_str(), settings));
                let written = directory
                    .root
                    .replace(MANIFEST, &manifest, Durability::Synced);
                written.map_err(|error| directory.failed(MANIFEST, &error))?;
                directory.read_existing()?
            }
        };
        // Found out now, not after the first answer has been paid for.
        let writable = directory
            .folder(Kind::Entries)?
            .as_ref()
            .unwrap_or(&directory.root)
            .check_writable();
        writable.map_err(|error| directory.failed(Kind::Entries.name(), &error))?;
        let (bytes, loaded) = (contents.bytes, Loaded::new(contents, project)?);
        let Manifest {
            label, settings, ..
        } = &loaded.bundle.manifest;
        let settings = portable::read(*label, settings.clone(), &mut Vec::new())?;
        Ok((
            Self {
                directory,
                bytes,
                is_full: false,
                label: *label,
                settings,
            },
            loaded,
        ))
    }

    pub fn has_room(&self, more_bytes: u64) -> bool {
        more_bytes == 0 || (!self.is_full && self.bytes + more_bytes <= MOST_BYTES)
    }

    /// Raises the bundle's label if the entry needs that, and then returns what to tell the user.
    pub fn make_fit_for(&mut self, entry: &Entry) -> io::Result<Option<String>> {
        let needed =
            || Label::for_settings(&self.settings).max(Label::for_entry(entry, &self.settings));
        if self.label == Label::Two || needed() == Label::One {
            return Ok(None);
        }
        self.relabel()?;
        self.label = Label::Two;
        Ok(Some(format!(
            "Entry {} needs more than semula/1 can hold, so {MANIFEST} now says semula/2, which \
             semula 0.1 cannot read.",
            entry.recording.id
        )))
    }

    /// `oldest_stale` is the time of the oldest answer that `--rerecord` has still to replace.
    /// `semula/1` has no time for each answer, so there the entry keeps that one, and
    /// `--rerecord-before` comes back to it.
    pub fn store(&mut self, entry: &Entry, oldest_stale: Option<Time>) -> io::Result<()> {
        let mut entry = Cow::Borrowed(entry);
        if let (Label::One, Some(oldest)) = (self.label, oldest_stale) {
            entry.to_mut().recording.updated_at = oldest;
        }
        self.write(
            entry.recording.id,
            &render(entry_json(self.label, &entry, &entry.request)),
        )
    }

    /// Only the label changes, unless it was the label that gave the bundle the Python semula's
    /// matching.
    fn relabel(&self) -> io::Result<()> {
        let mut manifest = self
            .directory
            .manifest()
            .ok()
            .flatten()
            .ok_or(ErrorKind::InvalidData)?;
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
        self.directory
            .root
            .replace(MANIFEST, &render(manifest), Durability::Synced)
    }

    fn write(&mut self, id: Id, text: &str) -> io::Result<()> {
        // Opened each time: git removes a folder when it removes the last file in it.
        let (folder, name) = (
            self.directory.root.make_folder(Kind::Entries.name())?,
            file_name(id),
        );
        let afterwards = self.bytes.saturating_sub(folder.size_of(&name)) + text.len() as u64;
        if afterwards > MOST_BYTES {
            self.is_full = true;
            return Err(ErrorKind::FileTooLarge.into());
        }
        folder.replace(&name, text, Durability::Synced)?;
        self.bytes = afterwards;
        Ok(())
    }
}
