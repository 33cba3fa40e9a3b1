//! What holds for any settings and any site policy.

use std::cell::Cell;

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{select, subsequence};
use proptest::test_runner::{Config, RngSeed, TestRunner};

use super::*;
use crate::policy::facts::{Fact, Kind};

fn runner(cases: u32) -> TestRunner {
    TestRunner::new(Config {
        cases,
        rng_seed: RngSeed::Fixed(14),
        failure_persistence: None,
        ..Config::default()
    })
}

/// Mostly settings that pass, mixed with some that break a rule.
fn settings() -> impl Strategy<Value = String> {
    let cases: Vec<_> = cases::all()
        .into_iter()
        .filter(|case| !case.failing.contains("!site") && case.failing.len() < 999)
        .collect();
    let passing = select(
        cases
            .iter()
            .map(|case| case.passing.clone())
            .collect::<Vec<_>>(),
    );
    let failing = select(
        cases
            .into_iter()
            .map(|case| case.failing)
            .collect::<Vec<_>>(),
    );
    let change = prop_oneof![6 => passing, 2 => failing, 1 => Just("!deny-warnings".to_owned())];
    vec(change, 0..3).prop_map(|changes| changes.join("; "))
}

/// One thing that a site file might say, whether it tightens, loosens or is nonsense.
fn site_file() -> impl Strategy<Value = String> {
    let ids: Vec<String> = Policy::built_in()
        .rules()
        .iter()
        .map(|rule| rule.id.clone())
        .collect();
    let limit = (
        select(vec![
            "timeout_seconds",
            "concurrency",
            "output_bytes",
            "upstream_bytes",
            "attempts",
            "memory_bytes",
            "file_bytes",
        ]),
        select(vec![
            0,
            1,
            2,
            3,
            100,
            256,
            257,
            3600,
            3601,
            1 << 20,
            1 << 21,
        ]),
    );
    let role = (
        select(action::NAMES),
        select(vec!["replay", "app", "record", "admin", "operator"]),
    );
    let severity = (select(ids.clone()), select(vec!["warning", "error"]));
    let inherit = subsequence(
        vec!["PATH", "HOME", "USER", "TMPDIR", "X", "SEMULA_SECRET"],
        0..4,
    );
    let rule = (
        select(Fact::ALL),
        any::<bool>(),
        prop_oneof![3 => Just("site".to_owned()), 1 => select(ids)],
    );
    prop_oneof![
        limit.prop_map(|(name, value)| format!("limits.{name} = {value}")),
        role.prop_map(|(action, role)| format!("roles.{action} = '{role}'")),
        severity.prop_map(|(id, severity)| format!("severity.{id} = '{severity}'")),
        inherit.prop_map(|names| format!("environment.inherit = {names:?}")),
        any::<bool>().prop_map(|required| format!("access.require_max_misses = {required}")),
        rule.prop_map(|((fact, name), choice, id)| {
            let require = match fact.kind() {
                Kind::Flag => format!("is = {choice}"),
                Kind::Number => format!("{} = 2", if choice { "at_least" } else { "at_most" }),
                Kind::Text => format!(
                    "{} = ['command']",
                    if choice { "one_of" } else { "none_of" }
                ),
            };
            site_rule(name, &require).replace("'site'", &format!("'{id}'"))
        }),
    ]
}

fn assert_no_wider(strict: &Approved, built_in: &Approved) {
    assert_eq!(strict.answerer().is_some(), built_in.answerer().is_some());
    if let (Some(a), Some(b)) = (strict.answerer(), built_in.answerer()) {
        assert!(a.timeout() <= b.timeout() && a.concurrency() <= b.concurrency());
        assert!(a.output_cap() <= b.output_cap() && a.attempts() <= b.attempts());
        assert_eq!(a.tripwire().len(), b.tripwire().len());
        if let (Target::Command(a), Target::Command(b)) = (a.target(), b.target()) {
            let most = |limit: Option<u64>| limit.unwrap_or(u64::MAX);
            assert!(most(a.memory_bytes) <= most(b.memory_bytes));
            assert!(most(a.file_bytes) <= most(b.file_bytes));
            assert!(
                a.env
                    .iter()
                    .all(|(name, _)| b.env.iter().any(|(other, _)| other == name))
            );
        }
    }
    assert_eq!(strict.upstream().is_some(), built_in.upstream().is_some());
    if let (Some(a), Some(b)) = (strict.upstream(), built_in.upstream()) {
        assert!(a.timeout() <= b.timeout() && a.concurrency() <= b.concurrency());
        assert!(a.reply_cap() <= b.reply_cap() && a.attempts() <= b.attempts());
        assert_eq!(a.tripwire().len(), b.tripwire().len());
    }
    assert!(strict.access().requires_max_misses() >= built_in.access().requires_max_misses());
    for action in action::NAMES {
        for role in [Role::Replay, Role::Record, Role::Admin] {
            let who = Standing {
                role,
                is_bound: false,
                is_worker: false,
            };
            assert!(
                strict.access().decide(action, who).is_err()
                    || built_in.access().decide(action, who).is_ok()
            );
        }
    }
}

#[test]
fn what_a_site_accepts_the_built_in_policy_accepts_with_limits_no_wider() {
    let (machine, accepted) = (Machine::new(), Cell::new(0));
    let check = |(settings, sites): (String, Vec<String>)| {
        let (env, options) = machine.setup(&settings);
        let sites: Vec<&[u8]> = sites.iter().map(String::as_bytes).collect();
        if let Some(strict) = evaluate_with(&env, &options, &sites).approved {
            let built_in = evaluate_with(&env, &options, &[])
                .approved
                .expect("only the site's policy accepts this");
            assert_no_wider(&strict, &built_in);
            accepted.set(accepted.get() + 1);
        }
        Ok(())
    };
    runner(256)
        .run(&(settings(), vec(site_file(), 1..3)), check)
        .unwrap();
    assert!(accepted.get() > 64, "only {} were accepted", accepted.get());
}

/// `§` is the secret: where one belongs, and where one is put by mistake.
const WITH_A_SECRET: [&str; 28] = [
    "U_URL=https://u:§@api.example/§?§",
    "U_URL=http://§/§/embeddings; U_KEY=§",
    "U_URL=§; U_KEY_FILE=/§; U_TIMEOUT=x§",
    "A_CONFINE=x§; A_MEMORY=x§",
    "A_CONFINE=offline; A_READ=/x§",
    r#"A_COMMAND=["ok","§"]"#,
    r#"A_COMMAND=["ok","--key=§",7]"#,
    r#"A_COMMAND=["ok","§"#,
    r#"A_COMMAND=["/§/ok"]"#,
    "A_COMMAND=ok §",
    "A_COMMAND=; A_URL=https://u:§@hook.example/§?§",
    "A_COMMAND=; A_URL=http://§/; A_BEARER=§",
    "A_URL=§",
    "A_BEARER_FILE=/§",
    "A_ENV=X_KEY; X_KEY=§",
    "A_ENV=X_KEY=§",
    "A_ENV=X_BASE_URL,§x§; X_BASE_URL=http://localhost:8080/§",
    "A_TOKEN=§; S_UPSTREAM_KEY=§",
    "A_TIMEOUT=x§; A_HOME=x§; S_PORT=x§; S_HOST=x§",
    "S_API_KEY=§",
    "S_DATABASE_URL=postgres://u:§@h/d",
    "S_DATABASE_URL=postgres://h/d?x§=§&sslkey=x§; PGPASSWORD=§; PGSSLMODE=x§; PGSSLROOTCERT=x§",
    "S_DATA_DIR=postgres://u:§@h/d",
    "S_POLICY=/x§",
    "!env-file SEMULA_API_KEY=§",
    "!env-file X='§\n§",
    "!site SEMULA_API_KEY=§",
    "!site x§ = '§'",
];

#[test]
fn diagnostics_do_not_depend_on_the_bytes_of_a_secret() {
    let (machine, compared) = (Machine::new(), Cell::new(0));
    let secret = || prop_oneof![3 => "[a-zA-Z0-9]{16,40}", 1 => "[ -$&-:<-~é“]{1,30}"];
    let check = |(template, a, b): (Vec<&str>, String, String)| {
        let [a, b] = [a, b].map(|secret| {
            machine
                .evaluate(&template.join("; ").replace('§', &secret))
                .report
        });
        let outcomes = |report: &Report| {
            report
                .findings()
                .iter()
                .chain(report.notes())
                .map(|it| (it.rule.clone(), it.place.position, it.place.line))
                .collect::<Vec<_>>()
        };
        if outcomes(&a) == outcomes(&b) {
            prop_assert_eq!(a.text(true), b.text(true));
            prop_assert_eq!(a.json(), b.json());
            compared.set(compared.get() + 1);
        }
        Ok(())
    };
    runner(200)
        .run(
            &(vec(select(&WITH_A_SECRET[..]), 1..4), secret(), secret()),
            check,
        )
        .unwrap();
    assert!(
        compared.get() > 100,
        "only {} pairs had the same outcomes",
        compared.get()
    );
}
