//! The upstream: one POST to a provider, under a deadline, the cap and the tripwire.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use tokio::time::{Instant, sleep_until};

use super::post::{BodyFault, Head, Poster};
use super::{Failure, Printed, Reason, StartError, retry_after};
use crate::policy::{self, Approved};
use crate::secret::Secret;
use crate::secret::tripwire::Tripwire;

/// Long enough to spare a sequence of calls their TLS handshakes. Servers keep an idle connection
/// for longer, so none is closed under a request, which could not be sent again.
const KEEP_ALIVE: Duration = Duration::from_secs(1);
const TOO_MANY_REQUESTS: i32 = 429;
/// A longer reply is examined on a thread that may block.
const QUICK_BYTES: usize = 256 << 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Endpoint {
    Chat,
    Embeddings,
}

/// How a request ended. Nothing here can carry the body of a provider's error.
#[derive(Debug)]
pub enum Posted {
    Replied(Printed),
    /// A 429, and how long it asks us to wait: at most a day.
    Busy(Duration),
    Failed(Failure),
    Cancelled,
}

pub struct Upstream {
    settings: policy::Upstream,
    poster: Poster,
    pub(super) tripwire: Arc<Tripwire>,
}

impl Upstream {
    /// `None` when no upstream is approved.
    pub fn new(approved: &Approved, more_secrets: Vec<Secret>) -> Result<Option<Self>, StartError> {
        let Some(settings) = approved.upstream() else {
            return Ok(None);
        };
        let secrets = settings.tripwire().iter().cloned().chain(more_secrets);
        Ok(Some(Self {
            poster: Poster::new(settings.url(), settings.key(), Some(KEEP_ALIVE))?,
            tripwire: Arc::new(Tripwire::new(secrets)),
            settings: settings.clone(),
        }))
    }

    pub fn settings(&self) -> &policy::Upstream {
        &self.settings
    }

    /// Sends at most one request, and none once the deadline has passed. No deadline is later than
    /// the timeout allows.
    pub async fn post(
        &self,
        endpoint: Endpoint,
        body: Vec<u8>,
        deadline: Instant,
        cancel: impl Future<Output = ()> + Send,
    ) -> Posted {
        self.post_keeping(endpoint, body, deadline, cancel, None)
            .await
    }

    /// The body of an error is read only if there is a `complaint` to keep it in.
    pub(super) async fn post_keeping(
        &self,
        endpoint: Endpoint,
        body: Vec<u8>,
        deadline: Instant,
        cancel: impl Future<Output = ()> + Send,
        complaint: Option<&mut Vec<u8>>,
    ) -> Posted {
        let now = Instant::now();
        if deadline <= now {
            return failed(Reason::UpstreamTimeout);
        }
        let deadline = deadline.min(now + self.settings.timeout());
        let received = tokio::select! {
            biased;
            () = cancel => Err(Posted::Cancelled),
            received = self.exchange(endpoint, body, complaint) => received,
            () = sleep_until(deadline) => Err(failed(Reason::UpstreamTimeout)),
        };
        // Outside the deadline, since a reply that came in time has been paid for.
        match received {
            Ok(reply) => self.examine(endpoint, reply).await,
            Err(ending) => ending,
        }
    }

    async fn exchange(
        &self,
        endpoint: Endpoint,
        body: Vec<u8>,
        complaint: Option<&mut Vec<u8>>,
    ) -> Result<Vec<u8>, Posted> {
        let url = match endpoint {
            Endpoint::Chat => self.settings.chat_url(),
            Endpoint::Embeddings => self.settings.embeddings_url(),
        };
        let head = self.poster.send(url, body).await;
        let head = head.ok_or(failed(Reason::UpstreamUnreachable))?;
        let cap = self.settings.reply_cap();
        if let Some(status) = head.bad_status() {
            let ending = refusal(status, &head);
            if let Some(complaint) = complaint {
                // The status is the failure, however much of the body comes.
                let _ = head.read_into(complaint, cap).await;
            }
            return Err(ending);
        }
        let mut reply = Vec::new();
        match head.read_into(&mut reply, cap).await {
            Ok(()) => Ok(reply),
            Err(BodyFault::Cut) => Err(failed(Reason::UpstreamCut)),
            Err(BodyFault::TooLong) => Err(failed(Reason::UpstreamTooLong)),
        }
    }

    async fn examine(&self, endpoint: Endpoint, reply: Vec<u8>) -> Posted {
        if reply.len() <= QUICK_BYTES {
            return examine(endpoint, &reply, &self.tripwire);
        }
        let tripwire = self.tripwire.clone();
        tokio::task::spawn_blocking(move || examine(endpoint, &reply, &tripwire))
            .await
            .unwrap_or(failed(Reason::UpstreamNoAnswer))
    }
}

fn examine(endpoint: Endpoint, reply: &[u8], tripwire: &Tripwire) -> Posted {
    let Ok(printed) = Printed::new(reply) else {
        return failed(Reason::UpstreamNoAnswer);
    };
    let trips = match endpoint {
        Endpoint::Chat => printed.trips(tripwire),
        // Vectors have no pieces of text that a client would join.
        Endpoint::Embeddings => tripwire.is_in(printed.text()),
    };
    if trips {
        failed(Reason::UpstreamSecret)
    } else {
        Posted::Replied(printed)
    }
}

fn refusal(status: i32, head: &Head) -> Posted {
    if status != TOO_MANY_REQUESTS {
        return Posted::Failed(Reason::UpstreamStatus.with_status(status));
    }
    Posted::Busy(retry_after::wait(
        head.header("retry-after-ms"),
        head.header("retry-after"),
        SystemTime::now(),
    ))
}

fn failed(reason: Reason) -> Posted {
    Posted::Failed(reason.into())
}
