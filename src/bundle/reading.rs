//! Reading a directory's files into a bundle.

use serde_json::Value;

use super::directory::{Directory, bad_file, id_in, id_in_name};
use super::folder::Folder;
use super::format::{Kind, MANIFEST};
use super::gather::{Bundle, Gatherer};
use super::parallel::in_parallel;
use super::shared::{self, SHARED};
use super::unpacked::Unpacked;
use crate::call::sharing::Digest;
use crate::call::{Id, quoted};
use crate::wire::{Code, Problem, Result};

const ID_LENGTH: usize = 26;

pub struct Contents {
    pub bundle: Bundle,
    pub notices: Vec<String>,
    /// The size of its files.
    pub bytes: u64,
}

/// A file that may hold an entry or an alias.
struct Listed {
    name: String,
    bytes: u64,
}

enum Found {
    Item(Unpacked),
    /// What to tell the user about a file that holds none.
    Notice(String),
}

impl Directory {
    /// None where no bundle has been started. One over `most_bytes` is refused unread.
    pub fn read_up_to(&self, most_bytes: u64) -> Result<Option<Contents>> {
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
        let listed = [self.list(Kind::Entries)?, self.list(Kind::Aliases)?];
        let bytes = self.size_within(most_bytes, listed.iter().flatten())?;
        let (mut gatherer, mut notices) = (Gatherer::default(), Vec::new());
        for (kind, files) in Kind::BOTH.into_iter().zip(listed) {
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
            bytes,
        }))
    }

    pub fn read_existing(&self) -> Result<Contents> {
        self.read_existing_up_to(u64::MAX)
    }

    pub(super) fn read_existing_up_to(&self, most_bytes: u64) -> Result<Contents> {
        let message = || format!("{:?} holds no recordings: it has no {MANIFEST}.", self.path);
        self.read_up_to(most_bytes)?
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

    fn list(&self, kind: Kind) -> Result<Vec<Listed>> {
        let Some(folder) = self.folder(kind.name())? else {
            return Ok(Vec::new());
        };
        // Not what editors and operating systems leave behind.
        let is_json = |name: &String| {
            !name.starts_with(['.', '~', '#']) && name.to_ascii_lowercase().ends_with(".json")
        };
        let names = self.names(kind.name())?.into_iter().filter(is_json);
        let listed = |name: String| Listed {
            bytes: folder.size_of(&name),
            name,
        };
        Ok(names.map(listed).collect())
    }

    /// Of the manifest, the shared parts, and those of `listed` that are named as ours.
    fn size_within<'a>(&self, most: u64, listed: impl Iterator<Item = &'a Listed>) -> Result<u64> {
        let ours = listed.filter(|it| id_in_name(&it.name).is_some());
        let sizes = ours.map(|it| it.bytes);
        let mut bytes = sizes.fold(self.root.size_of(MANIFEST), u64::saturating_add);
        if let Ok(Some(folder)) = self.folder(SHARED) {
            let names = folder.names().unwrap_or_default().into_iter();
            let ours = names.filter(|name| shared::digest_in_name(name).is_some());
            bytes = (ours.map(|name| folder.size_of(&name))).fold(bytes, u64::saturating_add);
        }
        if bytes <= most {
            return Ok(bytes);
        }
        let message = format!(
            "{:?} has {} MiB of recordings, past a run's limit of {} MiB. If its requests are long, \
             `semula recordings upgrade` stores what they repeat once. Otherwise split it.",
            self.path,
            bytes.div_ceil(1 << 20),
            most >> 20
        );
        Err(Problem::new(Code::INVALID_BUNDLE, message))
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
        let mut batches = in_parallel(files, |file| file.bytes, read)?;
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

fn misnamed(item: &Value, named: Option<Id>) -> Option<String> {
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
