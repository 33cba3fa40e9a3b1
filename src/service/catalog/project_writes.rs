//! What every write of a project goes through: new keys where they are needed, and the audit log.

use super::rekey::rekey;
use crate::model::{Actor, Breaker, ProjectId, Settings, SourceKind, StoredProject};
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
    if before.upstream_dry_run && !settings.upstream_dry_run {
        tx.forget_dry_run(id).await?;
    }
    let mut changed = settings.differences(&before);
    for source in SourceKind::BOTH {
        let enabled = settings.is_on(source);
        if enabled != before.is_on(source) {
            tx.audit(who, Some(id), Audited::Switched { source, enabled })
                .await?;
        }
        changed.retain(|name| *name != source.switch());
    }
    changed.extend((name != stored.name).then_some("name"));
    if !changed.is_empty() {
        tx.audit(who, Some(id), Audited::ProjectConfigured { changed })
            .await?;
    }
    Ok(())
}

/// Follows a [`save_settings`] that switched a source off, in case it was on without that being
/// stored. True if it was on, either way.
pub async fn release_switch(
    tx: &mut Tx,
    session: &Session,
    who: Actor,
    id: &ProjectId,
    source: SourceKind,
    before: &Settings,
) -> Result<bool> {
    let (was_held, enabled) = (session.release_switch(who, id, source), false);
    if was_held && !before.is_on(source) {
        tx.audit(who, Some(id), Audited::Switched { source, enabled })
            .await?;
    }
    Ok(was_held || before.is_on(source))
}
