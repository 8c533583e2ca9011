//! The `splitkey` binary: the three roles and the command line.

fn main() -> std::process::ExitCode {
    splitkey::cli::main()
}
