//! The database's URL and the `PG*` variables: their facts, and the one URL that the store gets.

mod given;
mod passed_over;
mod tls;

use url::Url;

use super::facts::{Fact, Place};
use super::names::DATABASE_URL;
use super::settings::Reader;
use crate::secret::Secret;
use given::Given;
use tls::Tls;

pub use tls::is_pem;

pub struct Database {
    /// Its TLS parameters and `hostaddr` are those that were judged, in libpq's spelling, wherever
    /// they were given. It has `sslrootcert` only if that is to be all that is trusted.
    pub url: Secret,
    /// The `PG*` variables in use that hold a credential.
    pub secret_variables: Vec<&'static str>,
}

pub fn read(reader: &mut Reader) -> Option<Database> {
    let place = Place::setting(DATABASE_URL);
    let text = reader.secret(DATABASE_URL)?;
    reader
        .facts
        .flag(Fact::DatabaseSupported, &place, reader.env.has_postgres);
    let Some(mut url) = Url::parse(&text).ok().filter(Url::has_authority) else {
        reader.malformed(DATABASE_URL);
        return None;
    };
    reader
        .facts
        .text(Fact::DatabaseScheme, &place, url.scheme());

    let given = Given::read(&url, reader.env);
    let tls = Tls::read(reader, &given);
    passed_over::note(reader, &given.passed_over, &tls);
    let mut secret_variables = Vec::new();
    for setting in &given.settings {
        if let Some(variable) = setting.variable {
            reader
                .facts
                .text(Fact::DatabaseVariables, &setting.place, variable);
        }
        let is_inline_key = setting.name == "sslkey" && is_pem(&setting.value);
        if setting.name == "password" || is_inline_key {
            secret_variables.extend(setting.variable);
        } else if ["sslkey", "passfile"].contains(&setting.name) {
            let path = reader.env.absolute(setting.value.as_ref());
            reader.database_secrets.push((setting.place.clone(), path));
        }
    }

    let others = given.other_parameters.iter();
    let hostaddr = given.get("hostaddr");
    url.query_pairs_mut()
        .clear()
        .extend_pairs(others)
        .extend_pairs(hostaddr.map(|it| (it.name, &it.value)))
        .extend_pairs(tls.parameters());
    Some(Database {
        url: url.as_str().into(),
        secret_variables,
    })
}
