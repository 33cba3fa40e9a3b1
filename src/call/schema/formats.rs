//! What pydantic or zod take for a `format`, beyond what its standard allows.

use std::net::Ipv6Addr;
use std::sync::LazyLock;

use jiff::civil::Date;
use jsonschema::Validator;
use regex::Regex;
use serde_json::json;

use crate::secret::redact::constant;

type Fits = fn(&str) -> bool;

pub const LENIENT: [(&str, Fits); 10] = [
    ("date-time", date_time),
    ("date", date),
    ("time", time),
    ("duration", duration),
    ("uri", |text| url::Url::parse(text).is_ok()),
    ("email", email),
    ("hostname", hostname),
    ("uuid", uuid),
    ("ipv6", ipv6),
    ("regex", regex),
];

/// The validator's own check of a format. A lenient check replaces that one, and so calls this too.
pub fn fits_standard(format: &str, text: &str) -> bool {
    static STANDARD: LazyLock<Vec<(&str, Validator)>> = LazyLock::new(|| {
        let options = jsonschema::options()
            .offline()
            .should_validate_formats(true);
        LENIENT
            .iter()
            .filter_map(|(name, _)| Some((*name, options.build(&json!({"format": name})).ok()?)))
            .collect()
    });
    STANDARD
        .iter()
        .any(|(name, validator)| *name == format && validator.is_valid(&text.into()))
}

const CLOCK: &str = "(?:[01][0-9]|2[0-3]):[0-5][0-9](?::[0-5][0-9](?:[.,][0-9]+)?)?";
const OFFSET: &str = "(?:[Zz]|[-+\u{2212}][0-9]{2}:?[0-9]{2})?";

fn whole(pattern: &str) -> Regex {
    constant(&format!("^(?:{pattern})$"))
}

fn time(text: &str) -> bool {
    static TIME: LazyLock<Regex> = LazyLock::new(|| whole(&format!("{CLOCK}{OFFSET}")));
    TIME.is_match(text)
}

/// What follows a day of the calendar.
fn after_day(text: &str) -> Option<&str> {
    let (day, rest) = text.split_at_checked("2000-01-01".len())?;
    (day.split('-').map(str::len).eq([4, 2, 2]) && day.parse::<Date>().is_ok()).then_some(rest)
}

/// pydantic reads a number as the time since 1970.
fn timestamp(text: &str) -> Option<f64> {
    static NUMBER: LazyLock<Regex> = LazyLock::new(|| whole(r"-?[0-9]{1,14}(?:\.[0-9]+)?"));
    text.parse().ok().filter(|_| NUMBER.is_match(text))
}

fn date_time(text: &str) -> bool {
    after_day(text).is_some_and(|rest| {
        rest.is_empty() || rest.strip_prefix(['T', 't', ' ', '_']).is_some_and(time)
    }) || timestamp(text).is_some()
}

/// A date, or a timestamp at midnight.
fn date(text: &str) -> bool {
    static MIDNIGHT: LazyLock<Regex> =
        LazyLock::new(|| whole(&format!("[Tt _]00:00(?::00(?:[.,]0+)?)?{OFFSET}")));
    after_day(text).is_some_and(|rest| MIDNIGHT.is_match(rest))
        || timestamp(text).is_some_and(|seconds| seconds % 86_400.0 == 0.0)
}

/// ISO 8601 with signs, a fraction and any mix of units, or `2 days, 1:30:00` as Python prints it.
fn duration(text: &str) -> bool {
    static DURATION: LazyLock<Regex> = LazyLock::new(|| {
        let amount = "[-+]?[0-9]+(?:[.,][0-9]+)?";
        let (days, hours) = (format!("(?:{amount}[YMWD])"), format!("(?:{amount}[HMS])"));
        let clock = r"[0-9]+:[0-5][0-9](?::[0-5][0-9](?:[.,][0-9]+)?)?";
        whole(&format!(
            "[-+]?(?:P{days}+T?|P{days}*T{hours}+|{clock}|[0-9]+ ?[dD](?i-u:ays?)?,? ?(?:{clock})?)"
        ))
    });
    // Only the last amount may have a fraction.
    let after_fraction = text
        .split_once(['.', ','])
        .filter(|_| text.contains('P'))
        .map_or("", |(_, rest)| rest);
    DURATION.is_match(text) && after_fraction.matches(char::is_alphabetic).count() <= 1
}

/// Letters beyond ASCII, and `Name <address>`.
fn email(text: &str) -> bool {
    static EMAIL: LazyLock<Regex> = LazyLock::new(|| {
        let atom = r"[A-Za-z0-9!#$%&'*+/=?^_`{|}~[^\x00-\xA0\s]-]+";
        let label = r"[A-Za-z0-9[^\x00-\xA0\s]][A-Za-z0-9[^\x00-\xA0\s]-]*";
        let address = format!(r"{atom}(?:\.{atom})*@(?:{label}\.)+{label}");
        whole(&format!(r#"{address}|(?:"[^"]*" *|[^<>@",]*)<{address}>"#))
    });
    EMAIL.is_match(text.trim())
}

/// A last dot, and labels that look like punycode and are not.
fn hostname(text: &str) -> bool {
    let is_label = |label: &str| {
        (1..=63).contains(&label.len())
            && label.trim_matches('-') == label
            && label
                .bytes()
                .all(|byte| byte.is_ascii_alphanumeric() || byte == b'-')
    };
    let name = text.strip_suffix('.').unwrap_or(text);
    name.len() <= 253 && name.split('.').all(is_label)
}

fn uuid(text: &str) -> bool {
    static UUID: LazyLock<Regex> = LazyLock::new(|| {
        let usual = "[[:xdigit:]]{8}(?:-[[:xdigit:]]{4}){3}-[[:xdigit:]]{12}";
        whole(&format!(
            r"[[:xdigit:]]{{32}}|\{{{usual}\}}|urn:uuid:{usual}"
        ))
    });
    UUID.is_match(text)
}

/// With a zone, as in `fe80::1%eth0`.
fn ipv6(text: &str) -> bool {
    let is_zone = |zone: &str| !zone.is_empty() && !zone.contains(['%', '/']);
    text.split_once('%')
        .is_some_and(|(address, zone)| address.parse::<Ipv6Addr>().is_ok() && is_zone(zone))
}

/// Python's syntax. It is parsed and never compiled, with what Rust lacks respelt as something that
/// it has.
fn regex(text: &str) -> bool {
    static PYTHON_ONLY: LazyLock<Regex> =
        LazyLock::new(|| constant(r"\\[Z1-9\\]|\(\?(?:<?[=!]|[>#]|P=)|\{,"));
    let respelt = PYTHON_ONLY.replace_all(text, |found: &regex::Captures<'_>| {
        if found.get_match().as_str().starts_with('(') {
            "("
        } else {
            "_"
        }
    });
    regex_syntax::ast::parse::Parser::new()
        .parse(&respelt)
        .is_ok()
}
