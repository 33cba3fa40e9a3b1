//! Finding a directory's files and their sizes, before any of them is parsed.

use super::directory::{Directory, MOST_BYTES, id_in_name};
use super::folder::Folder;
use super::format::{Kind, MANIFEST};
use super::parallel::in_parallel;
use super::plain::PlainEntry;
use super::shared::{self, SHARED};
use crate::wire::{Code, Problem, Result};

#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    /// It loads at most [`MOST_BYTES`], and takes plain entries as they are.
    Run,
    Other,
}

pub struct Listing {
    /// What may be entries and aliases, in the order of their names.
    pub files: [Vec<Listed>; 2],
    pub plain: Vec<PlainEntry>,
    /// Of all the files that are named as ours.
    pub bytes: u64,
}

pub struct Listed {
    pub name: String,
    pub bytes: u64,
}

enum Seen {
    Plain(PlainEntry),
    Other(Listed),
}

impl Directory {
    pub(super) fn list(&self, purpose: Purpose) -> Result<Listing> {
        let (mut plain, mut files) = (Vec::new(), [Vec::new(), Vec::new()]);
        let mut bytes = self
            .bytes_of_parts()
            .saturating_add(self.root.size_of(MANIFEST));
        for (kind, files) in Kind::BOTH.into_iter().zip(&mut files) {
            let Some(folder) = self.folder(kind.name())? else {
                continue;
            };
            let names = self
                .names(kind.name())?
                .into_iter()
                .filter(|it| is_json(it));
            let takes_plain = purpose == Purpose::Run && matches!(kind, Kind::Entries);
            let look = move |name| Ok(look_at(&folder, name, takes_plain));
            for batch in in_parallel(names.collect(), |_| 0, look) {
                for seen in batch? {
                    let more_bytes = match seen {
                        Seen::Plain(entry) => {
                            let more_bytes = entry.bytes();
                            // Past the limit, the rest are only counted for the error.
                            plain.extend((bytes <= MOST_BYTES).then_some(entry));
                            more_bytes
                        }
                        Seen::Other(file) => {
                            let more_bytes = id_in_name(&file.name).map_or(0, |_| file.bytes);
                            files.push(file);
                            more_bytes
                        }
                    };
                    bytes = bytes.saturating_add(more_bytes);
                }
            }
        }
        if purpose == Purpose::Run && bytes > MOST_BYTES {
            return Err(self.too_large_for_a_run(bytes));
        }
        Ok(Listing {
            files,
            plain,
            bytes,
        })
    }

    fn bytes_of_parts(&self) -> u64 {
        let Ok(Some(folder)) = self.folder(SHARED) else {
            return 0;
        };
        let names = folder.names().unwrap_or_default().into_iter();
        let ours = names.filter(|name| shared::digest_in_name(name).is_some());
        (ours.map(|name| folder.size_of(&name))).fold(0, u64::saturating_add)
    }

    fn too_large_for_a_run(&self, bytes: u64) -> Problem {
        let message = format!(
            "{:?} has {} MiB of recordings, past a run's limit of {} MiB. If its requests are long, \
             `semula recordings upgrade` stores what they repeat once. Otherwise split it.",
            self.path,
            bytes.div_ceil(1 << 20),
            MOST_BYTES >> 20
        );
        Problem::new(Code::INVALID_BUNDLE, message)
    }
}

/// Not what editors and operating systems leave behind.
fn is_json(name: &str) -> bool {
    !name.starts_with(['.', '~', '#']) && name.to_ascii_lowercase().ends_with(".json")
}

/// A file that cannot be read is not plain, and whoever reads it later says why.
fn look_at(folder: &Folder, name: String, takes_plain: bool) -> Seen {
    let plain = id_in_name(&name).filter(|_| takes_plain).and_then(|id| {
        let text = folder.read(&name, PlainEntry::MOST_BYTES).ok()??;
        PlainEntry::new(id, text)
    });
    match plain {
        Some(entry) => Seen::Plain(entry),
        None => Seen::Other(Listed {
            bytes: folder.size_of(&name),
            name,
        }),
    }
}
