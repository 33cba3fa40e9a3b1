//! The driver's errors quote URLs and row values, so they are reduced to a fixed text here.

pub type Result<T> = std::result::Result<T, StoreError>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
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
            Self::BadUrl => "SEMULA_DATABASE_URL has a part or an option that the driver does not accept",
            Self::Tls => "TLS to the database failed; check sslmode, sslrootcert and the host name",
            Self::LoginRefused => "the database refused the login; check the user and the password",
            Self::NoSuchDatabase => "the database that SEMULA_DATABASE_URL names does not exist; create it",
            Self::NotWritable => "the database cannot be written; check its permissions and the free disk space",
            Self::DiskFull => "the database's disk is full; free some space",
            Self::Damaged => "the database is damaged or is not semula's; restore a backup",
            Self::NewerRelease => "the database was written by a newer release and was left untouched; upgrade semula",
            Self::Other => "the database failed; its own log may say why",
        }
    }

    /// SQLSTATE codes have five characters; SQLite's are shorter numbers whose low byte is the kind.
    fn from_code(code: &str) -> Self {
        if code.len() == 5 {
            return match code {
                "28000" | "28P01" => Self::LoginRefused,
                "3D000" => Self::NoSuchDatabase,
                "25006" | "42501" => Self::NotWritable,
                "53100" => Self::DiskFull,
                "42P07" => Self::Damaged,
                _ if code.starts_with("08") || code.starts_with("57") => Self::Unreachable,
                _ => Self::Other,
            };
        }
        match code.parse::<u32>().map(|code| code & 0xff) {
            Ok(3 | 8 | 10 | 14) => Self::NotWritable,
            Ok(11 | 26) => Self::Damaged,
            Ok(13) => Self::DiskFull,
            _ => Self::Other,
        }
    }
}

impl From<sqlx::Error> for StoreError {
    fn from(error: sqlx::Error) -> Self {
        match error {
            sqlx::Error::Database(error) => error.code().map_or(Self::Other, |code| Self::from_code(&code)),
            sqlx::Error::Configuration(_) => Self::BadUrl,
            sqlx::Error::Tls(_) => Self::Tls,
            sqlx::Error::Io(error) if error.kind() == std::io::ErrorKind::InvalidData => Self::Tls,
            sqlx::Error::Io(_) => Self::Unreachable,
            sqlx::Error::ColumnDecode { .. } => Self::Damaged,
            _ => Self::Other,
        }
    }
}
