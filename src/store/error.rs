//! The drivers' errors quote URLs and row values, so they are reduced to these.

use crate::call::sharing::Digest;
use crate::secret::log::log;
use crate::wire::{Code, Problem};

pub type Result<T> = std::result::Result<T, StoreError>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(
    not(feature = "postgres"),
    allow(dead_code, reason = "SQLite has no login")
)]
pub enum StoreError {
    Unreachable,
    BadUrl,
    Tls,
    TlsFiles,
    NoTunnel,
    SharedSessions,
    TooFewConnections,
    PoolerOptions,
    Encoding,
    LoginRefused,
    NoSuchDatabase,
    NotWritable,
    DiskFull,
    Damaged,
    DamagedPart(Digest),
    NewerRelease,
    Other,
}

impl StoreError {
    pub fn cause(self) -> &'static str {
        match self {
            Self::Unreachable => "the database does not answer; check that it is running",
            Self::BadUrl => {
                "SEMULA_DATABASE_URL has a part or an option that the driver does not accept"
            }
            Self::Tls => "TLS to the database failed; check sslmode, sslrootcert and the host name",
            Self::TlsFiles => {
                "a certificate or key for the database cannot be used; sslrootcert, sslcert and \
                 sslkey must name readable PEM files, and the last two go together"
            }
            Self::NoTunnel => {
                "sslrootcert needs a Unix socket, and none could be made; let semula use AF_UNIX"
            }
            Self::SharedSessions => {
                "the database is behind a pooler in transaction or statement mode, which mixes up \
                 prepared statements; set pool_mode = session, or connect to PostgreSQL directly"
            }
            Self::TooFewConnections => {
                "the database has no connection to spare; allow 7 for each replica, with \
                 pool_size if there is a pooler"
            }
            Self::PoolerOptions => {
                "the pooler refuses the connection's options; remove options from \
                 SEMULA_DATABASE_URL, unset PGOPTIONS, and use ALTER ROLE ... SET instead"
            }
            Self::Encoding => {
                "the database's encoding cannot hold all text, and it was left untouched; use one \
                 made with CREATE DATABASE ... ENCODING 'UTF8' TEMPLATE template0"
            }
            Self::LoginRefused => "the database refused the login; check the user and the password",
            Self::NoSuchDatabase => {
                "the database that SEMULA_DATABASE_URL names does not exist; create it"
            }
            Self::NotWritable => {
                "the database cannot be written; check its permissions and the free disk space"
            }
            Self::DiskFull => "the database's disk is full; free some space",
            Self::Damaged => "the database is damaged or is not semula's; restore a backup",
            Self::DamagedPart(_) => {
                "a row of shared_parts is missing or altered; restore a backup of the database"
            }
            Self::NewerRelease => {
                "the database was written by a newer release and was left untouched; upgrade semula"
            }
            Self::Other => "the database failed; its own log may say why",
        }
    }
}

impl From<StoreError> for Problem {
    fn from(error: StoreError) -> Self {
        log!(ERROR, "storage failed", cause = error.cause());
        let mut message = format!("semula cannot use its storage: {}.", error.cause());
        if let StoreError::DamagedPart(digest) = error {
            message += &format!(" Its digest is {digest}.");
        }
        Self::new(Code::STORAGE_UNAVAILABLE, message)
    }
}
