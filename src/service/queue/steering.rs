//! What an admin can do about a parked call without answering it: have it tried again, or drop it.

use std::sync::Arc;

use super::answer::still_open;
use super::listing::no_such_call;
use crate::call::Id;
use crate::model::{Breaker, Pending};
use crate::policy::{Action, action};
use crate::service::gate::{Gate, Permit};
use crate::service::live::Projects;
use crate::store::{Audited, Store, Tx};
use crate::wire::replies::{Deleted, Retried};
use crate::wire::requests::{Nothing, RetryPending};
use crate::wire::{Readable, Result, Unread};

pub struct Steering {
    pub(in crate::service) store: Arc<Store>,
    pub(in crate::service) gate: Arc<Gate>,
    pub(in crate::service) projects: Arc<Projects>,
}

impl Steering {
    /// Lets the answerer take the call once more, and ends its project's pause.
    pub async fn retry(
        &self,
        permit: Permit<'_, action::RetryPending>,
        id: &str,
        asked: Unread<RetryPending>,
    ) -> Result<Retried> {
        // It pays for a run beyond the ceiling, which a site may have kept from admins.
        self.gate.permit::<action::StartRun>(permit.principal())?;
        let mut tx = self.store.write().await?;
        let (call, RetryPending { resume }) = parked_call(&mut tx, &permit, id, asked).await?;
        let (stored, project) = self.projects.current(&mut tx, &call.project).await?;
        tx.save_progress(call.id, &call.progress.forgive(stored.run))
            .await?;
        // Failures short of a pause still count, or retrying many calls would get round the breaker.
        let was_paused = stored
            .breaker
            .pause(project.settings.max_failures)
            .is_some();
        let ended_pause = was_paused && resume.unwrap_or(true);
        if ended_pause {
            tx.save_breaker(&stored.id, Breaker::CLEAR, true).await?;
        }
        let event = Audited::PendingRetried(call.id);
        tx.audit(permit.actor(), Some(&stored.id), event).await?;
        tx.commit().await?;
        Ok(Retried {
            id: call.id,
            project: call.project,
            ended_pause,
            paused: was_paused && !ended_pause,
            answerer_on: project.taker.is_some() && project.routes.source_for(call.api).is_some(),
        })
    }

    /// Its run is killed, and its callers are told. It stays counted towards `max_misses`.
    pub async fn drop_call(
        &self,
        permit: Permit<'_, action::DropPending>,
        id: &str,
        asked: Unread<Nothing>,
    ) -> Result<Deleted<Id>> {
        // It deletes an app's text, which a site may have kept from admins.
        self.gate
            .permit::<action::DeleteEntry>(permit.principal())?;
        let mut tx = self.store.write().await?;
        let (Pending { id, project, .. }, Nothing {}) =
            parked_call(&mut tx, &permit, id, asked).await?;
        tx.delete_pending(id).await?;
        let event = Audited::PendingDeleted(id);
        tx.audit(permit.actor(), Some(&project), event).await?;
        tx.commit().await?;
        Ok(Deleted { id, deleted: true })
    }
}

async fn parked_call<A: Action, T: Readable>(
    tx: &mut Tx,
    permit: &Permit<'_, A>,
    id: &str,
    asked: Unread<T>,
) -> Result<(Pending, T)> {
    let call = tx.pending(Id::parse(id).ok_or_else(no_such_call)?).await?;
    let call = call
        .filter(|call| permit.covers(&call.project))
        .ok_or_else(no_such_call)?;
    let request = asked.read()?;
    still_open(&call).map(|()| (call, request))
}
