//! Requests for the call log and the audit log.

use crate::call::Id;
use crate::model::{CallOutcome, ProjectId};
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
    /// `GET /audit`
    #[derive(Default)]
    AuditLog {
        project: Option<ProjectId> = project(),
        /// Such as `entry.update`.
        action: Option<String> = name(),
        /// Only events that are older than this one.
        before_id: Option<Id> = optional("the id of an audit event"),
        limit: Option<u32> = limit(),
        offset: Option<u32> = offset(),
    }
}
