//! The binary. All of it is in the library, so that the fuzzers can reach it.

#![forbid(unsafe_code)]

fn main() -> std::process::ExitCode {
    semula::main()
}
