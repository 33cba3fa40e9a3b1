//! Notes never fail a check, and what the first release accepted means what it meant.

use super::cases::{ADAPTER, CLAUDE, CODEX, Case, GEMINI, LLM, OLLAMA};
use super::*;

fn noted(machine: &Machine, changes: &str) -> Vec<String> {
    machine
        .evaluate(changes)
        .report
        .notes()
        .iter()
        .map(|note| note.rule.clone())
        .collect()
}

/// For each note, settings that draw it and settings that do not.
pub fn cases() -> Vec<Case> {
    let codex = format!(
        "A_COMMAND={}; A_HOME=fresh",
        serde_json::json!(recipes().recipe["codex"].command.concat())
    );
    let off = CLAUDE.replace("ATTACHMENTS=1", "ATTACHMENTS=0");
    let payload = format!("{GEMINI}; A_OUTPUT=payload");
    let futile = format!("!site {}", site_rule("command.argv", "none_of = []"));
    let confined = |recipe: &str| format!("{recipe}; A_CONFINE=network");
    let cases = [
        ("unconfined", "", "A_CONFINE=offline"),
        (
            "upstream-hosted",
            "A_COMMAND=; S_HOSTED=1; S_API_KEY_FILE=key; U_URL=?",
            UPSTREAM,
        ),
        (
            "setting-of-a-project",
            "U_MAX_CALLS=5",
            "U_KEY=k; U_TIMEOUT=5",
        ),
        (
            "setting-empty",
            "U_URL=https://api.example/v1; U_KEY= ",
            "U_KEY= ",
        ),
        (
            "secret-file-readable",
            "U_KEY_FILE=open/operator.key",
            "U_KEY_FILE=key",
        ),
        ("unconfined", r#"A_COMMAND=["bwrap","ok"]"#, WEBHOOK),
        (
            "file-shared",
            "S_API_KEY_FILE=shared-key",
            "S_API_KEY_FILE=key",
        ),
        ("file-shared", "!shared-env-file", "!env-file X=1"),
        (
            "secret-file-readable",
            "S_API_KEY_FILE=open/operator.key",
            "S_API_KEY_FILE=key",
        ),
        ("data-dir-shared", "S_DATA_DIR=everyones", "S_DATA_DIR=run"),
        (
            "policy-futile-rule",
            &futile,
            &futile.replace("[]", "['x']"),
        ),
        (
            "setting-ignored",
            "S_POLICY_FILE=own.toml",
            "S_POLICY=own.toml",
        ),
        (
            "setting-of-a-project",
            "S_MAX_MISSES=5",
            "S_POLICY_FILE=own.toml",
        ),
        (
            "setting-empty",
            "S_API_KEY= ",
            "S_API_KEY_FILE=key; S_MODE=",
        ),
        (
            "command-foreign",
            r#"A_COMMAND=["for-windows"]; !own bin/binary"#,
            "",
        ),
        (
            "command-file-writable",
            r#"A_COMMAND=["ok","%/shared.toml"]"#,
            r#"A_COMMAND=["ok","%/own.toml"]"#,
        ),
        (
            "database-protection-lost",
            "S_DATABASE_URL=postgres://h/d?ssl_mode=verify-full",
            "S_DATABASE_URL=postgres://h/d?sslmode=verify-full",
        ),
        (
            "database-passed-over",
            "S_DATABASE_URL=postgres://h/d?connect_timeout=5",
            "S_DATABASE_URL=postgres://h/d?application_name=5",
        ),
        (
            "database-root-unused",
            "S_DATABASE_URL=postgres://h/d?sslrootcert=key",
            "S_DATABASE_URL=postgres://h/d?sslrootcert=key&sslmode=require",
        ),
        (
            "database-variable",
            "S_DATABASE_URL=postgres://h/d; PGPORT=1",
            "S_DATABASE_URL=postgres://h:2/d; PGPORT=1; PGPASSWORD=p",
        ),
        ("images-as-text", CLAUDE, ADAPTER),
        ("images-as-text", r#"A_COMMAND=["ok","60","llm","-n"]"#, ""),
        ("claude-last-part", CLAUDE, ADAPTER),
        ("claude-settings", CLAUDE, ADAPTER),
        ("claude-retries", CLAUDE, ADAPTER),
        (
            "claude-attachments-value",
            &off,
            &CLAUDE.replace("ATTACHMENTS=1", "ATTACHMENTS=True"),
        ),
        (
            "codex-tools",
            &codex.replace("apps=false", "apps=true"),
            &codex,
        ),
        ("codex-catalog", CODEX, &codex),
        ("codex-instructions", CODEX, &codex),
        ("codex-home", CODEX, &codex),
        ("codex-retries", CODEX, &codex),
        ("llm-cut-reply", LLM, OLLAMA),
        ("ollama-reads-paths", OLLAMA, &confined(OLLAMA)),
        ("gemini-steered", GEMINI, &confined(GEMINI)),
        ("gemini-broken-reply", GEMINI, &payload),
        (
            "gemini-alters-input",
            GEMINI,
            r#"A_COMMAND=["ok","/srv/gemini-start.sh","gemini"]"#,
        ),
    ];
    cases
        .map(|(rule, failing, passing)| Case {
            rule,
            failing: failing.into(),
            passing: passing.into(),
        })
        .into()
}

#[test]
fn each_note_is_drawn_by_its_case_and_fails_only_where_a_site_raises_it() {
    let machine = Machine::new();
    for Case {
        rule,
        failing,
        passing,
    } in cases()
    {
        assert!(noted(&machine, &failing).contains(&rule.into()), "{rule}");
        assert!(!noted(&machine, &passing).contains(&rule.into()), "{rule}");
        machine.approve(&format!("{failing}; !deny-warnings"));
        assert_eq!(
            machine.broken(&format!("{failing}; !site severity.{rule} = 'warning'")),
            [rule]
        );
        assert!(
            machine
                .evaluate(&format!("{failing}; !site severity.{rule} = 'error'"))
                .approved
                .is_none()
        );
    }
}

#[test]
fn a_site_can_add_a_note_and_cannot_lower_a_rule_to_one() {
    let machine = Machine::new();
    let note = format!(
        "!site {}",
        site_rule("answerer.kind", "one_of = ['webhook']").replace("'error'", "'note'")
    );
    assert_eq!(
        (noted(&machine, &note), machine.broken(&note)),
        (vec!["unconfined".to_owned(), "site".to_owned()], vec![])
    );
    assert_eq!(
        machine.broken("!site severity.claude-tools = 'note'"),
        ["policy-loosens"]
    );
}

#[test]
fn a_sites_rule_keeps_an_id_that_a_built_in_rule_took_later() {
    let machine = Machine::new();
    let own =
        site_rule("answerer.home", "one_of = ['fresh']").replace("'site'", "'claude-retries'");
    let own = format!("{CLAUDE}; !site {}", own.replace("'error'", "'warning'"));
    assert_eq!(machine.broken(&own), ["claude-retries"]);
    assert!(noted(&machine, &own).contains(&"claude-retries".into()));

    // Raising it raises the site's rule alone, as it did before there were two.
    let raised = format!("{own}; !site severity.claude-retries = 'error'");
    assert!(machine.evaluate(&raised).approved.is_none());
    machine.approve(&format!("{raised}; A_HOME=fresh; !deny-warnings"));

    let twice = format!("{own}; {own}");
    assert!(
        machine
            .broken(&twice)
            .contains(&"policy-repeated-rule".into())
    );
}

#[test]
fn the_reserved_ids_are_those_of_the_first_release() {
    let policy = Policy::built_in();
    let reserved: Vec<&Rule> = policy
        .rules()
        .iter()
        .filter(|rule| policy.is_taken(&rule.id))
        .collect();
    assert_eq!(reserved.len(), 108);
    assert!(reserved.iter().all(|rule| rule.severity != Severity::Note));
}

#[test]
fn text_output_does_not_get_round_a_sites_rule_against_plain_text() {
    let machine = Machine::new();
    let site = "!site rule = [{ id = 'no-plain', severity = 'error', fact = 'answerer.output', \
                require = { none_of = ['auto'] }, why = 'w', fix = 'f' }]";
    let is_allowed = |output: &str| {
        machine
            .evaluate(&format!("A_OUTPUT={output}; {site}"))
            .approved
            .is_some()
    };
    assert_eq!(
        ["auto", "text", "payload"].map(is_allowed),
        [false, false, true]
    );
}
