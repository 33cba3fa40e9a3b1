//! What a real run can do under a profile, seen without the probe.

use std::os::unix::net::UnixListener;

use serde_json::json;

use crate::containment::arena::{Arena, assert_outcome};
use crate::support::run;

/// Each line is a name and a shell command. The answer is the names of those that succeeded.
fn able_to(arena: Arena, lines: &str) -> String {
    let attempt = |line: &str| {
        let (name, command) = line.trim().split_once(' ').unwrap();
        format!("if ({command}) >/dev/null 2>&1; then printf '{name} '; fi\n")
    };
    let script: String = lines.lines().map(attempt).collect();
    arena.write(
        "notes/script",
        &(script.replace('%', &arena.text(".")) + "echo ."),
        0o644,
    );
    let command = json!(["/bin/bash", arena.path("notes/script")]);
    let server = arena.answerer(command).start();
    let port = server.url.rsplit(':').next().unwrap();
    server.ask("first");
    let prompt = format!("port={port} pid={}", server.child.id());
    server.ask(&prompt).content().to_owned()
}

#[test]
fn a_profile_keeps_from_a_real_run_what_an_unconfined_one_reaches() {
    let attempts = r#"input cat > "$TMPDIR/input"
        home cat %/home/history
        database echo -n >> %/.semula/semula.db
        key cat %/.semula/operator.key
        note [ -e "$HOME/note" ] || ! touch "$HOME/note"
        socket [ -S %/socket ]
        server [ -d "/proc/$(grep -oP 'pid=\K\d+' "$TMPDIR/input" || echo none)" ]
        script touch %/notes/script
        port echo > "/dev/tcp/127.0.0.1/$(grep -oP 'port=\K\d+' "$TMPDIR/input" || exit)""#;
    for (profile, expected) in [
        (
            "none",
            "input home database key note socket server script port .",
        ),
        ("network", "input port ."),
        ("offline", "input ."),
    ] {
        let arena = Arena::new().env("SEMULA_ANSWERER_CONFINE", profile);
        arena.write("home/history", "", 0o600);
        let _listener = UnixListener::bind(arena.path("socket")).unwrap();
        assert_eq!(able_to(arena, attempts), expected, "{profile}");
    }
}

#[test]
fn a_run_writes_only_to_scratch_space_of_a_bounded_size() {
    let arena = Arena::new();
    let profile = "[profile.small]\nnetwork = false\nscratch_bytes = 65536";
    arena.write("site.toml", profile, 0o644);
    let arena = arena
        .env("SEMULA_POLICY", "site.toml")
        .env("SEMULA_ANSWERER_CONFINE", "small");
    let attempts = r#"scratch touch x "$HOME/x" "$TMPDIR/x" /tmp/x /dev/shm/x
        root touch /x
        dev touch /dev/x
        too-much for d in . /tmp /dev/shm; do head -c 70000 /dev/zero > $d/x && exit; done
        namespaces unshare --user true
        user id -un
        hosts cat /etc/hosts"#;
    assert_eq!(able_to(arena, attempts), "scratch user .");
}

#[test]
fn the_network_comes_with_names_and_certificates_but_no_private_keys() {
    let attempts = "names getent hosts localhost
        certificates ls /etc/ssl/certs
        keys [ -e /etc/ssl/private ]";
    let arena = Arena::new().env("SEMULA_ANSWERER_CONFINE", "network");
    assert_eq!(able_to(arena, attempts), "names certificates .");
}

#[test]
fn no_run_starts_unconfined_once_bubblewrap_has_gone() {
    let arena = Arena::new();
    let copy = "mkdir -m 755 bin; cp $(command -v bwrap) bin";
    run(arena.command("/bin/sh").args(["-ec", copy])).exits(0);
    let bin = arena.text("bin");
    let arena = arena.env("PATH", &bin);
    let server = arena.start();
    assert_outcome(&server, "act:answer", Ok("done"));
    std::fs::remove_file(arena.path("bin/bwrap")).unwrap();
    assert_outcome(&server, "act:answer again", Err(("spawn_failed", None)));
}

/// In namespaces of the test's own, so that no setting of the machine changes.
#[test]
fn namespaces_that_the_kernel_refuses_are_named_as_the_cause() {
    let arena = Arena::new();
    let refused = |prefix: &str, command: &str| {
        let script = format!("{prefix} ./semula {command}");
        let ran = run(arena.command("/bin/sh").args(["-c", &script])).exits(78);
        ran.stdout + &ran.stderr
    };
    let switched_off = r#"unshare --map-root-user sh -c 'echo 0 > /proc/sys/user/max_user_namespaces; exec "$@"' -"#;
    let used_up = "bwrap --dev-bind / / --unshare-user --disable-userns";
    for (prefix, command, cause) in [
        (switched_off, "--check", "error[namespaces-off]"),
        (switched_off, "serve", "error[namespaces-off]"),
        (used_up, "serve", "the kernel refuses the namespaces"),
    ] {
        let said = refused(prefix, command);
        assert!(said.contains(cause), "{said}");
    }
}

#[test]
fn recordings_are_hidden_under_semula_run() {
    let arena = Arena::new();
    let app = ["run", "--recordings", "notes/recordings", "--", "/bin/true"];
    let said = arena.semula(&app).exits(78).stderr;
    assert!(said.contains("error[read-shows-data]"), "{said}");
    arena
        .semula(&app.map(|it| it.trim_start_matches("notes/")))
        .exits(0);
}
