//! Whether a parameter or variable that the driver passes over asked for a protection that the
//! connection then lacks.

use super::given::PassedOver;
use super::tls::Tls;
use crate::policy::facts::{Fact, Place};
use crate::policy::settings::{Reader, boolean, distance};

pub fn note(reader: &mut Reader, passed_over: &[PassedOver], tls: &Tls) {
    for it in passed_over {
        let name = it.name.to_lowercase().replace(['_', '-', ' '], "");
        let is_near =
            |known: &&str| name.len().abs_diff(known.len()) <= 2 && distance(&name, known) <= 2;
        let meant = ["sslmode", "sslrootcert"].into_iter().find(is_near);
        let place = Place {
            suggestion: meant.filter(|meant| *meant != it.name).map(Into::into),
            ..it.place.clone()
        };
        let value = it.value.trim().to_lowercase();
        let fact = match is_unmet(meant.unwrap_or(&name), &value, tls) {
            true => Fact::DatabaseProtectionLost,
            false => Fact::DatabasePassedOver,
        };
        reader.facts.fault(fact, &place);
    }
}

/// `name` is in lower case, and has no separators.
fn is_unmet(name: &str, value: &str, tls: &Tls) -> bool {
    let is_off = ["", "disable", "disabled", "allow", "prefer", "preferred"].contains(&value);
    if is_off || boolean(value) == Some(false) {
        return false;
    }
    let lacks_mode = || match value {
        _ if value.starts_with("require") || boolean(value).is_some() => {
            !tls.is_at_least("require")
        }
        "verify-ca" => !tls.is_at_least("verify-ca"),
        _ => !tls.is_at_least("verify-full"),
    };
    match name {
        "sslmode" | "ssl" | "tls" | "tlsmode" | "usessl" | "requiressl" => lacks_mode(),
        "sslrootcert" if value == "system" => !tls.is_at_least("verify-full"),
        "sslrootcert" | "sslca" | "sslcacert" => tls.root.is_none(),
        "channelbinding" | "gssencmode" | "sslcertmode" => value == "require",
        "sslcrl" | "sslcrldir" | "requireauth" | "requirepeer" => true,
        // Nothing below 1.2 is ever spoken.
        "sslminprotocolversion" => value == "tlsv1.3",
        _ => value.starts_with("verify-") && lacks_mode(),
    }
}
