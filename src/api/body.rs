//! Reading a request's body within limits of size, time and memory.

use std::time::Duration;

use axum::body::{Body, HttpBody};
use axum::http::HeaderMap;
use axum::http::header::CONTENT_ENCODING;
use http_body_util::BodyExt;
use serde_json::Value;
use tokio::time::{Instant, timeout, timeout_at};

use super::budget::{Budget, MEMORY_FOR_BODIES, MEMORY_FOR_PARSING, Share, parsed_size};
use crate::call::{parse_json, quoted};
use crate::service::{Gate, Lane, Principal};
use crate::wire::requests::ANSWER_FIELDS;
use crate::wire::{Code, Fields, Problem, Result};

const SMALL_BODY: usize = 64 << 10;
/// A body up to this size is not even looked at for its size when parsed.
const TINY_BODY: usize = 2 << 10;
const SMALL_WHEN_PARSED: usize = 512 << 10;
const LONGEST_PAUSE: Duration = Duration::from_secs(10);
const LONGEST_UPLOAD: Duration = Duration::from_secs(120);
/// Else a few trickling bodies could hold all of the shared memory for the whole of
/// [`LONGEST_UPLOAD`].
const SLOWEST_BYTES_PER_SECOND: f64 = 65_536.0;
const GZIP_MAGIC: &[u8] = b"\x1f\x8b";
const LONGEST_DISCARD: Duration = Duration::from_secs(2);

/// Reads bodies, and keeps count of the memory that they take.
pub struct Intake {
    limit: usize,
    raw: Budget,
    parsed: Budget,
}

/// A body that has not been read yet.
#[derive(Default)]
pub struct Arriving {
    body: Body,
    encoding: Option<String>,
}

impl Arriving {
    pub fn new(headers: &HeaderMap, body: Body) -> Self {
        let encoding = headers
            .get(CONTENT_ENCODING)
            .map(|name| String::from_utf8_lossy(name.as_bytes()).into_owned());
        Self {
            body,
            encoding: encoding.filter(|name| !name.eq_ignore_ascii_case("identity")),
        }
    }
}

pub struct Received {
    encoding: Option<String>,
    pub bytes: Vec<u8>,
    /// To be kept for as long as anything that was parsed from it.
    pub shares: Vec<Share>,
}

/// Without a lane, the work is done in place.
pub async fn run_in<T>(lane: Option<Lane>, work: impl FnOnce() -> T) -> Result<T> {
    match lane {
        Some(lane) => Box::pin(lane.run(work)).await,
        None => Ok(work()),
    }
}

impl Received {
    /// Where work on it is done, if that must not hold up other calls.
    pub fn lane(&self) -> Option<Lane> {
        (!self.shares.is_empty()).then_some(Lane::LargeBodies)
    }

    /// Runs work whose cost grows with the body.
    pub async fn work<T>(&self, work: impl FnOnce() -> T) -> Result<T> {
        run_in(self.lane(), work).await
    }

    pub async fn json(&self) -> Result<Value> {
        let parsed = self.work(|| parse_json(&self.bytes)).await?;
        parsed.map_err(|invalid| self.unreadable(Problem::invalid(Code::INVALID_JSON, invalid)))
    }

    /// No body at all counts as `{}`.
    pub async fn fields(&self) -> Result<Fields> {
        if self.bytes.is_empty() {
            return Ok(Fields::default());
        }
        let fields = Fields::from_json(self.json().await?)?;
        self.work(|| fields.with_answers_of(&self.bytes, &ANSWER_FIELDS))
            .await
    }

    /// The likelier cause, for a body that is no JSON. One that is JSON is served whatever its
    /// header says.
    pub fn unreadable(&self, otherwise: Problem) -> Problem {
        let Some(encoding) = &self.encoding else {
            return otherwise;
        };
        let message = format!(
            "The body has the encoding {}, which semula does not read. Send it uncompressed.",
            quoted(encoding)
        );
        Problem::new(Code::UNSUPPORTED_ENCODING, message)
    }
}

impl Intake {
    pub fn new(quota: Option<u64>) -> Self {
        let limit = quota
            .and_then(|bytes| usize::try_from(bytes).ok())
            .unwrap_or(usize::MAX)
            .min(MEMORY_FOR_BODIES);
        Self {
            limit,
            raw: Budget::new(MEMORY_FOR_BODIES),
            parsed: Budget::new(MEMORY_FOR_PARSING),
        }
    }

    /// A body can take minutes to arrive, so its sender's token is judged again at the end.
    pub async fn read(
        &self,
        gate: &Gate,
        who: &Principal,
        Arriving { body, encoding }: Arriving,
    ) -> Result<Received> {
        let mut received = self.receive(body).await?;
        self.make_room(&mut received).await?;
        gate.check_after_body(who).await?;
        let encoding = encoding.or_else(|| {
            received
                .bytes
                .starts_with(GZIP_MAGIC)
                .then(|| "gzip".into())
        });
        Ok(Received {
            encoding,
            ..received
        })
    }

    pub(super) async fn receive(&self, mut body: Body) -> Result<Received> {
        let limit = self.limit;
        let announced = body
            .size_hint()
            .exact()
            .map(|length| usize::try_from(length).unwrap_or(usize::MAX));
        if announced.is_some_and(|length| length > limit) {
            return Err(too_large(limit, body).await);
        }
        let (deadline, mut due) = (
            Instant::now() + LONGEST_UPLOAD,
            Instant::now() + LONGEST_PAUSE,
        );
        let mut received = Received {
            encoding: None,
            bytes: Vec::new(),
            shares: Vec::new(),
        };
        while !body.is_end_stream() {
            let frame = timeout_at(deadline.min(due), body.frame()).await;
            let Some(frame) = frame.map_err(|_| too_slow())? else {
                break;
            };
            let frame = frame.map_err(|_| {
                Problem::new(Code::INVALID_REQUEST, "The body broke off before its end.")
            })?;
            let Some(data) = frame.data_ref() else {
                continue;
            };
            let length = received.bytes.len() + data.len();
            if length > limit {
                return Err(too_large(limit, body).await);
            }
            let earned = Duration::from_secs_f64(data.len() as f64 / SLOWEST_BYTES_PER_SECOND);
            due = (due + earned).min(Instant::now() + LONGEST_PAUSE);
            if length > SMALL_BODY && received.shares.is_empty() {
                let share = self.raw.share(announced.unwrap_or(limit), deadline);
                received.shares.push(share.await?);
                received
                    .bytes
                    .reserve_exact(announced.unwrap_or(0).saturating_sub(received.bytes.len()));
                due = Instant::now() + LONGEST_PAUSE;
            }
            received.bytes.extend_from_slice(data);
        }
        Ok(received)
    }

    /// Waits until there is memory to parse a body, unless it needs little.
    pub(super) async fn make_room(&self, received: &mut Received) -> Result<()> {
        if received.bytes.len() > TINY_BODY
            && let size @ SMALL_WHEN_PARSED.. = parsed_size(&received.bytes)
        {
            let deadline = Instant::now() + LONGEST_UPLOAD;
            received
                .shares
                .push(self.parsed.share(size, deadline).await?);
        }
        Ok(())
    }
}

/// Discards what still arrives for a moment: a client that is cut off while it writes never reads
/// the reason.
async fn too_large(limit: usize, mut body: Body) -> Problem {
    let _ = timeout(LONGEST_DISCARD, async {
        while let Some(Ok(_)) = body.frame().await {}
    })
    .await;
    let message = format!(
        "The body is larger than {limit} bytes. Send less, or raise SEMULA_QUOTA_BODY_BYTES."
    );
    Problem::new(Code::REQUEST_TOO_LARGE, message)
}

fn too_slow() -> Problem {
    let message = "The body arrived too slowly: it may fall 10 s behind a rate of 64 KiB/s, and \
                   take 120 s in all.";
    Problem::new(Code::REQUEST_TIMEOUT, message)
}
