//! `splitkey replicator`.

use crate::replication;
use crate::runtime::{Role, RoleArgs};

pub(super) async fn run(args: RoleArgs) -> anyhow::Result<()> {
    let role =
        Role { name: "replicator", shard: None, default_port: 8081, resources: &["spaces", "replicationgroups"] };
    role.run(args, replication::run).await
}
