//! The database's URL and the `PG*` variables: what is judged is what the store gets.

use secrecy::ExposeSecret;

use super::*;

const URL: &str = "S_DATABASE_URL=postgres://h/d";
const PEM: &str = "-----BEGIN X-----";

fn handed_over(machine: &Machine, rest: &str) -> String {
    let approved = machine.approve(&format!("{URL}{rest}"));
    let url = approved.server().database_url.as_ref().unwrap();
    url.expose_secret().split_once('?').unwrap().1.into()
}

/// The findings and notes about the database, without their common prefix.
fn reported(machine: &Machine, rest: &str) -> Vec<String> {
    let report = machine.evaluate(&format!("{URL}{rest}")).report;
    let all = report.findings().iter().chain(report.notes());
    all.filter_map(|it| Some(it.rule.strip_prefix("database-")?.into()))
        .collect()
}

#[test]
#[rustfmt::skip]
fn the_store_gets_the_tls_settings_that_libpq_would_use() {
    let machine = Machine::new();
    for (given, used) in [
        ("; PGSSLMODE=Verify-Full", "sslmode=verify-full"),
        ("?ssl-mode=disable; PGSSLMODE=verify-full", "sslmode=disable"),
        ("?sslmode=disable&sslmode=require", "sslmode=require"),
        ("; PGSSLMODE=verify", "sslmode=prefer"),
        ("; !env-file PGSSLMODE=disable", "sslmode=prefer"),
        ("?sslmode=require&ssl-ca=key", "sslmode=verify-ca&sslrootcert=key"),
        ("?sslmode=require; PGSSLROOTCERT=key", "sslmode=verify-ca&sslrootcert=key"),
        ("?sslmode=require&sslrootcert=; PGSSLROOTCERT=key", "sslmode=require"),
        ("?sslmode=require&sslrootcert=absent", "sslmode=require"),
        ("?sslmode=verify-ca&sslrootcert=absent", "sslmode=verify-ca&sslrootcert=absent"),
        ("?sslrootcert=key", "sslmode=prefer"),
        ("?sslrootcert=system", "sslmode=verify-full"),
        ("?sslrootcert=system&sslmode=require", "sslmode=verify-full"),
        ("?sslrootcert=system&sslmode=verify-ca", "sslmode=verify-full"),
        ("?sslmode=disable; PGSSLROOTCERT=system", "sslmode=disable"),
        ("?ssl-cert=a; PGSSLKEY=b; PGHOSTADDR=127.0.0.1", "hostaddr=127.0.0.1&sslmode=prefer&sslcert=a&sslkey=b"),
        ("?password=a=b&x=y&options[a]=b", "password=a%3Db&options%5Ba%5D=b&sslmode=prefer"),
    ] {
        assert_eq!(handed_over(&machine, given), used, "{given}");
    }
}

#[test]
fn a_site_judges_the_mode_wherever_it_was_given() {
    let machine = Machine::new();
    let site = site_rule("database.sslmode", "one_of = ['require', 'verify-full']");
    let broken = |rest| machine.broken(&format!("{URL}{rest}; !site {site}"));
    assert_eq!(broken("; PGSSLMODE=verify-full"), NONE);
    assert_eq!(broken("?sslrootcert=system"), NONE);
    assert_eq!(broken("?sslmode=require&sslrootcert=key"), NONE);
    assert_eq!(broken("?sslmode=prefer; PGSSLMODE=verify-full"), ["site"]);
    assert_eq!(broken("; PGSSLMODE=disable"), ["site"]);
}

#[test]
fn a_protection_that_is_asked_for_and_not_given_has_a_note_of_its_own() {
    let machine = Machine::new();
    for given in [
        "?ssl_mode=verify-full",
        "?SSLMODE=require",
        "?sslmdoe=verify-ca&sslmode=require",
        "?mode=verify-full",
        "?ssl=true",
        "?requiressl=1",
        "?application_name=a?sslmode=require",
        "?application_name=a#1&sslmode=require",
        "?sslmode=verify-full&ssl_root_cert=key",
        "?sslmode=require&ssl_rootcert=system",
        "?sslmode=verify-full&channel_binding=require",
        "?sslmode=verify-full&sslcrl=key",
        "?require_auth=scram-sha-256",
        "?gssencmode=require",
        "?ssl_min_protocol_version=TLSv1.3",
        "; PGSSLMODE=verfy-full",
        "; PGCHANNELBINDING=require",
        "; PGREQUIRESSL=1",
        "; !env-file PGSSLMODE=require",
    ] {
        assert_eq!(reported(&machine, given), ["protection-lost"], "{given}");
        machine.approve(&format!("{URL}{given}; !deny-warnings"));
    }
}

#[test]
fn what_is_passed_over_and_costs_no_protection_is_noted_as_such() {
    let machine = Machine::new();
    for given in [
        "?connect_timeout=5",
        "?options[a=b",
        "?ssl=true&sslmode=require",
        "?ssl_mode=verify-ca&sslmode=verify-full",
        "?ssl_mode=disable",
        "?ssl=false",
        "?sslmode=verify-ca&sslrootcert=key&ssl_root_cert=key",
        "?channel_binding=prefer",
        "?ssl_min_protocol_version=TLSv1.2",
        "; PGPORT=x",
        "; PGHOSTADDR=x",
        "; PGSERVICE=x",
        "; !env-file PGPASSWORD=x",
    ] {
        assert_eq!(reported(&machine, given), ["passed-over"], "{given}");
        machine.approve(&format!("{URL}{given}; !deny-warnings"));
    }
}

#[test]
fn a_finding_gives_the_parameters_position_and_the_name_that_was_meant() {
    let given = format!("{URL}?user=u&ssl_mode=verify-full");
    let report = Machine::new().evaluate(&given).report;
    let place = &report
        .notes()
        .iter()
        .find(|it| it.rule.starts_with("database-"))
        .unwrap()
        .place;
    assert_eq!(place.position, Some(2));
    assert_eq!(place.suggestion.as_deref(), Some("sslmode"));
}

#[test]
fn a_root_certificate_that_checks_nothing_is_reported() {
    let machine = Machine::new();
    let missing = "?sslmode=require&sslrootcert=absent";
    assert_eq!(reported(&machine, missing), ["root-unused"]);
    let inline = format!("?sslmode=require; PGSSLROOTCERT={PEM}");
    assert_eq!(reported(&machine, &inline), ["variable"]);

    let at_home = "?sslmode=require; HOME=%";
    assert_eq!(reported(&machine, at_home), NONE);
    fs::create_dir(machine.path(".postgresql")).unwrap();
    machine.write(".postgresql/root.crt", PEM, 0o644);
    assert_eq!(reported(&machine, at_home), ["root-unused"]);
}

#[test]
fn a_variable_is_the_servers_secret_only_if_the_server_uses_it() {
    let machine = Machine::new();
    let secrets = |changes: &str| {
        let approved = machine.approve(&format!("PGPASSWORD=p; {changes}"));
        approved.server().secret_variables.clone()
    };
    assert_eq!(secrets(&format!("{URL}; PGSSLKEY=key")), ["PGPASSWORD"]);
    let inline = format!("{URL}; PGSSLKEY={PEM}");
    assert_eq!(secrets(&inline), ["PGPASSWORD", "PGSSLKEY"]);
    assert_eq!(secrets(""), NONE);
    assert_eq!(secrets("S_DATABASE_URL=postgres://u:own@h/d"), NONE);
    assert_eq!(secrets(&format!("{URL}?password=own")), NONE);
    assert_eq!(secrets(&format!("{URL}; !recordings run")), NONE);
}
