//! OpenAI's Responses API.

mod ids;
mod read;
mod write;

pub use ids::references;
pub use read::read;
pub use write::Reply;
