//! What `semula run` hears while the app runs: signals, and reports from its server.

use serde::{Deserialize, Serialize};

use crate::call::Time;
use crate::model::ProjectId;
use crate::service::{Findings, Tally};

pub enum Event {
    Signal {
        number: i32,
        from_the_terminal: bool,
    },
    Server(Report),
    ServerGone,
}

#[derive(Serialize, Deserialize)]
pub enum Report {
    Ready(Ready),
    Tally(Box<Tally>),
    /// Once, at the end, and only for `--report` or `--unused`.
    Findings(Box<Findings>),
}

#[derive(Serialize, Deserialize)]
pub struct Ready {
    pub url: String,
    pub project: ProjectId,
    /// Made for the app, and good for this run only.
    pub token: String,
    /// The server took a credential from each, so the app does not get them.
    pub secret_variables: Vec<String>,
    pub has_answerer: bool,
    pub has_upstream: bool,
    pub is_hosted: bool,
    /// No answer of this run is older.
    pub began: Time,
}
