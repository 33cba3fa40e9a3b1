//! Recordings in git: a project as one JSON document over HTTP, and as a directory of files on disk.

mod directory;
mod export;
mod folder;
mod format;
mod import;
mod merge;
mod portable;
mod recordings;
mod text;

pub use directory::Directory;
pub use recordings::{Loaded, Recordings};
pub use text::parse_bundle_text;
