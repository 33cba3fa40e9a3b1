//! Where an accepted answer goes: into a new entry, or into the one that its call belongs to.

use std::sync::Arc;

use serde_json::json;

use super::aliases::{drop_aliases_for, drop_unfit_aliases};
use super::entry_writes::{Author, Edit};
use crate::call::{Id, KeyVersion, Request, judge_payload};
use crate::model::{Actor, Entry, Origin, Pending, Recording, Response, Selection};
use crate::service::session::Project;
use crate::store::Tx;
use crate::wire::{Code, Problem, Result};

/// An answer, with the request that it was given to.
pub struct Given<'a> {
    pub who: Actor,
    pub project: &'a Project,
    pub request: Request,
    pub response: Response,
    pub probes: Vec<String>,
    pub origin: Origin,
}

/// Returns the id of the entry that now has the answer.
pub async fn file_answer(tx: &mut Tx, call: &Pending, given: Given<'_>) -> Result<Id> {
    let entry = tx.recording(&call.project, call.key).await?;
    let entry = entry.filter(|entry| entry.has_key(call.key));
    file(tx, entry, call.reserved_entry_id, given).await
}

/// The answer to one input of a batch. Where another batch has brought one meanwhile, an app may
/// have that already, and it stays. Returns the entry, and whether it took this answer.
pub async fn file_vector(tx: &mut Tx, mut given: Given<'_>) -> Result<(Id, bool)> {
    let project = given.project;
    let key = project.admit(&mut given.request).current;
    let entry = tx.recording(&project.id, key).await?;
    match project.servable(entry.as_ref(), 0) {
        Some(served) => Ok((served.id.entry, false)),
        None => {
            let entry = entry.filter(|entry| entry.has_key(key));
            Ok((file(tx, entry, Id::new(), given).await?, true))
        }
    }
}

/// `entry` is the request's own. One that only serves it through an alias takes no answer to it.
async fn file(
    tx: &mut Tx,
    entry: Option<Recording>,
    reserved: Id,
    mut given: Given<'_>,
) -> Result<Id> {
    let Some(recording) = entry else {
        return add_entry(tx, reserved, given).await;
    };
    let project = given.project;
    if project.may_replace_entries() && recording.keys.version == KeyVersion::CURRENT {
        drop_aliases_for(tx, project, project.admit(&mut given.request)).await?;
    }
    add_response(tx, recording.id, given).await
}

async fn add_entry(tx: &mut Tx, reserved: Id, mut given: Given<'_>) -> Result<Id> {
    let keys = given.project.admit(&mut given.request);
    let found = tx.recording_for(&given.project.id, keys).await?;
    let has_alias = found
        .as_ref()
        .is_some_and(|(_, it)| it.serves_by_alias(keys));
    let superseded = match found.filter(|_| !has_alias) {
        Some((_, old)) if given.project.is_superseded(&old, keys) => tx.entry(old.id).await?,
        // The call was parked under the key of an older entry, which has been deleted since.
        Some((key, other)) if key == keys.current => {
            return add_response(tx, other.id, given).await;
        }
        _ => None,
    };
    // After a change of keys, an entry that no longer matches this call may have its reserved id.
    let id = if tx.recording_by_id(reserved).await?.is_some() {
        Id::new()
    } else {
        reserved
    };
    let Given {
        who,
        project,
        request,
        response,
        probes,
        origin,
    } = given;
    let new = Entry::new(
        id,
        project.id.clone(),
        keys.current,
        request,
        response,
        origin,
        tx.now(),
    );
    let author = Author { who, project };
    if let Some(old) = superseded {
        author.save_over(tx, &old, new, &probes).await?;
        return Ok(old.recording.id);
    }
    author.save_new(tx, &new, &probes).await?;
    if has_alias {
        drop_aliases_for(tx, project, keys).await?;
    }
    Ok(id)
}

async fn add_response(tx: &mut Tx, id: Id, given: Given<'_>) -> Result<Id> {
    let Given {
        who,
        project,
        request,
        mut response,
        ..
    } = given;
    let mut entry = tx.entry(id).await?.ok_or_else(Problem::internal)?;
    let (recording, sample) = (&mut entry.recording, response.sample);
    let replaced = recording.responses.get(sample);
    // Only `--rerecord` parks a sample that exists, and the entry may have been pinned since.
    if recording.pinned && replaced.is_some() {
        return Ok(id);
    }
    // An older entry may hold a credential that the answerer was not shown, and its bundle must
    // still load.
    if recording.keys.version != KeyVersion::CURRENT {
        // The reason could quote that credential, and would reach the answerer.
        let unfit = || {
            format!(
                "The answer does not fit the request as entry {id} holds it. Delete that entry to \
                 record it afresh."
            )
        };
        judge_payload(
            &entry.request.as_asked(project.settings.legacy_match),
            json!(*response.answer),
        )
        .map_err(|_| Problem::new(Code::INVALID_ANSWER, unfit()).at("message"))?;
    }
    // A pinned entry may gain a sample, but not one that its selection would then serve.
    let is_first = recording
        .responses
        .iter()
        .all(|other| other.is_spare || sample < other.sample);
    let would_be_selected = is_first || recording.selection != Selection::First;
    response.is_spare = replaced.map_or(recording.pinned && would_be_selected, |replaced| {
        replaced.is_spare
    });

    // An entry that is recorded afresh takes the parameters of its new answers.
    let differing = request.differing_params(&recording.params, &project.keying.matching);
    let takes_params = replaced.is_some() && !differing.is_empty();
    let answer = response.answer.clone();
    recording.responses.set(response);
    if takes_params {
        Arc::make_mut(&mut entry.request).adopt_params(&request, &differing);
        entry.recording.params = entry.request.param_hashes();
        tx.replace_entry(&entry, &entry.request.probes()).await?;
    }
    drop_unfit_aliases(tx, project, &entry, &answer).await?;
    let edit = Edit {
        summary: format!("recorded sample {sample}"),
        forced: false,
        changes_answers: true,
    };
    Author { who, project }
        .save_edit(tx, &mut entry, edit)
        .await
        .map(|()| id)
}
