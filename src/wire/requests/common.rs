//! Requests, and parts of requests, that several routes share.

use crate::model::ProjectId;
use crate::wire::unread::request;

request! {
    /// A request that takes no field.
    Nothing {}
}

request! {
    /// A page of a list: `GET /projects` and `GET /tokens`.
    #[derive(Default)]
    Paged {
        /// At most this many, up to 1000. The default is 100.
        limit: Option<u32> = limit(),
        /// Skip this many.
        offset: Option<u32> = offset(),
    }
}

request! {
    /// `GET /mode` and `GET /log/stats`, and the part of other requests that can lead to a 404.
    #[derive(Default)]
    InProject {
        /// The default is the token's project.
        project: Option<ProjectId> = project(),
    }
}
