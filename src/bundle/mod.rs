//! Recordings in git: a project as one JSON document over HTTP, and as a directory of files on
//! disk.
//!
//! Reading goes from `listing` and `reading`, or from `sieve`, to `gather`. A run and `editor`
//! write through `writer`, and an export through `staging`. All reach the disk through `folder`.

mod collection;
mod credentials;
mod directory;
mod editor;
mod folder;
pub mod format;
mod gather;
mod item;
mod label;
mod listing;
mod parallel;
mod plain;
pub mod portable;
mod reading;
mod recordings;
pub mod shared;
mod sieve;
mod staging;
#[cfg(test)]
mod tests;
mod text;
mod unpacked;
mod writer;

pub use collection::Collection;
pub use credentials::holds_credential;
pub use directory::{Directory, MOST_BYTES};
pub use editor::{Editor, Removed, Upgraded};
pub use gather::{Bundle, Gatherer, MOST_HELD_BYTES, MOST_WHOLE_BYTES};
pub use item::Item;
pub use label::Label;
pub use parallel::in_parallel;
pub use plain::PlainEntry;
pub use recordings::{Loaded, Recordings};
pub use sieve::{Sieve, Sifted};
pub use staging::{Staging, Written};
pub use text::{parse_bundle_text, sorted};
