//! Looking at files, never changing them.

use std::collections::VecDeque;
use std::fs::{DirEntry, File, Metadata};
use std::io::Read;
use std::os::unix::fs::MetadataExt;
use std::path::{Component, Path, PathBuf};

use rustix::fs::{Access, access};

use super::facts::{Fact, Place};

/// For env, policy and secret files. The policy cannot set it: it applies while that is read.
const MAX_FILE_BYTES: usize = 1 << 20;
/// As many as Linux follows.
const MAX_LINKS: usize = 40;
/// How much of a directory tree is searched. A start waits for that.
const MAX_ENTRIES: usize = 20_000;

pub fn read(path: &Path) -> Result<Vec<u8>, Fact> {
    let bytes = head(path, MAX_FILE_BYTES + 1).ok_or(Fact::FileUnreadable)?;
    if bytes.len() > MAX_FILE_BYTES {
        Err(Fact::FileTooLarge)
    } else {
        Ok(bytes)
    }
}

pub fn head(path: &Path, length: usize) -> Option<Vec<u8>> {
    let mut bytes = Vec::new();
    File::open(path)
        .ok()?
        .take(length as u64)
        .read_to_end(&mut bytes)
        .ok()?;
    Some(bytes)
}

/// A path is shown only once it is known to be one: a secret pasted into the wrong setting names no
/// file.
pub fn named(path: &Path, place: Place) -> Place {
    Place {
        file: path
            .symlink_metadata()
            .is_ok()
            .then(|| path.display().to_string()),
        ..place
    }
}

/// UTF-8 or UTF-16, with or without a byte-order mark, and any line ends. Fails with the first line
/// that is neither, unless that is a comment.
pub fn decode(bytes: &[u8]) -> Result<String, usize> {
    let utf16 = |unit: fn([u8; 2]) -> u16| {
        let units: Vec<u16> = bytes
            .chunks(2)
            .map(|pair| pair.try_into().map_or(0, unit))
            .collect();
        String::from_utf16_lossy(&units)
    };
    let text = match bytes {
        [0xff, 0xfe, ..] | [_, 0, ..] => utf16(u16::from_le_bytes),
        [0xfe, 0xff, ..] | [0, ..] => utf16(u16::from_be_bytes),
        _ => String::from_utf8_lossy(bytes).into_owned(),
    };
    // Joined files have a mark in the middle too.
    let text = text
        .replace("\r\n", "\n")
        .replace('\r', "\n")
        .replace("\n\u{feff}", "\n");
    let text = text.trim_start_matches('\u{feff}');
    let damaged = |line: &str| {
        line.contains('\0') || line.contains('\u{fffd}') && !line.trim_start().starts_with('#')
    };
    match text.lines().position(damaged) {
        Some(index) => Err(index + 1),
        None => Ok(text.to_owned()),
    }
}

pub fn line_at(text: &str, offset: usize) -> usize {
    text.bytes()
        .take(offset)
        .filter(|byte| *byte == b'\n')
        .count()
        + 1
}

pub fn is_executable(path: &Path) -> bool {
    path.is_file() && access(path, Access::EXEC_OK).is_ok()
}

pub fn is_readable(path: &Path) -> bool {
    access(path, Access::READ_OK).is_ok()
}

pub fn is_writable_file(path: &Path) -> bool {
    path.is_file() && access(path, Access::READ_OK.union(Access::WRITE_OK)).is_ok()
}

pub fn is_writable_directory(path: &Path) -> bool {
    path.is_dir() && access(path, Access::WRITE_OK.union(Access::EXEC_OK)).is_ok()
}

/// Whether anyone but root and `user` can change what `path` leads to.
pub fn others_can_write(path: &Path, user: u32) -> bool {
    any_on_the_way(path, &|step, found| {
        // In a sticky directory such as /tmp, others can add names but not replace ours. A link's
        // mode means nothing.
        let guarded =
            found.is_symlink() || found.is_dir() && found.mode() & 0o1000 != 0 && step != path;
        ![0, user].contains(&found.uid()) || found.mode() & 0o022 != 0 && !guarded
    })
}

pub fn owned_by_root(path: &Path) -> bool {
    !any_on_the_way(path, &|_, found| found.uid() != 0)
}

/// Tests the file, each directory above it and each symlink between. What cannot be examined counts
/// as found.
fn any_on_the_way(path: &Path, test: &dyn Fn(&Path, &Metadata) -> bool) -> bool {
    let mut paths: Vec<PathBuf> = vec![path.to_owned()];
    for _ in 0..MAX_LINKS {
        let Some(path) = paths.pop() else {
            return false;
        };
        for step in path.ancestors() {
            if step
                .symlink_metadata()
                .map_or(true, |found| test(step, &found))
            {
                return true;
            }
            if let (Ok(target), Some(Ok(parent))) =
                (step.read_link(), step.parent().map(Path::canonicalize))
            {
                paths.push(parent.join(target).components().collect());
            }
        }
    }
    true
}

/// The path with its links resolved or, if it is not there yet, the directory where it would be made.
pub fn nearest_existing(path: &Path) -> PathBuf {
    let mut real = path.ancestors().flat_map(Path::canonicalize);
    real.next().unwrap_or_default()
}

/// The first entries of a directory tree, nearest first. It follows no link below `top`.
pub fn entries_below(top: &Path) -> impl Iterator<Item = DirEntry> {
    let mut waiting = VecDeque::from([top.to_owned()]);
    let listings = std::iter::from_fn(move || {
        let listing = waiting.pop_front()?.read_dir().into_iter().flatten();
        let entries: Vec<DirEntry> = listing.flatten().take(MAX_ENTRIES).collect();
        let is_directory = |entry: &&DirEntry| entry.file_type().is_ok_and(|it| it.is_dir());
        waiting.extend(entries.iter().filter(is_directory).map(DirEntry::path));
        Some(entries)
    });
    listings.flatten().take(MAX_ENTRIES)
}

/// Where the way to a file is not simply downwards. `at` and `from` have no link above them.
pub enum Step {
    Link { at: PathBuf, target: PathBuf },
    Up { from: PathBuf },
}

/// Follows an absolute path as the kernel does, and lists each link and `..` on the way.
pub fn detours(path: &Path) -> Vec<Step> {
    let (mut steps, mut links) = (Vec::new(), 0);
    let (mut at, mut rest) = (PathBuf::new(), path.to_owned());
    while let Some(part) = rest.components().next().filter(|_| links < MAX_LINKS) {
        let mut after: PathBuf = rest.components().skip(1).collect();
        if part == Component::ParentDir {
            steps.push(Step::Up { from: at.clone() });
            at.pop();
        } else if let Ok(target) = at.join(part).read_link() {
            links += 1;
            after = target.join(after);
            let at = at.join(part);
            steps.push(Step::Link { at, target });
        } else if part != Component::CurDir {
            at.push(part);
        }
        rest = after;
    }
    steps
}
