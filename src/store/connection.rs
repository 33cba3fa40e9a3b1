//! Connections and statements. A busy database is waited for without a time limit, and one that is
//! down is an error at once.

use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};

use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::error::{Result, StoreError};
#[cfg(feature = "postgres")]
use super::postgres;
use super::sqlite;
use super::value::{Executed, FromColumn, Param, Row, Work};
use crate::call::Time;
use crate::model::Clock;

#[derive(Clone)]
pub enum Address {
    /// Without a file, it is in memory.
    Sqlite(Option<PathBuf>),
    #[cfg(feature = "postgres")]
    Postgres(Arc<postgres::Address>),
}

pub enum Connection {
    Sqlite(sqlite::Connection),
    #[cfg(feature = "postgres")]
    Postgres(postgres::Connection),
}

impl Connection {
    pub async fn open(address: &Address) -> Result<Self> {
        match address {
            Address::Sqlite(file) => sqlite::Connection::open(file.as_deref()).map(Self::Sqlite),
            #[cfg(feature = "postgres")]
            Address::Postgres(address) => Box::pin(postgres::Connection::open(address))
                .await
                .map(Self::Postgres),
        }
    }

    async fn execute(&mut self, work: Work<'_>) -> Result<Executed> {
        match self {
            Self::Sqlite(connection) => connection.execute(work),
            #[cfg(feature = "postgres")]
            Self::Postgres(connection) => Box::pin(connection.execute(work)).await,
        }
    }
}

pub struct Pool {
    address: Address,
    idle: Mutex<Vec<Connection>>,
    free: Arc<Semaphore>,
    pub clock: Clock,
    /// The last error that was for want of room or of the right to write.
    refusal: Mutex<Option<StoreError>>,
}

impl Pool {
    pub fn new(address: &Address, size: usize, clock: Clock) -> Arc<Self> {
        Arc::new(Self {
            address: address.clone(),
            idle: Mutex::default(),
            free: Arc::new(Semaphore::new(size)),
            clock,
            refusal: Mutex::default(),
        })
    }

    pub fn refusal(&self) -> Option<StoreError> {
        *self.refusal.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn note_refusal(&self, error: Option<StoreError>) {
        *self.refusal.lock().unwrap_or_else(PoisonError::into_inner) = error;
    }

    pub async fn lease(self: &Arc<Self>) -> Result<Db> {
        let turn = self
            .free
            .clone()
            .acquire_owned()
            .await
            .map_err(|_| StoreError::Unreachable)?;
        let connection = self
            .idle
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .pop();
        Ok(Db {
            pool: self.clone(),
            connection,
            in_transaction: false,
            turn: Some(turn),
        })
    }

    pub async fn close(&self) {
        self.free.close();
        let idle = std::mem::take(&mut *self.idle.lock().unwrap_or_else(PoisonError::into_inner));
        for connection in idle {
            match connection {
                Connection::Sqlite(connection) => drop(connection),
                #[cfg(feature = "postgres")]
                Connection::Postgres(connection) => connection.close().await,
            }
        }
    }
}

/// One connection, on loan. A statement that fails or is abandoned takes the connection with it,
/// so a connection in an unknown state is never used again.
pub struct Db {
    pool: Arc<Pool>,
    connection: Option<Connection>,
    pub(super) in_transaction: bool,
    turn: Option<OwnedSemaphorePermit>,
}

/// SQL comes only from this module's siblings, which build it from literals and placeholders alone.
impl Db {
    pub fn now(&self) -> Time {
        self.pool.clock.now()
    }

    async fn execute(&mut self, work: Work<'_>) -> Result<Executed> {
        loop {
            let (mut connection, is_new) = match self.connection.take() {
                Some(connection) => (connection, false),
                None if self.in_transaction => return Err(StoreError::Unreachable),
                None => (Connection::open(&self.pool.address).await?, true),
            };
            match connection.execute(work).await {
                Ok(executed) => {
                    self.connection = Some(connection);
                    return Ok(executed);
                }
                // An idle connection does not notice that its server has restarted.
                Err(StoreError::Unreachable) if !is_new && !self.in_transaction => {}
                Err(error @ (StoreError::DiskFull | StoreError::NotWritable)) => {
                    self.pool.note_refusal(Some(error));
                    return Err(error);
                }
                Err(error) => return Err(error),
            }
        }
    }

    /// Statements without parameters.
    pub(super) async fn script(&mut self, sql: &'static str) -> Result<()> {
        self.execute(Work::Script(sql)).await.map(drop)
    }

    /// Returns how many rows were changed.
    pub(super) async fn run(&mut self, sql: &str, params: Vec<Param>) -> Result<u64> {
        Ok(self.execute(Work::Statement(sql, &params)).await?.changed)
    }

    pub(super) async fn rows(&mut self, sql: &str, params: &[Param]) -> Result<Vec<Row>> {
        Ok(self.execute(Work::Statement(sql, params)).await?.rows)
    }

    pub(super) async fn all<T>(
        &mut self,
        sql: &str,
        params: Vec<Param>,
        read: fn(&mut Row) -> Result<T>,
    ) -> Result<Vec<T>> {
        let rows = self.rows(sql, &params).await?;
        rows.into_iter().map(|mut row| read(&mut row)).collect()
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
    pub(super) async fn scalar<T: FromColumn>(
        &mut self,
        sql: &str,
        params: Vec<Param>,
    ) -> Result<Option<T>> {
        Ok(self.first(sql, params, Row::nullable).await?.flatten())
    }

    /// `into` is `table (columns)`.
    pub(super) async fn insert(&mut self, into: &'static str, rows: Vec<Vec<Param>>) -> Result<()> {
        if !rows.is_empty() {
            self.execute(Work::Insert(into, &rows)).await?;
        }
        Ok(())
    }
}

impl Drop for Db {
    fn drop(&mut self) {
        let Some(connection) = self.connection.take() else {
            return;
        };
        if !self.in_transaction {
            self.pool
                .idle
                .lock()
                .unwrap_or_else(PoisonError::into_inner)
                .push(connection);
        } else if let Ok(runtime) = tokio::runtime::Handle::try_current() {
            let (pool, turn) = (self.pool.clone(), self.turn.take());
            let mut abandoned = Self {
                pool,
                connection: Some(connection),
                in_transaction: false,
                turn,
            };
            runtime.spawn(async move { abandoned.script("ROLLBACK").await });
        }
    }
}
