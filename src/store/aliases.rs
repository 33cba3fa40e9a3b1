//! Aliases: further requests that an entry serves.

use super::entries::ROWS_PER_PAGE;
use super::requests::{Storable, WALK_BYTES};
use super::value::{Filter, Row, one_of, params};
use super::{Change, Db, Result, Tx};
use crate::call::{CallKeys, Id};
use crate::model::{Alias, Page, ProjectId};

impl Db {
    /// The next few of those with these ids, of any project.
    pub async fn aliases_among(&mut self, ids: &[Id], after: Option<Id>) -> Result<Vec<Alias>> {
        self.next_aliases(Filter::among("id", ids), after).await
    }

    pub async fn aliases_after(
        &mut self,
        project: &ProjectId,
        after: Option<Id>,
    ) -> Result<Vec<Alias>> {
        let filter = Filter::default().and("project = ?", Some(project));
        self.next_aliases(filter, after).await
    }

    pub async fn aliases_of(&mut self, entry: Id, after: Option<Id>) -> Result<Vec<Alias>> {
        let filter = Filter::default().and("entry_id = ?", Some(entry));
        self.next_aliases(filter, after).await
    }

    /// Those by which a call with these keys could be served.
    pub async fn aliases_keyed(&mut self, project: &ProjectId, keys: CallKeys) -> Result<Vec<Id>> {
        let select = "SELECT id FROM aliases WHERE project = $1";
        let sql =
            format!("{select} AND match_key IN ($2, $3) UNION {select} AND fallback_key = $3");
        let params = params![project, keys.v1, keys.current];
        self.all(&sql, params, Row::column).await
    }

    async fn next_aliases(&mut self, filter: Filter, after: Option<Id>) -> Result<Vec<Alias>> {
        let page = Page {
            limit: ROWS_PER_PAGE,
            offset: 0,
        };
        let (rest, params) = filter.and("id > ?", after).paged("id", page);
        let sql = format!(
            "SELECT id, project, entry_id, key_version, match_key, fallback_key, created_at, \
             project, request FROM aliases {rest}"
        );
        let read = |row: &mut Row| {
            let (id, project, entry) = (row.column()?, row.column()?, row.column()?);
            Ok((id, project, entry, row.keys()?, row.column()?))
        };
        let alias = |((id, project, entry, keys, created_at), request)| Alias {
            id,
            project,
            entry,
            keys,
            created_at,
            request,
        };
        let rows = self.with_requests(&sql, params, WALK_BYTES, read).await?;
        Ok(rows.into_iter().map(alias).collect())
    }
}

impl Tx {
    pub async fn delete_alias(&mut self, project: &ProjectId, id: Id) -> Result<()> {
        self.announce(Change::Project(project.clone()));
        let sql = "DELETE FROM aliases WHERE id = $1 RETURNING project, request";
        self.release_requests(sql, params![id]).await
    }

    /// Adds or replaces them. The caller updates the project in the same transaction, which tells
    /// the caches.
    pub async fn put_aliases(&mut self, aliases: &[Alias<impl Storable>]) -> Result<()> {
        let (list, ids) = one_of(&aliases.iter().map(|alias| alias.id).collect::<Vec<_>>());
        let old = format!("DELETE FROM aliases WHERE id IN ({list}) RETURNING project, request");
        self.release_requests(&old, ids).await?;
        let mut rows = Vec::new();
        for alias in aliases {
            let mut row = params![alias.id, alias.project, alias.entry, alias.created_at];
            row.extend(params![
                alias.keys.version,
                alias.keys.own,
                alias.keys.fallback
            ]);
            row.extend(self.keep_request(&alias.project, &alias.request).await?);
            rows.push(row);
        }
        let columns = "aliases (id, project, entry_id, created_at, key_version, match_key, \
                       fallback_key, request_bytes, request)";
        self.insert(columns, rows).await
    }
}
