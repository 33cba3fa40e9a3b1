//! Long requests share what they repeat: earlier turns, images, system text and tool lists.
//!
//! A *part* is a JSON list that is named by the hash of its text. A *reference* to it stands for
//! its items. The database and bundles keep parts in their own ways, and both cut and join
//! requests here. All text in this module is JSON without white space, so joining gives back the
//! very bytes that were cut.

mod cut;
mod digest;
mod places;
mod pool;
mod split;

pub use cut::{LONG_REQUEST, NewTurn};
pub use digest::Digest;
pub use places::references;
pub use pool::{Broken, MOST_LEVELS, Pool};
pub use split::{Part, Split};
