//! How the supervisor starts one command: its variables and directories, its limits, and the
//! bubblewrap around it if it has a profile.

use std::ffi::OsString;
use std::io::{self, PipeReader, Read};
use std::os::fd::AsRawFd;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};

use rustix::io::{FdFlags, fcntl_setfd, ioctl_fionbio};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use super::directory::RunDirectory;
use super::lifeline::{End, Plan};

/// bubblewrap writes two short lines of JSON.
const STATUS_BYTES: u64 = 4096;

pub struct Launched {
    pub child: Child,
    /// Where bubblewrap says whether the command ran.
    status: Option<PipeReader>,
}

pub fn launch(plan: &Plan, directory: &RunDirectory) -> io::Result<Launched> {
    limit(Resource::Data, plan.memory_bytes)?;
    limit(Resource::Fsize, plan.file_bytes)?;
    let Some(bubblewrap) = &plan.bubblewrap else {
        let child = spawn(&mut Command::new(&plan.program), plan, directory)?;
        return Ok(Launched {
            child,
            status: None,
        });
    };
    let (status, for_bubblewrap) = io::pipe()?;
    ioctl_fionbio(&status, true)?;
    // bubblewrap closes it before it starts the command.
    fcntl_setfd(&for_bubblewrap, FdFlags::empty())?;
    let mut command = Command::new(&bubblewrap.program);
    command
        .args(&bubblewrap.options)
        .args(["--json-status-fd", &for_bubblewrap.as_raw_fd().to_string()])
        .arg("--")
        .arg(&plan.program);
    Ok(Launched {
        child: spawn(&mut command, plan, directory)?,
        status: Some(status),
    })
}

fn spawn(command: &mut Command, plan: &Plan, directory: &RunDirectory) -> io::Result<Child> {
    command
        .args(&plan.args)
        .env_clear()
        .envs(passable(&plan.env))
        .env("TMPDIR", directory.part("tmp"));
    if plan.fresh_home {
        command.env("HOME", directory.part("home"));
    }
    command.stderr(if plan.keep_stderr {
        Stdio::piped()
    } else {
        Stdio::null()
    });
    command
        .current_dir(directory.part("work"))
        .process_group(0)
        .spawn()
}

/// The policy has refused `SEMULA_` names already. They are dropped again in case it ever fails to.
pub(super) fn passable(env: &[(String, OsString)]) -> impl Iterator<Item = (&String, &OsString)> {
    env.iter()
        .filter(|(name, _)| !name.to_ascii_uppercase().starts_with("SEMULA_"))
        .map(|(name, value)| (name, value))
}

/// Set on the supervisor, for the command to inherit: nothing safe can run between fork and exec.
/// The supervisor needs far less than the least limit. A lower limit that is in force stays.
fn limit(resource: Resource, most: Option<u64>) -> io::Result<()> {
    let Some(most) = most else { return Ok(()) };
    let lowered = |old: Option<u64>| Some(old.map_or(most, |old| old.min(most)));
    let Rlimit { current, maximum } = getrlimit(resource);
    let (current, maximum) = (lowered(current), lowered(maximum));
    Ok(setrlimit(resource, Rlimit { current, maximum })?)
}

impl Launched {
    /// How the command ended, given how the child did. They differ only under bubblewrap, which
    /// exits with 1 if it could not start the command, and with 128 + n after signal n.
    pub fn end_of_command(self, end: End) -> End {
        let (Some(status), End::Exited(code)) = (self.status, end) else {
            return end;
        };
        let mut said = Vec::new();
        let _ = status.take(STATUS_BYTES).read_to_end(&mut said);
        match code {
            _ if !String::from_utf8_lossy(&said).contains("\"exit-code\"") => End::NotStarted,
            129..=192 => End::Signalled(code - 128),
            _ => end,
        }
    }
}
