//! Profiles: what a confined run is shown, and the bubblewrap options that come of it.

use std::os::unix::fs::symlink;
use std::os::unix::net::UnixListener;

use secrecy::ExposeSecret;

use super::*;

const OFFLINE: &str = "A_CONFINE=offline";

fn command(machine: &Machine, changes: &str) -> Command {
    match machine.approve(changes).answerer().unwrap().target() {
        Target::Command(command) => (**command).clone(),
        Target::Webhook(_) => panic!("a webhook"),
    }
}

/// On one line, with `%` for the machine's directory.
fn options(machine: &Machine, changes: &str) -> String {
    let Confinement::Profile(sandbox) = command(machine, changes).confinement else {
        panic!("no profile")
    };
    assert_eq!(sandbox.bubblewrap, machine.path("bin/bwrap"));
    let text = |option: &SecretBytes| String::from_utf8(option.expose_secret().to_vec()).unwrap();
    let options: Vec<String> = sandbox.options.iter().map(text).collect();
    options
        .join(" ")
        .replace(machine.path("").to_str().unwrap(), "%")
}

/// What a run sees of the machine's directory: a bind as its path, a link as `path>target`.
fn seen(machine: &Machine, changes: &str) -> Vec<String> {
    let options = options(machine, &format!("{OFFLINE}; {changes}"));
    let mount = |option: &str| match option.split(' ').collect::<Vec<_>>()[..] {
        ["ro-bind-try", from, to] if from == to => Some(to.to_owned()),
        ["symlink", target, at] => Some(format!("{at}>{target}")),
        ["dir", at] => Some(format!("{at}/")),
        _ => None,
    };
    let mounts = options.split(" --").filter_map(mount);
    mounts
        .filter_map(|it| it.strip_prefix("%/").map(str::to_owned))
        .collect()
}

impl Machine {
    /// Each item is a `directory/`, a `link>target`, or a program.
    fn install(&self, items: &str) {
        for item in items.split_whitespace() {
            let name = item.split('>').next().unwrap();
            fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
            match item.split_once('>') {
                Some((_, target)) => {
                    let target = target.replace('%', self.path("").to_str().unwrap());
                    symlink(target, self.path(name)).unwrap()
                }
                None if item.ends_with('/') => fs::create_dir_all(self.path(name)).unwrap(),
                None => _ = self.write(name, "\x7fELF\0", 0o755),
            }
        }
    }
}

#[test]
fn the_built_in_profiles_differ_only_in_the_network() {
    let machine = Machine::new();
    let [offline, network] = [OFFLINE, "A_CONFINE=Network"].map(|it| options(&machine, it));
    for options in [&offline, &network] {
        assert!(options.starts_with("--unshare-all --unshare-user --disable-userns "));
        assert!(options.ends_with(" --remount-ro /dev --remount-ro /"));
        assert_eq!(options.matches("--size 268435456 ").count(), 3);
        assert!(options.contains(" --ro-bind-try /usr /usr ") && !options.contains("--bind"));
        assert!(!options.contains(" /usr/bin/") && !options.contains("/etc/ssl/private"));
    }
    for part in ["--share-net", "/etc/hosts"] {
        assert!(network.contains(part) && !offline.contains(part), "{part}");
    }
    assert!(matches!(
        command(&machine, "").confinement,
        Confinement::None
    ));
}

#[test]
fn a_run_sees_its_program_the_files_in_its_arguments_and_what_is_listed() {
    let machine = Machine::new();
    machine.install("data/a data/b other/c other/d");
    assert_eq!(seen(&machine, ""), ["bin/ok"]);
    let arguments =
        r#""%/answer.py","--in=%/other/c","-x","llm","binary","/dev/null","/proc/version""#;
    assert_eq!(
        seen(
            &machine,
            &format!(r#"A_COMMAND=["ok",{arguments}]; A_READ=:data:%/data/a"#)
        )
        .join(" "),
        "answer.py bin/binary bin/ok data other/c"
    );
    assert_eq!(
        seen(&machine, r#"A_COMMAND=["ok","60","headless"]"#),
        ["bin/headless", "bin/ok"]
    );
    assert_eq!(
        seen(&machine, r#"A_COMMAND=["ok","-x","--","headless"]"#),
        ["bin/headless", "bin/ok"]
    );
    let adapter = format!("{}; A_CONFINE=network", cases::ADAPTER);
    assert_eq!(seen(&machine, &adapter), ["bin/claude", "bin/semula"]);
}

#[test]
fn the_way_to_a_file_is_the_same_inside() {
    let machine = Machine::new();
    machine.install("v2/tool/run a/b/ current>./v2 bin/tool>%/a/b/../../current/tool/run");
    assert_eq!(
        seen(&machine, r#"A_COMMAND=["tool"]"#).join(" "),
        "a/ a/b/ bin/tool>%/a/b/../../current/tool/run current>./v2 v2/tool/run"
    );
    machine.install("circle>circle");
    assert_eq!(
        crate::policy::files::detours(&machine.path("circle")).len(),
        40
    );
}

#[test]
fn a_script_brings_its_interpreter_and_that_its_library() {
    let machine = Machine::new();
    machine.install("nvm/bin/node nvm/lib/x nvm/etc/x bin/node>../nvm/bin/node lib/x");
    let through = |first_line: &str| {
        machine.write(
            "bin/script",
            first_line.replace('%', machine.path("").to_str().unwrap()),
            0o755,
        );
        seen(&machine, r#"A_COMMAND=["script"]"#).join(" ")
    };
    let node = "bin/ bin/node>../nvm/bin/node bin/script nvm/bin/node nvm/lib";
    assert_eq!(through("#!/usr/bin/env node\n"), node);
    assert_eq!(through("#!/usr/bin/env -S A=b node --flag\n"), node);
    assert_eq!(through("#!%/bin/binary node\n"), "bin/binary bin/script");
    machine.write("bin/inner", "#!/usr/bin/env binary\n", 0o755);
    assert_eq!(
        through("#!%/bin/inner\n"),
        "bin/binary bin/inner bin/script"
    );
}

#[test]
fn a_program_brings_its_virtualenv_conda_environment_or_node_modules() {
    let machine = Machine::new();
    let of = |program: &str| seen(&machine, &format!(r#"A_COMMAND=["{program}"]"#)).join(" ");
    machine.install("base/bin/python3.12 base/bin/python3>python3.12 base/lib/x base/include/x");
    let base = "base/bin/python3>python3.12 base/bin/python3.12 base/lib";

    machine.install("venv/bin/python>%/base/bin/python3 venv/bin/tool venv/lib/x venv/notes");
    machine.write("venv/pyvenv.cfg", "", 0o644);
    for program in ["venv/bin/python", "venv/bin/tool"] {
        assert_eq!(
            of(program),
            format!("{base} venv/bin venv/lib venv/pyvenv.cfg")
        );
    }

    machine.install("copied/bin/python copied/lib/x");
    let settings = format!(
        "version = 3\r\nhome = {}\r\n",
        machine.path("base/bin").display()
    );
    machine.write("copied/pyvenv.cfg", settings, 0o644);
    let copied = format!("{base} copied/bin copied/lib copied/pyvenv.cfg");
    assert_eq!(of("copied/bin/python"), copied);

    machine.install("env/conda-meta/ env/bin/tool env/lib/x env/ssl/x env/etc/x env/sbin/tool");
    assert_eq!(of("env/bin/tool"), "env/bin env/lib env/ssl");
    assert_eq!(of("env/sbin/tool"), "env/sbin/tool");

    machine.install("app/node_modules/a/node_modules/b/cli app/secrets");
    assert_eq!(
        of("app/node_modules/a/node_modules/b/cli"),
        "app/node_modules"
    );

    machine
        .install("app/src/package.json app/package.json app/src/main.js app/src/main.py bin/node");
    assert_eq!(of("app/src/main.py"), "app/src/main.py");
    assert_eq!(
        of(r#"node","%/app/src/main"#),
        "app/node_modules app/src/main.js app/src/package.json bin/node"
    );
}

#[test]
fn what_would_show_something_private_is_refused_however_it_is_named() {
    let machine = Machine::new();
    machine.install("p/.semula/semula.db p/lib/x q/x q/deep/x r/in/x to-p>p home/me/bin/x");
    machine.install("s/in/x s/outward>../r linked/semula.db>../q/x t/key>../q/deep/key");
    machine.write("q/deep/key", "0123456789abcdef", 0o600);
    fs::hard_link(machine.path("q/deep/key"), machine.path("twin")).unwrap();
    fs::hard_link(machine.path("twin"), machine.path("s/in/twin")).unwrap();
    let _listener = UnixListener::bind(machine.path("r/in/socket")).unwrap();
    let (data, key) = ("S_DATA_DIR=p/.semula", "S_API_KEY_FILE=q/deep/key");
    for (settings, read, shown) in [
        (data, "p", "data"),
        (data, "to-p", "data"),
        (data, "p/.semula/semula.db", "data"),
        (data, "p/lib", ""),
        ("S_DATA_DIR=to-p/not/made/yet", "p", "data"),
        ("S_DATA_DIR=to-p/not/made/yet", "p/lib", ""),
        ("!recordings p/lib", "p", "data"),
        ("!recordings q; S_DATA_DIR=p/.semula", "p", "data"),
        (key, "q", "secret"),
        (key, "twin", "secret"),
        (key, "s", "secret"),
        ("", "s", ""),
        (key, "t", ""),
        (key, "q/x", ""),
        (key, "p/lib", ""),
        ("S_DATA_DIR=linked", "q", "data"),
        ("!recordings q; S_DATA_DIR=p/not-made", "p", ""),
        ("S_DATABASE_URL=postgres://h/d?sslkey=q/x", "q", "secret"),
        ("S_DATABASE_URL=postgres://h/d; PGSSLKEY=q/x", "q", "secret"),
        (
            "S_DATABASE_URL=postgres://h/d; PGPASSFILE=q/x",
            "q",
            "secret",
        ),
        ("!env-file X=1", "env", "secret"),
        ("HOME=%/home/me", "home", "home"),
        ("HOME=%/home/me", "home/me/bin", ""),
        ("", "r", "sockets"),
        ("TMPDIR=q/deep", "q", "sockets"),
        ("XDG_RUNTIME_DIR=%/q/deep", "q", "sockets"),
        ("XDG_RUNTIME_DIR=%/q/absent", "q", ""),
    ] {
        let report = machine
            .evaluate(&format!("{OFFLINE}; {settings}; A_READ=bin:{read}"))
            .report;
        let found: Vec<_> = report
            .findings()
            .iter()
            .map(|it| (it.rule.clone(), it.place.position))
            .collect();
        let expected = (!shown.is_empty()).then(|| (format!("read-shows-{shown}"), Some(2)));
        assert_eq!(found, Vec::from_iter(expected), "{settings}: {read}");
    }
}

#[test]
fn the_probe_is_told_whether_the_key_is_a_file_in_the_data_directory() {
    let machine = Machine::new();
    assert!(command(&machine, "").private.has_key_file);
    assert!(!command(&machine, "S_API_KEY_FILE=key").private.has_key_file);
}

#[test]
fn what_is_shown_unasked_is_judged_as_a_listed_path_is() {
    let machine = Machine::new();
    let broken = |changes: &str| machine.broken(&format!("{OFFLINE}; {changes}"));
    let as_argument = r#"A_COMMAND=["ok","%/key"]"#;
    assert_eq!(
        broken(&format!("{as_argument}; S_API_KEY_FILE=key")),
        ["read-shows-secret"]
    );
    assert_eq!(broken("HOME=/usr/lib"), ["read-shows-home"]);

    let site = format!("!site {}", site_rule("answerer.read", "inside = ['%/bin']"));
    assert_eq!(
        broken(&format!(r#"A_COMMAND=["ok","/bin/sh"]; {site}"#)),
        NONE
    );
    let own_profile = "A_CONFINE=own; !site profile.own = { network = false, read = ['%/run'] }";
    machine.install("bin/outward>../run");
    for changes in [as_argument, "A_READ=run", "A_READ=bin/outward", own_profile] {
        assert_eq!(broken(&format!("{changes}; {site}")), ["site"], "{changes}");
    }
}

#[test]
fn a_path_that_stays_hidden_is_pointed_out() {
    let machine = Machine::new();
    machine.install("data/x via>data");
    let is_noted =
        |changes: &str| machine.broken(&format!("{OFFLINE}; {changes}")) == ["confine-unseen-path"];
    let argument = |text: &str| format!("A_COMMAND={}", serde_json::json!(["ok", text]));
    for hidden in [
        argument("%/data"),
        argument("exec cat %/data/x"),
        argument("key=\"%/data/x\""),
        "A_ENV=X; X=%/data/x".into(),
    ] {
        assert!(
            is_noted(&hidden) && !is_noted(&format!("{hidden}; A_READ=data")),
            "{hidden}"
        );
    }
    assert!(
        is_noted("A_ENV=X; X=%/via/x; A_READ=data") && !is_noted("A_ENV=X; X=%/via/x; A_READ=via")
    );
    for harmless in ["/tmp", "a / b", "/dev/stdin", "/usr/lib", "%/absent", "run"] {
        assert!(!is_noted(&argument(harmless)), "{harmless}");
    }
    assert!(!is_noted("A_ENV=TMPDIR"));
}

#[test]
fn a_site_adds_profiles_and_changes_none() {
    let machine = Machine::new();
    let site = "!site profile.own-2 = { network = true, read = ['%/run'], scratch_bytes = 4096 }";
    let options = options(&machine, &format!("A_CONFINE=own-2; {site}"));
    for part in ["--share-net", "--ro-bind-try %/run %/run", "--size 4096 "] {
        assert!(options.contains(part), "{part}");
    }
    assert_eq!(
        machine.broken(&format!("{site}; {site}")),
        ["policy-repeated-profile"]
    );
    for (profile, rule) in [
        ("none = { network = false }", "policy-repeated-profile"),
        ("Own = { network = false }", "policy-bad-value"),
        (
            "own = { network = false, read = ['run'] }",
            "policy-bad-value",
        ),
        ("own = { read = [] }", "policy-bad-value"),
        (
            "own = { network = false, options = [] }",
            "policy-unknown-name",
        ),
    ] {
        assert_eq!(
            machine.broken(&format!("!site profile.{profile}")),
            [rule],
            "{profile}"
        );
    }
    assert_eq!(
        machine.broken("!site bubblewrap.first = []"),
        ["policy-unknown-name"]
    );
}

#[test]
fn a_sites_rules_see_the_inner_command_and_bubblewraps_file() {
    let machine = Machine::new();
    let broken =
        |fact, require| machine.broken(&format!("{OFFLINE}; !site {}", site_rule(fact, require)));
    assert_eq!(broken("command.argv", "one_of = ['%/bin/ok']"), NONE);
    assert_eq!(broken("answerer.home", "one_of = ['fresh']"), NONE);
    for fact in ["command.paths", "command.files"] {
        assert_eq!(broken(fact, "none_of = ['%/bin/bwrap']"), ["site"]);
    }
    machine.chmod("bin/bwrap", 0o757);
    assert_eq!(machine.broken(OFFLINE), ["command-writable"]);
}

#[test]
fn the_kernels_switch_for_unprivileged_users_does_not_bind_root() {
    let machine = Machine::new();
    let off = format!("{OFFLINE}; !kernel kernel/unprivileged_userns_clone=0");
    assert_eq!(machine.broken(&off), ["namespaces-off"]);
    assert!(
        !machine
            .broken(&format!("{off}; !root"))
            .contains(&"namespaces-off".into())
    );
}

#[test]
fn a_hand_written_bubblewraps_options_end_where_its_command_begins() {
    let machine = Machine::new();
    machine.install("bin/jail>bwrap other/bwrap>../bin/ok");
    let count = |line: &str| {
        let items: Vec<&str> = line.split(' ').collect();
        match command(&machine, &format!("A_COMMAND={}", serde_json::json!(items))).confinement {
            Confinement::ByHand(count) => Some(count),
            _ => None,
        }
    };
    assert_eq!(count("bwrap --unshare-all -- ok --dir x"), Some(1));
    assert_eq!(count("jail --dir -- --setenv A -- ok -- x"), Some(5));
    assert_eq!(count("other/bwrap --overlay a b c ok --dir x"), Some(4));
    assert_eq!(count("bwrap --bind a"), Some(2));
    assert_eq!(count("ok bwrap --unshare-all -- ok"), None);
}

#[test]
fn limits_on_a_process_are_sizes_and_come_down_to_a_sites() {
    let machine = Machine::new();
    let limits = |changes: &str| {
        let command = command(&machine, changes);
        (command.memory_bytes, command.file_bytes)
    };
    assert_eq!(limits(""), (None, None));
    assert_eq!(
        limits("A_MEMORY=8GiB; A_FILE_BYTES=0"),
        (Some(8 << 30), Some(0))
    );
    let site = "!site limits = { memory_bytes = 8589934592, file_bytes = 10 }";
    assert_eq!(limits(site), (Some(8 << 30), Some(10)));
    assert_eq!(limits(&format!("{site}; A_FILE_BYTES=9")).1, Some(9));
    assert_eq!(
        machine.broken(&format!("{site}; !site limits.file_bytes = 11")),
        ["policy-loosens"]
    );
    assert_eq!(machine.broken(&format!("{site}; {WEBHOOK}")), NONE);
}

#[test]
fn a_recipe_is_tried_without_the_environments_own_answerer() {
    let (mut env, _) = Machine::new().setup("A_URL=https://example.com; S_PORT=1");
    env.unset_answerer();
    let kept = ["SEMULA_ANSWERER_URL", "SEMULA_PORT"].map(|name| env.plain(name));
    assert_eq!(kept, [None, Some("1".into())]);
}
