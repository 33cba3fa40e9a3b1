//! Requests about parked calls.

use serde::{Deserialize, Serialize};

use crate::model::{ProjectId, Status};
use crate::wire::unread::request;

/// Which calls a list shows.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Shown {
    #[default]
    Pending,
    Answered,
    All,
}

impl Shown {
    pub fn status(self) -> Option<Status> {
        match self {
            Self::Pending => Some(Status::Pending),
            Self::Answered => Some(Status::Answered),
            Self::All => None,
        }
    }
}

request! {
    /// `GET /pending`
    #[derive(Default)]
    ListPending {
        project: Option<ProjectId> = project(),
        status: Option<Shown> = word("pending, answered or all"),
        /// While the list is empty, wait this many seconds.
        wait: Option<f64> = wait(),
        limit: Option<u32> = limit(),
        offset: Option<u32> = offset(),
    }
}

request! {
    /// `POST /pending/claim`
    #[derive(Default)]
    ClaimNext {
        project: Option<ProjectId> = project(),
        /// How long the claim lasts. The default is 300.
        lease_seconds: Option<u32> = number(1, 86_400),
        /// The name that others see. The default is the key's id.
        worker: Option<String> = name(),
        /// While no call is free, wait this many seconds.
        wait: Option<f64> = wait(),
    }
}

request! {
    /// `POST /pending/{id}/retry`
    RetryPending {
        /// Whether it ends the project's pause. The default is true.
        resume: Option<bool> = flag(),
    }
}
