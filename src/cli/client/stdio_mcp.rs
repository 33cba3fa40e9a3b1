//! `semula mcp`: the server's MCP tools, on stdin and stdout.

use std::process::ExitCode;

use reqwest::Method;
use serde_json::{Map, Value, json};

use super::connection::{self, Connection};
use super::render::Json;
use crate::api::mcp::{self, Backend, Outcome};
use crate::cli::exit::{Done, Exit};

#[derive(Clone, clap::Args)]
#[command(after_help = r#"It is a client of a running server, and finds it and its key as the other commands do.

Example, in an MCP client's configuration:
  {"mcpServers": {"semula": {"command": "semula", "args": ["mcp"],
    "env": {"SEMULA_URL": "http://127.0.0.1:8080", "SEMULA_API_KEY_FILE": "/path/to/record-token"}}}}"#)]
pub struct Mcp {
    /// The server [default: SEMULA_URL, else the one that uses this data directory, else http://127.0.0.1:8080]
    #[arg(long)]
    url: Option<String>,
}

impl Mcp {
    pub fn run(self) -> Done {
        // Settings that can never work are reported now. A server that is not up yet is no such thing.
        self.connection().open()?;
        let runtime = connection::runtime()?;
        let is_understood = runtime.block_on(mcp::serve_stdio(self));
        runtime.shutdown_background();
        let misunderstood = "standard input did not open an MCP session. This command is for an MCP client to start.";
        if is_understood { Ok(ExitCode::SUCCESS) } else { Err(Exit::failed(misunderstood)) }
    }

    fn connection(&self) -> Connection {
        Connection { url: self.url.clone(), json: false }
    }
}

impl Backend for Mcp {
    async fn call(&self, tool: mcp::Name, arguments: Map<String, Value>) -> Outcome {
        let params = json!({"name": tool, "arguments": arguments});
        let message = json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params});
        // Looked up for each call: a server that restarts may come back on another port.
        let connection = self.connection();
        let reply =
            tokio::task::spawn_blocking(move || connection.open()?.send_from_root(Method::POST, &["mcp"], &message));
        let failed = |message: &str| Err(json!({"error": {"message": message, "code": "request_failed"}}));
        match reply.await {
            Ok(Ok(reply)) => match (reply.at("result/isError").as_bool(), reply.at("result/structuredContent")) {
                (Some(true), error) => Err(error.clone()),
                (Some(false), content) => Ok(content.clone()),
                (None, _) => failed(&format!("The server did not run this tool: {}", reply.text("error/message"))),
            },
            Ok(Err(exit)) => failed(exit.message()),
            Err(_) => failed("semula failed internally. Please report it."),
        }
    }
}
