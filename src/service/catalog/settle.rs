//! Releasing parked calls whose answer has arrived some other way than by answering them.

use crate::model::{Page, Recording, Status};
use crate::service::session::Project;
use crate::store::Tx;
use crate::wire::Result;

/// After one entry was written.
pub async fn settle(tx: &mut Tx, project: &Project, recording: &Recording) -> Result<()> {
    for pending in tx.parked_under(&project.id, recording.keys.own).await? {
        if project.servable(Some(recording), pending.sample).is_some() {
            tx.mark_answered(&pending, recording.id).await?;
        }
    }
    Ok(())
}

/// After an import, or a change of keys.
pub async fn settle_all(tx: &mut Tx, project: &Project) -> Result<()> {
    for pending in tx
        .pending_rows(Some(&project.id), Some(Status::Pending), Page::EVERYTHING)
        .await?
    {
        let recording = tx.recording(&project.id, pending.key).await?;
        if let Some(served) = project.servable(recording.as_ref(), pending.sample) {
            tx.mark_answered(&pending, served.id.entry).await?;
        }
    }
    Ok(())
}
