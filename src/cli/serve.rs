//! `semula serve`: runs a server until it is told to stop.

use std::process::ExitCode;

use super::allocator;
use super::check::Sources;
use super::exit::Done;
use super::server::{self, Running};

#[derive(clap::Args)]
#[command(after_help = r#"Example:
  SEMULA_ANSWERER_COMMAND='["/path/to/answerer"]' semula serve
  semula project settings default --set '{"answerer": true, "max_misses": 200}'
  OPENAI_BASE_URL=http://127.0.0.1:8080/v1 python eval.py"#)]
pub struct Serve {
    /// The address to listen on [default: SEMULA_HOST, else 127.0.0.1]
    #[arg(long)]
    host: Option<String>,
    /// The port; 0 picks a free one [default: SEMULA_PORT, else 8080]
    #[arg(long)]
    port: Option<String>,
    #[command(flatten)]
    sources: Sources,
}

impl Serve {
    pub fn run(self) -> Done {
        allocator::restart_tuned();
        let settings = || {
            let (mut environment, options) = self.sources.read();
            self.host
                .iter()
                .for_each(|host| environment.set("SEMULA_HOST", host));
            self.port
                .iter()
                .for_each(|port| environment.set("SEMULA_PORT", port));
            (environment, options)
        };
        server::host(settings, async |approved, host| {
            let mut server = Running::start(&approved, host, None, None).await?;
            let told = server.told_to_stop().await;
            server.end_work().await;
            server.close().await;
            told.map(|()| ExitCode::SUCCESS)
        })
    }
}
