//! `semula recordings review` at a real pseudo-terminal.

use std::fs::File;
use std::io::{Read, Write};
use std::process::{Child, Stdio};
use std::sync::{Arc, Mutex};

use rustix::fs::{Mode, OFlags};
use rustix::io::{FdFlags, fcntl_setfd};
use rustix::pty::{OpenptFlags, grantpt, openpt, ptsname, unlockpt};
use rustix::termios::{LocalModes, tcgetattr};

use super::{Desk, assert_has, entry};
use crate::support::{chat, wait_for, wait_until};

const QUESTION: &str = "[a] accept  [s] skip  [q] quit";
const ASKED: [&str; 3] = ["red apple pies", "green pear tarts", "blue plum jams"];

struct Terminal {
    keyboard: File,
    device: File,
    screen: Arc<Mutex<Vec<u8>>>,
    questions: usize,
    child: Option<Child>,
}

impl Terminal {
    fn new() -> Self {
        let master = openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY).unwrap();
        fcntl_setfd(&master, FdFlags::CLOEXEC).unwrap();
        grantpt(&master).and(unlockpt(&master)).unwrap();
        let name = ptsname(&master, Vec::new()).unwrap();
        let flags = OFlags::RDWR | OFlags::NOCTTY | OFlags::CLOEXEC;
        let device = rustix::fs::open(name, flags, Mode::empty()).unwrap();
        let (keyboard, screen) = (File::from(master), Arc::<Mutex<Vec<u8>>>::default());
        let (mut output, seen) = (keyboard.try_clone().unwrap(), screen.clone());
        std::thread::spawn(move || {
            let mut bytes = [0; 4096];
            while let Ok(count @ 1..) = output.read(&mut bytes) {
                seen.lock().unwrap().extend(&bytes[..count]);
            }
        });
        Self {
            keyboard,
            device: device.into(),
            screen,
            questions: 0,
            child: None,
        }
    }

    fn stream(&self) -> Stdio {
        self.device.try_clone().unwrap().into()
    }

    fn review(&mut self, desk: &Desk, stdin: Stdio) {
        let mut command = desk.0.command();
        command.args(["recordings", "review", "kept", "--report", "report"]);
        command
            .stdin(stdin)
            .stdout(self.stream())
            .stderr(self.stream());
        self.child = Some(command.spawn().unwrap());
    }

    fn screen(&self) -> String {
        String::from_utf8_lossy(&self.screen.lock().unwrap()).replace("\r\n", "\n")
    }

    fn type_in(&mut self, keys: &str) {
        self.keyboard.write_all(keys.as_bytes()).unwrap();
    }

    fn wait_for_question(&mut self) {
        self.questions += 1;
        wait_until("the next question", || {
            self.screen().matches(QUESTION).count() == self.questions
        });
    }

    fn answer(&mut self, key: &str) {
        self.wait_for_question();
        self.type_in(key);
    }

    /// Returns the screen, once the command has ended well and left the terminal as it was.
    fn finish(mut self, last_words: &str) -> String {
        let child = self.child.as_mut().unwrap();
        assert!(wait_for("the review to end", || child.try_wait().unwrap()).success());
        wait_until(last_words, || self.screen().contains(last_words));
        let usual = LocalModes::ICANON | LocalModes::ECHO | LocalModes::ISIG;
        assert!(tcgetattr(&self.device).unwrap().local_modes.contains(usual));
        self.screen()
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("--- screen ---\n{}", self.screen());
        }
        if let Some(child) = &mut self.child {
            let _ = child.kill().and(child.wait());
        }
    }
}

/// With the ids of the misses.
fn three_misses() -> (Desk, Vec<String>) {
    let recorded =
        |(number, asked): (usize, &str)| entry(number, asked.trim_end_matches('s'), "Yum.");
    let desk = Desk::with(&(1..).zip(ASKED).map(recorded).collect::<Vec<_>>());
    let ids = desk.report("report", &ASKED.map(chat));
    (desk, ids)
}

#[test]
fn one_key_accepts_skips_or_quits_and_a_second_review_goes_on_from_there() {
    let ((desk, ids), mut terminal) = (three_misses(), Terminal::new());
    terminal.review(&desk, terminal.stream());
    ["s", "a", "q"]
        .into_iter()
        .for_each(|key| terminal.answer(key));
    let screen = terminal.finish("Wrote 1 alias.");
    let tally = "3 misses: 1 accepted, 1 skipped, 1 left for later.";
    assert_has(
        &screen,
        &["Miss 1 of 3", "Miss 3 of 3", "\u{1b}[32m", "⟦pies⟧", tally],
    );
    assert_eq!(desk.report("second", &ASKED.map(chat)), [&*ids[0], &ids[2]]);

    let (desk, mut terminal) = (Desk(desk.0.env("NO_COLOR", "1")), Terminal::new());
    terminal.review(&desk, terminal.stream());
    ["a", "a"].into_iter().for_each(|key| terminal.answer(key));
    let screen = terminal.finish("3 misses: 2 accepted, 1 served already.");
    assert!(!screen.contains('\u{1b}'), "{screen}");
    assert!(desk.report("third", &ASKED.map(chat)).is_empty());
}

#[test]
fn keys_typed_ahead_accept_nothing_and_ctrl_c_keeps_what_was_accepted() {
    let ((desk, ids), mut terminal) = (three_misses(), Terminal::new());
    terminal.type_in("a\n");
    wait_until("the echo", || terminal.screen() == "a\n");
    terminal.review(&desk, terminal.stream());
    ["s", "a", "\u{3}"]
        .into_iter()
        .for_each(|key| terminal.answer(key));
    terminal.finish("3 misses: 1 accepted, 1 skipped, 1 left for later.");
    assert_eq!(desk.report("second", &ASKED.map(chat)), [&*ids[0], &ids[2]]);
}

#[test]
fn keys_from_a_pipe_are_not_asked_for() {
    let ((desk, _), mut terminal) = (three_misses(), Terminal::new());
    let (keys, mut writer) = std::io::pipe().unwrap();
    writer.write_all(b"a\n").unwrap();
    terminal.review(&desk, keys.into());
    let screen = terminal.finish("3 misses: 3 to decide on.");
    assert!(!screen.contains(QUESTION));
    assert_eq!(desk.aliases(), 0);
}
