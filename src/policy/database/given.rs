//! Which of the URL's parameters and libpq's variables the driver takes. The tables follow
//! `options/parse.rs` and `options/mod.rs` of sqlx-postgres.

use std::net::IpAddr;

use url::Url;

use crate::policy::Environment;
use crate::policy::facts::Place;
use crate::policy::names::DATABASE_URL;

/// From the weakest to the strongest.
pub const MODES: [&str; 6] = [
    "disable",
    "allow",
    "prefer",
    "require",
    "verify-ca",
    "verify-full",
];

/// The parameters that the policy settles, by each spelling that the driver takes.
const SETTLED: [(&str, &[&str]); 5] = [
    ("sslmode", &["sslmode", "ssl-mode"]),
    ("sslrootcert", &["sslrootcert", "ssl-root-cert", "ssl-ca"]),
    ("sslcert", &["sslcert", "ssl-cert"]),
    ("sslkey", &["sslkey", "ssl-key"]),
    ("hostaddr", &["hostaddr"]),
];
const OTHER_PARAMETERS: [&str; 8] = [
    "host",
    "port",
    "dbname",
    "user",
    "password",
    "application_name",
    "options",
    "statement-cache-capacity",
];

/// Each with libpq's name for what it sets.
const VARIABLES: [(&str, &str); 13] = [
    ("PGHOST", "host"),
    ("PGHOSTADDR", "hostaddr"),
    ("PGPORT", "port"),
    ("PGDATABASE", "dbname"),
    ("PGUSER", "user"),
    ("PGPASSWORD", "password"),
    ("PGPASSFILE", "passfile"),
    ("PGAPPNAME", "application_name"),
    ("PGOPTIONS", "options"),
    ("PGSSLMODE", "sslmode"),
    ("PGSSLROOTCERT", "sslrootcert"),
    ("PGSSLCERT", "sslcert"),
    ("PGSSLKEY", "sslkey"),
];
/// libpq reads these, which choose or check the server, and the driver does not.
const UNREAD_VARIABLES: [(&str, &str); 11] = [
    ("PGCHANNELBINDING", "channel_binding"),
    ("PGGSSENCMODE", "gssencmode"),
    ("PGREQUIREAUTH", "require_auth"),
    ("PGREQUIREPEER", "requirepeer"),
    ("PGREQUIRESSL", "requiressl"),
    ("PGSERVICE", "service"),
    ("PGSSLCERTMODE", "sslcertmode"),
    ("PGSSLCRL", "sslcrl"),
    ("PGSSLCRLDIR", "sslcrldir"),
    ("PGSSLMINPROTOCOLVERSION", "ssl_min_protocol_version"),
    ("PGTARGETSESSIONATTRS", "target_session_attrs"),
];

pub struct Setting {
    /// libpq's name for it.
    pub name: &'static str,
    pub value: String,
    pub place: Place,
    pub variable: Option<&'static str>,
}

pub struct PassedOver {
    pub name: String,
    pub value: String,
    pub place: Place,
}

#[derive(Default)]
pub struct Given {
    /// The settled parameters, and the variables in use.
    pub settings: Vec<Setting>,
    pub other_parameters: Vec<(String, String)>,
    pub passed_over: Vec<PassedOver>,
}

impl Given {
    pub fn read(url: &Url, env: &Environment) -> Self {
        let mut given = Self::default();
        given.read_parameters(url);
        given.read_variables(url, env);
        given
    }

    pub fn get(&self, name: &str) -> Option<&Setting> {
        self.settings.iter().find(|setting| setting.name == name)
    }

    fn read_parameters(&mut self, url: &Url) {
        for (index, (key, value)) in url.query_pairs().into_owned().enumerate() {
            let place = Place::item(DATABASE_URL, index);
            let is_option = key.starts_with("options[") && key.ends_with(']');
            self.note_swallowed_mode(&value, &place);
            if let Some((name, _)) = SETTLED.iter().find(|(_, keys)| keys.contains(&&*key)) {
                self.settings.retain(|earlier| earlier.name != *name);
                self.settings.push(Setting {
                    name,
                    value,
                    place,
                    variable: None,
                });
            } else if is_option || OTHER_PARAMETERS.contains(&&*key) {
                self.other_parameters.push((key, value));
            } else {
                self.pass_over(&key, &value, &place);
            }
        }
        let fragment = url.fragment().unwrap_or_default();
        self.note_swallowed_mode(fragment, &Place::setting(DATABASE_URL));
    }

    /// After a second `?`, a `;` or a `#`, a parameter is only a part of what comes before it.
    fn note_swallowed_mode(&mut self, text: &str, place: &Place) {
        if let Some((_, rest)) = text.split_once("sslmode=") {
            let mode = rest.split(['&', ';', '?']).next().unwrap_or_default();
            self.pass_over("sslmode", mode, place);
        }
    }

    fn read_variables(&mut self, url: &Url, env: &Environment) {
        for (variable, name) in VARIABLES.into_iter().chain(UNREAD_VARIABLES) {
            let Some(raw) = env.raw(variable).filter(|raw| !raw.is_empty()) else {
                continue;
            };
            if self.overrides(url, name) {
                continue;
            }
            let (value, place) = (String::from_utf8_lossy(raw), Place::setting(variable));
            let parses = match name {
                "sslmode" => MODES.contains(&&*value.to_lowercase()),
                "hostaddr" => value.parse::<IpAddr>().is_ok(),
                "port" => value.parse::<u16>().is_ok(),
                _ => str::from_utf8(raw).is_ok(),
            };
            // The driver sees no env file, where such a variable is often meant for the app.
            if parses && VARIABLES.contains(&(variable, name)) && env.origin(variable).is_none() {
                self.settings.push(Setting {
                    name,
                    value: value.into(),
                    place,
                    variable: Some(variable),
                });
            } else {
                self.pass_over(name, &value, &place);
            }
        }
    }

    /// Whether what has been read so far leaves no room for the variable that sets `name`.
    fn overrides(&self, url: &Url, name: &str) -> bool {
        let is_a_part = match name {
            "host" => url.host_str().is_some(),
            "port" => url.port().is_some(),
            "dbname" => !url.path().trim_start_matches('/').is_empty(),
            "user" => !url.username().is_empty(),
            "password" => url.password().is_some(),
            "passfile" => self.overrides(url, "password"),
            // The driver joins the two.
            "options" => return false,
            _ => false,
        };
        let is_a_parameter = self.other_parameters.iter().any(|(key, _)| key == name);
        is_a_part || is_a_parameter || self.get(name).is_some()
    }

    fn pass_over(&mut self, name: &str, value: &str, place: &Place) {
        self.passed_over.push(PassedOver {
            name: name.into(),
            value: value.into(),
            place: place.clone(),
        });
    }
}
