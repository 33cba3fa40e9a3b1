//! The drivers' errors quote URLs and row values, so they are reduced to these.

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
    LoginRefused,
    NoSuchDatabase,
    NotWritable,
    DiskFull,
    Damaged,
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
            Self::LoginRefused => "the database refused the login; check the user and the password",
            Self::NoSuchDatabase => {
                "the database that SEMULA_DATABASE_URL names does not exist; create it"
            }
            Self::NotWritable => {
                "the database cannot be written; check its permissions and the free disk space"
            }
            Self::DiskFull => "the database's disk is full; free some space",
            Self::Damaged => "the database is damaged or is not semula's; restore a backup",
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
        Self::new(
            Code::STORAGE_UNAVAILABLE,
            format!("semula cannot use its storage: {}.", error.cause()),
        )
    }
}
