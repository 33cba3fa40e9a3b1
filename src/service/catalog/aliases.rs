//! What recording does to aliases. Somebody accepted each for the answers that its entry had then.

use crate::call::{Answer, CallKeys, Id, Request};
use crate::model::Entry;
use crate::service::session::Project;
use crate::store::Tx;
use crate::wire::Result;

/// For a call that has got an entry of its own, in front of which an older alias would stand.
pub async fn drop_aliases_for(tx: &mut Tx, project: &Project, keys: CallKeys) -> Result<()> {
    for alias in tx.aliases_keyed(&project.id, keys).await? {
        drop_alias(tx, project, alias).await?;
    }
    Ok(())
}

/// For an entry that has a new answer. A call that this does not fit had better miss than get it.
pub async fn drop_unfit_aliases(
    tx: &mut Tx,
    project: &Project,
    entry: &Entry,
    answer: &Answer,
) -> Result<()> {
    let (id, mut after) = (entry.recording.id, None);
    let fits = |request: &Request| {
        let asked = request.as_asked(project.settings.legacy_match);
        answer.check_fit(&entry.request, &asked).is_ok()
    };
    loop {
        let aliases = tx.aliases_of(id, after).await?;
        // An answer that is kept though it is invalid says nothing about an alias.
        let Some(last) = aliases.last().filter(|_| fits(&entry.request)) else {
            return Ok(());
        };
        after = Some(last.id);
        for alias in aliases.iter().filter(|alias| !fits(&alias.request)) {
            drop_alias(tx, project, alias.id).await?;
            project.summary.notice(format!(
                "Alias {} is deleted, since the new answer of entry {id} does not fit its request. \
                 That call now needs a recording of its own.",
                alias.id
            ));
        }
    }
}

async fn drop_alias(tx: &mut Tx, project: &Project, alias: Id) -> Result<()> {
    tx.delete_alias(&project.id, alias).await?;
    project.unmirror_alias(alias).await
}
