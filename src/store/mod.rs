//! All SQL. One set of statements serves SQLite and PostgreSQL. Reads are methods of [`Db`], writes of [`Tx`].
//! Never ask for a second connection while holding one: a database in memory has only one.

mod aliases;
mod audit;
mod bulk;
mod calls;
mod connection;
mod entries;
mod error;
mod keys;
mod migrate;
mod pending;
#[cfg(feature = "postgres")]
mod postgres;
mod projects;
#[cfg(feature = "postgres")]
mod replicas;
mod responses;
mod samples;
mod sqlite;
mod tokens;
mod transaction;
mod value;

use std::path::Path;
use std::sync::{Arc, Mutex};

pub use aliases::Alias;
pub use audit::{AuditFilter, Audited};
pub use bulk::IDS_PER_LOOKUP;
pub use calls::{CALLS_KEPT, CallFilter, CallOutcome, LoggedCall};
pub use connection::Db;
use connection::{Address, Connection, Pool};
pub use entries::{Entry, EntryFilter, Origin, PAGE_BYTES, Recording, Revision, Selection};
pub use error::{Result, StoreError};
pub use keys::{Keyed, KeyedRequest};
pub use pending::{Claimant, Eligible, NewPending, Pending, Status};
pub use projects::{ProjectId, ProjectRow};
pub use responses::{Response, Responses};
pub use tokens::Token;
pub use transaction::{Change, Tx};
pub use value::Page;
use value::params;

use crate::secret::Secret;

const READERS: usize = 4;

pub enum Location<'a> {
    File(&'a Path),
    Memory,
    Postgres(&'a Secret),
}

/// Told of every committed change, this server's and its replicas'.
pub type Listener = Arc<dyn Fn(&Change) + Send + Sync>;

pub struct Store {
    readers: Arc<Pool>,
    writer: Arc<Pool>,
    listener: Listener,
    is_postgres: bool,
    generation: i64,
    /// A database in memory lives as long as one connection to it does.
    _keeper: Mutex<Option<Connection>>,
}

impl Store {
    pub async fn open(location: Location<'_>, listener: Listener) -> Result<Self> {
        let is_postgres = matches!(location, Location::Postgres(_));
        let address = location.address()?;
        let writer = Pool::new(&address, 1);
        let (readers, keeper) = match location {
            Location::Memory => (writer.clone(), Some(Connection::open(&address).await?)),
            _ => (Pool::new(&address, READERS), None),
        };
        let mut store = Self { readers, writer, listener, is_postgres, generation: 0, _keeper: Mutex::new(keeper) };
        store.migrate().await?;

        let mut tx = store.write().await?;
        store.generation = tx.meta("generation").await? + 1;
        tx.set_meta("generation", store.generation).await?;
        if !store.is_shared() {
            tx.forget_earlier_servers().await?;
        }
        #[cfg(feature = "postgres")]
        if let Address::Postgres(server) = &address {
            let seen = tx.scalar("SELECT MAX(seq) FROM changes", params![]).await?.unwrap_or(0);
            let (pool, listener) = (Pool::new(&address, 1), store.listener.clone());
            replicas::Follower { pool, listener, generation: store.generation, seen }.start(server.clone());
        }
        tx.commit().await?;
        Ok(store)
    }

    pub async fn read(&self) -> Result<Db> {
        self.readers.lease().await
    }

    /// This server's place in the order of all starts on this database.
    pub fn generation(&self) -> i64 {
        self.generation
    }

    /// Whether other servers may be using this database.
    pub fn is_shared(&self) -> bool {
        self.is_postgres
    }

    pub async fn close(&self) {
        self.readers.close().await;
        self.writer.close().await;
    }
}

impl Location<'_> {
    fn address(&self) -> Result<Address> {
        match self {
            Self::File(path) => Ok(Address::Sqlite(Some(path.into()))),
            Self::Memory => Ok(Address::Sqlite(None)),
            #[cfg(feature = "postgres")]
            Self::Postgres(url) => Ok(Address::Postgres(Arc::new(postgres::Address::parse(url)?))),
            // Policy has refused the setting already.
            #[cfg(not(feature = "postgres"))]
            Self::Postgres(_url) => Err(StoreError::BadUrl),
        }
    }
}

impl Tx {
    /// On SQLite there is one server at a time, so whatever an earlier one held is stale.
    async fn forget_earlier_servers(&mut self) -> Result<()> {
        let free = "UPDATE pending SET claimed_by = NULL, claimed_until = 0, runner = 0 \
                    WHERE status = 'pending' AND runner > 0";
        self.run(free, params![]).await?;
        self.script("DELETE FROM holds").await
    }

    /// Bounds the tables that would otherwise only grow.
    pub async fn prune(&mut self) -> Result<()> {
        let answered = "DELETE FROM pending WHERE status = 'answered' AND id < \
                        (SELECT id FROM pending WHERE status = 'answered' ORDER BY id DESC LIMIT 1 OFFSET 9999)";
        self.run(answered, params![]).await?;
        self.run("DELETE FROM changes WHERE seq < (SELECT MAX(seq) FROM changes) - 10000", params![]).await?;
        self.run("DELETE FROM holds WHERE expires_at < $1", params![crate::call::Time::now()]).await.map(drop)
    }
}
