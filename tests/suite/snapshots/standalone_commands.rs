//! The commands that need no server: `--help`, `--check`, `policy` and `answerer try`.

use super::transcript::Transcript;
use crate::support::{Setup, StandIn};

/// The list of commands depends on the feature.
#[cfg(feature = "mcp")]
#[test]
fn help() {
    fn walk(t: &mut Transcript, setup: &Setup, command: &str) {
        let help = t.run(setup, &format!("{command}--help")).stdout;
        let listed = help.lines().skip_while(|line| *line != "Commands:").skip(1);
        for name in listed.map_while(|line| line.split_whitespace().next()) {
            if name != "help" {
                walk(t, setup, &format!("{command}{name} "));
            }
        }
    }
    let (mut t, setup) = (Transcript::default(), Setup::on_sqlite());
    t.run(&setup, "--version");
    walk(&mut t, &setup, "");
    t.assert_snapshot("cli_help");
}

/// With a webhook, which a check never calls: a command adds a warning that only root gets.
#[test]
fn check() {
    let unconfigured = Setup::on_sqlite();
    let passing = unconfigured
        .clone()
        .env("SEMULA_ANSWERER_URL", "http://127.0.0.1:1/answer");
    let failing = passing
        .clone()
        .env("SEMULA_ANSWERER_TIMEOUT", "2h")
        .env("SEMULA_API_KEY", "short")
        .env("SEMULA_MODE", "sideways")
        .env("SEMULA_PROT", "1");
    let mut t = Transcript::default();
    for (heading, setup) in [("Passing", &passing), ("Failing", &failing)] {
        t.heading(heading);
        t.run(setup, "--check");
        t.run(setup, "--check --json");
    }
    t.run(&failing, "serve");
    t.heading("With no answerer");
    t.run(&unconfigured, "--check");
    t.assert_snapshot("cli_check");
}

#[test]
fn policy() {
    let (mut t, setup) = (Transcript::default(), Setup::on_sqlite());
    t.run(&setup, "policy explain env-reserved-prefix");
    t.run(&setup, "policy explain timeout-limit");
    t.run(&setup, "policy explain absent");
    t.run(&setup, "policy show");
    t.assert_snapshot("cli_policy");
}

#[test]
fn answerer_try() {
    let call = r#"{"tool_calls":[{"function":{"name":"get_weather","arguments":{"city":"P"}}}]}"#;
    let mut t = Transcript::default();
    for (script, flags) in [
        (r"printf 'Paris\033[2J'", ""),
        (&format!("echo '{call}'"), " --tools"),
        ("echo Sunny.", " --tools"),
        ("echo Sorry.; echo No login. >&2; exit 3", ""),
        ("echo Sorry.; echo No login. >&2; exit 3", " --show-stderr"),
    ] {
        t.heading(script);
        let stand_in = StandIn::new(script);
        t.run(
            &Setup::on_sqlite().answerer(&stand_in),
            &format!("answerer try{flags}"),
        );
    }
    t.heading("With no answerer");
    t.run(&Setup::on_sqlite(), "answerer try");
    t.assert_snapshot("cli_answerer_try");
}
