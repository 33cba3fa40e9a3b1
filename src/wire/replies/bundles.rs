//! The reply to an import. An export is a bundle, whose format is in `src/bundle`.

use serde::{Deserialize, Serialize};

use crate::model::ProjectId;

/// `POST /import`
#[derive(Clone, Serialize, Deserialize)]
pub struct Imported {
    pub project: ProjectId,
    pub project_created: bool,
    #[serde(flatten)]
    pub entries: Counts,
    /// Entries that differ from the bundle's, and stay because they are pinned.
    pub skipped_pinned: u64,
    pub aliases: Counts,
    /// A project with no entries takes the bundle's settings.
    pub settings_taken: bool,
    /// The names of the settings in which the project now differs from the bundle.
    pub settings_differ: Vec<String>,
    /// An import never leaves the answerer on.
    pub answerer_switched_off: bool,
    #[serde(default)]
    pub record_through_switched_off: bool,
    pub notices: Vec<String>,
}

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Counts {
    pub created: u64,
    pub updated: u64,
    pub unchanged: u64,
}
