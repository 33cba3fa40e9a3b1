//! `semula recordings view`: one HTML file that shows a directory of recordings.
//!
//! `blocks` cuts requests and answers into what the page shows, `pool` keeps each piece once, and
//! `page` puts them in the file beside the script in `assets/`, whose `data.js` reads them back.

mod blocks;
mod page;
mod pool;
mod reports;
mod rows;

use std::io;
use std::path::PathBuf;
use std::process::ExitCode;

use super::wording;
use crate::bundle::Collection;
use crate::cli::exit::{self, Done, Exit};
use page::Page;
use pool::Pool;
use reports::Reports;
use rows::{About, Row};

/// A list of more is taller than Firefox lays out.
const MOST_ROWS: usize = 200_000;
/// The page is cut into scripts of about this size, since a browser limits the length of one.
const BATCH_BYTES: usize = 1 << 20;

#[derive(clap::Args)]
#[command(after_help = "Examples:\n  \
    semula recordings view recordings --out recordings.html\n  \
    semula recordings view recordings --out recordings.html --report shard-*.json")]
pub struct View {
    /// The directory of recordings
    dir: PathBuf,
    /// The HTML file to write or replace
    #[arg(long, value_name = "FILE")]
    out: PathBuf,
    /// What `semula run --report` wrote: adds its misses, and marks what no report used
    #[arg(long, value_name = "FILE", num_args = 1..)]
    report: Vec<PathBuf>,
}

impl View {
    pub fn run(self) -> Done {
        let mut page = Page::create(&self.out).map_err(|error| self.cannot_write(error))?;
        let collection = Collection::open(&self.dir)?;
        let reports = Reports::read(&self.report, &self.dir, &collection)?;
        exit::tell(&collection.notices);

        let reported = reports.misses().len() + reports.failures().len();
        if reported + collection.ids().len() + collection.aliases().count() > MOST_ROWS {
            return Err(Exit::new(
                exit::REJECTED,
                "a page holds at most 200,000 entries, aliases and misses. Name fewer reports, \
                 or copy a part of the directory and view that.",
            ));
        }

        let (mut pool, mut credentials) = (Pool::default(), 0);
        let mut add = |pool: &mut Pool, row: Row| {
            credentials += usize::from(pool.add_row(&row).map_err(Exit::failed)?);
            if pool.batch_bytes() < BATCH_BYTES {
                return Ok(());
            }
            (page.add("batch", &pool.take_batch())).map_err(|error| self.cannot_write(error))
        };
        for miss in reports.misses() {
            let row = Row::miss(&mut pool, miss, &collection.keying);
            add(&mut pool, row)?;
        }
        for failure in reports.failures() {
            let row = Row::failure(&mut pool, failure);
            add(&mut pool, row)?;
        }
        for found in collection.entries() {
            let (id, entry) = found?;
            let row = Row::entry(&mut pool, id, &entry, reports.is_unused(id));
            let row = row.map_err(|_| Exit::failed(format!("cannot show the entry {id}")))?;
            add(&mut pool, row)?;
        }
        for found in collection.aliases() {
            let (id, alias) = found?;
            let row = Row::alias(&mut pool, id, &alias);
            add(&mut pool, row)?;
        }
        (page.add("batch", &pool.take_batch()))
            .and_then(|()| page.add("about", &About::new(&collection, &reports)))
            .and_then(|()| page.finish())
            .map_err(|error| self.cannot_write(error))?;

        exit::print(&format!(
            "Wrote {:?} with {}{}.\n",
            self.out,
            wording::entries(collection.ids().len()),
            reports.counts(&collection),
        ));
        exit::tell((credentials > 0).then(|| {
            format!(
                "the page holds something shaped like a credential, in {credentials} of its rows. \
                 Look at its filter \"Credential\" before you share it."
            )
        }));
        Ok(ExitCode::SUCCESS)
    }

    fn cannot_write(&self, error: io::Error) -> Exit {
        Exit::failed(format!("cannot write {:?}: {error}", self.out))
    }
}
