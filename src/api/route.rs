//! Which route an app's path means. Clients join their base URL and their paths in several ways.

use std::borrow::Cow;

use axum::http::{HeaderMap, HeaderName};
use percent_encoding::percent_decode_str;

use crate::dialect::Dialect;
use crate::model::ScopeId;
use crate::wire::{Code, Problem, Result};

static SCOPE: HeaderName = HeaderName::from_static("x-semula-scope");

pub struct Route {
    pub project: Option<String>,
    /// As the path spells it.
    scope: Option<String>,
    /// Azure names the model in the path, and passes over the body's.
    pub deployment: Option<String>,
    pub endpoint: Endpoint,
}

pub enum Endpoint {
    Call(Dialect),
    CountTokens(Dialect),
    Embeddings,
    Models,
    Model(String),
    Unknown,
}

impl Route {
    /// `None` outside `/v1` and `/openai`.
    pub fn parse(path: &str) -> Option<Self> {
        let (project, rest) = project_in(path)?;
        let (scope, rest) = named("scopes/", rest);
        // Azure's SDKs add `/openai` to the base URL, and Anthropic's adds a `/v1` of its own.
        let rest = rest.strip_prefix("openai/").unwrap_or(rest);
        let rest = rest.strip_prefix("v1/").unwrap_or(rest);
        let (deployment, rest) = named("deployments/", rest);
        let endpoint = match rest.trim_end_matches('/') {
            "chat/completions" => Endpoint::Call(Dialect::Chat),
            "responses" => Endpoint::Call(Dialect::Responses),
            "messages" => Endpoint::Call(Dialect::Messages),
            "responses/input_tokens" => Endpoint::CountTokens(Dialect::Responses),
            "messages/count_tokens" => Endpoint::CountTokens(Dialect::Messages),
            "embeddings" => Endpoint::Embeddings,
            "models" => Endpoint::Models,
            other => other
                .strip_prefix("models/")
                .map_or(Endpoint::Unknown, |id| Endpoint::Model(decoded(id))),
        };
        Some(Self {
            project: project.map(String::from),
            scope: scope.map(String::from),
            deployment: deployment.map(decoded),
            endpoint,
        })
    }

    /// The scope that the path or the headers name.
    pub fn scope(&self, headers: &HeaderMap) -> Result<Option<ScopeId>> {
        let in_path = self.scope.iter();
        let in_path = in_path.map(|name| ScopeId::named(&Cow::from(percent_decode_str(name))));
        let in_headers = headers.get_all(&SCOPE).into_iter();
        let mut found = None;
        for scope in in_path.chain(in_headers.map(|name| ScopeId::named(name.as_bytes()))) {
            let scope = scope.ok_or_else(Problem::invalid_scope)?;
            if found.replace(scope).is_some_and(|other| other != scope) {
                let message = "This call names two different scopes. Name one, in the path or in \
                               X-Semula-Scope.";
                return Err(Problem::new(Code::INVALID_REQUEST, message).at("scope"));
            }
        }
        Ok(found)
    }

    /// The API in whose form an error is given.
    pub fn dialect(&self) -> Dialect {
        match self.endpoint {
            Endpoint::Call(dialect) | Endpoint::CountTokens(dialect) => dialect,
            _ => Dialect::Chat,
        }
    }
}

/// The path as others may see it: a scope's name is not shown, nor does it tell errors apart.
pub fn without_scope(path: &str) -> String {
    let unscoped = project_in(path).and_then(|(_, scoped)| {
        let (_, rest) = named("scopes/", scoped);
        Some(path.strip_suffix(scoped)?.to_owned() + rest)
    });
    unscoped.unwrap_or_else(|| path.into())
}

fn project_in(path: &str) -> Option<(Option<&str>, &str)> {
    let rest = path.strip_prefix("/v1/").or(path.strip_prefix("/openai/"));
    Some(named("projects/", rest?))
}

/// The name after this prefix, if the path has it, and what follows.
fn named<'p>(prefix: &str, path: &'p str) -> (Option<&'p str>, &'p str) {
    match path.strip_prefix(prefix).and_then(|it| it.split_once('/')) {
        Some((name, rest)) => (Some(name), rest),
        None => (None, path),
    }
}

fn decoded(escaped: &str) -> String {
    percent_decode_str(escaped).decode_utf8_lossy().into()
}
