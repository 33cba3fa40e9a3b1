//! The markers, and a collection of everything that a server showed or wrote.

use std::fs;
use std::path::Path;

use rustix::process::Signal;
use serde_json::json;

use crate::support::{Client, Ran, Reply, Server, Setup};

/// No place may hold one of these. They are in lower case, as the webhook stand-in echoes headers
/// so.
pub const ARGUMENT: &str = "canary-argument-51c2";
pub const VARIABLE: &str = "canary-variable-7d09";
pub const URL: &str = "canary-url-e3a4";
pub const BEARER: &str = "canary-bearer-08bf";
pub const API_KEY: &str = "canary-api-key-9a6e";
pub const DATABASE: &str = "canary-database-c571";
pub const UPSTREAM: &str = "canary-upstream-24dd";
pub const WRONG_KEY: &str = "canary-wrong-key-6b30";
pub const IN_PROMPT: &str = "sk-canary-credential-f18a";
pub const STDERR: &str = "canary-stderr-b7e5";
pub const FAILED_OUTPUT: &str = "canary-failed-output-3c4f";
const SECRETS: [&str; 11] = [
    ARGUMENT,
    VARIABLE,
    URL,
    BEARER,
    API_KEY,
    DATABASE,
    UPSTREAM,
    WRONG_KEY,
    IN_PROMPT,
    STDERR,
    FAILED_OUTPUT,
];

/// These belong in responses, exports and the database, and nowhere else.
pub const PROMPT: &str = "canary-prompt-d2f6";
pub const OUTPUT: &str = "canary-output-40e1";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Place {
    Log,
    Audit,
    Metrics,
    Diagnostics,
    Response,
    Export,
    File,
}

#[derive(Default)]
pub struct Seen {
    pub texts: Vec<(Place, String)>,
    /// A token, once it has been shown to its maker.
    pub tokens: Vec<String>,
}

impl Seen {
    pub fn reply(&mut self, place: Place, reply: Reply) -> Reply {
        self.texts
            .push((place, format!("{:?}\n{}", reply.headers, reply.text)));
        reply
    }

    pub fn command(&mut self, place: Place, ran: Ran) -> Ran {
        self.texts
            .push((place, format!("{}\n{}", ran.stdout, ran.stderr)));
        ran
    }

    pub fn files(&mut self, directory: &Path) {
        for path in fs::read_dir(directory)
            .unwrap()
            .map(|entry| entry.unwrap().path())
        {
            if path.is_dir() {
                self.files(&path);
            } else if let Ok(bytes) = fs::read(path) {
                self.texts
                    .push((Place::File, String::from_utf8_lossy(&bytes).into_owned()));
            }
        }
    }

    /// Calls with a marked prompt, and expects an answer or that failure.
    #[track_caller]
    pub fn call(&mut self, client: &Client, path: &str, failure: Option<&str>) {
        let reply = self.reply(Place::Response, client.ask(&prompt(path)));
        assert_eq!(
            reply.status,
            if failure.is_some() { 424 } else { 200 },
            "{path}: {}",
            reply.text
        );
        assert!(
            reply.text.contains(failure.unwrap_or(OUTPUT)),
            "{path}: {}",
            reply.text
        );
    }

    /// Everything that the API shows, then the files of the running server and of the stopped one,
    /// and the log.
    pub fn everything(&mut self, mut server: Server) {
        let mut paths: Vec<String> = ["projects", "projects/default", "mode", "pending", "tokens"]
            .map(Into::into)
            .into();
        paths.extend(
            server
                .pending()
                .iter()
                .map(|row| format!("pending/{}", row["id"].as_str().unwrap())),
        );
        for entry in server.get("/api/v1/projects/default/entries").expect(200)["entries"]
            .as_array()
            .unwrap()
        {
            paths.extend(
                ["", "/history"]
                    .map(|end| format!("entries/{}{end}", entry["id"].as_str().unwrap())),
            );
        }
        for path in paths {
            self.reply(Place::Response, server.get(&format!("/api/v1/{path}")))
                .expect(200);
        }
        for (place, path) in [
            (Place::Audit, "/api/v1/audit"),
            (Place::Audit, "/api/v1/audit?after_id=0"),
            (Place::Metrics, "/api/v1/spend"),
            (Place::Metrics, "/api/v1/projects/default/upstream"),
            (Place::Log, "/api/v1/log"),
            (Place::Metrics, "/api/v1/log/stats"),
            (Place::Metrics, "/metrics"),
            (Place::Metrics, "/health"),
            (Place::Export, "/api/v1/projects/default/export"),
        ] {
            self.reply(place, server.get(path)).expect(200);
        }
        if cfg!(feature = "mcp") {
            let mcp = server.with_header("accept", "application/json, text/event-stream");
            for (name, arguments) in [
                ("get_status", json!({})),
                (
                    "test_match",
                    json!({"project": "default", "prompt": prompt("mcp")}),
                ),
            ] {
                let call = json!({
                    "jsonrpc": "2.0",
                    "id": 1,
                    "method": "tools/call",
                    "params": {"name": name, "arguments": arguments},
                });
                self.reply(Place::Response, mcp.post("/mcp/", &call))
                    .expect(200);
            }
        }
        self.files(server.setup.dir());
        server.stop_with(Signal::TERM);
        self.files(server.setup.dir());
        self.texts.push((Place::Log, server.log()));
    }

    pub fn holds(&self, place: Place, marker: &str) -> bool {
        self.texts
            .iter()
            .any(|(found_in, text)| *found_in == place && text.contains(marker))
    }

    pub fn leaks(&self) -> Vec<(Place, &str)> {
        let mut leaks = Vec::new();
        for (place, text) in &self.texts {
            let may_hold_calls = matches!(place, Place::Response | Place::Export | Place::File);
            let calls = [PROMPT, OUTPUT].into_iter().filter(|_| !may_hold_calls);
            let markers = SECRETS
                .into_iter()
                .chain(self.tokens.iter().map(String::as_str))
                .chain(calls);
            leaks.extend(
                markers
                    .filter(|marker| text.contains(marker))
                    .map(|marker| (*place, marker)),
            );
        }
        leaks.dedup();
        leaks
    }
}

pub fn marked(setup: Setup, log_format: &str) -> Setup {
    let setup = setup
        .env("SEMULA_LOG", "trace")
        .env("SEMULA_LOG_FORMAT", log_format)
        .env("RUST_LOG", "trace");
    setup
        .env("RUST_BACKTRACE", "full")
        .env("SEMULA_API_KEY", API_KEY)
        .env("SEMULA_UPSTREAM_KEY", UPSTREAM)
}

pub fn prompt(path: &str) -> String {
    format!("path-{path} {PROMPT} {IN_PROMPT}")
}
