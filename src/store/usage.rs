//! A project's entries without their text, to tell which of them a run left alone.

use serde::{Deserialize, Serialize};

use super::value::{Row, params};
use super::{Db, Result};
use crate::call::Id;
use crate::model::ProjectId;

#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct EntryState {
    pub id: Id,
    pub version: i64,
    pub pinned: bool,
}

impl Db {
    /// In the order of their ids.
    pub async fn entry_states(&mut self, project: &ProjectId) -> Result<Vec<EntryState>> {
        let sql = "SELECT id, version, pinned FROM entries WHERE project = $1";
        let read = |row: &mut Row| {
            Ok(EntryState {
                id: row.column()?,
                version: row.column()?,
                pinned: row.column()?,
            })
        };
        let mut states = self.all(sql, params![project], read).await?;
        states.sort_unstable_by_key(|state| state.id);
        Ok(states)
    }
}
