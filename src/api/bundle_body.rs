//! The body of an import. It may be far larger than any other, so it is never held whole: each
//! entry is parsed as it arrives, and what long requests repeat is kept once.

use serde_json::Value;
use tokio::time::Instant;

use super::body::{Arriving, GZIP_MAGIC, Intake, Received};
use super::budget::{MEMORY_FOR_BODIES, Share};
use super::upload::{LONGEST_UPLOAD, Upload};
use crate::bundle::{Gatherer, Sieve, Sifted, parse_bundle_text};
use crate::wire::{Code, Problem, Result};

pub struct BundleBody {
    /// The request, without the entries and aliases.
    pub rest: Value,
    pub gathered: Gatherer,
    /// To be kept until the import ends, so that large ones wait for each other.
    pub shares: Vec<Share>,
}

impl Intake {
    pub async fn read_bundle(&self, arriving: Arriving) -> Result<BundleBody> {
        let Arriving { body, encoding } = arriving;
        let mut upload = Upload::begin(body, self.import_limit, self.limit, &self.raw).await?;
        let read = self.sift(&mut upload, encoding).await;
        // Neither of these is ended by waiting longer.
        let is_pointless =
            |it: &Problem| [Code::REQUEST_TIMEOUT, Code::SERVER_BUSY].contains(&it.code);
        if read.as_ref().is_err_and(|problem| !is_pointless(problem)) {
            upload.discard().await;
        }
        read
    }

    async fn sift(&self, upload: &mut Upload<'_>, encoding: Option<String>) -> Result<BundleBody> {
        let (mut sieve, mut gathered) = (Sieve::of_import(), Gatherer::default());
        let mut turn = None;
        while let Some(bytes) = upload.next().await? {
            if upload.is_beyond_its_share() && turn.is_none() {
                let deadline = Instant::now() + LONGEST_UPLOAD;
                turn = Some(self.large_imports.share(1, deadline).await?);
            }
            for Sifted { kind, index, json } in sieve.push(&bytes) {
                let add = |json: &[u8]| parse_bundle_text(json).map(|it| gathered.add(kind, it));
                let name = || format!("In the body, `{}[{index}]`", kind.name());
                self.parse(json, None, name, add).await?;
            }
            if sieve.longest_piece() > MEMORY_FOR_BODIES {
                let most = MEMORY_FOR_BODIES >> 20;
                let message = format!(
                    "One entry is larger than {most} MiB, or the body is and is not in UTF-8."
                );
                return Err(Problem::new(Code::REQUEST_TOO_LARGE, message));
            }
        }
        let rest = sieve.rest();
        let encoding = encoding.or_else(|| rest.starts_with(GZIP_MAGIC).then(|| "gzip".into()));
        let rest = self.parse(rest, encoding, || "The body".into(), parse_bundle_text);
        Ok(BundleBody {
            rest: rest.await?,
            gathered,
            shares: upload.share.take().into_iter().chain(turn).collect(),
        })
    }

    /// The error of `read` continues a sentence that starts with `name`.
    async fn parse<T>(
        &self,
        bytes: Vec<u8>,
        encoding: Option<String>,
        name: impl FnOnce() -> String,
        read: impl FnOnce(&[u8]) -> std::result::Result<T, String>,
    ) -> Result<T> {
        let mut piece = Received {
            encoding,
            bytes,
            shares: Vec::new(),
        };
        self.make_room(&mut piece).await?;
        piece.work(|| read(&piece.bytes)).await?.map_err(|fault| {
            piece.unreadable(Problem::new(
                Code::INVALID_JSON,
                format!("{} {fault}", name()),
            ))
        })
    }

    /// Memory for judging a request of this length, which may have been joined from a few parts.
    pub async fn room_to_judge(&self, request_bytes: u64) -> Result<Share> {
        const COPIES: u64 = 16;
        let bytes = request_bytes.saturating_mul(COPIES).try_into();
        let deadline = Instant::now() + LONGEST_UPLOAD;
        (self.parsed.share(bytes.unwrap_or(usize::MAX), deadline)).await
    }
}
