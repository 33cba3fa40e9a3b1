//! Requests that carry a whole project.

use serde_json::Value;

use crate::model::ProjectId;
use crate::wire::unread::request;

request! {
    /// `GET /projects/{id}/export`
    #[derive(Default)]
    Export {
        /// `1` or `2`. The default is the lowest that can hold the project.
        format: Option<String> = spelled(),
    }
}

request! {
    /// `POST /import`
    Import {
        bundle: Value = json("what an export returns"),
        /// The default is the project that the bundle names.
        project: Option<ProjectId> = project(),
        /// Replace pinned entries too.
        force: Option<bool> = flag(),
    }
}
