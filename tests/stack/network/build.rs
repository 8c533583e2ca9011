//! What Cargo would compile. The tests' own build has every feature, and so cannot show what a worker's lacks.

use super::*;
use crate::harness::repo_path;

/// A line for each crate, with its features.
async fn crates(features: &str) -> Vec<String> {
    let tree = ["tree", "--locked", "--edges=no-dev", "--prefix=none", "--format={p} {f}", features];
    Cmd::new(env!("CARGO")).args(tree).current_dir(repo_path("")).run().await.lines().map(str::to_owned).collect()
}

#[tokio::test]
async fn a_workers_build_has_tls_1_2_and_no_build_has_ring() {
    let worker = crates("--no-default-features").await;
    let rustls = worker.iter().find(|line| line.starts_with("rustls v")).unwrap();
    assert!(rustls.contains("tls12") && rustls.contains("aws_lc_rs"), "{rustls}");
    assert_eq!(crates("--all-features").await.iter().find(|line| line.starts_with("ring v")), None);
}
