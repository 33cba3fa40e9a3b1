//! What the command line adds to the settings.

use std::path::PathBuf;

#[derive(Default)]
pub struct Options {
    pub policy_files: Vec<PathBuf>,
    pub deny_warnings: bool,
    /// `--check` without `--allow-unconfigured`.
    pub require_answerer: bool,
    /// `--check`, which also looks ahead at the port and the files that a start would open.
    pub is_check: bool,
    /// `run --recordings`, which uses no data directory and no database.
    pub recordings: Option<PathBuf>,
}
