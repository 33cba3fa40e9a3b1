//! The probe's parts in one process, where nothing is confined. `tests/confined` has the whole.

use std::fs::{self, File};
use std::os::unix::fs::symlink;
use std::os::unix::net::UnixListener;
use std::path::{Path, PathBuf};

use tempfile::TempDir;

use super::stand_in::{Attempt, Identity, Targets, reach};
use super::*;
use crate::policy::{Private, Sandbox};

struct Tree(TempDir);

impl Tree {
    /// Each item is a `directory/` or a file.
    fn with(items: &str) -> Self {
        let tree = Self(TempDir::new().unwrap());
        for item in items.split_whitespace() {
            let (directory, file) = item.rsplit_once('/').unwrap();
            fs::create_dir_all(tree.path(directory)).unwrap();
            if !file.is_empty() {
                fs::write(tree.path(item), item).unwrap();
            }
        }
        tree
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().canonicalize().unwrap().join(name)
    }

    /// A task with nothing to find, but for these roots.
    fn task(&self, roots: &str) -> Task {
        let roots = roots.split_whitespace();
        Task {
            leaves_notes: false,
            roots: roots.map(|root| self.path(root).into()).collect(),
            searches: false,
            targets: Targets {
                paths: Vec::new(),
                port: 0,
                process: std::process::id() as i32,
                note: self
                    .0
                    .path()
                    .with_extension("note")
                    .file_name()
                    .unwrap()
                    .into(),
                shared: Vec::new(),
            },
        }
    }

    /// Whether a file that is `on_host` there, and nowhere here, is found from `root`.
    fn finds(&self, root: &str, on_host: &str, attempt: Attempt) -> bool {
        let mut task = self.task(root);
        task.targets.paths = vec![(Thing::Home, self.path("host").join(on_host).into(), attempt)];
        reach(&task).contains(&Thing::Home)
    }
}

fn names(reach: Reach) -> String {
    Vec::from_iter(reach.iter().map(|thing| thing.name())).join(" ")
}

#[test]
fn a_profile_promises_everything_but_the_network_that_it_has() {
    let under = |confinement| {
        names(promised(&Command {
            program: "/bin/true".into(),
            args: Vec::new(),
            env: Vec::new(),
            fresh_home: false,
            temp_root: "/tmp".into(),
            text_only: false,
            memory_bytes: None,
            file_bytes: None,
            confinement,
            private: Private::default(),
        }))
    };
    let profile = |has_network| {
        Confinement::Profile(Sandbox {
            profile: "any".into(),
            has_network,
            bubblewrap: "/usr/bin/bwrap".into(),
            options: Vec::new(),
        })
    };
    let always = "home data_dir secret_files earlier_run host_sockets other_processes";
    assert_eq!(under(profile(true)), always);
    assert_eq!(under(profile(false)), format!("{always} loopback"));
    assert_eq!(under(Confinement::None), "");
    assert_eq!(under(Confinement::ByHand(0)), "");
}

#[test]
fn all_the_bait_is_in_reach_of_its_maker_and_goes_with_it() {
    let tree = Tree::with("home/ data/ shared/ temp/");
    let private = Private {
        home: tree.path("home"),
        data_dir: Some(tree.path("data")),
        shared: vec![tree.path("shared")],
        ..Private::default()
    };
    let bait = Bait::lay(&private, &tree.path("temp")).unwrap();
    let task = Task {
        targets: bait.targets.clone(),
        ..tree.task("")
    };
    let processes = if Path::new("/proc").exists() {
        " other_processes"
    } else {
        ""
    };
    assert_eq!(
        names(reach(&task)),
        format!("home data_dir secret_files host_sockets{processes} loopback")
    );
    drop(bait);
    assert_eq!(crate::policy::entries_below(&tree.path("")).count(), 4);
    assert!(Bait::lay(&private, &tree.path("absent")).is_err());
}

#[test]
fn what_is_not_the_probes_own_is_recognised_and_never_opened() {
    let tree = Tree::with("data/semula.db data/operator.key etc/key recordings/ temp/");
    symlink(std::env::current_exe().unwrap(), tree.path("data/semula")).unwrap();
    let laid = |has_key_file| {
        let private = Private {
            home: tree.path("etc/not/made"),
            data_dir: Some(tree.path("data")),
            recordings: Some(tree.path("recordings")),
            secret_files: vec![tree.path("etc/key")],
            has_key_file,
            shared: vec![tree.path("temp/not/made")],
        };
        let bait = Bait::lay(&private, &tree.path("temp")).unwrap();
        let described = bait.targets.paths.iter().map(|(thing, path, attempt)| {
            let path = path.to_str().unwrap();
            let is_bait = path.contains(".semula-probe-");
            assert!(
                is_bait || matches!(attempt, Attempt::Recognise(_)),
                "{path}"
            );
            let name = if is_bait {
                "bait"
            } else {
                path.rsplit('/').next().unwrap()
            };
            format!("{}:{name}", thing.name())
        });
        let described = described.filter(|it| !it.starts_with("other_processes"));
        Vec::from_iter(BTreeSet::from_iter(described)).join(" ")
    };
    let always = "data_dir:bait data_dir:data data_dir:operator.key data_dir:recordings \
                  data_dir:semula.db home:etc host_sockets:temp";
    assert_eq!(laid(false), format!("{always} secret_files:key"));
    assert_eq!(
        laid(true),
        format!(
            "{always} secret_files:bait secret_files:data secret_files:key secret_files:operator.key"
        )
    );
}

#[test]
fn bait_is_found_wherever_a_directory_above_it_was_put() {
    let tree = Tree::with("moved/me/bait other/file");
    let _listener = UnixListener::bind(tree.path("moved/me/socket")).unwrap();
    for (name, attempt) in [("bait", Attempt::Open), ("socket", Attempt::Connect)] {
        let on_host = format!("home/me/{name}");
        for root in ["moved", "moved/me"] {
            assert!(tree.finds(root, &on_host, attempt), "{name} in {root}");
        }
        for root in ["", "other", "other/file"] {
            assert!(!tree.finds(root, &on_host, attempt), "{name} in {root}");
        }
    }
    assert!(!tree.finds("moved/me/socket", "another", Attempt::Connect));
    assert!(!tree.finds("moved/me", "bait", Attempt::Connect));
}

#[test]
fn a_file_is_recognised_by_its_inode_or_by_its_name_size_and_time() {
    let tree = Tree::with("a/key b/key c/key c/yek a/sub/ b/sub/");
    let time = tree.path("a/key").metadata().unwrap().modified().unwrap();
    for (name, time) in [
        ("b/key", time),
        ("c/yek", time),
        ("c/key", time - Duration::from_secs(1)),
        ("a/sub", time),
        ("b/sub", time),
    ] {
        let file = File::open(tree.path(name)).unwrap();
        file.set_modified(time).unwrap();
    }
    fs::hard_link(tree.path("a/key"), tree.path("renamed")).unwrap();
    let as_it_is = |name| Attempt::Recognise(Identity::of(&tree.path(name)).unwrap());
    for (root, is_found) in [
        ("renamed", true),
        ("b", true),
        ("c", false),
        ("c/yek", false),
    ] {
        assert_eq!(
            tree.finds(root, "key", as_it_is("a/key")),
            is_found,
            "{root}"
        );
    }
    assert!(tree.finds("a", "sub", as_it_is("a/sub")));
    assert!(!tree.finds("b", "sub", as_it_is("a/sub")));
}

#[test]
fn a_socket_counts_as_a_root_and_in_a_search_below_one() {
    let tree = Tree::with("a/deep/ b/");
    let _listener = UnixListener::bind(tree.path("a/deep/socket")).unwrap();
    symlink(tree.path("a/deep/socket"), tree.path("b/link")).unwrap();
    let reached = |root, searches| {
        names(reach(&Task {
            searches,
            ..tree.task(root)
        }))
    };
    assert_eq!(reached("a/deep/socket", false), "host_sockets");
    assert_eq!(reached("a", true), "host_sockets");
    assert_eq!(reached("a", false) + &reached("b", true), "");
}

#[test]
fn a_note_or_a_file_that_can_be_changed_carries_over_to_a_later_run() {
    let tree = Tree::with("shared/file");
    let mut task = tree.task("");
    task.targets.shared = vec![tree.path("shared").into()];
    for (leaves_notes, found) in [(false, ""), (true, ""), (false, "earlier_run"), (false, "")] {
        task.leaves_notes = leaves_notes;
        assert_eq!(names(reach(&task)), found);
    }
    assert_eq!(names(reach(&tree.task("shared/file"))), "earlier_run");
}

#[test]
fn a_process_counts_if_it_exists_and_is_not_of_the_run() {
    let mut task = Tree::with("").task("");
    let parent = std::os::unix::process::parent_id() as i32;
    for (process, found) in [(parent, ""), (i32::MAX, ""), (1, "other_processes")] {
        task.targets.process = process;
        // In a container, the parent can be the first process.
        if (process, parent) != (1, 1) {
            assert_eq!(names(reach(&task)), found, "{process}");
        }
    }
}

#[test]
fn the_stand_in_is_bound_last_and_before_anything_becomes_read_only() {
    let options = ["--tmpfs", "/", "--remount-ro", "/"].map(OsString::from);
    assert_eq!(
        showing(&options, &"me".into()).join(" ".as_ref()),
        "--tmpfs / --ro-bind me me --remount-ro / --ro-bind me me"
    );
}

#[test]
fn bubblewraps_words_become_a_cause() {
    for (words, cause) in [
        ("Unknown option --disable-userns", Cause::TooOld),
        (
            "Can't mount proc on /newroot/proc: Operation not permitted",
            Cause::Proc,
        ),
        ("No permissions to create new namespace", Cause::Namespaces),
        ("setting up uid map: Permission denied", Cause::Namespaces),
        (
            "loopback: Failed RTM_NEWADDR: Operation not permitted",
            Cause::Namespaces,
        ),
        (
            "Failed to make / slave: Permission denied",
            Cause::Namespaces,
        ),
        ("Can't find source path /x", Cause::Other),
    ] {
        assert_eq!(Cause::of(format!("bwrap: {words}\n").as_bytes()), cause);
    }
}
