//! What a child is given, and what it can see.

use std::fs;

use serde_json::json;

use super::arena::{Arena, IS_CONFINED, assert_outcome, described};
use crate::support::StandIn;

#[test]
fn each_call_gets_a_new_process_and_empty_private_directories() {
    let arena = Arena::new();
    let server = arena.start();
    let [first, second] =
        ["act:describe 1", "act:describe 2"].map(|prompt| described(&server, prompt));
    for run in [&first, &second] {
        assert_eq!([&run["work.state"], &run["tmp.state"]], ["700 with 0"; 2]);
        assert!(run["work"] != run["tmp"] && run["stderr"] == "/dev/null");
        assert_eq!(
            run["session"], run["parent"],
            "in a session of the run's own"
        );
        if IS_CONFINED {
            assert_eq!(
                [&run["run.state"], &run["home.state"]],
                ["700 with 3", "700 with 0"]
            );
        } else {
            assert_eq!(run["run.state"], "700 with 2");
            assert!(
                run["run"].starts_with(&arena.text("tmp")) && run["home"] == arena.text("home")
            );
            assert_eq!(run["group"], run["pid"], "in a group of its own");
        }
    }
    // In namespaces of their own, two runs have the same names for different things.
    for part in ["pid", "run", "work", "tmp"] {
        assert_eq!(first[part] == second[part], IS_CONFINED);
    }
    arena.assert_recovered(&server);
}

#[test]
fn a_fresh_home_is_empty_private_and_removed() {
    let arena = Arena::new().env("SEMULA_ANSWERER_HOME", "fresh");
    let server = arena.start();
    let run = described(&server, "act:describe");
    assert_eq!(
        (&run["home"], run["home.state"].as_str()),
        (&format!("{}/home", run["run"]), "700 with 0")
    );
    arena.assert_recovered(&server);
}

#[test]
fn the_environment_is_the_allowlist_and_the_named_variables() {
    let set = [
        "LANG",
        "LC_ALL",
        "NAMED",
        "UNNAMED",
        "AWS_SECRET_ACCESS_KEY",
        "SEMULA_SECRET",
        "SEMULA_UPSTREAM_KEY",
    ];
    let arena = set
        .iter()
        .fold(Arena::new(), |arena, name| arena.env(name, " a value = é"));
    let arena = arena
        .env("SEMULA_ANSWERER_ENV", "NAMED")
        .env("SEMULA_API_KEY", "an-operator-key-0123456789");
    let run = described(&arena.start(), "act:describe");
    let names: Vec<_> = run
        .keys()
        .filter_map(|key| key.strip_prefix("env."))
        .collect();
    let by_bubblewrap = if IS_CONFINED { "PWD " } else { "" };
    assert_eq!(
        names.join(" "),
        format!("HOME LANG LC_ALL NAMED PATH {by_bubblewrap}TMPDIR USER")
    );
    assert_eq!(run["env.NAMED"], " a value = é");
}

#[test]
fn the_supervisor_has_no_environment() {
    // A program that starts with this variable prints a table to stdout, which here would be the
    // answer.
    let arena = Arena::new().env("LD_SHOW_AUXV", "1");
    assert_outcome(&arena.start(), "act:answer", Ok("done"));
}

#[test]
fn argv_is_the_operators_and_a_prompt_reaches_only_stdin() {
    let arena = Arena::new();
    let script = r#"printf '<%s>' "$0" "$@"; grep -c 'touch'"#;
    let arena = arena.answerer(json!([
        "/bin/sh",
        "-c",
        script,
        "$HOME; *",
        "",
        "two words"
    ]));
    let planted = arena.text("notes/planted");
    let reply = arena.start().ask(&format!(
        "'; touch {planted}; $(touch {planted}) `touch {planted}`"
    ));
    assert_eq!(reply.content(), "<$HOME; *><><two words>1");
    assert!(!arena.path("notes/planted").exists());
}

/// Starts the server with an extra descriptor, blocked signals and ignored ones, SIGCHLD among
/// them.
fn answer_under_a_careless_parent(command: serde_json::Value) -> String {
    let arena = Arena::new().answerer(command);
    let arguments = [
        arena.text("notes"),
        "launch".into(),
        arena.text("semula"),
        "serve".into(),
    ];
    let mut server = arena.start_with(arena.command("hostile").args(arguments));
    let answer = server.ask("hello").content().to_owned();
    assert!(server.stop_with(rustix::process::Signal::TERM).success());
    answer
}

#[test]
fn a_child_has_only_three_descriptors() {
    // The fourth is the directory that `ls` is reading.
    assert_eq!(
        answer_under_a_careless_parent(json!(["ls", "-m", "/proc/self/fd"])),
        "0, 1, 2, 3"
    );
}

#[test]
fn a_child_has_default_signal_handling_and_an_empty_mask() {
    let status = answer_under_a_careless_parent(json!(["cat", "/proc/self/status"]));
    let set = |name| {
        u64::from_str_radix(
            status
                .lines()
                .find_map(|line| line.strip_prefix(name))
                .unwrap()
                .trim(),
            16,
        )
    };
    let reserved_by_the_c_library = 0b111 << 31;
    assert_eq!(
        (
            set("SigBlk:").unwrap(),
            set("SigIgn:").unwrap() & !reserved_by_the_c_library
        ),
        (0, 0)
    );
}

#[test]
fn a_child_cannot_read_the_server_or_its_supervisor_through_proc() {
    let arena = Arena::new();
    let mut opened = described(&arena.start(), "act:pry");
    if IS_CONFINED {
        // Its parent is bubblewrap, whose own parent is out of sight.
        opened.retain(|name, _| name.starts_with("server."));
        return assert_eq!(Vec::from_iter(opened.values()), ["Err(NotFound)"; 4]);
    }
    assert_eq!(opened.len(), 8);
    assert!(
        opened
            .values()
            .all(|result| result == "Err(PermissionDenied)"),
        "{opened:?}"
    );
}

#[test]
fn a_site_policy_lowers_the_output_cap() {
    let arena = Arena::new();
    fs::write(arena.path("site.toml"), "[limits]\noutput_bytes = 4\n").unwrap();
    let arena = arena.env("SEMULA_POLICY", "site.toml");
    let server = arena.start();
    assert_outcome(&server, "act:print=4", Ok("xxxx"));
    assert_outcome(&server, "act:print=5", Err(("output_too_long", None)));
}

#[test]
fn output_that_holds_a_secret_is_neither_stored_nor_rerun() {
    let stand_in = StandIn::new(
        r#"case $(cat "$INPUT") in
        *plain*) echo "it is $MODEL_KEY" ;;
        *escaped*) printf '{"content": "\\u0073%s"}' "${MODEL_KEY#s}" ;;
        *chunked*) printf '{"chunks": ["s", "%s"]}' "${MODEL_KEY#s}" ;;
        *operator*) cat "$DATA/operator.key" ;;
        *) echo "$REGION" ;;
        esac"#,
    );
    let setup = crate::support::Setup::new()
        .answerer(&stand_in)
        .env("SEMULA_ANSWERER_ENV", "MODEL_KEY,REGION,DATA");
    let data = setup.data_dir().display().to_string();
    let server = setup
        .env("MODEL_KEY", "swordfish")
        .env("REGION", "north-west")
        .env("DATA", &data)
        .start_answering();
    server.configure(json!({"fail_fast": true}));
    for prompt in ["plain", "escaped", "chunked", "operator"] {
        assert_outcome(&server, prompt, Err(("secret_in_output", None)));
    }
    assert_outcome(&server, "harmless", Ok("north-west"));
    assert_eq!(stand_in.runs(), 5);
}

#[test]
fn a_variable_that_a_run_prints_fails_it() {
    let arena = Arena::new()
        .env("SEMULA_ANSWERER_ENV", "MODEL_KEY")
        .env("MODEL_KEY", "swordfish");
    assert_outcome(
        &arena.start(),
        "act:describe",
        Err(("secret_in_output", None)),
    );
}

#[test]
fn stderr_of_a_made_up_call_is_capped_masked_and_escaped() {
    let script = r#"printf '\033[2J%s %s %s %s\n' "$MODEL_KEY" "$@" >&2; yes flood | head -c 2000000 >&2; echo hi"#;
    let command = json!([
        "/bin/sh",
        "-c",
        script,
        "sh",
        "--long-flag",
        "--token=12345678",
        "1234567"
    ]);
    let arena = Arena::new()
        .answerer(command)
        .env("SEMULA_ANSWERER_ENV", "MODEL_KEY")
        .env("MODEL_KEY", "swordfish");
    let shown = arena.semula(&["answerer", "try", "--show-stderr"]).exits(0);
    let shown = shown.stdout + &shown.stderr;
    assert!(
        shown.contains("\\u{1b}[2J[REDACTED] --long-flag --token=[REDACTED] 1234567"),
        "{shown}"
    );
    assert!((2700..2731).contains(&shown.matches("flood").count()));
    arena.wait_until_clean();
}

#[test]
fn a_secret_that_the_cap_on_stderr_cuts_in_two_is_masked() {
    let script = r#"printf '%16378s%s\n' 'key: ' "$MODEL_KEY" >&2; echo hi"#;
    let arena = Arena::new().answerer(json!(["/bin/sh", "-c", script]));
    let arena = arena
        .env("SEMULA_ANSWERER_ENV", "MODEL_KEY")
        .env("MODEL_KEY", "swordfish");
    let shown = arena.semula(&["answerer", "try", "--show-stderr"]).exits(0);
    assert!((shown.stdout + &shown.stderr).contains("key: [REDACTED]\n"));
}
