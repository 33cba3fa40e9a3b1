//! Connections and statements. Unlike the driver's pool, a busy database is waited for without a time limit,
//! and one that is down is an error at once.

use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use sqlx::any::{AnyArguments, AnyConnectOptions};
use sqlx::query::Query;
use sqlx::{Any, AnyConnection, AssertSqlSafe, ConnectOptions, Connection};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::timeout;

use super::error::{Result, StoreError};
use super::value::{FromColumn, Param, Row, placeholders};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
const STATEMENT_TIMEOUT: Duration = Duration::from_secs(120);
/// SQLite's driver looks each parameter up by name, in quadratic time.
pub const PARAMS_PER_STATEMENT: usize = 128;

pub struct Pool {
    options: AnyConnectOptions,
    on_connect: &'static str,
    idle: Mutex<Vec<AnyConnection>>,
    free: Arc<Semaphore>,
}

impl Pool {
    pub fn new(options: &AnyConnectOptions, on_connect: &'static str, size: usize) -> Arc<Self> {
        let options = options.clone().disable_statement_logging();
        Arc::new(Self { options, on_connect, idle: Mutex::default(), free: Arc::new(Semaphore::new(size)) })
    }

    pub async fn lease(self: &Arc<Self>) -> Result<Db> {
        let turn = self.free.clone().acquire_owned().await.map_err(|_| StoreError::Unreachable)?;
        let connection = self.idle.lock().unwrap_or_else(PoisonError::into_inner).pop();
        Ok(Db { pool: self.clone(), connection, in_transaction: false, turn: Some(turn) })
    }

    pub async fn connect(&self) -> Result<AnyConnection> {
        let connecting = async {
            let mut connection = self.options.connect().await?;
            sqlx::raw_sql(self.on_connect).execute(&mut connection).await?;
            Ok(connection)
        };
        timeout(CONNECT_TIMEOUT, connecting).await.unwrap_or(Err(StoreError::Unreachable))
    }

    pub async fn close(&self) {
        self.free.close();
        let idle = std::mem::take(&mut *self.idle.lock().unwrap_or_else(PoisonError::into_inner));
        for connection in idle {
            let _ = connection.close().await;
        }
    }
}

/// One connection, on loan. A statement that fails or is abandoned takes the connection with it,
/// so a connection in an unknown state is never used again.
pub struct Db {
    pool: Arc<Pool>,
    connection: Option<AnyConnection>,
    pub(super) in_transaction: bool,
    turn: Option<OwnedSemaphorePermit>,
}

impl Db {
    async fn with_connection<T, Work>(&mut self, work: impl Fn(AnyConnection) -> Work) -> Result<T>
    where
        Work: Future<Output = sqlx::Result<(AnyConnection, T)>>,
    {
        loop {
            let (connection, is_new) = match self.connection.take() {
                Some(connection) => (connection, false),
                None if self.in_transaction => return Err(StoreError::Unreachable),
                None => (Box::pin(self.pool.connect()).await?, true),
            };
            let done = timeout(STATEMENT_TIMEOUT, work(connection)).await.map_err(|_| StoreError::Unreachable)?;
            match done.map_err(StoreError::from) {
                Ok((connection, value)) => {
                    self.connection = Some(connection);
                    return Ok(value);
                }
                // An idle connection does not notice that its server has restarted.
                Err(StoreError::Unreachable) if !is_new && !self.in_transaction => {}
                Err(error) => return Err(error),
            }
        }
    }

    /// Statements without parameters.
    pub(super) async fn script(&mut self, sql: &'static str) -> Result<()> {
        self.with_connection(|mut connection| async move {
            sqlx::raw_sql(sql).execute(&mut connection).await?;
            Ok((connection, ()))
        })
        .await
    }

    /// Returns how many rows were changed.
    pub(super) async fn run(&mut self, sql: &str, params: Vec<Param>) -> Result<u64> {
        let params = &params;
        self.with_connection(|mut connection| async move {
            let changed = bind(sql, params).execute(&mut connection).await?.rows_affected();
            Ok((connection, changed))
        })
        .await
    }

    pub(super) async fn all<T>(
        &mut self,
        sql: &str,
        params: Vec<Param>,
        read: fn(&mut Row) -> Result<T>,
    ) -> Result<Vec<T>> {
        let params = &params;
        let rows = self.with_connection(|mut connection| async move {
            let rows = bind(sql, params).fetch_all(&mut connection).await?;
            Ok((connection, rows))
        });
        rows.await?.into_iter().map(|row| read(&mut Row::new(row))).collect()
    }

    pub(super) async fn first<T>(
        &mut self,
        sql: &str,
        params: Vec<Param>,
        read: fn(&mut Row) -> Result<T>,
    ) -> Result<Option<T>> {
        Ok(self.all(sql, params, read).await?.into_iter().next())
    }

    /// The first column of the first row, unless there is none or it is NULL.
    pub(super) async fn scalar<T: FromColumn>(&mut self, sql: &str, params: Vec<Param>) -> Result<Option<T>> {
        Ok(self.first(sql, params, Row::nullable).await?.flatten())
    }

    /// `into` is `table (columns)`.
    pub(super) async fn insert(&mut self, into: &'static str, rows: Vec<Vec<Param>>) -> Result<()> {
        let width = rows.first().map_or(1, Vec::len);
        let mut rows = rows.into_iter().peekable();
        while rows.peek().is_some() {
            let params: Vec<Param> = rows.by_ref().take(PARAMS_PER_STATEMENT / width).flatten().collect();
            let values: Vec<String> = (1..=params.len()).step_by(width).map(|at| placeholders(at, width)).collect();
            self.run(&format!("INSERT INTO {into} VALUES ({})", values.join("), (")), params).await?;
        }
        Ok(())
    }
}

fn bind(sql: &str, params: &[Param]) -> Query<'static, Any, AnyArguments> {
    // Only this module's siblings can get here, and they build SQL from literals and placeholders alone.
    params.iter().fold(sqlx::query(AssertSqlSafe(sql)), |query, param| match param {
        Param::Number(number) => query.bind(*number),
        Param::Text(text) => query.bind(text.clone()),
    })
}

impl Drop for Db {
    fn drop(&mut self) {
        let Some(connection) = self.connection.take() else { return };
        if !self.in_transaction {
            self.pool.idle.lock().unwrap_or_else(PoisonError::into_inner).push(connection);
        } else if let Ok(runtime) = tokio::runtime::Handle::try_current() {
            let (pool, turn) = (self.pool.clone(), self.turn.take());
            let mut abandoned = Self { pool, connection: Some(connection), in_transaction: false, turn };
            runtime.spawn(async move { abandoned.script("ROLLBACK").await });
        }
    }
}
