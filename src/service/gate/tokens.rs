//! Making, listing and revoking tokens.

use std::sync::Arc;

use secrecy::ExposeSecret;

use super::keys::{KeyHash, new_key};
use super::{Permit, no_such_project};
use crate::call::Id;
use crate::model::Page;
use crate::policy::{Role, action};
use crate::store::{Audited, Store};
use crate::wire::replies::{self, NewToken, Token};
use crate::wire::requests::{CreateToken, Paged};
use crate::wire::{Code, Problem, Result, Unread, field, must_be};

type Managing<'p> = Permit<'p, action::ManageTokens>;

pub struct Tokens {
    store: Arc<Store>,
}

impl Tokens {
    pub fn new(store: Arc<Store>) -> Self {
        Self { store }
    }

    /// The reply is the only place where the key ever appears.
    pub async fn create(
        &self,
        permit: Managing<'_>,
        asked: Unread<CreateToken>,
    ) -> Result<NewToken> {
        let CreateToken {
            name,
            scope,
            project,
            expires_at,
        } = asked.read()?;
        let created_at = self.store.now();
        if scope == Role::Operator {
            return Err(must_be(field!(CreateToken.scope), CreateToken::SCOPES));
        }
        if expires_at.is_some_and(|end| end <= created_at) {
            return Err(must_be(field!(CreateToken.expires_at), CreateToken::EXPIRY));
        }
        let record = Token {
            id: Id::new(),
            name,
            scope,
            project,
            created_at,
            expires_at,
            revoked_at: None,
        };
        let key = new_key().map_err(|_| Problem::internal())?;

        let mut tx = self.store.write().await?;
        if let Some(project) = &record.project {
            tx.project(project).await?.ok_or_else(no_such_project)?;
        }
        tx.insert_token(&record, &KeyHash::of(&key).0).await?;
        let event = Audited::TokenCreated {
            token: record.id,
            scope,
        };
        tx.audit(permit.actor(), record.project.as_ref(), event)
            .await?;
        tx.commit().await?;
        Ok(NewToken {
            record,
            token: key.expose_secret().into(),
        })
    }

    pub async fn list(
        &self,
        _permit: Managing<'_>,
        asked: Unread<Paged>,
    ) -> Result<replies::Tokens> {
        let Paged { limit, offset } = asked.read()?;
        let tokens = self
            .store
            .read()
            .await?
            .tokens(Page::asked(limit, offset))
            .await?;
        Ok(replies::Tokens { tokens })
    }

    pub async fn revoke(&self, permit: Managing<'_>, id: &str) -> Result<Token> {
        let missing = || {
            Problem::new(
                Code::TOKEN_NOT_FOUND,
                "There is no token with this id. `semula token list` shows them.",
            )
        };
        let mut tx = self.store.write().await?;
        let token = tx
            .revoke_token(Id::parse(id).ok_or_else(missing)?)
            .await?
            .ok_or_else(missing)?;
        tx.audit(
            permit.actor(),
            token.project.as_ref(),
            Audited::TokenRevoked(token.id),
        )
        .await?;
        tx.commit().await?;
        Ok(token)
    }
}
