//! A snapshot of the process's variables: the only place that reads them.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

use secrecy::ExposeSecret;

use super::facts::{Fact, Facts, Place};
use super::{env_file, files, names};
use crate::secret::Secret;

pub type SecretBytes = secrecy::SecretSlice<u8>;

#[derive(Clone)]
pub struct Environment {
    /// Each with its line, if it came from an env file.
    variables: BTreeMap<OsString, (SecretBytes, Option<Place>)>,
    file_facts: Facts,
    env_files: Vec<(Place, PathBuf)>,
    start_dir: PathBuf,
    // The machine and the build, here so that tests can vary them.
    pub(super) own_program: Option<PathBuf>,
    pub(super) proc_dir: PathBuf,
    pub(super) user: u32,
    pub(super) policy_dir: PathBuf,
    pub(super) has_postgres: bool,
    pub(super) has_tls_roots: fn() -> bool,
}

#[derive(Debug, thiserror::Error)]
#[error("{name} {}", self.cause())]
pub struct SettingError {
    pub(super) name: String,
    pub(super) fault: Fact,
}

impl SettingError {
    fn cause(&self) -> &'static str {
        match self.fault {
            Fact::SettingGivenTwice => "and its _FILE form are both set; unset one of them",
            Fact::SettingFileEmpty => "names an empty file",
            Fact::FileUnreadable => "names a file that is missing or cannot be read",
            Fact::FileTooLarge => "names a file of more than 1 MiB",
            _ => "is not UTF-8 text",
        }
    }
}

impl Environment {
    pub fn from_process() -> Self {
        let has_tls_roots = || !rustls_native_certs::load_native_certs().certs.is_empty();
        let own_program = std::env::current_exe()
            .and_then(|path| path.canonicalize())
            .ok();
        Self {
            has_tls_roots,
            own_program,
            ..Self::new(
                std::env::vars_os(),
                std::env::current_dir().unwrap_or_default(),
            )
        }
    }

    pub fn new<N: Into<OsString>, V: Into<OsString>>(
        variables: impl IntoIterator<Item = (N, V)>,
        start_dir: PathBuf,
    ) -> Self {
        let entry = |(name, value): (N, V)| (name.into(), (value.into().into_vec().into(), None));
        Environment {
            variables: variables.into_iter().map(entry).collect(),
            file_facts: Facts::default(),
            env_files: Vec::new(),
            start_dir,
            own_program: None,
            proc_dir: "/proc".into(),
            user: rustix::process::geteuid().as_raw(),
            policy_dir: "/etc/semula/policy.d".into(),
            has_postgres: cfg!(feature = "postgres"),
            has_tls_roots: || true,
        }
    }

    /// The process's own variables win. Problems become findings of the next evaluation.
    pub fn load_env_file(&mut self, path: &Path) {
        let path = self.absolute(path);
        let place = files::named(&path, Place::setting("--env-file"));
        match files::read(&path) {
            Ok(bytes) => self.load(&bytes, &place),
            Err(fault) => self.file_facts.fault(fault, &place),
        }
        self.env_files.push((place, path));
    }

    /// [`Self::load_env_file`] without the file, for tests and fuzzers.
    #[cfg(any(test, feature = "fuzzing"))]
    pub fn load_env_bytes(&mut self, bytes: &[u8]) {
        self.load(bytes, &Place::setting("--env-file"));
    }

    fn load(&mut self, bytes: &[u8], file: &Place) {
        let text = match files::decode(bytes) {
            Ok(text) => text,
            Err(line) => {
                return self
                    .file_facts
                    .fault(Fact::FileNotText, &file.at_line(Some(line)));
            }
        };
        let parsed = env_file::parse(&text, &|name| self.is_set(name));
        for (line, fault) in parsed.faults {
            self.file_facts.fault(fault, &file.at_line(Some(line)));
        }
        for (name, (line, value)) in parsed.values {
            if !self.is_set(&name) || self.origin(&name).is_some() {
                self.variables.insert(
                    name.into(),
                    (value.into_bytes().into(), Some(file.at_line(Some(line)))),
                );
            }
        }
    }

    /// For flags such as `--port`, which win over the environment and env files.
    pub fn set(&mut self, name: &str, value: &str) {
        self.variables
            .insert(name.into(), (value.as_bytes().to_vec().into(), None));
    }

    pub fn unset_answerer(&mut self) {
        let prefix = names::ANSWERER_PREFIX.as_bytes();
        self.variables
            .retain(|name, _| !name.as_bytes().starts_with(prefix));
    }

    /// Trimmed, from `NAME` or from the file that `NAME_FILE` names.
    pub fn secret(&self, name: &str) -> Result<Option<Secret>, SettingError> {
        Ok(self.text_or_file(name)?.map(Secret::from))
    }

    /// Trimmed. Only for names that hold no secret.
    pub fn plain(&self, name: &str) -> Option<String> {
        self.text(name).ok()?.map(str::to_owned)
    }

    /// Every `SEMULA_*` name but the server's plain settings.
    pub fn names_to_hide_from_app(&self) -> Vec<OsString> {
        let hidden = |name: &&OsString| {
            let name = name.to_string_lossy();
            name.to_ascii_uppercase().starts_with("SEMULA_") && !names::PLAIN.contains(&&*name)
        };
        self.variables.keys().filter(hidden).cloned().collect()
    }

    /// Whether a command that began with `program` would start the file that is running now.
    pub fn is_own_program(&self, program: &str) -> bool {
        let found = self
            .find_program(program)
            .and_then(|path| Path::new(&path).canonicalize().ok());
        found.is_some() && found == self.own_program
    }

    /// Finds it as a shell does: from the starting directory if it has a slash, else on `PATH`.
    /// Symlinks are not resolved.
    pub(super) fn find_program(&self, program: &str) -> Option<String> {
        let directories = match (program.contains('/'), self.is_set("PATH")) {
            (true, _) => vec![PathBuf::new()],
            (false, true) => self.paths("PATH"),
            (false, false) => vec!["/usr/bin".into(), "/bin".into()],
        };
        let mut candidates = directories
            .iter()
            .map(|directory| self.absolute(&directory.join(program)));
        candidates
            .find(|path| files::is_executable(path))?
            .into_os_string()
            .into_string()
            .ok()
    }

    /// The value's bytes, untrimmed.
    pub(super) fn raw(&self, name: &str) -> Option<&[u8]> {
        self.variables
            .get(OsStr::new(name))
            .map(|(value, _)| value.expose_secret())
    }

    pub(super) fn is_set(&self, name: &str) -> bool {
        !matches!(self.text(name), Ok(None))
    }

    /// Whether the variable is there with no value, as after `NAME=$MISSPELT`.
    pub(super) fn is_empty(&self, name: &str) -> bool {
        self.raw(name).is_some() && !self.is_set(name)
    }

    pub(super) fn text(&self, name: &str) -> Result<Option<&str>, SettingError> {
        match str::from_utf8(self.raw(name).unwrap_or_default()) {
            Ok(text) => Ok(Some(text.trim()).filter(|text| !text.is_empty())),
            Err(_) => Err(SettingError {
                name: name.to_owned(),
                fault: Fact::SettingNotUtf8,
            }),
        }
    }

    pub(super) fn text_or_file(&self, name: &str) -> Result<Option<String>, SettingError> {
        let file_name = format!("{name}_FILE");
        let Some(path) = self.text(&file_name)? else {
            return Ok(self.text(name)?.map(str::to_owned));
        };
        if self.is_set(name) {
            return Err(SettingError {
                name: name.to_owned(),
                fault: Fact::SettingGivenTwice,
            });
        }
        let failed = |fault| SettingError {
            name: file_name.clone(),
            fault,
        };
        let bytes = files::read(&self.absolute(Path::new(path))).map_err(failed)?;
        match files::decode(&bytes)
            .map_err(|_| failed(Fact::FileNotText))?
            .trim()
        {
            // Taken as unset, an empty key file would open the server.
            "" => Err(failed(Fact::SettingFileEmpty)),
            text => Ok(Some(text.to_owned())),
        }
    }

    /// A list separated by `:`, without its empty items.
    pub(super) fn paths(&self, name: &str) -> Vec<PathBuf> {
        let items = self
            .raw(name)
            .unwrap_or_default()
            .split(|byte| *byte == b':')
            .map(<[u8]>::trim_ascii);
        items
            .filter(|item| !item.is_empty())
            .map(|item| OsStr::from_bytes(item).into())
            .collect()
    }

    /// The names that are set.
    pub(super) fn names(&self) -> impl Iterator<Item = &str> {
        self.variables
            .keys()
            .filter_map(|name| name.to_str())
            .filter(|name| self.is_set(name))
    }

    pub(super) fn origin(&self, name: &str) -> Option<&Place> {
        self.variables.get(OsStr::new(name))?.1.as_ref()
    }

    pub(super) fn absolute(&self, path: &Path) -> PathBuf {
        self.start_dir.join(path).components().collect()
    }

    pub(super) fn env_files(&self) -> &[(Place, PathBuf)] {
        &self.env_files
    }

    pub(super) fn own_program(&self) -> Option<&Path> {
        self.own_program.as_deref()
    }

    /// A number from `/proc/sys`, where this kernel has it.
    pub(super) fn kernel_setting(&self, name: &str) -> Option<u64> {
        self.read_proc(&format!("sys/{name}"))?.trim().parse().ok()
    }

    pub(super) fn read_proc(&self, name: &str) -> Option<String> {
        String::from_utf8(files::read(&self.proc_dir.join(name)).ok()?).ok()
    }

    pub(super) fn file_facts(&self) -> Facts {
        self.file_facts.clone()
    }
}
