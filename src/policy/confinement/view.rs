//! The part of the host's files that a confined run sees. Each path is where it is on the host,
//! with the same links on the way to it, since a program may find its libraries by them.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use crate::policy::files::{self, Step};

#[derive(Clone, PartialEq)]
enum Mount {
    /// The host's file or directory, read-only.
    Bind,
    Link(PathBuf),
    /// An empty one, which a path goes into and leaves again by `..`.
    Directory,
}

#[derive(Clone, Default)]
pub struct View(BTreeMap<PathBuf, Mount>);

impl View {
    /// `real` is `path` with its links resolved.
    pub fn add(&mut self, path: &Path, real: PathBuf) {
        for step in files::detours(path) {
            let (at, mount) = match step {
                Step::Link { at, target } => (at, Mount::Link(target)),
                Step::Up { from } => (from, Mount::Directory),
            };
            self.0.entry(at).or_insert(mount);
        }
        self.0.insert(real, Mount::Bind);
    }

    /// Whether `path` leads to the same file inside as on the host.
    pub fn shows(&self, path: &Path) -> bool {
        let is_there = |step: &Step| {
            let (Step::Link { at, .. } | Step::Up { from: at }) = step;
            self.0.contains_key(at) || self.is_bound(at)
        };
        path.canonicalize().is_ok_and(|real| self.is_bound(&real))
            && files::detours(path).iter().all(is_there)
    }

    fn is_bound(&self, path: &Path) -> bool {
        path.ancestors()
            .any(|above| self.0.get(above) == Some(&Mount::Bind))
    }

    /// One option of bubblewrap's for each mount, parents first.
    pub fn options(&self) -> Vec<Vec<OsString>> {
        let is_needed = |path: &Path| !path.parent().is_some_and(|parent| self.is_bound(parent));
        let needed = self.0.iter().filter(|(path, _)| is_needed(path));
        needed
            .map(|(path, mount)| match mount {
                // A file that has gone since the start is then missing inside too.
                Mount::Bind => vec!["--ro-bind-try".into(), path.into(), path.into()],
                Mount::Link(target) => vec!["--symlink".into(), target.into(), path.into()],
                Mount::Directory => vec!["--dir".into(), path.into()],
            })
            .collect()
    }
}
