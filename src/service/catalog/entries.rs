//! Reviewing recordings: listing, reading, adding, editing, pinning and deleting entries.

use std::sync::Arc;

use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::entry_changes::{Changes, check_write};
use super::entry_writes::Author;
use super::search::search;
use super::settle::settle;
use crate::call::{Answer, Id, Request, Submission, judge};
use crate::model::{Entry, Origin, Page, Provenance, Response};
use crate::policy::{Action, action};
use crate::service::gate::{Gate, Permit};
use crate::service::journal::Journal;
use crate::service::live::Projects;
use crate::service::session::Project;
use crate::service::threads::slow_work;
use crate::store::{Audited, Db, EntryFilter, Store};
use crate::wire::replies::{self, Deleted, History};
use crate::wire::requests::{
    Asking, DeleteEntry, Forcing, ListEntries, Pinning, UpdateEntry, UpsertEntry,
};
use crate::wire::{Code, Extra, Problem, Result, Unread, field, must_be};

type Reading<'p> = Permit<'p, action::ReadEntries>;
type Writing<'p> = Permit<'p, action::WriteEntry>;

#[derive(Clone)]
pub struct Entries {
    pub(in crate::service) store: Arc<Store>,
    pub(in crate::service) gate: Arc<Gate>,
    pub(in crate::service) journal: Arc<Journal>,
    pub(in crate::service) projects: Arc<Projects>,
}

impl Entries {
    pub async fn list(
        &self,
        permit: Reading<'_>,
        project: &str,
        asked: Unread<ListEntries>,
    ) -> Result<replies::Entries> {
        let project = self.projects.named(&permit, project).await?;
        let ListEntries {
            q: text,
            pinned,
            origin,
            never_hit,
            limit,
            offset,
        } = asked.read()?;
        let (filter, page) = (
            EntryFilter {
                text,
                pinned,
                origin,
                never_hit,
            },
            Page::asked(limit, offset),
        );
        self.journal.write_hit_counts().await;
        let (total, entries) = match &filter.text {
            Some(text) => search(&self.store, &project, &filter, text, page).await?,
            None => {
                let mut db = self.store.read().await?;
                let total = db.count_entries(&project.id, &filter).await?;
                (total, db.entries(&project.id, &filter, page).await?)
            }
        };
        let next_offset =
            Some(u64::from(page.offset) + entries.len() as u64).filter(|next| *next < total);
        let entries =
            slow_work(move || entries.iter().map(|entry| view(&project, entry)).collect()).await?;
        Ok(replies::Entries {
            total,
            next_offset,
            entries,
        })
    }

    pub async fn get(&self, permit: Reading<'_>, id: &str) -> Result<replies::Entry> {
        self.journal.write_hit_counts().await;
        let entry = covered_entry(&permit, &mut self.store.read().await?, id).await?;
        Ok(view(&*self.projects.get(&entry.project).await?, &entry))
    }

    pub async fn history(&self, permit: Reading<'_>, id: &str) -> Result<History> {
        let mut db = self.store.read().await?;
        let entry = covered_entry(&permit, &mut db, id).await?;
        let entry_id = entry.recording.id;
        Ok(History {
            entry_id,
            version: entry.version,
            revisions: db.revisions(entry_id).await?,
        })
    }

    /// Adds an entry, or with `version` replaces the response of the one that exists. True when it
    /// is new.
    pub async fn upsert(
        &self,
        permit: Writing<'_>,
        project: &str,
        asked: Unread<UpsertEntry>,
        origin: Origin,
    ) -> Result<(bool, replies::Entry)> {
        // The reply shows the entry.
        self.gate
            .permit::<action::ReadEntries>(permit.principal())?;
        let earlier = self.projects.named(&permit, project).await?;
        let mut request = parse_request(asked.peek::<Asking>()?.request)?;
        let UpsertEntry {
            response, version, ..
        } = asked.read()?;
        let mut keys = earlier.admit(&mut request);
        check_schemas(&request)
            .await
            .map_err(|problem| problem.within(field!(UpsertEntry.request)))?;
        let answer = judged(&request, field!(UpsertEntry.response), response).await?;
        let answer = answer.ok_or_else(|| {
            must_be(
                field!(UpsertEntry.response),
                r#"given, such as {"content": "Hello"}"#,
            )
        })?;
        let probes = request.probes();

        let mut tx = self.store.write().await?;
        let (_, project) = self.projects.current(&mut tx, &earlier.id).await?;
        if !project.settings.makes_the_same_keys_as(&earlier.settings) {
            keys = project.admit(&mut request);
        }
        let Some((_, existing)) = tx.recording_for(&project.id, keys).await? else {
            let (id, now) = (Id::new(), tx.now());
            let response = Response::new(0, answer, Provenance::of(origin).into(), now);
            let entry = Entry::new(
                id,
                project.id.clone(),
                keys.current,
                request,
                response,
                origin,
                now,
            );
            Author {
                who: permit.actor(),
                project: &project,
            }
            .save_new(&mut tx, &entry, &probes)
            .await?;
            settle(&mut tx, &project, &entry.recording).await?;
            tx.audit(permit.actor(), Some(&project.id), Audited::EntryCreated(id))
                .await?;
            tx.commit().await?;
            return Ok((true, view(&project, &entry)));
        };
        let id = existing.id.to_string();
        let Some(version) = version else {
            let current = covered_entry(&permit, &mut tx, &id).await?;
            drop(tx);
            let message = format!(
                "Entry {id} already answers this request. Send its `version` to replace the \
                 response."
            );
            return Err(
                Problem::new(Code::ENTRY_EXISTS, message).with(Extra::Exists {
                    current: view(&project, &current),
                }),
            );
        };
        drop(tx);
        let changes = Changes {
            version,
            response: Some(answer),
            ..Changes::default()
        };
        Ok((false, self.change(&permit, &id, changes, origin).await?))
    }

    pub async fn update(
        &self,
        permit: Writing<'_>,
        id: &str,
        asked: Unread<UpdateEntry>,
        editor: Origin,
    ) -> Result<replies::Entry> {
        let who = permit.principal();
        self.gate.permit::<action::ReadEntries>(who)?;
        let pinned = asked.peek::<Pinning>()?.pinned;
        let force = asked.peek::<Forcing>()?.force.unwrap_or(false);
        if pinned.is_some() {
            self.gate.permit::<action::PinEntry>(who)?;
        }
        if force {
            self.gate.permit::<action::ForceEntry>(who)?;
        }
        let request = covered_entry(&permit, &mut self.store.read().await?, id)
            .await?
            .request;
        let (
            UpdateEntry {
                version,
                response,
                sample,
                add_response,
                selection,
                ..
            },
            rest,
        ) = asked.split()?;
        let response = judged(&request, field!(UpdateEntry.response), response).await?;
        let add_response = judged(&request, field!(UpdateEntry.add_response), add_response).await?;
        rest.finish()?;
        self.change(
            &permit,
            id,
            Changes {
                version,
                response,
                sample,
                add_response,
                selection,
                pinned,
                force,
            },
            editor,
        )
        .await
    }

    async fn change(
        &self,
        permit: &Writing<'_>,
        id: &str,
        changes: Changes,
        editor: Origin,
    ) -> Result<replies::Entry> {
        let (who, forced) = (permit.actor(), changes.force);
        let mut tx = self.store.write().await?;
        let mut entry = covered_entry(permit, &mut tx, id).await?;
        let (_, project) = self.projects.current(&mut tx, &entry.project).await?;
        let edit = changes.apply(&mut entry, editor, tx.now())?;
        Author {
            who,
            project: &project,
        }
        .save_edit(&mut tx, &mut entry, edit)
        .await?;
        settle(&mut tx, &project, &entry.recording).await?;
        let event = Audited::EntryUpdated {
            entry: entry.recording.id,
            version: entry.version,
            pinned: entry.recording.pinned,
            forced,
        };
        tx.audit(who, Some(&project.id), event).await?;
        tx.commit().await?;
        Ok(view(&project, &entry))
    }

    /// The next identical call is a miss, and is answered afresh.
    pub async fn delete(
        &self,
        permit: Permit<'_, action::DeleteEntry>,
        id: &str,
        asked: Unread<DeleteEntry>,
    ) -> Result<Deleted<Id>> {
        let forced = asked.peek::<Forcing>()?.force.unwrap_or(false);
        if forced {
            self.gate.permit::<action::ForceEntry>(permit.principal())?;
        }
        let version = || Ok(asked.read()?.version);
        self.delete_at(permit, id, version, forced).await
    }

    /// `version` is read once the entry is found, so that a 404 comes before a 400.
    pub(in crate::service) async fn delete_at(
        &self,
        permit: Permit<'_, action::DeleteEntry>,
        id: &str,
        version: impl FnOnce() -> Result<i64>,
        forced: bool,
    ) -> Result<Deleted<Id>> {
        let mut tx = self.store.write().await?;
        let entry = covered_entry(&permit, &mut tx, id).await?;
        check_write(&entry, version()?, forced)?;
        let id = entry.recording.id;
        tx.delete_entry(&entry).await?;
        tx.audit(
            permit.actor(),
            Some(&entry.project),
            Audited::EntryDeleted { entry: id, forced },
        )
        .await?;
        tx.commit().await?;
        Ok(Deleted { id, deleted: true })
    }
}

fn view(project: &Project, entry: &Entry) -> replies::Entry {
    let (request, recording) = (project.shown_of(entry), &entry.recording);
    replies::Entry {
        id: recording.id,
        project: entry.project.clone(),
        version: entry.version,
        pinned: recording.pinned,
        selection: recording.selection,
        key_version: Some(recording.keys.version as u8),
        origin: entry.origin,
        hit_count: entry.hit_count,
        created_at: recording.created_at,
        updated_at: recording.updated_at,
        last_message: request.last_message(),
        preview: recording
            .responses
            .iter()
            .next()
            .map(|first| first.answer.preview()),
        request: json!(request),
        responses: recording.responses.clone(),
    }
}

async fn covered_entry<A: Action>(permit: &Permit<'_, A>, db: &mut Db, id: &str) -> Result<Entry> {
    let missing = || {
        Problem::new(
            Code::ENTRY_NOT_FOUND,
            "There is no such entry. `semula entry list PROJECT` shows them.",
        )
    };
    let entry = db.entry(Id::parse(id).ok_or_else(missing)?).await?;
    entry
        .filter(|entry| permit.covers(&entry.project))
        .ok_or_else(missing)
}

async fn judged(
    request: &Request,
    name: &str,
    sent: Option<Box<RawValue>>,
) -> Result<Option<Arc<Answer>>> {
    let Some(sent) = sent else { return Ok(None) };
    let answer = slow_work(|| judge(request, Submission::Json(sent.get()))).await?;
    let answer =
        answer.map_err(|invalid| Problem::invalid(Code::INVALID_ANSWER, invalid).within(name))?;
    Ok(Some(Arc::new(answer)))
}

/// Reads the field `request` of an admin request.
pub fn parse_request(body: Value) -> Result<Request> {
    Request::from_chat(body).map_err(|invalid| Problem::from(invalid).within("request"))
}

/// Refuses a request to which no answer could be checked.
async fn check_schemas(request: &Request) -> Result<()> {
    Ok(slow_work(|| request.check_answerable()).await??)
}
