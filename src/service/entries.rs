//! Reviewing recordings: listing, reading, adding, editing, pinning and deleting entries.

use std::sync::Arc;

use serde_json::{Value, json};

use super::entry_writes::Edit;
use super::fields::must_be;
use super::nearest::parse_request;
use super::park::check_schemas;
use super::{Code, Fields, Problem, Project, Result, Service, costly};
use crate::call::{Answer, Id, Request, Submission, judge};
use crate::policy::{Action, Permit, action};
use crate::store::{Audited, Db, Entry, EntryFilter, Origin, Response, Responses, Selection};

const VERSION: &str = "the entry's current version, as last read";

/// The changes that one request asks for.
#[derive(Default)]
struct Changes {
    version: i64,
    response: Option<Arc<Answer>>,
    /// The one sample that `response` replaces. Without it, `response` replaces them all.
    sample: Option<u32>,
    add_response: Option<Arc<Answer>>,
    selection: Option<Selection>,
    pinned: Option<bool>,
    force: bool,
}

impl Changes {
    fn apply(self, entry: &mut Entry) -> Result<Edit> {
        let recording = &mut entry.recording;
        let changes_answers = self.response.is_some() || self.add_response.is_some();
        let mut done = Vec::new();
        match (self.response, self.sample) {
            (Some(answer), Some(sample)) => {
                let is_spare = recording.responses.get(sample).is_some_and(|replaced| replaced.is_spare);
                recording.responses.set(Response { is_spare, ..Response::new(sample, answer) });
                done.push(format!("replaced sample {sample}"));
            }
            (Some(answer), None) => {
                recording.responses = Responses::only(Response::new(0, answer));
                done.push("replaced the response".into());
            }
            (None, Some(_)) => return Err(must_be("response", "given with `sample`")),
            (None, None) => {}
        }
        if let Some(answer) = self.add_response {
            let sample = recording.responses.next_sample();
            if sample >= Responses::MOST {
                return Err(must_be("add_response", "left out: an entry has at most 128 responses"));
            }
            recording.responses.set(Response::new(sample, answer));
            done.push(format!("added sample {sample}"));
        }
        if let Some(selection) = self.selection {
            recording.selection = selection;
            done.push(format!("set the selection to {}", json!(selection).as_str().unwrap_or_default()));
        }
        if let Some(pinned) = self.pinned {
            recording.pinned = pinned;
            done.push(if pinned { "pinned" } else { "unpinned" }.into());
        }
        if done.is_empty() {
            return Err(must_be("response", "given, or else `add_response`, `selection` or `pinned`"));
        }
        Ok(Edit { summary: done.join(", "), forced: self.force, changes_answers })
    }
}

fn view(project: &Project, entry: &Entry) -> Value {
    let request = project.shown_of(entry);
    json!({
        "id": entry.recording.id,
        "project": entry.project,
        "version": entry.version,
        "pinned": entry.recording.pinned,
        "selection": entry.recording.selection,
        "key_version": entry.recording.keys.version,
        "origin": entry.origin,
        "hit_count": entry.hit_count,
        "created_at": entry.recording.created_at,
        "updated_at": entry.recording.updated_at,
        "last_message": request.last_message(),
        "preview": entry.recording.responses.iter().next().map(|first| first.answer.preview()),
        "request": request,
        "responses": entry.recording.responses,
    })
}

async fn covered_entry<A: Action>(permit: &Permit<'_, A>, db: &mut Db, id: &str) -> Result<Entry> {
    let missing =
        || Problem::new(Code::ENTRY_NOT_FOUND, "There is no such entry. `semula entry list PROJECT` shows them.");
    let entry = db.entry(Id::parse(id).ok_or_else(missing)?).await?;
    entry.filter(|entry| permit.covers(entry.project.as_str())).ok_or_else(missing)
}

async fn judged(request: &Request, name: &'static str, payload: Option<String>) -> Result<Option<Arc<Answer>>> {
    let Some(payload) = payload else { return Ok(None) };
    let answer = costly(|| judge(request, Submission::Json(&payload))).await?;
    Ok(Some(Arc::new(answer.map_err(|invalid| Problem::invalid(Code::INVALID_ANSWER, invalid).within(name))?)))
}

fn check_write(entry: &Entry, version: i64, overrides_pin: bool) -> Result<()> {
    if version != entry.version {
        let message = format!("The entry is at version {}, not {version}. Read it again, then retry.", entry.version);
        return Err(Problem::new(Code::VERSION_CONFLICT, message).at("version").with("version", json!(entry.version)));
    }
    if entry.recording.pinned && !overrides_pin {
        return Err(Problem::new(Code::ENTRY_PINNED, "The entry is pinned. An admin can unpin it, or pass `force`."));
    }
    Ok(())
}

impl Service {
    pub async fn list_entries(
        &self,
        permit: Permit<'_, action::ReadEntries>,
        project: &str,
        mut fields: Fields,
    ) -> Result<Value> {
        let project = self.project(&permit, project).await?;
        let filter = EntryFilter {
            text: fields.label("q")?,
            pinned: fields.flag("pinned")?,
            origin: fields.optional("origin", "answerer, agent, human or import")?,
            never_hit: fields.flag("never_hit")?,
        };
        let page = fields.page()?;
        fields.finish()?;
        self.write_hit_counts().await;
        let (total, entries) = match &filter.text {
            Some(text) => self.search(&project, &filter, text, page).await?,
            None => {
                let mut db = self.store.read().await?;
                (db.count_entries(&project.id, &filter).await?, db.entries(&project.id, &filter, page).await?)
            }
        };
        let next_offset = Some(u64::from(page.offset) + entries.len() as u64).filter(|next| *next < total);
        let views = costly(move || entries.iter().map(|entry| view(&project, entry)).collect::<Value>()).await?;
        Ok(Value::from_iter([("total", total.into()), ("next_offset", next_offset.into()), ("entries", views)]))
    }

    pub async fn get_entry(&self, permit: Permit<'_, action::ReadEntries>, id: &str) -> Result<Value> {
        self.write_hit_counts().await;
        let entry = covered_entry(&permit, &mut self.store.read().await?, id).await?;
        Ok(view(&*self.project_by_id(&entry.project).await?, &entry))
    }

    pub async fn entry_history(&self, permit: Permit<'_, action::ReadEntries>, id: &str) -> Result<Value> {
        let mut db = self.store.read().await?;
        let entry = covered_entry(&permit, &mut db, id).await?;
        let id = entry.recording.id;
        Ok(json!({"entry_id": id, "version": entry.version, "revisions": db.revisions(id).await?}))
    }

    /// Adds an entry, or with `version` replaces the response of the one that exists. True when it is new.
    pub async fn upsert_entry(
        &self,
        permit: Permit<'_, action::WriteEntry>,
        project: &str,
        mut fields: Fields,
        origin: Origin,
    ) -> Result<(bool, Value)> {
        let who = permit.principal();
        // The reply shows the entry.
        self.permit::<action::ReadEntries>(who)?;
        let project = self.project(&permit, project).await?;
        let mut request = parse_request(fields.required("request", "a Chat Completions request")?)?;
        let (response, version) = (fields.payload("response"), fields.optional::<i64>("version", VERSION)?);
        fields.finish()?;
        let keys = project.admit(&mut request);
        check_schemas(&request).await.map_err(|problem| problem.within("request"))?;
        let answer = judged(&request, "response", response).await?;
        let answer = answer.ok_or_else(|| must_be("response", r#"given, such as {"content": "Hello"}"#))?;
        let probes = request.probes();

        let mut tx = self.store.write().await?;
        let (keyed_by, (_, project)) = (&project.settings, self.current_project(&mut tx, &project.id).await?);
        let keys = if project.settings.makes_the_same_keys_as(keyed_by) { keys } else { project.admit(&mut request) };
        let Some((_, existing)) = tx.recording_for(&project.id, keys).await? else {
            let entry =
                Entry::new(Id::new(), project.id.clone(), keys.current, request, Response::new(0, answer), origin);
            self.save_new(&mut tx, who, &entry, &probes).await?;
            self.settle(&mut tx, &project.id, &entry.recording).await?;
            tx.audit(who, Some(&project.id), Audited::EntryCreated(entry.recording.id)).await?;
            tx.commit().await?;
            return Ok((true, view(&project, &entry)));
        };
        let id = existing.id.to_string();
        let Some(version) = version else {
            let current = covered_entry(&permit, &mut tx, &id).await?;
            drop(tx);
            let current = view(&project, &current);
            let message =
                format!("Entry {id} already answers this request. Send its `version` to replace the response.");
            return Err(Problem::new(Code::ENTRY_EXISTS, message).with("current", current));
        };
        drop(tx);
        Ok((
            false,
            self.change_entry(&permit, &id, Changes { version, response: Some(answer), ..Changes::default() }).await?,
        ))
    }

    pub async fn update_entry(
        &self,
        permit: Permit<'_, action::WriteEntry>,
        id: &str,
        mut fields: Fields,
    ) -> Result<Value> {
        let who = permit.principal();
        self.permit::<action::ReadEntries>(who)?;
        let (pinned, force) = (fields.flag("pinned")?, fields.flag("force")?.unwrap_or(false));
        if pinned.is_some() {
            self.permit::<action::PinEntry>(who)?;
        }
        if force {
            self.permit::<action::ForceEntry>(who)?;
        }
        let request = covered_entry(&permit, &mut self.store.read().await?, id).await?.request;
        let changes = Changes {
            version: fields.required("version", VERSION)?,
            response: judged(&request, "response", fields.payload("response")).await?,
            sample: fields.number("sample", 0, Responses::MOST - 1)?,
            add_response: judged(&request, "add_response", fields.payload("add_response")).await?,
            selection: fields.optional("selection", "first, sequence or cycle")?,
            pinned,
            force,
        };
        fields.finish()?;
        self.change_entry(&permit, id, changes).await
    }

    async fn change_entry(&self, permit: &Permit<'_, action::WriteEntry>, id: &str, changes: Changes) -> Result<Value> {
        let mut tx = self.store.write().await?;
        let mut entry = covered_entry(permit, &mut tx, id).await?;
        let (_, project) = self.current_project(&mut tx, &entry.project).await?;
        let only_pins = changes.response.is_none() && changes.add_response.is_none() && changes.selection.is_none();
        let forced = changes.force;
        check_write(&entry, changes.version, forced || only_pins || changes.pinned == Some(false))?;
        let edit = changes.apply(&mut entry)?;
        self.save_edit(&mut tx, permit.principal(), &mut entry, edit).await?;
        self.settle(&mut tx, &project.id, &entry.recording).await?;
        let (id, version, pinned) = (entry.recording.id, entry.version, entry.recording.pinned);
        tx.audit(permit.principal(), Some(&project.id), Audited::EntryUpdated { entry: id, version, pinned, forced })
            .await?;
        tx.commit().await?;
        Ok(view(&project, &entry))
    }

    /// The next identical call is a miss, and is answered afresh.
    pub async fn delete_entry(
        &self,
        permit: Permit<'_, action::DeleteEntry>,
        id: &str,
        mut fields: Fields,
    ) -> Result<Value> {
        let forced = fields.flag("force")?.unwrap_or(false);
        if forced {
            self.permit::<action::ForceEntry>(permit.principal())?;
        }
        let mut tx = self.store.write().await?;
        let entry = covered_entry(&permit, &mut tx, id).await?;
        let version = fields.required("version", VERSION)?;
        fields.finish()?;
        check_write(&entry, version, forced)?;
        let id = entry.recording.id;
        tx.delete_entry(&entry).await?;
        tx.audit(permit.principal(), Some(&entry.project), Audited::EntryDeleted { entry: id, forced }).await?;
        tx.commit().await?;
        Ok(json!({"id": id, "deleted": true}))
    }
}
