//! What a confined run must not reach, and where those things are on this machine. The check keeps
//! them out of a run's view, and the probe then tries to reach them.

use std::fs::{DirEntry, Metadata};
use std::os::unix::fs::{DirEntryExt, FileTypeExt, MetadataExt};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::facts::{Fact, Place};
use super::names::{API_KEY, SECRETS};
use super::settings::Reader;
use super::{Options, files};

pub const DATABASE_FILE: &str = "semula.db";

/// What `semula answerer probe` reports on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Thing {
    Home,
    DataDir,
    SecretFiles,
    EarlierRun,
    HostSockets,
    OtherProcesses,
    Loopback,
}

impl Thing {
    pub const ALL: [Self; 7] = [
        Self::Home,
        Self::DataDir,
        Self::SecretFiles,
        Self::EarlierRun,
        Self::HostSockets,
        Self::OtherProcesses,
        Self::Loopback,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::Home => "home",
            Self::DataDir => "data_dir",
            Self::SecretFiles => "secret_files",
            Self::EarlierRun => "earlier_run",
            Self::HostSockets => "host_sockets",
            Self::OtherProcesses => "other_processes",
            Self::Loopback => "loopback",
        }
    }
}

/// Absolute paths, which need not exist.
#[derive(Clone, Default)]
pub struct Private {
    pub home: PathBuf,
    /// `None` if there is none, and this process will make none.
    pub data_dir: Option<PathBuf>,
    pub recordings: Option<PathBuf>,
    pub secret_files: Vec<PathBuf>,
    /// Whether the operator key is a file in the data directory.
    pub has_key_file: bool,
    /// Where programs keep sockets.
    pub shared: Vec<PathBuf>,
}

/// Also notes who else can change or read the secret files.
pub fn read(reader: &mut Reader, options: &Options) -> Private {
    let env = reader.env;
    let path_in = |name: &str| Some(env.absolute(Path::new(&env.plain(name)?)));
    let named_files = SECRETS.iter().filter_map(|name| {
        let name = format!("{name}_FILE");
        Some((Place::setting(&name), path_in(&name)?))
    });
    let mut secret_files = Vec::new();
    for (place, path) in named_files.chain(std::mem::take(&mut reader.database_secrets)) {
        note_secret_file(reader, &path, &place);
        secret_files.push(path);
    }
    // An env file often holds no credential, so it may be open to reading.
    for (place, path) in env.env_files() {
        note_writers(reader, path, place);
        secret_files.push(path.clone());
    }
    secret_files.retain(|path| path.is_file());

    let default_data_dir = reader.policy.defaults.get("SEMULA_DATA_DIR");
    let mut shared = reader.policy.paths.shared.clone();
    shared.extend(
        ["TMPDIR", "XDG_RUNTIME_DIR"]
            .into_iter()
            .filter_map(path_in),
    );
    shared.retain(|path| path.is_dir());
    Private {
        home: path_in("HOME").unwrap_or("/".into()),
        data_dir: path_in("SEMULA_DATA_DIR")
            .or(default_data_dir.map(|path| env.absolute(Path::new(path))))
            .filter(|path| path.exists() || options.recordings.is_none()),
        recordings: options.recordings.as_ref().map(|path| env.absolute(path)),
        secret_files,
        has_key_file: !reader.has(API_KEY),
        shared,
    }
}

pub fn note_secret_file(reader: &mut Reader, path: &Path, place: &Place) {
    note_writers(reader, path, place);
    if let Some(found) = path.metadata().ok().filter(Metadata::is_file) {
        let is_open = found.mode() & 0o004 != 0;
        reader.facts.flag(Fact::FileOthersCanRead, place, is_open);
    }
}

fn note_writers(reader: &mut Reader, path: &Path, place: &Place) {
    // A pipe, as from `<(…)`, has no writers but its own.
    if path.is_file() {
        let is_open = files::others_can_write(path, reader.env.user);
        reader.facts.flag(Fact::FileOthersCanWrite, place, is_open);
    }
}

impl Private {
    /// What a run would reach if `visible`, a path with no link in it, were in its view.
    pub(super) fn shown_by(&self, visible: &Path) -> Vec<Thing> {
        let holds = |path: &PathBuf| is_at_or_below(&files::nearest_existing(path), visible);
        let overlaps = |path: &PathBuf| holds(path) || is_at_or_below(visible, path);
        // The database may be a link to a file elsewhere.
        let database = self.data_dir.as_ref().map(|it| it.join(DATABASE_FILE));
        let mut data = [&self.data_dir, &self.recordings, &database]
            .into_iter()
            .flatten();
        let shown = [
            (Thing::Home, holds(&self.home)),
            (Thing::DataDir, data.any(overlaps)),
            (Thing::SecretFiles, self.secret_files.iter().any(holds)),
            (Thing::HostSockets, self.shared.iter().any(holds)),
        ];
        shown
            .into_iter()
            .filter_map(|(thing, is_shown)| is_shown.then_some(thing))
            .collect()
    }

    /// What only a search of `visible` finds: sockets, and hard links to secret files.
    pub(super) fn found_in(&self, visible: &Path) -> Vec<Thing> {
        let secrets: Vec<_> = self
            .secret_files
            .iter()
            .filter_map(|it| identity(it))
            .collect();
        let thing = |entry: DirEntry| {
            let is_it = |secret: &(u64, u64)| {
                secret.1 == entry.ino() && identity(&entry.path()) == Some(*secret)
            };
            match entry.file_type().ok()?.is_socket() {
                true => Some(Thing::HostSockets),
                false => secrets.iter().any(is_it).then_some(Thing::SecretFiles),
            }
        };
        files::entries_below(visible).filter_map(thing).collect()
    }
}

/// Compared in place of paths, since a hard link or a bind mount gives a file a second one.
fn identity(path: &Path) -> Option<(u64, u64)> {
    path.metadata().ok().map(|it| (it.dev(), it.ino()))
}

fn is_at_or_below(real: &Path, top: &Path) -> bool {
    identity(top).is_some_and(|top| real.ancestors().any(|above| identity(above) == Some(top)))
}
