//! An app's call: replayed if it has a recording, else refused, or parked and held until it has
//! one.
//!
//! It enters at `replay.rs` or `embeddings.rs`, and a miss goes on to `park.rs` and `held.rs`.

mod call;
mod embeddings;
mod held;
mod nearest;
mod park;
mod replay;
mod reservation;
mod scopes;
mod test_match;
mod witness;

pub use call::Call;
pub use embeddings::{Batch, Vectors};
pub use held::{Held, WaitingRoom};
pub use nearest::Explainer;
pub use park::{Answers, Parking, Resolved};
pub use replay::Calls;
pub use reservation::Reservations;
pub use witness::Witness;
