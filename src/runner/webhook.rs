//! The webhook: one POST, under one deadline and the output cap.

use std::time::Duration;

use super::failure::Stop;
use super::post::{BodyFault, Poster};
use super::{Reason, StartError};
use crate::policy::{self, Answerer};
use crate::secret::Secret;

pub struct Webhook {
    poster: Poster,
    url: Secret,
    timeout: Duration,
    output_cap: usize,
}

impl Webhook {
    pub fn new(answerer: &Answerer, webhook: &policy::Webhook) -> Result<Self, StartError> {
        Ok(Self {
            // A connection for each call: a kept one may have gone stale, and nothing is ever sent
            // twice.
            poster: Poster::new(&webhook.url, webhook.bearer.as_ref(), None)?,
            url: webhook.url.clone(),
            timeout: answerer.timeout(),
            output_cap: answerer.output_cap(),
        })
    }

    pub async fn run(
        &self,
        input: Vec<u8>,
        cancel: impl Future<Output = ()>,
    ) -> Result<Vec<u8>, Stop> {
        tokio::select! {
            reply = tokio::time::timeout(self.timeout, self.post(input)) => {
                reply.unwrap_or(Err(Reason::Timeout.into()))
            }
            () = cancel => Err(Stop::Cancelled),
        }
    }

    async fn post(&self, input: Vec<u8>) -> Result<Vec<u8>, Stop> {
        let head = self.poster.send(&self.url, input).await;
        let head = head.ok_or(Reason::Unreachable)?;
        if let Some(status) = head.bad_status() {
            return Err(Reason::HttpStatus.with_status(status).into());
        }
        let mut body = Vec::new();
        match head.read_into(&mut body, self.output_cap).await {
            Ok(()) => Ok(body),
            Err(BodyFault::Cut) => Err(Reason::Unreachable.into()),
            Err(BodyFault::TooLong) => Err(Reason::OutputTooLong.into()),
        }
    }
}
