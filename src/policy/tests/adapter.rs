//! The command line behind `semula adapter claude` is judged like one that the operator wrote.

use secrecy::ExposeSecret;

use super::cases::ADAPTER;
use super::*;

fn with_rule(settings: &str, fact: &str, require: &str) -> String {
    format!("{settings}; !site {}", site_rule(fact, require))
}

fn arguments(approved: &Approved) -> Vec<String> {
    let Target::Command(command) = approved.answerer().unwrap().target() else {
        panic!("not a command")
    };
    command
        .args
        .iter()
        .map(|argument| argument.expose_secret().to_owned())
        .collect()
}

#[test]
fn a_sites_rules_see_the_command_line_behind_the_adapter() {
    let machine = Machine::new();
    for (fact, require, broken) in [
        (
            "command.words",
            "contains_one_of = [['--tools', '']]",
            false,
        ),
        (
            "command.words",
            "contains_one_of = [['--max-budget-usd']]",
            true,
        ),
        ("command.argv", "none_of = ['--verbose']", true),
        ("command.argv", "none_of = ['--bare']", true),
        ("command.argv", "begins_with = ['%/bin/claude']", true),
        ("command.programs", "none_of = ['claude']", true),
        ("command.variables", "none_of = ['DISABLE_COMPACT']", true),
        ("command.paths", "one_of = ['%/bin/semula']", true),
        ("command.paths", "one_of = ['%/bin/claude']", true),
        ("command.paths", "inside = ['%/bin']", false),
    ] {
        let expected: &[&str] = if broken { &["site"] } else { &[] };
        assert_eq!(
            machine.broken(&with_rule(ADAPTER, fact, require)),
            expected,
            "{fact} {require}"
        );
    }
    let by_token = ADAPTER.replace("ANTHROPIC_API_KEY", "CLAUDE_CODE_OAUTH_TOKEN");
    assert_eq!(
        machine.broken(&with_rule(
            &by_token,
            "command.argv",
            "none_of = ['--bare']"
        )),
        NONE
    );
}

#[test]
fn claude_is_bare_only_if_the_api_key_is_passed_to_it() {
    let kept_back = with_rule(
        &format!("{ADAPTER}; A_ENV=CLAUDE_CODE_MAX_RETRIES"),
        "command.argv",
        "none_of = ['--bare']",
    );
    assert_eq!(Machine::new().broken(&kept_back), ["claude-shared-login"]);
}

#[test]
fn the_model_may_be_left_out_and_a_wrong_option_is_pointed_at() {
    let machine = Machine::new();
    assert_eq!(
        machine.broken(&ADAPTER.replace(r#","--model","M""#, "")),
        NONE
    );
    let report = machine
        .evaluate(&ADAPTER.replace("--model", "--tools"))
        .report;
    assert_eq!(
        (rule_ids(&report), report.findings()[0].place.position),
        (vec!["adapter-arguments".into()], Some(4))
    );
}

#[test]
fn the_running_program_is_semula_under_any_name() {
    let own = std::env::current_exe().unwrap();
    assert!(Environment::from_process().is_own_program(own.to_str().unwrap()));
    assert!(!Environment::from_process().is_own_program("/bin/sh"));
}

#[test]
fn built_in_rules_judge_the_file_and_the_login_of_claude() {
    let machine = Machine::new();
    assert_eq!(
        machine.broken(&format!("{ADAPTER}; A_ENV=")),
        ["claude-shared-login"]
    );
    machine.chmod("bin/claude", 0o757);
    let report = machine.evaluate(ADAPTER).report;
    assert_eq!(
        (rule_ids(&report), report.findings()[0].place.position),
        (vec!["command-writable".into()], Some(3))
    );
}

#[test]
fn the_adapter_is_told_to_run_the_file_that_was_judged() {
    let machine = Machine::new();
    let judged = machine.path("bin/claude").display().to_string();
    assert_eq!(
        arguments(&machine.approve(ADAPTER)),
        ["adapter", "claude", "--model", "M", "--program", &judged]
    );
}

#[test]
fn behind_a_wrapper_the_arguments_are_judged_and_the_files_are_the_wrappers() {
    let machine = Machine::new();
    fs::remove_file(machine.path("bin/claude")).unwrap();
    let wrapped = ADAPTER.replace(r#""semula""#, r#""ok","--","/inside/semula""#);
    assert_eq!(machine.broken(&wrapped), NONE);
    assert_eq!(arguments(&machine.approve(&wrapped)).last().unwrap(), "M");
    assert_eq!(
        machine.broken(&with_rule(
            &wrapped,
            "command.argv",
            "none_of = ['--verbose']"
        )),
        ["site"]
    );
}

#[test]
fn another_programs_adapter_is_not_taken_for_ours() {
    let (machine, settings) = (Machine::new(), ADAPTER.replace("semula", "ok"));
    assert!(machine.broken(&settings).contains(&"claude-tools".into()));
    assert_eq!(
        arguments(&machine.approve(&settings)),
        ["adapter", "claude", "--model", "M"]
    );
}
