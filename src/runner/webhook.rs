//! One POST, under one deadline and the output cap. The client's errors quote the URL, so none
//! leaves this file.

use std::time::Duration;

use reqwest::header::{AUTHORIZATION, CONTENT_TYPE, HeaderMap, HeaderValue};
use secrecy::ExposeSecret;

use super::failure::Stop;
use super::{Reason, StartError, http_client};
use crate::policy::{self, Answerer};
use crate::secret::Secret;

pub struct Webhook {
    client: reqwest::Client,
    url: Secret,
    headers: HeaderMap,
    timeout: Duration,
    output_cap: usize,
}

impl Webhook {
    pub fn new(answerer: &Answerer, webhook: &policy::Webhook) -> Result<Self, StartError> {
        let mut headers =
            HeaderMap::from_iter([(CONTENT_TYPE, HeaderValue::from_static("application/json"))]);
        if let Some(bearer) = &webhook.bearer {
            let value = HeaderValue::try_from(format!("Bearer {}", bearer.expose_secret()));
            let mut value = value.map_err(|_| StartError::Bearer)?;
            value.set_sensitive(true);
            headers.insert(AUTHORIZATION, value);
        }
        // A connection for each call: a kept one may have gone stale, and nothing is ever sent
        // twice.
        let client = http_client(webhook.url.expose_secret())
            .pool_max_idle_per_host(0)
            .build();
        Ok(Self {
            client: client.map_err(|_| StartError::NoRoots)?,
            url: webhook.url.clone(),
            headers,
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
        let request = self
            .client
            .post(self.url.expose_secret())
            .headers(self.headers.clone())
            .body(input);
        let mut response = request.send().await.map_err(|_| Reason::Unreachable)?;
        if !response.status().is_success() {
            return Err(Reason::HttpStatus
                .with_status(response.status().as_u16().into())
                .into());
        }
        let mut body = Vec::new();
        while let Some(chunk) = response.chunk().await.map_err(|_| Reason::Unreachable)? {
            if body.len() + chunk.len() > self.output_cap {
                return Err(Reason::OutputTooLong.into());
            }
            body.extend_from_slice(&chunk);
        }
        Ok(body)
    }
}
