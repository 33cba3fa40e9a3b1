//! Exporting a project a page at a time, so that its size costs the server no memory.

use std::collections::HashSet;
use std::sync::Arc;

use serde_json::Value;

use super::format::{Kind, alias_json, entry_json, manifest_json};
use super::portable;
use crate::call::{Id, Time};
use crate::policy::{Permit, action};
use crate::service::project::{covered, no_such_project, stored_settings};
use crate::service::{Fields, Result, Service, costly};
use crate::store::{Audited, ProjectId};

/// The pieces that it gives add up to one JSON document.
pub struct Export {
    service: Arc<Service>,
    project: ProjectId,
    /// Tells the project from a later one with its id, which may be another tenant's.
    created_at: Time,
    /// The start of the document, until it is given out.
    opening: Option<String>,
    list: Option<Kind>,
    after: Option<Id>,
    list_has_items: bool,
    /// An alias that was imported meanwhile must not go out without its entry.
    entries: HashSet<Id>,
}

impl Service {
    pub async fn export(
        self: &Arc<Self>,
        permit: Permit<'_, action::Export>,
        id: &str,
        fields: Fields,
    ) -> Result<Export> {
        let id = covered(&permit, id)?;
        fields.finish()?;
        let mut tx = self.store.write().await?;
        let row = tx.project(&id).await?.ok_or_else(no_such_project)?;
        let manifest = manifest_json(&id, &row.name, portable::exported(&stored_settings(&row)?));
        tx.audit(permit.principal(), Some(&id), Audited::Exported).await?;
        tx.commit().await?;
        let mut opening = sorted(manifest);
        opening.pop();
        Ok(Export {
            service: self.clone(),
            project: id,
            created_at: row.created_at,
            opening: Some(opening + r#","entries":["#),
            list: Some(Kind::Entries),
            after: None,
            list_has_items: false,
            entries: HashSet::new(),
        })
    }
}

fn sorted(mut value: Value) -> String {
    value.sort_all_objects();
    value.to_string()
}

impl Export {
    pub async fn next_piece(&mut self) -> Result<Option<String>> {
        if let Some(opening) = self.opening.take() {
            return Ok(Some(opening));
        }
        let Some(kind) = self.list else { return Ok(None) };
        let mut db = self.service.store.read().await?;
        let (entries, mut aliases) = match kind {
            Kind::Entries => (db.entries_after(&self.project, self.after).await?, Vec::new()),
            Kind::Aliases => (Vec::new(), db.aliases_after(&self.project, self.after).await?),
        };
        let (row, project) = self.service.current_project(&mut db, &self.project).await?;
        drop(db);
        if row.created_at != self.created_at {
            return Err(no_such_project());
        }

        self.after = entries.last().map(|entry| entry.recording.id).or(aliases.last().map(|alias| alias.id));
        if self.after.is_none() {
            let (next, closing) = match kind {
                Kind::Entries => (Some(Kind::Aliases), r#"],"aliases":["#),
                Kind::Aliases => (None, "]}"),
            };
            (self.list, self.list_has_items) = (next, false);
            return Ok(Some(closing.into()));
        }
        self.entries.extend(entries.iter().map(|entry| entry.recording.id));
        aliases.retain(|alias| self.entries.contains(&alias.entry));
        let items = costly(move || {
            let entries = entries.iter().map(|entry| entry_json(entry, &project.shown(&entry.request)));
            let aliases = aliases.iter().map(|alias| alias_json(alias, &project.shown(&alias.request)));
            entries.chain(aliases).map(sorted).collect::<Vec<_>>()
        });
        let mut piece = String::new();
        for item in items.await? {
            piece.extend(std::mem::replace(&mut self.list_has_items, true).then_some(','));
            piece += &item;
        }
        Ok(Some(piece))
    }
}
