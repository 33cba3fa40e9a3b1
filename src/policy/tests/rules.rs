//! Every built-in rule takes effect, and the documentation lists exactly what exists.

use std::collections::BTreeSet;

use super::*;
use crate::policy::facts::Fact;

#[test]
fn every_rule_is_sound_and_has_a_case() {
    let policy = Policy::built_in();
    let ids: BTreeSet<&str> = policy.rules().iter().map(|rule| rule.id.as_str()).collect();
    assert_eq!(ids.len(), policy.rules().len(), "an id is used twice");
    assert!(policy.rules().iter().all(Rule::is_sound));
    assert_eq!(
        ids,
        cases::all()
            .iter()
            .chain(&notes::cases())
            .map(|case| case.rule)
            .collect()
    );
}

#[test]
fn each_rule_fails_its_failing_case_and_passes_its_passing_case() {
    let (machine, policy) = (Machine::new(), Policy::built_in());
    for case in cases::all() {
        let verdict = machine.evaluate(&case.failing);
        assert_eq!(rule_ids(&verdict.report), [case.rule], "{}", case.failing);
        let severity = policy
            .rules()
            .iter()
            .find(|rule| rule.id == case.rule)
            .unwrap()
            .severity;
        assert_eq!(
            verdict.approved.is_some(),
            severity == Severity::Warning,
            "{}",
            case.rule
        );

        let verdict = machine.evaluate(&case.passing);
        assert_eq!(rule_ids(&verdict.report), NONE, "{}", case.passing);
        assert!(verdict.approved.is_some(), "{}", case.passing);
    }
}

#[test]
fn removing_any_rule_lets_its_failing_case_through() {
    let machine = Machine::new();
    for case in cases::all() {
        let (env, options) = machine.setup(&case.failing);
        let (mut policy, facts) = crate::policy::site::load(&env, &options.policy_files);
        assert_eq!(
            rule_ids(&judge(&policy, facts.clone(), &env, &options).report),
            [case.rule]
        );
        policy.rules.retain(|rule| rule.id != case.rule);
        assert_eq!(
            rule_ids(&judge(&policy, facts, &env, &options).report),
            NONE,
            "{}",
            case.rule
        );
    }
}

#[test]
fn every_fact_is_asked_about_by_a_built_in_rule_or_the_site_example() {
    let rules = serde_json::to_string(Policy::built_in().rules()).unwrap() + site::EXAMPLE;
    // The example asks about all of the command's files, of which these two are a part.
    let narrower = [Fact::CommandPaths, Fact::CommandOwnedByRoot];
    for (_, name) in Fact::ALL.iter().filter(|it| !narrower.contains(&it.0)) {
        assert!(rules.contains(&format!("\"{name}\"")), "{name}");
    }
}

#[test]
fn plain_claude_passes_and_is_told_that_its_tools_and_history_are_on() {
    let verdict =
        Machine::new().evaluate(r#"A_COMMAND=["claude","-p","Answer as the model would."]"#);
    assert!(verdict.approved.is_some());
    let expected = [
        "tools",
        "mcp",
        "customisations",
        "history",
        "attachments",
        "shared-login",
    ];
    assert_eq!(
        rule_ids(&verdict.report),
        expected.map(|name| format!("claude-{name}"))
    );
}

#[test]
fn a_program_is_recognised_behind_a_wrapper_and_not_as_an_options_value() {
    let machine = Machine::new();
    let warned = |items: &str| {
        machine
            .broken(&format!("A_COMMAND=[{items}]"))
            .contains(&"llm-history".to_owned())
    };
    assert!(
        warned(r#""ok","60","llm""#)
            && warned(r#""ok","-x","--","llm""#)
            && warned(r#""ok","/inside/llm""#)
    );
    assert!(!warned(r#""ok","--provider","llm""#) && !warned(r#""bin/ok","llm"]; PATH=[/"#));
}

fn page(name: &str) -> PathBuf {
    PathBuf::from(env!("CARGO_MANIFEST_DIR"))
        .join("docs")
        .join(name)
}

#[test]
fn the_rule_list_in_the_docs_is_the_built_in_policy() {
    let cell = |text: &str| {
        let (prose, example) = text
            .split_once("\n  ")
            .map_or((text, String::new()), |(a, b)| (a, format!(" `{b}`")));
        prose
            .chars()
            .map(|c| {
                if "*$~_".contains(c) {
                    format!("\\{c}")
                } else {
                    c.into()
                }
            })
            .collect::<String>()
            + &example
    };
    let row = |rule: &Rule| {
        format!(
            "| `{}` | {} | {} | {} |\n",
            rule.id,
            rule.severity.as_str(),
            cell(&rule.why),
            cell(&rule.fix)
        )
    };
    let written = fs::read_to_string(page("rules.md")).unwrap();
    let divider = "|---|---|---|---|\n";
    let expected = written.split(divider).next().unwrap().to_owned()
        + divider
        + &Policy::built_in()
            .rules()
            .iter()
            .map(row)
            .collect::<String>();
    if written != expected {
        let fresh = tempfile::Builder::new()
            .suffix(".md")
            .disable_cleanup(true)
            .tempfile()
            .unwrap();
        fs::write(fresh.path(), expected).unwrap();
        panic!(
            "the page is out of date: cp {} docs/rules.md",
            fresh.path().display()
        );
    }
}

#[test]
fn the_docs_name_every_fact_action_and_setting() {
    let language = fs::read_to_string(page("policy.md")).unwrap();
    for name in Fact::ALL.iter().map(|(_, name)| name).chain(action::NAMES) {
        assert!(
            language.contains(&format!("`{name}`")),
            "docs/policy.md lacks {name}"
        );
    }
    let configuration = fs::read_to_string(page("configuration.md")).unwrap();
    for name in names::known_names()
        .iter()
        .filter(|name| !name.ends_with("_FILE"))
    {
        assert!(
            configuration.contains(&format!("| `{name}`")),
            "docs/configuration.md lacks {name}"
        );
    }
}
