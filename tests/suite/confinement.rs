//! Confinement where there is no working bubblewrap: nothing may start. `tests/confined` has the
//! tests that need a real one.
#![cfg(target_os = "linux")]

use serde_json::json;

use crate::containment::arena::Arena;

/// Its answerer leaves a file if it ever runs, and its `PATH` has only this `bwrap`.
fn with_bubblewrap(content: Option<&str>) -> Arena {
    let arena = Arena::new();
    if let Some(content) = content {
        arena.write("bin/bwrap", content, 0o755);
    }
    let (bin, script) = (
        arena.text("bin"),
        format!("echo >{}; echo hi", arena.text("notes/ran")),
    );
    arena
        .answerer(json!(["/bin/sh", "-c", script]))
        .env("PATH", &bin)
        .env("SEMULA_ANSWERER_CONFINE", "offline")
}

#[track_caller]
fn assert_nothing_starts(arena: &Arena, cause: &str) {
    let app = ["run", "--", "/bin/sh", "-c", "echo >notes/ran"];
    for command in [&["serve"][..], &["answerer", "try"], &app] {
        let said = arena.semula(command).exits(78).stderr;
        assert!(
            said.contains(cause) && !said.contains("CANARY"),
            "{command:?}: {said}"
        );
    }
    assert!(!arena.path("notes/ran").exists());
    arena.wait_until_clean();
}

#[test]
fn settings_that_cannot_confine_fail_the_check_and_start_nothing() {
    let recent = Some("\x7fELF --disable-userns");
    let with = |name, value| with_bubblewrap(recent).env(name, value);
    let showing_a_key =
        with("SEMULA_API_KEY_FILE", "notes/key").env("SEMULA_ANSWERER_READ", "notes");
    showing_a_key.write("notes/key", "CANARY-0123456789abcdef", 0o600);
    for (arena, rule) in [
        (with_bubblewrap(None), "bubblewrap-missing"),
        (
            with_bubblewrap(Some("\x7fELF --unshare-all")),
            "bubblewrap-old",
        ),
        (with("SEMULA_ANSWERER_CONFINE", "CANARY"), "confine-unknown"),
        (with("SEMULA_ANSWERER_READ", "."), "read-shows-data"),
        (with("SEMULA_ANSWERER_READ", "home"), "read-shows-home"),
        (with("SEMULA_ANSWERER_READ", "tmp"), "read-shows-sockets"),
        (with("SEMULA_ANSWERER_READ", "CANARY"), "read-unusable"),
        (showing_a_key, "read-shows-secret"),
    ] {
        let cause = format!("error[{rule}]");
        let said = arena.semula(&["--check"]).exits(78).stdout;
        assert!(said.contains(&cause) && said.contains("fix: "), "{said}");
        assert_nothing_starts(&arena, &cause);
        arena.semula(&["answerer", "probe"]).exits(78);
    }
}

#[test]
fn a_bubblewrap_that_fails_is_explained_and_only_the_probe_quotes_it() {
    for (words, cause) in [
        ("Unknown option --size", "Install version 0.8.0 or later"),
        ("Creating new namespace failed", "Allow user namespaces"),
        (
            "Cannot mount proc on /newroot/proc",
            "systempaths=unconfined",
        ),
        ("Something else", "did not start or did not report"),
    ] {
        let arena = with_bubblewrap(Some(&format!(
            "#!/bin/sh\necho 'CANARY: {words}' >&2; exit 1"
        )));
        arena.semula(&["--check"]).exits(0);
        assert_nothing_starts(&arena, cause);
        let probed = arena.semula(&["answerer", "probe", "--json"]).exits(1);
        assert!(
            probed.stderr.contains(words) && probed.stderr.contains(cause),
            "{probed:?}"
        );
        assert_eq!(probed.json()["ok"], false);
    }
}

#[test]
fn a_bubblewrap_that_confines_nothing_is_found_out_before_any_run() {
    let pretender = r#"#!/bin/bash
        while [ "$1" != -- ]; do [ "$1" != --json-status-fd ] || status=$2; shift; done; shift
        "$@"; echo '{"exit-code": 0}' >&"$status""#;
    let arena = with_bubblewrap(Some(pretender));
    assert_nothing_starts(&arena, "profile does not hold");
    let report = arena
        .semula(&["answerer", "probe", "--json"])
        .exits(1)
        .json();
    assert_eq!(
        (&report["ok"], &report["reach"]["data_dir"]),
        (&json!(false), &json!(true))
    );
}

#[test]
fn an_unconfined_run_reaches_everything_and_the_probe_leaves_nothing() {
    let arena = Arena::new().answerer(json!(["/bin/sh", "-c", "echo >$HOME/ran"]));
    let files = || crate::source::files_under(&arena.path(""));
    let before = files();
    let reach = json!({
        "home": true, "data_dir": true, "secret_files": true, "earlier_run": true,
        "host_sockets": true, "other_processes": true, "loopback": true,
    });
    assert_eq!(
        arena
            .semula(&["answerer", "probe", "--json"])
            .exits(0)
            .json(),
        json!({"ok": true, "confinement": "none", "reach": reach})
    );
    let text = arena
        .semula(&["answerer", "probe", "--deny", "home,loopback"])
        .exits(1)
        .stdout;
    assert!(
        text.ends_with("failed: denied, and in reach: home, loopback\n"),
        "{text}"
    );
    assert_eq!(text.matches("IN REACH").count(), 7);
    arena
        .semula(&["answerer", "probe", "--deny", "all"])
        .exits(1);
    arena
        .semula(&["answerer", "probe", "--deny", "hone"])
        .exits(2);
    assert_eq!(files(), before);
}

#[test]
fn a_webhook_has_nothing_to_measure() {
    let arena = Arena::new()
        .env("SEMULA_ANSWERER_COMMAND", "")
        .env("SEMULA_ANSWERER_URL", "http://127.0.0.1:1/");
    let said = arena.semula(&["answerer", "probe"]).exits(78).stderr;
    assert!(said.contains("nothing to measure"), "{said}");
}
