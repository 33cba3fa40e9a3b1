//! Whether an answer that was recorded for one request may be served for another.

use super::{Answer, Invalid, Request, judge, payload, schema};

impl Answer {
    /// Judges it as it is stored, and makes no allowance for `"valid": false`.
    pub fn check_fit(&self, recorded_for: &Request, request: &Request) -> Result<(), Invalid> {
        if self.is_blank() {
            return Err(payload::blank());
        }
        if self.clone().cut_at_stop(request) {
            let problem = "runs past one of the request's `stop` sequences";
            return Err(Invalid::at("message.content", problem));
        }
        let newly_asks = request.asks_for_logprobs() && !recorded_for.asks_for_logprobs();
        if newly_asks && self.logprobs().is_none() {
            return Err(Invalid::at("logprobs", "are asked for, and it has none"));
        }
        schema::with_schemas(request, |schemas| judge::validate(request, schemas, self))
    }
}
