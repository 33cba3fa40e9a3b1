//! Reading a request's body within limits of size, time and memory.

use axum::body::Body;
use axum::http::HeaderMap;
use axum::http::header::CONTENT_ENCODING;
use serde_json::Value;
use tokio::time::Instant;

use super::budget::{Budget, MEMORY_FOR_BODIES, MEMORY_FOR_PARSING, Share, parsed_size};
use super::upload::{LONGEST_UPLOAD, Upload};
use crate::bundle::MOST_WHOLE_BYTES;
use crate::call::{parse_json, quoted};
use crate::service::{Gate, Lane, Principal};
use crate::wire::requests::ANSWER_FIELDS;
use crate::wire::{Code, Fields, Problem, Result};

/// A body up to this size is not even looked at for its size when parsed.
const TINY_BODY: usize = 2 << 10;
const SMALL_WHEN_PARSED: usize = 512 << 10;
pub(super) const GZIP_MAGIC: &[u8] = b"\x1f\x8b";

/// Reads bodies, and keeps count of the memory that they take.
pub struct Intake {
    pub(super) limit: usize,
    pub(super) import_limit: u64,
    pub(super) raw: Budget,
    pub(super) parsed: Budget,
    /// Large imports take turns.
    pub(super) large_imports: Budget,
}

/// A body that has not been read yet.
#[derive(Default)]
pub struct Arriving {
    pub(super) body: Body,
    pub(super) encoding: Option<String>,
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
    pub(super) encoding: Option<String>,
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
    pub fn new(quota: Option<u64>, import_quota: Option<u64>) -> Self {
        let limit = quota
            .and_then(|bytes| usize::try_from(bytes).ok())
            .unwrap_or(usize::MAX)
            .min(MEMORY_FOR_BODIES);
        Self {
            limit,
            import_limit: import_quota.unwrap_or(u64::MAX).min(MOST_WHOLE_BYTES),
            large_imports: Budget::new(1),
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

    pub(super) async fn receive(&self, body: Body) -> Result<Received> {
        let mut upload = Upload::begin(body, self.limit as u64, self.limit, &self.raw).await?;
        let mut bytes = Vec::new();
        while let Some(data) = upload.next().await? {
            bytes.reserve_exact(upload.length_to_hold().saturating_sub(bytes.len()));
            bytes.extend_from_slice(&data);
        }
        Ok(Received {
            encoding: None,
            bytes,
            shares: upload.share.into_iter().collect(),
        })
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
