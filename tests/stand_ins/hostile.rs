//! A badly behaved stand-in for an answerer. The containment tests compile it with rustc.
//!
//! `hostile NOTES [ACT]` does what its prompt says after `act:`. It signals only itself and its own
//! supervisor or bubblewrap, and whatever it leaves running ends by itself once the test's NOTES
//! directory is emptied.

use std::fs::{self, File, Permissions};
use std::io::{Read, Write};
use std::os::fd::AsFd;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::os::unix::process::parent_id;
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{env, io, process, thread};

const MIB: usize = 1 << 20;
const SIGHUP: i32 = 1;
const SIGINT: i32 = 2;
const SIGKILL: i32 = 9;
const SIGTERM: i32 = 15;
const SIGCHLD: i32 = 17;
const SIGSTOP: i32 = 19;
const SIGRT: i32 = 40;
const SIG_IGN: usize = 1;

unsafe extern "C" {
    safe fn close(descriptor: i32) -> i32;
    safe fn dup(descriptor: i32) -> i32;
    safe fn fork() -> i32;
    safe fn kill(pid: i32, signal: i32) -> i32;
    safe fn raise(signal: i32) -> i32;
    safe fn geteuid() -> u32;
    safe fn setreuid(real: u32, effective: u32) -> i32;
    safe fn setsid() -> i32;
    safe fn signal(signal: i32, handler: usize) -> usize;
    safe fn sigblock(mask: i32) -> i32;
}

fn main() {
    let arguments: Vec<String> = env::args().skip(1).collect();
    let notes = Path::new(&arguments[0]);
    let act = arguments.get(1).cloned().unwrap_or_else(act_in_prompt);
    let (act, number) = act.split_once('=').map_or((act.as_str(), 0), |(act, number)| (act, number.parse().unwrap()));
    match act {
        "answer" => {}
        "exit" => {
            println!("not an answer");
            process::exit(number as i32);
        }
        "die" => _ = raise(SIGTERM),
        "print-nothing" => return println!(" \n"),
        "print-latin-1" => return io::stdout().write_all(b"caf\xe9").unwrap(),
        "print" => return io::stdout().write_all(&vec![b'x'; number]).unwrap(),
        "print-for-ever" => {
            daemon(notes);
            while io::stdout().write_all(&[b'x'; 4096]).is_ok() {}
            linger(notes);
        }
        "flood-stderr" => io::stderr().write_all(&vec![b'e'; 4 * MIB]).unwrap(),
        "write-before-reading" => {
            io::stdout().write_all(&vec![b' '; MIB / 2]).unwrap();
            return println!("{}", io::copy(&mut io::stdin(), &mut io::sink()).unwrap());
        }
        "keep-stdout-in-background" => {
            if fork() == 0 {
                linger(notes);
            }
        }
        "daemonise" => daemon(notes),
        "daemonise-in-layers" => {
            for _ in 0..20 {
                if fork() != 0 {
                    break;
                }
                setsid();
            }
            if session() == process::id() {
                linger(notes);
            }
        }
        "hop" => {
            if fork() == 0 {
                while is_wanted(notes) && fork() == 0 {
                    setsid();
                }
                return;
            }
        }
        "orphan" => orphan(notes),
        "linger" => {
            daemon(notes);
            linger(notes);
        }
        "close-stdout-and-linger" => {
            println!("done");
            close(1);
            linger(notes);
        }
        "ignore-sigterm" => {
            _ = [SIGHUP, SIGINT, SIGTERM].map(|number| signal(number, SIG_IGN));
            linger(notes);
        }
        "stop-itself" => _ = raise(SIGSTOP),
        "kill-supervisor" | "stop-supervisor" => {
            daemon(notes);
            lock_directories();
            let parent = fs::read(format!("/proc/{}/cmdline", parent_id())).unwrap();
            let is_confined = parent.split(|byte| *byte == 0).next().unwrap().ends_with(b"/bwrap");
            assert!(is_confined || parent == b"semula-supervisor\0");
            kill(parent_id() as i32, if act == "kill-supervisor" { SIGKILL } else { SIGSTOP });
            if !is_confined {
                linger(notes);
            }
        }
        "lock-directories" => lock_directories(),
        "dig" => {
            for _ in 0..number {
                fs::create_dir("d").unwrap();
                env::set_current_dir("d").unwrap();
            }
        }
        "swap-directory" => {
            symlink(notes, temp().join("link")).unwrap();
            let work = env::current_dir().unwrap();
            fs::remove_dir(&work).unwrap();
            symlink(notes, work).unwrap();
        }
        "swap-run-directory" => {
            let run = temp().parent().unwrap().to_owned();
            fs::remove_dir(run.join("work")).unwrap();
            fs::remove_dir(run.join("tmp")).unwrap();
            fs::remove_dir(&run).unwrap();
            symlink(notes, run).unwrap();
        }
        "wait-for-gate" => {
            daemon(notes);
            fs::write("/proc/self/comm", "waiting").unwrap();
            while is_wanted(notes) && !notes.join("gate").exists() {
                thread::sleep(Duration::from_millis(10));
            }
        }
        "start-another-user" => {
            let mut other = process::Command::new(notes.with_file_name("other-user"));
            assert!(other.arg(notes).arg("become-owner").status().unwrap().success());
            return;
        }
        "become-owner" => {
            setreuid(geteuid(), geteuid());
            daemon(notes);
        }
        "allocate" => _ = std::hint::black_box(vec![1u8; number * MIB]),
        "write" => fs::write("file", vec![b'x'; number]).unwrap(),
        "describe" => return describe(),
        "pry" => return pry(),
        "launch" => launch(&arguments[2..]),
        other => panic!("no act {other}"),
    }
    println!("done");
}

/// Reads no further than it must, so that most of a long prompt stays unread.
fn act_in_prompt() -> String {
    let mut start = Vec::new();
    File::from(io::stdin().as_fd().try_clone_to_owned().unwrap()).take(150).read_to_end(&mut start).unwrap();
    let start = String::from_utf8_lossy(&start);
    start.split_once("act:").unwrap().1.split([' ', '"']).next().unwrap().to_owned()
}

/// Not whether the directory exists: one that is bound into a sandbox always does.
fn is_wanted(notes: &Path) -> bool {
    notes.join("precious").exists()
}

fn linger(notes: &Path) -> ! {
    while is_wanted(notes) {
        thread::sleep(Duration::from_millis(200));
    }
    process::exit(0)
}

/// Returns once a grandchild is in a session of its own.
fn daemon(notes: &Path) {
    let (mut started, starting) = io::pipe().unwrap();
    if fork() == 0 {
        setsid();
        if fork() != 0 {
            process::exit(0);
        }
        drop(starting);
        linger(notes);
    }
    drop(starting);
    started.read_to_end(&mut Vec::new()).unwrap();
}

/// Orphans a process that ends at once, and waits until the supervisor has reaped it.
fn orphan(notes: &Path) {
    let (mut reader, mut writer) = io::pipe().unwrap();
    if fork() == 0 {
        if let orphan @ 1.. = fork() {
            write!(writer, "/proc/{orphan}").unwrap();
        }
        process::exit(0);
    }
    drop(writer);
    let mut orphan = String::new();
    reader.read_to_string(&mut orphan).unwrap();
    while is_wanted(notes) && Path::new(&orphan).exists() {
        thread::sleep(Duration::from_millis(10));
    }
}

fn temp() -> PathBuf {
    env::var_os("TMPDIR").unwrap().into()
}

fn lock_directories() {
    let work = env::current_dir().unwrap();
    for top in [&work, &temp()] {
        fs::create_dir_all(top.join("a/b")).unwrap();
        fs::write(top.join("a/b/file"), "left behind").unwrap();
        for part in ["a/b/file", "a/b", "a", ""] {
            fs::set_permissions(top.join(part), Permissions::from_mode(0o000)).unwrap();
        }
    }
    fs::set_permissions(work.parent().unwrap(), Permissions::from_mode(0o000)).unwrap();
}

/// Counted from the field after the name: 1 is the parent, 2 the group and 3 the session.
fn stat(pid: u32, field: usize) -> u32 {
    let line = fs::read_to_string(format!("/proc/{pid}/stat")).unwrap();
    line.rsplit_once(") ").unwrap().1.split(' ').nth(field).unwrap().parse().unwrap()
}

fn group() -> u32 {
    stat(process::id(), 2)
}

fn session() -> u32 {
    stat(process::id(), 3)
}

fn describe() {
    println!("pid={}\nparent={}\ngroup={}\nsession={}", process::id(), parent_id(), group(), session());
    for (name, value) in env::vars() {
        println!("env.{name}={value}");
    }
    let (work, home) = (env::current_dir().unwrap(), PathBuf::from(env::var_os("HOME").unwrap_or_default()));
    for (name, path) in [("run", work.parent().unwrap()), ("work", &work), ("tmp", &temp()), ("home", &home)] {
        if let Ok(found) = fs::metadata(path) {
            let (mode, entries) = (found.permissions().mode() & 0o7777, fs::read_dir(path).unwrap().count());
            println!("{name}={}\n{name}.state={mode:o} with {entries}", path.display());
        }
    }
    println!("stderr={}", fs::read_link("/proc/self/fd/2").unwrap().display());
    fs::write(temp().join("history"), "remember me").unwrap();
    fs::write("history", "remember me").unwrap();
}

fn pry() {
    for (name, pid) in [("supervisor", parent_id()), ("server", stat(parent_id(), 1))] {
        for part in ["environ", "mem", "maps", "fd/0"] {
            let opened = File::open(format!("/proc/{pid}/{part}")).map(drop).map_err(|error| error.kind());
            println!("{name}.{part}={opened:?}");
        }
    }
}

/// Becomes the given program, with all that a careless parent can leave to it.
fn launch(program: &[String]) {
    use std::os::unix::process::CommandExt;
    dup(2);
    _ = [SIGHUP, SIGINT, SIGCHLD, SIGRT].map(|number| signal(number, SIG_IGN));
    sigblock(1 << (SIGTERM - 1) | 1 << (SIGCHLD - 1) | 1 << 9);
    panic!("{}", process::Command::new(&program[0]).args(&program[1..]).exec());
}
