//! The arguments that only MCP tools have. Their others are those of the REST route.

use serde_json::Value;

use crate::wire::unread::request;

request! {
    /// How an MCP tool names the project that REST has in its path.
    ProjectArgument {
        project: Option<String> = optional("a project's id"),
    }
}

request! {
    /// How an MCP tool names the entry that REST has in its path.
    EntryArgument {
        entry_id: String = required("an id, as a list shows it"),
    }
}

request! {
    /// How an MCP tool names the call that REST has in its path.
    PendingArgument {
        pending_id: String = required("an id, as a list shows it"),
    }
}

request! {
    /// The rest of the MCP tool `answer_pending`. Over REST the answer is the whole body.
    AnswerArgument {
        response: Value = json(r#"a payload, such as {"content": "Hello"}"#),
    }
}
