//! The cache of tokens. `service/tests/gate.rs` has the gate as a whole.

use std::sync::Arc;

use super::TokenCache;
use super::keys::KeyHash;
use super::token_cache::MOST_TOKENS;
use crate::call::{Id, Time};
use crate::policy::Role;
use crate::store::Change;
use crate::wire::replies::Token;

fn token() -> (KeyHash, Arc<Token>) {
    let id = Id::new();
    let token = Token {
        id,
        name: "ci".into(),
        scope: Role::Replay,
        project: None,
        created_at: Time(0),
        expires_at: None,
        revoked_at: None,
    };
    (
        KeyHash::of_bytes(id.to_string().as_bytes()),
        Arc::new(token),
    )
}

fn look_up_and_keep(cache: &TokenCache) -> (KeyHash, Id) {
    let (hash, token) = token();
    cache.keep(cache.by_hash(&hash).err().unwrap(), &hash, &token);
    (hash, token.id)
}

#[test]
fn a_token_is_kept_until_any_token_changes() {
    let cache = TokenCache::default();
    for change in [Change::Tokens, Change::Everything] {
        let (hash, id) = look_up_and_keep(&cache);
        cache.forget(&Change::Work);
        assert!(cache.by_hash(&hash).is_ok() && cache.by_id(id).is_some());
        cache.forget(&change);
        assert!(cache.by_hash(&hash).is_err() && cache.by_id(id).is_none());
    }
}

#[test]
fn a_slow_reader_cannot_put_back_a_revoked_token_even_when_the_cache_has_filled_up() {
    let (cache, (hash, token)) = (TokenCache::default(), token());
    let before_revocation = cache.by_hash(&hash).err().unwrap();
    cache.forget(&Change::Tokens);
    let (first, _) = look_up_and_keep(&cache);
    (1..MOST_TOKENS).for_each(|_| _ = look_up_and_keep(&cache));
    assert!(cache.by_hash(&first).is_ok());
    look_up_and_keep(&cache);
    assert!(cache.by_hash(&first).is_err());

    cache.keep(before_revocation, &hash, &token);
    assert!(cache.by_hash(&hash).is_err());
}
