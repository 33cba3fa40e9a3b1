//! Replies about tokens.

use serde::{Deserialize, Serialize};

use crate::call::{Id, Time};
use crate::model::ProjectId;
use crate::policy::Role;

/// All that is kept of a token but its hash. `POST /tokens/{id}/revoke` returns it.
#[derive(Clone, Serialize, Deserialize)]
pub struct Token {
    pub id: Id,
    pub name: String,
    pub scope: Role,
    /// The one project that it is good for, if it is bound.
    pub project: Option<ProjectId>,
    pub created_at: Time,
    pub expires_at: Option<Time>,
    pub revoked_at: Option<Time>,
}

/// `POST /tokens`
#[derive(Clone, Serialize, Deserialize)]
pub struct NewToken {
    #[serde(flatten)]
    pub record: Token,
    /// The key itself, which appears nowhere else.
    pub token: String,
}

/// `GET /tokens`
#[derive(Clone, Serialize, Deserialize)]
pub struct Tokens {
    pub tokens: Vec<Token>,
}
