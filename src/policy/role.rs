//! The roles that a key can have.

use serde::{Deserialize, Serialize};

/// Each role includes those before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Role {
    Replay,
    App,
    Record,
    Admin,
    Operator,
}

impl Role {
    pub fn as_str(self) -> &'static str {
        match self {
            Role::Replay => "replay",
            Role::App => "app",
            Role::Record => "record",
            Role::Admin => "admin",
            Role::Operator => "operator",
        }
    }
}
