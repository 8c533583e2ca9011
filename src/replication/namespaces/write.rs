//! Carries out one step for one copy in another namespace.

use kube::Client;
use serde_json::json;

use super::state::{Copied, CopyId, Digest};
use crate::replication::object::{self, Object, is_taken};
use crate::replication::protocol::metadata::{COPIED_AS, COPIED_BY, COPIED_FROM};

/// Makes the copy hold `wanted`, and returns the digest of what is stored, or `None` if the name is another object's.
///
/// With `look_first` no create is tried while the name is taken.
pub(super) async fn put(
    client: &Client,
    id: &CopyId,
    known_uid: Option<&str>,
    wanted: &Copied,
    look_first: bool,
) -> kube::Result<Option<Digest>> {
    let object = Object::new(client, &id.place.namespace, &id.place.path);
    let labels = json!({COPIED_FROM: id.group.namespace, COPIED_BY: id.group.name});
    let marks = json!({"labels": labels, "annotations": {COPIED_AS: id.to_string()}});
    let digest = |stored| Some(Copied::of(object::split(stored).1).digest);
    let holder = if look_first { object.metadata().await? } else { None };
    let holder = match holder {
        Some(holder) => holder,
        None => match object.create(&wanted.content, &marks).await {
            Err(error) if is_taken(&error) => object.metadata().await?.ok_or(error)?,
            created => return created.map(digest),
        },
    };
    if !id.owns(&holder, known_uid) {
        return Ok(None);
    }
    let found = Copied::of(object::split(object.get().await?).1);
    if found.digest == wanted.digest && id.has_marks(&holder) {
        return Ok(Some(found.digest));
    }
    object.update((&holder).into(), (&found.content, &wanted.content), &marks).await.map(digest)
}

pub(super) async fn delete(client: &Client, id: &CopyId, known_uid: Option<&str>) -> kube::Result<()> {
    let object = Object::new(client, &id.place.namespace, &id.place.path);
    match object.metadata().await?.filter(|holder| id.owns(holder, known_uid)) {
        Some(copy) => object.delete((&copy).into()).await,
        None => Ok(()),
    }
}
