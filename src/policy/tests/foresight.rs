//! What the check sees ahead of a start: the command's files, the data directory, names that set
//! nothing, and site rules that do nothing.

use super::*;

fn noted(machine: &Machine, changes: &str, rule: &str) -> Vec<Place> {
    let report = machine.evaluate(changes).report;
    let all = report.findings().iter().chain(report.notes());
    all.filter(|it| it.rule == rule)
        .map(|it| it.place.clone())
        .collect()
}

fn as_command(line: &str) -> String {
    format!(
        "A_COMMAND={}",
        serde_json::json!(line.split(' ').collect::<Vec<_>>())
    )
}

#[test]
fn a_sites_rule_on_files_sees_scripts_and_interpreters() {
    let machine = Machine::new();
    machine.write(
        "bin/script",
        format!("#!{}\n", machine.path("own.toml").display()),
        0o755,
    );
    machine.chmod("own.toml", 0o755);
    let site = site_rule("command.files", "inside = ['%/bin', '/bin', '/usr/bin']");
    for (line, positions) in [
        ("python3 -I %/answer.py", &[3][..]),
        ("python3 %/put-there-later.py", &[2]),
        ("python3 %/run", &[2]),
        ("ok --config=%/key %/absent %/run %/bin/llm", &[2]),
        ("ok ./answer.py x=%/key", &[]),
        ("script", &[1]),
        ("ok /dev/..%/key /proc/self/root%/key", &[2, 3]),
        ("python3 -X utf8 %/run %/absent", &[4]),
        ("python3 %/bin/llm %/run", &[]),
        ("python3 /dev/stdin", &[]),
    ] {
        let places = noted(
            &machine,
            &format!("{}; !site {site}", as_command(line)),
            "site",
        );
        let found: Vec<usize> = places.iter().flat_map(|place| place.position).collect();
        assert_eq!(found, positions, "{line}");
    }
}

#[test]
fn only_a_known_interpreters_script_counts_as_missing() {
    let machine = Machine::new();
    machine.write("bin/node", "\x7fELF\0", 0o755);
    machine.write("main.js", "", 0o644);
    fs::create_dir(machine.path("bin/sub")).unwrap();
    for plain in ["bin/plain", "bin/sub/ok"] {
        machine.write(plain, "", 0o644);
    }
    let is_missing =
        |line| !noted(&machine, &as_command(line), "command-script-missing").is_empty();
    for line in [
        "python3 /absent",
        "python3 -IS -u /absent x",
        "/bin/sh -eu /absent",
        "python3 answer",
        "node %/absent",
        "/bin/sh sub/ok",
    ] {
        assert!(is_missing(line), "{line}");
    }
    for line in [
        "ok /absent",
        "ok python3 /absent",
        "python3",
        "python3 -c /absent",
        "python3 -X /absent",
        "python3 %/answer.py /absent",
        "python3 key",
        "python3 absent.py",
        "/bin/sh +x /absent",
        "/bin/sh plain",
        "python3 %/answer.py/in/a/zip",
        "node %/main",
    ] {
        assert!(!is_missing(line), "{line}");
    }
}

#[test]
fn a_binary_is_compared_with_this_one() {
    let machine = Machine::new();
    let elf = |machine: &str, rest: &str| format!("\x7fELF{}{machine}\0{rest}\0", "\0".repeat(14));
    machine.write("bin/own", elf(">", ""), 0o755);
    let kind = |content: &str, own: &str| {
        machine.write("bin/tried", content, 0o755);
        let changes = format!(r#"A_COMMAND=["tried"]; !own {own}"#);
        let is = |rule: &&str| !noted(&machine, &changes, rule).is_empty();
        ["command-foreign", "command-unloadable"]
            .into_iter()
            .find(is)
    };
    let present = machine.write("ld-here.so", "", 0o755);
    for (content, expected) in [
        (elf(">", "/absent/libc.so\0ld-relative"), None),
        (elf(">", present.to_str().unwrap()), None),
        (elf(">", "/absent/ld-musl.so.1"), Some("command-unloadable")),
        (elf("?", ""), Some("command-foreign")),
        ("MZ\0".into(), Some("command-foreign")),
        ("PK\0".into(), Some("command-unloadable")),
    ] {
        assert_eq!(kind(&content, "bin/own"), expected, "{content:?}");
    }
    assert_eq!(
        kind("PK\0", "bin/ok"),
        None,
        "where this program is no ELF file"
    );
}

#[test]
fn only_the_check_looks_into_the_files_that_a_start_will_open() {
    let machine = Machine::new();
    let broken = |more: &str| machine.broken(&format!("S_DATA_DIR=run; !check; {more}"));
    machine.write("run/semula.db", "\n", 0o600);
    machine.write("run/operator.key", "\u{feff} smla_live_abc\r\n", 0o600);
    assert_eq!(broken(""), NONE);
    machine.write("run/semula.db", "SQLite format 3\0 and more", 0o600);
    assert_eq!(broken(""), NONE);

    machine.write("run/semula.db", "notes", 0o600);
    machine.write("run/operator.key", "notes", 0o644);
    fs::create_dir(machine.path("run/semula.db-wal")).unwrap();
    assert_eq!(
        broken(""),
        [
            "storage-unusable",
            "storage-not-database",
            "storage-not-key"
        ]
    );
    assert_eq!(machine.broken("S_DATA_DIR=run"), NONE);
    let elsewhere = "S_API_KEY_FILE=key; S_DATABASE_URL=postgres://h/d";
    assert_eq!(broken(elsewhere), NONE);

    let open_files = |more| {
        let changes = format!("S_DATA_DIR=run; {more}");
        let places = noted(&machine, &changes, "secret-file-readable").into_iter();
        Vec::from_iter(places.filter_map(|it| Some(PathBuf::from(it.file?))))
    };
    assert_eq!(open_files(""), [machine.path("run/operator.key")]);
    assert!(open_files(elsewhere).is_empty());
}

#[test]
fn a_low_port_needs_the_capability() {
    let machine = Machine::new();
    let broken = |port: u16, held: &str| {
        let kernel = "!kernel net/ipv4/ip_unprivileged_port_start=1024";
        fs::create_dir_all(machine.path("proc/self")).unwrap();
        machine.write("proc/self/status", format!("Name:\tx\n{held}\n"), 0o644);
        !machine
            .broken(&format!("S_PORT={port}; !check; {kernel}"))
            .is_empty()
    };
    let (all_others, it) = ("CapEff:\t000001fffffffbff", "CapEff:\t0000000000000400");
    assert!(broken(1, all_others) && broken(1023, all_others));
    assert!(
        !broken(0, all_others) && !broken(1024, all_others) && !broken(80, it) && !broken(80, "")
    );
}

#[test]
fn a_name_that_sets_nothing_is_noted_with_the_one_that_was_meant() {
    let machine = Machine::new();
    for (name, meant) in [
        ("S_POLICY_FILE", Some("SEMULA_POLICY")),
        ("S_CONFINE", Some("SEMULA_ANSWERER_CONFINE")),
        ("semula_key", Some("SEMULA_API_KEY")),
        ("S_DATA", Some("SEMULA_DATA_DIR")),
        ("S_ANSWER_READ", Some("SEMULA_ANSWERER_READ")),
        ("S_MAX_MISSES", None),
    ] {
        let places = noted(&machine, &format!("{name}=1"), "setting-ignored");
        let suggested: Vec<_> = places.iter().map(|it| it.suggestion.as_deref()).collect();
        assert_eq!(suggested, [meant], "{name}");
    }
    assert_eq!(
        noted(&machine, "S_PROT=1; A_X=1; S_X=", "setting-ignored"),
        []
    );
}

#[test]
fn present_is_the_one_predicate_that_a_fact_with_no_value_fails() {
    let machine = Machine::new();
    let broken = |settings: &str, site: &str| {
        !machine
            .broken(&format!("{settings}; !site {site}"))
            .is_empty()
    };
    let [present, absent] =
        ["true", "false"].map(|it| site_rule("answerer.confinement", &format!("present = {it}")));
    assert!(!broken("", &present) && broken(WEBHOOK, &present));
    assert!(broken("", &absent) && !broken(WEBHOOK, &absent));
    let rule = site_rule("process.root", "is = true")
        + "when = { 'server.api_key' = { present = false } }";
    assert!(broken("", &rule) && !broken("S_API_KEY_FILE=key", &rule));
}

#[test]
fn a_site_rule_that_can_never_report_anything_is_noted_at_its_line() {
    let machine = Machine::new();
    let lines = |when: &str, fact: &str, require: &str| {
        let site = format!(
            "\n{}when = {{ {when} }}\n[profile.own]\nnetwork = false",
            site_rule(fact, require)
        );
        let places = noted(&machine, &format!("!site {site}"), "policy-futile-rule");
        places
            .iter()
            .flat_map(|place| place.line)
            .collect::<Vec<_>>()
    };
    let kind = |kinds: &str| format!("'answerer.kind' = {{ one_of = [{kinds}] }}");
    let (argv, has_host) = ("one_of = ['x']", "'webhook.host' = { present = true }");
    for (when, fact, require, is_futile) in [
        (&*kind("'webhook'"), "command.argv", argv, true),
        (&kind("'webhook'"), "answerer.read", argv, true),
        (&kind("'webhook'"), "command.argv", "present = true", false),
        (&kind("'webhook', 'command'"), "command.argv", argv, false),
        (&kind("'command'"), "command.argv", argv, false),
        (&kind("'command'"), "webhook.host", argv, true),
        (&kind("'command'"), "webhook.bearer", argv, false),
        (&kind("'Command'"), "process.root", "is = true", true),
        (&kind(""), "process.root", "is = true", true),
        (has_host, "command.argv", argv, true),
        (
            &has_host.replace("true", "false"),
            "command.argv",
            argv,
            false,
        ),
        (
            "'server.api_key' = { one_of = ['webhook'] }",
            "command.argv",
            argv,
            false,
        ),
        ("", "command.argv", "contains_none_of = []", true),
        ("", "command.argv", "contains_none_of = [['x']]", false),
        ("", "server.quotas", "at_least = 0", true),
        ("", "server.quotas", "at_least = 1", false),
    ] {
        assert_eq!(
            lines(when, fact, require),
            Vec::from_iter(is_futile.then_some(2)),
            "{when} {fact} {require}"
        );
    }
    for (fact, can_be, cannot_be) in [
        ("answerer.home", "fresh", "empty"),
        ("answerer.output", "text", "json"),
        ("answerer.confinement", "none", "off"),
        ("answerer.confinement", "own", "other"),
        ("command.programs", "sh", "/bin/sh"),
        ("command.paths", "/bin/sh", "sh"),
        ("webhook.scheme", "http", "HTTP"),
        ("webhook.scheme", "http", "http://"),
        ("webhook.host", "[::1]", "a.example:443"),
        ("webhook.host", "a.example", "A.example"),
        ("webhook.host", "a.example", "a.example/x"),
    ] {
        assert_eq!(
            lines("", fact, &format!("none_of = ['{cannot_be}']")),
            [2],
            "{cannot_be}"
        );
        assert_eq!(
            lines("", fact, &format!("none_of = ['{cannot_be}', '{can_be}']")),
            [0; 0],
            "{can_be}"
        );
    }
}

#[test]
fn the_report_has_each_site_file_with_the_hash_of_its_bytes() {
    let machine = Machine::new();
    let report = machine
        .evaluate("S_POLICY=own.toml:./own.toml")
        .report
        .json();
    let of_a_hash_sign = "sha256:334359b90efed75da5f0ada1d5e6b256f4a6bd0aee7eb39c0f90182a021ffc8b";
    let expected =
        serde_json::json!([{"path": machine.path("own.toml"), "digest": of_a_hash_sign}]);
    assert_eq!(report["policy_files"], expected);
}
