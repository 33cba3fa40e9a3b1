//! Rules about the source itself, so that an auditor need read only the files named here.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use regex::Regex;

pub fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

pub fn files_under(directory: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(directory)
        .unwrap()
        .map(|entry| entry.unwrap().path());
    paths
        .flat_map(|path| {
            if path.is_dir() {
                files_under(&path)
            } else {
                vec![path]
            }
        })
        .collect()
}

/// Each Rust file that is built into the program, by its path below `src/`, with its text.
pub fn sources() -> Vec<(String, String)> {
    let source = root().join("src");
    let named = files_under(&source)
        .into_iter()
        .map(|path| path.strip_prefix(&source).unwrap().display().to_string());
    let built = named.filter(|name| {
        name.ends_with(".rs") && !name.ends_with("/tests.rs") && !name.contains("/tests/")
    });
    built
        .map(|name| (name.clone(), fs::read_to_string(source.join(name)).unwrap()))
        .collect()
}

fn without_comments(text: &str) -> String {
    text.lines()
        .filter(|line| !line.trim_start().starts_with("//"))
        .collect::<Vec<_>>()
        .join("\n")
}

#[track_caller]
fn assert_confined(pattern: &str, files: &[&str]) {
    let pattern = Regex::new(pattern).unwrap();
    let found = sources()
        .into_iter()
        .filter(|(_, text)| pattern.is_match(&without_comments(text)))
        .map(|(name, _)| name);
    assert_eq!(
        found.collect::<BTreeSet<_>>(),
        files.iter().map(|name| name.to_string()).collect(),
        "{pattern}"
    );
}

#[test]
fn secrets_are_exposed_only_in_named_files() {
    let files = [
        "cli/client/connection.rs",
        "cli/data_dir.rs",
        "cli/run/server.rs",
        "policy/environment.rs",
        "runner/post.rs",
        "runner/process.rs",
        "runner/rehearsal.rs",
        "secret/tripwire.rs",
        "service/gate/keys.rs",
        "service/gate/tokens.rs",
        "store/postgres.rs",
    ];
    assert_confined("expose_secret|ExposeSecret", &files);
}

#[test]
fn the_environment_is_read_only_in_named_files() {
    let reading =
        r"\b(vars?_os|vars|temp_dir|getenv)\(|env::(var|\{|\*)|use std::env|std::\{[^;]*\benv\b";
    assert_confined(reading, &["policy/environment.rs", "secret/drill.rs"]);
}

#[test]
fn processes_are_started_and_signalled_only_in_named_files() {
    let starting =
        r"Command::new|process::(\{[^;]*)?\bCommand\b|\b(fork|exec(v\w*)?|posix_spawn\w*)\(";
    assert_confined(
        starting,
        &[
            "adapter/session.rs",
            "cli/allocator.rs",
            "cli/run/app.rs",
            "cli/run/server.rs",
            "runner/host.rs",
            "runner/launch.rs",
        ],
    );
    assert_confined(
        r"kill_\w*process|killpg|signal::kill|send_signal|\.kill\(\)",
        &["adapter/session.rs", "cli/run/mod.rs", "runner/children.rs"],
    );
    // It reaps by itself, which could free a pid between the check and the signal.
    assert_confined(r"tokio::(\{[^;]*)?process", &[]);
}

#[test]
fn only_named_files_reach_the_logger_or_make_a_type_loggable() {
    let files = [
        "call/id.rs",
        "policy/approved.rs",
        "policy/rulebook.rs",
        "secret/log.rs",
        "model/project.rs",
        "store/audited.rs",
    ];
    assert_confined(r"\btracing\b|Loggable for", &files);
    assert_confined(
        r"\btracing(_subscriber)?::(?:[^f]|f[^i])",
        &["secret/log.rs"],
    );
    // A leaked string would pass for a literal, and these macros go round the logger.
    assert_confined(r"(\.|::)leak\(|\b(e?print(ln)?|dbg)!", &[]);
}

/// The compiler keeps the constructors inside `service/gate`. This notices if they are let out.
#[test]
fn only_the_gate_makes_a_principal_or_a_permit() {
    assert_confined(r"\bPrincipal::new\b", &["service/gate/check.rs"]);
    assert_confined(r"\bPermit(::<.*>)?::ask\b", &["service/gate/check.rs"]);
    assert_confined(
        r"(struct|impl(<.*>)?|for) (Principal|Permit)\b",
        &["service/gate/principal.rs"],
    );
}

#[test]
fn a_childs_stderr_reaches_only_the_made_up_call() {
    let defined_in = ["runner/mod.rs", "runner/rehearsal.rs"];
    for (name, used_in) in [
        (r"\bRehearsal", "cli/answerer.rs"),
        ("UpstreamRehearsal", "cli/try_upstream.rs"),
        ("probe_aloud", "cli/probe.rs"),
    ] {
        assert_confined(name, &[&defined_in[..], &[used_in]].concat());
    }
}

#[test]
fn a_providers_error_is_read_only_for_the_made_up_call() {
    assert_confined(
        "post_keeping",
        &["runner/rehearsal.rs", "runner/upstream.rs"],
    );
}

#[test]
fn unsafe_code_and_panics_are_forbidden() {
    assert_confined(r"(?m)^#!\[forbid\(unsafe_code\)\]", &["lib.rs", "main.rs"]);
    assert_confined(
        r"#!\[deny\(\s*clippy::unwrap_used,\s*clippy::expect_used,\s*clippy::panic,\s*clippy::indexing_slicing",
        &["lib.rs"],
    );
    assert_confined(
        r"(allow|expect)\(\s*clippy::(unwrap_used|expect_used|panic|indexing_slicing|string_slice)\s*\)",
        &[],
    );
}

#[test]
fn the_panic_drill_is_not_in_release_builds() {
    assert_confined("drill", &["runner/mod.rs", "secret/mod.rs"]);
    assert_confined(
        r"#\[cfg\(debug_assertions\)\]\npub mod drill;",
        &["secret/mod.rs"],
    );
    assert!(
        !fs::read_to_string(root().join("Cargo.toml"))
            .unwrap()
            .contains("debug-assertions")
    );
}
