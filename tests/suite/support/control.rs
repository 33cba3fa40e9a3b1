//! Talking to a server as an MCP client, and as a user of the client commands.

use serde_json::{Value, json};

use super::{Client, Ran, Reply, Server, Setup};

pub const OPERATOR_KEY: &str = "the-operators-own-key";

pub fn id(row: &Value) -> &str {
    row["id"]
        .as_str()
        .unwrap_or_else(|| panic!("no id in {row}"))
}

/// One field of each row.
pub fn column(rows: &Value, field: &str) -> Value {
    rows.as_array()
        .unwrap_or_else(|| panic!("not a list: {rows}"))
        .iter()
        .map(|row| row[field].clone())
        .collect()
}

impl Setup {
    pub fn hosted(self) -> Self {
        self.env("SEMULA_HOSTED", "1")
            .env("SEMULA_API_KEY", OPERATOR_KEY)
    }

    /// Misses park, and only the test answers them.
    pub fn recording() -> Self {
        Self::new().env("SEMULA_MODE", "record")
    }
}

impl Client {
    pub fn mcp(&self, method: &str, params: Value) -> Reply {
        let message = json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params});
        self.with_header("accept", "application/json, text/event-stream")
            .post("/mcp/", &message)
    }

    /// What a tool returned, be it a reply or an error.
    #[track_caller]
    pub fn tool(&self, name: &str, arguments: Value) -> Value {
        let result = self
            .mcp("tools/call", json!({"name": name, "arguments": arguments}))
            .expect(200)["result"]
            .take();
        let content = &result["structuredContent"];
        assert_eq!(
            result["isError"],
            content["error"].is_object(),
            "{name}: {result}"
        );
        assert_eq!(result["content"][0]["text"], content.to_string());
        content.clone()
    }

    #[track_caller]
    pub fn create_project(&self, id: &str) {
        self.post("/api/v1/projects", &json!({"id": id}))
            .expect(201);
    }

    pub fn in_project(&self, id: &str) -> Self {
        self.with_header("x-semula-project", id)
    }

    pub fn in_scope(&self, name: &str) -> Self {
        self.with_header("x-semula-scope", name)
    }

    /// Of the project `default`. `name` is as a path spells it.
    #[track_caller]
    pub fn reset_scope(&self, name: &str) -> Value {
        let path = format!("/api/v1/projects/default/scopes/{name}/reset");
        self.post(&path, &Value::Null).expect(200)
    }

    pub fn patch_settings(&self, project: &str, settings: Value) -> Reply {
        self.send(
            "PATCH",
            &format!("/api/v1/projects/{project}"),
            &json!({"settings": settings}),
        )
    }

    #[track_caller]
    pub fn with_role(&self, scope: &str, project: Option<&str>) -> Self {
        self.with_key(&self.token(scope, project))
    }

    /// Parks a call and hangs up. Returns its row.
    #[track_caller]
    pub fn park(&self, request: &Value) -> Value {
        let before = self.pending().len();
        let _socket = self.open_call(request);
        self.wait_for_pending(before + 1).pop().unwrap()
    }

    #[track_caller]
    pub fn events(&self, query: &str) -> Value {
        self.get(&format!("/api/v1/audit?{query}")).expect(200)["events"].take()
    }
}

impl Server {
    /// A client command, typed where the server was started.
    pub fn cli(&self, args: &[&str]) -> Ran {
        self.setup.run(args)
    }
}
