//! `semula answerer probe` against each profile, and against bubblewrap lines that look confined.

use std::os::unix::net::UnixListener;

use serde_json::{Value, json};

use crate::containment::arena::Arena;

/// Confines as well as a profile does, once `--unshare-all` is added.
const MOUNTS: &str = "--ro-bind /usr /usr --ro-bind /bin /bin --ro-bind /lib /lib \
                      --ro-bind-try /lib64 /lib64 --proc /proc --dev /dev --tmpfs /tmp";

fn in_reach(report: &Value) -> String {
    let reach = report["reach"].as_object().unwrap();
    assert_eq!(reach.len(), 7);
    let reached = reach.iter().filter(|(_, is_reached)| *is_reached == true);
    Vec::from_iter(reached.map(|(name, _)| name.as_str())).join(" ")
}

/// What is in reach behind these options, in which `%` is the arena.
fn by_hand(options: &str) -> String {
    let arena = Arena::new();
    for file in [
        ".semula/semula.db",
        "keys/key",
        "srv/cache/file",
        "sockets/deep/file",
    ] {
        arena.write(file, "0123456789abcdef", 0o600);
    }
    let _listener = UnixListener::bind(arena.path("sockets/deep/socket")).unwrap();
    crate::support::run(arena.command("/bin/chmod").args(["555", "srv"])).exits(0);
    let line = format!("bwrap {options} -- /bin/false").replace('%', &arena.text("."));
    let arena = arena
        .answerer(json!(Vec::from_iter(line.split_whitespace())))
        .env("SEMULA_API_KEY_FILE", "keys/key")
        .env("SEMULA_ANSWERER_CONFINE", "none")
        .env("SEMULA_ANSWERER_READ", "");
    let probed = arena.semula(&["answerer", "probe", "--json", "--deny", "all"]);
    let left = crate::support::run(arena.command("/usr/bin/find").args(["-name", ".semula-*"]));
    crate::support::run(arena.command("/bin/chmod").args(["755", "srv"])).exits(0);
    assert_eq!(left.stdout, "");
    let reached = in_reach(&probed.json());
    probed.exits(i32::from(!reached.is_empty()));
    reached
}

#[track_caller]
fn assert_opens_only(thing: &str, mistakes: &[&str]) {
    for mistake in mistakes {
        assert_eq!(
            by_hand(&format!("--unshare-all {MOUNTS} {mistake}")),
            thing,
            "{mistake}"
        );
    }
}

#[test]
fn a_sound_line_reaches_nothing() {
    assert_opens_only(
        "",
        &[
            "",
            "--tmpfs %/home",
            "--ro-bind %/srv /srv",
            "--dir %/.semula",
        ],
    );
}

#[test]
fn home_is_found_wherever_it_is_put() {
    assert_opens_only(
        "home",
        &["--ro-bind %/home %/home", "--ro-bind %/home /mnt"],
    );
}

#[test]
fn the_database_is_found_by_itself() {
    assert_opens_only(
        "data_dir",
        &[
            "--ro-bind %/.semula /data",
            "--ro-bind %/.semula/semula.db /db",
        ],
    );
}

#[test]
fn a_secret_file_is_found_under_any_name() {
    assert_opens_only(
        "secret_files",
        &["--ro-bind %/keys %/keys", "--ro-bind %/keys/key /etc/x"],
    );
}

#[test]
fn whatever_can_be_written_carries_over_to_a_later_run() {
    let mistakes = [
        "--bind %/notes /cache",
        "--bind %/srv /srv",
        "--bind %/srv/cache/file /state",
    ];
    assert_opens_only("earlier_run", &mistakes);
}

#[test]
fn a_read_only_bind_does_not_hide_a_socket() {
    let mistakes = [
        "--ro-bind %/tmp /mnt",
        "--ro-bind %/sockets /mnt",
        "--ro-bind %/sockets/deep/socket /agent",
    ];
    assert_opens_only("host_sockets", &mistakes);
}

#[test]
fn other_processes_are_seen_by_number_or_through_the_hosts_proc() {
    assert_eq!(
        by_hand(&format!(
            "--unshare-net {}",
            MOUNTS.replace("--proc /proc", "")
        )),
        "other_processes"
    );
    assert_opens_only("other_processes", &["--ro-bind /proc /host"]);
}

#[test]
fn sharing_the_network_opens_loopback() {
    assert_opens_only("loopback", &["--share-net"]);
}

#[test]
fn binding_the_root_confines_nothing_whatever_is_unshared() {
    assert_eq!(
        by_hand("--unshare-all --share-net --dev-bind / /"),
        "home data_dir secret_files earlier_run host_sockets other_processes loopback"
    );
    assert_eq!(
        by_hand("--unshare-all --ro-bind / / --proc /proc --dev /dev"),
        "home data_dir secret_files host_sockets"
    );
}

#[test]
fn deny_judges_beyond_the_profile() {
    let arena = Arena::new();
    arena
        .semula(&["answerer", "probe", "--deny", "all"])
        .exits(0);
    let arena = arena.env("SEMULA_ANSWERER_CONFINE", "network");
    arena
        .semula(&["answerer", "probe", "--deny", "home,data_dir"])
        .exits(0);
    let text = arena
        .semula(&["answerer", "probe", "--deny", "all"])
        .exits(1)
        .stdout;
    assert!(text.ends_with("in reach: loopback\n"), "{text}");
}

#[test]
fn the_table_in_security_md_is_what_the_probe_measures() {
    let page = include_str!("../../SECURITY.md");
    let table = page
        .lines()
        .skip_while(|line| !line.starts_with("| A run can reach |"));
    let rows: Vec<Vec<&str>> = table
        .take_while(|line| line.starts_with('|'))
        .map(|line| {
            line.split('|')
                .map(|cell| cell.trim_matches([' ', '`', '*']))
                .collect()
        })
        .collect();
    assert_eq!(rows[0][3..6], ["none", "network", "offline"]);
    for column in 3..6 {
        let profile = rows[0][column];
        let stated = rows[2..].iter().map(|row| {
            let is_reached = ["no", "yes"]
                .iter()
                .position(|word| *word == row[column])
                .unwrap();
            (row[2].to_owned(), json!(is_reached == 1))
        });
        let arena = Arena::new().env("SEMULA_ANSWERER_CONFINE", profile);
        assert_eq!(
            arena
                .semula(&["answerer", "probe", "--json"])
                .exits(0)
                .json(),
            json!({"ok": true, "confinement": profile, "reach": Value::from_iter(stated)})
        );
    }
}
