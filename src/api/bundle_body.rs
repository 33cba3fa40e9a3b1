//! The body of an import. It may be far larger than any other, so it is never held whole: each
//! entry is parsed as it arrives, and what long requests repeat is kept once.

use serde_json::Value;
use tokio::time::Instant;

use super::body::{Arriving, GZIP_MAGIC, Intake, Received};
use super::budget::{MEMORY_FOR_BODIES, Share};
use super::upload::{LONGEST_UPLOAD, Upload};
use crate::bundle::{Gatherer, Sieve, Sifted, parse_bundle_text};
use crate::service::Importing;
use crate::wire::{Code, Problem, Result};

/// An import whose body or whose requests come to more takes its turn.
const LARGE_IMPORT: usize = 32 << 20;

pub struct BundleBody {
    /// The request, without the entries and aliases.
    pub rest: Value,
    pub gathered: Gatherer,
    /// To be kept until the import ends, so that large ones wait for each other.
    pub shares: Shares,
}

pub struct Shares {
    _bytes: Option<Share>,
    turn: Option<Share>,
    _judging: Option<Share>,
}

impl Intake {
    pub async fn read_bundle(&self, arriving: Arriving) -> Result<BundleBody> {
        let Arriving { body, encoding } = arriving;
        let most_held = self.limit.min(LARGE_IMPORT);
        let mut upload = Upload::begin(body, self.import_limit, most_held, &self.raw).await?;
        let read = self.sift(&mut upload, encoding).await;
        // A sender who has waited for minutes is not kept waiting while more is discarded.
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
                let began = Instant::now();
                turn = Some(self.turn().await?);
                upload.excuse(began.elapsed());
            }
            for Sifted { kind, index, json } in sieve.push(&bytes) {
                let add = |json: &[u8]| parse_bundle_text(json).map(|it| gathered.add(kind, it));
                let name = || format!("In the body, `{}[{index}]`", kind.name());
                self.parse(json, None, name, add).await?;
            }
            if sieve.longest_piece() > MEMORY_FOR_BODIES {
                let most = MEMORY_FOR_BODIES >> 20;
                let message =
                    format!("One entry is larger than {most} MiB, or a body that is not UTF-8 is.");
                return Err(Problem::new(Code::REQUEST_TOO_LARGE, message));
            }
        }
        let rest = sieve.rest();
        let encoding = encoding.or_else(|| rest.starts_with(GZIP_MAGIC).then(|| "gzip".into()));
        let rest = self.parse(rest, encoding, || "The body".into(), parse_bundle_text);
        Ok(BundleBody {
            rest: rest.await?,
            gathered,
            shares: Shares {
                _bytes: upload.share.take(),
                turn,
                _judging: None,
            },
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

    async fn turn(&self) -> Result<Share> {
        let deadline = Instant::now() + LONGEST_UPLOAD;
        self.large_imports.share(1, deadline).await
    }

    /// A small body can stand for long requests, which are joined from its parts.
    pub async fn room_to_judge(&self, importing: &Importing, mut shares: Shares) -> Result<Shares> {
        const COPIES: u64 = 16;
        if shares.turn.is_none() && importing.whole_bytes() > LARGE_IMPORT as u64 {
            shares.turn = Some(self.turn().await?);
        }
        let bytes = importing.longest_request().saturating_mul(COPIES);
        let deadline = Instant::now() + LONGEST_UPLOAD;
        let judging = (self.parsed).share(bytes.try_into().unwrap_or(usize::MAX), deadline);
        Ok(Shares {
            _judging: Some(judging.await?),
            ..shares
        })
    }
}
