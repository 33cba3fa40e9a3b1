//! MCP: the one adapter between rmcp and the tools, for `/mcp` and for `semula mcp`.
//! rmcp logs whole payloads, and is silent only because the log admits no target but ours.

mod http;
mod tools;

use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, Implementation, ListToolsResult,
    PaginatedRequestParams, ServerCapabilities, ServerConfig,
};
use rmcp::service::{RequestContext, ServerInitializeError};
use rmcp::{ErrorData, RoleServer, ServerHandler};
use serde_json::{Map, Value};

pub(super) use http::respond;
pub use tools::Name;

/// A reply or an error, each as the admin API would send it.
pub type Outcome = Result<Value, Value>;

/// Where a tool's work is done.
pub trait Backend: Send + Sync + 'static {
    fn call(
        &self,
        tool: Name,
        arguments: Map<String, Value>,
    ) -> impl Future<Output = Outcome> + Send;
}

struct Adapter<B>(B);

impl<B: Backend> ServerHandler for Adapter<B> {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new("semula", env!("CARGO_PKG_VERSION")))
            .with_instructions(tools::INSTRUCTIONS)
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        Ok(ListToolsResult::with_all_items(
            tools::ALL.iter().map(tools::Tool::described).collect(),
        ))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let Ok(tool) = serde_json::from_value(request.name.into()) else {
            return Err(ErrorData::invalid_params(
                "There is no such tool. tools/list has them.",
                None,
            ));
        };
        let call = self.0.call(tool, request.arguments.unwrap_or_default());
        // A refusal is a result, not a protocol error, so that the agent reads it and can do
        // better.
        match context.ct.run_until_cancelled(call).await {
            Some(Ok(reply)) => Ok(CallToolResult::structured(reply).into()),
            Some(Err(refusal)) => Ok(CallToolResult::structured_error(refusal).into()),
            None => Err(ErrorData::internal_error("The call was cancelled.", None)),
        }
    }
}

/// Serves until stdin closes. False when the other side did not speak MCP.
pub async fn serve_stdio(backend: impl Backend) -> bool {
    match rmcp::serve_server(Adapter(backend), (tokio::io::stdin(), tokio::io::stdout())).await {
        Ok(running) => running.waiting().await.is_ok(),
        Err(error) => matches!(error, ServerInitializeError::ConnectionClosed(_)),
    }
}
