//! Tokens. Only their SHA-256 is stored.

use super::value::{Filter, Row, json, params, stored_by_name};
use super::{Change, Db, Result, Tx};
use crate::call::Id;
use crate::model::Page;
use crate::policy::Role;
use crate::wire::replies::Token;

stored_by_name!(Role);

const COLUMNS: &str = "id, name, scope, project, created_at, expires_at, revoked_at";

fn read(row: &mut Row) -> Result<Token> {
    Ok(Token {
        id: row.column()?,
        name: row.json()?,
        scope: row.column()?,
        project: row.nullable()?,
        created_at: row.column()?,
        expires_at: row.nullable()?,
        revoked_at: row.nullable()?,
    })
}

fn hex(sha256: &[u8; 32]) -> String {
    sha256.iter().map(|byte| format!("{byte:02x}")).collect()
}

impl Db {
    pub async fn token(&mut self, sha256: &[u8; 32]) -> Result<Option<Token>> {
        self.first(
            &format!("SELECT {COLUMNS} FROM tokens WHERE sha256 = $1"),
            params![hex(sha256)],
            read,
        )
        .await
    }

    pub async fn token_by_id(&mut self, id: Id) -> Result<Option<Token>> {
        self.first(
            &format!("SELECT {COLUMNS} FROM tokens WHERE id = $1"),
            params![id],
            read,
        )
        .await
    }

    pub async fn tokens(&mut self, page: Page) -> Result<Vec<Token>> {
        let (rest, params) = Filter::default().paged("id", page);
        self.all(
            &format!("SELECT {COLUMNS} FROM tokens {rest}"),
            params,
            read,
        )
        .await
    }
}

impl Tx {
    pub async fn insert_token(&mut self, token: &Token, sha256: &[u8; 32]) -> Result<()> {
        let Token {
            id,
            name,
            scope,
            project,
            created_at,
            expires_at,
            ..
        } = token;
        let row = params![
            id,
            hex(sha256),
            json(name)?,
            scope,
            project,
            created_at,
            expires_at
        ];
        self.insert(
            "tokens (id, sha256, name, scope, project, created_at, expires_at)",
            vec![row],
        )
        .await
    }

    pub async fn revoke_token(&mut self, id: Id) -> Result<Option<Token>> {
        self.announce(Change::Tokens);
        let sql = format!(
            "UPDATE tokens SET revoked_at = COALESCE(revoked_at, $2) WHERE id = $1 \
             RETURNING {COLUMNS}"
        );
        let now = self.now();
        self.first(&sql, params![id, now], read).await
    }
}
