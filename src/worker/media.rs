//! Tells the operator when an image or a file goes to a model CLI that can give it to its model only as base64 text.

use std::sync::atomic::{AtomicU64, Ordering};

use crate::call::message::Part;
use crate::policy::{Answerer, Target};
use crate::secret::log::log;
use crate::service::Job;

pub struct Warning {
    is_text_only: bool,
    calls: AtomicU64,
}

impl Warning {
    pub fn new(answerer: &Answerer) -> Self {
        let is_text_only = matches!(answerer.target(), Target::Command(command) if command.text_only);
        Self { is_text_only, calls: AtomicU64::new(0) }
    }

    /// Warns of the 1st, 10th, 100th such call and so on, so that an eval of images does not drown its own output.
    pub fn consider(&self, job: &Job) {
        let mut parts = job.request.messages.iter().flat_map(|message| &message.content);
        if !self.is_text_only || parts.all(|part| matches!(part, Part::Text(_))) {
            return;
        }
        let calls = self.calls.fetch_add(1, Ordering::Relaxed) + 1;
        if calls == 10_u64.pow(calls.ilog10()) {
            log!(
                WARN,
                "the model cannot see this call's image or file: the answerer gives it base64 or a URL as text",
                pending = job.id,
                such_calls = calls,
                rule = "images-as-text",
            );
        }
    }
}
