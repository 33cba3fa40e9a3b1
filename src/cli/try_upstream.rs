//! `semula answerer try` for the upstream: one request, made and judged as a real one is.

use std::process::ExitCode;
use std::time::Instant;

use serde_json::Map;

use super::exit::{self, Done, Exit};
use super::tried::{self, describe, labelled, margined};
use crate::call::message::Message;
use crate::call::{self, Api, Request};
use crate::policy::Approved;
use crate::runner::{Endpoint, Failure, Host, Posted, Reason, UpstreamRehearsal};
use crate::secret::Secret;

const TEXT_TO_EMBED: &str = "Paris is the capital of France.";

#[derive(clap::Args)]
pub struct UpstreamFlags {
    /// Try the upstream although there is an answerer too
    #[arg(long)]
    upstream: bool,
    /// The model to ask the upstream for. Implies --upstream
    #[arg(long, value_name = "M")]
    model: Option<String>,
    /// Ask the upstream for an embedding. Implies --upstream
    #[arg(long)]
    embeddings: bool,
}

impl UpstreamFlags {
    pub fn choose_it(&self, approved: &Approved) -> bool {
        let is_the_only_source = approved.answerer().is_none() && approved.upstream().is_some();
        is_the_only_source || self.upstream || self.model.is_some() || self.embeddings
    }

    pub async fn call(
        &self,
        approved: &Approved,
        host: Host,
        more_secrets: Vec<Secret>,
        needs_a_tool: bool,
    ) -> Done {
        let Some(rehearsal) = UpstreamRehearsal::new(approved, host, more_secrets)? else {
            return Err(Exit::new(
                exit::CONFIGURATION,
                "there is no upstream to try: it needs SEMULA_UPSTREAM_URL, and a server that is \
                 not hosted",
            ));
        };
        let model = self.model.as_deref().unwrap_or(tried::MODEL);
        let (request, api, endpoint) = if self.embeddings {
            let inputs = vec![Message::text_to_embed(TEXT_TO_EMBED.to_owned())];
            let params = Map::from_iter([("model".to_owned(), model.into())]);
            let request = Request::embedding(inputs, params);
            (request, Api::Embeddings, Endpoint::Embeddings)
        } else {
            let request = tried::chat_request(model, needs_a_tool)?;
            (request, Api::Chat, Endpoint::Chat)
        };
        let body = request.for_upstream(api, None);
        let body = body.map_err(|invalid| Exit::failed(invalid.message))?;
        let purpose = if self.embeddings { " to embed" } else { "" };
        exit::print(&format!(
            "Asking the upstream{purpose}: {}\n",
            request.last_message()
        ));

        let started = Instant::now();
        let (posted, words) = rehearsal.post(endpoint, body).await;
        let seconds = started.elapsed().as_secs_f64();
        let (verdict, detail, status) = match self.judge(&request, posted) {
            Ok(answer) if answer.is_valid() => ("answered", describe(&answer), 0),
            Ok(answer) => {
                let why = "It is not the tool call that was asked for.\n\
                           A real call would store it, with \"valid\": false.";
                let detail = describe(&answer) + &labelled("invalid", why);
                ("answered", detail, exit::REJECTED)
            }
            Err(why) => ("failed", why + &margined("reply", &words), exit::FAILED),
        };
        exit::print(&format!("{verdict} in {seconds:.2} s\n{detail}"));
        Ok(ExitCode::from(status))
    }

    /// An error is the lines that explain it.
    fn judge(&self, request: &Request, posted: Posted) -> Result<call::Answer, String> {
        match posted {
            // The judge's message may quote the reply, which is shown only masked.
            Posted::Replied(reply) => call::judge_completion(request, &reply)
                .map_err(|_| self.explain(Reason::UpstreamNoAnswer.into())),
            Posted::Busy(wait) => Err(tried::reason(
                Reason::UpstreamStatus.with_status(429),
                &format!(
                    "The upstream is busy, or a quota is spent. A real call may be tried once \
                     more, after {:.1} s.",
                    wait.as_secs_f64()
                ),
            )),
            Posted::Failed(failure) => Err(self.explain(failure)),
            Posted::Cancelled => Err(labelled("reason", "The call was cancelled.")),
        }
    }

    fn explain(&self, failure: Failure) -> String {
        let hint = match failure.status {
            Some(401 | 403) => "\nCheck SEMULA_UPSTREAM_KEY.",
            Some(400 | 404 | 422) if self.model.is_none() => {
                "\nName a model that the upstream has, with --model."
            }
            Some(404 | 405) => "\nCheck the model's name, and the path in SEMULA_UPSTREAM_URL.",
            _ => "",
        };
        let meaning = tried::meaning(failure.reason);
        tried::reason(failure, &format!("{meaning}{hint}"))
    }
}
