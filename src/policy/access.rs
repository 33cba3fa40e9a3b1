//! Who may do what, as `policy/access.toml` says. The gate in `service/gate` asks before each
//! action.

use std::collections::BTreeMap;

use super::role::Role;
use super::rulebook::{AccessRules, Policy};

/// All that the decision knows of whoever asks.
#[derive(Clone, Copy)]
pub struct Standing {
    pub role: Role,
    /// Whether the key is good for one project only.
    pub is_bound: bool,
    /// Whether it is the server's own worker.
    pub is_worker: bool,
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
        ResetScope "reset_scope"
        ReadStatus "read_status"
        ReadPending "read_pending"
        ClaimPending "claim_pending"
        AnswerPending "answer_pending"
        RetryPending "retry_pending"
        DropPending "drop_pending"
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
        Access {
            roles: policy.roles.clone(),
            built_in_roles,
            rules: policy.access.clone(),
            hosted,
        }
    }

    pub fn allows<A: Action>(&self, who: Standing) -> Result<(), Denied> {
        self.decide(A::NAME, who)
    }

    pub fn requires_max_misses(&self) -> bool {
        self.rules.require_max_misses
    }

    pub(super) fn decide(&self, action: &str, who: Standing) -> Result<(), Denied> {
        if self.hosted && self.rules.never_hosted.contains(action) {
            return Err(Denied::Hosted);
        }
        // A site raises roles for callers. The worker is not one: it would pay for answers that it
        // cannot store.
        let roles = if who.is_worker {
            &self.built_in_roles
        } else {
            &self.roles
        };
        let needs = roles.get(action).copied().unwrap_or(Role::Operator);
        if who.role < needs {
            return Err(Denied::InsufficientScope { needs });
        }
        if who.is_bound && self.rules.server_wide.contains(action) {
            return Err(Denied::NeedsUnboundCredential);
        }
        Ok(())
    }
}
