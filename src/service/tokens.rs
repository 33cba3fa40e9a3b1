//! Who is calling: the operator key and tokens.

use std::sync::Arc;

use secrecy::ExposeSecret;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use subtle::ConstantTimeEq;

use super::fields::must_be;
use super::pending::extended;
use super::project::no_such_project;
use super::{Code, Fields, Problem, Result, Service};
use crate::call::{Id, Time, random_base62};
use crate::policy::{Permit, Principal, PrincipalKind, Role, action};
use crate::secret::Secret;
use crate::store::{Audited, ProjectId, Token};

const PREFIX: &str = "smla_live_";
const RANDOM_CHARACTERS: usize = 32;

pub fn new_key() -> std::io::Result<Secret> {
    Ok(format!("{PREFIX}{}", random_base62(RANDOM_CHARACTERS)?).into())
}

pub fn looks_like_ours(key: &[u8]) -> bool {
    key.starts_with(PREFIX.as_bytes())
}

/// All that the server keeps of a key.
pub(super) struct KeyHash([u8; 32]);

impl KeyHash {
    pub fn of(key: &Secret) -> Self {
        Self::of_bytes(key.expose_secret().as_bytes())
    }

    fn of_bytes(key: &[u8]) -> Self {
        Self(Sha256::digest(key).into())
    }

    fn is(&self, other: &Self) -> bool {
        self.0.ct_eq(&other.0).into()
    }
}

/// A principal that is no token, and so goes by the name of its kind.
pub fn built_in(kind: PrincipalKind, role: Role, project: Option<&ProjectId>) -> Principal {
    Principal { kind, id: kind.as_str().into(), role, project: project.map(ProjectId::to_string) }
}

fn token_id(who: &Principal) -> Option<Id> {
    (who.kind == PrincipalKind::Token).then(|| Id::parse(&who.id))?
}

fn valid(token: Option<&Token>) -> Result<&Token> {
    let refusal = match token {
        None => "This key is neither the operator key nor a token of this server.",
        Some(Token { revoked_at: Some(_), .. }) => "This token was revoked. Ask the operator for a new one.",
        Some(Token { expires_at: Some(end), .. }) if *end <= Time::now() => {
            "This token has expired. Ask the operator for a new one."
        }
        Some(token) => return Ok(token),
    };
    Err(Problem::new(Code::INVALID_API_KEY, refusal))
}

impl Service {
    pub async fn authenticate(&self, key: &[u8]) -> Result<Principal> {
        let hash = KeyHash::of_bytes(key);
        if hash.is(&self.operator_key) {
            return Ok(built_in(PrincipalKind::Operator, Role::Operator, None));
        }
        if let Some(eval) = self.eval.as_ref().filter(|eval| hash.is(&eval.token)) {
            return Ok(built_in(PrincipalKind::Run, Role::Record, Some(&eval.overrides.project)));
        }
        let token = if looks_like_ours(key) { self.token(&hash).await? } else { None };
        let Token { id, scope, project, .. } = valid(token.as_deref())?;
        Ok(Principal { id: id.to_string(), ..built_in(PrincipalKind::Token, *scope, project.as_ref()) })
    }

    /// For a request whose body has arrived since it was authenticated. As cheap as that was, and as up to date.
    pub async fn check_after_body(&self, who: &Principal) -> Result<()> {
        match token_id(who).and_then(|id| self.live.cache.token_by_id(id)) {
            Some(token) => valid(Some(&token)).map(drop),
            None if who.kind == PrincipalKind::Token => Box::pin(self.check_still_valid(who)).await,
            None => Ok(()),
        }
    }

    /// For a request that has waited since it was authenticated.
    pub(super) async fn check_still_valid(&self, who: &Principal) -> Result<()> {
        let Some(id) = token_id(who) else { return Ok(()) };
        valid(self.store.read().await?.token_by_id(id).await?.as_ref()).map(drop)
    }

    async fn token(&self, KeyHash(sha256): &KeyHash) -> Result<Option<Arc<Token>>> {
        let ticket = match self.live.cache.token(sha256) {
            Ok(token) => return Ok(Some(token)),
            Err(ticket) => ticket,
        };
        let loading = async { self.store.read().await?.token(sha256).await };
        let token = Box::pin(loading).await?.map(Arc::new);
        token.iter().for_each(|token| self.live.cache.keep_token(ticket, *sha256, token));
        Ok(token)
    }

    /// The reply is the only place where the token ever appears.
    pub async fn create_token(&self, permit: Permit<'_, action::ManageTokens>, mut fields: Fields) -> Result<Value> {
        let (scopes, time) = ("replay, record or admin", "a time in the future, such as 2030-01-05T09:00:00Z");
        let token = Token {
            id: Id::new(),
            name: fields.label("name")?.ok_or_else(|| must_be("name", "given: what the token is for"))?,
            scope: fields.required("scope", scopes)?,
            project: fields.project()?,
            created_at: Time::now(),
            expires_at: fields.optional("expires_at", time)?,
            revoked_at: None,
        };
        fields.finish()?;
        if token.scope == Role::Operator {
            return Err(must_be("scope", scopes));
        }
        if token.expires_at.is_some_and(|end| end <= token.created_at) {
            return Err(must_be("expires_at", time));
        }
        let key = new_key().map_err(|_| Problem::internal())?;
        let mut tx = self.store.write().await?;
        if let Some(project) = &token.project {
            tx.project(project).await?.ok_or_else(no_such_project)?;
        }
        tx.insert_token(&token, &KeyHash::of(&key).0).await?;
        let event = Audited::TokenCreated { token: token.id, scope: token.scope };
        tx.audit(permit.principal(), token.project.as_ref(), event).await?;
        tx.commit().await?;
        Ok(extended(json!(token), json!({"token": key.expose_secret()})))
    }

    pub async fn list_tokens(&self, _permit: Permit<'_, action::ManageTokens>, mut fields: Fields) -> Result<Value> {
        let page = fields.page()?;
        fields.finish()?;
        Ok(json!({"tokens": self.store.read().await?.tokens(page).await?}))
    }

    pub async fn revoke_token(&self, permit: Permit<'_, action::ManageTokens>, id: &str) -> Result<Value> {
        let missing =
            || Problem::new(Code::TOKEN_NOT_FOUND, "There is no token with this id. `semula token list` shows them.");
        let mut tx = self.store.write().await?;
        let token = tx.revoke_token(Id::parse(id).ok_or_else(missing)?).await?.ok_or_else(missing)?;
        tx.audit(permit.principal(), token.project.as_ref(), Audited::TokenRevoked(token.id)).await?;
        tx.commit().await?;
        Ok(json!(token))
    }
}
