//! What a start does to the database before the first call.

use super::catalog::upgrade_keys;
use super::gate::fingerprint;
use super::live::Projects;
use crate::model::{Actor, ProjectId, Settings};
use crate::policy::{Answerer, Approved, Confinement, Target};
use crate::secret::Secret;
use crate::store::{Audited, Store, Tx};
use crate::wire::Result;

pub async fn prepare_database(
    store: &Store,
    projects: &Projects,
    approved: &Approved,
    operator_key: &Secret,
) -> Result<()> {
    let mut tx = store.write().await?;
    upgrade_keys(&mut tx, projects).await?;
    let settings = Settings::default();
    tx.create_project(&ProjectId::default(), ProjectId::DEFAULT, &settings)
        .await?;
    tx.prune().await?;
    audit_start(&mut tx, approved, operator_key).await?;
    Ok(tx.commit().await?)
}

async fn audit_start(tx: &mut Tx, approved: &Approved, operator_key: &Secret) -> Result<()> {
    let (now, confinement) = match approved.answerer().map(Answerer::target) {
        None => (0, Confinement::None),
        Some(Target::Webhook(webhook)) => {
            (fingerprint(operator_key, [&webhook.url]), Confinement::None)
        }
        Some(Target::Command(command)) => {
            let argv = [&command.program].into_iter().chain(&command.args);
            (fingerprint(operator_key, argv), command.confinement.clone())
        }
    };
    let upstream = approved
        .upstream()
        .map_or(0, |it| fingerprint(operator_key, [it.url()]));
    let is_first_start = tx.meta_if_set("answerer").await?.is_none();
    let mut has_changed = false;
    for (name, now) in [("answerer", now), ("upstream", upstream)] {
        has_changed |= tx.meta_if_set(name).await?.unwrap_or(0) != now;
        tx.set_meta(name, now).await?;
    }
    let event = Audited::ServerStarted {
        policy: approved.digest(),
        confinement,
        answerer_changed: has_changed && !is_first_start,
    };
    Ok(tx.audit(Actor::Server, None, event).await?)
}
