//! In-process tests of the policy. They look at real files in a temporary directory, and start
//! nothing.

mod access;
mod adapter;
mod cases;
mod confinement;
mod database;
mod env_files;
mod files;
mod foresight;
mod notes;
#[cfg(feature = "server")]
mod properties;
mod report;
mod rules;
mod site;
mod upstream;
mod values;

use std::ffi::OsString;
use std::fs::{self, Permissions};
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

use tempfile::TempDir;

use super::*;
// The property that no diagnostic depends on a secret covers the text that people see, too.
#[cfg(feature = "server")]
use crate::cli::ReportText;

/// A directory of programs and files, which is also the starting directory.
pub struct Machine(TempDir);

impl Machine {
    pub fn new() -> Self {
        let machine = Machine(TempDir::new().unwrap());
        for directory in ["", "bin", "run", "old", "open", "odd", "odd/lock"] {
            fs::create_dir_all(machine.path(directory)).unwrap();
            machine.chmod(directory, 0o755);
        }
        for program in [
            "ok",
            "claude",
            "codex",
            "llm",
            "ollama",
            "gemini",
            "semula",
            "python3",
            "with space",
        ] {
            machine.write(&format!("bin/{program}"), "#!/bin/sh\n", 0o755);
        }
        machine.write("bin/binary", "\x7fELF\0", 0o755);
        machine.write("bin/bwrap", "\x7fELF\0--disable-userns\0", 0o755);
        machine.write("bin/joined", "#!/usr/bin/env python3 -u\n", 0o755);
        machine.write("bin/for-windows", "MZ\0", 0o755);
        machine.write("bin/archive", "PK\0", 0o755);
        machine.write("old/bwrap", "\x7fELF\0--unshare-all\0", 0o755);
        machine.write("old/semula.db", "notes", 0o600);
        machine.write("open/operator.key", "0123456789abcdef", 0o644);
        machine.write("bin/shared", "#!/bin/sh\n", 0o757);
        machine.write("bin/headless", "echo hi\n", 0o755);
        machine.write("bin/orphan", "#!/nonexistent/python\n", 0o755);
        machine.write("answer.py", "", 0o644);
        machine.write("empty", "\n", 0o644);
        machine.write("key", "0123456789abcdef\n", 0o600);
        machine.write("shared-key", "0123456789abcdef\n", 0o662);
        machine.write("shared.toml", "#", 0o666);
        machine.write("own.toml", "#", 0o644);
        fs::create_dir(machine.path("everyones")).unwrap();
        machine.chmod("everyones", 0o777);
        fs::create_dir_all(machine.path("proc/self")).unwrap();
        machine.write("proc/self/status", "CapEff:\t0\n", 0o644);
        machine.write("binary", b"ab\n\xff", 0o644);
        fs::File::create(machine.path("huge"))
            .unwrap()
            .set_len((1 << 20) + 1)
            .unwrap();
        machine
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0
            .path()
            .canonicalize()
            .unwrap()
            .join(name)
            .components()
            .collect()
    }

    fn write(&self, name: &str, content: impl AsRef<[u8]>, mode: u32) -> PathBuf {
        fs::write(self.path(name), content).unwrap();
        self.chmod(name, mode);
        self.path(name)
    }

    fn chmod(&self, name: &str, mode: u32) {
        fs::set_permissions(self.path(name), Permissions::from_mode(mode)).unwrap();
    }

    /// Settings with no finding, changed by `changes`: items separated by `; `, each `NAME=value`
    /// or a directive. `A_` is short for `SEMULA_ANSWERER_`, `U_` for `SEMULA_UPSTREAM_`, `S_` for
    /// `SEMULA_`, `%` for this directory and `¿` for a byte that is not UTF-8.
    fn setup(&self, changes: &str) -> (Environment, Options) {
        let base = r#"PATH=%/bin; HOME=/home/tester; USER=tester; TMPDIR=%; A_COMMAND=["ok"]"#;
        let changes = format!("{base}; {changes}").replace('%', self.path("").to_str().unwrap());
        let (mut variables, mut directives) = (Vec::new(), Vec::new());
        for item in changes.split("; ").filter(|item| !item.is_empty()) {
            match item.strip_prefix('!') {
                Some(directive) => {
                    directives.push(directive.split_once(' ').unwrap_or((directive, "")))
                }
                None => variables.push(variable(item)),
            }
        }
        let (mut env, mut options) = (
            Environment::new(variables, self.path("")),
            Options::default(),
        );
        // Not root, and yet no stranger to the files above.
        (env.user, env.has_postgres, env.policy_dir) =
            (env.user.max(1), true, self.path("policy.d"));
        env.proc_dir = self.path("proc");
        let _ = fs::remove_dir_all(self.path("proc/sys"));
        for directive in directives {
            match directive {
                ("env-file", text) => env.load_env_file(&self.write("env", text, 0o600)),
                ("shared-env-file", _) => env.load_env_file(&self.path("shared.toml")),
                ("site", text) => {
                    let name = format!("site{}.toml", options.policy_files.len());
                    options.policy_files.push(self.write(&name, text, 0o644));
                }
                ("root", _) => env.user = 0,
                ("check", _) => (options.require_answerer, options.is_check) = (true, true),
                ("recordings", path) => options.recordings = Some(path.into()),
                ("own", path) => env.own_program = Some(self.path(path)),
                ("many", _) => (0..512)
                    .for_each(|it| fs::create_dir_all(self.path(&format!("many/{it}"))).unwrap()),
                ("kernel", setting) => {
                    let (name, value) = setting.split_once('=').unwrap();
                    let name = format!("proc/sys/{name}");
                    fs::create_dir_all(self.path(&name).parent().unwrap()).unwrap();
                    self.write(&name, format!("{value}\n"), 0o644);
                }
                ("deny-warnings", _) => options.deny_warnings = true,
                ("no-postgres", _) => env.has_postgres = false,
                ("no-roots", _) => env.has_tls_roots = || false,
                other => panic!("no such directive: {other:?}"),
            }
        }
        (env, options)
    }

    pub fn evaluate(&self, changes: &str) -> Verdict {
        let (env, options) = self.setup(changes);
        evaluate(&env, &options)
    }

    fn broken(&self, changes: &str) -> Vec<String> {
        rule_ids(&self.evaluate(changes).report)
    }

    #[track_caller]
    fn approve(&self, changes: &str) -> Approved {
        let verdict = self.evaluate(changes);
        verdict
            .approved
            .unwrap_or_else(|| panic!("{changes}\n{:#?}", verdict.report.findings()))
    }
}

fn variable(item: &str) -> (String, OsString) {
    let (name, value) = item.split_once('=').unwrap();
    let name = match name.split_once('_') {
        Some(("A", rest)) => format!("SEMULA_ANSWERER_{rest}"),
        Some(("U", rest)) => format!("SEMULA_UPSTREAM_{rest}"),
        Some(("S", rest)) => format!("SEMULA_{rest}"),
        _ => name.to_owned(),
    };
    (
        name,
        OsString::from_vec(
            value
                .split('¿')
                .map(str::as_bytes)
                .collect::<Vec<_>>()
                .join(&0xff),
        ),
    )
}

fn rule_ids(report: &Report) -> Vec<String> {
    report
        .findings()
        .iter()
        .map(|finding| finding.rule.clone())
        .collect()
}

/// A site rule with the id `site`.
pub fn site_rule(fact: &str, require: &str) -> String {
    format!(
        "[[rule]]\nid = 'site'\nseverity = 'error'\nfact = '{fact}'\nrequire = {{ {require} }}\nwhy = 'w'\nfix = 'f'\n"
    )
}

const NONE: [&str; 0] = [];
const WEBHOOK: &str = "A_COMMAND=; A_URL=https://hook.example/answer";
const UPSTREAM: &str = "A_COMMAND=; U_URL=https://api.example/v1";
