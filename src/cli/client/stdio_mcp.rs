//! `semula mcp`: the server's MCP tools, on stdin and stdout.

use std::process::ExitCode;

use reqwest::Method;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::connection::{self, Connection};
use super::render::cell;
use crate::api::mcp::{self, Backend, Outcome};
use crate::cli::exit::{Done, Exit};
use crate::wire::replies::{Cause, Refusal};

#[derive(Clone, clap::Args)]
#[command(
    after_help = r#"It is a client of a running server, and finds it and its key as the other commands do.

Example, in an MCP client's configuration:
  {"mcpServers": {"semula": {"command": "semula", "args": ["mcp"],
    "env": {"SEMULA_URL": "http://127.0.0.1:8080", "SEMULA_API_KEY_FILE": "/path/to/record-token"}}}}"#
)]
pub struct Mcp {
    /// The server [default: SEMULA_URL, else the one that uses this data directory, else
    /// http://127.0.0.1:8080]
    #[arg(long)]
    url: Option<String>,
}

impl Mcp {
    pub fn run(self) -> Done {
        // Settings that can never work are reported now. A server that is not up yet is no such
        // thing.
        self.connection().open()?;
        let runtime = connection::runtime()?;
        let is_understood = runtime.block_on(mcp::serve_stdio(self));
        runtime.shutdown_background();
        let misunderstood = "standard input did not open an MCP session. This command is for an \
            MCP client to start.";
        if is_understood {
            Ok(ExitCode::SUCCESS)
        } else {
            Err(Exit::failed(misunderstood))
        }
    }

    fn connection(&self) -> Connection {
        Connection {
            url: self.url.clone(),
            json: false,
        }
    }
}

impl Backend for Mcp {
    async fn call(&self, tool: mcp::Name, arguments: Map<String, Value>) -> Outcome {
        let params = json!({"name": tool, "arguments": arguments});
        let message = json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params});
        // Looked up for each call: a server that restarts may come back on another port.
        let connection = self.connection();
        let send = move || {
            connection
                .open()?
                .send_from_root(Method::POST, &["mcp"], message)?
                .read()
        };
        let failed = |message: &str| {
            let error = Cause {
                message: message.into(),
                code: "request_failed".into(),
            };
            Err(json!(Refusal { error }))
        };
        match tokio::task::spawn_blocking(send).await {
            Ok(Ok(RpcReply {
                result: Some(ran), ..
            })) if ran.is_error => Err(ran.structured_content),
            Ok(Ok(RpcReply {
                result: Some(ran), ..
            })) => Ok(ran.structured_content),
            Ok(Ok(RpcReply { error, .. })) => {
                let cause = cell(error.map(|error| error.message));
                failed(&format!("The server did not run this tool: {cause}"))
            }
            Ok(Err(exit)) => failed(exit.message()),
            Err(_) => failed("semula failed internally. Please report it."),
        }
    }
}

/// As much of JSON-RPC's reply as is needed to pass a tool's own reply on.
#[derive(Deserialize)]
struct RpcReply {
    result: Option<ToolResult>,
    error: Option<RpcError>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ToolResult {
    is_error: bool,
    #[serde(default)]
    structured_content: Value,
}

#[derive(Deserialize)]
struct RpcError {
    message: String,
}
