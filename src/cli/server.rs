//! Starting and stopping a server, for `serve` and for `run`.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::process::ExitCode;
use std::sync::Arc;
use std::thread::available_parallelism;
use std::time::Duration;

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use signal_hook::consts::SIGXFSZ;
use tokio::net::{TcpListener, TcpSocket};
use tokio::signal::unix::{Signal, SignalKind, signal};
use tokio::task::JoinSet;
use tokio::time::timeout;

use super::check::wants_colour;
use super::data_dir::DataDir;
use super::exit::{self, Done, Exit};
use super::report::ReportText;
use crate::bundle::Loaded;
use crate::model::Clock;
use crate::policy::{self, Approved, Environment, Options};
use crate::runner::{self, Host, Hosting, Runner, StartError, Upstream};
use crate::secret::log::{self, log};
use crate::secret::terminal::printable;
use crate::service::{Opened, Run, RunSetup, Service, new_key};
use crate::store::Location;
use crate::wire::{Code, Problem};
use crate::worker::Source;
use crate::{api, worker};

/// With the time to flush the log, these add up to less than the 5 s in which a server has to exit.
const TIME_TO_END_WORK: Duration = Duration::from_millis(3000);
const TIME_TO_CLOSE_STORAGE: Duration = Duration::from_millis(1200);
const STACK_BYTES: usize = 8 << 20;
/// With the main thread and the log's, these stay below 64. The spare ones take over while a thread
/// is in slow work or in SQLite.
const MOST_WORKING_THREADS: usize = 16;
const SPARE_THREADS: usize = 44;
const LISTEN_BACKLOG: u32 = 4096;
const WANTED_DESCRIPTORS: u64 = 20_000;

/// Judges the settings exactly as `--check` does, makes this process fit to host runs, and runs
/// `body` in it. The settings are read only then: the work may move to a fresh child, and a pipe
/// can be read once.
pub fn host(
    settings: impl FnOnce() -> (Environment, Options),
    body: impl AsyncFnOnce(Approved, Host) -> Done,
) -> Done {
    let host = match become_host()? {
        Hosting::Here(host) => host,
        Hosting::Delegated(status) => return Ok(status),
    };
    let (environment, options) = settings();
    let verdict = policy::evaluate(&environment, &options);
    // Before the warnings, so that they cannot hold up a start either.
    if let Some(approved) = &verdict.approved {
        log::start(approved.server().log_level, approved.server().log_format);
    }
    let is_json = verdict
        .approved
        .as_ref()
        .is_some_and(|it| it.server().log_format == log::Format::Json);
    if !is_json {
        exit::eprint(
            &verdict
                .report
                .findings_text(wants_colour(&std::io::stderr(), &environment)),
        );
    }
    let Some(approved) = verdict.approved else {
        return Ok(ExitCode::from(exit::CONFIGURATION));
    };
    if is_json && !verdict.report.findings().is_empty() {
        log!(
            WARN,
            "the settings have warnings, which `semula --check` shows",
            count = verdict.report.findings().len()
        );
    }
    let mut runtime = tokio::runtime::Builder::new_multi_thread();
    if available_parallelism().is_ok_and(|cores| cores.get() > MOST_WORKING_THREADS) {
        runtime.worker_threads(MOST_WORKING_THREADS);
    }
    let runtime = runtime
        .max_blocking_threads(SPARE_THREADS)
        .thread_stack_size(STACK_BYTES)
        .enable_all()
        .build()
        .map_err(|error| Exit::failed(format!("cannot start threads: {error}")))?;
    let done = runtime.block_on(body(approved, host));
    runtime.shutdown_background();
    done
}

pub fn become_host() -> Result<Hosting, Exit> {
    runner::become_host()
        .map_err(|error| Exit::failed(format!("cannot supervise processes here: {error}")))
}

pub struct Running {
    /// Only under `semula run`.
    pub run: Option<Arc<Run>>,
    service: Arc<Service>,
    pub url: String,
    tasks: JoinSet<()>,
    signals: [Signal; 2],
    _data_dir: Option<DataDir>,
}

impl Running {
    /// A server that starts from `recordings` keeps its database in memory, and has no data
    /// directory.
    pub async fn start(
        approved: &Approved,
        host: Host,
        run: Option<RunSetup>,
        recordings: Option<Loaded>,
    ) -> Result<Self, Exit> {
        let settings = approved.server();
        let data_dir = recordings
            .is_none()
            .then(|| DataDir::open(&settings.data_dir))
            .transpose()?;
        let operator_key = match &data_dir {
            Some(data_dir) => settings
                .api_key
                .clone()
                .map_or_else(|| data_dir.operator_key(), Ok)?,
            // A key that nobody has: what an admin changed would not reach the files.
            None => new_key().map_err(Exit::failed)?,
        };
        let runner = Runner::new(approved, host, vec![operator_key.clone()]).await?;
        let upstream = Upstream::new(approved, vec![operator_key.clone()])?;
        let sources = runner.map(Source::from).into_iter();
        let sources: Vec<_> = sources.chain(upstream.map(Source::from)).collect();
        let database;
        let location = match (&data_dir, &settings.database_url) {
            (None, _) => Location::Memory,
            (_, Some(url)) => Location::Postgres(url),
            (Some(data_dir), None) => {
                database = data_dir.database()?;
                Location::File(&database)
            }
        };
        let listener = listen(SocketAddr::new(settings.host, settings.port))?;
        let address = listener.local_addr().map_err(Exit::failed)?;
        let Opened {
            service,
            answerer: worker_principal,
            run,
        } = Service::open(approved, location, &operator_key, run, Clock::SYSTEM).await?;
        if let Some(run) = &run {
            if let Some(recordings) = recordings {
                exit::tell(run.load(recordings).await?);
            }
            run.begin().await?;
        }
        let catch = |kind| {
            signal(kind).map_err(|error| Exit::failed(format!("cannot catch signals: {error}")))
        };
        let signals = [
            catch(SignalKind::terminate())?,
            catch(SignalKind::interrupt())?,
        ];
        // Caught, so that a limit on file size is an error like a full disk, not the end of the
        // server.
        drop(catch(SignalKind::from_raw(SIGXFSZ))?);
        let url = format!("http://{}", reachable(address));
        data_dir
            .iter()
            .try_for_each(|data_dir| data_dir.note_address(&url))?;

        let slots = sources.iter().map(|source| source.slots() as u64).sum();
        let mut tasks = JoinSet::new();
        tasks.spawn(api::serve(
            listener,
            service.clone(),
            settings.quotas,
            api::Places::new(descriptors_for_connections(slots), run.is_none()),
        ));
        let who = Arc::new(worker_principal);
        for source in sources {
            tasks.spawn(worker::run(service.clone(), who.clone(), source));
        }
        let answerer = approved.answerer().map(|answerer| answerer.name());
        log!(
            INFO,
            "listening",
            address = address,
            answerer = answerer,
            upstream = approved.upstream().map(|_| true),
            policy_digest = approved.digest()
        );
        Ok(Self {
            run: run.map(Arc::new),
            service,
            url,
            tasks,
            signals,
            _data_dir: data_dir,
        })
    }

    /// An error if a part of the server has ended by itself: half a server must not go on.
    pub async fn told_to_stop(&mut self) -> Result<(), Exit> {
        let [terminate, interrupt] = &mut self.signals;
        tokio::select! {
            _ = terminate.recv() => Ok(()),
            _ = interrupt.recv() => Ok(()),
            _ = self.tasks.join_next() => Err(Exit::failed("stopped after an internal error")),
        }
    }

    /// Kills the runs and releases the held calls. The storage stays open until [`Self::close`].
    pub async fn end_work(&mut self) {
        log!(INFO, "stopping");
        self.service.stop.begin();
        let _ = timeout(TIME_TO_END_WORK, async {
            while self.tasks.join_next().await.is_some() {}
        })
        .await;
    }

    pub async fn close(self) {
        let closing = async {
            if let Some(run) = &self.run {
                let _ = run.end().await;
            }
            self.service.close().await;
        };
        let _ = timeout(TIME_TO_CLOSE_STORAGE, closing).await;
    }
}

impl From<StartError> for Exit {
    fn from(error: StartError) -> Self {
        match error {
            StartError::Bearer | StartError::NoRoots | StartError::NoSubreaper(_) => {
                Self::failed(error)
            }
            StartError::Unmeasured(_) | StartError::InReach(_) => {
                Self::new(exit::CONFIGURATION, error)
            }
        }
    }
}

impl From<Problem> for Exit {
    fn from(problem: Problem) -> Self {
        match problem.code {
            Code::NOT_FOUND => Self::new(exit::NOT_FOUND, problem.message),
            Code::INVALID_BUNDLE => Self::new(exit::REJECTED, printable(&problem.message)),
            _ => Self::failed(problem.message),
        }
    }
}

fn listen(address: SocketAddr) -> Result<TcpListener, Exit> {
    let socket = if address.is_ipv4() {
        TcpSocket::new_v4()
    } else {
        TcpSocket::new_v6()
    };
    let listening = socket.and_then(|socket| {
        socket.set_reuseaddr(true)?;
        socket.bind(address)?;
        socket.listen(LISTEN_BACKLOG)
    });
    listening.map_err(|error| {
        Exit::failed(format!(
            "cannot listen on {address}: {error}. Choose another --port or --host; port 0 picks a \
             free one."
        ))
    })
}

fn reachable(address: SocketAddr) -> SocketAddr {
    match address.ip() {
        IpAddr::V4(Ipv4Addr::UNSPECIFIED) => {
            SocketAddr::new(Ipv4Addr::LOCALHOST.into(), address.port())
        }
        IpAddr::V6(Ipv6Addr::UNSPECIFIED) => {
            SocketAddr::new(Ipv6Addr::LOCALHOST.into(), address.port())
        }
        _ => address,
    }
}

/// Every held call is an open connection, and the usual limit of 1,024 descriptors is soon reached.
fn descriptors_for_connections(slots: u64) -> u64 {
    let Rlimit { current, maximum } = getrlimit(Resource::Nofile);
    let wanted = maximum.unwrap_or(u64::MAX).min(WANTED_DESCRIPTORS);
    if current.is_some_and(|current| current < wanted) {
        let _ = setrlimit(
            Resource::Nofile,
            Rlimit {
                current: Some(wanted),
                maximum,
            },
        );
    }
    let limit = getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX);
    limit.saturating_sub(64 + 8 * slots).max(limit / 4)
}
