//! One miss beside its nearest recording, and whether that may serve it.

use super::served::Served;
use crate::bundle::Collection;
use crate::bundle::format::BundledEntry;
use crate::call::fields::Field;
use crate::call::{CallKeys, Id, Request, chat};
use crate::cli::client::conversation;
use crate::cli::client::render::{line, source};
use crate::cli::recordings::changes::{self, Outline, Painter};
use crate::wire::{MissedCall, Result};

const RECORD_IT: &str = "Record this call instead.";

pub struct Case<'m> {
    miss: &'m MissedCall,
    /// Redacted by the directory's settings.
    asked: Option<(Request, CallKeys)>,
    nearest: Option<(Id, BundledEntry)>,
}

pub enum Verdict {
    /// Only a person can say whether it should be.
    Acceptable(Alias),
    /// By this entry, the nearest: it was accepted before.
    Served(Id),
    /// Why not, in whole sentences. They may quote recorded text.
    Refused(String),
}

/// One that is not written yet.
pub struct Alias {
    pub entry: Id,
    pub request: Box<Request>,
    pub keys: CallKeys,
}

impl<'m> Case<'m> {
    pub fn new(miss: &'m MissedCall, collection: &Collection) -> Result<Self> {
        let request = Field::root(miss.request.clone()).object();
        let asked = request.and_then(chat::request).ok().map(|mut request| {
            let keys = collection.keying.admit(&mut request);
            (request, keys)
        });
        let nearest = match &miss.nearest {
            Some(it) => (collection.entry(it.entry_id)?).map(|entry| (it.entry_id, entry)),
            None => None,
        };
        Ok(Self {
            miss,
            asked,
            nearest,
        })
    }

    pub fn verdict(&self, served: &Served) -> Verdict {
        self.judge(served).unwrap_or_else(Verdict::Refused)
    }

    fn judge(&self, served: &Served) -> std::result::Result<Verdict, String> {
        if let Some(entry) = self.miss.entry_id {
            return Err(format!(
                "Its entry, {entry}, lacked only a sample. Record the rest, or lower --samples \
                 or `n`."
            ));
        }
        let Some((request, keys)) = &self.asked else {
            let fault = match self.miss.request.is_null() {
                true => "The report had no room for its request. Run fewer calls at a time",
                false => "Its request in the report cannot be read. Make the report again",
            };
            return Err(format!("{fault}, or record this call."));
        };
        let named = self.miss.nearest.as_ref().map(|nearest| nearest.entry_id);
        if let Some(entry) = served.entry_for(*keys) {
            return match named == Some(entry) {
                true => Ok(Verdict::Served(entry)),
                false => Err(format!(
                    "Entry {entry} serves it already. Make a new report."
                )),
            };
        }
        let is_embedding = |(_, entry): &(Id, BundledEntry)| entry.request.is_embedding();
        if request.is_embedding() || self.nearest.as_ref().is_some_and(is_embedding) {
            return Err(format!(
                "An embedding is only for its own input. {RECORD_IT}"
            ));
        }
        let Some((id, entry)) = &self.nearest else {
            return Err(match named {
                Some(id) => {
                    format!("Its nearest entry, {id}, is not in the directory. Make a new report.")
                }
                None => format!("No recording is near it. {RECORD_IT}"),
            });
        };
        for response in entry.responses.iter() {
            let fit = response.answer.check_fit(&entry.request, request);
            fit.map_err(|why| {
                let (sample, why) = (response.sample, why.message);
                format!(
                    "Answer {sample} of entry {id} does not fit this request: {why} {RECORD_IT}"
                )
            })?;
        }
        Ok(Verdict::Acceptable(Alias {
            entry: *id,
            request: request.clone().into(),
            keys: *keys,
        }))
    }

    /// What a reviewer needs to decide.
    pub fn text(&self, painter: Painter, is_full: bool) -> String {
        let Some((request, _)) = &self.asked else {
            return String::new();
        };
        let mut text = format!("  last message: {}\n", line(&request.last_message()));
        let Some((id, entry)) = &self.nearest else {
            return text;
        };
        let [recorded, asked] = [&entry.request, request].map(Outline::of_request);
        text += "\n";
        text += &painter.heading(&format!("From entry {id} (-) to this call (+)"));
        text += &painter.changes(&changes::between(&recorded, &asked, is_full));
        text += "\n";
        text += &painter.heading("What the call would be served");
        for response in entry.responses.iter() {
            let source = source(response).map(|source| format!(" ({source})"));
            text += &format!(
                "  answer {}{}\n",
                response.sample,
                source.unwrap_or_default()
            );
            text += &conversation::answer(&response.answer);
            if response.answer.is_partial() && response.answer.refusal().is_none() {
                text += "  (The model was cut short here.)\n";
            }
        }
        text + "\n"
    }
}
