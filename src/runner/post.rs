//! One POST of JSON, for the webhook and the upstream. The client's errors quote the URL, so none
//! leaves this file.

use std::time::Duration;

use reqwest::header::{AUTHORIZATION, CONTENT_TYPE, HeaderMap, HeaderValue};
use secrecy::ExposeSecret;

use super::{StartError, http_client};
use crate::secret::Secret;

pub struct Poster {
    client: reqwest::Client,
    headers: HeaderMap,
}

/// The status and headers of a reply whose body has not been read.
pub struct Head(reqwest::Response);

pub enum BodyFault {
    Cut,
    TooLong,
}

impl Poster {
    /// An idle connection is used again for `keep_alive`. With `None`, each request has its own.
    pub fn new(
        url: &Secret,
        bearer: Option<&Secret>,
        keep_alive: Option<Duration>,
    ) -> Result<Self, StartError> {
        let mut headers =
            HeaderMap::from_iter([(CONTENT_TYPE, HeaderValue::from_static("application/json"))]);
        if let Some(bearer) = bearer {
            let value = HeaderValue::try_from(format!("Bearer {}", bearer.expose_secret()));
            let mut value = value.map_err(|_| StartError::Bearer)?;
            value.set_sensitive(true);
            headers.insert(AUTHORIZATION, value);
        }
        let builder = http_client(url.expose_secret());
        let builder = match keep_alive {
            Some(idle) => builder.pool_idle_timeout(idle),
            None => builder.pool_max_idle_per_host(0),
        };
        Ok(Self {
            client: builder.build().map_err(|_| StartError::NoRoots)?,
            headers,
        })
    }

    /// `None` if no reply began.
    pub async fn send(&self, url: &Secret, body: Vec<u8>) -> Option<Head> {
        let request = self.client.post(url.expose_secret());
        let request = request.headers(self.headers.clone()).body(body);
        request.send().await.ok().map(Head)
    }
}

impl Head {
    /// The status, unless it is 2xx.
    pub fn bad_status(&self) -> Option<i32> {
        let status = self.0.status();
        (!status.is_success()).then(|| status.as_u16().into())
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.0.headers().get(name)?.to_str().ok()
    }

    /// After a fault, `body` holds what came before it, up to the cap.
    pub async fn read_into(mut self, body: &mut Vec<u8>, cap: usize) -> Result<(), BodyFault> {
        while let Some(chunk) = self.0.chunk().await.map_err(|_| BodyFault::Cut)? {
            let room = cap.saturating_sub(body.len());
            body.extend_from_slice(chunk.get(..room).unwrap_or(&chunk));
            if chunk.len() > room {
                return Err(BodyFault::TooLong);
            }
        }
        Ok(())
    }
}
