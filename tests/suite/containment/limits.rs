//! `SEMULA_ANSWERER_MEMORY` and `SEMULA_ANSWERER_FILE_BYTES`.

use super::arena::{Arena, assert_outcome};

const SIGABRT: i64 = 6;
const SIGXFSZ: i64 = 25;

#[test]
fn a_process_gets_no_more_memory_than_its_limit() {
    assert_outcome(&Arena::new().start(), "act:allocate=100", Ok("done"));
    let arena = Arena::new().env("SEMULA_ANSWERER_MEMORY", "16MiB");
    let server = arena.start();
    assert_outcome(&server, "act:allocate=8", Ok("done"));
    assert_outcome(&server, "act:allocate=100", Err(("signal", Some(SIGABRT))));
    arena.assert_recovered(&server);
}

#[test]
fn a_file_grows_no_larger_than_its_limit_and_an_answer_is_no_file() {
    let arena = Arena::new().env("SEMULA_ANSWERER_FILE_BYTES", "3");
    let server = arena.start();
    assert_outcome(&server, "act:write=3", Ok("done"));
    assert_outcome(&server, "act:write=4", Err(("signal", Some(SIGXFSZ))));
    arena.assert_recovered(&server);
}

#[test]
fn a_sites_cap_applies_unasked_and_a_lower_limit_in_force_stays() {
    let arena = Arena::new();
    arena.write("site.toml", "[limits]\nfile_bytes = 8388608\n", 0o644);
    let arena = arena.env("SEMULA_POLICY", "site.toml");
    let too_large = Err(("signal", Some(SIGXFSZ)));
    assert_outcome(&arena.start(), "act:write=8388609", too_large);

    // In blocks of 512 bytes, or in some shells of 1,024.
    let script = "ulimit -f 4096; exec ./semula serve";
    let server = arena.start_with(arena.command("/bin/sh").args(["-c", script]));
    assert_outcome(&server, "act:write=4194305", too_large);
}
