//! The upstream: what its approval holds, and that rules bind it apart from the answerer.

use secrecy::ExposeSecret;

use super::*;
use crate::secret::Secret;

const BESIDE: &str = "U_URL=https://api.example/v1";

fn exposed(secrets: &[Secret]) -> Vec<&str> {
    secrets.iter().map(ExposeSecret::expose_secret).collect()
}

fn upstream(machine: &Machine, changes: &str) -> Upstream {
    let approved = machine.approve(&format!("{UPSTREAM}; {changes}"));
    approved.upstream().unwrap().clone()
}

/// Set apart from the other settings, in which `%` is a directory.
fn at(machine: &Machine, url: &str) -> Upstream {
    let (mut env, options) = machine.setup(UPSTREAM);
    env.set("SEMULA_UPSTREAM_URL", url);
    evaluate(&env, &options).approved.unwrap().upstream.unwrap()
}

/// The setting that each finding names, without `SEMULA_`.
fn blamed(machine: &Machine, changes: &str) -> Vec<String> {
    let report = machine.evaluate(changes).report;
    let name = |finding: &Finding| finding.place.setting.clone().unwrap_or_default();
    let names = report.findings().iter().map(name);
    names.map(|name| name.replace("SEMULA_", "")).collect()
}

fn site(when: &str, fact: &str, require: &str) -> String {
    format!("!site {}when = {{ {when} }}", site_rule(fact, require))
}

#[test]
fn the_defaults_come_down_to_a_sites_limits() {
    let machine = Machine::new();
    let bounds = |changes| {
        let it = upstream(&machine, changes);
        let (timeout, margin) = (it.timeout().as_secs(), it.claim_margin().as_secs());
        (timeout, it.concurrency(), it.attempts(), margin)
    };
    assert_eq!(bounds(""), (120, 8, 2, 30));
    assert_eq!(bounds("U_TIMEOUT=5m; U_CONCURRENCY=20"), (300, 20, 2, 30));
    let lowered = "!site limits = { timeout_seconds = 9, concurrency = 3, attempts = 1 }";
    assert_eq!(bounds(lowered), (9, 3, 1, 30));
}

#[test]
fn a_reply_may_be_64_mib_unless_a_site_has_capped_output() {
    let machine = Machine::new();
    for (sites, cap) in [
        ("", 64 << 20),
        ("!site limits.attempts = 1", 64 << 20),
        ("!site limits.output_bytes = 1000", 1000),
        ("!site limits.output_bytes = 1048576", 1 << 20),
        (
            "!site limits = { output_bytes = 9, upstream_bytes = 99 }",
            99,
        ),
        (
            "!site limits.upstream_bytes = 9; !site limits.output_bytes = 99",
            9,
        ),
    ] {
        assert_eq!(upstream(&machine, sites).reply_cap(), cap, "{sites}");
    }
    let undone = "!site limits.output_bytes = 9; !site limits.upstream_bytes = 10";
    assert_eq!(machine.broken(undone), ["policy-loosens"]);
}

#[test]
fn an_endpoint_goes_below_the_base_and_before_its_query() {
    let machine = Machine::new();
    for (base, joined) in [
        ("http://127.0.0.1:8081/v1", "http://127.0.0.1:8081/v1/{}"),
        ("http://127.0.0.1:8081/v1/", "http://127.0.0.1:8081/v1/{}"),
        ("https://a.example", "https://a.example/{}"),
        (
            "https://a.example//b.example",
            "https://a.example//b.example/{}",
        ),
        (
            "https://a.example/a%2Fb/?api-version=1&to=/",
            "https://a.example/a%2Fb/{}?api-version=1&to=/",
        ),
    ] {
        let it = at(&machine, base);
        assert_eq!(
            [it.chat_url(), it.embeddings_url()].map(ExposeSecret::expose_secret),
            ["chat/completions", "embeddings"].map(|name| joined.replace("{}", name))
        );
    }
}

#[test]
fn a_hosted_server_has_no_upstream() {
    let hosted = format!("{UPSTREAM}; S_HOSTED=1; S_API_KEY_FILE=key; !deny-warnings; !check");
    assert!(Machine::new().approve(&hosted).upstream().is_none());
}

#[test]
fn without_a_url_the_other_names_and_their_near_misses_are_harmless() {
    let machine = Machine::new();
    let quiet = format!("{WEBHOOK}; !deny-warnings");
    for changes in [
        "U_KEY=two words; U_TIMEOUT=never; U_CONCURRENCY=0",
        "U_KEY=¿; U_KEY_FILE=absent",
        "U_KEY= ; U_URL= ",
    ] {
        let verdict = machine.evaluate(&format!("{quiet}; {changes}"));
        assert_eq!(verdict.report.notes(), [], "{changes}");
        assert!(verdict.approved.unwrap().upstream().is_none());
    }
    for (name, meant) in [("URI", "URL"), ("KEYS", "KEY"), ("KEY_FIL", "KEY_FILE")] {
        let report = machine.evaluate(&format!("{quiet}; U_{name}=x")).report;
        assert!(report.ok());
        let suggestion = report.notes()[0].place.suggestion.clone();
        assert_eq!(suggestion, Some(format!("SEMULA_UPSTREAM_{meant}")));
    }
}

#[test]
fn one_sources_bearer_does_not_satisfy_a_rule_for_the_other() {
    let machine = Machine::new();
    let is_webhook = "'answerer.kind' = { one_of = ['webhook'] }";
    let rule = site(is_webhook, "webhook.bearer", "present = true");
    let blamed = |changes: &str| blamed(&machine, &format!("{BESIDE}; {changes}; {rule}"));
    assert_eq!(blamed(&format!("{WEBHOOK}; A_BEARER=b")), ["UPSTREAM_KEY"]);
    assert_eq!(blamed(&format!("{WEBHOOK}; U_KEY=k")), [""]);
    assert_eq!(blamed(&format!("{WEBHOOK}; A_BEARER=b; U_KEY=k")), NONE);
    assert_eq!(blamed("U_KEY=k"), NONE);
    assert_eq!(blamed(""), ["UPSTREAM_KEY"]);
}

#[test]
fn one_source_does_not_switch_a_rule_on_or_off_for_the_other() {
    let machine = Machine::new();
    let unless = "'webhook.host' = { present = false }";
    let unless_confined = "'answerer.confinement' = { present = false }";
    let is_command = "'answerer.kind' = { one_of = ['command'] }";
    for (when, expected) in [
        (unless, "ANSWERER_TIMEOUT"),
        (is_command, "ANSWERER_TIMEOUT"),
        (unless_confined, "UPSTREAM_TIMEOUT"),
        ("'webhook.loopback' = { is = false }", "UPSTREAM_TIMEOUT"),
    ] {
        let rule = site(when, "answerer.timeout_seconds", "at_most = 60");
        assert_eq!(blamed(&machine, &format!("{BESIDE}; {rule}")), [expected]);
    }
}

#[test]
fn a_rule_that_forbids_a_webhook_forbids_the_upstream() {
    let machine = Machine::new();
    for (fact, require) in [
        ("answerer.kind", "one_of = ['command']"),
        ("answerer.kind", "contains_one_of = [['command']]"),
        ("answerer.confinement", "present = true"),
        ("command.paths", "present = true"),
        ("webhook.host", "present = false"),
    ] {
        let rule = site("", fact, require);
        let confined = format!("A_CONFINE=offline; {rule}");
        assert_eq!(machine.broken(&confined), NONE);
        assert_eq!(machine.broken(&format!("{WEBHOOK}; {rule}")), ["site"]);
        for changes in [
            format!("{UPSTREAM}; {rule}"),
            format!("{BESIDE}; {confined}"),
        ] {
            assert_eq!(blamed(&machine, &changes), ["UPSTREAM_URL"], "{changes}");
        }
    }
    let none = site("", "answerer.targets", "at_most = 0");
    assert_eq!(
        blamed(&machine, &format!("{UPSTREAM}; {none}")),
        ["UPSTREAM_URL"]
    );
}

#[test]
fn what_both_sources_share_is_reported_once() {
    let rule = site("", "server.api_key", "present = true");
    let changes = format!("{BESIDE}; S_PORT=x; {rule}");
    assert_eq!(blamed(&Machine::new(), &changes), ["PORT", ""]);
}

#[test]
fn the_tripwire_has_credentials_and_nothing_that_an_honest_answer_holds() {
    let machine = Machine::new();
    let watched = |changes: &str| exposed(upstream(&machine, changes).tripwire()).join(" ");
    for key in [
        "ollama",
        "EMPTY",
        "none",
        "sk-no-key-required",
        "NOT_NEEDED",
    ] {
        assert_eq!(watched(&format!("U_KEY={key}")), "", "{key}");
    }
    assert_eq!(watched("U_KEY=sk-12345"), "sk-12345");
    for (url, expected) in [
        ("http://127.0.0.1:11434/v1", ""),
        ("https://a.example/compatible-mode/v1beta1/", ""),
        (
            "https://a.example/openai/deployments/gpt-4o-mini?api-version=2024-10-21",
            "",
        ),
        ("https://a.example/v1/0a1b2c3d/", "/v1/0a1b2c3d"),
        (
            "https://a.example/serving-endpoints",
            "a.example/serving-endpoints",
        ),
        ("https://a-token-alone@a.example/v1", "a-token-alone"),
        (
            "https://somebody:pass%2Fw+rd@a.example/v1",
            "pass%2Fw+rd pass/w+rd",
        ),
        (
            "https://a.example/v1?api_key=abcdefgh&model=gpt-4o-mini",
            "abcdefgh model=gpt-4o-mini",
        ),
    ] {
        assert_eq!(exposed(at(&machine, url).tripwire()).join(" "), expected);
    }
}

#[test]
fn each_sources_tripwire_has_the_others_credentials() {
    let machine = Machine::new();
    let both = |changes: &str| {
        let approved = machine.approve(&format!("{BESIDE}; {changes}"));
        let (answerer, upstream) = (approved.answerer().unwrap(), approved.upstream().unwrap());
        [answerer.tripwire(), upstream.tripwire()].map(|it| exposed(it).join(" "))
    };
    assert_eq!(
        both("S_API_KEY_FILE=key; A_ENV=X_KEY; X_KEY=of-the-command; U_KEY=of-the-upstream"),
        ["0123456789abcdef of-the-command of-the-upstream"; 2]
    );
    assert_eq!(
        both(&format!("{WEBHOOK}; A_BEARER=b; U_KEY=ollama")),
        ["b https://hook.example/answer", ""]
    );
}
