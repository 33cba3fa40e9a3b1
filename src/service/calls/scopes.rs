//! Resetting a scope.

use super::Calls;
use crate::model::ScopeId;
use crate::policy::action;
use crate::service::gate::Permit;
use crate::wire::replies::ScopeReset;
use crate::wire::requests::Nothing;
use crate::wire::{Problem, Result, Unread};

impl Calls {
    pub async fn reset_scope(
        &self,
        permit: Permit<'_, action::ResetScope>,
        project: &str,
        name: &str,
        asked: Unread<Nothing>,
    ) -> Result<ScopeReset> {
        let (gate, who) = (&self.parking.gate, permit.principal());
        // A site policy from before scopes that keeps a role from calling keeps it from this too.
        gate.permit::<action::Call>(who)?;
        let project = self.projects.named(&permit, project).await?;
        let scope = ScopeId::named(name.as_bytes()).ok_or_else(Problem::invalid_scope)?;
        asked.read()?;
        let mut tx = self.store.write_unsynced().await?;
        tx.reset_scope(&project.id, scope).await?;
        tx.commit().await?;
        // Only now, so that a reset which fails loses no miss.
        let unserved = self.scopes.leave(&project.id, project.epoch, scope);
        let may_read = gate.permit::<action::ReadEntries>(who).is_ok()
            && gate.permit::<action::ReadPending>(who).is_ok();
        Ok(unserved.shown(project.id.clone(), name, permit.actor(), may_read))
    }
}
