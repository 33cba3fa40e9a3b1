//! The data directory: its lock, the operator key, and the address at which the server can be
//! found.

use std::fs::{self, DirBuilder, File, OpenOptions, TryLockError};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::Duration;

use secrecy::ExposeSecret;

use super::exit::Exit;
use crate::policy::{DATABASE_FILE, KEY_FILE, LOCK_FILE};
use crate::secret::Secret;
use crate::service::{looks_like_ours, new_key};

const ADDRESS: &str = "address";
/// A client that looks for the server holds the lock for an instant.
const LOCK_TRIES: u32 = 20;
const BETWEEN_LOCK_TRIES: Duration = Duration::from_millis(25);

/// Locked for as long as this value lives.
pub struct DataDir {
    path: PathBuf,
    _lock: File,
}

impl DataDir {
    pub fn open(path: &Path) -> Result<Self, Exit> {
        let lock = create(path)
            .and_then(|()| private_file(&path.join(LOCK_FILE)))
            .map_err(|error| unusable(path, &error))?;
        for _ in 0..LOCK_TRIES {
            match lock.try_lock() {
                Ok(()) => {
                    // Left by a server that was killed.
                    let _ = fs::remove_file(path.join(ADDRESS));
                    return Ok(Self {
                        path: path.into(),
                        _lock: lock,
                    });
                }
                Err(TryLockError::WouldBlock) => std::thread::sleep(BETWEEN_LOCK_TRIES),
                Err(TryLockError::Error(error)) => return Err(unusable(path, &error)),
            }
        }
        let place = noted_address(path)
            .map(|url| format!(", at {url}"))
            .unwrap_or_default();
        Err(Exit::failed(format!(
            "another server is using the data directory {path:?}{place}. Stop it, or give this \
             one its own SEMULA_DATA_DIR."
        )))
    }

    /// Made here, so that it is private even in a directory that is not.
    pub fn database(&self) -> Result<PathBuf, Exit> {
        let path = self.path.join(DATABASE_FILE);
        private_file(&path).map_err(|error| unusable(&self.path, &error))?;
        Ok(path)
    }

    /// The key of an earlier start, or else a new one.
    pub fn operator_key(&self) -> Result<Secret, Exit> {
        let key = match noted_key(&self.path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => {
                new_key().and_then(|key| self.replace(KEY_FILE, key.expose_secret()).map(|()| key))
            }
            found => found,
        };
        key.map_err(|error| match error.kind() {
            io::ErrorKind::InvalidData => Exit::failed(format!(
                "{:?} is not a key that semula made. Delete it to get a new one, or set \
                 SEMULA_API_KEY.",
                self.path.join(KEY_FILE)
            )),
            _ => unusable(&self.path, &error),
        })
    }

    pub fn note_address(&self, url: &str) -> Result<(), Exit> {
        self.replace(ADDRESS, url)
            .map_err(|error| unusable(&self.path, &error))
    }

    fn replace(&self, name: &str, line: &str) -> io::Result<()> {
        let mut file = tempfile::NamedTempFile::new_in(&self.path)?;
        writeln!(file, "{line}")?;
        file.as_file().sync_all()?;
        file.persist(self.path.join(name))
            .map(drop)
            .map_err(|error| error.error)
    }
}

impl Drop for DataDir {
    fn drop(&mut self) {
        let _ = fs::remove_file(self.path.join(ADDRESS));
    }
}

/// The address of the running server. `None` once it has gone, since the port may then be anyone's.
pub fn noted_address(dir: &Path) -> Option<String> {
    let is_served = matches!(
        File::open(dir.join(LOCK_FILE)).ok()?.try_lock_shared(),
        Err(TryLockError::WouldBlock)
    );
    Some(
        fs::read_to_string(dir.join(ADDRESS))
            .ok()
            .filter(|_| is_served)?
            .trim()
            .to_owned(),
    )
}

pub fn noted_key(dir: &Path) -> io::Result<Secret> {
    let text = Secret::from(fs::read_to_string(dir.join(KEY_FILE))?);
    let key = text.expose_secret().trim_start_matches('\u{feff}').trim();
    if looks_like_ours(key.as_bytes()) {
        Ok(key.into())
    } else {
        Err(io::ErrorKind::InvalidData.into())
    }
}

fn create(path: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(path)?;
    // Only in an empty directory: elsewhere it would hide other files from git too.
    if fs::read_dir(path)?.next().is_none() {
        fs::write(path.join(".gitignore"), "*\n")?;
    }
    Ok(())
}

fn private_file(path: &Path) -> io::Result<File> {
    OpenOptions::new()
        .create(true)
        .append(true)
        .mode(0o600)
        .open(path)
}

fn unusable(path: &Path, error: &io::Error) -> Exit {
    Exit::failed(format!(
        "cannot use the data directory {path:?}: {error}. Fix that, or set SEMULA_DATA_DIR."
    ))
}
