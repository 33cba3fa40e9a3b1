//! What every write of an entry goes through: its history, the quotas, and the files of `--recordings`.

use super::{Code, Problem, Result, Service};
use crate::call::Time;
use crate::policy::Principal;
use crate::store::{Entry, EntryFilter, ProjectId, Recording, Revision, Tx};

pub(super) struct Edit {
    pub summary: String,
    pub forced: bool,
    pub changes_answers: bool,
}

pub(super) fn revision(who: &Principal, entry: &Entry, summary: String, forced: bool) -> Revision {
    let kind = who.kind.as_str();
    let actor = if who.id == kind { kind.into() } else { format!("{kind}:{}", who.id) };
    Revision { version: entry.version, ts: Time::now(), actor, summary, forced }
}

impl Service {
    pub(super) async fn save_new(&self, tx: &mut Tx, who: &Principal, entry: &Entry, probes: &[String]) -> Result<()> {
        tx.insert_entries(&[(entry, probes)]).await?;
        tx.add_revisions(&[(entry.recording.id, revision(who, entry, "created".into(), false))]).await?;
        self.check_entry_quota(tx, &entry.project).await?;
        self.check_byte_quota(tx, &entry.project).await?;
        self.write_to_recordings(entry).await
    }

    pub(super) async fn save_edit(&self, tx: &mut Tx, who: &Principal, entry: &mut Entry, edit: Edit) -> Result<()> {
        entry.version += 1;
        // Else an older answer would look as new as this edit.
        entry.recording.responses.date(entry.recording.updated_at);
        entry.recording.updated_at = Time::now();
        tx.update_entry(entry).await?;
        tx.add_revisions(&[(entry.recording.id, revision(who, entry, edit.summary, edit.forced))]).await?;
        if edit.changes_answers {
            self.check_byte_quota(tx, &entry.project).await?;
        }
        self.write_to_recordings(entry).await
    }

    /// Gives an entry another's request and answers. Its id, history and aliases stay.
    pub(super) async fn save_over(
        &self,
        tx: &mut Tx,
        who: &Principal,
        old: &Entry,
        mut new: Entry,
        probes: &[String],
    ) -> Result<()> {
        let Recording { id, selection, created_at, .. } = old.recording;
        new.recording = Recording { id, selection, created_at, ..new.recording };
        new.version = old.version + 1;
        tx.announce_entry(old).await?;
        tx.replace_entry(&new, probes).await?;
        tx.add_revisions(&[(id, revision(who, &new, "recorded afresh".into(), false))]).await?;
        self.check_byte_quota(tx, &new.project).await?;
        self.write_to_recordings(&new).await
    }

    /// Releases the parked calls that a recording has come to answer.
    pub(super) async fn settle(&self, tx: &mut Tx, project: &ProjectId, recording: &Recording) -> Result<()> {
        for pending in tx.parked_under(project, recording.keys.own).await? {
            if self.servable(project, Some(recording), pending.sample).is_some() {
                tx.mark_answered(pending.id, recording.id).await?;
            }
        }
        Ok(())
    }

    /// Checked after the write: the error takes the transaction with it.
    pub(super) async fn check_entry_quota(&self, tx: &mut Tx, project: &ProjectId) -> Result<()> {
        match self.quotas.entries {
            Some(most) if tx.count_entries(project, &EntryFilter::default()).await? > most => {
                Err(over(project, most, "entries"))
            }
            _ => Ok(()),
        }
    }

    pub(super) async fn check_byte_quota(&self, tx: &mut Tx, project: &ProjectId) -> Result<()> {
        match self.quotas.bytes {
            Some(most) if tx.stored_bytes(project).await? > most => Err(over(project, most, "bytes")),
            _ => Ok(()),
        }
    }
}

fn over(project: &ProjectId, most: u64, unit: &str) -> Problem {
    let message =
        format!("Project '{project}' may store {most} {unit}. Delete some entries, or ask the operator for more.");
    Problem::new(Code::QUOTA_EXCEEDED, message)
}
