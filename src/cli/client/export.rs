//! `semula export`. The files are written here; the server never gets a path.

use std::path::PathBuf;

use reqwest::StatusCode;
use serde_json::{Value, json};

use super::Client;
use super::connection::LARGEST_REPLY;
use super::exchange::{Outgoing, Reply};
use crate::bundle::{
    Directory, Label, MOST_BYTES, MOST_HELD_BYTES, Sieve, Sifted, Staging, Written,
};
use crate::cli::exit::{Done, Exit, tell};
use crate::wire::requests;

/// From here on, a `semula/1` export says what `semula/2` would save.
const MANY_LONG_BYTES: u64 = 4 << 20;

#[derive(clap::Args)]
#[command(after_help = "Example:\n  semula export evals --dir recordings && git add recordings")]
pub struct Export {
    /// From `semula project list`
    project: String,
    /// Where to keep the bundle; made if need be. Its recordings that the project lacks are removed
    #[arg(long, value_name = "DIR")]
    dir: PathBuf,
    /// 1 or 2. Only 2 says where each answer came from, and stores what long requests repeat once
    /// [default: 1, unless the project needs more or the directory is 2]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u8).range(1..=2))]
    format: Option<u8>,
}

impl Export {
    pub fn run(self, client: &Client) -> Done {
        let written = self.write(client)?;
        tell(notices(&written));
        client.show(&Reply::from(json!(written)), |_: Value| {
            format!(
                "Exported to {:?}. Entries: {}, aliases: {}.\nFiles: {} written, {} unchanged, {} \
                 removed.",
                self.dir,
                written.entries,
                written.aliases,
                written.written,
                written.unchanged,
                written.removed
            )
        })
    }

    /// A directory that is `semula/2` stays so, or it would lose what only that format holds.
    fn format(&self) -> Option<u8> {
        let present = || Directory::open(&self.dir).ok()?.present_manifest().ok()?;
        let kept = || present().filter(|it| it.label == Label::Two).map(|_| 2);
        self.format.or_else(kept)
    }

    fn write(&self, client: &Client) -> Result<Written, Exit> {
        let query = Outgoing::of(requests::Export {
            format: self.format().map(|number| number.to_string()),
        })?;
        // What is no JSON object is refused as any other such reply.
        let object = |json: &[u8]| {
            let value = serde_json::from_slice(json).unwrap_or_default();
            client.accept(StatusCode::OK, value)
        };
        // The directory is not made until there is something to write.
        let open = |staging: Option<Staging>| {
            staging.map_or_else(|| Directory::open_to_write(&self.dir).map(Staging::new), Ok)
        };
        let (mut sieve, mut staging) = (Sieve::of_export(), None);
        client.download(&["projects", &self.project, "export"], &query, |bytes| {
            for Sifted { kind, json, .. } in sieve.push(bytes) {
                let (item, opened) = (object(&json)?, open(staging.take())?);
                staging.insert(opened).add(kind, item)?;
            }
            match sieve.longest_piece() > LARGEST_REPLY {
                true => Err(Exit::failed("the server sent an entry of more than 1 GiB")),
                false => Ok(()),
            }
        })?;
        let rest = object(&sieve.rest())?;
        Ok(open(staging)?.finish(rest)?)
    }
}

fn notices(written: &Written) -> Vec<String> {
    let mut notices = Vec::new();
    if !written.credentials.is_empty() {
        let named = Vec::from_iter(written.credentials.iter().map(ToString::to_string));
        notices.push(format!(
            "These hold something shaped like a credential, so read them before you commit: {}.",
            named.join(", ")
        ));
    }
    if written.long_bytes >= MANY_LONG_BYTES {
        notices.push(format!(
            "Long requests take {} MiB here, since semula/1 holds each of them whole. `--format 2` \
             stores what they repeat once, in a form that semula 0.1 cannot read.",
            written.long_bytes >> 20
        ));
    }
    if written.bytes > MOST_BYTES {
        notices.push(format!(
            "The files take {} MiB. `semula run --recordings` loads at most {} MiB, and `semula \
             import` {} MiB of distinct text.",
            written.bytes.div_ceil(1 << 20),
            MOST_BYTES >> 20,
            MOST_HELD_BYTES >> 20
        ));
    }
    notices
}
