//! A project as a call meets it: every setting decided, and its patterns compiled.

use std::sync::Arc;
use std::time::Duration;

use super::mirror::Mirror;
use super::rerecord::Rerecord;
use crate::call::{AnswerRef, Api, CallKeys, Id, KeyVersion, Keying, Request, Served};
use crate::model::{Entry, ProjectId, Recording, Response, Routes, Settings, StoredProject, Taker};
use crate::policy::{Mode, Quotas};
use crate::service::journal::{Epoch, RunNotes, Summary};
use crate::store::StoreError;
use crate::wire::{Problem, Result};

pub struct Project {
    pub id: ProjectId,
    pub epoch: Epoch,
    /// With the flags of `semula run` laid over them, so not to be stored.
    pub settings: Settings,
    pub mode: Mode,
    pub record_timeout: Duration,
    pub models: Vec<String>,
    pub quotas: Quotas,
    pub keying: Keying,
    /// The sources that are switched on and that this server has.
    pub routes: Routes,
    /// Those sources, if they take the project's calls.
    pub taker: Option<Taker>,
    /// A source is on and may take no call, because the site's policy requires `max_misses`.
    pub lacks_ceiling: bool,
    /// Only embeddings are recorded, so a conversation with no recording is not parked.
    pub parks_only_embeddings: bool,
    /// Whether joining a call that an earlier run left parked counts as a miss of this one.
    pub recounts_leftovers: bool,
    /// Added to the error of a miss, for someone who may not know how to record.
    pub how_to_record: Option<String>,
    /// Added to the error of a call that is over the ceiling.
    pub how_to_pass_ceiling: String,
    /// Added to the error of a call that finds the answerer paused.
    pub how_to_resume: &'static str,
    /// Added to the error of a call that is over the upstream's budget.
    pub how_to_pass_budget: String,
    /// Added to the error of a call on which the upstream failed.
    pub how_to_try_again: &'static str,
    /// Added to the error of an embedding with no recording.
    pub how_to_embed: String,
    pub summary: Summary,
    pub run_notes: Option<Arc<RunNotes>>,
    pub(super) rerecord: Arc<Rerecord>,
    pub(super) mirror: Option<Arc<Mirror>>,
    /// The stored settings that this was resolved from.
    pub(super) source: String,
}

impl Project {
    /// Whether a call with no recording waits for an answer, as far as the project decides that.
    pub fn parks(&self, api: Api) -> bool {
        self.mode == Mode::Record
            && match api {
                Api::Embeddings => self.routes.embeddings.is_some(),
                Api::Chat | Api::Responses | Api::Messages => !self.parks_only_embeddings,
            }
    }
}

/// Redaction.
impl Project {
    /// Redacts the request, and returns its keys.
    pub fn admit(&self, request: &mut Request) -> CallKeys {
        with_patterns(&self.settings, || self.keying.admit(request))
    }

    pub fn redact(&self, request: &mut Request) {
        with_patterns(&self.settings, || {
            request.redact(self.keying.redactor(KeyVersion::CURRENT))
        });
    }

    pub fn redacted(&self, text: &str) -> String {
        with_patterns(&self.settings, || {
            self.keying
                .redactor(KeyVersion::CURRENT)
                .redact(text)
                .into()
        })
    }

    /// A stored request as it may be shown: patterns added since it was stored apply too.
    pub fn shown(&self, request: &Request, version: KeyVersion) -> Request {
        let mut request = request.clone();
        with_patterns(&self.settings, || {
            request.redact(self.keying.redactor(version))
        });
        request
    }

    pub fn shown_of(&self, entry: &Entry) -> Request {
        self.shown(&entry.request, entry.recording.keys.version)
    }
}

/// Stored answers.
impl Project {
    /// The answer with this number, unless it is missing or `--rerecord` is to replace it.
    pub fn servable(&self, recording: Option<&Recording>, sample: u32) -> Option<Served> {
        let recording = recording?;
        let response = recording
            .responses
            .get(sample)
            .filter(|response| !self.rerecord.is_stale(recording, response))?;
        Some(Served {
            id: AnswerRef {
                entry: recording.id,
                sample,
            },
            answer: response.answer.clone(),
        })
    }

    /// Whether `--rerecord` has all of an entry's answers still to replace, and so may change its
    /// request too.
    pub fn replaces_whole(&self, recording: &Recording) -> bool {
        recording.responses.next_sample() <= self.settings.samples
            && recording
                .responses
                .iter()
                .all(|response| self.rerecord.is_stale(recording, response))
    }

    /// Whether `--rerecord` replaces an entry instead of its answers. Key version 1 redacted some
    /// different prompts into one, and a new answer under that key would again serve them all.
    pub fn is_superseded(&self, recording: &Recording, keys: CallKeys) -> bool {
        let was_merged =
            recording.keys.own == keys.v1 && recording.keys.fallback != Some(keys.current);
        was_merged && self.replaces_whole(recording)
    }

    /// Whether `--rerecord` gives a call an entry of its own, in place of an alias of this one.
    pub fn replaces_alias(&self, recording: &Recording, keys: CallKeys) -> bool {
        self.rerecord.covers(recording) && recording.serves_by_alias(keys)
    }

    /// Whether [`Self::is_superseded`] can hold for any entry.
    pub fn may_replace_entries(&self) -> bool {
        self.rerecord.is_on()
    }

    /// An app's call depends on this entry, so it is not unused.
    pub fn note_needed(&self, recording: Option<&Recording>) {
        if let (Some(notes), Some(recording)) = (&self.run_notes, recording) {
            notes.need(recording.id);
        }
    }

    /// A parked call has been given this answer.
    pub fn note_recorded(&self, entry: Id, response: &Response) {
        self.rerecord.note_fresh(entry, response);
        self.summary.recording(entry, response);
    }

    /// Call it before the entry's transaction commits, so that an answer is on disk before the app
    /// sees it.
    pub async fn mirror(&self, entry: &Entry) -> Result<()> {
        match &self.mirror {
            Some(mirror) => mirror.write(entry).await,
            None => Ok(()),
        }
    }

    pub async fn unmirror_alias(&self, alias: Id) -> Result<()> {
        match &self.mirror {
            Some(mirror) => mirror.remove_alias(alias).await,
            None => Ok(()),
        }
    }

    pub fn is_mirrored(&self) -> bool {
        self.mirror.is_some()
    }

    pub fn mirror_has_room(&self, more_bytes: u64) -> bool {
        self.mirror.iter().all(|mirror| mirror.has_room(more_bytes))
    }

    pub fn is_resolved_from(&self, stored: &StoredProject) -> bool {
        self.epoch.run == stored.run && self.source == stored.settings
    }
}

pub fn stored_settings(stored: &StoredProject) -> Result<Settings> {
    Ok(serde_json::from_str(&stored.settings).map_err(|_| StoreError::Damaged)?)
}

pub fn compile(settings: &Settings) -> Result<Keying> {
    with_patterns(settings, || settings.compile()).map_err(Problem::invalid_settings)
}

/// A tenant decides what its own patterns cost, so other calls move to another thread meanwhile.
fn with_patterns<T>(settings: &Settings, work: impl FnOnce() -> T) -> T {
    if settings.has_patterns() {
        tokio::task::block_in_place(work)
    } else {
        work()
    }
}
