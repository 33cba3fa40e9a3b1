//! Opening the database, and lending out connections to read and transactions to write.

use std::future::poll_fn;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use tokio::task::block_in_place;

use super::connection::{Address, Connection, Pool};
use super::{Db, Listener, Result, Tx};
use crate::call::Time;
use crate::model::{Clock, Generation};
use crate::secret::Secret;

const READERS: usize = 4;

pub enum Location<'a> {
    File(&'a Path),
    Memory,
    Postgres(&'a Secret),
}

pub struct Store {
    readers: Arc<Pool>,
    pub(super) writer: Arc<Pool>,
    /// Only SQLite has one, unless it is in memory.
    pub(super) file: Option<PathBuf>,
    listener: Listener,
    is_postgres: bool,
    generation: Generation,
    /// A database in memory lives as long as one connection to it does.
    _keeper: Mutex<Option<Connection>>,
}

impl Store {
    pub async fn open(location: Location<'_>, listener: Listener, clock: Clock) -> Result<Self> {
        let is_postgres = matches!(location, Location::Postgres(_));
        let address = location.address()?;
        let writer = Pool::new(&address, 1, clock);
        let (readers, keeper) = match location {
            Location::Memory => (writer.clone(), Some(Connection::open(&address).await?)),
            _ => (Pool::new(&address, READERS, clock), None),
        };
        let mut store = Self {
            readers,
            writer,
            file: location.file().map(Path::to_owned),
            listener,
            is_postgres,
            generation: 0,
            _keeper: Mutex::new(keeper),
        };
        store.migrate().await?;

        let mut tx = store.write().await?;
        store.generation = tx.meta("generation").await? + 1;
        tx.set_meta("generation", store.generation).await?;
        if !store.is_shared() {
            // There is one server at a time, so whatever an earlier one held is stale.
            tx.free_running_calls().await?;
            tx.script("DELETE FROM holds").await?;
        }
        #[cfg(feature = "postgres")]
        if let Address::Postgres(server) = &address {
            let seen = tx
                .scalar("SELECT MAX(seq) FROM changes", Vec::new())
                .await?
                .unwrap_or(0);
            let (pool, listener) = (Pool::new(&address, 1, clock), store.listener.clone());
            super::replicas::Follower {
                pool,
                listener,
                generation: store.generation,
                seen,
            }
            .start(server.clone());
        }
        tx.commit().await?;
        Ok(store)
    }

    /// Only reads until the database is known to be no newer than this release.
    async fn migrate(&self) -> Result<()> {
        let mut db = self.writer.lease().await?;
        db.schema_version(self.is_postgres).await?;
        if !self.is_postgres {
            db.script("PRAGMA journal_mode = WAL").await?;
        }
        drop(db);
        let mut tx = self.write().await?;
        tx.migrate(self.is_postgres).await?;
        tx.commit().await
    }

    pub async fn read(&self) -> Result<Db> {
        self.readers.lease().await
    }

    pub fn now(&self) -> Time {
        self.writer.clock.now()
    }

    pub fn generation(&self) -> Generation {
        self.generation
    }

    /// Whether other servers may be using this database.
    fn is_shared(&self) -> bool {
        self.is_postgres
    }

    /// For what must survive a power cut.
    pub async fn write(&self) -> Result<Tx> {
        self.begin("PRAGMA synchronous = FULL; BEGIN IMMEDIATE")
            .await
    }

    /// For bookkeeping, which survives a crash of the server, but on SQLite perhaps not one of the
    /// machine.
    pub async fn write_unsynced(&self) -> Result<Tx> {
        self.begin("PRAGMA synchronous = NORMAL; BEGIN IMMEDIATE")
            .await
    }

    /// A SQLite statement hands its thread's other calls to another thread. Those in `work` share
    /// one such handover. Begin the transaction first, so that only one caller at a time needs a
    /// thread.
    pub fn in_one_go<T>(&self, work: impl Future<Output = T>) -> impl Future<Output = T> {
        // Boxed, so that those who still wait for their transaction stay small.
        let mut work = Box::pin(work);
        poll_fn(move |task| {
            if self.is_shared() {
                work.as_mut().poll(task)
            } else {
                block_in_place(|| work.as_mut().poll(task))
            }
        })
    }

    async fn begin(&self, on_sqlite: &'static str) -> Result<Tx> {
        // The lock's number spells "semula".
        let on_postgres =
            "BEGIN ISOLATION LEVEL READ COMMITTED; SELECT pg_advisory_xact_lock(126879447280737)";
        let sql = if self.is_shared() {
            on_postgres
        } else {
            on_sqlite
        };
        let replicated_as = self.is_shared().then_some(self.generation);
        Tx::begin(
            self.writer.lease().await?,
            sql,
            self.listener.clone(),
            replicated_as,
        )
        .await
    }

    pub async fn close(&self) {
        self.readers.close().await;
        self.writer.close().await;
    }
}

impl Location<'_> {
    fn file(&self) -> Option<&Path> {
        match self {
            Self::File(path) => Some(path),
            Self::Memory | Self::Postgres(_) => None,
        }
    }

    fn address(&self) -> Result<Address> {
        match self {
            Self::File(path) => Ok(Address::Sqlite(Some(path.into()))),
            Self::Memory => Ok(Address::Sqlite(None)),
            #[cfg(feature = "postgres")]
            Self::Postgres(url) => Ok(Address::Postgres(Arc::new(
                super::postgres::Address::parse(url)?,
            ))),
            // Policy has refused the setting already.
            #[cfg(not(feature = "postgres"))]
            Self::Postgres(_url) => Err(super::StoreError::BadUrl),
        }
    }
}
