//! Requests about tokens.

use crate::call::Time;
use crate::model::ProjectId;
use crate::policy::Role;
use crate::wire::unread::request;

request! {
    /// `POST /tokens`
    CreateToken {
        /// What the token is for.
        name: String = required_name("what the token is for"),
        /// Its role, which cannot be the operator's.
        scope: Role = required(CreateToken::SCOPES),
        /// Binds it to one project.
        project: Option<ProjectId> = project(),
        expires_at: Option<Time> = optional(CreateToken::EXPIRY),
    }
}

impl CreateToken {
    pub const SCOPES: &str = "replay, app, record or admin";
    pub const EXPIRY: &str = "a time in the future, such as 2030-01-05T09:00:00Z";
}
