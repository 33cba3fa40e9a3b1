//! Reading a directory's files into a bundle.

use serde_json::Value;

use super::directory::{Directory, MOST_BYTES, bad_file, id_in, id_in_name};
use super::format::{Kind, MANIFEST};
use super::gather::{Bundle, Gatherer};
use super::shared::{self, SHARED};
use crate::call::sharing::Digest;
use crate::call::{Id, quoted};
use crate::wire::{Code, Problem, Result};

const ID_LENGTH: usize = 26;

pub struct Contents {
    pub bundle: Bundle,
    pub notices: Vec<String>,
}

impl Directory {
    /// None where no bundle has been started.
    pub fn read(&self) -> Result<Option<Contents>> {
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
        let (mut gatherer, mut notices) = (Gatherer::default(), Vec::new());
        for kind in Kind::BOTH {
            if manifest.get(kind.name()).is_some() {
                return Err(bad_file(
                    MANIFEST,
                    &format!("has `{0}`, which belong in files under {0}/.", kind.name()),
                ));
            }
            self.gather(kind, &mut gatherer, &mut notices)?;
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
        Ok(Some(Contents { bundle, notices }))
    }

    pub fn read_existing(&self) -> Result<Contents> {
        let message = || format!("{:?} holds no recordings: it has no {MANIFEST}.", self.path);
        self.read()?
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

    /// The size of its files, which a run loads only up to [`MOST_BYTES`]. Reads none of them.
    pub(super) fn bytes_for_a_run(&self) -> Result<u64> {
        let mut bytes = self.root.size_of(MANIFEST);
        for name in [Kind::Entries.name(), Kind::Aliases.name(), SHARED] {
            let Ok(Some(folder)) = self.folder(name) else {
                continue;
            };
            let is_ours = |name: &&String| {
                id_in_name(name).is_some() || shared::digest_in_name(name).is_some()
            };
            let names = folder.names().unwrap_or_default();
            let sizes = names.iter().filter(is_ours).map(|it| folder.size_of(it));
            bytes = sizes.fold(bytes, u64::saturating_add);
        }
        if bytes <= MOST_BYTES {
            return Ok(bytes);
        }
        let message = format!(
            "{:?} has {} MiB of recordings, past a run's limit of {} MiB. If its requests are long, \
             `semula recordings upgrade` stores what they repeat once. Otherwise split it.",
            self.path,
            bytes.div_ceil(1 << 20),
            MOST_BYTES >> 20
        );
        Err(Problem::new(Code::INVALID_BUNDLE, message))
    }

    fn gather(&self, kind: Kind, gatherer: &mut Gatherer, notices: &mut Vec<String>) -> Result<()> {
        let Some(folder) = self.folder(kind.name())? else {
            return Ok(());
        };
        for name in self.names(kind.name())? {
            if gatherer.has_failed() {
                break;
            }
            // What editors and operating systems leave behind.
            if name.starts_with(['.', '~', '#']) || !name.to_ascii_lowercase().ends_with(".json") {
                continue;
            }
            let file = format!("{}/{name}", kind.name());
            let is_a_copy = name.len() > ID_LENGTH + ".json".len()
                && name.get(..ID_LENGTH).and_then(Id::parse).is_some();
            let item = if is_a_copy {
                None
            } else {
                self.json(&folder, &file)?
            };
            let named = id_in_name(&name);
            let Some(item) = item.filter(|item| named.is_some() || item.get("request").is_some())
            else {
                notices.push(format!(
                    "Skipped {}, which is not named <id>.json.",
                    quoted(&file)
                ));
                continue;
            };
            misnamed(&item, named).map_or(Ok(()), |fault| Err(bad_file(&file, &fault)))?;
            gatherer.add(kind, item);
        }
        Ok(())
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
