//! `semula run --recordings`: the database is in memory, and a bundle directory is what lasts.

use std::io::{self, ErrorKind};
use std::path::Path;
use std::sync::Mutex;

use super::directory::{Contents, Directory, MOST_BYTES, file_name};
use super::folder::Durability;
use super::format::{Bundle, Kind, MANIFEST, entry_json, manifest_json};
use super::portable;
use super::text::render;
use crate::call::Id;
use crate::policy::action;
use crate::secret::log::log;
use crate::service::eval::operator;
use crate::service::{Code, Problem, Result, Service, Settings, costly, lock};
use crate::store::{Entry, ProjectId};

/// A directory that this run records to.
pub struct Recordings {
    directory: Directory,
    /// How much of [`MOST_BYTES`] is used: a run must not write what the next one would refuse to read.
    bytes: Mutex<u64>,
}

/// What a directory held when the run began.
pub struct Loaded {
    pub project: ProjectId,
    bundle: Bundle,
    notices: Vec<String>,
}

impl Loaded {
    /// For replay: no lock, no writing.
    pub fn read(path: &Path, project: Option<&ProjectId>) -> Result<Self> {
        Self::new(Directory::open(path)?.read_existing()?, project)
    }

    fn new(Contents { bundle, notices, .. }: Contents, project: Option<&ProjectId>) -> Result<Self> {
        let bundle = Bundle::read(bundle)?;
        Ok(Self { project: project.unwrap_or(&bundle.manifest.id).clone(), bundle, notices })
    }
}

impl Recordings {
    /// Starts a bundle where there is none. One that exists keeps its `semula.json` as it is.
    pub fn open(path: &Path, project: Option<&ProjectId>) -> Result<(Self, Loaded)> {
        let directory = Directory::open_to_write(path)?;
        let contents = match directory.read()? {
            Some(contents) => contents,
            None => {
                let id = project.cloned().unwrap_or_default();
                let manifest = render(manifest_json(&id, id.as_str(), portable::exported(&Settings::default())));
                let written = directory.root.replace(MANIFEST, &manifest, Durability::Synced);
                written.map_err(|error| directory.failed(MANIFEST, &error))?;
                directory.read_existing()?
            }
        };
        // Found out now, not after the first answer has been paid for.
        let writable = directory.folder(Kind::Entries)?.as_ref().unwrap_or(&directory.root).check_writable();
        writable.map_err(|error| directory.failed(Kind::Entries.name(), &error))?;
        Ok((Self { directory, bytes: Mutex::new(contents.bytes) }, Loaded::new(contents, project)?))
    }

    fn write(&self, id: Id, text: &str) -> io::Result<()> {
        let mut bytes = lock(&self.bytes);
        // Opened each time: git removes a folder when it removes the last file in it.
        let (folder, name) = (self.directory.root.make_folder(Kind::Entries.name())?, file_name(id));
        let afterwards = bytes.saturating_sub(folder.size_of(&name)) + text.len() as u64;
        if afterwards > MOST_BYTES {
            return Err(ErrorKind::FileTooLarge.into());
        }
        folder.replace(&name, text, Durability::Synced)?;
        *bytes = afterwards;
        Ok(())
    }
}

impl Service {
    /// Returns what the user should be told.
    pub async fn load_recordings(&self, Loaded { project, bundle, mut notices }: Loaded) -> Result<Vec<String>> {
        let who = operator();
        let permit = self.permit::<action::Import>(&who)?;
        notices.extend(self.import_bundle(&permit, bundle, Some(project), false).await?.notices);
        Ok(notices)
    }

    /// Before the entry's transaction commits, so that an answer is on disk before the app sees it.
    pub(in crate::service) async fn write_to_recordings(&self, entry: &Entry) -> Result<()> {
        let Some(recordings) = self.eval_in(&entry.project).and_then(|eval| eval.recordings.as_ref()) else {
            return Ok(());
        };
        let writing = || recordings.write(entry.recording.id, &render(entry_json(entry, &entry.request)));
        costly(writing).await?.map_err(|error| {
            log!(ERROR, "cannot write to the recordings directory", cause = error.kind());
            // The worker keeps an answer through an outage, which a full disk is; other faults will not pass.
            let is_full = matches!(error.kind(), ErrorKind::StorageFull | ErrorKind::QuotaExceeded);
            let code = if is_full { Code::STORAGE_UNAVAILABLE } else { Code::RECORDINGS_UNAVAILABLE };
            Problem::new(code, format!("semula cannot write to the recordings directory: {}.", error.kind()))
        })
    }
}
