//! Builds a member's configuration from its ReplicationGroup, the Space and their Secrets.

use std::collections::BTreeSet;
use std::sync::Arc;

use kube::{Client, ResourceExt};

use crate::api::v1alpha1::{ReplicationGroup, Space};
use crate::api::{Fields, LocalRef, Problem, Reason};
use crate::contract::BucketName;
use crate::duration;
use crate::replication::driver::{Location, State};
use crate::replication::member::{Config, Stamper};
use crate::replication::protocol::policy::CAPACITY;
use crate::replication::protocol::{MemberName, Peer, PublicKey, Roster};
use crate::runtime::{Isolated, Login, Unreadable};

/// What a member depends on outside its own ReplicationGroup. When any of it changes, the member starts again.
#[derive(Clone, PartialEq)]
pub(super) struct Dependencies {
    pub(super) location: Location,
    protected: BTreeSet<String>,
}

impl Dependencies {
    /// `spaces` and `groups` are those of the group's namespace.
    pub(super) async fn read(
        client: &Client,
        group: &ReplicationGroup,
        spaces: &[Arc<Isolated<Space>>],
        groups: &[Arc<Isolated<ReplicationGroup>>],
    ) -> Result<Self, Problem> {
        let name = &group.spec.space_ref.name;
        let space = spaces.iter().find(|space| space.name_any() == *name).ok_or_else(|| {
            Problem::new(Reason::SpaceNotFound, format!("the Space {name} does not exist: create it in this namespace"))
        })?;
        let space =
            space.0.as_ref().map_err(|unreadable| Problem::new(Reason::SpaceNotReady, unreadable.to_string()))?;
        let location = Location {
            bucket: match &group.spec.bucket {
                Some(chosen) => BucketName::new(chosen).map_err(|error| invalid(format!("bucket: {error}")))?,
                None => bucket_name(space.spec.name.as_ref().unwrap_or(name), &group.name_any()),
            },
            settings: space.spec.bucket.clone(),
            login: Login::read(client, space).await?,
        };
        let credentials = spaces.iter().flat_map(|space| match &space.0 {
            Ok(space) => space.spec.nats.secrets().into_iter().flatten().map(|secret| secret.name.clone()).collect(),
            Err(unreadable) => secrets_named_by(unreadable),
        });
        let identities = groups.iter().flat_map(|group| match &group.0 {
            Ok(group) => group.spec.identity_secret_ref.iter().map(|secret| secret.name.clone()).collect(),
            Err(unreadable) => secrets_named_by(unreadable),
        });
        Ok(Self { location, protected: credentials.chain(identities).collect() })
    }

    pub(super) fn config(&self, group: &ReplicationGroup, state: &State) -> Result<Config, Problem> {
        let (me, roster) = (member_name(&group.spec.member)?, roster(group)?);
        check_listed(&me, state.identity.public_key(), &roster)?;
        let tombstone_retention = duration::parse(&group.spec.tombstone_retention)
            .map_err(|error| invalid(format!("tombstoneRetention: {error}")))?;
        Ok(Config {
            scope: self.location.bucket.to_string(),
            group_uid: group.uid().unwrap_or_default(),
            me,
            stamper: Stamper { group: group.name_any(), identity: state.identity.clone() },
            sealing: state.sealing.clone(),
            roster,
            protected: self.protected.clone(),
            tombstone_retention,
            capacity: CAPACITY,
        })
    }
}

/// The Secrets that an unreadable Space or group names, which must stay protected. Each field is read by itself.
fn secrets_named_by(unreadable: &Unreadable) -> Vec<String> {
    let paths: [&[&str]; 4] = [
        &["identitySecretRef"],
        &["nats", "auth", "secretRef"],
        &["nats", "statusAuth", "secretRef"],
        &["nats", "tls", "secretRef"],
    ];
    let name_at = |path: &[&str]| {
        let spec = unreadable.object.spec().ok()?;
        let reference = path.iter().try_fold(spec, |mut fields, name| Fields::of(fields.take_text(name)?).ok())?;
        reference.parse().ok().map(|LocalRef { name }| name)
    };
    paths.into_iter().filter_map(name_at).collect()
}

/// The group's bucket. A group's name has no underscore, so no other Space and group give the same name.
fn bucket_name(space: &str, group: &str) -> BucketName {
    let records = BucketName::for_space(space);
    let token = records.as_str().strip_prefix("cotal_records_").unwrap_or(records.as_str());
    BucketName::shortened(format!("splitkey_group_{token}_{group}"))
}

fn roster(group: &ReplicationGroup) -> Result<Roster, Problem> {
    let peers = group.spec.members.iter().map(|member| {
        let key = member.public_key.parse().map_err(|_| {
            invalid(format!("the publicKey of {} is no Ed25519 key: copy its status.publicKey again", member.name))
        })?;
        Ok((member_name(&member.name)?, Peer { key, read_only: member.read_only }))
    });
    peers.collect::<Result<_, _>>().map(Roster)
}

fn check_listed(me: &MemberName, key: PublicKey, roster: &Roster) -> Result<(), Problem> {
    let cause = match roster.get(me) {
        Some(listed) if listed.key == key => return Ok(()),
        Some(_) => "has another key for",
        None => "does not list",
    };
    let remedy = format!("list {{name: {me}, publicKey: \"{key}\"}} there, in every cluster of the group");
    Err(Problem::new(Reason::NotAMember, format!("spec.members {cause} this member: {remedy}")))
}

fn member_name(name: &str) -> Result<MemberName, Problem> {
    name.parse().map_err(|error| invalid(format!("{name:?} is {error}")))
}

fn invalid(message: String) -> Problem {
    Problem::new(Reason::InvalidSpec, message)
}
