//! What the report holds, and its JSON form.

use serde_json::json;

use super::*;

#[test]
fn all_findings_come_at_once_with_errors_first() {
    let broken = Machine::new().broken(
        "S_PROT=1; S_PORT=x; S_HOST=x; A_COMMAND=a b; A_URL=x; A_TIMEOUT=0; A_ENV=HOME,SEMULA_PORT",
    );
    let expected = "answerer-both host-form port-form timeout-positive env-reserved-prefix command-shell-line webhook-url-form setting-near-miss";
    assert_eq!(broken.join(" "), expected);
}

#[test]
fn the_json_form() {
    let json = Machine::new()
        .evaluate("A_ENV=HOME,SEMULA_SECRET; S_SECRET=x")
        .report
        .json();
    let finding = json!({
        "rule": "env-reserved-prefix",
        "severity": "error",
        "setting": "SEMULA_ANSWERER_ENV",
        "position": 2,
        "message": "Names that start with SEMULA_ hold the server's own secrets, and never reach the answerer.",
        "fix": "Remove that name from SEMULA_ANSWERER_ENV.",
    });
    assert_eq!(
        (&json["ok"], &json["findings"]),
        (&json!(false), &json!([finding]))
    );
    assert_eq!(
        json["policy_digest"],
        Policy::built_in().digest().to_string()
    );
}

#[test]
fn a_sequence_is_faulted_where_it_stands_or_as_a_whole() {
    let machine = Machine::new();
    let position = |from, to| {
        machine
            .evaluate(&cases::CLAUDE.replace(from, to))
            .report
            .findings()[0]
            .place
            .position
    };
    assert_eq!(
        position(r#""-p""#, r#""-p","--output-format","json""#),
        Some(3)
    );
    assert_eq!(position("--safe-mode", "x"), None);
}

#[test]
fn a_setting_is_shown_only_as_far_as_it_is_known_to_be_no_secret() {
    let machine = Machine::new();
    let shown = |changes: &str, name: &str| {
        machine.evaluate(changes).report.json()["settings"][format!("SEMULA_{name}")].clone()
    };
    assert_eq!(
        shown(r#"A_COMMAND=["bin/ok","hidden"]"#, "ANSWERER_COMMAND"),
        "set (ok)"
    );
    assert_eq!(shown(r#"A_COMMAND=["hidden"]"#, "ANSWERER_COMMAND"), "set");
    assert_eq!(shown("S_API_KEY_FILE=key", "API_KEY"), "set");
    assert_eq!(
        shown("A_ENV=HOME,hidden", "ANSWERER_ENV"),
        "HOME, (not set)"
    );
    assert_eq!(
        [
            shown("S_PORT=hidden", "PORT"),
            shown("S_PORT=¿", "PORT"),
            shown("S_PORT=1", "PORT")
        ],
        ["invalid", "invalid", "1"]
    );
    assert_eq!(
        [
            shown("", "API_KEY"),
            shown("", "MODE"),
            shown("", "ANSWERER_ENV")
        ],
        ["unset"; 3]
    );
    assert_eq!(shown("A_TIMEOUT=2m", "ANSWERER_TIMEOUT"), "2m");
}

#[test]
fn warnings_refuse_only_when_denied() {
    let machine = Machine::new();
    assert!(machine.evaluate("A_ENV=X").approved.is_some());
    assert!(
        machine
            .evaluate("A_ENV=X; !deny-warnings")
            .approved
            .is_none()
    );
    assert!(machine.evaluate("!deny-warnings").approved.is_some());
}
