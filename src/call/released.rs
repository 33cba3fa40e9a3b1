//! What release 0.1 reads the same way as this one. Only that may go into a bundle that is labelled
//! `semula/1`.

use std::borrow::Cow;

use super::choice::{Chosen, ToolChoice};
use super::message::{Message, Part};
use super::tool::{Tool, ToolCall};
use super::{Answer, KeyVersion, Request, judge, schema};
use crate::secret::redact::{MARKER, Redactor, Table};

impl Request {
    /// Whether release 0.1 would match the same calls to this stored request. That needs only
    /// forms that it knows, tool results in call order, no text that 0.1 would redact, and no
    /// marker of an earlier redaction, since the two releases redact different text.
    pub fn is_keyed_alike_by_0_1(&self, version: KeyVersion) -> bool {
        let is_changed = |table: Redactor| {
            self.clone().any_text(|text| {
                text.contains(MARKER) || matches!(table.redact(text), Cow::Owned(_))
            })
        };
        let is_redacted_alike =
            || Redactor::new(true, &[]).is_ok_and(|table| !is_changed(table.with_table(Table::V1)));
        let is_sent_and_keyed_alike = || {
            self.has_results_in_call_order()
                && self.counts_alike_in_0_1()
                && !self.was_refused_by_0_1()
                && is_redacted_alike()
        };
        self.is_readable_by_0_1() && (version == KeyVersion::V1 || is_sent_and_keyed_alike())
    }

    fn is_readable_by_0_1(&self) -> bool {
        let has_old_forms = |message: &Message| {
            let is_old = |part: &Part| part.text().is_some() || part.is_media();
            message.content.iter().all(is_old) && message.tool_calls.iter().all(ToolCall::is_plain)
        };
        let is_function = |tool: &Tool| matches!(tool, Tool::Callable(it) if it.kind.is_function());
        let names_function = |tool: &Chosen| match tool {
            Chosen::Callable(it) => it.kind.is_function() && it.namespace.is_none(),
            Chosen::Other(_) => false,
        };
        let chosen = self
            .params
            .tool_choice
            .as_ref()
            .and_then(ToolChoice::chosen);
        !self.is_embedding()
            && self.messages.iter().all(has_old_forms)
            && self.tools.iter().all(is_function)
            && chosen.unwrap_or_default().iter().all(names_function)
    }

    /// Release 0.1 could read these as they are stored, but not as an app of Messages sends them.
    fn was_refused_by_0_1(&self) -> bool {
        let is_built_in =
            |tool: &Tool| matches!(tool, Tool::Callable(it) if it.extra.contains_key("type"));
        let cites = |part: &Part| matches!(part, Part::File(it) if it.contains_key("citations"));
        let is_new = |message: &Message| {
            let mut keys = ["status", "clear_at", "output_config"].into_iter();
            keys.any(|key| message.extra.contains_key(key)) || message.content.iter().any(cites)
        };
        self.tools.iter().any(is_built_in) || self.messages.iter().any(is_new)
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
                    && answer.reasoning().is_empty()
                    && answer.annotations().is_empty()
                    && answer.logprobs().is_none()
                    && answer.tool_calls().iter().all(ToolCall::is_plain)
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
