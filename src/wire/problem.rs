//! Every way in which the server says no, with its status and code.

use serde::Serialize;
use serde_json::{Map, Value};

use super::replies::{Entry, Nearest};
use crate::call::{Id, Invalid};
use crate::model::{Actor, ScopeId};
use crate::policy::Denied;

pub type Result<T> = std::result::Result<T, Problem>;

/// The HTTP status, and the name that programs match on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Code(pub u16, pub &'static str);

impl Code {
    pub const INVALID_JSON: Self = Self(400, "invalid_json");
    pub const INVALID_REQUEST: Self = Self(400, "invalid_request");
    pub const INVALID_API_KEY: Self = Self(401, "invalid_api_key");
    pub const FORBIDDEN: Self = Self(403, "forbidden");
    pub const HOST_NOT_ALLOWED: Self = Self(403, "host_not_allowed");
    pub const INSUFFICIENT_SCOPE: Self = Self(403, "insufficient_scope");
    pub const ORIGIN_NOT_ALLOWED: Self = Self(403, "origin_not_allowed");
    pub const QUOTA_EXCEEDED: Self = Self(403, "quota_exceeded");
    pub const ENTRY_NOT_FOUND: Self = Self(404, "entry_not_found");
    pub const MODEL_NOT_FOUND: Self = Self(404, "model_not_found");
    pub const NOT_FOUND: Self = Self(404, "not_found");
    pub const PENDING_NOT_FOUND: Self = Self(404, "pending_not_found");
    pub const PROJECT_NOT_FOUND: Self = Self(404, "project_not_found");
    pub const TOKEN_NOT_FOUND: Self = Self(404, "token_not_found");
    pub const METHOD_NOT_ALLOWED: Self = Self(405, "method_not_allowed");
    pub const REQUEST_TIMEOUT: Self = Self(408, "request_timeout");
    pub const ALREADY_ANSWERED: Self = Self(409, "already_answered");
    pub const ENTRY_EXISTS: Self = Self(409, "entry_exists");
    pub const ENTRY_IN_OTHER_PROJECT: Self = Self(409, "entry_in_other_project");
    pub const ENTRY_PINNED: Self = Self(409, "entry_pinned");
    pub const PROJECT_EXISTS: Self = Self(409, "project_exists");
    pub const PROJECT_PROTECTED: Self = Self(409, "project_protected");
    pub const VERSION_CONFLICT: Self = Self(409, "version_conflict");
    pub const REQUEST_TOO_LARGE: Self = Self(413, "request_too_large");
    pub const UNSUPPORTED_ENCODING: Self = Self(415, "unsupported_encoding");
    pub const ANSWERER_NOT_CONFIGURED: Self = Self(422, "answerer_not_configured");
    pub const INVALID_ANSWER: Self = Self(422, "invalid_answer");
    pub const INVALID_BUNDLE: Self = Self(422, "invalid_bundle");
    pub const INVALID_SETTINGS: Self = Self(422, "invalid_settings");
    pub const UPSTREAM_NOT_CONFIGURED: Self = Self(422, "upstream_not_configured");
    pub const ANSWERER_FAILED: Self = Self(424, "semula_answerer_failed");
    pub const CALL_DROPPED: Self = Self(424, "semula_call_dropped");
    pub const MISS_CEILING: Self = Self(424, "semula_miss_ceiling");
    pub const NO_MATCH: Self = Self(424, "semula_no_match");
    pub const UPSTREAM_BUDGET: Self = Self(424, "semula_upstream_budget");
    pub const UPSTREAM_DRY_RUN: Self = Self(424, "semula_upstream_dry_run");
    pub const UPSTREAM_ERROR: Self = Self(424, "semula_upstream_error");
    pub const UPSTREAM_TIMEOUT: Self = Self(424, "semula_upstream_timeout");
    pub const TOO_MANY_PARKED: Self = Self(429, "too_many_parked");
    pub const TOO_MANY_SCOPES: Self = Self(429, "too_many_scopes");
    pub const INTERNAL: Self = Self(500, "internal_error");
    pub const RECORDINGS_UNAVAILABLE: Self = Self(500, "recordings_unavailable");
    pub const SERVER_BUSY: Self = Self(503, "server_busy");
    pub const SHUTTING_DOWN: Self = Self(503, "semula_shutting_down");
    pub const STORAGE_UNAVAILABLE: Self = Self(503, "storage_unavailable");
    pub const RECORD_TIMEOUT: Self = Self(504, "semula_record_timeout");

    /// The refusals that are about who asks, and not about what.
    pub const OF_ACCESS: [Self; 5] = [
        Self::INVALID_API_KEY,
        Self::INSUFFICIENT_SCOPE,
        Self::FORBIDDEN,
        Self::HOST_NOT_ALLOWED,
        Self::ORIGIN_NOT_ALLOWED,
    ];

    /// The request itself was not taken. A 424 is a good call that got no answer.
    pub fn is_refusal(self) -> bool {
        Self::is_status_of_refusal(self.0)
    }

    pub fn is_status_of_refusal(status: u16) -> bool {
        (400..500).contains(&status) && status != 424
    }
}

/// Goes to the caller and nowhere else: it may quote the caller's own request, and so cannot be
/// logged.
#[derive(Clone)]
pub struct Problem {
    pub code: Code,
    pub message: String,
    pub param: Option<String>,
    pub extra: Option<Box<Extra>>,
}

/// What a caller needs in order to act on a refusal.
#[derive(Clone, Serialize)]
#[serde(untagged)]
pub enum Extra {
    AnsweredBy {
        entry_id: Id,
    },
    Version {
        version: i64,
    },
    Exists {
        current: Entry,
    },
    NoMatch {
        nearest: Option<Nearest>,
    },
    Parked {
        pending_id: Id,
    },
    Failed {
        pending_id: Id,
        reason: &'static str,
    },
    UpstreamFailed {
        pending_id: Id,
        reason: &'static str,
        upstream_status: Option<i32>,
    },
    /// For the audit log, and not sent.
    RefusedToken {
        #[serde(skip)]
        token: Id,
    },
}

impl Problem {
    pub fn new(code: Code, message: impl Into<String>) -> Self {
        Self {
            code,
            message: message.into(),
            param: None,
            extra: None,
        }
    }

    pub fn invalid(code: Code, invalid: Invalid) -> Self {
        let problem = Self::new(code, invalid.message);
        if invalid.param.is_empty() {
            problem
        } else {
            problem.at(invalid.param)
        }
    }

    pub fn invalid_settings(invalid: Invalid) -> Self {
        Self::invalid(Code::INVALID_SETTINGS, invalid)
    }

    pub fn invalid_scope() -> Self {
        Self::new(Code::INVALID_REQUEST, ScopeId::RULE).at("scope")
    }

    pub fn at(mut self, param: impl Into<String>) -> Self {
        self.param = Some(param.into());
        self
    }

    /// For a problem inside the field `outer`.
    pub fn within(self, outer: &str) -> Self {
        let param = self
            .param
            .as_ref()
            .map_or(outer.into(), |inner| format!("{outer}.{inner}"));
        self.at(param)
    }

    pub fn with(mut self, extra: Extra) -> Self {
        self.extra = Some(Box::new(extra));
        self
    }

    /// Notes whom the gate refused, if that was a token.
    pub fn refusing(self, who: Actor) -> Self {
        match who {
            Actor::Token(token) => self.with(Extra::RefusedToken { token }),
            _ => self,
        }
    }

    pub fn refused_token(&self) -> Option<Id> {
        match self.extra.as_deref()? {
            Extra::RefusedToken { token } => Some(*token),
            _ => None,
        }
    }

    /// The fields that stand beside `error` in a reply.
    pub fn extra_fields(&self) -> Map<String, Value> {
        match serde_json::to_value(&self.extra) {
            Ok(Value::Object(fields)) => fields,
            _ => Map::new(),
        }
    }

    pub fn internal() -> Self {
        Self::new(
            Code::INTERNAL,
            "semula failed internally; its log has the place. Please report it.",
        )
    }
}

impl From<Invalid> for Problem {
    fn from(invalid: Invalid) -> Self {
        Self::invalid(Code::INVALID_REQUEST, invalid)
    }
}

impl From<Denied> for Problem {
    fn from(denied: Denied) -> Self {
        match denied {
            Denied::Hosted => Self::new(
                Code::FORBIDDEN,
                "The answerer and the upstream are not available on a hosted server.",
            ),
            Denied::InsufficientScope { needs } => Self::new(
                Code::INSUFFICIENT_SCOPE,
                format!("This needs a key with the {} role.", needs.as_str()),
            ),
            Denied::NeedsUnboundCredential => Self::new(
                Code::INSUFFICIENT_SCOPE,
                "This needs a key that is not bound to one project.",
            ),
        }
    }
}
