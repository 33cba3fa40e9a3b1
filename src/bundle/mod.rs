//! Recordings in git: a project as one JSON document over HTTP, and as a directory of files on
//! disk.
//!
//! `format`, `label`, `portable` and `text` are pure. Only `folder` touches the disk.

mod collection;
mod credentials;
mod directory;
mod editor;
mod folder;
pub mod format;
mod label;
pub mod portable;
mod recordings;
#[cfg(test)]
mod tests;
mod text;

pub use collection::Collection;
pub use credentials::holds_credential;
pub use directory::Directory;
pub use editor::{Editor, Removed};
pub use label::Label;
pub use recordings::{Loaded, Recordings};
pub use text::parse_bundle_text;
