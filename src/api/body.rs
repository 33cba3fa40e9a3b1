//! Reading a request's body within limits of size, time and memory.

use std::sync::Arc;
use std::time::Duration;

use axum::body::{Body, HttpBody};
use axum::http::HeaderMap;
use axum::http::header::CONTENT_ENCODING;
use http_body_util::BodyExt;
use serde_json::Value;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::{Instant, timeout, timeout_at};

use crate::call::{parse_json, quoted};
use crate::service::{Gate, Principal};
use crate::wire::requests::ANSWER_FIELDS;
use crate::wire::{Code, Fields, Problem, Result};

/// All large bodies that are being read or parsed share this much, so no body is larger either.
pub const MEMORY_FOR_BODIES: usize = 256 << 20;
const SMALL_BODY: usize = 64 << 10;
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
    memory: Arc<Semaphore>,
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
    share: Option<OwnedSemaphorePermit>,
}

impl Received {
    /// Runs work whose cost grows with the body. For a large one, other calls move to another
    /// thread meanwhile.
    pub fn work<T>(&self, work: impl FnOnce() -> T) -> T {
        if self.share.is_some() {
            tokio::task::block_in_place(work)
        } else {
            work()
        }
    }

    pub fn json(&self) -> Result<Value> {
        self.work(|| parse_json(&self.bytes))
            .map_err(|invalid| self.unreadable(Problem::invalid(Code::INVALID_JSON, invalid)))
    }

    /// No body at all counts as `{}`.
    pub fn fields(&self) -> Result<Fields> {
        if self.bytes.is_empty() {
            return Ok(Fields::default());
        }
        let fields = Fields::from_json(self.json()?)?;
        Ok(self.work(|| fields.with_answers_of(&self.bytes, &ANSWER_FIELDS)))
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
            memory: Arc::new(Semaphore::new(MEMORY_FOR_BODIES)),
        }
    }

    /// A body can take minutes to arrive, so its sender's token is judged again at the end.
    pub async fn read(
        &self,
        gate: &Gate,
        who: &Principal,
        Arriving { body, encoding }: Arriving,
    ) -> Result<Received> {
        let received = self.receive(body).await?;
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
            share: None,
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
            if length > SMALL_BODY && received.share.is_none() {
                received.share = Some(self.share(announced.unwrap_or(limit), deadline).await?);
                due = Instant::now() + LONGEST_PAUSE;
            }
            received.bytes.extend_from_slice(data);
        }
        Ok(received)
    }

    /// Taken whole, so that two half-read bodies cannot wait for each other.
    async fn share(&self, bytes: usize, deadline: Instant) -> Result<OwnedSemaphorePermit> {
        let share = timeout_at(
            deadline,
            self.memory
                .clone()
                .acquire_many_owned(bytes.try_into().unwrap_or(u32::MAX)),
        )
        .await;
        let busy = || {
            Problem::new(
                Code::SERVER_BUSY,
                "Too many large requests are arriving at once. Try again.",
            )
        };
        share
            .ok()
            .and_then(std::result::Result::ok)
            .ok_or_else(busy)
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
