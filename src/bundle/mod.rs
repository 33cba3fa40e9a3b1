//! Recordings in git: a project as one JSON document over HTTP, and as a directory of files on
//! disk.
//!
//! `format`, `label`, `portable` and `text` are pure. Only `folder` touches the disk.

mod credentials;
mod directory;
mod folder;
pub mod format;
mod label;
pub mod portable;
mod recordings;
#[cfg(test)]
mod tests;
mod text;

pub use credentials::holds_credential;
pub use directory::Directory;
pub use label::Label;
pub use recordings::{Loaded, Recordings};
pub use text::parse_bundle_text;
