//! `policy/site.example.toml`, as it is.

use serde_json::{Value, json};

use crate::containment::arena::Arena;

fn under_the_example(profile: &str, command: Value) -> Arena {
    let arena = Arena::new();
    arena.write(
        "site.toml",
        include_str!("../../policy/site.example.toml"),
        0o644,
    );
    arena
        .answerer(command)
        .env("PATH", "/usr/bin:/bin")
        .env("SEMULA_POLICY", "site.toml")
        .env("SEMULA_ANSWERER_READ", "")
        .env("SEMULA_ANSWERER_CONFINE", profile)
}

#[test]
fn a_confined_program_of_roots_records() {
    let arena = under_the_example(
        "offline",
        json!(["/usr/bin/python3", "-c", "print('done')"]),
    );
    let report = arena
        .semula(&["--check", "--deny-warnings", "--json"])
        .exits(0)
        .json();
    assert_eq!(report["notes"], json!([]));
    let server = arena.setup.start_with(arena.command("semula").arg("serve"));
    server.configure(json!({"answerer": true, "max_misses": 1}));
    assert_eq!(server.ask("hello").content(), "done");
}

#[test]
fn a_bubblewrap_by_hand_and_a_script_of_anyones_are_refused() {
    let by_hand = json!([
        "bwrap",
        "--unshare-all",
        "--share-net",
        "--dev-bind",
        "/",
        "/",
        "--",
        "echo"
    ]);
    let script = tempfile::NamedTempFile::new().unwrap();
    for (profile, command, rule) in [
        ("", by_hand, "site-confinement"),
        (
            "offline",
            json!(["/usr/bin/python3", script.path()]),
            "site-directories",
        ),
    ] {
        let said = under_the_example(profile, command)
            .semula(&["serve"])
            .exits(78)
            .stderr;
        assert!(said.contains(&format!("error[{rule}]")), "{said}");
    }
}
