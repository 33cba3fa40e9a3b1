//! What is recorded: projects, their entries, and moving both in and out as bundles.

// Steps inside a caller's transaction.
mod entry_writes;
mod filing;
mod project_writes;
mod rekey;
mod settle;

// Projects and entries, as the admin API sees them.
mod aliases;
mod entries;
mod entry_changes;
mod patch;
mod projects;
mod search;
mod upstream;

// Bundles.
mod export;
mod import;
mod index;
mod load;
mod merge;
mod prepare;

pub use entries::{Entries, parse_request};
pub use export::Exporter;
pub use filing::{Given, file_answer, file_vector};
pub use import::{Importer, Importing};
pub use index::ProbeIndex;
pub use project_writes::{add_project, save_settings};
pub use projects::ProjectAdmin;
pub use rekey::upgrade_keys;
