//! What a source says when it is asked.

use std::sync::Arc;
use std::time::Duration;

use crate::call::{Invalid, Tokens};
use crate::model::{Provenance, Spent};
use crate::policy::Output;
use crate::runner::{Failure, Printed};
use crate::service::{Payload, slow_work};
use crate::wire::Result;

pub enum Reply {
    Offered(Offer),
    /// It may be asked again after this long, which is within its deadline.
    Busy(Failure, Duration),
    Failed(Failure),
    Cancelled,
}

/// An answer that has not been judged yet.
pub struct Offer {
    pub printed: Arc<Printed>,
    pub output: Output,
    /// What is known of the source without reading its output.
    pub provenance: Provenance,
}

impl Offer {
    pub fn payload(&self, spent: &Spent) -> Payload {
        Payload::Output {
            printed: self.printed.clone(),
            output: self.output,
            spent: spent.clone(),
            provenance: self.provenance.clone(),
        }
    }

    /// What it says that it cost, whether or not it is a valid answer.
    pub async fn tokens(&self) -> Result<Tokens> {
        slow_work(|| Tokens::in_output(&self.printed, self.output)).await
    }
}

/// What the source is told when it is asked again.
pub struct Rejection {
    pub offer: Offer,
    pub reason: Invalid,
}
