//! The HTTP front without a process. `tests/suite` has the routes behind it.

mod body;
mod front;
mod places;
mod stall;
