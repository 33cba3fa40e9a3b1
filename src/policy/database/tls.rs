//! How the database's certificate is checked, by libpq's rules, and the facts about that.

use std::path::Path;

use super::given::{Given, MODES, Setting};
use crate::policy::facts::{Fact, Place};
use crate::policy::files;
use crate::policy::names::DATABASE_URL;
use crate::policy::settings::Reader;

/// As `sslrootcert`, libpq's word for the system's roots.
const SYSTEM: &str = "system";
/// Below `HOME`. libpq trusts it where no `sslrootcert` is given.
const DEFAULT_ROOT: &str = ".postgresql/root.crt";

pub struct Tls<'a> {
    /// What the connection does, which may be more than what was written.
    mode: String,
    /// If there is one, nothing else is trusted.
    pub root: Option<&'a Setting>,
    client_files: Vec<&'a Setting>,
}

/// Whether a value is the certificate or key itself, as the driver allows, and not its path.
pub fn is_pem(value: &str) -> bool {
    value.trim_start().starts_with("-----BEGIN")
}

impl<'a> Tls<'a> {
    pub fn read(reader: &mut Reader, given: &'a Given) -> Self {
        let env = reader.env;
        let path = |it: &Setting| (!is_pem(&it.value)).then(|| env.absolute(it.value.as_ref()));
        let asked = given.get("sslmode");
        let named_root = given.get("sslrootcert").filter(|it| !it.value.is_empty());
        let root = named_root.filter(|root| root.value != SYSTEM);
        let is_system = named_root.is_some() && root.is_none();

        let written = asked.map(|mode| mode.value.to_lowercase());
        let mode = match written.as_deref() {
            // Anyone can get a public certificate for some name, so the name must be checked.
            None | Some("require" | "verify-ca") if is_system => "verify-full",
            mode => mode.unwrap_or("prefer"),
        };
        let place = Place::setting(asked.and_then(|it| it.variable).unwrap_or(DATABASE_URL));
        reader.facts.text(Fact::DatabaseSslMode, &place, mode);

        let is_missing = |it| path(it).is_some_and(|it| matches!(it.try_exists(), Ok(false)));
        let verifies_ca = mode == "require" && root.is_some_and(|root| !is_missing(root));
        let mut tls = Self {
            mode: if verifies_ca { "verify-ca" } else { mode }.into(),
            root,
            client_files: ["sslcert", "sslkey"]
                .iter()
                .filter_map(|name| given.get(name))
                .collect(),
        };

        let is_verified = tls.is_at_least("verify-ca");
        // With these modes a start fails without any of its files.
        if is_verified {
            for file in root.iter().chain(&tls.client_files) {
                let is_readable = path(file).is_none_or(|path| files::is_readable(&path));
                reader
                    .facts
                    .flag(Fact::DatabaseFilesReadable, &file.place, is_readable);
            }
        }
        let is_at_home = |home: String| Path::new(&home).join(DEFAULT_ROOT).exists();
        if let Some(root) = named_root {
            reader
                .facts
                .flag(Fact::DatabaseRootUsed, &root.place, is_verified);
        } else if tls.is_at_least("require") && env.plain("HOME").is_some_and(is_at_home) {
            reader.facts.flag(Fact::DatabaseRootUsed, &place, false);
        }
        tls.root = root.filter(|_| is_verified);
        tls
    }

    pub fn is_at_least(&self, mode: &str) -> bool {
        MODES
            .iter()
            .skip_while(|weaker| **weaker != mode)
            .any(|mode| *mode == self.mode)
    }

    pub fn parameters(&self) -> impl Iterator<Item = (&str, &str)> {
        let files = self.root.iter().chain(&self.client_files);
        let files = files.map(|file| (file.name, file.value.as_str()));
        [("sslmode", self.mode.as_str())].into_iter().chain(files)
    }
}
