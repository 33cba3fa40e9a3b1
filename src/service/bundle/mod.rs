//! Recordings in git: a project as one JSON document over HTTP, and as a directory of files on disk.

mod credentials;
mod directory;
mod export;
mod folder;
mod format;
mod import;
mod label;
mod merge;
mod portable;
mod recordings;
mod text;

pub use directory::Directory;
use label::Label;
pub use recordings::{Loaded, Recordings};
pub use text::parse_bundle_text;
