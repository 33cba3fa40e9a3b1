//! A request's `stop` sequences. A provider ends the text at one; a command seldom can, so it is done here.

use serde_json::Value;

use super::{Answer, FinishReason, Invalid, Request};

/// Each is one pass over an answer. Providers take 4 to 16.
const MAX_STOPS: usize = 256;

impl Request {
    fn stops(&self) -> &[Value] {
        match self.params.plain.get("stop") {
            Some(Value::Array(stops)) => stops,
            one => one.map(std::slice::from_ref).unwrap_or_default(),
        }
    }

    pub fn check_stops(&self) -> Result<(), Invalid> {
        match self.stops().len() {
            ..=MAX_STOPS => Ok(()),
            _ => Err(Invalid::at("stop", format_args!("may hold at most {MAX_STOPS} sequences"))),
        }
    }
}

impl Answer {
    /// Ends the content, and its chunks, before the first stop sequence in it. True if there was one.
    pub(super) fn cut_at_stop(&mut self, request: &Request) -> bool {
        let Some(content) = &mut self.message.content else { return false };
        let stops = request.stops().iter().take(MAX_STOPS).filter_map(Value::as_str).filter(|stop| !stop.is_empty());
        let Some(mut left) = stops.filter_map(|stop| content.find(stop)).min() else { return false };
        content.truncate(left);
        for text in self.chunks.iter_mut().filter_map(|chunk| chunk.content.as_mut()) {
            text.truncate(left);
            left -= text.len();
        }
        self.chunks.retain(|chunk| chunk.pieces().next().is_some());
        // The model would have stopped here, before it ran out of tokens.
        if self.finish_reason == FinishReason::Length && self.message.tool_calls.is_empty() {
            self.finish_reason = FinishReason::Stop;
        }
        true
    }
}
