//! Why a run can fail. A failure has no field that could carry what the child printed.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Failure {
    pub reason: Reason,
    /// The exit status, the signal's number or the HTTP status.
    pub status: Option<i32>,
}

impl From<Reason> for Failure {
    fn from(reason: Reason) -> Self {
        Self {
            reason,
            status: None,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Reason {
    SpawnFailed,
    ExitStatus,
    Signal,
    Timeout,
    NoOutput,
    OutputTooLong,
    NotUtf8,
    SecretInOutput,
    SupervisorLost,
    HttpStatus,
    Unreachable,
    RejectedTwice,
    Refused,
    UpstreamStatus,
    UpstreamTimeout,
    UpstreamUnreachable,
    /// The body ended early.
    UpstreamCut,
    UpstreamTooLong,
    UpstreamSecret,
    /// A 2xx that is empty, not UTF-8, or not the answer that was asked for.
    UpstreamNoAnswer,
    UpstreamBudget,
    UpstreamDryRun,
    /// The request cannot be put to the upstream whole.
    UpstreamUnfit,
}

impl Reason {
    pub const ALL: [Self; 23] = [
        Self::SpawnFailed,
        Self::ExitStatus,
        Self::Signal,
        Self::Timeout,
        Self::NoOutput,
        Self::OutputTooLong,
        Self::NotUtf8,
        Self::SecretInOutput,
        Self::SupervisorLost,
        Self::HttpStatus,
        Self::Unreachable,
        Self::RejectedTwice,
        Self::Refused,
        Self::UpstreamStatus,
        Self::UpstreamTimeout,
        Self::UpstreamUnreachable,
        Self::UpstreamCut,
        Self::UpstreamTooLong,
        Self::UpstreamSecret,
        Self::UpstreamNoAnswer,
        Self::UpstreamBudget,
        Self::UpstreamDryRun,
        Self::UpstreamUnfit,
    ];

    pub fn code(self) -> &'static str {
        match self {
            Self::SpawnFailed => "spawn_failed",
            Self::ExitStatus => "exit_status",
            Self::Signal => "signal",
            Self::Timeout => "timeout",
            Self::NoOutput => "no_output",
            Self::OutputTooLong => "output_too_long",
            Self::NotUtf8 => "not_utf8",
            Self::SecretInOutput => "secret_in_output",
            Self::SupervisorLost => "supervisor_lost",
            Self::HttpStatus => "http_status",
            Self::Unreachable => "unreachable",
            Self::RejectedTwice => "rejected_twice",
            Self::Refused => "refused",
            Self::UpstreamStatus => "upstream_status",
            Self::UpstreamTimeout => "upstream_timeout",
            Self::UpstreamUnreachable => "upstream_unreachable",
            Self::UpstreamCut => "upstream_cut",
            Self::UpstreamTooLong => "upstream_too_long",
            Self::UpstreamSecret => "upstream_secret",
            Self::UpstreamNoAnswer => "upstream_no_answer",
            Self::UpstreamBudget => "upstream_budget",
            Self::UpstreamDryRun => "upstream_dry_run",
            Self::UpstreamUnfit => "upstream_unfit",
        }
    }

    pub fn from_code(code: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|reason| reason.code() == code)
    }

    pub fn is_upstreams(self) -> bool {
        self.code().starts_with("upstream_")
    }

    pub fn with_status(self, status: i32) -> Failure {
        Failure {
            reason: self,
            status: Some(status),
        }
    }
}

/// Why a run yielded no bytes to read.
#[derive(Debug, PartialEq, Eq)]
pub(super) enum Stop {
    Failed(Failure),
    Cancelled,
}

impl<F: Into<Failure>> From<F> for Stop {
    fn from(failure: F) -> Self {
        Self::Failed(failure.into())
    }
}
