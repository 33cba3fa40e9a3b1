//! OpenAI's Responses API.

mod conversation;
mod echo;
mod hosted;
mod ids;
mod output;
mod read;
mod write;

pub use ids::references;
pub use read::read;
pub use write::Reply;
