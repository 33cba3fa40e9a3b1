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
mod projects;
#[cfg(feature = "postgres")]
mod replicas;
mod responses;
mod samples;
mod tokens;
mod transaction;
mod value;

use std::path::Path;
use std::sync::{Arc, Mutex};

use secrecy::ExposeSecret;
use sqlx::AnyConnection;
use sqlx::any::AnyConnectOptions;

pub use aliases::Alias;
pub use audit::{AuditEvent, AuditFilter, Audited};
pub use bulk::IDS_PER_LOOKUP;
pub use calls::{CALLS_KEPT, CallFilter, CallOutcome, LoggedCall};
pub use connection::Db;
use connection::Pool;
pub use entries::{Entry, EntryFilter, Origin, Recording, Revision, Selection};
pub use error::{Result, StoreError};
pub use keys::Keyed;
pub use pending::{Claimant, NewPending, Pending, Status};
pub use projects::{ProjectId, ProjectRow};
pub use responses::Responses;
pub use tokens::Token;
pub use transaction::{Change, Tx};
pub use value::Page;
use value::params;

use crate::secret::Secret;

const READERS: usize = 4;
const SQLITE_SETUP: &str =
    "PRAGMA busy_timeout = 5000; PRAGMA journal_size_limit = 16777216; PRAGMA temp_store = MEMORY";
/// A replica that freezes in a transaction must not hold the write lock for ever.
const POSTGRES_SETUP: &str = "SET idle_in_transaction_session_timeout = '30s'";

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
    _keeper: Mutex<Option<AnyConnection>>,
}

impl Store {
    pub async fn open(location: Location<'_>, listener: Listener) -> Result<Self> {
        sqlx::any::install_default_drivers();
        let is_postgres = matches!(location, Location::Postgres(_));
        let (options, setup) = (location.options()?, if is_postgres { POSTGRES_SETUP } else { SQLITE_SETUP });
        let writer = Pool::new(&options, setup, 1);
        let (readers, keeper) = match location {
            Location::Memory => (writer.clone(), Some(writer.connect().await?)),
            _ => (Pool::new(&options, setup, READERS), None),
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
        if store.is_shared() {
            let seen = tx.scalar("SELECT MAX(seq) FROM changes", params![]).await?.unwrap_or(0);
            let (pool, listener) = (Pool::new(&options, setup, 1), store.listener.clone());
            replicas::Follower { pool, listener, generation: store.generation, seen }.start(options);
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
    fn options(&self) -> Result<AnyConnectOptions> {
        let parsed = match self {
            Self::File(path) => {
                let escaped: String =
                    path.as_os_str().as_encoded_bytes().iter().map(|byte| format!("%{byte:02X}")).collect();
                format!("sqlite:{escaped}?mode=rwc").parse()
            }
            Self::Memory => "sqlite:%2Fsemula?mode=rwc&vfs=memdb".parse(),
            Self::Postgres(url) => url.expose_secret().parse(),
        };
        Ok(parsed?)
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
