//! The server's settings and their facts.

use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::path::{Path, PathBuf};

use super::facts::{Fact, Place};
use super::names::API_KEY;
use super::settings::{Reader, boolean, bytes, comma_list, count, duration, seconds, word};
use super::{Environment, Mode, Options, Quotas, ServerSettings, database, files, storage};
use crate::secret::Secret;
use crate::secret::log::{Format, Level};

const LEVELS: [(&str, Level); 7] = [
    ("off", Level::OFF),
    ("error", Level::ERROR),
    ("warn", Level::WARN),
    ("warning", Level::WARN),
    ("info", Level::INFO),
    ("debug", Level::DEBUG),
    ("trace", Level::TRACE),
];

/// Reads every setting before it gives up on any, so that all findings come at once.
pub fn read(reader: &mut Reader, options: &Options) -> Option<ServerSettings> {
    let host = reader.parsed("SEMULA_HOST", address);
    let port = reader.parsed("SEMULA_PORT", |text| text.parse().ok());
    let hosted = reader.parsed("SEMULA_HOSTED", boolean);
    reader.listener = host.zip(port).map(SocketAddr::from);
    reader.hosted = hosted == Some(true);
    reader.facts.flag(
        Fact::ServerHosted,
        &Place::setting("SEMULA_HOSTED"),
        reader.hosted,
    );
    reader
        .facts
        .flag(Fact::ProcessRoot, &Place::default(), reader.env.user == 0);
    if let Some(host) = host {
        reader.facts.flag(
            Fact::ServerLoopback,
            &Place::setting("SEMULA_HOST"),
            host.is_loopback(),
        );
    }
    if let Some(port) = port.filter(|_| options.is_check) {
        let (place, is_allowed) = (Place::setting("SEMULA_PORT"), may_listen(reader.env, port));
        reader
            .facts
            .flag(Fact::ServerPortAllowed, &place, is_allowed);
    }

    let api_key = api_key(reader);
    let (data_dir, database) = if options.recordings.is_some() {
        (Some(PathBuf::new()), None)
    } else {
        (data_dir(reader, options), database::read(reader))
    };
    let (database_url, secret_variables) = database.map(|it| (it.url, it.secret_variables)).unzip();
    let mode = reader.parsed(
        "SEMULA_MODE",
        word(&[("record", Mode::Record), ("replay", Mode::Replay)]),
    );
    let record_timeout = reader.parsed("SEMULA_RECORD_TIMEOUT", seconds);
    if let Some(seconds) = record_timeout {
        reader.facts.number(
            Fact::ServerRecordTimeout,
            &Place::setting("SEMULA_RECORD_TIMEOUT"),
            seconds,
        );
    }
    let models = reader.parsed("SEMULA_MODELS", |text| {
        Some(comma_list(text)).filter(|models| !models.is_empty())
    });
    let entries = quota(reader, "SEMULA_QUOTA_ENTRIES", count);
    let stored_bytes = quota(reader, "SEMULA_QUOTA_BYTES", bytes);
    let parked = quota(reader, "SEMULA_QUOTA_PARKED_PER_PROJECT", count);
    let body_bytes = quota(reader, "SEMULA_QUOTA_BODY_BYTES", bytes);
    // So that what an export writes can be imported, unless somebody has decided on a body's size.
    let import_bytes = match hosted == Some(false) && !reader.has("SEMULA_QUOTA_BODY_BYTES") {
        true => {
            stored_bytes.map(|most| most.map(|most| most.max(body_bytes.flatten().unwrap_or(0))))
        }
        false => body_bytes,
    };
    let cache_bytes = reader.parsed("SEMULA_CACHE_BYTES", bytes);
    let log_level = reader.parsed("SEMULA_LOG", word(&LEVELS));
    let log_format = reader.parsed(
        "SEMULA_LOG_FORMAT",
        word(&[("text", Format::Text), ("json", Format::Json)]),
    );

    Some(ServerSettings {
        host: host?,
        port: port?,
        data_dir: data_dir?,
        database_url,
        secret_variables: secret_variables.unwrap_or_default(),
        mode,
        record_timeout: duration(record_timeout?)?,
        models: models?,
        api_key,
        hosted: hosted?,
        quotas: Quotas {
            entries: entries?,
            bytes: stored_bytes?,
            parked_per_project: parked?,
            body_bytes: body_bytes?,
            import_bytes: import_bytes?,
        },
        log_level: log_level?,
        log_format: log_format?,
        cache_bytes: cache_bytes?,
    })
}

/// An IP address, in brackets or not, or `localhost`. No name is ever looked up.
pub fn address(text: &str) -> Option<IpAddr> {
    if text.trim_end_matches('.').eq_ignore_ascii_case("localhost") {
        return Some(Ipv4Addr::LOCALHOST.into());
    }
    let bare = text
        .strip_prefix('[')
        .and_then(|text| text.strip_suffix(']'))
        .unwrap_or(text);
    bare.parse()
        .ok()
        .map(|address: IpAddr| address.to_canonical())
}

/// Linux keeps the low ports for processes with the capability `CAP_NET_BIND_SERVICE`.
fn may_listen(env: &Environment, port: u16) -> bool {
    const NET_BIND_SERVICE: u64 = 1 << 10;
    let first_free = env.kernel_setting("net/ipv4/ip_unprivileged_port_start");
    let status = env.read_proc("self/status").unwrap_or_default();
    let held = status.lines().find_map(|line| line.strip_prefix("CapEff:"));
    let held = held.and_then(|digits| u64::from_str_radix(digits.trim(), 16).ok());
    !(1..first_free.unwrap_or_default()).contains(&port.into())
        || held.is_none_or(|held| held & NET_BIND_SERVICE != 0)
}

fn api_key(reader: &mut Reader) -> Option<Secret> {
    let place = Place::setting(API_KEY);
    reader
        .facts
        .flag(Fact::ServerKeySet, &place, reader.has(API_KEY));
    let key = reader.secret(API_KEY)?;
    reader
        .facts
        .number(Fact::ServerKeyLength, &place, key.chars().count() as f64);
    reader.facts.text(Fact::ServerKey, &place, &key);
    reader.tripwire.push(key.clone());
    Some(key.into())
}

fn data_dir(reader: &mut Reader, options: &Options) -> Option<PathBuf> {
    let env = reader.env;
    let is_path = |text: &str| !text.contains("://") && !text.starts_with('~');
    let path = reader.parsed("SEMULA_DATA_DIR", |text| {
        is_path(text).then(|| env.absolute(Path::new(text)))
    })?;
    let absent = |path: &&Path| {
        path.symlink_metadata()
            .is_err_and(|error| error.kind() == std::io::ErrorKind::NotFound)
    };
    let writable = path
        .ancestors()
        .find(|path| !absent(path))
        .is_some_and(files::is_writable_directory);
    reader.facts.flag(
        Fact::ServerDataDirWritable,
        &Place::setting("SEMULA_DATA_DIR"),
        writable,
    );
    storage::note_sharing(reader, &path);
    if options.is_check {
        storage::note_openable(reader, &path);
    }
    Some(path)
}

/// The inner `None` is a lifted quota.
fn quota(
    reader: &mut Reader,
    name: &'static str,
    parse: fn(&str) -> Option<u64>,
) -> Option<Option<u64>> {
    let quota = reader.parsed(name, |text| {
        word(&[("none", None)])(text).or(parse(text).map(Some))
    })?;
    reader.facts.number(
        Fact::ServerQuotas,
        &Place::setting(name),
        quota.map_or(f64::INFINITY, |limit| limit as f64),
    );
    Some(quota)
}
