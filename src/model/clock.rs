//! Where the time comes from. It is handed in, so that expiry can be tested without waiting.

use crate::call::Time;

#[derive(Clone, Copy)]
pub struct Clock(pub fn() -> Time);

impl Clock {
    pub const SYSTEM: Self = Self(Time::now);

    pub fn now(self) -> Time {
        (self.0)()
    }
}
