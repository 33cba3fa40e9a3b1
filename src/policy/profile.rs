//! The tables of `policy/confinement.toml`, which explains each field.

use std::num::NonZeroU64;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::pattern::Pattern;

/// The value of `SEMULA_ANSWERER_CONFINE` that names no profile.
pub const UNCONFINED: &str = "none";

const SCRATCH_BYTES: NonZeroU64 = NonZeroU64::new(256 << 20).unwrap();

#[derive(Clone, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Profile {
    pub network: bool,
    #[serde(default)]
    pub read: Vec<PathBuf>,
    #[serde(default = "default_scratch_bytes")]
    pub scratch_bytes: NonZeroU64,
}

fn default_scratch_bytes() -> NonZeroU64 {
    SCRATCH_BYTES
}

#[derive(Clone, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Bubblewrap {
    pub first: Vec<String>,
    pub with_network: Vec<String>,
    pub last: Vec<String>,
    pub newest_option: String,
    pub one_value: Vec<String>,
    pub two_values: Vec<String>,
    pub three_values: Vec<String>,
}

#[derive(Clone, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Paths {
    pub system: Vec<PathBuf>,
    pub network: Vec<PathBuf>,
    own: Vec<PathBuf>,
    pub shared: Vec<PathBuf>,
}

impl Paths {
    /// Whether a confined run has its own version of this path, in place of the host's.
    pub fn is_own(&self, path: &Path) -> bool {
        let is_in = |list: &[PathBuf]| list.iter().any(|directory| path.starts_with(directory));
        is_in(&self.own) && !is_in(&self.shared)
    }
}

#[derive(Clone, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Programs {
    pub installations: Vec<Installation>,
    pub package_trees: Vec<String>,
    pub packages: Vec<Package>,
    interpreters: Vec<Interpreter>,
}

impl Programs {
    pub fn interpreter(&self, program: &Path) -> Option<&Interpreter> {
        let name = program.file_name()?.to_str()?;
        self.interpreters
            .iter()
            .find(|known| known.name.is_match(name))
    }
}

#[derive(Clone, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Installation {
    pub marker: String,
    pub parts: Vec<String>,
}

#[derive(Clone, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Package {
    pub endings: Vec<String>,
    pub parts: Vec<String>,
}

#[derive(Clone, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Interpreter {
    name: Pattern,
    pub flags: Pattern,
    #[serde(default)]
    pub endings: Vec<String>,
}
