//! The data directory's files: their names, who else can reach them, and whether a start can open
//! them.

use std::path::Path;

use super::facts::{Fact, Place};
use super::files;
use super::names::{API_KEY, DATABASE_URL};
use super::private::{self, DATABASE_FILE};
use super::settings::Reader;

pub const KEY_FILE: &str = "operator.key";
pub const LOCK_FILE: &str = "lock";
/// How every key that semula makes begins.
pub const KEY_PREFIX: &str = "smla_live_";

const SQLITE_HEADER: &[u8] = b"SQLite format 3\0";

fn place(path: &Path) -> Place {
    files::named(path, Place::setting("SEMULA_DATA_DIR"))
}

pub fn note_sharing(reader: &mut Reader, directory: &Path) {
    if directory.is_dir() {
        let is_open = files::others_can_write(directory, reader.env.user);
        let place = place(directory);
        reader.facts.flag(Fact::DataDirShared, &place, is_open);
    }
    let key = directory.join(KEY_FILE);
    if !reader.has(API_KEY) {
        private::note_secret_file(reader, &key, &place(&key));
    }
}

/// For `--check` alone: a start opens these files, and so finds out for itself.
pub fn note_openable(reader: &mut Reader, directory: &Path) {
    let on_sqlite = !reader.has(DATABASE_URL);
    let database = ["", "-wal", "-shm"].map(|ending| format!("{DATABASE_FILE}{ending}"));
    let written = database.iter().map(String::as_str).filter(|_| on_sqlite);
    for path in written.chain([LOCK_FILE]).map(|name| directory.join(name)) {
        if path.exists() {
            let is_usable = files::is_writable_file(&path);
            reader
                .facts
                .flag(Fact::StorageUsable, &place(&path), is_usable);
        }
    }
    if directory.is_dir() && !files::is_readable(directory) {
        reader
            .facts
            .flag(Fact::StorageUsable, &place(directory), false);
    }

    let path = directory.join(DATABASE_FILE);
    if on_sqlite && files::is_writable_file(&path) {
        // SQLite takes a file of one byte for an empty one, which becomes a new database.
        let head = files::head(&path, SQLITE_HEADER.len()).unwrap_or_default();
        let is_sqlite = head.len() <= 1 || head == SQLITE_HEADER;
        reader
            .facts
            .flag(Fact::StorageIsDatabase, &place(&path), is_sqlite);
    }

    let path = directory.join(KEY_FILE);
    // Reading a pipe would use it up, or wait for ever.
    if !reader.has(API_KEY) && (path.is_file() || path.is_dir()) {
        let bytes = files::read(&path).unwrap_or_default();
        let text = str::from_utf8(&bytes).unwrap_or_default();
        let is_key = text
            .trim_start_matches('\u{feff}')
            .trim()
            .starts_with(KEY_PREFIX);
        reader.facts.flag(Fact::StorageIsKey, &place(&path), is_key);
    }
}
