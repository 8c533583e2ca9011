//! The `splitkey` binary: the three roles and the command line.

/// A large Fleet's gate allocates tens of MiB at each run. glibc's allocator would keep those in each thread's arena.
#[global_allocator]
static ALLOCATOR: tikv_jemallocator::Jemalloc = tikv_jemallocator::Jemalloc;

fn main() -> std::process::ExitCode {
    splitkey::cli::main()
}
