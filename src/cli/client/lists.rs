//! Reading a list page by page.

use std::collections::HashSet;

use serde_json::{Map, Value, json};

use super::Client;
use super::render::Json;
use crate::cli::exit::{self, Done, Exit};

/// Entries come with their whole requests, so pages stay well below the server's largest.
const PAGE: usize = 250;

/// For lists that can be long.
#[derive(clap::Args)]
pub struct Extent {
    /// Show at most this many
    #[arg(long, value_name = "N", default_value_t = 50, value_parser = clap::value_parser!(u32).range(1..))]
    limit: u32,
    /// Show them all
    #[arg(long, conflicts_with = "limit")]
    all: bool,
}

pub struct List<'a> {
    pub path: &'a [&'a str],
    /// The reply's field that holds the rows.
    pub field: &'a str,
    pub query: Value,
}

impl Extent {
    pub const ALL: Self = Self { limit: 0, all: true };
}

impl List<'_> {
    pub fn show(self, client: &Client, extent: &Extent, for_people: impl FnOnce(&[Value]) -> String) -> Done {
        let most = if extent.all { usize::MAX } else { extent.limit as usize };
        // One more than is shown tells whether there are more.
        let (mut rows, mut reply) = self.read(client, most.saturating_add(1))?;
        let has_more = rows.len() > most;
        rows.truncate(most);
        let of_total =
            reply.get("total").and_then(Value::as_u64).map(|total| format!(" of {total}")).unwrap_or_default();
        reply.insert(self.field.into(), rows.into());
        let done = client.show(&reply.into(), |reply| for_people(reply.items(self.field)));
        if has_more {
            exit::eprint(&format!("Only the first {most}{of_total} are shown. Use --limit or --all for more.\n"));
        }
        done
    }

    /// The rows, and the rest of the last page's reply.
    fn read(&self, client: &Client, wanted: usize) -> Result<(Vec<Value>, Map<String, Value>), Exit> {
        let (mut rows, mut seen, mut offset) = (Vec::new(), HashSet::new(), 0);
        loop {
            let limit = PAGE.min(wanted - rows.len());
            let mut query = self.query.as_object().cloned().unwrap_or_default();
            query.extend([("limit".into(), json!(limit)), ("offset".into(), json!(offset))]);
            let reply = client.get(self.path, &query.into())?;
            let (page, before) = (reply.items(self.field), rows.len());
            offset += page.len();
            // A row that is added meanwhile pushes the last one of a page into the next.
            rows.extend(page.iter().filter(|row| seen.insert(row.text("id"))).cloned());
            let is_last = reply.get("next_offset").map_or(page.len() < limit, Value::is_null);
            if is_last || rows.len() >= wanted || (rows.len() == before && limit == PAGE) {
                let Value::Object(mut rest) = reply else { return Ok((rows, Map::new())) };
                rest.shift_remove("next_offset");
                return Ok((rows, rest));
            }
        }
    }
}
