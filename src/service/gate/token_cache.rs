//! Tokens that were used lately, so that a replay needs no database. An unknown key is never
//! cached.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use super::keys::KeyHash;
use crate::call::Id;
use crate::service::threads::lock;
use crate::store::Change;
use crate::wire::replies::Token;

pub(super) const MOST_TOKENS: usize = 10_000;

/// Handed out by a look-up that found nothing. What is then read from the database is kept only if
/// no token has changed since, so a slow reader cannot put back one that was just revoked.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct Ticket(u64);

#[derive(Default)]
pub struct TokenCache(Mutex<Kept>);

#[derive(Default)]
struct Kept {
    ticket: Ticket,
    by_hash: HashMap<[u8; 32], Arc<Token>>,
    by_id: HashMap<Id, Arc<Token>>,
}

impl TokenCache {
    pub(super) fn by_hash(&self, hash: &KeyHash) -> Result<Arc<Token>, Ticket> {
        let kept = lock(&self.0);
        kept.by_hash.get(&hash.0).cloned().ok_or(kept.ticket)
    }

    pub(super) fn by_id(&self, id: Id) -> Option<Arc<Token>> {
        lock(&self.0).by_id.get(&id).cloned()
    }

    pub(super) fn keep(&self, ticket: Ticket, hash: &KeyHash, token: &Arc<Token>) {
        let mut kept = lock(&self.0);
        if kept.ticket != ticket {
            return;
        }
        if kept.by_hash.len() >= MOST_TOKENS {
            *kept = Kept {
                ticket,
                ..Kept::default()
            };
        }
        kept.by_id.insert(token.id, token.clone());
        kept.by_hash.insert(hash.0, token.clone());
    }

    pub fn forget(&self, change: &Change) {
        if matches!(change, Change::Tokens | Change::Everything) {
            let mut kept = lock(&self.0);
            *kept = Kept {
                ticket: Ticket(kept.ticket.0 + 1),
                ..Kept::default()
            };
        }
    }
}
