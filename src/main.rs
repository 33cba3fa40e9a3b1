#![forbid(unsafe_code)]

fn main() -> std::process::ExitCode {
    semula::main()
}
