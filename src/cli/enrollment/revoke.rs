//! Revokes one Enrollment.

use anyhow::Result;

use super::listed::Listed;
use crate::api::v1alpha1::Space;
use crate::api::{ObjectName, printable};
use crate::cli::cluster::Cluster;
use crate::cli::output::{print, tell};

pub(super) async fn revoke(cluster: &Cluster, listed: &Listed) -> Result<()> {
    listed.set_approved(cluster, false).await?;
    let (spec, user) = (listed.spec(), listed.device.nats_user());
    // The revocation stands even for a user who may not read the Space.
    let space = cluster.get::<Space>(&ObjectName::new(&cluster.namespace, &spec.space_ref.name)).await.ok().flatten();
    let advice = match space.map(|space| space.spec.enrollment.and_then(|policy| policy.issuer)) {
        Some(None) => format!("To end its login, remove the user {user} from the server's configuration."),
        _ => format!(
            "Its login lasts until it expires. To end it now, run this in the issuer's account:\n  \
             nsc revocations add-user --user-public-key {user} && nsc push"
        ),
    };
    tell("If its Enrollment is in Git, change it there too, or the next sync approves the device again.");
    print(&format!("{} is revoked for {}. {advice}\n", listed.device.fingerprint(), printable(&spec.key)))
}
