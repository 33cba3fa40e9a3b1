//! Compares the verdict of `--check` with what a start, a call and `answerer try` then do.
//!
//! A row of a table is `VERDICT | SCRIPT`. The script makes a set-up from one that works, as the
//! server's user: what it exports are the settings. The verdict is one of:
//!
//! - `works`: the check finds nothing, and a call is answered;
//! - a rule's id: the check reports it, and no call is answered;
//! - `unforeseen KIND`: the check finds nothing, and no call is answered.

use serde_json::json;

use crate::containment::arena::Arena;
use crate::support::run;

const KEY: &str = "a-key-for-the-operator";

/// `answerer WORD…` sets the command, `script FILE LINE…` writes a program, and `key FILE` a key.
const PRELUDE: &str = r#"umask 022; set -a; unset SEMULA_ANSWERER_READ
    answerer() { words=$(printf '"%s",' "$@"); SEMULA_ANSWERER_COMMAND="[${words%,}]"; }
    script() { mkdir -p "$(dirname "$1")"; (shift; printf '%s\n' "$@") > "$1"; chmod 755 "$1"; }
    key() { mkdir -p "$(dirname "$1")"; echo "$KEY" > "$1"; chmod 600 "$1"; }
    script bin/ok '#!/bin/sh' 'echo done'
    PATH=$PWD/bin:$PATH; answerer ok
"#;

/// The kinds that a start shows. `answerer try` shows the others.
const SHOWN_BY_A_START: [&str; 3] = ["port", "storage", "kernel"];

pub fn rows(table: &str) -> impl Iterator<Item = (&str, &str)> {
    let rows = table.lines().map(str::trim).filter(|row| !row.is_empty());
    rows.map(|row| row.split_once(" | ").unwrap())
        .map(|(verdict, script)| (verdict.trim(), script))
}

/// `given` are variables for the scripts. Every row is tried before any is reported.
pub fn assert_table(table: &str, given: &[(&str, &str)]) {
    let wrong: Vec<String> = rows(table)
        .filter_map(|(verdict, script)| {
            let seen = Seen::with(script, given);
            (!seen.fits(verdict)).then(|| format!("{verdict} | {script}\n  {seen:?}"))
        })
        .collect();
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[derive(Debug)]
struct Seen {
    findings: Vec<String>,
    has_error: bool,
    /// Whether a call was answered, or else the log of the start that failed.
    served: Result<bool, String>,
    is_try_answered: bool,
}

impl Seen {
    fn with(script: &str, given: &[(&str, &str)]) -> Self {
        let arena = set_up(script, given);
        let checked = arena.semula(&["--check", "--json"]);
        let report = checked.json();
        let rules = report["findings"].as_array().unwrap().iter();
        let seen = Self {
            findings: rules
                .map(|it| it["rule"].as_str().unwrap().into())
                .collect(),
            has_error: checked.code != Some(0),
            served: serve(&arena),
            is_try_answered: arena.semula(&["answerer", "try"]).code == Some(0),
        };
        // So that the arena can be removed.
        run(arena.command("/bin/chmod").args(["-Rf", "u+rwX", "."]));
        seen
    }

    fn fits(&self, verdict: &str) -> bool {
        let is_answered = self.served == Ok(true);
        // A server that starts has no error, and answers exactly when `answerer try` does.
        let is_consistent =
            self.served.is_err() || !self.has_error && is_answered == self.is_try_answered;
        is_consistent
            && match (verdict, verdict.strip_prefix("unforeseen ")) {
                ("works", _) => self.findings.is_empty() && is_answered,
                (_, Some(kind)) => {
                    self.findings.is_empty()
                        && !is_answered
                        && self.served.is_err() == SHOWN_BY_A_START.contains(&kind)
                }
                (rule, None) => self.findings.iter().any(|it| it == rule) && !is_answered,
            }
    }
}

fn set_up(script: &str, given: &[(&str, &str)]) -> Arena {
    let arena = Arena::new();
    let script = format!("{PRELUDE}{script}\n/usr/bin/env -0");
    let mut shell = arena.command("/bin/sh");
    shell.envs(given.iter().copied()).env("KEY", KEY);
    let exported = run(shell.args(["-ec", &script])).exits(0).stdout;
    let variables = exported.split('\0').filter_map(|it| it.split_once('='));
    variables.fold(
        arena.env("SEMULA_ANSWERER_READ", ""),
        |arena, (name, value)| arena.env(name, value),
    )
}

fn serve(arena: &Arena) -> Result<bool, String> {
    let server = arena
        .setup
        .try_start(arena.command("semula").arg("serve"))?;
    let key = Some(server.key.as_str()).filter(|key| !key.is_empty());
    let operator = server.anonymous().with_key(key.unwrap_or(KEY));
    operator.configure(json!({"answerer": true, "fail_fast": true}));
    Ok(operator.ask("hello").status == 200)
}
