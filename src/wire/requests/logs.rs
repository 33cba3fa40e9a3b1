//! Requests for the call log, the ledger and the audit log.

use crate::call::{Id, Time};
use crate::model::{CallOutcome, ProjectId};
use crate::wire::fields::Cursor;
use crate::wire::unread::request;

fn outcomes() -> String {
    format!(
        "one of {}",
        CallOutcome::ALL.map(CallOutcome::as_str).join(", ")
    )
}

request! {
    /// `GET /log`
    #[derive(Default)]
    CallLog {
        project: Option<ProjectId> = project(),
        outcome: Option<CallOutcome> = optional(&outcomes()),
        limit: Option<u32> = limit(),
        offset: Option<u32> = offset(),
    }
}

request! {
    /// `GET /spend`
    #[derive(Default)]
    Ledger {
        project: Option<ProjectId> = project(),
        /// Only calls that were taken at this time or later.
        since: Option<Time> = optional("a time such as 2027-01-05T09:00:00Z"),
    }
}

request! {
    /// `GET /audit`
    #[derive(Default)]
    AuditLog {
        project: Option<ProjectId> = project(),
        /// Such as `entry.update`.
        action: Option<String> = name(),
        /// Only events that are older than this one.
        before_id: Option<Id> = optional("the id of an audit event"),
        /// Only events that are newer than this one, and the oldest first.
        after_id: Option<Cursor> = cursor(),
        limit: Option<u32> = limit(),
        offset: Option<u32> = offset(),
    }
}
