//! Requests about projects.

use serde_json::{Map, Value};

use crate::model::ProjectId;
use crate::policy::Mode;
use crate::wire::unread::request;

request! {
    /// `POST /projects`
    CreateProject {
        id: ProjectId = required_project(),
        /// A name for people. The default is the id.
        name: Option<String> = name(),
    }
}

request! {
    /// `PATCH /projects/{id}`
    #[derive(Default)]
    UpdateProject {
        /// Only those to change. Null resets one.
        settings: Option<Map<String, Value>> = optional("an object"),
        name: Option<String> = name(),
    }
}

request! {
    /// The part of [`UpdateProject`] that can switch the answerer on.
    SettingsPatch {
        settings: Option<Map<String, Value>> = optional("an object"),
    }
}

request! {
    /// `PUT /mode`
    SetMode {
        /// The default is the token's project, else `default`.
        project: Option<ProjectId> = project(),
        mode: Mode = required("record or replay"),
    }
}
