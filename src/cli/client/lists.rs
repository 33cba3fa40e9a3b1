//! Reading a list page by page.

use std::collections::HashSet;

use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use super::Client;
use super::exchange::{Outgoing, Reply};
use crate::cli::exit::{self, Done, Exit};
use crate::wire::field;
use crate::wire::replies::Entries;
use crate::wire::requests::Paged;

/// Entries come with their whole requests, so pages stay well below the server's largest.
const PAGE: usize = 250;

/// For lists that can be long.
#[derive(clap::Args)]
pub struct Extent {
    /// Show at most this many
    #[arg(long, value_name = "N", default_value_t = 50)]
    #[arg(value_parser = clap::value_parser!(u32).range(1..))]
    limit: u32,
    /// Show them all
    #[arg(long, conflicts_with = "limit")]
    all: bool,
}

/// Pages are joined as JSON, so that `--json` has each row as the server sent it.
pub struct List<'a> {
    pub path: &'a [&'a str],
    pub query: Outgoing,
    /// The reply's field that holds the rows.
    pub rows: &'a str,
    /// The field that tells one row from another.
    pub id: &'a str,
}

impl Extent {
    pub const ALL: Self = Self {
        limit: 0,
        all: true,
    };
}

impl List<'_> {
    pub fn show<T: DeserializeOwned>(
        self,
        client: &Client,
        extent: &Extent,
        for_people: impl FnOnce(T) -> String,
    ) -> Done {
        let most = if extent.all {
            usize::MAX
        } else {
            extent.limit as usize
        };
        // One more than is shown tells whether there are more.
        let (mut rows, mut reply) = self.read(client, most.saturating_add(1))?;
        let has_more = rows.len() > most;
        rows.truncate(most);
        let total = reply.get(field!(Entries.total)).and_then(Value::as_u64);
        let of_total = total
            .map(|total| format!(" of {total}"))
            .unwrap_or_default();
        reply.insert(self.rows.into(), rows.into());
        let done = client.show(&Reply::from(Value::Object(reply)), for_people);
        if has_more {
            exit::eprint(&format!(
                "Only the first {most}{of_total} are shown. Use --limit or --all for more.\n"
            ));
        }
        done
    }

    pub fn all<T: DeserializeOwned>(self, client: &Client) -> Result<Vec<T>, Exit> {
        Reply::from(Value::Array(self.read(client, usize::MAX)?.0)).read()
    }

    /// The rows, and the rest of the last page's reply.
    fn read(
        &self,
        client: &Client,
        wanted: usize,
    ) -> Result<(Vec<Value>, Map<String, Value>), Exit> {
        let (mut rows, mut seen, mut offset) = (Vec::new(), HashSet::new(), 0);
        loop {
            let limit = PAGE.min(wanted - rows.len());
            let query = self.query.clone().with(field!(Paged.limit), Some(limit))?;
            let query = query.with(field!(Paged.offset), Some(offset))?;
            let mut reply: Map<String, Value> = client.query(self.path, &query)?.read()?;
            let Some(Value::Array(page)) = reply.get_mut(self.rows).map(Value::take) else {
                return Ok((rows, reply));
            };
            let next_offset = reply.shift_remove(field!(Entries.next_offset));
            let is_last = next_offset.map_or(page.len() < limit, |next| next.is_null());
            let before = rows.len();
            offset += page.len();
            // A row that is added meanwhile pushes the last one of a page into the next.
            rows.extend(
                page.into_iter()
                    .filter(|row| seen.insert(row.get(self.id).cloned())),
            );
            if is_last || rows.len() >= wanted || (rows.len() == before && limit == PAGE) {
                return Ok((rows, reply));
            }
        }
    }
}
