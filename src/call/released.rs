//! What release 0.1 reads the same way as this one. Only that may go into a bundle that is labelled
//! `semula/1`.

use std::borrow::Cow;

use super::{Answer, KeyVersion, Request, judge, schema};
use crate::secret::redact::{MARKER, Redactor, Table};

impl Request {
    /// Whether release 0.1 would match the same calls to this stored request. That needs tool
    /// results in call order, no text that 0.1 would redact, and no marker of an earlier redaction,
    /// since the two releases redact different text.
    pub fn is_keyed_alike_by_0_1(&self, version: KeyVersion) -> bool {
        let is_changed = |table: Redactor| {
            self.clone().any_text(|text| {
                text.contains(MARKER) || matches!(table.redact(text), Cow::Owned(_))
            })
        };
        let is_redacted_alike =
            || Redactor::new(true, &[]).is_ok_and(|table| !is_changed(table.with_table(Table::V1)));
        !self.is_embedding()
            && (version == KeyVersion::V1
                || (self.has_results_in_call_order() && is_redacted_alike()))
    }

    /// Whether release 0.1 would load these answers to it, and serve them unchanged.
    pub fn is_answered_alike_by_0_1<'a>(
        &self,
        mut answers: impl Iterator<Item = &'a Answer> + Send,
    ) -> bool {
        let verdict = schema::with_released_schemas(self, |schemas| {
            Ok(answers.all(|answer| {
                answer.valid
                    && answer.refusal().is_none()
                    && (answer.content().is_some() || !answer.tool_calls().is_empty())
                    && (answer.templates || !answer.has_template())
                    && judge::validate_whole(self, schemas, answer).is_ok()
            }))
        });
        verdict == Ok(true)
    }
}

impl Answer {
    /// The answer without a `templates: false` that has no effect, because it holds no template.
    pub fn plainest(&self) -> Cow<'_, Self> {
        match self.templates || self.has_template() {
            true => Cow::Borrowed(self),
            false => Cow::Owned(Self {
                templates: true,
                ..self.clone()
            }),
        }
    }
}
