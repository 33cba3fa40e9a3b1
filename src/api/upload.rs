//! A body on its way in, held to its limits of size and time.

use std::time::Duration;

use axum::body::{Body, Bytes, HttpBody};
use http_body_util::BodyExt;
use tokio::time::{Instant, timeout};

use super::budget::{Budget, Share};
use crate::wire::{Code, Problem, Result};

const SMALL_BODY: u64 = 64 << 10;
const LONGEST_PAUSE: Duration = Duration::from_secs(10);
pub const LONGEST_UPLOAD: Duration = Duration::from_secs(120);
/// Else a few trickling bodies could hold all of the shared memory for the whole of
/// [`LONGEST_UPLOAD`].
const SLOWEST_BYTES_PER_SECOND: f64 = 65_536.0;
/// What an import has beyond its share of the memory earns it more time, at this rate.
const EXTRA_BYTES_PER_SECOND: f64 = 1_048_576.0;
const LONGEST_DISCARD: Duration = Duration::from_secs(2);

pub struct Upload<'a> {
    body: Body,
    limit: u64,
    /// Of the memory for bodies, it takes no more than this.
    most_held: usize,
    memory: &'a Budget,
    announced: Option<u64>,
    length: u64,
    deadline: Instant,
    /// How long it may keep us waiting. Our own work and waits do not count against it.
    slack: Duration,
    pub share: Option<Share>,
}

impl<'a> Upload<'a> {
    pub async fn begin(
        mut body: Body,
        limit: u64,
        most_held: usize,
        memory: &'a Budget,
    ) -> Result<Self> {
        let announced = body.size_hint().exact();
        if announced.is_some_and(|length| length > limit) {
            return Err(too_large(limit, &mut body).await);
        }
        Ok(Self {
            body,
            limit,
            most_held,
            memory,
            announced,
            length: 0,
            deadline: Instant::now() + LONGEST_UPLOAD,
            slack: LONGEST_PAUSE,
            share: None,
        })
    }

    /// Its length, if that is known and there is memory for it.
    pub fn length_to_hold(&self) -> usize {
        let announced = self.announced.filter(|_| self.share.is_some());
        announced.map_or(0, |length| length.try_into().unwrap_or(0))
    }

    /// For time in which we did not read.
    pub fn excuse(&mut self, wait: Duration) {
        self.deadline += wait;
    }

    /// Only an import can be.
    pub fn is_beyond_its_share(&self) -> bool {
        self.length > self.most_held as u64
    }

    pub async fn next(&mut self) -> Result<Option<Bytes>> {
        while !self.body.is_end_stream() {
            let began = Instant::now();
            let wait = self.slack.min(self.deadline.duration_since(began));
            let Some(frame) = timeout(wait, self.body.frame()).await.map_err(too_slow)? else {
                break;
            };
            self.slack = self.slack.saturating_sub(began.elapsed());
            let frame = frame.map_err(|_| {
                Problem::new(Code::INVALID_REQUEST, "The body broke off before its end.")
            })?;
            if let Ok(data) = frame.into_data() {
                return self.count(data.len() as u64).await.map(|()| Some(data));
            }
        }
        Ok(None)
    }

    async fn count(&mut self, bytes: u64) -> Result<()> {
        self.length += bytes;
        if self.length > self.limit {
            return Err(too_large(self.limit, &mut self.body).await);
        }
        let earned = |rate| Duration::from_secs_f64(bytes as f64 / rate);
        self.slack = LONGEST_PAUSE.min(self.slack + earned(SLOWEST_BYTES_PER_SECOND));
        if self.is_beyond_its_share() {
            self.deadline += earned(EXTRA_BYTES_PER_SECOND);
        }
        if self.length > SMALL_BODY && self.share.is_none() {
            let wanted = self.announced.and_then(|length| length.try_into().ok());
            let wanted = wanted.unwrap_or(usize::MAX).min(self.most_held);
            self.share = Some(self.memory.share(wanted, self.deadline).await?);
            self.slack = LONGEST_PAUSE;
        }
        Ok(())
    }

    /// Discards what still arrives for a moment, so that the sender reads why it was refused.
    pub async fn discard(&mut self) {
        discard(&mut self.body).await;
    }
}

/// A client that is cut off while it writes never reads the reason.
async fn discard(body: &mut Body) {
    let _ = timeout(LONGEST_DISCARD, async {
        while let Some(Ok(_)) = body.frame().await {}
    })
    .await;
}

async fn too_large(limit: u64, body: &mut Body) -> Problem {
    discard(body).await;
    let message = format!(
        "The body is larger than {limit} bytes. Send less, or raise SEMULA_QUOTA_BODY_BYTES."
    );
    Problem::new(Code::REQUEST_TOO_LARGE, message)
}

fn too_slow(_: tokio::time::error::Elapsed) -> Problem {
    let message = "The body arrived too slowly: it may fall 10 s behind a rate of 64 KiB/s, and \
                   take 120 s in all.";
    Problem::new(Code::REQUEST_TIMEOUT, message)
}
