//! Plausible set-ups, right and wrong, and whether `--check` foresees what comes of each.
//! `compare.rs` explains the rows. `tests/confined/foresight.rs` has those with a real bubblewrap.
#![cfg(target_os = "linux")]

mod compare;

use std::collections::BTreeSet;
use std::net::TcpListener;

use compare::{assert_table, rows};

use crate::containment::arena::Arena;
use crate::support::Webhook;

const PROGRAMS: &str = r##"
works                    | true
works                    | answerer "$PWD/bin/ok"
works                    | answerer ./bin/ok
works                    | script 'my tools/réponse' '#!/bin/sh' 'echo done'; answerer "$PWD/my tools/réponse"
works                    | ln -s ok bin/tool; answerer tool
works                    | script bin/ok '#!/usr/bin/env sh' 'echo done'
works                    | script bin/ok '#!/usr/bin/env -S sh -e' 'echo done'
works                    | answerer timeout 60 ok
works                    | answerer echo /no/such/file
command-not-found        | answerer oj
command-not-found        | answerer '~/bin/ok'
command-not-found        | answerer "$PWD/bin"
command-not-found        | chmod 644 bin/ok
command-not-found        | ln -s gone bin/tool; answerer tool
command-not-found        | chmod 0 bin
command-no-shebang       | script bin/ok 'echo done'
command-interpreter      | script bin/ok "#!$PWD/removed-venv/bin/python"
command-interpreter      | script bin/ok '#!/usr/bin/env python2.1'
command-interpreter      | printf '#!/bin/sh\r\necho done\r\n' > bin/ok
command-shebang-options  | script bin/ok '#!/usr/bin/env sh -e' 'echo done'
command-unloadable       | printf 'PK\003\004\000' > bin/ok
command-shell-line       | SEMULA_ANSWERER_COMMAND='sh bin/ok'
command-argv-array       | SEMULA_ANSWERER_COMMAND="['ok']"
command-shell-line       | answerer 'ok --fast'
command-curly-quotes     | SEMULA_ANSWERER_COMMAND='[“ok”]'
adapter-cli-not-found    | PATH=$PWD/bin; answerer "$PWD/semula" adapter claude
"##;

const SCRIPTS_AND_RUNS: &str = r#"
works                    | chmod 644 bin/ok; answerer sh "$PWD/bin/ok"
works                    | answerer sh -c 'echo done'
works                    | script bin/ok '#!/bin/sh' 'echo "$WORD"'; WORD=done SEMULA_ANSWERER_ENV=WORD
works                    | SEMULA_ANSWERER_HOME=fresh SEMULA_ANSWERER_TIMEOUT=2m
works                    | SEMULA_ANSWERER_MEMORY=256MiB SEMULA_ANSWERER_FILE_BYTES=1MB
command-script-missing   | answerer sh "$PWD/answer.sh"
command-script-missing   | chmod 0 bin/ok; answerer sh "$PWD/bin/ok"
command-relative-script  | answerer sh answer.sh
command-relative-file    | answerer sh bin/ok
command-relative-file    | echo done > word.txt; answerer cat word.txt
env-unset                | script bin/ok '#!/bin/sh' 'echo "${WORD:?}"'; SEMULA_ANSWERER_ENV=WORD
temp-dir-writable        | TMPDIR=$PWD/gone
temp-dir-writable        | chmod 555 tmp
memory-too-low           | SEMULA_ANSWERER_MEMORY=512
timeout-positive         | SEMULA_ANSWERER_TIMEOUT=0
duration-form            | SEMULA_ANSWERER_TIMEOUT='two minutes'
setting-unknown          | SEMULA_ANSWERER_TIMOUT=60
unforeseen wrapped       | answerer env oj
unforeseen wrapped       | answerer timeout 60 sh "$PWD/answer.sh"
unforeseen wrapped       | answerer sh -c 'exec oj'
unforeseen program       | script bin/ok '#!/bin/sh' '. /no/such/library.sh'
unforeseen program       | script bin/ok '#!/bin/sh' 'echo "${NOT_PASSED:?}"'; NOT_PASSED=done
unforeseen program       | answerer cat --no-such-option
unforeseen program       | answerer sleep 600; SEMULA_ANSWERER_TIMEOUT=0.1
unforeseen program       | answerer dd if=/dev/zero of=/dev/null bs=64M count=1; SEMULA_ANSWERER_MEMORY=32MiB
unforeseen output        | answerer true
unforeseen output        | SEMULA_ANSWERER_OUTPUT=payload
"#;

const SERVERS: &str = r#"
works                    | SEMULA_DATA_DIR=not/made/yet
works                    | mkdir .semula; : > .semula/semula.db
works                    | key keys/key; SEMULA_API_KEY_FILE=keys/key
works                    | SEMULA_API_KEY=$KEY SEMULA_HOST=localhost
works                    | printf '[limits]\ntimeout_seconds = 60' > site.toml; SEMULA_POLICY=site.toml
data-dir-writable        | mkdir -m 555 .semula
data-dir-writable        | mkdir -m 555 srv; SEMULA_DATA_DIR=srv/semula
data-dir-writable        | echo notes > .semula
storage-unusable         | mkdir .semula; : > .semula/semula.db; chmod 444 .semula/semula.db
storage-unusable         | mkdir -p .semula/semula.db
storage-unusable         | mkdir .semula; : > .semula/lock; chmod 0 .semula/lock
storage-not-database     | mkdir .semula; echo 'version https://git-lfs' > .semula/semula.db
storage-not-key          | key .semula/operator.key
file-unreadable          | SEMULA_API_KEY_FILE=keys/key
file-unreadable          | SEMULA_POLICY=site.toml
api-key-length           | SEMULA_API_KEY=secret
policy-syntax            | echo 'limits: {}' > site.toml; SEMULA_POLICY=site.toml
host-form                | SEMULA_HOST=127.0.0.1:8080
port-form                | SEMULA_PORT=tcp://10.0.0.1:8080
hosted-needs-key         | SEMULA_HOSTED=on
unforeseen port          | SEMULA_PORT=$TAKEN_PORT
unforeseen port          | SEMULA_HOST=192.0.2.1 SEMULA_API_KEY=$KEY
unforeseen storage       | SEMULA_DATA_DIR=$BUSY_DATA_DIR
unforeseen storage       | mkdir .semula; head -c 5000 "$BUSY_DATA_DIR/semula.db" | tr '\020' '\003' > .semula/semula.db
"#;

const WEBHOOKS: &str = r#"
works                    | SEMULA_ANSWERER_COMMAND= SEMULA_ANSWERER_URL=$ANSWERING
works                    | SEMULA_ANSWERER_COMMAND= SEMULA_ANSWERER_URL=$OVER_TLS; echo "$PEM" > ca.pem; SSL_CERT_FILE=$PWD/ca.pem
answerer-both            | SEMULA_ANSWERER_URL=$ANSWERING
answerer-missing         | SEMULA_ANSWERER_COMMAND= SEMULA_ANSWERER_TIMEOUT=60
webhook-url-form         | SEMULA_ANSWERER_COMMAND= SEMULA_ANSWERER_URL=${ANSWERING#http://}
webhook-no-roots         | SEMULA_ANSWERER_COMMAND= SEMULA_ANSWERER_URL=$OVER_TLS SSL_CERT_FILE=$PWD/ca.pem
confine-webhook          | SEMULA_ANSWERER_COMMAND= SEMULA_ANSWERER_URL=$ANSWERING SEMULA_ANSWERER_CONFINE=offline
unforeseen webhook       | SEMULA_ANSWERER_COMMAND= SEMULA_ANSWERER_URL=$NOT_LISTENING
unforeseen webhook       | SEMULA_ANSWERER_COMMAND= SEMULA_ANSWERER_URL=$REFUSING
unforeseen webhook       | SEMULA_ANSWERER_COMMAND= SEMULA_ANSWERER_URL=$OVER_TLS; echo "$OTHER_PEM" > ca.pem; SSL_CERT_FILE=$PWD/ca.pem
"#;

const WITHOUT_BUBBLEWRAP: &str = r#"
confine-unknown          | SEMULA_ANSWERER_CONFINE=on
bubblewrap-missing       | SEMULA_ANSWERER_CONFINE=offline PATH=$PWD/bin
bubblewrap-old           | SEMULA_ANSWERER_CONFINE=offline; cp /bin/false bin/bwrap
unforeseen kernel        | SEMULA_ANSWERER_CONFINE=offline; script bin/bwrap '#!/bin/sh' 'exit 1'
"#;

#[test]
fn programs() {
    assert_table(PROGRAMS, &[]);
}

#[test]
fn scripts_and_runs() {
    assert_table(SCRIPTS_AND_RUNS, &[]);
}

#[test]
fn servers() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port().to_string();
    let other = Arena::new();
    let _server = other.start();
    let busy = other.text(".semula");
    assert_table(SERVERS, &[("TAKEN_PORT", &port), ("BUSY_DATA_DIR", &busy)]);
}

#[test]
fn webhooks() {
    // Bound, so that the port is no other program's.
    let closed = tokio::net::TcpSocket::new_v4().unwrap();
    closed.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let not_listening = format!("http://{}", closed.local_addr().unwrap());
    let (over_tls, pem) = Webhook::with_tls("127.0.0.1");
    let given = [
        ("ANSWERING", &*Webhook::replying(200, "done").url),
        ("REFUSING", &Webhook::replying(401, "").url),
        ("NOT_LISTENING", &not_listening),
        ("OVER_TLS", &over_tls.url),
        ("PEM", &pem),
        ("OTHER_PEM", &Webhook::with_tls("127.0.0.1").1),
    ];
    assert_table(WEBHOOKS, &given);
}

#[test]
fn without_bubblewrap() {
    assert_table(WITHOUT_BUBBLEWRAP, &[]);
}

#[test]
fn the_docs_list_exactly_the_kinds_that_are_not_foreseen() {
    let page = include_str!("../../../docs/configuration.md");
    let (_, section) = page.split_once("### What the check cannot").unwrap();
    let lines = section.lines().take_while(|line| !line.starts_with('#'));
    let listed = lines.filter_map(|line| line.strip_prefix("| `")?.split('`').next());

    let tables = [
        PROGRAMS,
        SCRIPTS_AND_RUNS,
        SERVERS,
        WEBHOOKS,
        WITHOUT_BUBBLEWRAP,
    ];
    let verdicts = tables.into_iter().flat_map(rows).map(|row| row.0);
    let tested = verdicts.filter_map(|verdict| verdict.strip_prefix("unforeseen "));
    assert_eq!(BTreeSet::from_iter(listed), BTreeSet::from_iter(tested));
}
