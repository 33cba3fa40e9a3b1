//! What every write of a project goes through: new keys where they are needed, and the audit log.

use super::rekey::rekey;
use crate::model::{Actor, Breaker, ProjectId, Settings, StoredProject};
use crate::service::live::Projects;
use crate::service::session::{Session, stored_settings};
use crate::store::{Audited, Tx};
use crate::wire::Result;

/// False when it exists already.
pub async fn add_project(tx: &mut Tx, who: Actor, id: &ProjectId, name: &str) -> Result<bool> {
    let is_new = tx.create_project(id, name, &Settings::default()).await?;
    if is_new {
        tx.audit(who, Some(id), Audited::ProjectCreated).await?;
    }
    Ok(is_new)
}

/// `stored` is the project as it was. Saving it, changed or not, also tells the caches.
pub async fn save_settings(
    tx: &mut Tx,
    projects: &Projects,
    who: Actor,
    stored: &StoredProject,
    name: &str,
    settings: &Settings,
) -> Result<()> {
    let (id, before) = (&stored.id, stored_settings(stored)?);
    tx.update_project(id, name, settings).await?;
    if !settings.makes_the_same_keys_as(&before) {
        let (_, project) = projects.current(tx, id).await?;
        rekey(tx, &project, false).await?;
        tx.reset_sample_counts(id).await?;
    }
    if settings.samples != before.samples {
        tx.level_sample_counts(id).await?;
    }
    if settings.max_failures != before.max_failures {
        tx.save_breaker(id, Breaker::CLEAR, false).await?;
    }
    if settings.answerer != before.answerer {
        tx.audit(
            who,
            Some(id),
            Audited::AnswererSwitched {
                enabled: settings.answerer,
            },
        )
        .await?;
    }
    let mut changed = settings.differences(&before);
    changed.retain(|name| *name != "answerer");
    changed.extend((name != stored.name).then_some("name"));
    if !changed.is_empty() {
        tx.audit(who, Some(id), Audited::ProjectConfigured { changed })
            .await?;
    }
    Ok(())
}

/// Follows a [`save_settings`] that switched the answerer off, in case it was on without that being
/// stored. True if it was held on.
pub async fn release_switch(
    tx: &mut Tx,
    session: &Session,
    who: Actor,
    id: &ProjectId,
    was_stored_on: bool,
) -> Result<bool> {
    let was_held = session.release_switch(who, id);
    if was_held && !was_stored_on {
        tx.audit(who, Some(id), Audited::AnswererSwitched { enabled: false })
            .await?;
    }
    Ok(was_held)
}
