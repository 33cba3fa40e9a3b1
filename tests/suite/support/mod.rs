//! What the tests share: the binary, a server to talk to, and waiting for conditions.

mod control;
mod database;
mod eval;
mod http;
mod provider;
mod server;
mod stand_in;
mod webhook;

use std::process::{Command, Output};
use std::time::{Duration, Instant};

use serde_json::{Value, json};

pub use control::{OPERATOR_KEY, column, id};
pub use eval::Eval;
pub use http::{Client, Reply};
pub use provider::{Provider, UPSTREAM_KEY};
pub use server::{Server, Setup};
pub use stand_in::StandIn;
pub use webhook::Webhook;

pub const BIN: &str = env!("CARGO_BIN_EXE_semula");

/// Long enough for a loaded machine. Only a failing test waits this long.
pub const PATIENCE: Duration = Duration::from_secs(60);

/// The binary, with none of the developer's own settings.
pub fn semula() -> Command {
    command_with_clean_environment(BIN)
}

pub fn command_with_clean_environment(program: impl AsRef<std::ffi::OsStr>) -> Command {
    let mut command = Command::new(program);
    command
        .env_clear()
        .env("PATH", "/usr/bin:/bin")
        .env("HOME", "/nonexistent")
        .env("USER", "tester");
    command
}

#[track_caller]
pub fn wait_for<T>(what: &str, mut look: impl FnMut() -> Option<T>) -> T {
    let deadline = Instant::now() + PATIENCE;
    loop {
        if let Some(found) = look() {
            return found;
        }
        assert!(Instant::now() < deadline, "gave up waiting for {what}");
        std::thread::sleep(Duration::from_millis(10));
    }
}

#[track_caller]
pub fn wait_until(what: &str, mut holds: impl FnMut() -> bool) {
    wait_for(what, || holds().then_some(()));
}

/// A chat request with one user message.
pub fn chat(prompt: &str) -> Value {
    json!({"model": "m", "messages": [{"role": "user", "content": prompt}]})
}

/// The body with these fields added or replaced.
pub fn with(mut body: Value, fields: Value) -> Value {
    body.as_object_mut()
        .unwrap()
        .extend(fields.as_object().unwrap().clone());
    body
}

/// Whether `whole` has all of `part`: objects by key, and lists by position.
pub fn contains(whole: &Value, part: &Value) -> bool {
    match part {
        Value::Object(members) => members
            .iter()
            .all(|(key, member)| contains(&whole[key], member)),
        Value::Array(items) => items
            .iter()
            .enumerate()
            .all(|(index, item)| contains(&whole[index], item)),
        scalar => whole == scalar,
    }
}

/// A finished command.
#[derive(Debug)]
pub struct Ran {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl From<Output> for Ran {
    fn from(output: Output) -> Self {
        Self {
            code: output.status.code(),
            stdout: String::from_utf8_lossy(&output.stdout).into_owned(),
            stderr: String::from_utf8_lossy(&output.stderr).into_owned(),
        }
    }
}

impl Ran {
    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(
            self.code,
            Some(code),
            "stdout:\n{}\nstderr:\n{}",
            self.stdout,
            self.stderr
        );
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|_| panic!("not JSON: {self:?}"))
    }
}

pub fn run(command: &mut Command) -> Ran {
    command.output().unwrap().into()
}

/// Takes the `Child`, not a number: until it is reaped, its id cannot be anyone else's.
pub fn signal(child: &mut std::process::Child, signal: rustix::process::Signal) {
    if child.try_wait().unwrap().is_none() {
        rustix::process::kill_process(rustix::process::Pid::from_child(child), signal).unwrap();
    }
}
