//! Why there is no runner for settings that the policy approved. No variant can quote the command.

use super::probe::Cause;

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum StartError {
    #[error(
        "SEMULA_ANSWERER_BEARER or SEMULA_UPSTREAM_KEY cannot be sent in a header: remove its line \
         breaks and control characters"
    )]
    Bearer,
    #[error(
        "an https webhook or upstream cannot be verified without CA certificates: install the \
         system's, or set SSL_CERT_FILE"
    )]
    NoRoots,
    #[error(
        "a command cannot be supervised here: the kernel refused PR_SET_CHILD_SUBREAPER ({0}), so \
         a run's daemons could outlive it. Use a kernel or sandbox that allows it, or a webhook \
         (SEMULA_ANSWERER_URL)."
    )]
    NoSubreaper(std::io::ErrorKind),
    #[error(
        "the answerer cannot be confined, and no run starts unconfined: {0} `semula answerer \
         probe` shows what bubblewrap says."
    )]
    Unmeasured(Cause),
    #[error(
        "the answerer's profile does not hold: a run can reach `{0}`. Check that the bwrap on PATH \
         is bubblewrap itself, and that nothing in SEMULA_ANSWERER_READ leads there. `semula \
         answerer probe` lists all that is in reach."
    )]
    InReach(&'static str),
}
