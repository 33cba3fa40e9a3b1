//! Starting the app with its clients pointed at the server, and without the server's secrets.

use std::ffi::OsString;
use std::io::ErrorKind;
use std::process::{Child, Command};

use super::events::Ready;
use crate::cli::exit::{self, Exit};
use crate::policy::Environment;

const BASE_URLS: [&str; 5] = [
    "AZURE_OPENAI_ENDPOINT",
    "OPENAI_BASE_URL",
    "OPENAI_API_BASE",
    "ANTHROPIC_BASE_URL",
    "ANTHROPIC_API_URL",
];
const KEYS: [&str; 4] = [
    "AZURE_OPENAI_API_KEY",
    "OPENAI_API_KEY",
    "ANTHROPIC_API_KEY",
    "SEMULA_API_KEY",
];
/// Set unless the user has set them.
const DEFAULTS: [(&str, &str); 2] = [
    // That library would send the prompts, and our token, to its vendor.
    ("OPENAI_AGENTS_DISABLE_TRACING", "1"),
    // With Azure's variables beside its own, `openai.chat` would raise instead of choosing.
    ("OPENAI_API_TYPE", "openai"),
];
const PROXIES: [&str; 4] = ["HTTP_PROXY", "http_proxy", "ALL_PROXY", "all_proxy"];

pub fn start(command: &[OsString], server: &Ready) -> Result<Child, Exit> {
    let (program, arguments) = command
        .split_first()
        .ok_or(Exit::new(exit::USAGE, "name a command after `--`"))?;
    let environment = Environment::from_process();
    let mut app = Command::new(program);
    for name in environment.names_to_hide_from_app() {
        app.env_remove(name);
    }
    for name in &server.secret_variables {
        app.env_remove(name);
    }
    let base_url = format!("{}/v1/projects/{}", server.url, server.project);
    app.args(arguments)
        .env_remove("ANTHROPIC_AUTH_TOKEN")
        .env_remove("AZURE_OPENAI_AD_TOKEN")
        .env("SEMULA_URL", &server.url);
    app.envs(BASE_URLS.map(|name| (name, &base_url)))
        .envs(KEYS.map(|name| (name, &server.token)));

    app.envs(
        DEFAULTS
            .into_iter()
            .filter(|(name, _)| environment.plain(name).is_none()),
    );

    // Most clients would send even a loopback call to the proxy, prompts and all.
    if PROXIES.iter().any(|name| environment.plain(name).is_some()) {
        let direct = match environment
            .plain("no_proxy")
            .or(environment.plain("NO_PROXY"))
        {
            Some(hosts) if hosts == "*" => hosts,
            Some(hosts) => format!("{hosts},127.0.0.1"),
            None => "127.0.0.1".into(),
        };
        app.env("no_proxy", &direct).env("NO_PROXY", &direct);
    }
    app.spawn().map_err(|error| {
        let code = if error.kind() == ErrorKind::NotFound {
            127
        } else {
            126
        };
        Exit::new(code, format!("cannot run {program:?}: {error}"))
    })
}
