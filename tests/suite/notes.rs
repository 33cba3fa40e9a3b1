//! Notes in `--check`, and the warning for an image that goes to a model as text.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;

use serde_json::{Value, json};

use crate::support::{Eval, Setup, chat};

/// The answerer is a script of this name.
fn answered_by(name: &str) -> Setup {
    let setup = Setup::on_sqlite();
    let program = setup.dir().join(name);
    // A link, since a file that was just written may still be open in another test's fork, and then
    // cannot be run.
    std::os::unix::fs::symlink("/bin/echo", &program).unwrap();
    fs::set_permissions(setup.dir(), Permissions::from_mode(0o755)).unwrap();
    setup.env(
        "SEMULA_ANSWERER_COMMAND",
        &json!([program, "--no-log"]).to_string(),
    )
}

fn rules(list: &Value) -> Vec<&str> {
    let rules = list
        .as_array()
        .unwrap()
        .iter()
        .map(|finding| finding["rule"].as_str().unwrap());
    rules.filter(|rule| *rule != "running-as-root").collect()
}

#[test]
fn notes_are_listed_apart_from_findings_and_only_by_the_check() {
    let setup = answered_by("llm");
    let report = setup.run(&["--check", "--json"]).exits(0).json();
    assert_eq!(
        (rules(&report["findings"]), rules(&report["notes"])),
        (
            vec![],
            vec!["unconfined", "images-as-text", "llm-cut-reply"]
        )
    );
    assert_eq!(report["notes"][0]["severity"], "note");

    let text = setup.run(&["--check"]).exits(0).stdout;
    assert!(
        text.contains("note[images-as-text] SEMULA_ANSWERER_COMMAND\n")
            && text.ends_with(", 3 notes\n"),
        "{text}"
    );
    assert!(
        !setup
            .run(&["answerer", "try"])
            .exits(0)
            .stderr
            .contains("note[")
    );
}

#[test]
fn explain_shows_both_rules_of_one_id() {
    let setup = answered_by("llm").env("SEMULA_POLICY", "site.toml");
    let rule = "[[rule]]\nid = 'codex-home'\nseverity = 'warning'\nfact = 'server.hosted'\nrequire = { is = false }\n\
                why = 'Ours.'\nfix = 'None.'";
    fs::write(setup.dir().join("site.toml"), rule).unwrap();
    fs::set_permissions(setup.dir().join("site.toml"), Permissions::from_mode(0o644)).unwrap();
    let text = setup
        .run(&["policy", "explain", "codex-home"])
        .exits(0)
        .stdout;
    assert!(
        text.starts_with("note[codex-home]") && text.contains("\n\nwarning[codex-home]"),
        "{text}"
    );
    assert_eq!(
        setup
            .run(&["policy", "explain", "codex-home", "--json"])
            .json()["why"],
        "Ours."
    );
}

#[test]
fn images_that_reach_a_model_as_text_are_warned_of_without_a_flood() {
    let warnings = |program: &str| {
        let eval = Eval::start(&answered_by(program), &[]);
        assert_eq!(
            eval.send("POST", "/v1/chat/completions", &chat("No image"))
                .status,
            200
        );
        for number in 0..12 {
            let mut request = chat("");
            let url = format!("data:image/png;base64,CANARY{number}");
            request["messages"][0]["content"] =
                json!([{"type": "image_url", "image_url": {"url": url}}]);
            assert_eq!(
                eval.send("POST", "/v1/chat/completions", &request).status,
                200
            );
        }
        let stderr = eval.finish().exits(0).stderr;
        assert!(!stderr.contains("CANARY"));
        stderr
            .lines()
            .filter(|line| line.contains("images-as-text"))
            .map(str::to_owned)
            .collect::<Vec<_>>()
    };
    let [first, tenth] = &warnings("llm")[..] else {
        panic!("not two warnings")
    };
    assert!(
        first.contains("pending=")
            && first.contains("such_calls=1 ")
            && tenth.contains("such_calls=10 ")
    );
    assert_eq!(warnings("own-script"), [""; 0]);
}
