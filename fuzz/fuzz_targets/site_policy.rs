#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| semula::fuzzing::site_policy(bytes));
