//! Exporting a project a page at a time, so that its size costs the server no memory.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use serde_json::Value;

use crate::bundle::format::{Kind, alias_json, entry_json, manifest_json};
use crate::bundle::shared::{self, Sent};
use crate::bundle::{Label, holds_credential, portable, sorted};
use crate::call::{Id, Time};
use crate::model::{Alias, Entry, ProjectId};
use crate::policy::action;
use crate::service::gate::{Permit, no_such_project};
use crate::service::journal::Evidence;
use crate::service::live::Projects;
use crate::service::session::{Project, stored_settings};
use crate::service::threads::slow_work;
use crate::store::{Audited, EntryFilter, Store};
use crate::wire::requests::Export as Asked;
use crate::wire::{Problem, Result, Unread, field, must_be};

#[derive(Clone)]
pub struct Exporter {
    pub(in crate::service) store: Arc<Store>,
    pub(in crate::service) evidence: Arc<Evidence>,
    pub(in crate::service) projects: Arc<Projects>,
}

/// An export that is under way. The pieces that it gives add up to one JSON document.
pub struct Export {
    /// Entries and aliases that hold something shaped like a credential.
    pub credentials: Vec<Id>,
    pages: Pages,
    label: Label,
    /// The version of each entry that the label was chosen for, so that only a changed one is
    /// judged again.
    judged: HashMap<Id, i64>,
    /// The start of the document, until it is given out.
    opening: Option<String>,
    list_has_items: bool,
    /// An alias that was imported meanwhile must not go out without its entry.
    entries: HashSet<Id>,
    parts: Sent,
}

/// A project's entries, and then its aliases.
#[derive(Clone)]
struct Pages {
    source: Exporter,
    project: ProjectId,
    /// Tells the project from a later one with its id, which may be another tenant's.
    created_at: Time,
    list: Option<Kind>,
    after: Option<Id>,
}

/// An empty one ends a list.
struct Page {
    project: Arc<Project>,
    entries: Vec<Entry>,
    aliases: Vec<Alias>,
}

impl Exporter {
    pub async fn export(
        &self,
        permit: Permit<'_, action::Export>,
        id: &str,
        asked: Unread<Asked>,
    ) -> Result<Export> {
        let id = permit.project(id)?;
        let label = |given: String| {
            Label::parse(&given).ok_or_else(|| must_be(field!(Asked.format), "1 or 2"))
        };
        let (Asked { format }, rest) = asked.split()?;
        let asked = format.map(label).transpose()?;
        rest.finish()?;
        let stored = self
            .store
            .read()
            .await?
            .project(&id)
            .await?
            .ok_or_else(no_such_project)?;
        let settings = stored_settings(&stored)?;
        let (source, list) = (self.clone(), Some(Kind::Entries));
        let mut export = Export {
            credentials: Vec::new(),
            pages: Pages {
                source,
                project: id.clone(),
                created_at: stored.created_at,
                list,
                after: None,
            },
            label: Label::for_settings(&settings).max(asked.unwrap_or(Label::One)),
            judged: HashMap::new(),
            opening: None,
            list_has_items: false,
            entries: HashSet::new(),
            parts: Sent::default(),
        };
        export.survey().await?;
        if asked.is_some_and(|asked| asked < export.label) {
            return Err(must_be(
                field!(Asked.format),
                "2, or left out: semula/1 cannot hold all of this project",
            ));
        }
        self.evidence
            .record(permit.actor(), Some(&id), Audited::Exported)
            .await?;
        let mut opening = sorted(manifest_json(
            export.label,
            &id,
            &stored.name,
            portable::exported(&settings),
        ));
        opening.pop();
        Ok(Export {
            opening: Some(opening + r#","entries":["#),
            ..export
        })
    }
}

impl Pages {
    async fn next(&mut self) -> Result<Option<Page>> {
        let Some(kind) = self.list else {
            return Ok(None);
        };
        let mut db = self.source.store.read().await?;
        let (entries, aliases) = match kind {
            Kind::Entries => (
                db.entries_after(&self.project, &EntryFilter::default(), self.after)
                    .await?,
                Vec::new(),
            ),
            Kind::Aliases => (
                Vec::new(),
                db.aliases_after(&self.project, self.after).await?,
            ),
        };
        let (stored, project) = self.source.projects.current(&mut db, &self.project).await?;
        if stored.created_at != self.created_at {
            return Err(no_such_project());
        }
        self.after = entries
            .last()
            .map(|entry| entry.recording.id)
            .or(aliases.last().map(|alias| alias.id));
        if self.after.is_none() {
            self.list = matches!(kind, Kind::Entries).then_some(Kind::Aliases);
        }
        Ok(Some(Page {
            project,
            entries,
            aliases,
        }))
    }
}

impl Page {
    fn items(&self, label: Label) -> impl Iterator<Item = (Id, Value)> {
        let Self {
            project,
            entries,
            aliases,
        } = self;
        let entries = entries.iter().map(move |it| {
            (
                it.recording.id,
                entry_json(label, it, &project.shown_of(it)),
            )
        });
        let shown = |alias: &Alias| project.shown(&alias.request, alias.keys.version);
        entries.chain(
            aliases
                .iter()
                .map(move |alias| (alias.id, alias_json(label, alias, &shown(alias)))),
        )
    }

    fn needs_more_than(&self, label: Label, judged: &HashMap<Id, i64>) -> bool {
        let changed = self
            .entries
            .iter()
            .filter(|entry| judged.get(&entry.recording.id) != Some(&entry.version));
        let needs = changed.map(|entry| Label::for_entry(entry, &self.project.settings));
        label < Label::Two
            && needs
                .chain(self.aliases.iter().map(Label::for_alias))
                .any(|needed| needed > label)
    }
}

impl Export {
    /// A first reading of the project, since the label and the reply's head go out before any
    /// entry.
    async fn survey(&mut self) -> Result<()> {
        let mut pages = self.pages.clone();
        while let Some(page) = pages.next().await? {
            slow_work(|| {
                if page.needs_more_than(self.label, &self.judged) {
                    self.label = Label::Two;
                }
                self.judged.extend(
                    page.entries
                        .iter()
                        .map(|entry| (entry.recording.id, entry.version)),
                );
                self.credentials.extend(
                    page.items(self.label)
                        .filter(|(_, item)| holds_credential(item))
                        .map(|(id, _)| id),
                );
            })
            .await?;
        }
        Ok(())
    }

    pub async fn next_piece(&mut self) -> Result<Option<String>> {
        if let Some(opening) = self.opening.take() {
            return Ok(Some(opening));
        }
        let Some(mut page) = self.pages.next().await? else {
            return Ok(None);
        };
        if self.pages.after.is_none() {
            self.list_has_items = false;
            return Ok(Some(
                if self.pages.list.is_some() {
                    r#"],"aliases":["#
                } else {
                    "]}"
                }
                .into(),
            ));
        }
        self.entries
            .extend(page.entries.iter().map(|entry| entry.recording.id));
        page.aliases
            .retain(|alias| self.entries.contains(&alias.entry));
        let items = slow_work(|| {
            // Written since the survey, and the label has gone out. The export breaks off, and the
            // next one is right.
            let fits = !page.needs_more_than(self.label, &self.judged);
            fits.then(|| {
                let text = |(_, mut item)| {
                    let may_share = self.label == Label::Two;
                    if let Some(request) = may_share.then(|| shared::split(&mut item)).flatten() {
                        self.parts.attach(&mut item, &request);
                    }
                    sorted(item)
                };
                page.items(self.label).map(text).collect::<Vec<_>>()
            })
        });
        let mut piece = String::new();
        for item in items.await?.ok_or_else(Problem::internal)? {
            piece.extend(std::mem::replace(&mut self.list_has_items, true).then_some(','));
            piece += &item;
        }
        Ok(Some(piece))
    }
}
