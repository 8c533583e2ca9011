//! The `splitkey-agent` binary, which keeps a device's files in step with one Record.

fn main() -> std::process::ExitCode {
    splitkey::agent::main()
}
