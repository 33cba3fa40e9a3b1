//! `semula --check`, `semula policy`, and a start under the same policy.

use std::collections::BTreeMap;
use std::fs::{self, Permissions};
use std::io::{ErrorKind, Read};
use std::net::TcpListener;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use crate::support::{Ran, Setup, StandIn, run};

const COMMAND: &str = "SEMULA_ANSWERER_COMMAND";

fn configured() -> Setup {
    Setup::on_sqlite().env(COMMAND, r#"["/bin/echo","hi"]"#)
}

fn write(setup: &Setup, name: &str, content: impl AsRef<[u8]>) {
    fs::write(setup.dir().join(name), content).unwrap();
    fs::set_permissions(setup.dir().join(name), Permissions::from_mode(0o644)).unwrap();
    fs::set_permissions(setup.dir(), Permissions::from_mode(0o755)).unwrap();
}

fn errors(ran: &Ran) -> Vec<String> {
    let findings = ran.json()["findings"].as_array().unwrap().clone();
    findings
        .iter()
        .filter(|it| it["severity"] == "error")
        .map(|it| it["rule"].as_str().unwrap().into())
        .collect()
}

#[test]
fn every_finding_comes_at_once_and_a_refused_start_prints_the_same() {
    let setup = Setup::on_sqlite()
        .env(COMMAND, "claude --key CANARY")
        .env(
            "SEMULA_ANSWERER_URL",
            "ftp://user:CANARY@hook.example/CANARY",
        )
        .env("SEMULA_ANSWERER_BEARER", "Bearer CANARY")
        .env("SEMULA_ANSWERER_ENV", "HOME,semula_CANARY")
        .env("SEMULA_DATABASE_URL", "postgres://user:CANARY/@db/x")
        .env("SEMULA_API_KEY", "CANARY");
    let json = setup.run(&["--check", "--json"]).exits(78);
    for rule in [
        "answerer-both",
        "api-key-length",
        "env-reserved-prefix",
        "command-shell-line",
        "webhook-scheme",
    ] {
        assert!(errors(&json).contains(&rule.into()), "{rule}");
    }
    let (text, start) = (
        setup.run(&["--check"]).exits(78),
        setup.run(&["serve"]).exits(78),
    );
    assert_eq!(
        text.stdout.split("Settings\n").next(),
        Some(start.stderr.as_str())
    );
    assert!(
        start
            .stderr
            .contains("error[env-reserved-prefix] SEMULA_ANSWERER_ENV, item 2\n")
    );
    for ran in [json, text, start] {
        assert!(
            !format!("{ran:?}").contains("CANARY") && !ran.stdout.contains('\x1b'),
            "{ran:?}"
        );
    }
    assert!(!setup.data_dir().exists());
}

#[test]
fn no_answerer_fails_the_check_unless_that_is_allowed() {
    let setup = Setup::on_sqlite();
    assert_eq!(
        errors(&setup.run(&["--check", "--json"]).exits(78)),
        ["answerer-missing"]
    );
    assert_eq!(
        setup
            .run(&["--check", "--json", "--allow-unconfigured"])
            .exits(0)
            .json()["ok"],
        true
    );

    let half = setup.env("SEMULA_ANSWERER_TIMEOUT", "5");
    half.run(&["--check", "--allow-unconfigured"]).exits(78);
    assert!(
        half.run(&["serve"])
            .exits(78)
            .stderr
            .contains("answerer-missing")
    );
}

#[test]
fn a_warning_fails_only_when_denied() {
    let setup = Setup::on_sqlite().env(COMMAND, r#"["/bin/sh","answer.py"]"#);
    write(&setup, "answer.py", "");
    assert!(
        setup
            .run(&["--check"])
            .exits(0)
            .stdout
            .contains("empty directory and will not find it")
    );
    assert_eq!(
        setup
            .run(&["--check", "--deny-warnings", "--json"])
            .exits(78)
            .json()["ok"],
        false
    );
}

/// The master side of a pseudo-terminal is a terminal, and echoes what is written to it, with
/// escape as `^[`.
#[test]
#[cfg(target_os = "linux")]
fn colour_is_for_a_terminal_that_wants_it() {
    let is_coloured = |setup: Setup| {
        let mut terminal = fs::File::options()
            .read(true)
            .write(true)
            .open("/dev/ptmx")
            .unwrap();
        let stdout = terminal.try_clone().unwrap();
        assert!(
            setup
                .command()
                .args(["--check", "--allow-unconfigured"])
                .stdout(stdout)
                .status()
                .unwrap()
                .success()
        );
        let mut start = [0; 2];
        terminal.read_exact(&mut start).unwrap();
        &start == b"^["
    };
    assert!(is_coloured(Setup::on_sqlite()));
    assert!(
        !is_coloured(Setup::on_sqlite().env("NO_COLOR", "1"))
            && !is_coloured(Setup::on_sqlite().env("TERM", "dumb"))
    );
}

/// Every path below, with the time of its last change.
fn snapshot(directory: &Path) -> BTreeMap<PathBuf, (i64, i64)> {
    let found = directory.metadata().unwrap();
    let mut all = BTreeMap::from([(directory.to_owned(), (found.ctime(), found.ctime_nsec()))]);
    all.extend(
        fs::read_dir(directory)
            .into_iter()
            .flatten()
            .flat_map(|entry| snapshot(&entry.unwrap().path())),
    );
    all
}

#[test]
fn the_check_runs_no_command_opens_no_connection_and_writes_no_file() {
    let (stand_in, listener) = (StandIn::unique(), TcpListener::bind("127.0.0.1:0").unwrap());
    let address = listener.local_addr().unwrap();
    let setup = Setup::on_sqlite();
    let home = setup.dir().to_str().unwrap().to_owned();
    let setup = setup.env("HOME", &home).env("TMPDIR", &home);
    let before = snapshot(setup.dir());

    // The port is taken, so a check that tried to listen would fail.
    setup
        .clone()
        .answerer(&stand_in)
        .env("SEMULA_PORT", &address.port().to_string())
        .run(&["--check"])
        .exits(0);
    let webhook = setup
        .clone()
        .env("SEMULA_ANSWERER_URL", &format!("http://{address}/"));
    let database = webhook.env("SEMULA_DATABASE_URL", &format!("postgres://{address}/x"));
    database
        .run(&["--check"])
        .exits(if cfg!(feature = "postgres") { 0 } else { 78 });

    listener.set_nonblocking(true).unwrap();
    assert_eq!(listener.accept().unwrap_err().kind(), ErrorKind::WouldBlock);
    assert_eq!((stand_in.runs(), snapshot(setup.dir())), (0, before));
}

#[test]
fn settings_that_pass_the_check_start_a_server_which_logs_the_same_digest() {
    for settings in [
        "",
        "SEMULA_HOST=localhost\nSEMULA_DATA_DIR=a/b c/d?e#f%41\nSEMULA_LOG_FORMAT=JSON\nSEMULA_CACHE_BYTES=0",
        "SEMULA_ANSWERER_COMMAND=[\"sh\"]\nSEMULA_ANSWERER_CONCURRENCY=256\nSEMULA_ANSWERER_TIMEOUT=0.000001",
        "SEMULA_ANSWERER_URL=http://127.0.0.1:9/é\nSEMULA_ANSWERER_BEARER='!\"$~'\nSEMULA_RECORD_TIMEOUT=24h",
        "SEMULA_HOSTED=yes\nSEMULA_API_KEY_FILE=key\nSEMULA_QUOTA_BODY_BYTES=9223372036854775807",
    ] {
        let setup = Setup::on_sqlite().env("SEMULA_POLICY", "site.toml");
        write(&setup, "env", settings);
        write(&setup, "key", "0123456789abcdef\r\n");
        write(&setup, "site.toml", "limits.output_bytes = 1000");
        let report = setup
            .run(&[
                "--check",
                "--json",
                "--allow-unconfigured",
                "--env-file",
                "env",
            ])
            .exits(0)
            .json();
        let server = setup.start_with(setup.command().args(["serve", "--env-file", "env"]));
        assert_eq!(server.get("/health").status, 200);
        assert!(
            server
                .log()
                .contains(report["policy_digest"].as_str().unwrap())
        );
    }
}

#[test]
fn what_would_stop_a_start_fails_the_check() {
    let broken = |setup: Setup| errors(&setup.run(&["--check", "--json"]).exits(78));
    assert_eq!(
        broken(configured().env("SEMULA_DATA_DIR", "/dev/null/data")),
        ["data-dir-writable"]
    );
    assert_eq!(
        broken(configured().env("TMPDIR", "/dev/null")),
        ["temp-dir-writable"]
    );
    let https = Setup::on_sqlite().env("SEMULA_ANSWERER_URL", "https://127.0.0.1:9/");
    assert_eq!(
        broken(https.clone().env("SSL_CERT_FILE", "/dev/null")),
        ["webhook-no-roots"]
    );
    write(
        &https,
        "ca.pem",
        rcgen::generate_simple_self_signed(["localhost".to_owned()])
            .unwrap()
            .cert
            .pem(),
    );
    https
        .env("SSL_CERT_FILE", "ca.pem")
        .run(&["--check"])
        .exits(0);
}

#[test]
fn an_env_file_from_windows_gives_the_command_its_values() {
    let stand_in = StandIn::new("echo \"$GREETING\"");
    let setup = Setup::on_sqlite();
    let text = format!(
        "\u{feff}# answerer\r\n\r\nexport {COMMAND}=\"{}\"\r\nSEMULA_ANSWERER_ENV = GREETING # passed\r\nGREETING=a$b1\r\n",
        stand_in.command()
    );
    write(
        &setup,
        "env",
        text.encode_utf16()
            .flat_map(u16::to_le_bytes)
            .collect::<Vec<_>>(),
    );
    let server = setup.start_with(setup.command().args(["serve", "--env-file", "env"]));
    server.configure(json!({"answerer": true}));
    assert_eq!(server.ask("hi").content(), "a$b1");
}

#[test]
fn a_faulty_env_file_is_named_by_line_and_never_quoted() {
    let setup = configured();
    write(&setup, "env", "A=1\nCANARY\nB='CANARY\n");
    let ran = setup
        .run(&["--check", "--json", "--env-file", "env"])
        .exits(78);
    assert_eq!(errors(&ran), ["env-file-assignment", "env-file-quotes"]);
    assert_eq!(
        (
            &ran.json()["findings"][0]["line"],
            &ran.json()["findings"][1]["line"]
        ),
        (&json!(2), &json!(3))
    );
    assert!(!ran.stdout.contains("CANARY"));
}

#[test]
fn a_site_policy_binds_a_running_server() {
    let stand_in = StandIn::new("head -c 101 /dev/zero | tr '\\0' x");
    let setup = Setup::new()
        .answerer(&stand_in)
        .env("SEMULA_POLICY", "site.toml");
    write(
        &setup,
        "site.toml",
        "limits.output_bytes = 100\naccess.require_max_misses = true\nroles.export = 'operator'",
    );
    let server = setup.start();
    let switch = json!({"settings": {"answerer": true}});
    let refused = server.send("PATCH", "/api/v1/projects/default", &switch);
    assert!(
        refused.status == 422 && refused.text.contains("max_misses"),
        "{refused:?}"
    );
    server.configure(json!({"answerer": true, "max_misses": 5, "fail_fast": true}));
    assert!(server.ask("hi").text.contains("output_too_long"));
}

#[test]
fn a_project_that_lacks_a_ceiling_which_the_site_now_requires_fails_its_misses_at_once() {
    let stand_in = StandIn::new("echo fresh");
    let setup = Setup::new().answerer(&stand_in);
    assert_eq!(setup.start_answering().ask("old").content(), "fresh");
    write(&setup, "site.toml", "access.require_max_misses = true");
    let server = setup.env("SEMULA_POLICY", "site.toml").start();

    assert_eq!(server.ask("old").content(), "fresh");
    let refused = server.ask("new");
    assert!(
        refused
            .text
            .contains("semula project settings default --set")
    );
    refused.refused(424, "semula_miss_ceiling");
    assert_eq!((server.pending().len(), stand_in.runs()), (0, 1));
    let asked = json!({"prompt": "new"});
    let tested = server.post("/api/v1/projects/default/test-match", &asked);
    assert_eq!(tested.expect(200)["would"], "miss");

    server.configure(json!({"max_misses": 5}));
    assert_eq!(server.ask("new").content(), "fresh");
}

#[test]
fn a_site_policy_that_cannot_be_trusted_stops_everything() {
    let setup = configured().env("SEMULA_POLICY", "site.toml");
    let refused = |rule: &str| {
        assert_eq!(errors(&setup.run(&["--check", "--json"]).exits(78)), [rule]);
        for command in [&["serve"][..], &["policy", "show"], &["answerer", "try"]] {
            let ran = setup.run(command).exits(78);
            assert!(
                ran.stderr.contains(rule) && ran.stdout.is_empty(),
                "{ran:?}"
            );
        }
    };
    refused("file-unreadable");
    write(&setup, "site.toml", "limits.attempts = 3");
    refused("policy-loosens");
    write(&setup, "site.toml", "limits.retries = 1");
    refused("policy-unknown-name");
    write(&setup, "site.toml", "");
    refused("policy-empty");
    write(&setup, "site.toml", "#");
    fs::set_permissions(setup.dir().join("site.toml"), Permissions::from_mode(0o666)).unwrap();
    refused("policy-writable");
}

#[test]
fn show_and_explain_give_the_policy_in_force() {
    let setup = configured();
    write(
        &setup,
        "site.toml",
        include_str!("../../policy/site.example.toml"),
    );
    let with_site = |args: &[&str]| run(setup.command().args(args).args(["--policy", "site.toml"]));
    let digest: Value = with_site(&["--check", "--json"]).exits(78).json()["policy_digest"].clone();
    assert_ne!(
        setup.run(&["policy", "show", "--json"]).json()["policy_digest"],
        digest
    );
    assert_eq!(
        with_site(&["policy", "show", "--json"]).json()["policy_digest"],
        digest
    );

    let shown = with_site(&["policy", "show"]).exits(0).stdout;
    for part in [
        digest.as_str().unwrap(),
        "timeout_seconds = 300",
        "enable_answerer = \"operator\"",
        "error   claude-tools ",
    ] {
        assert!(shown.contains(part), "{part}");
    }
    assert_eq!(
        with_site(&["policy", "explain", "site-https"])
            .exits(0)
            .stdout,
        "error[site-https]\n  require webhook.scheme { one_of = [\"https\"] }\n  \
         why: Prompts must not travel unencrypted.\n  fix: Use an https URL.\n"
    );
    assert_eq!(
        setup
            .run(&["policy", "explain", "env-loop", "--json"])
            .json()["require"],
        json!({"is": false})
    );
    setup.run(&["policy", "explain", "site-https"]).exits(3);
}
