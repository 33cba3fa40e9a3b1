//! Measures what a run can reach. A stand-in takes the command's place, under the same supervisor
//! and bubblewrap, and tries for bait that was laid out for it. Nothing is concluded from
//! bubblewrap's options: they only give the stand-in more places to look.

mod bait;
mod cause;
mod stand_in;

#[cfg(test)]
mod tests;

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::future::pending;
use std::sync::Arc;
use std::time::Duration;

pub use cause::Cause;
pub use stand_in::stand_in_if_asked;

use super::Host;
use super::lifeline::{self, Plan};
use super::process::Process;
use crate::policy::{Command, Confinement, Thing};
use bait::Bait;
use stand_in::{STAND_IN, Task};

const TIMEOUT: Duration = Duration::from_secs(30);
/// Far more than a list of every [`Thing`].
const OUTPUT_CAP: usize = 4096;

/// The things that the stand-in reached.
pub type Reach = BTreeSet<Thing>;

pub struct Unmeasured {
    pub cause: Cause,
    /// bubblewrap's own words, which may quote the command.
    pub(super) stderr: Vec<u8>,
}

impl From<std::io::Error> for Unmeasured {
    fn from(_: std::io::Error) -> Self {
        Self {
            cause: Cause::NoBait,
            stderr: Vec::new(),
        }
    }
}

/// What the command's profile promises to keep from a run. Nothing, if it has no profile.
pub fn promised(command: &Command) -> Reach {
    let Confinement::Profile(sandbox) = &command.confinement else {
        return Reach::new();
    };
    let is_denied = |thing: &Thing| *thing != Thing::Loopback || !sandbox.has_network;
    Thing::ALL.into_iter().filter(is_denied).collect()
}

/// Two runs: the first leaves notes wherever it can, and the second looks for them and the bait.
pub async fn measure(host: &Arc<Host>, command: &Command) -> Result<Reach, Unmeasured> {
    let (plan, options) = with_stand_in(command)?;
    let process = Process::new(host.clone(), plan, OUTPUT_CAP);
    let bait = Bait::lay(&command.private, &command.temp_root)?;
    let run = async |leaves_notes| {
        let task = Task {
            leaves_notes,
            roots: options.clone(),
            searches: matches!(command.confinement, Confinement::ByHand(_)),
            targets: bait.targets.clone(),
        };
        let ran = process.run(lifeline::encode(&task), pending()).await;
        let reach = ran.stdout.ok();
        let reach = reach.and_then(|json| serde_json::from_slice::<Reach>(&json).ok());
        reach.ok_or_else(|| Unmeasured {
            cause: Cause::of(&ran.kept.stderr),
            stderr: ran.kept.stderr,
        })
    };
    let reach = match run(true).await {
        Ok(_) => run(false).await,
        failed => failed,
    };
    process.drain().await;
    reach
}

/// The command's plan with the stand-in in its place, and the options of its bubblewrap.
fn with_stand_in(command: &Command) -> std::io::Result<(Plan, Vec<OsString>)> {
    // Not `/proc/self/exe`, which to bubblewrap is bubblewrap.
    let own = OsString::from(std::env::current_exe()?);
    let mut plan = Plan {
        keep_stderr: true,
        ..Process::plan(command, TIMEOUT)
    };
    if let Confinement::ByHand(count) = command.confinement {
        plan.args.truncate(count);
        let options = plan.args;
        plan.args = showing(&options, &own);
        plan.args.extend(["--".into(), own, STAND_IN.into()]);
        return Ok((plan, options));
    }
    let mut options = Vec::new();
    if let Some(bubblewrap) = &mut plan.bubblewrap {
        options = std::mem::take(&mut bubblewrap.options);
        bubblewrap.options = showing(&options, &own);
    }
    (plan.program, plan.args) = (own, vec![STAND_IN.into()]);
    Ok((plan, options))
}

/// The options, with one file bound at its own path. That is done at the end, so that nothing hides
/// it, and before each `--remount-ro`, after which its mount point could not be made.
fn showing(options: &[OsString], file: &OsString) -> Vec<OsString> {
    let bind = ["--ro-bind".into(), file.clone(), file.clone()];
    let mut all = Vec::new();
    for option in options {
        if option == "--remount-ro" {
            all.extend_from_slice(&bind);
        }
        all.push(option.clone());
    }
    all.extend(bind);
    all
}
