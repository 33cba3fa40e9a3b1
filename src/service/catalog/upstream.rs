//! Reading and resetting what a project has asked of the upstream.

use super::ProjectAdmin;
use crate::model::ProjectId;
use crate::policy::action;
use crate::service::gate::{Permit, no_such_project};
use crate::store::Audited;
use crate::wire::replies::UpstreamBudget;
use crate::wire::requests::Nothing;
use crate::wire::{Result, Unread};

impl ProjectAdmin {
    pub async fn upstream(
        &self,
        permit: Permit<'_, action::ReadProjects>,
        id: &str,
    ) -> Result<UpstreamBudget> {
        self.budget(&permit.project(id)?).await
    }

    pub async fn reset_upstream(
        &self,
        permit: Permit<'_, action::EnableAnswerer>,
        id: &str,
        asked: Unread<Nothing>,
    ) -> Result<UpstreamBudget> {
        let id = permit.project(id)?;
        asked.read()?;
        let mut tx = self.store.write().await?;
        tx.project(&id).await?.ok_or_else(no_such_project)?;
        tx.reset_upstream(&id).await?;
        tx.audit(permit.actor(), Some(&id), Audited::UpstreamReset)
            .await?;
        tx.commit().await?;
        self.budget(&id).await
    }

    async fn budget(&self, id: &ProjectId) -> Result<UpstreamBudget> {
        let mut db = self.store.read().await?;
        let (stored, project) = self.projects.current(&mut db, id).await?;
        Ok(UpstreamBudget {
            calls: stored.upstream.calls + stored.dry_run.calls,
            tokens: stored.upstream.tokens + stored.dry_run.tokens,
            max_calls: project.settings.upstream_max_calls,
            max_tokens: project.settings.upstream_max_tokens,
        })
    }
}
