//! Site policies: how they load, and that they can only tighten.

use std::os::unix::fs::symlink;
use std::time::Duration;

use super::*;

pub const EXAMPLE: &str = include_str!("../../../policy/site.example.toml");

/// Each finding as `rule:line`.
fn problems(site: &str) -> Vec<String> {
    let report = Machine::new().evaluate(&format!("!site {site}")).report;
    report
        .findings()
        .iter()
        .map(|finding| format!("{}:{}", finding.rule, finding.place.line.unwrap()))
        .collect()
}

#[test]
fn every_way_to_loosen_is_refused_with_its_line() {
    let site = "[severity]\nenv-reserved-prefix = 'warning'\n[limits]\ntimeout_seconds = 3601\nconcurrency = 257\n\
                output_bytes = 1048577\nattempts = 3\n[environment]\ninherit = ['PATH', 'AWS_SECRET']\n\
                [roles]\ndisable_answerer = 'operator'\nenable_answerer = 'record'";
    assert_eq!(
        problems(site),
        [2, 4, 5, 6, 7, 8, 11, 12].map(|line| format!("policy-loosens:{line}"))
    );
}

#[test]
fn a_later_file_cannot_undo_an_earlier_one() {
    let machine = Machine::new();
    for (strict, loose) in [
        ("limits.concurrency = 4", "limits.concurrency = 5"),
        (
            "access.require_max_misses = true",
            "access.require_max_misses = false",
        ),
        (
            "severity.env-unset = 'error'",
            "severity.env-unset = 'warning'",
        ),
        ("roles.export = 'operator'", "roles.export = 'admin'"),
        (
            "environment.inherit = ['HOME', 'USER']",
            "environment.inherit = ['HOME', 'USER', 'PATH']",
        ),
    ] {
        assert_eq!(
            machine.broken(&format!("!site {strict}; !site {loose}")),
            ["policy-loosens"],
            "{loose}"
        );
        assert_eq!(
            machine.broken(&format!("!site {loose}; !site {strict}")),
            NONE,
            "{loose}"
        );
    }
    assert_eq!(
        machine.broken("!site roles.disable_answerer = 'admin'"),
        NONE
    );
}

#[test]
fn what_a_site_file_does_not_have_stops_the_load() {
    let rule = site_rule("process.root", "is = false");
    for (site, line) in [
        ("\n[defaults]\nSEMULA_HOST = '0.0.0.0'", 2),
        ("[tripwire]", 1),
        ("[access]\nnever_hosted = []", 2),
        ("[limits]\ntimeout = 1", 2),
        ("[roles]\nfly = 'admin'", 2),
        ("[roles]\nexport = 'root'", 2),
        ("[severity]\nno-such-rule = 'error'", 2),
        ("[severity]\nenv-unset = 'off'", 2),
        (&site_rule("process.colour", "is = true"), 4),
        (&site_rule("process.root", "equals = true"), 5),
        (&format!("{rule}unless = 1"), 8),
        (
            &format!("{rule}when = {{ 'no.such' = {{ is = true }} }}"),
            8,
        ),
    ] {
        assert_eq!(
            problems(site),
            [format!("policy-unknown-name:{line}")],
            "{site}"
        );
    }
}

#[test]
fn a_rule_that_could_not_work_stops_the_load() {
    let (rule, argv) = (site_rule("process.root", "is = false"), |require| {
        site_rule("command.argv", require)
    });
    for site in [
        "limits.attempts = 0".to_owned(),
        "limits.attempts = '1'".to_owned(),
        rule.replace("fix = 'f'", ""),
        rule.replace("'w'", "' '"),
        rule.replace("'site'", "'Site 1'"),
        rule.replace("'site'", "''"),
        format!("{rule}when = {{ 'server.hosted' = {{ one_of = ['true'] }} }}"),
        argv(""),
        argv("one_of = [], none_of = []"),
        argv("is = true"),
        argv("none_match = '('"),
        argv("inside = ['/usr', 'bin']"),
        argv("begins_with = []"),
        argv("contains_one_of = ['--flat', 'list']"),
        argv("contains_one_of = [['a'], []]"),
        argv("contains_none_of = [[]]"),
    ] {
        assert_eq!(
            Machine::new().broken(&format!("!site {site}")),
            ["policy-bad-value"],
            "{site}"
        );
    }
    assert_eq!(problems(&rule.replace("'site'", "'site-2'")), NONE);
}

#[test]
fn lowered_limits_reach_the_runner_and_bring_defaults_down() {
    let machine = Machine::new();
    let site = "!site limits = { timeout_seconds = 30, concurrency = 1, output_bytes = 100, attempts = 1 }";
    let approved = machine.approve(site);
    let answerer = approved.answerer().unwrap();
    assert_eq!(answerer.timeout(), Duration::from_secs(30));
    assert_eq!(
        (
            answerer.concurrency(),
            answerer.output_cap(),
            answerer.attempts()
        ),
        (1, 100, 1)
    );
    assert_eq!(
        machine.evaluate(site).report.json()["settings"]["SEMULA_ANSWERER_TIMEOUT"],
        "30"
    );

    let report = machine
        .evaluate(&format!("A_TIMEOUT=31; A_CONCURRENCY=2; {site}"))
        .report;
    assert_eq!(
        report
            .findings()
            .iter()
            .map(|finding| finding.limit)
            .collect::<Vec<_>>(),
        [Some(30), Some(1)]
    );
}

#[test]
fn a_symlink_and_its_target_must_both_be_allowed() {
    let machine = Machine::new();
    symlink("ok", machine.path("bin/inner")).unwrap();
    symlink("../run/ok", machine.path("bin/outward")).unwrap();
    symlink("../bin/ok", machine.path("run/inward")).unwrap();
    fs::create_dir(machine.path("binder")).unwrap();
    machine.chmod("binder", 0o755);
    machine.write("run/ok", "#!/bin/sh\n", 0o755);
    machine.write("binder/ok", "#!/bin/sh\n", 0o755);
    let site = site_rule("command.paths", "inside = ['/nowhere', '%/bin']");
    let broken =
        |program: &str| machine.broken(&format!("A_COMMAND=[\"{program}\"]; !site {site}"));
    assert_eq!((broken("ok"), broken("./bin/inner")), (vec![], vec![]));
    for program in [
        "outward",
        "run/inward",
        "bin/../run/inward",
        "run/ok",
        "binder/ok",
    ] {
        assert_eq!(broken(program), ["site"], "{program}");
    }
}

#[test]
fn a_wrapper_is_matched_by_its_absolute_path_and_first_arguments() {
    let (machine, site) = (
        Machine::new(),
        site_rule("command.argv", "begins_with = ['%/bin/ok', '--jail']"),
    );
    let broken = |items: &str| machine.broken(&format!("A_COMMAND=[{items}]; !site {site}"));
    assert_eq!(broken(r#""ok","--jail","x""#), NONE);
    for items in [
        r#""ok""#,
        r#""ok","x","--jail""#,
        r#""python3","%/bin/ok","--jail""#,
    ] {
        assert_eq!(broken(items), ["site"], "{items}");
    }
}

#[test]
fn the_example_enforces_what_it_says() {
    let machine = Machine::new();
    machine.write("example.toml", EXAMPLE, 0o644);
    let broken = |changes: &str| machine.broken(&format!("S_POLICY=example.toml; {changes}"));
    let allowed = "S_POLICY=example.toml; A_COMMAND=; A_URL=https://ANSWERER.example.com:8443/x";
    assert!(machine.approve(allowed).access().requires_max_misses());
    assert!(!machine.approve("").access().requires_max_misses());
    assert_eq!(
        broken("A_COMMAND=; A_URL=http://answerer.example.com@other.example/"),
        ["site-https", "site-hosts", "site-bearer"]
    );
    assert!(broken("!root").contains(&"site-no-root".to_owned()));
    if rustix::process::geteuid().is_root() {
        std::os::unix::fs::chown(machine.path("bin/ok"), Some(4242), None).unwrap();
    }
    let of_the_site = |changes: &str| {
        let mut found = broken(changes);
        found.retain(|rule| rule.starts_with("site-"));
        found.dedup();
        found.join(" ").replace("site-", "")
    };
    assert_eq!(
        of_the_site("A_ENV=HOME"),
        "confinement directories owned-by-root variables"
    );
    assert_eq!(
        of_the_site("A_CONFINE=offline"),
        "read directories owned-by-root"
    );
    assert_eq!(
        of_the_site(r#"A_COMMAND=["/bin/sh","-c","true"]"#),
        "confinement"
    );
    assert_eq!(
        of_the_site(r#"A_COMMAND=["/bin/sh","%/bin/ok"]"#),
        "confinement directories owned-by-root"
    );
    let escalated = machine.evaluate("A_ENV=X; !site severity.env-unset = 'error'");
    assert!(
        escalated.approved.is_none() && escalated.report.findings()[0].severity == Severity::Error
    );
}

#[test]
fn the_machines_directory_always_applies_and_each_file_counts_once() {
    let machine = Machine::new();
    fs::create_dir(machine.path("policy.d")).unwrap();
    machine.chmod("policy.d", 0o755);
    machine.write("policy.d/20-b.TOML", "limits.attempts = 1", 0o644);
    machine.write(
        "policy.d/10-a.toml",
        "limits.attempts = 2\n".to_owned() + &site_rule("process.root", "is = false"),
        0o644,
    );
    machine.write("policy.d/30-c.toml.bak", "not toml", 0o644);
    assert_eq!(
        machine
            .approve("S_POLICY=: policy.d/10-a.toml :own.toml")
            .answerer()
            .unwrap()
            .attempts(),
        1
    );

    machine.chmod("policy.d", 0o1777);
    assert_eq!(machine.broken(""), ["policy-writable"]);
    let named = machine.evaluate("").report.findings()[0].place.file.clone();
    assert_eq!(named, Some(machine.path("policy.d").display().to_string()));
    fs::remove_dir_all(machine.path("policy.d")).unwrap();
    symlink("absent", machine.path("policy.d")).unwrap();
    assert_eq!(machine.broken(""), ["file-unreadable"]);
    fs::remove_file(machine.path("policy.d")).unwrap();
    machine.write("policy.d", "", 0o644);
    assert_eq!(machine.broken(""), ["file-unreadable"]);
}

#[test]
fn a_file_that_cannot_be_used_is_an_error_and_is_named_only_if_it_exists() {
    let machine = Machine::new();
    machine.chmod("huge", 0o644);
    let report = machine
        .evaluate("S_POLICY=own.toml:absent:run:huge:binary")
        .report;
    let places = report.findings().iter().map(|it| {
        (
            it.rule.as_str(),
            it.place.position.unwrap(),
            it.place.file.is_some(),
        )
    });
    let expected = [
        ("file-unreadable", 2, false),
        ("file-unreadable", 3, true),
        ("file-too-large", 4, true),
        ("file-not-text", 5, true),
    ];
    assert_eq!(places.collect::<Vec<_>>(), expected);
}

#[test]
fn the_digest_follows_the_meaning_and_not_the_layout() {
    let machine = Machine::new();
    let digest = |sites: &[&str]| {
        let (env, options) = machine.setup("");
        let sites: Vec<&[u8]> = sites.iter().map(|site| site.as_bytes()).collect();
        evaluate_with(&env, &options, &sites)
            .approved
            .unwrap()
            .digest()
            .to_string()
    };
    let a = site_rule("process.root", "is = false");
    let b = a.replace("'site'", "'other'");
    assert_eq!(digest(&[]), digest(&["# nothing"]));
    assert_eq!(
        digest(&["limits.attempts = 1"]),
        digest(&["\u{feff}[limits]\r\nattempts=1 # one\r\n"])
    );
    assert_eq!(digest(&[&a, &b]), digest(&[&b, &a]));
    let pattern = |text| site_rule("command.argv", &format!("none_match = '{text}'"));
    let changes = [
        "#",
        &a,
        &pattern("x{9}"),
        &pattern("y{9}"),
        "limits.attempts = 1",
        "roles.call = 'admin'",
        "severity.env-unset = 'error'",
    ];
    let digests: std::collections::BTreeSet<String> =
        changes.iter().map(|site| digest(&[site])).collect();
    assert_eq!(digests.len(), changes.len());
    assert!(
        digests
            .iter()
            .all(|digest| digest.starts_with("sha256:") && digest.len() == 71)
    );
}
