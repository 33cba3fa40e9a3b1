//! A request's `stop` sequences. A provider ends the text at one; a command seldom can, so it is
//! done here.

use serde_json::Value;

use super::{Answer, FinishReason, Invalid, Request};

/// Each sequence costs one pass over an answer. Providers allow 4 to 16.
const MAX_STOPS: usize = 256;

impl Request {
    fn stops(&self) -> &[Value] {
        match self.params.plain.get("stop") {
            Some(Value::Array(stops)) => stops,
            one => one.map(std::slice::from_ref).unwrap_or_default(),
        }
    }

    pub(super) fn check_stops(&self) -> Result<(), Invalid> {
        match self.stops().len() {
            ..=MAX_STOPS => Ok(()),
            _ => Err(Invalid::at(
                "stop",
                format_args!("may hold at most {MAX_STOPS} sequences"),
            )),
        }
    }
}

impl Answer {
    /// Ends the answer before the first stop sequence in its content, as a provider would have: the
    /// calls that follow the text go too. True if there was one.
    pub(super) fn cut_at_stop(&mut self, request: &Request) -> bool {
        let Some(content) = &mut self.message.content else {
            return false;
        };
        let stops = request
            .stops()
            .iter()
            .take(MAX_STOPS)
            .filter_map(Value::as_str)
            .filter(|stop| !stop.is_empty());
        let Some(mut left) = stops.filter_map(|stop| content.find(stop)).min() else {
            return false;
        };
        content.truncate(left);
        let characters = content.chars().count();
        self.message.annotations.retain_mut(|annotation| {
            let range = annotation.range();
            annotation.move_offsets(|offset| offset.min(characters));
            range.start < characters || range.end <= characters
        });
        self.logprobs.iter_mut().for_each(|all| all.cut_to(content));
        self.logprobs.take_if(|all| all.is_empty());
        self.message.tool_calls.clear();
        for chunk in &mut self.chunks {
            chunk.tool_calls.clear();
            if let Some(text) = &mut chunk.content {
                text.truncate(left);
                left -= text.len();
            }
        }
        self.chunks.retain(|chunk| chunk.pieces().next().is_some());
        if self.finish_reason != FinishReason::ContentFilter {
            self.finish_reason = FinishReason::Stop;
        }
        true
    }
}
