//! Where a client command connects, and which key it takes there.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::thread::JoinHandle;

use crate::support::{OPERATOR_KEY, Setup};

/// A server that is not semula. It gives one reply, and returns the head of the request.
fn stranger(reply: &str) -> (String, JoinHandle<String>) {
    let (listener, reply) = (TcpListener::bind("127.0.0.1:0").unwrap(), reply.to_owned());
    let url = format!("http://{}", listener.local_addr().unwrap());
    let head = std::thread::spawn(move || {
        let (mut socket, _) = listener.accept().unwrap();
        let lines = BufReader::new(&socket).lines().map(Result::unwrap);
        let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
        socket.write_all(reply.as_bytes()).unwrap();
        head.join("\n")
    });
    (url, head)
}

const NO_CALLS: &str = "HTTP/1.1 200 OK\r\nconnection: close\r\n\r\n{\"pending\": []}";

#[test]
fn the_generated_key_goes_only_to_the_server_that_made_it() {
    let server = Setup::new().start();
    server.cli(&["pending"]).exits(0);
    server
        .cli(&["pending", "--url", &format!("{}/", server.url)])
        .exits(0);

    let (url, head) = stranger(NO_CALLS);
    server.cli(&["pending", "--url", &url]).exits(0);
    assert!(!head.join().unwrap().contains("authorization"));
    let (url, head) = stranger(NO_CALLS);
    server
        .setup
        .clone()
        .env("SEMULA_URL", &url)
        .run(&["pending"])
        .exits(0);
    assert!(!head.join().unwrap().contains("authorization"));

    let other = Setup::new().start();
    assert!(
        server
            .cli(&["pending", "--url", &other.url])
            .exits(5)
            .stderr
            .contains("SEMULA_API_KEY")
    );
}

#[test]
fn the_address_of_a_dead_server_gets_no_key() {
    let setup = Setup::new();
    drop(setup.start());
    // As if another program had taken the port since.
    let (url, head) = stranger(NO_CALLS);
    fs::write(setup.data_dir().join("address"), &url).unwrap();
    setup.run(&["pending", "--url", &url]).exits(0);
    assert!(!head.join().unwrap().contains("authorization"));
}

#[test]
fn a_key_comes_from_the_environment_or_a_file() {
    let server = Setup::new().env("SEMULA_API_KEY", OPERATOR_KEY).start();
    let elsewhere = Setup::on_sqlite().env("SEMULA_URL", &server.url);
    elsewhere.run(&["pending"]).exits(5);
    elsewhere
        .clone()
        .env("SEMULA_API_KEY", "not-the-operators-key")
        .run(&["pending"])
        .exits(5);
    let two_lines = elsewhere
        .clone()
        .env("SEMULA_API_KEY", "first\nMARK")
        .run(&["pending"])
        .exits(78);
    assert!(!two_lines.stderr.contains("MARK"));

    let from_file = elsewhere.env("SEMULA_API_KEY_FILE", "key");
    from_file.run(&["pending"]).exits(78);
    fs::write(
        from_file.dir().join("key"),
        format!("\u{feff}{OPERATOR_KEY}\r\n"),
    )
    .unwrap();
    from_file.run(&["pending"]).exits(0);
}

#[test]
fn a_key_follows_no_redirect_and_no_proxy_variable() {
    let elsewhere = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = format!("http://{}", elsewhere.local_addr().unwrap());
    let (url, head) = stranger(&format!(
        "HTTP/1.1 307 Elsewhere\r\nlocation: {address}\r\ncontent-length: 0\r\n\r\n"
    ));
    let setup = Setup::on_sqlite()
        .env("SEMULA_API_KEY", OPERATOR_KEY)
        .env("HTTP_PROXY", &address)
        .env("http_proxy", &address);
    assert!(
        setup
            .run(&["pending", "--url", &format!("{url}/behind/a/gateway")])
            .exits(1)
            .stderr
            .contains("307")
    );

    let head = head.join().unwrap();
    assert!(
        head.starts_with("GET /behind/a/gateway/api/v1/pending?") && head.contains(OPERATOR_KEY),
        "{head}"
    );
    elsewhere.set_nonblocking(true).unwrap();
    assert!(elsewhere.accept().is_err());
}

#[test]
fn no_error_prints_the_secret_parts_of_a_url() {
    let (url, _) = stranger("");
    let (setup, host) = (Setup::on_sqlite(), url.trim_start_matches("http://"));
    for bad in [
        format!("http://ada:MARK@{host}"),
        format!("{url}/?key=MARK"),
        format!("ada:MARK@{host}"),
        "MARK".into(),
    ] {
        assert!(
            !setup
                .run(&["pending", "--url", &bad])
                .exits(2)
                .stderr
                .contains("MARK")
        );
        assert!(
            !setup
                .clone()
                .env("SEMULA_URL", &bad)
                .run(&["pending"])
                .exits(78)
                .stderr
                .contains("MARK")
        );
    }
    let dropped = setup
        .run(&["pending", "--url", &format!("{url}/MARK")])
        .exits(1)
        .stderr;
    assert!(
        dropped.contains(&format!("cannot reach the server at {url}")) && !dropped.contains("MARK"),
        "{dropped}"
    );
}

#[test]
fn an_address_that_is_not_the_admin_apis_is_named_as_such() {
    let server = Setup::new().env("SEMULA_API_KEY", OPERATOR_KEY).start();
    let (url, _) = stranger("HTTP/1.1 200 OK\r\nconnection: close\r\n\r\n<html>\u{1b}[2J");
    for url in [url, format!("{}/v1", server.url)] {
        let failed = server.cli(&["pending", "--url", &url]).exits(1).stderr;
        assert!(
            failed.contains("without /v1") && !failed.contains("html"),
            "{failed}"
        );
    }
}
