//! Aliases: further requests that an entry serves.

use super::entries::ROWS_PER_PAGE;
use super::value::{Row, json, one_of, params};
use super::{Db, Result, Tx};
use crate::call::Id;
use crate::model::{Alias, ProjectId};

const SELECT: &str = "SELECT id, project, entry_id, key_version, match_key, fallback_key, \
    created_at, request FROM aliases";

fn read(row: &mut Row) -> Result<Alias> {
    Ok(Alias {
        id: row.column()?,
        project: row.column()?,
        entry: row.column()?,
        keys: row.keys()?,
        created_at: row.column()?,
        request: row.request()?,
    })
}

impl Db {
    /// Of any project.
    pub async fn aliases_by_id(&mut self, ids: &[Id]) -> Result<Vec<Alias>> {
        let (list, params) = one_of(ids);
        self.all(&format!("{SELECT} WHERE id IN ({list})"), params, read)
            .await
    }

    pub async fn aliases_after(
        &mut self,
        project: &ProjectId,
        after: Option<Id>,
    ) -> Result<Vec<Alias>> {
        let after = after.map(|id| id.to_string()).unwrap_or_default();
        let sql = format!("{SELECT} WHERE project = $1 AND id > $2 ORDER BY id LIMIT $3");
        self.all(&sql, params![project, after, ROWS_PER_PAGE], read)
            .await
    }
}

impl Tx {
    /// Adds or replaces them. The caller updates the project in the same transaction, which tells
    /// the caches.
    pub async fn put_aliases(&mut self, aliases: &[Alias]) -> Result<()> {
        let (list, ids) = one_of(&aliases.iter().map(|alias| alias.id).collect::<Vec<_>>());
        self.run(&format!("DELETE FROM aliases WHERE id IN ({list})"), ids)
            .await?;
        let row = |Alias {
                       id,
                       project,
                       entry,
                       keys,
                       created_at,
                       request,
                   }: &Alias| {
            Ok(params![
                id,
                project,
                entry,
                keys.version,
                keys.own,
                keys.fallback,
                created_at,
                json(request)?
            ])
        };
        let rows = aliases.iter().map(row).collect::<Result<_>>()?;
        self.insert(
            "aliases (id, project, entry_id, key_version, match_key, fallback_key, created_at, \
             request)",
            rows,
        )
        .await
    }
}
