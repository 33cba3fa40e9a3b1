//! What every write of an entry goes through: its history, the quotas, and the files of
//! `--recordings`.

use crate::call::Time;
use crate::model::{Actor, Entry, Recording};
use crate::service::session::Project;
use crate::store::{EntryFilter, Tx};
use crate::wire::replies::Revision;
use crate::wire::{Code, Problem, Result};

/// What was done to an entry, for its history.
pub struct Edit {
    pub summary: String,
    pub forced: bool,
    pub changes_answers: bool,
}

/// Someone who writes entries of one project.
#[derive(Clone, Copy)]
pub struct Author<'a> {
    pub who: Actor,
    pub project: &'a Project,
}

impl Author<'_> {
    pub fn revision<R>(
        self,
        entry: &Entry<R>,
        summary: String,
        forced: bool,
        ts: Time,
    ) -> Revision {
        Revision {
            version: entry.version,
            ts,
            actor: self.who.to_string(),
            summary,
            forced,
        }
    }

    pub async fn save_new(self, tx: &mut Tx, entry: &Entry, probes: &[String]) -> Result<()> {
        tx.insert_entries(&[(entry, probes)]).await?;
        self.add_revision(tx, entry, "created".into(), false)
            .await?;
        self.check_entry_quota(tx).await?;
        self.check_byte_quota(tx).await?;
        self.project.mirror(entry).await
    }

    pub async fn save_edit(self, tx: &mut Tx, entry: &mut Entry, edit: Edit) -> Result<()> {
        entry.version += 1;
        // Else an older answer would look as new as this edit.
        entry.recording.responses.date(entry.recording.updated_at);
        entry.recording.updated_at = tx.now();
        tx.update_entry(entry).await?;
        self.add_revision(tx, entry, edit.summary, edit.forced)
            .await?;
        if edit.changes_answers {
            self.check_byte_quota(tx).await?;
        }
        self.project.mirror(entry).await
    }

    /// Gives an entry another's request and answers. Its id, history and aliases stay.
    pub async fn save_over(
        self,
        tx: &mut Tx,
        old: &Entry,
        mut new: Entry,
        probes: &[String],
    ) -> Result<()> {
        let Recording {
            id,
            selection,
            created_at,
            ..
        } = old.recording;
        new.recording = Recording {
            id,
            selection,
            created_at,
            ..new.recording
        };
        new.version = old.version + 1;
        tx.announce_entry(old).await?;
        tx.replace_entry(&new, probes).await?;
        self.add_revision(tx, &new, "recorded afresh".into(), false)
            .await?;
        self.check_byte_quota(tx).await?;
        self.project.mirror(&new).await
    }

    async fn add_revision(
        self,
        tx: &mut Tx,
        entry: &Entry,
        summary: String,
        forced: bool,
    ) -> Result<()> {
        let revision = self.revision(entry, summary, forced, tx.now());
        Ok(tx.add_revisions(&[(entry.recording.id, revision)]).await?)
    }

    /// Quotas are checked after the write, and the error rolls the transaction back.
    pub async fn check_entry_quota(self, tx: &mut Tx) -> Result<()> {
        match self.project.quotas.entries {
            Some(most)
                if tx
                    .count_entries(&self.project.id, &EntryFilter::default())
                    .await?
                    > most =>
            {
                Err(self.over(most, "entries"))
            }
            _ => Ok(()),
        }
    }

    pub async fn check_byte_quota(self, tx: &mut Tx) -> Result<()> {
        match self.project.quotas.bytes {
            Some(most) if tx.stored_bytes(&self.project.id).await? > most => {
                Err(self.over(most, "bytes"))
            }
            _ => Ok(()),
        }
    }

    fn over(self, most: u64, unit: &str) -> Problem {
        let project = &self.project.id;
        let message = format!(
            "Project '{project}' may store {most} {unit}. Delete some entries, or ask the \
             operator for more."
        );
        Problem::new(Code::QUOTA_EXCEEDED, message)
    }
}
