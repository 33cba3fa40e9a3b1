//! Reading what `semula run --report` wrote.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use crate::bundle::parse_bundle_text;
use crate::cli::exit::{self, Exit};
use crate::wire::RunReport;

const MOST_BYTES: u64 = 512 << 20;

pub fn read(path: &Path) -> Result<RunReport, Exit> {
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| file.take(MOST_BYTES + 1).read_to_end(&mut bytes))
        .map_err(|error| Exit::new(exit::NOT_FOUND, format!("cannot read {path:?}: {error}")))?;
    let refuse = |fault: &str| Exit::new(exit::REJECTED, format!("{path:?} {fault}"));
    if bytes.len() as u64 > MOST_BYTES {
        return Err(refuse("is larger than a report may be: 512 MiB."));
    }
    let value = parse_bundle_text(&bytes).map_err(|fault| refuse(&fault))?;
    // The library's own error would quote a prompt.
    serde_json::from_value(value)
        .map_err(|_| refuse("is no report. Name a file that `semula run --report` wrote."))
}
