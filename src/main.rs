//! The `splitkey` binary.

fn main() {}
