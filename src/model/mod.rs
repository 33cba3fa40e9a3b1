//! The things that semula keeps: projects, their settings, entries and parked calls.
//!
//! Pure: no socket, file or database, and the time is always an argument.

mod actor;
mod breaker;
mod ceiling;
mod clock;
mod entry;
mod name;
mod outcome;
mod page;
mod parked;
mod project;
mod provenance;
mod responses;
mod routes;
mod samples;
mod scope;
mod settings;
mod source;
mod spending;
#[cfg(test)]
mod tests;
mod upstream;

pub use actor::Actor;
pub use breaker::{Breaker, Ending, Pause, described};
pub use ceiling::{Allowance, Ceiling};
pub use clock::Clock;
pub use entry::{Alias, Entry, Recording, Selection};
pub use name::{LONGEST_NAME, is_name, shortened};
pub use outcome::CallOutcome;
pub use page::Page;
pub use parked::{AnswererState, Brakes, Generation, Pending, Progress, State, Status, Taker};
pub use project::{ProjectId, StoredProject};
pub use provenance::{Origin, Provenance};
pub use responses::{Response, Responses};
pub use routes::Routes;
pub use samples::Demand;
pub use scope::ScopeId;
pub use settings::Settings;
pub use source::SourceKind;
pub use spending::{RunKey, Spent};
pub use upstream::UpstreamUse;
