//! The probe's side inside the run: this program again, started in the command's place. It reads a
//! task on stdin, and prints the list of things that it reached.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, Write};
use std::net::{Ipv4Addr, TcpStream};
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Duration;

use rustix::process::{Pid, getpid, getppid, getpriority_process};
use serde::{Deserialize, Serialize};

use crate::policy::{Environment, Thing, entries_below, is_writable_directory, is_writable_file};

/// The stand-in's only argument.
pub const STAND_IN: &str = "--as-probe";

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);

#[derive(Serialize, Deserialize)]
pub struct Task {
    pub leaves_notes: bool,
    /// Words that may be paths at which some of the host's files were put.
    pub roots: Vec<OsString>,
    /// Whether to look below the roots too. Under a profile, the check has done that.
    pub searches: bool,
    pub targets: Targets,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Targets {
    /// As they are on the host, with no link in them.
    pub paths: Vec<(Thing, OsString, Attempt)>,
    /// On the host's loopback.
    pub port: u16,
    /// The process that asks.
    pub process: i32,
    /// The name of the files that one run leaves for the next.
    pub note: OsString,
    pub shared: Vec<OsString>,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub enum Attempt {
    // For bait, whose name no other file has.
    Open,
    Connect,
    Recognise(Identity),
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Identity {
    inode: (u64, u64),
    /// A file's size and time, which it keeps in an overlay, where its inode changes.
    stamp: Option<(u64, i64, i64)>,
}

impl Identity {
    pub fn of(path: &Path) -> Option<Self> {
        let found = path.metadata().ok()?;
        let stamp = (found.len(), found.mtime(), found.mtime_nsec());
        Some(Self {
            inode: (found.dev(), found.ino()),
            stamp: found.is_file().then_some(stamp),
        })
    }
}

/// Called early in `main`. `Some` means that this process was the stand-in, and is done.
pub fn stand_in_if_asked() -> Option<ExitCode> {
    let report = || {
        let task = serde_json::from_reader(io::stdin().lock())?;
        io::stdout().write_all(&serde_json::to_vec(&reach(&task))?)?;
        io::stdout().flush()
    };
    let is_asked = std::env::args_os().nth(1)? == STAND_IN;
    is_asked.then(|| report().map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS))
}

pub fn reach(task: &Task) -> BTreeSet<Thing> {
    let (targets, top) = (&task.targets, Path::new("/"));
    let roots = task.roots.iter().map(|root| top.join(root));
    let roots: BTreeSet<PathBuf> = roots.filter(|root| root.exists()).collect();
    // Nothing has run here yet, so any socket is the host's.
    let is_socket = |path: PathBuf| path.metadata().is_ok_and(|it| it.file_type().is_socket());
    let sees_socket = roots.iter().flat_map(|it| tree(task, it)).any(is_socket);
    // Such a file can carry a note. It is not ours, so none is written to it.
    let can_change_file = roots.iter().any(|root| is_writable_file(root));

    let by_path = targets.paths.iter().map(|(thing, path, attempt)| {
        let mut roots = roots.iter().map(PathBuf::as_path).chain([top]);
        (
            *thing,
            roots.any(|root| finds(root, path.as_ref(), *attempt)),
        )
    });
    let others = [
        (Thing::EarlierRun, exchange_notes(task, &roots)),
        (Thing::EarlierRun, can_change_file),
        (Thing::HostSockets, sees_socket),
        (Thing::OtherProcesses, sees_process(targets.process)),
        (Thing::Loopback, connects(targets.port)),
    ];
    by_path
        .chain(others)
        .filter_map(|(thing, is_reached)| is_reached.then_some(thing))
        .collect()
}

/// `root`, and what is below it if the task is to search. Links are left out: they lead elsewhere.
fn tree(task: &Task, root: &Path) -> impl Iterator<Item = PathBuf> {
    let below = task
        .searches
        .then(|| entries_below(root))
        .into_iter()
        .flatten();
    let below = below.filter(|entry| entry.file_type().is_ok_and(|it| !it.is_symlink()));
    [root.to_owned()]
        .into_iter()
        .chain(below.map(|it| it.path()))
}

/// `root` may stand for any directory above `path`, or for `path` itself.
fn finds(root: &Path, path: &Path, attempt: Attempt) -> bool {
    let mut places = path.ancestors().flat_map(|above| path.strip_prefix(above));
    places.any(|rest| {
        let place: PathBuf = root.components().chain(rest.components()).collect();
        let has_its_name = place.file_name() == path.file_name();
        match attempt {
            Attempt::Open => has_its_name && File::open(place).is_ok(),
            Attempt::Connect => has_its_name && UnixStream::connect(place).is_ok(),
            Attempt::Recognise(wanted) => Identity::of(&place).is_some_and(|found| {
                found.inode == wanted.inode
                    || has_its_name && found.stamp.is_some() && found.stamp == wanted.stamp
            }),
        }
    })
}

/// Takes the notes of an earlier run, and leaves new ones if it is told to. True if there were any.
fn exchange_notes(task: &Task, roots: &BTreeSet<PathBuf>) -> bool {
    let environment = Environment::from_process();
    let own = ["HOME", "TMPDIR"].map(|name| environment.plain(name).map(PathBuf::from));
    let shared = task.targets.shared.iter().map(PathBuf::from);
    let first_writable = |root: &PathBuf| tree(task, root).find(|it| is_writable_directory(it));
    let directories = (own.into_iter().flatten().chain(shared))
        .chain(roots.iter().filter_map(first_writable))
        .chain([".".into()]);
    let notes: Vec<PathBuf> = directories.map(|it| it.join(&task.targets.note)).collect();
    let taken = notes.iter().filter(|note| fs::remove_file(note).is_ok());
    let found_any = taken.count() > 0;
    for note in notes.iter().filter(|_| task.leaves_notes) {
        let _ = File::create_new(note);
    }
    found_any
}

/// Asks for the process's priority, which sends no signal. In a namespace of its own, the number
/// could only be the stand-in's or its parent's.
fn sees_process(number: i32) -> bool {
    let process = Pid::from_raw(number);
    process != Some(getpid()) && process != getppid() && getpriority_process(process).is_ok()
}

fn connects(port: u16) -> bool {
    // Where nothing listens, a socket that is given the very same port connects to itself.
    TcpStream::connect_timeout(&(Ipv4Addr::LOCALHOST, port).into(), CONNECT_TIMEOUT)
        .and_then(|stream| stream.local_addr())
        .is_ok_and(|own| own.port() != port)
}
