//! The text of the policy's report.

use crate::cli::report::{ReportText, paragraph};
use crate::policy::tests::{Machine, site_rule};

#[test]
fn the_text_form() {
    let machine = Machine::new();
    let report = machine
        .evaluate("A_TIMEOUT=2h; S_PROT=1; !env-file \nSEMULA_ANSWERER_ENV=X; !deny-warnings")
        .report;
    let expected = format!(
        "error[timeout-limit] SEMULA_ANSWERER_TIMEOUT
  why: The timeout is above the policy's limit, in seconds. A stuck run holds its slot for that
       long.
  fix: Lower it.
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
    assert!(
        text.contains("\nSettings\n  SEMULA_HOST                      127.0.0.1\n"),
        "{text}"
    );
    assert!(text.ends_with(&format!(
        "\nPolicy {}\n\nrefused: 1 error, 2 warnings (warnings are denied), 1 note\n",
        report.digest()
    )));
    assert!(!text.contains('\x1b'));

    let coloured = report.text(true);
    for part in [
        "\x1b[1;31merror[",
        "\x1b[1;33mwarning[",
        "\x1b[2m  SEMULA_HOST ",
        "\n  SEMULA_ANSWERER_TIMEOUT ",
    ] {
        assert!(coloured.contains(part), "{part:?}");
    }
}

#[test]
fn a_warning_is_counted_and_the_verdict_stays_ok() {
    let machine = Machine::new();
    assert!(
        machine
            .evaluate("A_ENV=X")
            .report
            .text(false)
            .ends_with("\nok: 0 errors, 1 warning, 1 note\n")
    );
}

#[test]
fn text_is_wrapped_at_100_columns_and_an_example_is_not() {
    let (word, example) = ("w".repeat(91), " x".repeat(60));
    assert_eq!(
        paragraph("fix:", &format!("{word} a b\n{example}")),
        format!("  fix: {word} a\n       b\n       {example}\n")
    );
    assert_eq!(
        paragraph("fix:", &format!("{word} ab")),
        format!("  fix: {word}\n       ab\n")
    );
}

#[test]
fn nothing_printed_can_drive_a_terminal() {
    let site = site_rule("process.root", "is = true").replace("'w'", r#""\u001b""#);
    let text = Machine::new()
        .evaluate(&format!("S_MODELS=\x1bm; A_\x1b=1; !site {site}"))
        .report
        .text(false);
    assert_eq!(
        (text.contains('\x1b'), text.matches(r"\u{1b}").count()),
        (false, 3)
    );
}

#[test]
fn an_example_in_a_fix_keeps_a_line_of_its_own() {
    let text = paragraph("fix:", "Write:\n  [\"a\",  \"b\"]\nThen check.");
    assert_eq!(
        text,
        "  fix: Write:\n         [\"a\",  \"b\"]\n       Then check.\n"
    );
}

#[test]
fn each_site_file_is_listed_under_the_policys_digest() {
    let machine = Machine::new();
    let text = machine.evaluate("S_POLICY=own.toml").report.text(false);
    let mut lines = text.lines().skip_while(|it| !it.starts_with("Policy "));
    let (digest, path) = lines.nth(1).unwrap().trim().split_once(' ').unwrap();
    assert!(digest.starts_with("sha256:"), "{text}");
    assert_eq!(path, machine.path("own.toml").to_str().unwrap());
}
