//! The two proofs that the gate hands out, and the projects that they reach.

use std::marker::PhantomData;

use crate::model::{Actor, ProjectId};
use crate::policy::{Access, Action, Role, Standing};
use crate::wire::{Code, Problem, Result};

/// Someone whom the gate has identified.
#[derive(Clone)]
pub struct Principal {
    actor: Actor,
    role: Role,
    project: Option<ProjectId>,
}

impl Principal {
    pub(super) fn new(actor: Actor, role: Role, project: Option<ProjectId>) -> Self {
        Self {
            actor,
            role,
            project,
        }
    }

    pub fn actor(&self) -> Actor {
        self.actor
    }

    pub fn role(&self) -> Role {
        self.role
    }

    /// The one project that the key is good for, if it is bound.
    pub fn project(&self) -> Option<&ProjectId> {
        self.project.as_ref()
    }

    /// The project that a request means when it names none.
    pub fn home(&self) -> &str {
        self.project().map_or(ProjectId::DEFAULT, ProjectId::as_str)
    }
}

/// Proof that `policy/access.toml` lets this principal do the action `A`.
pub struct Permit<'p, A> {
    principal: &'p Principal,
    action: PhantomData<fn() -> A>,
}

impl<'p, A: Action> Permit<'p, A> {
    pub(super) fn ask(access: &Access, principal: &'p Principal) -> Result<Self> {
        access.allows::<A>(Standing {
            role: principal.role,
            is_bound: principal.project.is_some(),
            is_worker: principal.actor == Actor::Answerer,
        })?;
        Ok(Self {
            principal,
            action: PhantomData,
        })
    }

    pub fn principal(&self) -> &'p Principal {
        self.principal
    }

    pub fn actor(&self) -> Actor {
        self.principal.actor
    }

    pub fn covers(&self, project: &ProjectId) -> bool {
        self.principal.project().is_none_or(|own| own == project)
    }

    /// The project of this name, if the permit covers it. It need not exist.
    pub fn project(&self, name: &str) -> Result<ProjectId> {
        ProjectId::parse(name)
            .filter(|id| self.covers(id))
            .ok_or_else(no_such_project)
    }

    /// The one project that a list is limited to: the one asked for, else the token's, else none.
    pub fn scope(&self, asked: Option<ProjectId>) -> Result<Option<ProjectId>> {
        match asked {
            Some(id) if self.covers(&id) => Ok(Some(id)),
            Some(_) => Err(no_such_project()),
            None => Ok(self.principal.project.clone()),
        }
    }
}

/// Also for a project that a token is not bound to, so that a tenant learns nothing of the others.
pub fn no_such_project() -> Problem {
    let message = "There is no such project. `semula project list` shows them, and \
                   `semula project create` makes one.";
    Problem::new(Code::PROJECT_NOT_FOUND, message).at("project")
}
