//! The rules for changing an entry: its version must be quoted, and a pin protects it.

use std::sync::Arc;

use super::entry_writes::Edit;
use crate::call::{Answer, Time};
use crate::model::{Entry, Origin, Provenance, Response, Responses, Selection};
use crate::wire::requests::UpdateEntry;
use crate::wire::{Code, Extra, Problem, Result, field, must_be};

/// The changes that one request asks for.
#[derive(Default)]
pub struct Changes {
    pub version: i64,
    pub response: Option<Arc<Answer>>,
    /// The one sample that `response` replaces. Without it, `response` replaces them all.
    pub sample: Option<u32>,
    pub add_response: Option<Arc<Answer>>,
    pub selection: Option<Selection>,
    pub pinned: Option<bool>,
    pub force: bool,
}

impl Changes {
    pub fn apply(self, entry: &mut Entry, editor: Origin, now: Time) -> Result<Edit> {
        let changes_answers = self.response.is_some() || self.add_response.is_some();
        let only_pins = !changes_answers && self.selection.is_none();
        check_write(
            entry,
            self.version,
            self.force || only_pins || self.pinned == Some(false),
        )?;
        let recording = &mut entry.recording;
        let mut done = Vec::new();
        let written =
            |sample, answer| Response::new(sample, answer, Provenance::of(editor).into(), now);
        match (self.response, self.sample) {
            (Some(answer), Some(sample)) => {
                let replaced = recording.responses.get(sample);
                recording.responses.set(Response {
                    is_spare: replaced.is_some_and(|replaced| replaced.is_spare),
                    ..in_place_of(replaced, written(sample, answer))
                });
                done.push(format!("replaced sample {sample}"));
            }
            (Some(answer), None) => {
                let kept = in_place_of(recording.responses.iter(), written(0, answer));
                recording.responses = Responses::only(kept);
                done.push("replaced the response".into());
            }
            (None, Some(_)) => {
                return Err(must_be(field!(UpdateEntry.response), "given with `sample`"));
            }
            (None, None) => {}
        }
        if let Some(answer) = self.add_response {
            let sample = recording.responses.next_sample();
            if sample >= Responses::MOST {
                return Err(must_be(
                    field!(UpdateEntry.add_response),
                    "left out: an entry has at most 128 responses",
                ));
            }
            recording.responses.set(written(sample, answer));
            done.push(format!("added sample {sample}"));
        }
        if let Some(selection) = self.selection {
            recording.selection = selection;
            done.push(format!("set the selection to {}", selection.as_str()));
        }
        if let Some(pinned) = self.pinned {
            recording.pinned = pinned;
            done.push(if pinned { "pinned" } else { "unpinned" }.into());
        }
        if done.is_empty() {
            return Err(must_be(
                field!(UpdateEntry.response),
                "given, or else `add_response`, `selection` or `pinned`",
            ));
        }
        Ok(Edit {
            summary: done.join(", "),
            forced: self.force,
            changes_answers,
        })
    }
}

/// An answer that comes back as it was read is no edit, and keeps its source.
fn in_place_of<'r>(replaced: impl IntoIterator<Item = &'r Response>, new: Response) -> Response {
    match replaced.into_iter().find(|old| old.says(&new.answer)) {
        Some(old) => Response {
            recorded_at: old.recorded_at,
            provenance: old.provenance.clone(),
            ..new
        },
        None => new,
    }
}

pub fn check_write(entry: &Entry, version: i64, overrides_pin: bool) -> Result<()> {
    if version != entry.version {
        let message = format!(
            "The entry is at version {}, not {version}. Read it again, then retry.",
            entry.version
        );
        return Err(Problem::new(Code::VERSION_CONFLICT, message)
            .at(field!(UpdateEntry.version))
            .with(Extra::Version {
                version: entry.version,
            }));
    }
    if entry.recording.pinned && !overrides_pin {
        return Err(Problem::new(
            Code::ENTRY_PINNED,
            "The entry is pinned. An admin can unpin it, or pass `force`.",
        ));
    }
    Ok(())
}
