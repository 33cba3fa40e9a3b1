//! Why the adapter has no answer to print.

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("this call cannot be passed on to claude: {0}")]
    CannotPassOn(String),
    #[error("cannot start claude: {0}. Install it, or add its directory to PATH")]
    CannotStart(std::io::Error),
    #[error("claude failed: {0}")]
    Failed(String),
}
