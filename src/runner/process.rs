//! The server's side of a command's run: feed stdin, read stdout up to the cap, and await the
//! supervisor's report.

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, Read};
use std::os::unix::ffi::OsStringExt;
use std::pin::pin;
use std::process::Stdio;
use std::sync::Arc;
use std::time::Duration;

use rustix::process::Pid;
use secrecy::{ExposeSecret, SecretSlice};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::UnixStream;
use tokio::net::unix::pipe;
use tokio::sync::{oneshot, watch};
use tokio::time::timeout;

use super::failure::Stop;
use super::lifeline::{self, Bubblewrap, End, Order, Plan, Report};
use super::{Host, Reason};
use crate::policy::{Command, Confinement};
use crate::secret::Secret;

/// How long a supervisor has to report: after the deadline, and after it was told to stop, as in a
/// shutdown.
const GRACE: Duration = Duration::from_secs(5);
const SHORT_GRACE: Duration = Duration::from_millis(1500);
/// How long it then has to remove the directory.
const REMOVAL: Duration = Duration::from_secs(600);
/// How long a shutdown waits for directories to go. Their supervisors finish the job without the
/// server.
const DRAIN: Duration = Duration::from_millis(1500);

pub struct Process {
    host: Arc<Host>,
    run_order: SecretSlice<u8>,
    sweep_order: Vec<u8>,
    timeout: Duration,
    output_cap: usize,
    is_rehearsal: bool,
    /// Each task that still has a supervisor holds a receiver.
    busy: watch::Sender<()>,
}

pub struct Ran {
    pub stdout: Result<Vec<u8>, Stop>,
    /// Empty, except for a made-up call or the probe.
    pub kept: Kept,
}

/// The command's raw output, kept only where the input holds no user's text.
#[derive(Default)]
pub struct Kept {
    /// Kept even if the run failed.
    pub stdout: Vec<u8>,
    pub stderr: Vec<u8>,
}

impl<S: Into<Stop>> From<S> for Ran {
    fn from(stop: S) -> Self {
        Self {
            stdout: Err(stop.into()),
            kept: Kept::default(),
        }
    }
}

struct Started {
    supervisor: Pid,
    lifeline: UnixStream,
    stdin: pipe::Sender,
    stdout: pipe::Receiver,
}

impl Process {
    /// What a supervisor needs to know in order to run the command.
    pub fn plan(command: &Command, timeout: Duration) -> Plan {
        let value = |secret: &SecretSlice<u8>| OsString::from_vec(secret.expose_secret().to_vec());
        let text = |secret: &Secret| OsString::from(secret.expose_secret());
        let variable = |(name, secret): &(String, _)| (name.clone(), value(secret));
        let bubblewrap = match &command.confinement {
            Confinement::None | Confinement::ByHand(_) => None,
            Confinement::Profile(sandbox) => Some(Bubblewrap {
                program: sandbox.bubblewrap.clone().into(),
                options: sandbox.options.iter().map(value).collect(),
            }),
        };
        Plan {
            bubblewrap,
            program: text(&command.program),
            args: command.args.iter().map(text).collect(),
            env: command.env.iter().map(variable).collect(),
            fresh_home: command.fresh_home,
            temp_root: command.temp_root.clone().into(),
            timeout,
            memory_bytes: command.memory_bytes,
            file_bytes: command.file_bytes,
            keep_stderr: false,
        }
    }

    pub fn new(host: Arc<Host>, plan: Plan, output_cap: usize) -> Arc<Self> {
        Arc::new(Self {
            host,
            sweep_order: lifeline::encode(&Order::Sweep {
                temp_root: plan.temp_root.clone(),
            }),
            timeout: plan.timeout,
            is_rehearsal: plan.keep_stderr,
            run_order: lifeline::encode(&Order::Run(plan)).into(),
            output_cap,
            busy: watch::Sender::new(()),
        })
    }

    pub fn begin_sweep(self: &Arc<Self>) {
        self.in_background(|process| async move { process.sweep().await });
    }

    /// The work is a task of its own, so that a run is ended and tidied even if this future is
    /// dropped.
    pub async fn run(self: &Arc<Self>, input: Vec<u8>, cancel: impl Future<Output = ()>) -> Ran {
        let (wanted, unwanted) = oneshot::channel::<()>();
        let (deliver, mut delivered) = oneshot::channel();
        self.in_background(|process| async move {
            process.run_and_clean_up(input, unwanted, deliver).await
        });
        let ran = tokio::select! {
            ran = &mut delivered => ran,
            () = cancel => {
                drop(wanted);
                delivered.await
            }
        };
        ran.unwrap_or_else(|_| Reason::SupervisorLost.into())
    }

    /// Waits a short while for the directories of finished runs to be removed.
    pub async fn drain(&self) {
        let _ = timeout(DRAIN, self.busy.closed()).await;
    }

    fn in_background<F: Future<Output = ()> + Send + 'static>(
        self: &Arc<Self>,
        work: impl FnOnce(Arc<Self>) -> F,
    ) {
        let (busy, work) = (self.busy.subscribe(), work(Arc::clone(self)));
        tokio::spawn(async move {
            work.await;
            drop(busy);
        });
    }

    async fn run_and_clean_up(
        &self,
        input: Vec<u8>,
        unwanted: oneshot::Receiver<()>,
        deliver: oneshot::Sender<Ran>,
    ) {
        let Ok(started) = self.start() else {
            let _ = deliver.send(Reason::SpawnFailed.into());
            return;
        };
        let supervisor = started.supervisor;
        let (reported, ran) = self.exchange(started, input, unwanted).await;
        if !reported {
            self.host.abandon(supervisor).await;
        }
        let _ = deliver.send(ran);
        if !(reported && self.host.finish(supervisor, REMOVAL).await) {
            self.sweep().await;
        }
    }

    fn start(&self) -> io::Result<Started> {
        let ((their_stdin, stdin), (stdout, their_stdout)) = (io::pipe()?, io::pipe()?);
        let (stdin, stdout) = (
            pipe::Sender::from_owned_fd(stdin.into())?,
            pipe::Receiver::from_owned_fd(stdout.into())?,
        );
        let (supervisor, lifeline) = self.host.start(their_stdin.into(), their_stdout.into())?;
        Ok(Started {
            supervisor,
            lifeline,
            stdin,
            stdout,
        })
    }

    /// The result of the run, and whether the supervisor reported that its processes are dead.
    async fn exchange(
        &self,
        started: Started,
        input: Vec<u8>,
        unwanted: oneshot::Receiver<()>,
    ) -> (bool, Ran) {
        let Started {
            mut lifeline,
            mut stdin,
            stdout,
            ..
        } = started;
        let (reports, mut orders) = lifeline.split();
        let mut report = pin!(timeout(self.timeout + GRACE, read_report(reports)));
        let mut output = Vec::new();
        let mut stdout = stdout.take(self.output_cap as u64 + 1);
        let feed = async {
            let _ = orders.write_all(self.run_order.expose_secret()).await;
            // A child need not read its input.
            let _ = stdin.write_all(&input).await;
            drop(stdin);
            std::future::pending().await
        };
        let overflow = async {
            while let Ok(1..) = stdout.read_buf(&mut output).await {}
            if output.len() <= self.output_cap {
                std::future::pending().await
            }
        };
        let first = tokio::select! {
            report = &mut report => Ok(report),
            () = feed => Err(Stop::Cancelled),
            () = overflow => Err(Reason::OutputTooLong.into()),
            _ = unwanted => Err(Stop::Cancelled),
        };
        let (report, stop) = match first {
            Ok(report) => (report.ok().flatten(), None),
            Err(stop) => {
                let _ = orders.shutdown().await;
                (
                    timeout(SHORT_GRACE, report)
                        .await
                        .ok()
                        .and_then(Result::ok)
                        .flatten(),
                    Some(stop),
                )
            }
        };
        let Some(Report { end, stderr }) = report else {
            return (false, stop.unwrap_or(Reason::SupervisorLost.into()).into());
        };
        let drained = self.take_the_rest(&mut output, stdout);
        let kept = if self.is_rehearsal {
            Kept {
                stdout: output.clone(),
                stderr,
            }
        } else {
            Kept::default()
        };
        let stdout = match (stop, end) {
            (Some(stop), _) => Err(stop),
            (None, End::Exited(0)) => drained.map(|()| output),
            (None, End::Exited(status)) => Err(Reason::ExitStatus.with_status(status).into()),
            (None, End::Signalled(signal)) => Err(Reason::Signal.with_status(signal).into()),
            (None, End::TimedOut) => Err(Reason::Timeout.into()),
            (None, End::NotStarted) => Err(Reason::SpawnFailed.into()),
            (None, End::Abandoned) => Err(Reason::SupervisorLost.into()),
        };
        (true, Ran { stdout, kept })
    }

    /// Takes what is still in the pipe without waiting for its end: a run ends when the command
    /// exits.
    fn take_the_rest(
        &self,
        output: &mut Vec<u8>,
        stdout: tokio::io::Take<pipe::Receiver>,
    ) -> Result<(), Stop> {
        let room = stdout.limit();
        let pipe = stdout
            .into_inner()
            .into_nonblocking_fd()
            .map_err(|_| Reason::SupervisorLost)?;
        let _ = File::from(pipe).take(room).read_to_end(output);
        if output.len() > self.output_cap {
            Err(Reason::OutputTooLong.into())
        } else {
            Ok(())
        }
    }

    /// Removes the directories of dead runs. A command may have built one to exhaust whoever walks
    /// it, so a fresh supervisor does this and not the server.
    async fn sweep(&self) {
        if let Ok((sweeper, mut lifeline)) = self.host.start(Stdio::null(), Stdio::null()) {
            let _ = lifeline.write_all(&self.sweep_order).await;
            self.host.finish(sweeper, REMOVAL).await;
        }
    }
}

async fn read_report(lifeline: impl tokio::io::AsyncRead + Unpin) -> Option<Report> {
    /// Above the longest report, in which each byte of stderr takes four.
    const LIMIT: u64 = 5 * lifeline::STDERR_CAP as u64;
    let mut line = Vec::new();
    BufReader::new(lifeline.take(LIMIT))
        .read_until(b'\n', &mut line)
        .await
        .ok()?;
    serde_json::from_slice(&line).ok()
}
