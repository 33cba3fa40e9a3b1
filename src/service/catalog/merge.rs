//! Laying a bundle's entries and aliases over a project's, by id. Nothing is deleted, and no
//! version goes down.

use std::collections::HashMap;

use serde_json::json;

use super::entry_writes::Author;
use super::prepare::{Ready, ReadyAlias, ReadyEntry};
use crate::bundle::format::{BundledAlias, BundledEntry, Place};
use crate::bundle::portable::listed;
use crate::call::json::with_whole_numbers;
use crate::call::sharing::Split;
use crate::call::{Id, Invalid, Request, StoredKeys, Time};
use crate::model::{Alias, Entry, Origin, ProjectId, Recording};
use crate::service::session::Project;
use crate::service::threads::slow_work;
use crate::store::Tx;
use crate::wire::replies::Counts;
use crate::wire::{Code, Problem, Result};

#[derive(Default)]
pub struct Tallies {
    pub entries: Counts,
    pub skipped_pinned: u64,
    pub aliases: Counts,
}

pub struct Merge<'a> {
    author: Author<'a>,
    /// What the gate says to pinning, which matters only if the bundle pins or unpins an entry.
    may_pin: Result<()>,
    force: bool,
    now: Time,
    tallies: Tallies,
    skipped: Vec<Id>,
    /// Entries that were edited more often here than in the bundle, and have the bundle's content
    /// now.
    overtaken: Vec<Id>,
}

/// Neither the order of their fields counts, nor how a number is spelt. `bundled` is redacted
/// already, and may have lost a key version that it did not need.
fn is_same_request(
    project: &Project,
    stored: (&Request, StoredKeys),
    bundled: (&Split, StoredKeys),
) -> bool {
    let value = |request| with_whole_numbers(json!(request));
    let shown = || value(project.shown(stored.0, stored.1.version));
    bundled.1.version <= stored.1.version
        && (bundled.0.request()).is_ok_and(|request| value(request) == shown())
}

fn is_same_entry(project: &Project, stored: &Entry, bundled: &BundledEntry<Split>) -> bool {
    let Recording {
        pinned,
        selection,
        responses,
        keys,
        ..
    } = &stored.recording;
    (*pinned, *selection) == (bundled.pinned, bundled.selection)
        && responses.serve_the_same_as(&bundled.responses)
        && is_same_request(
            project,
            (&stored.request, *keys),
            (&bundled.request, bundled.keys),
        )
}

/// For an entry that came without provenance, or the next export would take that out of git.
async fn learn_sources(tx: &mut Tx, stored: &Entry<()>, bundled: &Entry<Split>) -> Result<()> {
    let (mut entry, known) = (stored.clone(), &bundled.recording.responses);
    if entry.recording.responses.inherit_sources(known) {
        tx.update_entry(&entry).await?;
    }
    Ok(())
}

/// Does not say which project, which a tenant must not learn.
fn in_other_project(place: Place) -> Problem {
    let problem =
        "belongs to another project on this server. Import into that one, or delete it there first";
    Problem {
        code: Code::ENTRY_IN_OTHER_PROJECT,
        ..place.refuse(Invalid::at("id", problem))
    }
}

impl<'a> Merge<'a> {
    pub fn new(author: Author<'a>, may_pin: Result<()>, force: bool, now: Time) -> Self {
        Self {
            author,
            may_pin,
            force,
            now,
            tallies: Tallies::default(),
            skipped: Vec::new(),
            overtaken: Vec::new(),
        }
    }

    /// The stored entries with the batch's ids, without their requests, and whether each is the
    /// same as the bundle's.
    async fn stored(
        &self,
        tx: &mut Tx,
        batch: &[ReadyEntry],
    ) -> Result<HashMap<Id, (Entry<()>, bool)>> {
        let bundled: HashMap<_, _> = batch.iter().map(|it| (it.place.id, &it.item)).collect();
        let (ids, project) = (Vec::from_iter(bundled.keys().copied()), self.author.project);
        let compare = |stored: Entry| {
            let (id, is_same) = (stored.recording.id, |it| {
                is_same_entry(project, &stored, it)
            });
            let is_same = bundled.get(&id).copied().is_some_and(is_same);
            (id, (stored.without_request(), is_same))
        };
        let (mut found, mut after) = (HashMap::new(), None);
        loop {
            let page = tx.entries_among(&ids, after).await?;
            let Some(last) = page.last() else {
                return Ok(found);
            };
            after = Some(last.recording.id);
            slow_work(|| found.extend(page.into_iter().map(compare))).await?;
        }
    }

    pub async fn entries(&mut self, tx: &mut Tx, batch: Vec<ReadyEntry>) -> Result<()> {
        let mut compared = self.stored(tx, &batch).await?;
        let (mut new, mut revisions) = (Vec::new(), Vec::new());
        for Ready {
            place,
            item,
            probes,
            params,
        } in batch
        {
            let (stored, is_same) = compared.remove(&place.id).unzip();
            let is_same = is_same == Some(true);
            if stored
                .as_ref()
                .is_some_and(|stored| stored.project != self.author.project.id)
            {
                return Err(in_other_project(place));
            }
            let was_pinned = stored
                .as_ref()
                .is_some_and(|stored| stored.recording.pinned);
            if was_pinned && !is_same && !self.force {
                self.skipped.push(place.id);
                continue;
            }
            if item.pinned != was_pinned {
                self.may_pin.clone()?;
            }
            let BundledEntry {
                keys,
                request,
                responses,
                pinned,
                selection,
                version,
                created_at,
                updated_at,
            } = item;
            let created_at = created_at
                .or(stored.as_ref().map(|stored| stored.recording.created_at))
                .unwrap_or(self.now);
            let updated_at = updated_at.unwrap_or(self.now);
            let mut entry = Entry {
                recording: Recording {
                    id: place.id,
                    keys,
                    pinned,
                    selection,
                    responses,
                    params,
                    created_at,
                    updated_at,
                },
                project: self.author.project.id.clone(),
                origin: Origin::Import,
                version,
                hit_count: 0,
                request,
            };
            if let Some(stored) = &stored {
                let known = &stored.recording.responses;
                entry.recording.responses.inherit_sources(known);
            }
            let counts = &mut self.tallies.entries;
            match &stored {
                None => counts.created += 1,
                Some(stored) if is_same => {
                    counts.unchanged += 1;
                    // A higher version is taken even so, or the next export would lower the one in
                    // git.
                    if version <= stored.version {
                        learn_sources(tx, stored, &entry).await?;
                        continue;
                    }
                    entry.origin = stored.origin;
                }
                Some(stored) => {
                    counts.updated += 1;
                    if version <= stored.version {
                        (entry.version, entry.recording.updated_at) =
                            (stored.version + 1, self.now);
                    }
                    self.overtaken
                        .extend((version < stored.version).then_some(place.id));
                }
            }
            revisions.push((
                place.id,
                self.author
                    .revision(&entry, "imported".into(), was_pinned && !is_same, self.now),
            ));
            match stored {
                Some(_) => tx.replace_entry(&entry, &probes).await?,
                None => new.push((entry, probes)),
            }
        }
        tx.insert_entries(
            &new.iter()
                .map(|(entry, probes)| (entry, probes.as_slice()))
                .collect::<Vec<_>>(),
        )
        .await?;
        Ok(tx.add_revisions(&revisions).await?)
    }

    /// The stored aliases with the batch's ids, as in [`Self::stored`].
    async fn stored_aliases(
        &self,
        tx: &mut Tx,
        batch: &[ReadyAlias],
    ) -> Result<HashMap<Id, (ProjectId, Time, bool)>> {
        let bundled: HashMap<_, _> = batch.iter().map(|it| (it.place.id, &it.item)).collect();
        let (ids, project) = (Vec::from_iter(bundled.keys().copied()), self.author.project);
        let compare = |stored: Alias| {
            let is_same = bundled.get(&stored.id).is_some_and(|it| {
                let requests = ((&stored.request, stored.keys), (&it.request, it.keys));
                stored.entry == it.entry && is_same_request(project, requests.0, requests.1)
            });
            (stored.id, (stored.project, stored.created_at, is_same))
        };
        let (mut found, mut after) = (HashMap::new(), None);
        loop {
            let page = tx.aliases_among(&ids, after).await?;
            let Some(last) = page.last() else {
                return Ok(found);
            };
            after = Some(last.id);
            slow_work(|| found.extend(page.into_iter().map(compare))).await?;
        }
    }

    /// After the entries. An alias may also name an entry of an earlier import.
    pub async fn aliases(&mut self, tx: &mut Tx, batch: Vec<ReadyAlias>) -> Result<()> {
        let stored = self.stored_aliases(tx, &batch).await?;
        let targets: Vec<Id> = batch.iter().map(|ready| ready.item.entry).collect();
        let targets = tx.ids_in_project(&self.author.project.id, &targets).await?;

        let (counts, mut changed) = (&mut self.tallies.aliases, Vec::new());
        for Ready {
            place,
            item:
                BundledAlias {
                    keys,
                    entry,
                    request,
                    created_at,
                },
            ..
        } in batch
        {
            let stored = stored.get(&place.id);
            if stored.is_some_and(|(project, ..)| *project != self.author.project.id) {
                return Err(in_other_project(place));
            }
            if !targets.contains(&entry) {
                let problem = "names no entry of the bundle or the project. Restore that entry, \
                               or delete this alias";
                return Err(place.refuse(Invalid::at("entry_id", problem)));
            }
            match stored {
                Some((_, _, true)) => {
                    counts.unchanged += 1;
                    continue;
                }
                Some(_) => counts.updated += 1,
                None => counts.created += 1,
            }
            let created_at = created_at
                .or(stored.map(|(_, created_at, _)| *created_at))
                .unwrap_or(self.now);
            changed.push(Alias {
                id: place.id,
                project: self.author.project.id.clone(),
                entry,
                keys,
                created_at,
                request,
            });
        }
        Ok(tx.put_aliases(&changed).await?)
    }

    pub async fn finish(self, tx: &mut Tx, notices: &mut Vec<String>) -> Result<Tallies> {
        let (
            project,
            Tallies {
                entries, aliases, ..
            },
        ) = (&self.author.project.id, &self.tallies);
        if entries.created > 0 {
            self.author.check_entry_quota(tx).await?;
        }
        if entries.created + entries.updated + aliases.created + aliases.updated > 0 {
            self.author.check_byte_quota(tx).await?;
        }
        let mut tell = |ids: &[Id], what: &str| {
            notices.extend(
                (!ids.is_empty())
                    .then(|| format!("{what}: {}.", listed(ids.iter().map(Id::to_string)))),
            );
        };
        tell(
            &self.skipped,
            "Pinned here and left as they are, unless the import is forced",
        );
        tell(
            &self.overtaken,
            "Replaced by an older version from the bundle, under a new version number",
        );
        tell(
            &tx.shadowed_entries(project).await?,
            "Never served, since an older entry matches the same calls",
        );
        Ok(Tallies {
            skipped_pinned: self.skipped.len() as u64,
            ..self.tallies
        })
    }
}
