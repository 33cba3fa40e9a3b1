//! The SQLite driver. Statements run on the caller's thread: a driver with a thread of its own
//! costs two context switches for each, which was most of the time of a miss.

use std::path::Path;

use rusqlite::config::DbConfig;
use rusqlite::types::{ToSqlOutput, ValueRef};
use rusqlite::{CachedStatement, ErrorCode};
use tokio::task::block_in_place;

use super::error::{Result, StoreError};
use super::value::{Executed, Param, Row, Work, insertion};

const SETUP: &str = "PRAGMA foreign_keys = ON; PRAGMA busy_timeout = 5000; \
    PRAGMA journal_size_limit = 16777216; PRAGMA temp_store = MEMORY; PRAGMA secure_delete = ON";
/// Pages of 16 KiB hold several entries each, and so fill faster and waste less.
const SETUP_IN_MEMORY: &str = "PRAGMA page_size = 16384";
const PREPARED_STATEMENTS: usize = 64;

/// While it works, other calls move to another thread, so a sync or a scan does not hold them up.
pub struct Connection(rusqlite::Connection);

impl Connection {
    pub fn open(file: Option<&Path>) -> Result<Self> {
        block_in_place(|| {
            let connection = match file {
                Some(file) => rusqlite::Connection::open(file)?,
                // Shared by the connections of this process, and kept until the last one closes.
                // The `memdb` file system would do that too, but is full at 1 GiB.
                None => {
                    let connection =
                        rusqlite::Connection::open("file:semula?mode=memory&cache=shared")?;
                    connection.execute_batch(SETUP_IN_MEMORY)?;
                    connection
                }
            };
            connection.set_prepared_statement_cache_capacity(PREPARED_STATEMENTS);
            // Else a statement with a bound LIMIT is planned again at each use.
            connection.set_db_config(DbConfig::SQLITE_DBCONFIG_ENABLE_QPSG, true)?;
            connection.execute_batch(SETUP)?;
            // The copy that an erasure makes holds prompts, so it stays beside the database.
            if let Some(directory) = file.and_then(Path::parent).and_then(Path::to_str) {
                connection.pragma_update(None, "temp_store_directory", directory)?;
            }
            Ok(Self(connection))
        })
    }

    pub fn execute(&mut self, work: Work<'_>) -> Result<Executed> {
        block_in_place(|| match work {
            Work::Script(sql) => Ok(self.0.execute_batch(sql).map(|()| Executed::default())?),
            Work::Statement(sql, params) => self.statement(sql, params),
            Work::Insert(into, rows) => self.insert(into, rows).map(|()| Executed::default()),
        })
    }

    fn prepared(&self, sql: &str) -> Result<CachedStatement<'_>> {
        // To SQLite, `$2` is a name, and `?2` the second parameter.
        Ok(self.0.prepare_cached(&sql.replace('$', "?"))?)
    }

    /// Row by row: a statement that inserts several first copies each page that it will change.
    fn insert(&self, into: &'static str, rows: &[Vec<Param>]) -> Result<()> {
        let mut statement = self.prepared(&insertion(into, rows.get(..1).unwrap_or_default()))?;
        for row in rows {
            statement.execute(rusqlite::params_from_iter(row.iter().map(bound)))?;
        }
        Ok(())
    }

    fn statement(&self, sql: &str, params: &[Param]) -> Result<Executed> {
        let mut statement = self.prepared(sql)?;
        let width = statement.column_count();
        let mut found = statement.query(rusqlite::params_from_iter(params.iter().map(bound)))?;
        let mut rows = Vec::new();
        while let Some(row) = found.next()? {
            rows.push(Row::new(
                (0..width)
                    .map(|index| column(row.get_ref(index)?))
                    .collect::<Result<_>>()?,
            ));
        }
        Ok(Executed {
            rows,
            changed: self.0.changes(),
        })
    }
}

fn bound(param: &Param) -> ToSqlOutput<'_> {
    ToSqlOutput::Borrowed(match param {
        Param::Number(Some(number)) => ValueRef::Integer(*number),
        Param::Text(Some(text)) => ValueRef::Text(text.as_bytes()),
        Param::Number(None) | Param::Text(None) => ValueRef::Null,
    })
}

fn column(value: ValueRef<'_>) -> Result<Param> {
    match value {
        ValueRef::Null => Ok(Param::Text(None)),
        ValueRef::Integer(number) => Ok(Param::Number(Some(number))),
        other => other
            .as_str()
            .map(|text| Param::Text(Some(text.into())))
            .map_err(|_| StoreError::Damaged),
    }
}

impl From<rusqlite::Error> for StoreError {
    fn from(error: rusqlite::Error) -> Self {
        use ErrorCode::*;
        match error.sqlite_error_code() {
            Some(PermissionDenied | ReadOnly | SystemIoFailure | CannotOpen) => Self::NotWritable,
            Some(DatabaseCorrupt | NotADatabase) => Self::Damaged,
            Some(DiskFull) => Self::DiskFull,
            _ => Self::Other,
        }
    }
}
