//! The lifeline is the socket between the server and a supervisor. One line of JSON passes each
//! way. When the server's end closes, for whatever reason, the supervisor ends the run.

use std::ffi::OsString;
use std::time::Duration;

use serde::{Deserialize, Serialize};

/// The supervisor's `argv[0]`, and its whole command line.
pub const SUPERVISOR: &str = "semula-supervisor";

/// How much stderr is kept of a made-up call.
pub const STDERR_CAP: usize = 16 * 1024;

#[derive(Serialize, Deserialize)]
pub enum Order {
    Run(Plan),
    Sweep { temp_root: OsString },
}

/// Holds the command and its variables in the clear, so it has no `Debug`.
#[derive(Serialize, Deserialize)]
pub struct Plan {
    pub bubblewrap: Option<Bubblewrap>,
    pub program: OsString,
    pub args: Vec<OsString>,
    pub env: Vec<(String, OsString)>,
    pub fresh_home: bool,
    pub temp_root: OsString,
    pub timeout: Duration,
    pub memory_bytes: Option<u64>,
    pub file_bytes: Option<u64>,
    pub keep_stderr: bool,
}

/// What starts the command, if it has a profile.
#[derive(Serialize, Deserialize)]
pub struct Bubblewrap {
    pub program: OsString,
    pub options: Vec<OsString>,
}

/// Sent when the run's processes are dead, before its directory is removed.
#[derive(Serialize, Deserialize)]
pub struct Report {
    pub end: End,
    pub stderr: Vec<u8>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum End {
    Exited(i32),
    Signalled(i32),
    TimedOut,
    NotStarted,
    /// The lifeline closed.
    Abandoned,
}

pub fn encode(message: &impl Serialize) -> Vec<u8> {
    // These types always serialise, and the other side refuses an empty line.
    let mut line = serde_json::to_vec(message).unwrap_or_default();
    line.push(b'\n');
    line
}
