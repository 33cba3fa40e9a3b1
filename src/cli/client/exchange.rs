//! The admin API's types on their way to the server and back.

use std::collections::BTreeMap;
use std::marker::PhantomData;

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use serde_json::value::{RawValue, to_raw_value};

use crate::cli::exit::Exit;
use crate::wire::Readable;

/// A request's fields, each as JSON text, so that an answer's numbers keep their spelling.
/// Those without a value are left out: an older server would refuse a name that it does not know.
#[derive(Clone, Default, Serialize)]
pub struct Outgoing(BTreeMap<String, Box<RawValue>>);

impl Outgoing {
    pub fn of(request: impl Readable + Serialize) -> Result<Self, Exit> {
        let text = serde_json::to_string(&request).map_err(cannot_write)?;
        drop(request);
        let mut fields = serde_json::from_str(&text)
            .map(Self)
            .map_err(cannot_write)?;
        fields.0.retain(|_, value| value.get() != "null");
        Ok(fields)
    }

    /// Sets one field, whatever its type. A project's id goes this way, as it was typed, so that
    /// the server is the one to say what is wrong with it.
    pub fn with(mut self, name: &str, value: Option<impl Serialize>) -> Result<Self, Exit> {
        if let Some(value) = value {
            self.0
                .insert(name.into(), to_raw_value(&value).map_err(cannot_write)?);
        }
        Ok(self)
    }

    pub fn as_query(&self) -> impl Iterator<Item = (&str, String)> {
        let unquoted = |json: &str| serde_json::from_str(json).unwrap_or_else(|_| json.to_owned());
        self.0
            .iter()
            .map(move |(name, value)| (name.as_str(), unquoted(value.get())))
    }
}

pub fn cannot_write(_: serde_json::Error) -> Exit {
    Exit::failed("cannot write the request as JSON. Please report it.")
}

/// A reply that should be a `T`. `--json` prints it as it came, with whatever a newer server adds.
pub struct Reply<T> {
    pub json: Value,
    kind: PhantomData<T>,
}

impl<T> From<Value> for Reply<T> {
    fn from(json: Value) -> Self {
        Self {
            json,
            kind: PhantomData,
        }
    }
}

impl<T: DeserializeOwned> Reply<T> {
    /// The library's own error would quote the reply.
    pub fn read(&self) -> Result<T, Exit> {
        T::deserialize(&self.json).map_err(|_| {
            Exit::failed(
                "the server did as it was asked, but its reply is not one that this release of \
                 semula knows. Use the same release as the server, and check --url or SEMULA_URL.",
            )
        })
    }
}
