use serde_json::json;

use super::*;

#[test]
fn all_findings_come_at_once_with_errors_first() {
    let broken = Machine::new()
        .broken("S_PROT=1; S_PORT=x; S_HOST=x; A_COMMAND=a b; A_URL=x; A_TIMEOUT=0; A_ENV=HOME,SEMULA_PORT");
    let expected = "answerer-both host-form port-form timeout-positive env-reserved-prefix command-shell-line webhook-url-form setting-near-miss";
    assert_eq!(broken.join(" "), expected);
}

#[test]
fn the_json_form() {
    let json = Machine::new().evaluate("A_ENV=HOME,SEMULA_SECRET; S_SECRET=x").report.json();
    let finding = json!({
        "rule": "env-reserved-prefix", "severity": "error", "setting": "SEMULA_ANSWERER_ENV", "position": 2,
        "message": "Names that start with SEMULA_ hold the server's own secrets, and never reach the answerer.",
        "fix": "Remove that name from SEMULA_ANSWERER_ENV.",
    });
    assert_eq!((&json["ok"], &json["findings"]), (&json!(false), &json!([finding])));
    assert_eq!(json["policy_digest"], Policy::built_in().digest().to_string());
}

#[test]
fn a_sequence_is_faulted_where_it_stands_or_as_a_whole() {
    let machine = Machine::new();
    let position = |from, to| machine.evaluate(&cases::CLAUDE.replace(from, to)).report.findings()[0].place.position;
    assert_eq!(position(r#""-p""#, r#""-p","--output-format","json""#), Some(3));
    assert_eq!(position("--safe-mode", "x"), None);
}

#[test]
fn a_setting_is_shown_only_as_far_as_it_is_known_to_be_no_secret() {
    let machine = Machine::new();
    let shown = |changes: &str, name: &str| {
        machine.evaluate(changes).report.json()["settings"][format!("SEMULA_{name}")].clone()
    };
    assert_eq!(shown(r#"A_COMMAND=["bin/ok","hidden"]"#, "ANSWERER_COMMAND"), "set (ok)");
    assert_eq!(shown(r#"A_COMMAND=["hidden"]"#, "ANSWERER_COMMAND"), "set");
    assert_eq!(shown("S_API_KEY_FILE=key", "API_KEY"), "set");
    assert_eq!(shown("A_ENV=HOME,hidden", "ANSWERER_ENV"), "HOME, (not set)");
    assert_eq!(
        [shown("S_PORT=hidden", "PORT"), shown("S_PORT=¿", "PORT"), shown("S_PORT=1", "PORT")],
        ["invalid", "invalid", "1"]
    );
    assert_eq!([shown("", "API_KEY"), shown("", "MODE"), shown("", "ANSWERER_ENV")], ["unset"; 3]);
    assert_eq!(shown("A_TIMEOUT=2m", "ANSWERER_TIMEOUT"), "2m");
}

#[test]
fn the_text_form() {
    let machine = Machine::new();
    let report = machine.evaluate("A_TIMEOUT=2h; S_PROT=1; !env-file \nSEMULA_ANSWERER_ENV=X; !deny-warnings").report;
    let expected = format!(
        "error[timeout-limit] SEMULA_ANSWERER_TIMEOUT
  why: The timeout is above the policy's limit, in seconds. A stuck run holds its slot for that
       long.
  fix: Lower SEMULA_ANSWERER_TIMEOUT.
       The limit is 3600.

warning[setting-near-miss] SEMULA_PROT
  why: This name is ignored, and is very close to that of a setting.
  fix: Correct the name, or unset it.
       Did you mean SEMULA_PORT?

warning[env-unset] SEMULA_ANSWERER_ENV, item 1, {}, line 2
",
        machine.path("env").display()
    );
    let text = report.text(false);
    assert!(text.starts_with(&expected), "{text}");
    assert!(text.contains("\nSettings\n  SEMULA_HOST                      127.0.0.1\n"), "{text}");
    assert!(
        text.ends_with(&format!(
            "\nPolicy {}\n\nrefused: 1 error, 2 warnings (warnings are denied)\n",
            report.digest()
        ))
    );
    assert!(!text.contains('\x1b'));

    let coloured = report.text(true);
    for part in ["\x1b[1;31merror[", "\x1b[1;33mwarning[", "\x1b[2m  SEMULA_HOST ", "\n  SEMULA_ANSWERER_TIMEOUT "] {
        assert!(coloured.contains(part), "{part:?}");
    }
}

#[test]
fn warnings_refuse_only_when_denied() {
    let machine = Machine::new();
    assert!(machine.evaluate("A_ENV=X").report.text(false).ends_with("\nok: 0 errors, 1 warning\n"));
    assert!(machine.evaluate("A_ENV=X; !deny-warnings").approved.is_none());
    assert!(machine.evaluate("!deny-warnings").approved.is_some());
}

#[test]
fn text_is_wrapped_at_100_columns_and_an_example_is_not() {
    let (word, example) = ("w".repeat(91), " x".repeat(60));
    assert_eq!(
        paragraph("fix:", &format!("{word} a b\n{example}")),
        format!("  fix: {word} a\n       b\n       {example}\n")
    );
    assert_eq!(paragraph("fix:", &format!("{word} ab")), format!("  fix: {word}\n       ab\n"));
}

#[test]
fn nothing_printed_can_drive_a_terminal() {
    let site = site_rule("process.root", "is = true").replace("'w'", r#""\u001b""#);
    let text = Machine::new().evaluate(&format!("S_MODELS=\x1bm; A_\x1b=1; !site {site}")).report.text(false);
    assert_eq!((text.contains('\x1b'), text.matches(r"\u{1b}").count()), (false, 3));
}

#[test]
fn an_example_in_a_fix_keeps_a_line_of_its_own() {
    let text = crate::policy::report::paragraph("fix:", "Write:\n  [\"a\",  \"b\"]\nThen check.");
    assert_eq!(text, "  fix: Write:\n         [\"a\",  \"b\"]\n       Then check.\n");
}
