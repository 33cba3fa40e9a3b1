//! Replays `fuzz/corpus`, so that an input which once failed is tried in every `cargo test`.

use std::fs;

macro_rules! replay {
    ($($test:ident: $target:ident,)*) => {$(
        #[test]
        fn $test() {
            let corpus = fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/fuzz/corpus/", stringify!($target)));
            let files: Vec<_> = corpus.unwrap().map(|entry| entry.unwrap().path()).collect();
            assert!(!files.is_empty());
            for file in files {
                println!("{}", file.display());
                super::$target(&fs::read(file).unwrap());
            }
        }
    )*};
}

replay! {
    the_output_corpus_holds: output,
    the_redaction_corpus_holds: redaction,
    the_settings_corpus_holds: settings,
    the_site_policy_corpus_holds: site_policy,
    the_request_corpus_holds: request,
}
