//! A server that is never root, with a hostile stand-in for its answerer and a `TMPDIR` that the
//! test can inspect.

use std::collections::BTreeMap;
use std::fs::{self, Permissions};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::os::unix::fs::{PermissionsExt, chown};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use rustix::process::{Pid, PidfdFlags, Signal, pidfd_open, pidfd_send_signal};
use serde_json::{Value, json};

use crate::support::{
    BIN, Client, Ran, Server, Setup, command_with_clean_environment, run, wait_until,
};

const NOBODY: u32 = 65534;

static HOSTILE: LazyLock<PathBuf> = LazyLock::new(|| {
    let source = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/stand_ins/hostile.rs");
    let mut version = DefaultHasher::new();
    fs::read(source).unwrap().hash(&mut version);
    let built =
        Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("hostile-{:x}", version.finish()));
    if !built.exists() {
        let scratch = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
        run(Command::new("rustc")
            .args(["--edition=2024", "-Cstrip=symbols", source, "--out-dir"])
            .arg(scratch.path()))
        .exits(0);
        fs::rename(scratch.path().join("hostile"), &built).unwrap();
    }
    built
});

/// What should come of an act: the reply's text, or a failure's reason and status.
pub type Expected = Result<&'static str, (&'static str, Option<i64>)>;

pub const IS_CONFINED: bool = crate::PROFILE.is_some();

/// What comes of an attack on the supervisor, which a confined run cannot reach.
pub const SABOTAGE: Expected = match IS_CONFINED {
    true => Ok("done"),
    false => Err(("supervisor_lost", None)),
};

pub struct Arena {
    pub setup: Setup,
}

impl Arena {
    pub fn new() -> Self {
        let arena = Self {
            setup: Setup::on_sqlite(),
        };
        for directory in ["", "tmp", "notes", "home"].map(|name| arena.path(name)) {
            fs::create_dir_all(&directory).unwrap();
            fs::set_permissions(&directory, Permissions::from_mode(0o755)).unwrap();
            chown(directory, unprivileged_id(), unprivileged_id()).unwrap();
        }
        fs::write(arena.path("notes/precious"), "").unwrap();
        // The build directory may be closed to that user.
        for (from, name) in [(Path::new(BIN), "semula"), (&HOSTILE, "hostile")] {
            if fs::hard_link(from, arena.path(name)).is_err() {
                run(Command::new("cp").arg(from).arg(arena.path(name))).exits(0);
            }
        }
        let (command, tmp, home) = (
            json!([arena.path("hostile"), arena.path("notes")]),
            arena.text("tmp"),
            arena.text("home"),
        );
        let arena = match crate::PROFILE {
            Some(profile) => arena
                .env("PATH", &path_with_bubblewrap())
                .env("SEMULA_ANSWERER_CONFINE", profile)
                .env("SEMULA_ANSWERER_READ", "notes"),
            None => arena,
        };
        arena
            .answerer(command)
            .env("TMPDIR", &tmp)
            .env("HOME", &home)
            .env("SEMULA_ANSWERER_CONCURRENCY", "1")
    }

    pub fn env(self, name: &str, value: &str) -> Self {
        Self {
            setup: self.setup.env(name, value),
        }
    }

    /// Makes a file, and the directories above it, for the arena's user.
    pub fn write(&self, name: &str, content: &str, mode: u32) {
        // By another process: a file that this one had open for writing could not be run at once.
        let script = r#"umask 022; mkdir -p "${0%/*}"; printf %s "$1" > "$0"; chmod "$2" "$0""#;
        let arguments = [
            "-ec",
            script,
            &self.text(name),
            content,
            &format!("{mode:o}"),
        ];
        run(self
            .command("/bin/sh")
            .env("PATH", "/usr/bin:/bin")
            .args(arguments))
        .exits(0);
    }

    pub fn answerer(self, command: Value) -> Self {
        self.env("SEMULA_ANSWERER_COMMAND", &command.to_string())
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.setup.dir().canonicalize().unwrap().join(name)
    }

    pub fn text(&self, name: &str) -> String {
        self.path(name).display().to_string()
    }

    /// A program in the arena, or at an absolute path, with the arena's settings and user.
    pub fn command(&self, program: &str) -> Command {
        let mut command = self
            .setup
            .apply_to(command_with_clean_environment(self.path(program)));
        if let Some(id) = unprivileged_id() {
            command.uid(id).gid(id);
        }
        command
    }

    pub fn semula(&self, arguments: &[&str]) -> Ran {
        run(self.command("semula").args(arguments))
    }

    pub fn start(&self) -> Server {
        self.start_with(self.command("semula").arg("serve"))
    }

    pub fn start_with(&self, serve: &mut Command) -> Server {
        let server = self.setup.start_with(serve);
        server.configure(json!({"answerer": true, "fail_fast": true}));
        server
    }

    /// The stand-in's live processes, wherever they have moved to.
    pub fn processes(&self) -> usize {
        self.processes_of("hostile")
    }

    pub fn processes_of(&self, program: &str) -> usize {
        let name = format!("{}\0", self.text(program));
        processes()
            .filter(|(line, _)| line.starts_with(&name))
            .count()
    }

    /// Until `act:wait-for-gate` has its daemon. It tells by its name, since it may have nowhere to
    /// write.
    pub fn wait_until_at_the_gate(&self) {
        let program = self.text("hostile");
        wait_until("the run to begin", || {
            processes().any(|(line, name)| line.starts_with(&program) && name == "waiting\n")
        });
    }

    pub fn directories(&self) -> usize {
        fs::read_dir(self.path("tmp")).unwrap().count()
    }

    #[track_caller]
    pub fn wait_until_clean(&self) {
        // A bubblewrap has the stand-in among its arguments.
        let program = self.text("hostile");
        wait_until("no process and no directory", || {
            self.directories() == 0 && !processes().any(|(line, _)| line.contains(&program))
        });
        assert!(self.path("notes/precious").exists(), "a link was followed");
    }

    /// No process, zombie or directory is left, and the server's one slot answers the next call.
    #[track_caller]
    pub fn assert_recovered(&self, server: &Server) {
        self.wait_until_clean();
        wait_until("the server to have no child", || {
            children_of(server.child.id()).is_empty()
        });
        assert_eq!(server.ask("act:answer afterwards").content(), "done");
    }
}

/// The command line and the name of each process.
fn processes() -> impl Iterator<Item = (String, String)> {
    fs::read_dir("/proc")
        .unwrap()
        .flatten()
        .filter_map(|entry| {
            let read = |part| fs::read_to_string(entry.path().join(part)).ok();
            read("cmdline").zip(read("comm"))
        })
}

/// The system's directories, after `TEST_BWRAP_DIR`, which holds another version to test.
pub fn path_with_bubblewrap() -> String {
    let other = std::env::var("TEST_BWRAP_DIR").map(|directory| directory + ":");
    other.unwrap_or_default() + "/usr/bin:/bin"
}

fn unprivileged_id() -> Option<u32> {
    rustix::process::geteuid().is_root().then_some(NOBODY)
}

/// Zombies included.
pub fn children_of(parent: u32) -> Vec<u32> {
    let child = |entry: fs::DirEntry| {
        let stat = fs::read_to_string(entry.path().join("stat")).ok()?;
        let is_child = stat.rsplit_once(") ")?.1.split(' ').nth(1)? == parent.to_string();
        entry
            .file_name()
            .to_str()?
            .parse()
            .ok()
            .filter(|_| is_child)
    };
    fs::read_dir("/proc")
        .unwrap()
        .flatten()
        .filter_map(child)
        .collect()
}

/// By descriptor, and only once it is known to be a child of `parent`, so a pid that is reused
/// cannot be hit.
pub fn signal_children_of(parent: u32, named: &str, signal: Signal) {
    for child in children_of(parent) {
        let Ok(process) = pidfd_open(Pid::from_raw(child as i32).unwrap(), PidfdFlags::empty())
        else {
            continue;
        };
        let name = fs::read(format!("/proc/{child}/cmdline")).unwrap_or_default();
        if name.starts_with(named.as_bytes()) && children_of(parent).contains(&child) {
            let _ = pidfd_send_signal(process, signal);
        }
    }
}

/// Makes a call. A failure must leave it parked, with that reason, and open to an answer by hand.
#[track_caller]
pub fn assert_outcome(server: &Client, prompt: &str, expected: Expected) {
    let reply = server.ask(prompt);
    let act = prompt.split(' ').next().unwrap();
    match expected {
        Ok(text) => assert_eq!(reply.content(), text, "{act}"),
        Err((reason, status)) => {
            let error = reply.refused(424, "semula_answerer_failed");
            let message = error["error"]["message"].as_str().unwrap();
            let row = server
                .pending()
                .into_iter()
                .find(|row| message.contains(row["id"].as_str().unwrap()))
                .unwrap();
            let found = &row["answerer"];
            assert_eq!(
                (found["reason"].as_str(), found["status"].as_i64()),
                (Some(reason), status),
                "{act}"
            );
            assert_eq!(
                server.answer(&row, &json!({"content": "by hand"})).status,
                200
            );
        }
    }
}

/// The `name=value` lines that the stand-in answered with.
pub fn described(server: &Client, prompt: &str) -> BTreeMap<String, String> {
    let pair = |line: &str| {
        line.split_once('=')
            .map(|(name, value)| (name.to_owned(), value.to_owned()))
    };
    server
        .ask(prompt)
        .content()
        .lines()
        .filter_map(pair)
        .collect()
}
