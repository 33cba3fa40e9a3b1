//! Who is calling, and what they may do.
//!
//! A key becomes a [`Principal`], and a principal gets a [`Permit`] for one action. Neither can be
//! made outside this folder, and whatever a caller asks of the service takes one or the other.

mod check;
mod keys;
mod principal;
#[cfg(test)]
mod tests;
mod token_cache;
mod tokens;

pub use check::{Gate, Keys, OwnPrincipals};
pub use keys::{fingerprint, looks_like_ours, new_key};
pub use principal::{Permit, Principal, no_such_project};
pub use token_cache::TokenCache;
pub use tokens::Tokens;
