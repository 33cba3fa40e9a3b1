//! Earlier answers that a request refers to by id. The caller looks them up before it is parsed.

use std::collections::HashMap;
use std::sync::Arc;

use crate::call::{Answer, AnswerRef, Request};

/// An earlier answer that a request names instead of repeating it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Reference {
    pub answer: AnswerRef,
    /// The call goes on from this one, and so needs its request too.
    pub is_previous: bool,
}

/// Each referenced answer that exists in the caller's project. Only the previous response comes
/// with its request: those of a long conversation each repeat all that went before.
pub type Resolved = HashMap<AnswerRef, (Option<Arc<Request>>, Answer)>;
