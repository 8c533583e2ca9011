//! The `splitkey` binary: the three roles and the command line.

/// glibc's allocator keeps what a large Fleet's gate has freed, once for each thread that has run the gate.
#[global_allocator]
static ALLOCATOR: tikv_jemallocator::Jemalloc = tikv_jemallocator::Jemalloc;

fn main() -> std::process::ExitCode {
    splitkey::cli::main()
}
