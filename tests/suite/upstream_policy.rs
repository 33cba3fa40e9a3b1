//! The upstream under `--check`, and under the example site policy of release 0.1.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;

use serde_json::{Value, json};

use crate::support::{Provider, Setup, Webhook};

const RELEASED: &str = include_str!("../fixtures/site-0.1.toml");
const APPROVED_URL: &str = "https://answerer.example.com/v1";

fn under(policy: &str) -> Setup {
    let setup = Setup::on_sqlite().env("SEMULA_POLICY", "site.toml");
    let certificate = rcgen::generate_simple_self_signed(["roots.example".to_owned()]);
    fs::set_permissions(setup.dir(), Permissions::from_mode(0o755)).unwrap();
    write(&setup, "roots.pem", &certificate.unwrap().cert.pem());
    write(&setup, "site.toml", policy);
    setup.env("SSL_CERT_FILE", "roots.pem")
}

fn write(setup: &Setup, name: &str, text: &str) {
    fs::write(setup.dir().join(name), text).unwrap();
    fs::set_permissions(setup.dir().join(name), Permissions::from_mode(0o600)).unwrap();
}

/// The released policy's tables without its rules, which allow no server on loopback.
fn released_tables() -> &'static str {
    RELEASED.split("[[rule]]").next().unwrap()
}

fn report(setup: &Setup) -> Value {
    setup.run(&["--check", "--json"]).json()
}

/// Each finding as `rule setting`.
fn findings(setup: &Setup) -> Vec<String> {
    let report = report(setup);
    let line = |it: &Value| format!("{} {}", it["rule"], it["setting"]).replace('"', "");
    let findings = report["findings"].as_array().unwrap();
    findings.iter().map(line).collect()
}

#[test]
fn the_check_takes_an_upstream_as_an_answerer_and_shows_no_secret() {
    let provider = Webhook::replying(200, "unused");
    let setup = Setup::on_sqlite()
        .env("SEMULA_UPSTREAM_URL_FILE", "url")
        .env("SEMULA_UPSTREAM_KEY", "CANARY-key");
    write(&setup, "url", &format!("{}/CANARY/v1\n", provider.url));
    let ran = setup.run(&["--check", "--deny-warnings"]).exits(0);
    assert!(!format!("{ran:?}").contains("CANARY"), "{ran:?}");
    let shown = &report(&setup)["settings"];
    assert_eq!(
        ["URL", "KEY", "TIMEOUT", "CONCURRENCY"].map(|it| &shown[format!("SEMULA_UPSTREAM_{it}")]),
        ["set", "set", "120", "8"]
    );
    assert!(provider.received().is_empty());

    let key_alone = Setup::on_sqlite().env("SEMULA_UPSTREAM_KEY_FILE", "absent");
    assert_eq!(
        findings(&key_alone),
        ["answerer-missing SEMULA_ANSWERER_COMMAND"]
    );
    key_alone
        .run(&["--check", "--allow-unconfigured", "--deny-warnings"])
        .exits(0);
}

#[test]
fn each_rule_and_limit_of_the_released_site_policy_binds_the_upstream_as_it_binds_a_webhook() {
    let is_root = rustix::process::geteuid().is_root();
    for (name, value, rule) in [
        ("URL", APPROVED_URL, None),
        ("URL", "http://answerer.example.com/v1", Some("site-https")),
        ("URL", "https://other.example.com/v1", Some("site-hosts")),
        ("TIMEOUT", "300", None),
        ("TIMEOUT", "301", Some("timeout-limit")),
        ("CONCURRENCY", "8", None),
        ("CONCURRENCY", "9", Some("concurrency-limit")),
    ] {
        for (source, other) in [("ANSWERER", "UPSTREAM"), ("UPSTREAM", "ANSWERER")] {
            let setting = format!("SEMULA_{source}_{name}");
            let alone = under(RELEASED)
                .env(&format!("SEMULA_{source}_URL"), APPROVED_URL)
                .env(&setting, value);
            let beside = alone
                .clone()
                .env(&format!("SEMULA_{other}_URL"), APPROVED_URL);
            let expected = rule.map(|rule| format!("{rule} {setting}")).into_iter();
            let as_root = is_root.then(|| "site-no-root null".to_owned());
            let expected: Vec<_> = expected.chain(as_root).collect();
            for setup in [alone, beside] {
                assert_eq!(findings(&setup), expected);
                if !expected.is_empty() {
                    setup.run(&["serve"]).exits(78);
                }
            }
        }
    }
}

#[test]
fn an_approved_upstream_excuses_no_command_from_the_released_site_policy() {
    let command = under(RELEASED)
        .env("SEMULA_ANSWERER_COMMAND", r#"["/bin/echo"]"#)
        .env("SEMULA_ANSWERER_ENV", "USER");
    let alone = findings(&command);
    for rule in ["site-executables", "site-confinement", "site-variables"] {
        assert!(alone.iter().any(|it| it.starts_with(rule)), "{alone:?}");
    }
    let beside = command.env("SEMULA_UPSTREAM_URL", APPROVED_URL);
    assert_eq!(findings(&beside), alone);
}

#[test]
fn the_released_site_policy_caps_the_upstreams_reply() {
    let of_length = |length: usize| {
        let reply = |content: &str| {
            let message = json!({"role": "assistant", "content": content});
            json!({"choices": [{"message": message}]}).to_string()
        };
        Webhook::replying(200, &reply(&"x".repeat(length - reply("").len())))
    };
    for (policy, length, expected) in [
        (released_tables(), 262_144, "answered in"),
        (released_tables(), 262_145, "upstream_too_long"),
        ("# No limits.", 2 << 20, "answered in"),
    ] {
        let setup = under(policy).env("SEMULA_UPSTREAM_URL", &of_length(length).url);
        let ran = setup.run(&["answerer", "try"]);
        assert!(ran.stdout.contains(expected), "{length}: {ran:?}");
    }
}

#[test]
fn the_released_site_policy_keeps_the_switch_for_the_operator_and_under_a_ceiling() {
    let provider = Provider::working();
    let server = under(released_tables()).upstream(&provider).start();
    let bounded = json!({"record_through": true, "max_misses": 1});
    server
        .with_role("admin", None)
        .patch_settings("default", bounded.clone())
        .refused(403, "insufficient_scope");
    server
        .patch_settings("default", json!({"record_through": true}))
        .refused(422, "invalid_settings");
    server.configure(bounded);
    server.ask("one").expect(200);
    server.ask("two").refused(424, "semula_miss_ceiling");
    assert_eq!(provider.calls(), 1);
}

#[test]
fn a_warning_that_a_site_raised_for_webhooks_refuses_the_upstream() {
    let setup = under("severity.bearer-plain-http = 'error'")
        .env("SEMULA_UPSTREAM_URL", "http://api.example/v1")
        .env("SEMULA_UPSTREAM_KEY", "k");
    let refusal = setup.run(&["serve"]).exits(78).stderr;
    assert!(refusal.starts_with("error[bearer-plain-http] SEMULA_UPSTREAM_URL\n"));
    assert!(!refusal.contains("SEMULA_ANSWERER"), "{refusal}");
}
