//! Who may do what: `policy/access.toml` as a gate. A service method takes a [`Permit`], and only this file makes one.

use std::collections::BTreeMap;
use std::marker::PhantomData;

use serde::{Deserialize, Serialize};

use super::rulebook::{AccessRules, Policy};

/// Each role includes those before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Role {
    Replay,
    Record,
    Admin,
    Operator,
}

impl Role {
    pub fn as_str(self) -> &'static str {
        match self {
            Role::Replay => "replay",
            Role::Record => "record",
            Role::Admin => "admin",
            Role::Operator => "operator",
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PrincipalKind {
    Operator,
    Token,
    /// A caller of an open `/v1`.
    Open,
    /// The server's own worker.
    Answerer,
    /// The app under `semula run`.
    Run,
}

impl PrincipalKind {
    pub fn as_str(self) -> &'static str {
        match self {
            PrincipalKind::Operator => "operator",
            PrincipalKind::Token => "token",
            PrincipalKind::Open => "open",
            PrincipalKind::Answerer => "answerer",
            PrincipalKind::Run => "run",
        }
    }
}

#[derive(Clone, Debug)]
pub struct Principal {
    pub kind: PrincipalKind,
    pub id: String,
    pub role: Role,
    pub project: Option<String>,
}

pub trait Action {
    /// Its key in `policy/access.toml`.
    const NAME: &'static str;
}

/// One type for each action, so that a permit for one cannot be spent on another.
pub mod action {
    macro_rules! actions {
        ($($action:ident $name:literal)*) => {
            $(
                pub struct $action;
                impl super::Action for $action {
                    const NAME: &'static str = $name;
                }
            )*
            #[cfg(test)]
            pub const NAMES: &[&str] = &[$($name),*];
        };
    }

    actions! {
        Call "call"
        Park "park"
        ReadStatus "read_status"
        ReadPending "read_pending"
        ClaimPending "claim_pending"
        AnswerPending "answer_pending"
        ReadEntries "read_entries"
        WriteEntry "write_entry"
        ReadProjects "read_projects"
        ReadLog "read_log"
        ReadMetrics "read_metrics"
        CreateProject "create_project"
        ConfigureProject "configure_project"
        DeleteProject "delete_project"
        StartRun "start_run"
        EnableAnswerer "enable_answerer"
        DisableAnswerer "disable_answerer"
        PinEntry "pin_entry"
        ForceEntry "force_entry"
        DeleteEntry "delete_entry"
        Import "import"
        Export "export"
        ReadAudit "read_audit"
        ManageTokens "manage_tokens"
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Denied {
    Hosted,
    InsufficientScope { needs: Role },
    NeedsUnboundCredential,
}

pub struct Permit<'p, A> {
    principal: &'p Principal,
    action: PhantomData<fn() -> A>,
}

impl<'p, A> Permit<'p, A> {
    pub fn principal(&self) -> &'p Principal {
        self.principal
    }

    pub fn covers(&self, project: &str) -> bool {
        self.principal.project.as_deref().is_none_or(|own| own == project)
    }
}

#[derive(Clone)]
pub struct Access {
    roles: BTreeMap<String, Role>,
    built_in_roles: BTreeMap<String, Role>,
    rules: AccessRules,
    hosted: bool,
}

impl Access {
    pub(super) fn new(policy: &Policy, hosted: bool) -> Self {
        let built_in_roles = Policy::built_in().roles;
        Access { roles: policy.roles.clone(), built_in_roles, rules: policy.access.clone(), hosted }
    }

    pub fn permit<'p, A: Action>(&self, who: &'p Principal) -> Result<Permit<'p, A>, Denied> {
        self.decide(A::NAME, who).map(|()| Permit { principal: who, action: PhantomData })
    }

    pub fn requires_max_misses(&self) -> bool {
        self.rules.require_max_misses
    }

    pub(super) fn decide(&self, action: &str, who: &Principal) -> Result<(), Denied> {
        if self.hosted && self.rules.never_hosted.contains(action) {
            return Err(Denied::Hosted);
        }
        // A site raises roles for callers. The worker is not one: it would pay for answers that it cannot store.
        let roles = if who.kind == PrincipalKind::Answerer { &self.built_in_roles } else { &self.roles };
        let needs = roles.get(action).copied().unwrap_or(Role::Operator);
        if who.role < needs {
            return Err(Denied::InsufficientScope { needs });
        }
        if who.project.is_some() && self.rules.server_wide.contains(action) {
            return Err(Denied::NeedsUnboundCredential);
        }
        Ok(())
    }
}
