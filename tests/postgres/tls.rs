//! Which databases are trusted. `SSL_CERT_FILE` stands for the system's roots.

use std::fs;
use std::io::{Read, Write};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixStream};

use rcgen::{BasicConstraints, CertificateParams, DnType, IsCa, Issuer, KeyPair};

use crate::cluster::{Cluster, psql, refusal, setup};
use crate::support::{PATIENCE, Setup, chat, run, wait_until};

const TLS_FAILED: &str = "TLS to the database failed";

struct Identity {
    certificate: String,
    key: String,
}

fn parameters(name: &str) -> CertificateParams {
    let mut parameters = CertificateParams::new([name.to_owned()]).unwrap();
    parameters.distinguished_name.push(DnType::CommonName, name);
    parameters
}

/// As `openssl req -x509` makes them: self-signed, and marked as a CA.
fn authority(mut parameters: CertificateParams) -> (Identity, Issuer<'static, KeyPair>) {
    parameters.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    let key = KeyPair::generate().unwrap();
    let identity = Identity {
        certificate: parameters.self_signed(&key).unwrap().pem(),
        key: key.serialize_pem(),
    };
    (identity, Issuer::new(parameters, key))
}

fn issue(name: &str, issuer: &Issuer<KeyPair>) -> Identity {
    let key = KeyPair::generate().unwrap();
    Identity {
        certificate: parameters(name).signed_by(&key, issuer).unwrap().pem(),
        key: key.serialize_pem(),
    }
}

fn serving(server: &Identity, files: &[(&str, &str)], settings: &str) -> Cluster {
    let (other, _) = authority(parameters("other"));
    let own = [
        ("server.crt", server.certificate.as_str()),
        ("server.key", &server.key),
        ("other.crt", &other.certificate),
    ];
    Cluster::with(&[&own, files].concat(), settings)
}

/// A database for `localhost`, whose CA is in `ca.crt`. `other.crt` is another CA.
fn with_a_private_ca() -> Cluster {
    let (ca, issuer) = authority(parameters("ca"));
    let files = [("ca.crt", ca.certificate.as_str())];
    serving(&issue("localhost", &issuer), &files, "")
}

/// A refusal must be for the sake of TLS.
#[track_caller]
fn starts(setup: &Setup) -> bool {
    let started = setup.try_start(setup.command().arg("serve"));
    started
        .inspect_err(|log| assert!(log.contains(TLS_FAILED), "{log}"))
        .is_ok()
}

/// semula and psql must both give the verdict. `%` is the cluster's directory.
#[track_caller]
fn assert_verdict(cluster: &Cluster, options: &str, variables: &str, is_trusted: bool) {
    let expand = |text: &str| text.replace('%', &cluster.file(""));
    let (url, variables) = (cluster.url(&expand(options)), expand(variables));
    let (mut setup, mut psql) = (setup(&url), psql(&url, "SELECT"));
    for (name, value) in variables.split(' ').filter_map(|it| it.split_once('=')) {
        setup = setup.env(name, value);
        psql.env(name, value);
    }
    let verdicts = (starts(&setup), run(&mut psql).code == Some(0));
    assert_eq!(verdicts, (is_trusted, is_trusted), "{options} {variables}");
}

#[test]
#[rustfmt::skip]
fn with_a_root_certificate_only_that_is_trusted_as_by_psql() {
    let cluster = with_a_private_ca();
    for (options, variables, is_trusted) in [
        ("sslmode=verify-full&sslrootcert=%ca.crt", "", true),
        ("sslmode=verify-full&sslrootcert=%other.crt", "SSL_CERT_FILE=%ca.crt", false),
        ("sslmode=verify-ca&sslrootcert=%other.crt", "SSL_CERT_FILE=%ca.crt", false),
        ("sslmode=require&sslrootcert=%other.crt", "SSL_CERT_FILE=%ca.crt", false),
        ("sslmode=require&sslrootcert=%absent.crt", "", true),
        ("sslmode=verify-full&sslrootcert=%ca.crt&host=127.0.0.1", "", false),
        ("sslmode=verify-ca&sslrootcert=%ca.crt&host=127.0.0.1", "", true),
        ("sslmode=require&sslrootcert=%ca.crt&host=127.0.0.1", "", true),
        ("sslmode=verify-ca&sslrootcert=%ca.crt&host=db.invalid", "PGHOSTADDR=127.0.0.1", true),
        ("sslmode=verify-full&sslrootcert=%ca.crt&host=db.invalid&hostaddr=127.0.0.1", "", false),
        ("", "PGSSLMODE=verify-full PGSSLROOTCERT=%ca.crt", true),
        ("", "PGSSLMODE=require PGSSLROOTCERT=%other.crt SSL_CERT_FILE=%ca.crt", false),
        ("sslmode=verify-full&sslrootcert=%other.crt", "PGSSLROOTCERT=%ca.crt", false),
        ("sslmode=require", "PGSSLMODE=verify-full", true),
    ] {
        assert_verdict(&cluster, options, variables, is_trusted);
    }
}

#[test]
fn the_systems_roots_are_trusted_for_the_right_name_where_no_file_is_named() {
    let cluster = with_a_private_ca();
    let with = |options: &str, roots: &str| {
        setup(&cluster.url(options)).env("SSL_CERT_FILE", &cluster.file(roots))
    };
    assert!(starts(&with("sslmode=verify-full", "ca.crt")));
    assert!(starts(&with("sslrootcert=system", "ca.crt")));
    assert!(starts(&with("", "ca.crt").env("PGSSLROOTCERT", "system")));
    assert!(!starts(&with("sslrootcert=system", "other.crt")));
    let misnamed = "sslrootcert=system&sslmode=require&host=127.0.0.1";
    assert!(!starts(&with(misnamed, "ca.crt")));
    let overridden = with("sslrootcert=system", "other.crt");
    assert!(!starts(
        &overridden.env("PGSSLROOTCERT", &cluster.file("ca.crt"))
    ));
}

#[test]
fn a_self_signed_certificate_is_trusted_if_it_is_listed_and_has_not_expired() {
    let cluster = serving(&authority(parameters("localhost")).0, &[], "");
    let listed = "sslmode=verify-full&sslrootcert=%server.crt";
    assert_verdict(&cluster, listed, "", true);
    assert_verdict(&cluster, &format!("{listed}&host=127.0.0.1"), "", false);
    assert_verdict(&cluster, &listed.replace("server", "other"), "", false);

    let mut expired = parameters("localhost");
    expired.not_after = rcgen::date_time_ymd(2001, 1, 1);
    assert_verdict(&serving(&authority(expired).0, &[], ""), listed, "", false);
}

#[test]
fn a_root_certificate_never_falls_back_to_less() {
    let hba = [("pg_hba.conf", "host all all 127.0.0.1/32 trust")];
    let cluster = Cluster::with(&hba, "ssl = off");
    assert_verdict(&cluster, "sslmode=prefer", "", true);
    assert_verdict(
        &cluster,
        "sslmode=require&sslrootcert=%server.crt",
        "",
        false,
    );
    for file in ["absent", "PG_VERSION"].map(|name| cluster.file(name)) {
        let url = cluster.url(&format!("sslmode=verify-ca&sslrootcert={file}"));
        assert!(refusal(&setup(&url)).contains("readable PEM files"));
    }
}

#[test]
fn a_client_certificate_logs_in_this_server_and_no_other_process() {
    let (ca, issuer) = authority(parameters("ca"));
    let client = issue("semula", &issuer);
    let files = [
        ("ca.crt", ca.certificate.as_str()),
        ("client.crt", &client.certificate),
        ("client.key", &client.key),
        ("pg_hba.conf", "hostssl all all 127.0.0.1/32 cert"),
    ];
    let cluster = serving(
        &issue("localhost", &issuer),
        &files,
        "ssl_ca_file = 'ca.crt'",
    );
    let [root, certificate, key] =
        ["ca.crt", "client.crt", "client.key"].map(|it| cluster.file(it));
    let verified = cluster.url(&format!("sslmode=verify-full&sslrootcert={root}"));
    assert!(refusal(&setup(&verified)).contains("refused the login"));
    for url in [&verified, &cluster.url("sslmode=require")] {
        let inline = setup(url).env("PGSSLCERT", &client.certificate);
        assert!(starts(&inline.env("PGSSLKEY", &client.key)));
    }

    let url = format!("{verified}&sslcert={certificate}&sslkey={key}");
    let server = setup(&url).start();
    let long = "0123456789".repeat(50_000);
    server.add_entry(&chat("hello"), &long);
    let server = server.restart();
    assert!(server.ask("hello").content() == long);
    let listeners = "SELECT COUNT(*) FROM pg_stat_activity WHERE query LIKE 'LISTEN%'";
    wait_until("the server to listen for changes", || {
        run(&mut psql(&url, listeners)).exits(0).stdout == "1\n"
    });

    // Only this test's server has a socket whose name ends in this cluster's port.
    let sockets = fs::read_to_string("/proc/net/unix").unwrap();
    let ending = format!("/.s.PGSQL.{}", cluster.port);
    let mut names = sockets
        .split_whitespace()
        .filter_map(|it| it.strip_prefix('@'));
    let name = names.find(|it| it.starts_with("semula-") && it.ends_with(&ending));
    let address = SocketAddr::from_abstract_name(name.unwrap()).unwrap();
    let mut stranger = UnixStream::connect_addr(&address).unwrap();
    stranger.set_read_timeout(Some(PATIENCE)).unwrap();
    let _ = stranger.write_all(b"\0\0\0\x15\0\x03\0\0user\0semula\0\0");
    let read = stranger.read(&mut [0]).map_err(|error| error.kind());
    assert!(
        matches!(read, Ok(0) | Err(std::io::ErrorKind::ConnectionReset)),
        "{read:?}"
    );
}

#[test]
fn a_misspelt_sslmode_is_noted_by_the_check_and_a_site_can_refuse_it() {
    let url = "postgres://semula@127.0.0.1:9/d?ssl_mode=verify-full&the-password=the-password";
    let setup = setup(url);
    let site = "[severity]\ndatabase-protection-lost = \"error\"\n";
    std::fs::write(setup.dir().join("site.toml"), site).unwrap();
    let check = setup.run(&["--check", "--allow-unconfigured"]);
    let start = setup.run(&["serve", "--policy", "site.toml"]);
    for said in [check.exits(0).stdout, start.exits(78).stderr] {
        assert!(
            said.contains("[database-protection-lost] SEMULA_DATABASE_URL, item 1")
                && said.contains("Did you mean sslmode?")
                && !said.contains("the-password"),
            "{said}"
        );
    }
}
