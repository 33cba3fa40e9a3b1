//! Turning a key into a principal, and a principal into a permit.

use std::sync::Arc;

use super::keys::{KeyHash, looks_like_ours};
use super::{Permit, Principal, TokenCache};
use crate::model::{Actor, ProjectId};
use crate::policy::{Access, Action, Approved, Role};
use crate::secret::Secret;
use crate::store::Store;
use crate::wire::replies::Token;
use crate::wire::{Code, Problem, Result};

/// The keys that are not in the database.
pub struct Keys<'a> {
    pub operator: &'a Secret,
    /// What `semula run` gives to its app, with its role and the project that it is good for.
    pub run: Option<(&'a Secret, Role, &'a ProjectId)>,
}

/// The server's own parts need no key. Their principals are made once, with the gate.
pub struct OwnPrincipals {
    pub answerer: Principal,
    /// Whoever starts `semula run` chose the server's settings, and so is its operator.
    pub run: Principal,
}

pub struct Gate {
    access: Access,
    is_open: bool,
    operator_key: KeyHash,
    run_key: Option<(KeyHash, Role, ProjectId)>,
    store: Arc<Store>,
    cache: Arc<TokenCache>,
}

impl Gate {
    pub(in crate::service) fn new(
        approved: &Approved,
        keys: Keys<'_>,
        store: Arc<Store>,
        cache: Arc<TokenCache>,
    ) -> (Self, OwnPrincipals) {
        let server = approved.server();
        let gate = Self {
            access: approved.access().clone(),
            is_open: server.host.is_loopback() && server.api_key.is_none() && !server.hosted,
            operator_key: KeyHash::of(keys.operator),
            run_key: keys
                .run
                .map(|(key, role, project)| (KeyHash::of(key), role, project.clone())),
            store,
            cache,
        };
        let own = OwnPrincipals {
            answerer: Principal::new(Actor::Answerer, Role::Record, None),
            run: Principal::new(Actor::Run, Role::Operator, None),
        };
        (gate, own)
    }

    /// Whether apps may call `/v1` without a key. The admin API always needs one.
    pub fn is_open(&self) -> bool {
        self.is_open
    }

    /// The first of the request's keys that is good decides.
    pub async fn identify<const N: usize>(
        &self,
        keys: [Option<&[u8]>; N],
        is_for_v1: bool,
    ) -> Result<Principal> {
        let needs_no_key = is_for_v1 && self.is_open;
        let mut refusal = None;
        // An app's key for the real provider is ignored where no key is needed. One of ours is
        // always judged.
        for key in keys
            .into_iter()
            .flatten()
            .filter(|key| !needs_no_key || looks_like_ours(key))
        {
            match self.authenticate(key).await {
                Err(problem) if problem.code == Code::INVALID_API_KEY => refusal = Some(problem),
                known => return known,
            }
        }
        match refusal {
            Some(problem) => Err(problem),
            None if needs_no_key => Ok(Principal::new(Actor::Open, Role::Record, None)),
            None => {
                let message = "This needs a key: send the operator key or a token as \
                               `Authorization: Bearer` or `X-API-Key`.";
                Err(Problem::new(Code::INVALID_API_KEY, message))
            }
        }
    }

    pub fn permit<'p, A: Action>(&self, who: &'p Principal) -> Result<Permit<'p, A>> {
        Permit::ask(&self.access, who).map_err(|problem| problem.refusing(who.actor()))
    }

    /// For a request whose body has arrived since it was identified. Like that, it trusts the
    /// cache.
    pub async fn check_after_body(&self, who: &Principal) -> Result<()> {
        let Actor::Token(id) = who.actor() else {
            return Ok(());
        };
        match self.cache.by_id(id) {
            Some(token) => self.valid(Some(&token)).map(drop),
            None => Box::pin(self.check_after_wait(who)).await,
        }
    }

    /// For a request that has waited since it was identified. It asks the database.
    pub async fn check_after_wait(&self, who: &Principal) -> Result<()> {
        let Actor::Token(id) = who.actor() else {
            return Ok(());
        };
        let token = self.store.read().await?.token_by_id(id).await?;
        self.valid(token.as_ref()).map(drop)
    }

    async fn authenticate(&self, key: &[u8]) -> Result<Principal> {
        let hash = KeyHash::of_bytes(key);
        if hash.is(&self.operator_key) {
            return Ok(Principal::new(Actor::Operator, Role::Operator, None));
        }
        if let Some((_, role, project)) = self
            .run_key
            .as_ref()
            .filter(|(run_key, ..)| hash.is(run_key))
        {
            return Ok(Principal::new(Actor::Run, *role, Some(project.clone())));
        }
        let token = if looks_like_ours(key) {
            self.token(&hash).await?
        } else {
            None
        };
        let token = self.valid(token.as_deref())?;
        Ok(Principal::new(
            Actor::Token(token.id),
            token.scope,
            token.project.clone(),
        ))
    }

    async fn token(&self, hash: &KeyHash) -> Result<Option<Arc<Token>>> {
        let ticket = match self.cache.by_hash(hash) {
            Ok(token) => return Ok(Some(token)),
            Err(ticket) => ticket,
        };
        // Boxed, so that the usual path through the cache stays small.
        let loading = Box::pin(async { self.store.read().await?.token(&hash.0).await });
        let token = loading.await?.map(Arc::new);
        if let Some(token) = &token {
            self.cache.keep(ticket, hash, token);
        }
        Ok(token)
    }

    fn valid<'t>(&self, token: Option<&'t Token>) -> Result<&'t Token> {
        let Some(token) = token else {
            let message = "This key is neither the operator key nor a token of this server.";
            return Err(Problem::new(Code::INVALID_API_KEY, message));
        };
        let refusal = match (token.revoked_at, token.expires_at) {
            (Some(_), _) => "This token was revoked. Ask the operator for a new one.",
            (_, Some(end)) if end <= self.store.now() => {
                "This token has expired. Ask the operator for a new one."
            }
            _ => return Ok(token),
        };
        Err(Problem::new(Code::INVALID_API_KEY, refusal).refusing(Actor::Token(token.id)))
    }
}
