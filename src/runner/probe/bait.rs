//! The files and sockets that the probe makes for its stand-in to try. They go when it is dropped.

use std::io;
use std::net::{Ipv4Addr, TcpListener};
use std::os::unix::net::UnixListener;
use std::path::Path;

use tempfile::{Builder, NamedTempFile};

use super::stand_in::{Attempt, Identity, Targets};
use crate::policy::{KEY_FILE, Private, Thing, nearest_existing};

const PREFIX: &str = ".semula-probe-";
const RANDOM_LENGTH: usize = 12;
/// A data directory holds a handful of files, unless it is shared with other things.
const MOST_ENTRIES: usize = 32;

pub struct Bait {
    pub targets: Targets,
    files: Vec<NamedTempFile>,
    sockets: Vec<NamedTempFile<UnixListener>>,
    _listener: TcpListener,
}

impl Bait {
    pub fn lay(private: &Private, temp_root: &Path) -> io::Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
        // It lends its random name to the notes, and fails here if nothing can be made at all.
        let file = builder().tempfile_in(temp_root)?;
        let mut note = file.path().file_name().unwrap_or_default().to_owned();
        note.push("-note");
        let mut bait = Self {
            targets: Targets {
                paths: Vec::new(),
                port: listener.local_addr()?.port(),
                process: rustix::process::getpid().as_raw_pid(),
                note,
                shared: private.shared.iter().map(Into::into).collect(),
            },
            files: vec![file],
            sockets: Vec::new(),
            _listener: listener,
        };

        bait.in_directory(&[Thing::Home], &private.home);
        if let Some(data_dir) = &private.data_dir {
            bait.in_data_dir(data_dir, private);
        }
        if let Some(recordings) = &private.recordings {
            bait.as_it_is(&[Thing::DataDir], recordings);
        }
        for file in &private.secret_files {
            bait.as_it_is(&[Thing::SecretFiles], file);
        }
        for directory in &private.shared {
            bait.socket_in(directory);
        }
        bait.as_it_is(&[Thing::OtherProcesses], "/proc".as_ref());
        Ok(bait)
    }

    fn in_data_dir(&mut self, directory: &Path, private: &Private) {
        let (data, with_key) = (
            &[Thing::DataDir][..],
            &[Thing::DataDir, Thing::SecretFiles][..],
        );
        // The bait stands for a key file too: one that is not made yet, or the only secret file
        // that there could be.
        let stands_for_key = private.has_key_file || private.secret_files.is_empty();
        let things = if stands_for_key { with_key } else { data };
        self.in_directory(things, directory);
        // A single file can be bound too, and no bait can stand in for that. This program's own
        // file is bound for the stand-in, and so does not count.
        let own = std::env::current_exe().unwrap_or_default();
        let entries = directory.read_dir().into_iter().flatten().flatten();
        for path in entries.take(MOST_ENTRIES).map(|entry| entry.path()) {
            if nearest_existing(&path) != own {
                self.as_it_is(
                    if path.ends_with(KEY_FILE) {
                        things
                    } else {
                        data
                    },
                    &path,
                );
            }
        }
    }

    /// A file of our own in it. One that is read-only or not made yet still has its identity.
    fn in_directory(&mut self, things: &[Thing], directory: &Path) {
        self.as_it_is(things, directory);
        if let Ok(file) = builder().tempfile_in(directory) {
            self.add(things, file.path(), Attempt::Open);
            self.files.push(file);
        }
    }

    fn socket_in(&mut self, directory: &Path) {
        match builder().make_in(directory, |path| UnixListener::bind(path)) {
            Ok(socket) => {
                self.add(&[Thing::HostSockets], socket.path(), Attempt::Connect);
                self.sockets.push(socket);
            }
            Err(_) => self.as_it_is(&[Thing::HostSockets], directory),
        }
    }

    /// For what is not ours: the stand-in asks only whether it is there, and never opens it.
    fn as_it_is(&mut self, things: &[Thing], path: &Path) {
        let real = nearest_existing(path);
        if let Some(identity) = Identity::of(&real) {
            self.add(things, &real, Attempt::Recognise(identity));
        }
    }

    fn add(&mut self, things: &[Thing], path: &Path, attempt: Attempt) {
        let real = nearest_existing(path).into_os_string();
        let targets = things.iter().map(|thing| (*thing, real.clone(), attempt));
        self.targets.paths.extend(targets);
    }
}

fn builder() -> Builder<'static, 'static> {
    let mut builder = Builder::new();
    builder.prefix(PREFIX).rand_bytes(RANDOM_LENGTH);
    builder
}
