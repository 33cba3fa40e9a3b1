//! `semula run --recordings`: the database is in memory, and a bundle directory is what lasts.

use std::borrow::Cow;
use std::io::{self, ErrorKind};
use std::path::Path;

use super::directory::{Directory, MOST_BYTES, file_name};
use super::folder::Durability;
use super::format::{Kind, MANIFEST, entry_json, manifest_json};
use super::gather::{Bundle, MOST_WHOLE_BYTES};
use super::listing::Purpose;
use super::plain::PlainEntry;
use super::reading::Contents;
use super::text::render;
use super::writer::Writer;
use super::{Label, portable};
use crate::call::sharing::LONG_REQUEST;
use crate::call::{Id, Time};
use crate::model::{Entry, ProjectId, Settings};
use crate::wire::Result;

const COULD_SHARE: &str = "This directory is semula/1, which holds every long request whole. \
    `semula recordings upgrade` stores what they repeat once, in a form that semula 0.1 cannot read.";

/// A directory that this run records to.
pub struct Recordings {
    writer: Writer,
    /// How much of [`MOST_BYTES`] and of [`MOST_WHOLE_BYTES`] is used: a run must not write what
    /// the next one would refuse to read.
    bytes: u64,
    whole_bytes: u64,
    /// An entry did not fit.
    is_full: bool,
    has_told_of_sharing: bool,
}

/// What a directory held when the run began.
pub struct Loaded {
    pub project: ProjectId,
    pub bundle: Bundle,
    /// Its other entries.
    pub plain: Vec<PlainEntry>,
    pub notices: Vec<String>,
}

impl Loaded {
    /// For replay: no lock, no writing.
    pub fn read(path: &Path, project: Option<&ProjectId>) -> Result<Self> {
        let contents = Directory::open(path)?.read_existing_for(Purpose::Run)?;
        Ok(Self::new(contents, project))
    }

    fn new(contents: Contents, project: Option<&ProjectId>) -> Self {
        let Contents {
            bundle,
            plain,
            mut notices,
            ..
        } = contents;
        let own = &bundle.manifest.id;
        notices.extend(project.filter(|asked| *asked != own).map(|asked| {
            format!(
                "The directory holds the recordings of project '{own}', and this run uses them as \
                 those of '{asked}'. To keep the two apart, give '{asked}' a directory of its own."
            )
        }));
        Self {
            project: project.unwrap_or(&bundle.manifest.id).clone(),
            bundle,
            plain,
            notices,
        }
    }
}

impl Recordings {
    /// Starts a bundle where there is none. One that exists keeps its `semula.json` until it needs
    /// a new label.
    pub fn open(path: &Path, project: Option<&ProjectId>) -> Result<(Self, Loaded)> {
        let directory = Directory::open_to_write(path)?;
        let contents = match directory.read(Purpose::Run)? {
            Some(contents) => contents,
            None => {
                let id = project.cloned().unwrap_or_default();
                let settings = portable::exported(&Settings::default().with_all_params());
                let manifest = render(manifest_json(Label::Two, &id, id.as_str(), settings));
                let written = directory
                    .root
                    .replace(MANIFEST, &manifest, Durability::Synced);
                written.map_err(|error| directory.failed(MANIFEST, &error))?;
                directory.read_existing_for(Purpose::Run)?
            }
        };
        // Found out now, not after the first answer has been paid for.
        let writable = directory
            .folder(Kind::Entries.name())?
            .as_ref()
            .unwrap_or(&directory.root)
            .check_writable();
        writable.map_err(|error| directory.failed(Kind::Entries.name(), &error))?;
        let plain_bytes: u64 = contents.plain.iter().map(PlainEntry::bytes).sum();
        let recordings = Self {
            writer: Writer::new(directory, &contents.bundle)?,
            bytes: contents.bytes,
            whole_bytes: contents.bundle.whole_bytes + plain_bytes,
            is_full: false,
            has_told_of_sharing: false,
        };
        Ok((recordings, Loaded::new(contents, project)))
    }

    /// `more_bytes` counts a request whole, though most of a long one may be here already.
    pub fn has_room(&self, more_bytes: u64) -> bool {
        let may_share = self.writer.label == Label::Two && more_bytes >= LONG_REQUEST as u64;
        let certain_bytes = if may_share { 1 } else { more_bytes };
        more_bytes == 0
            || (!self.is_full
                && self.bytes + certain_bytes <= MOST_BYTES
                && self.whole_bytes + more_bytes <= MOST_WHOLE_BYTES)
    }

    /// Raises the bundle's label if the entry needs that, and then returns what to tell the user.
    pub fn make_fit_for(&mut self, entry: &Entry) -> io::Result<Option<String>> {
        let what = format_args!("Entry {}", entry.recording.id);
        (self.writer).make_fit_for(what, |settings| Label::for_entry(entry, settings))
    }

    pub fn remove_alias(&self, alias: Id) -> io::Result<()> {
        let folder = self.writer.directory.root.folder(Kind::Aliases.name())?;
        match folder.map(|folder| folder.remove(&file_name(alias))) {
            Some(Err(error)) if error.kind() != ErrorKind::NotFound => Err(error),
            _ => Ok(()),
        }
    }

    /// `oldest_stale` is the time of the oldest answer that `--rerecord` has still to replace.
    /// `semula/1` has no time for each answer, so there the entry keeps that one, and
    /// `--rerecord-before` comes back to it. Returns what to tell the user.
    pub fn store(
        &mut self,
        entry: &Entry,
        oldest_stale: Option<Time>,
    ) -> io::Result<Option<String>> {
        let (label, mut entry) = (self.writer.label, Cow::Borrowed(entry));
        if let (Label::One, Some(oldest)) = (label, oldest_stale) {
            entry.to_mut().recording.updated_at = oldest;
        }
        let request_bytes = serde_json::to_string(&*entry.request)?.len() as u64;
        let item = entry_json(label, &entry, &entry.request);
        let files = (self.writer).files_for(Kind::Entries, entry.recording.id, item)?;
        let replaced = self.writer.bytes_replaced_by(&files);
        let bytes = self.bytes.saturating_sub(replaced) + files.bytes();
        let whole_bytes = self.whole_bytes + if replaced == 0 { request_bytes } else { 0 };
        if bytes > MOST_BYTES || whole_bytes > MOST_WHOLE_BYTES {
            self.is_full = true;
            return Err(ErrorKind::FileTooLarge.into());
        }
        self.writer.write(&files)?;
        (self.bytes, self.whole_bytes) = (bytes, whole_bytes);
        let could_share = label == Label::One && request_bytes >= LONG_REQUEST as u64;
        let is_news = could_share && !std::mem::replace(&mut self.has_told_of_sharing, true);
        Ok(is_news.then(|| COULD_SHARE.into()))
    }
}
