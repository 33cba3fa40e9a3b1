//! Errors in the shape that each API's clients read.

use serde_json::{Map, Value, json};

use super::Dialect;
use crate::wire::{Code, Problem};

impl Problem {
    fn kind(&self, dialect: Dialect) -> &'static str {
        match (self.code.0, dialect) {
            (401, _) => "authentication_error",
            (403, _) => "permission_error",
            (429, _) => "rate_limit_error",
            (404, Dialect::Messages) => "not_found_error",
            (413, Dialect::Messages) => "request_too_large",
            (504, Dialect::Messages) => "timeout_error",
            (500.., Dialect::Messages) => "api_error",
            (500.., _) => "server_error",
            _ => "invalid_request_error",
        }
    }

    /// An open stream has already sent its HTTP status, so clients look for it in `code`. The
    /// code's name moves to `type`.
    pub(super) fn in_stream(&self, dialect: Dialect) -> Value {
        let Code(status, name) = self.code;
        self.body(dialect != Dialect::Chat, name, &status.to_string())
    }

    fn body(&self, tagged: bool, kind: &str, code: &str) -> Value {
        let param = self.param.as_ref().filter(|param| !param.is_empty());
        let mut body = Map::new();
        body.extend(tagged.then(|| ("type".to_owned(), "error".into())));
        body.insert(
            "error".to_owned(),
            json!({"message": self.message, "type": kind, "param": param, "code": code}),
        );
        body.extend(self.extra_fields());
        body.into()
    }
}

impl Dialect {
    pub fn error_body(self, error: &Problem) -> Value {
        let mut error = error.clone();
        if let Some((canonical, own)) = error
            .param
            .as_deref()
            .and_then(|param| Some((param, self.own_name(param)?)))
        {
            error.message = error.message.replacen(canonical, &own, 1);
            error.param = Some(own);
        }
        error.body(self == Self::Messages, error.kind(self), error.code.1)
    }

    /// Schemas are checked after translation, but the app knows its fields by this API's names.
    fn own_name(self, param: &str) -> Option<String> {
        let (conversation, tool_schema, output_schema) = match self {
            Self::Chat => return None,
            Self::Responses => ("input", "parameters", "text.format.schema"),
            Self::Messages => ("messages", "input_schema", "output_config.format.schema"),
        };
        if param == "response_format.json_schema.schema" {
            return Some(output_schema.to_owned());
        }
        let (tool, field) = param
            .rsplit_once("].function.")
            .or_else(|| param.rsplit_once("].custom."))
            .or_else(|| param.rsplit_once("].namespace."))?;
        let field = if field == "parameters" {
            tool_schema
        } else {
            field
        };
        let tool = tool.replace(".namespace.", ".");
        Some(
            match tool
                .strip_prefix("messages[")
                .and_then(|it| it.split_once(".tools["))
            {
                // The conversation loaded it, and translation has moved the messages.
                Some((_, tool)) => format!("{conversation}[…].tools[{tool}].{field}"),
                None if tool.starts_with("tools[") => format!("{tool}].{field}"),
                None => return None,
            },
        )
    }
}
