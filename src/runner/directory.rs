//! A run's private directory. Its lock says that the run is alive; its removal copes with whatever
//! a child left.

use std::ffi::{CStr, CString};
use std::fs::{self, Permissions};
use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use rustix::fs::{AtFlags, CWD, Dir, FlockOperation, Mode, OFlags};
use rustix::fs::{chmodat, fchmod, flock, mkdirat, openat, renameat, statat, unlinkat};
use rustix::io::Errno;

const PREFIX: &str = "semula-child-";
const RANDOM_LENGTH: usize = 16;

pub struct RunDirectory {
    path: PathBuf,
    /// Holds the lock, and still refers to the directory if the command renames it.
    handle: OwnedFd,
}

impl RunDirectory {
    /// Another server's sweep can take a directory before it is locked, hence the further tries.
    pub fn create(root: &Path, parts: &[&str]) -> io::Result<Self> {
        let attempt = || Self::try_create(root, parts);
        attempt().or_else(|_| attempt()).or_else(|_| attempt())
    }

    fn try_create(root: &Path, parts: &[&str]) -> io::Result<Self> {
        let mut builder = tempfile::Builder::new();
        builder
            .prefix(PREFIX)
            .rand_bytes(RANDOM_LENGTH)
            .permissions(Permissions::from_mode(0o700));
        let made = builder.tempdir_in(root)?;
        let directory = Self::lock(made.path().to_owned())?;
        for part in parts {
            mkdirat(&directory.handle, *part, Mode::RWXU)?;
        }
        // From here on a child decides what is inside, and tempfile's recursive removal is not fit
        // for that.
        let _ = made.keep();
        Ok(directory)
    }

    fn lock(path: PathBuf) -> io::Result<Self> {
        let handle = open_directory(CWD, &path)?;
        flock(&handle, FlockOperation::NonBlockingLockExclusive)?;
        Ok(Self { path, handle })
    }

    pub fn part(&self, name: &str) -> PathBuf {
        self.path.join(name)
    }

    /// Flattens the tree instead of walking down it: no recursion, no long path, no `..`, and no
    /// link is followed.
    pub fn remove(self) {
        let top = &self.handle;
        let _ = fchmod(top, Mode::RWXU);
        let mut full = clear(top);
        let mut free_names = (0u64..)
            .filter_map(|number| CString::new(number.to_string()).ok())
            .filter(|name| statat(top, name, AtFlags::SYMLINK_NOFOLLOW).is_err());
        while let Some(name) = full.pop() {
            let Ok(directory) = open_directory(top, &name) else {
                continue;
            };
            for (inner, hoisted) in clear(&directory).into_iter().zip(&mut free_names) {
                if renameat(&directory, &inner, top, &hoisted).is_ok() {
                    full.push(hoisted);
                }
            }
            let _ = unlinkat(top, &name, AtFlags::REMOVEDIR);
        }
        // The name may by now be a link that the child put there.
        let _ = fs::remove_dir(&self.path).or_else(|_| fs::remove_file(&self.path));
    }
}

/// Removes the directories of this user's dead runs: those that nobody has locked.
pub fn sweep(root: &Path) {
    for entry in fs::read_dir(root).into_iter().flatten().flatten() {
        let random_length = entry
            .file_name()
            .to_str()
            .and_then(|name| Some(name.strip_prefix(PREFIX)?.len()));
        let is_ours = |found: fs::Metadata| {
            found.is_dir() && found.uid() == rustix::process::geteuid().as_raw()
        };
        if random_length == Some(RANDOM_LENGTH) && entry.metadata().is_ok_and(is_ours) {
            let _ = fs::set_permissions(entry.path(), Permissions::from_mode(0o700));
            if let Ok(dead) = RunDirectory::lock(entry.path()) {
                dead.remove();
            }
        }
    }
}

fn open_directory(parent: impl AsFd, name: impl rustix::path::Arg) -> rustix::io::Result<OwnedFd> {
    openat(
        parent,
        name,
        OFlags::from_iter([OFlags::DIRECTORY, OFlags::NOFOLLOW, OFlags::CLOEXEC]),
        Mode::empty(),
    )
}

/// Removes a directory's entries, except for directories with something in them: those are made
/// writable and returned.
fn clear(directory: &OwnedFd) -> Vec<CString> {
    let entries = Dir::read_from(directory)
        .into_iter()
        .flatten()
        .map_while(Result::ok);
    let names = entries
        .map(|entry| entry.file_name().to_owned())
        .filter(|name| ![c".", c".."].contains(&name.as_c_str()));
    names
        .filter(|name| remove_unless_full(directory, name))
        .collect()
}

/// True for a full directory. A mount point answers `BUSY` instead, and so is never entered.
fn remove_unless_full(parent: &OwnedFd, name: &CStr) -> bool {
    let removed = unlinkat(parent, name, AtFlags::empty())
        .or_else(|_| unlinkat(parent, name, AtFlags::REMOVEDIR));
    matches!(removed, Err(Errno::NOTEMPTY | Errno::EXIST))
        && chmodat(parent, name, Mode::RWXU, AtFlags::empty()).is_ok()
}
