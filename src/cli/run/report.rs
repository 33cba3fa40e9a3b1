//! Writing the file of `--report`.

use std::fs::{self, Permissions};
use std::io::{self, BufWriter, ErrorKind, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use tempfile::NamedTempFile;

use crate::cli::exit::{self, Exit};
use crate::wire::RunReport;

/// So that a run is not paid for first.
pub fn check(path: &Path) -> Result<(), Exit> {
    let fault = match fs::symlink_metadata(path) {
        Ok(found) if !found.is_file() => "it is no regular file".into(),
        Err(error) if error.kind() != ErrorKind::NotFound => error.kind().to_string(),
        _ if names_a_directory(path) => "it names a directory".into(),
        _ => match draft(path) {
            Ok(_) => return Ok(()),
            Err(error) if error.kind() == ErrorKind::NotFound => "its directory is missing".into(),
            Err(error) => error.kind().to_string(),
        },
    };
    Err(cannot(exit::USAGE, path, &fault))
}

/// If this run is killed, an earlier one's report must not pass for its own.
pub fn remove_earlier(path: &Path) -> Result<(), Exit> {
    match fs::remove_file(path) {
        Err(error) if error.kind() != ErrorKind::NotFound => {
            Err(cannot(exit::USAGE, path, &error.kind().to_string()))
        }
        _ => Ok(()),
    }
}

/// A reader finds the whole report or none.
pub fn write(path: &Path, report: &RunReport) -> Result<(), Exit> {
    let writing = || {
        let mut text = BufWriter::new(draft(path)?);
        serde_json::to_writer_pretty(&mut text, report)?;
        text.write_all(b"\n")?;
        let draft = text.into_inner()?;
        draft.as_file().sync_all()?;
        io::Result::Ok(draft.persist(path)?)
    };
    match writing() {
        Ok(_) => Ok(()),
        Err(error) => Err(cannot(exit::FAILED, path, &error.kind().to_string())),
    }
}

fn names_a_directory(path: &Path) -> bool {
    let text = path.as_os_str().as_encoded_bytes();
    text.ends_with(b"/") || text.ends_with(b"/.") || path.file_name().is_none()
}

fn draft(path: &Path) -> io::Result<NamedTempFile> {
    tempfile::Builder::new()
        .prefix(".semula-report-")
        .permissions(Permissions::from_mode(0o666))
        .tempfile_in(path.parent().unwrap_or(Path::new(".")))
}

fn cannot(code: u8, path: &Path, fault: &str) -> Exit {
    Exit::new(
        code,
        format!(
            "cannot write the report {path:?}: {fault}. Give --report a file in a directory that \
             you can write to."
        ),
    )
}
