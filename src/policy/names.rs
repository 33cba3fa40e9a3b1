//! The names of the settings, and which of them hold secrets.

pub const COMMAND: &str = "SEMULA_ANSWERER_COMMAND";
pub const URL: &str = "SEMULA_ANSWERER_URL";
pub const BEARER: &str = "SEMULA_ANSWERER_BEARER";
pub const ENV: &str = "SEMULA_ANSWERER_ENV";
pub const TIMEOUT: &str = "SEMULA_ANSWERER_TIMEOUT";
pub const CONCURRENCY: &str = "SEMULA_ANSWERER_CONCURRENCY";
pub const HOME: &str = "SEMULA_ANSWERER_HOME";
pub const OUTPUT: &str = "SEMULA_ANSWERER_OUTPUT";
pub const CONFINE: &str = "SEMULA_ANSWERER_CONFINE";
pub const READ: &str = "SEMULA_ANSWERER_READ";
pub const MEMORY: &str = "SEMULA_ANSWERER_MEMORY";
pub const FILE_BYTES: &str = "SEMULA_ANSWERER_FILE_BYTES";
pub const LABEL: &str = "SEMULA_ANSWERER_LABEL";
pub const UPSTREAM_URL: &str = "SEMULA_UPSTREAM_URL";
pub const UPSTREAM_KEY: &str = "SEMULA_UPSTREAM_KEY";
pub const UPSTREAM_TIMEOUT: &str = "SEMULA_UPSTREAM_TIMEOUT";
pub const UPSTREAM_CONCURRENCY: &str = "SEMULA_UPSTREAM_CONCURRENCY";
pub const API_KEY: &str = "SEMULA_API_KEY";
pub const DATABASE_URL: &str = "SEMULA_DATABASE_URL";
pub const ANSWERER_PREFIX: &str = "SEMULA_ANSWERER_";
pub const UPSTREAM_PREFIX: &str = "SEMULA_UPSTREAM_";

/// Each also has a `_FILE` form.
pub const SECRETS: [&str; 7] = [
    COMMAND,
    URL,
    BEARER,
    API_KEY,
    DATABASE_URL,
    UPSTREAM_URL,
    UPSTREAM_KEY,
];
pub const PLAIN: [&str; 16] = [
    "SEMULA_POLICY",
    "SEMULA_HOST",
    "SEMULA_PORT",
    "SEMULA_DATA_DIR",
    "SEMULA_MODE",
    "SEMULA_RECORD_TIMEOUT",
    "SEMULA_MODELS",
    "SEMULA_HOSTED",
    "SEMULA_QUOTA_ENTRIES",
    "SEMULA_QUOTA_BYTES",
    "SEMULA_QUOTA_PARKED_PER_PROJECT",
    "SEMULA_QUOTA_BODY_BYTES",
    "SEMULA_CACHE_BYTES",
    "SEMULA_LOG",
    "SEMULA_LOG_FORMAT",
    "SEMULA_URL",
];

/// A name close to one of these passed `--deny-warnings` in 0.1, so it gets only a note.
pub fn is_since_0_1(name: &str) -> bool {
    [CONFINE, READ, MEMORY, FILE_BYTES, LABEL].contains(&name) || name.starts_with(UPSTREAM_PREFIX)
}

pub fn known_names() -> Vec<String> {
    let names = SECRETS
        .iter()
        .chain(&[ENV, TIMEOUT, CONCURRENCY, HOME, OUTPUT])
        .chain(&[CONFINE, READ, MEMORY, FILE_BYTES, LABEL])
        .chain(&[UPSTREAM_TIMEOUT, UPSTREAM_CONCURRENCY])
        .chain(&PLAIN);
    names
        .map(|name| (*name).to_owned())
        .chain(SECRETS.iter().map(|name| format!("{name}_FILE")))
        .collect()
}
