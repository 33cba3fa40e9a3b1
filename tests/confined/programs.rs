//! Real interpreters and installations under a profile, with no `SEMULA_ANSWERER_READ`.

use serde_json::json;

use crate::containment::arena::{Arena, assert_outcome, path_with_bubblewrap};
use crate::support::run;

/// Sets up by a shell script, then has each command answer. `%` is the arena.
fn assert_answer(set_up: &str, commands: &[&str]) {
    let mut arena = Arena::new().env("SEMULA_ANSWERER_READ", "");
    let top = arena.text("notes");
    let script = format!("umask 022; cd notes\n{set_up}").replace('%', &top);
    run(arena.command("/bin/sh").args(["-ec", &script])).exits(0);
    arena = arena.env("PATH", &format!("{top}/bin:{}", path_with_bubblewrap()));
    for line in commands {
        let words = line.split(' ').map(|word| word.replace('%', &top));
        arena = arena.answerer(json!(Vec::from_iter(words)));
        arena.semula(&["--check", "--deny-warnings"]).exits(0);
        assert_outcome(&arena.start(), line, Ok("done"));
    }
}

#[test]
fn a_virtualenv_brings_its_packages() {
    for options in ["", "--copies"] {
        let set_up = format!(
            r#"python3 -m venv --without-pip {options} venv
            echo 'word = "done"' > $(echo venv/lib/python3*/site-packages)/installed.py
            echo '#!%/venv/bin/python\nimport installed, json, ssl; print(installed.word)' > app.py
            chmod +x app.py; cp app.py venv/bin/tool; mkdir bin; ln -s ../venv/bin/tool bin"#
        );
        assert_answer(&set_up, &["%/venv/bin/python %/app.py", "%/app.py", "tool"]);
    }
}

#[test]
fn a_node_installation_brings_its_modules() {
    let arena = Arena::new();
    // The developer's own, which may be in a directory that the arena's user cannot enter.
    let copy = r#"cp "$(node -p process.execPath)" "$0""#;
    run(std::process::Command::new("sh").args(["-ec", copy, &arena.text("node")])).exits(0);
    let set_up = format!(
        r#"modules=nvm/lib/node_modules; mkdir -p nvm/bin $modules/cli $modules/word app/node_modules
        cp {} nvm/bin; ln -s nvm/bin bin
        echo 'module.exports = "done"' > $modules/word/index.js; cp -r $modules/word app/node_modules
        echo '#!/usr/bin/env node\nconsole.log(require("word"))' > $modules/cli/cli.js
        chmod +x $modules/cli/cli.js; ln -s ../lib/node_modules/cli/cli.js nvm/bin/cli
        echo '{{"type": "module"}}' > app/package.json
        echo 'import word from "word"; console.log(word)' > app/main.js"#,
        arena.text("node")
    );
    assert_answer(&set_up, &["cli", "node %/app/main.js", "timeout 60 cli"]);
}

#[test]
fn a_script_brings_its_interpreter_and_the_files_in_its_arguments() {
    let set_up = r#"mkdir bin; cp /bin/sh bin/own-shell; echo done > word
        echo '#!/bin/sh\necho done' > plain
        echo '#!/usr/bin/env own-shell\ncat "${1#*=}"' > through-env
        echo '#!/usr/bin/env -S python3 -I\nprint("done")' > with-options
        chmod +x plain through-env with-options"#;
    let commands = [
        "%/plain",
        "%/through-env %/word",
        "%/through-env --file=%/word",
        "%/with-options",
    ];
    assert_answer(set_up, &commands);
}

#[test]
fn init_writes_a_profile_that_works_and_shows_the_side_files() {
    let arena = Arena::new();
    let path = format!("{}:{}", arena.text("bin"), path_with_bubblewrap());
    let script = "mkdir -m 755 bin; ln -s ../semula bin; ln -s /bin/echo bin/codex
        unset SEMULA_ANSWERER_COMMAND SEMULA_ANSWERER_CONFINE SEMULA_ANSWERER_READ
        umask 022; export OPENAI_API_KEY=made-up-key
        semula answerer init codex > semula.env
        semula --check --deny-warnings --env-file semula.env >&2
        semula answerer try --env-file semula.env >&2
        semula answerer probe --json --env-file semula.env";
    let ran = run(arena
        .command("/bin/sh")
        .env("PATH", path)
        .args(["-ec", script]));
    assert_eq!(ran.exits(0).json()["confinement"], "network");
}
