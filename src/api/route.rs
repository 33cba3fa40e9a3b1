//! Which route an app's path means. Clients join their base URL and their paths in several ways.

use percent_encoding::percent_decode_str;

use crate::dialect::Dialect;

pub struct Route {
    pub project: Option<String>,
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
        let rest = path
            .strip_prefix("/v1/")
            .or(path.strip_prefix("/openai/"))?;
        let (project, rest) = named("projects/", rest);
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
            deployment: deployment.map(decoded),
            endpoint,
        })
    }

    /// The API in whose form an error is given.
    pub fn dialect(&self) -> Dialect {
        match self.endpoint {
            Endpoint::Call(dialect) | Endpoint::CountTokens(dialect) => dialect,
            _ => Dialect::Chat,
        }
    }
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
