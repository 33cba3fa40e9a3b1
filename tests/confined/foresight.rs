//! Set-ups under a profile, and whether `--check` foresees what comes of each.

#[path = "../suite/foresight/compare.rs"]
mod compare;

const CONFINED: &str = r#"
works                    | true
works                    | SEMULA_ANSWERER_CONFINE=Network
works                    | echo done > word; answerer cat "$PWD/word"
works                    | script lib/word 'echo done'; script bin/ok '#!/bin/sh' ". $PWD/lib/word"; SEMULA_ANSWERER_READ=lib
works                    | script home/tools/ok '#!/bin/sh' 'echo done'; answerer "$HOME/tools/ok"
works                    | script bin/ok '#!/bin/sh -e' 'echo done > ~/word' 'cat ~/word'
works                    | SEMULA_ANSWERER_MEMORY=64MiB SEMULA_ANSWERER_FILE_BYTES=1MB
works                    | SEMULA_ANSWERER_CONFINE=none; answerer bwrap --ro-bind / / ok
confine-twice            | answerer bwrap --ro-bind / / ok
confine-unseen-path      | script lib/word; answerer ls "$PWD/lib"
confine-unseen-path      | echo done > word; script bin/ok '#!/bin/sh' 'cat "$WORD"'; WORD=$PWD/word SEMULA_ANSWERER_ENV=WORD
confine-unseen-path      | answerer sh -c "exec $PWD/bin/ok"
read-unusable            | SEMULA_ANSWERER_READ='~/models'
read-unusable            | SEMULA_ANSWERER_READ=bin,notes
read-shows-data          | SEMULA_ANSWERER_READ=$PWD
read-shows-home          | SEMULA_ANSWERER_READ=$HOME
read-shows-secret        | key notes/key; SEMULA_API_KEY_FILE=notes/key SEMULA_ANSWERER_READ=notes
read-shows-secret        | key notes/key; SEMULA_API_KEY_FILE=notes/key; answerer cat "$PWD/notes/key"
unforeseen wrapped       | answerer sh -c 'exec ok'
unforeseen wrapped       | script bin/shim '#!/bin/sh' "exec $PWD/bin/ok"; answerer shim
unforeseen program       | script lib/word 'echo done'; script bin/ok '#!/bin/sh' ". $PWD/lib/word"
unforeseen program       | echo done > home/login; script bin/ok '#!/bin/sh' 'cat ~/login'
unforeseen program       | script bin/ok '#!/bin/sh -e' 'touch "$0"' 'echo done'
"#;

#[test]
fn under_a_profile() {
    compare::assert_table(CONFINED, &[]);
}
