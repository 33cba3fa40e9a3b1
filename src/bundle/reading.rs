//! Reading a directory's files into a bundle.

use serde_json::Value;

use super::directory::{Directory, bad_file, id_in_name, misnamed};
use super::folder::Folder;
use super::format::{Kind, MANIFEST};
use super::gather::{Bundle, Gatherer};
use super::listing::{Listed, Listing, Purpose};
use super::parallel::in_parallel;
use super::plain::PlainEntry;
use super::shared::{self, SHARED};
use super::unpacked::Unpacked;
use crate::call::sharing::Digest;
use crate::call::{Id, quoted};
use crate::wire::{Code, Problem, Result};

const ID_LENGTH: usize = 26;

pub struct Contents {
    pub bundle: Bundle,
    pub notices: Vec<String>,
    /// Entries that are not in `bundle`. Only a run has any.
    pub plain: Vec<PlainEntry>,
    /// The size of its files.
    pub bytes: u64,
}

enum Found {
    Item(Unpacked),
    /// What to tell the user about a file that holds none.
    Notice(String),
}

impl Directory {
    /// None where no bundle has been started.
    pub(super) fn read(&self, purpose: Purpose) -> Result<Option<Contents>> {
        let manifest = self.manifest()?;
        if manifest.is_none() && self.folder(Kind::Entries.name())?.is_none() {
            return Ok(None);
        }
        let manifest = match manifest {
            Some(manifest) if manifest.is_object() => manifest,
            Some(_) => return Err(bad_file(MANIFEST, "must hold a JSON object.")),
            None => {
                return Err(bad_file(
                    MANIFEST,
                    "is missing, and it says how the entries are matched. Restore it.",
                ));
            }
        };
        if let Some(kind) = (Kind::BOTH.iter()).find(|it| manifest.get(it.name()).is_some()) {
            return Err(bad_file(
                MANIFEST,
                &format!("has `{0}`, which belong in files under {0}/.", kind.name()),
            ));
        }
        let Listing {
            files,
            plain,
            bytes,
        } = self.list(purpose)?;
        let (mut gatherer, mut notices) = (Gatherer::default(), Vec::new());
        for (kind, files) in Kind::BOTH.into_iter().zip(files) {
            self.gather(kind, files, &mut gatherer, &mut notices)?;
        }
        // Opened only if need be: beside a `semula/1` bundle, that name is the user's.
        let mut folder = None;
        let bundle = gatherer.finish_with(manifest, |digest| {
            if folder.is_none() {
                folder = self.folder(SHARED)?;
            }
            let file = format!("{SHARED}/{}", shared::file_name(digest));
            (folder.as_ref()).map_or(Ok(None), |folder| self.json(folder, &file))
        })?;
        let unused = self.unused_parts(|it| bundle.parts.contains(&it)).len();
        notices.extend((unused > 0).then(|| {
            format!(
                "Files under {SHARED}/ that no recording uses any more: {unused}. They still hold \
                 the text of its prompts. `semula recordings prune DIR --shared` deletes them."
            )
        }));
        Ok(Some(Contents {
            bundle,
            notices,
            plain,
            bytes,
        }))
    }

    pub fn read_existing(&self) -> Result<Contents> {
        self.read_existing_for(Purpose::Other)
    }

    pub(super) fn read_existing_for(&self, purpose: Purpose) -> Result<Contents> {
        let message = || format!("{:?} holds no recordings: it has no {MANIFEST}.", self.path);
        self.read(purpose)?
            .ok_or_else(|| Problem::new(Code::NOT_FOUND, message()))
    }

    /// The names of their files. Ours is one that holds a list with the hash in its name.
    pub(super) fn unused_parts(&self, is_used: impl Fn(Digest) -> bool) -> Vec<String> {
        let Ok(Some(folder)) = self.folder(SHARED) else {
            return Vec::new();
        };
        let is_unused = |name: &String| {
            let digest = shared::digest_in_name(name).filter(|it| !is_used(*it));
            let part = digest.and_then(|_| self.json(&folder, name).ok()?);
            let part = part.filter(Value::is_array).map(shared::canonical);
            part.is_some_and(|part| Some(Digest::of(&part)) == digest)
        };
        let names = folder.names().unwrap_or_default();
        names.into_iter().filter(is_unused).collect()
    }

    fn gather(
        &self,
        kind: Kind,
        files: Vec<Listed>,
        gatherer: &mut Gatherer,
        notices: &mut Vec<String>,
    ) -> Result<()> {
        let Some(folder) = self.folder(kind.name())? else {
            return Ok(());
        };
        let directory = self.clone();
        let read = move |file: Listed| directory.found_in(&folder, kind, &file.name);
        let mut batches = in_parallel(files, |file| file.bytes, read);
        while !gatherer.has_failed()
            && let Some(batch) = batches.next()
        {
            for found in batch? {
                match found {
                    Found::Item(item) => gatherer.add(kind, item),
                    Found::Notice(notice) => notices.push(notice),
                }
            }
        }
        Ok(())
    }

    fn found_in(&self, folder: &Folder, kind: Kind, name: &str) -> Result<Found> {
        let file = format!("{}/{name}", kind.name());
        let is_a_copy = name.len() > ID_LENGTH + ".json".len()
            && name.get(..ID_LENGTH).and_then(Id::parse).is_some();
        let item = if is_a_copy {
            None
        } else {
            self.json(folder, &file)?
        };
        let named = id_in_name(name);
        let Some(item) = item.filter(|item| named.is_some() || item.get("request").is_some())
        else {
            let notice = format!("Skipped {}, which is not named <id>.json.", quoted(&file));
            return Ok(Found::Notice(notice));
        };
        match misnamed(&item, named) {
            Some(fault) => Err(bad_file(&file, &fault)),
            None => Ok(Found::Item(item.into())),
        }
    }
}
