//! The group's ConfigMaps and Secrets in its own namespace.

use std::pin::pin;
use std::sync::Arc;

use futures::StreamExt;
use kube::api::DynamicObject;
use kube::runtime::watcher;
use kube::{Api, Client, ResourceExt};
use serde_json::{Value, json};
use tokio::sync::mpsc;

use super::input::Input;
use super::{conflicts, marks};
use crate::api::v1alpha1::ReplicationGroup;
use crate::replication::member::{Edit, Intent, LocalCopy, Mutation, Outcome, Stamp, Stamper, Write};
use crate::replication::object::{self, Object, Seen, describe, is_namespace_terminating, is_taken};
use crate::replication::protocol::metadata::{DELETE_EVERYWHERE, REFUSED, REPLICATE, STAMP};
use crate::replication::protocol::{Content, HelmRelease, Kind, Path};
use crate::runtime::status::bounded;
use crate::runtime::watch::{Change, changes};

pub(super) struct Objects {
    pub(super) client: Client,
    pub(super) namespace: String,
    pub(super) group_uid: String,
    pub(super) stamper: Stamper,
}

impl Objects {
    /// Reports the labelled objects of `kind`, and then each change, until dropped.
    pub(super) async fn watch(self: Arc<Self>, kind: Kind, inputs: mpsc::Sender<Input>) {
        let config = watcher::Config::default().labels(&format!("{REPLICATE}={}", self.stamper.group));
        let api = Api::<DynamicObject>::namespaced_with(self.client.clone(), &self.namespace, &object::resource(kind));
        let mut changes = pin!(changes(vec![api], &config));
        while let Some(change) = changes.next().await {
            let input = match change {
                Change::Synced => Some(Input::Listed(kind)),
                Change::Removed(object) => Path::new(kind, &object.name).ok().map(|path| Input::Observed(path, None)),
                Change::Listed(object) => self.observed(kind, object, true).await,
                Change::Applied(object) => self.observed(kind, object, false).await,
            };
            if let Some(input) = input
                && inputs.send(input).await.is_err()
            {
                return;
            }
        }
    }

    async fn observed(&self, kind: Kind, object: DynamicObject, from_a_list: bool) -> Option<Input> {
        let path = Path::new(kind, &object.name_any()).ok()?;
        let mut copy = self.copy(&path, object);
        // A list does not show in which order the label and the annotation came.
        if from_a_list
            && copy.intent == Intent::DeleteEverywhere
            && self.object(&path).managed_fields().await.map_or(true, |it| marks::was_labelled_after_deletion(&it))
        {
            copy.intent = Intent::StaleDeletion;
        }
        Some(Input::Observed(path, Some(Box::new(copy))))
    }

    pub(super) async fn write(&self, write: &Write) -> Outcome {
        match self.try_write(write).await {
            Ok(outcome) => outcome,
            Err(kube::Error::Api(status)) if status.code == 409 || (status.code == 404 && write.over.is_some()) => {
                Outcome::Stale
            }
            Err(error) => Outcome::Failed(describe(&error)),
        }
    }

    async fn try_write(&self, Write { path, over, edit, keep_in, name_was_taken }: &Write) -> kube::Result<Outcome> {
        if let Some((keep_in, copy)) = keep_in.as_ref().zip(over.as_ref()) {
            conflicts::keep(&self.object(keep_in), &self.stamper.group, path, &copy.content).await?;
        }
        let object = self.object(path);
        let (stored, stamp) = match (edit, over) {
            (Edit::ConfirmDeletion, _) => return self.confirm_deletion(path).await,
            (Edit::Put { content, stamp, refused, helm }, _) => {
                let marks = self.marks_of_a_put(path, stamp, refused.as_deref(), helm.as_ref());
                let stored = match over {
                    Some(copy) => object.update(copy.into(), (&copy.content, content), &marks).await?,
                    None if *name_was_taken && self.is_labelled(path).await? == Some(false) => {
                        return Ok(Outcome::NotOwned);
                    }
                    None => match object.create(content, &marks).await {
                        Err(error) if is_taken(&error) && self.is_labelled(path).await? == Some(false) => {
                            return Ok(Outcome::NotOwned);
                        }
                        created if helm.is_some() => self.give_to_helm(path, &created?).await?,
                        created => created?,
                    },
                };
                (stored, Some(stamp))
            }
            (Edit::Annotate { stamp, refused }, Some(copy)) => {
                (object.mark(copy.into(), self.marks(path, stamp.as_ref(), refused.as_deref())).await?, stamp.as_ref())
            }
            (Edit::CancelDeletion { refused }, Some(copy)) => {
                let marks = json!({"annotations": {DELETE_EVERYWHERE: null, REFUSED: refused}});
                (object.mark(copy.into(), marks).await?, None)
            }
            (Edit::Delete, Some(copy)) => return object.delete(copy.into()).await.map(|()| Outcome::Done),
            (_, None) => return Ok(Outcome::Stale),
        };
        self.accept_mutation(path, stored, stamp).await
    }

    async fn give_to_helm(&self, path: &Path, created: &DynamicObject) -> kube::Result<DynamicObject> {
        let object = self.object(path);
        object.mark((&created.metadata).into(), marks::managed_by_helm(&object.managed_fields().await?)).await
    }

    /// Whether the object of this name has the group's label, if there is one.
    async fn is_labelled(&self, path: &Path) -> kube::Result<Option<bool>> {
        let labels = self.object(path).metadata().await?.map(|metadata| metadata.labels.unwrap_or_default());
        Ok(labels.map(|labels| labels.get(REPLICATE) == Some(&self.stamper.group)))
    }

    /// Asks the API server itself, since no watch shows in which order a namespace's objects are deleted.
    async fn confirm_deletion(&self, path: &Path) -> kube::Result<Outcome> {
        // A namespace that is being deleted refuses a create before any quota or webhook does. Reading the namespace
        // would take one more right.
        let probe =
            Content { secret_type: (path.kind() == Kind::Secret).then(|| "Opaque".into()), ..Content::default() };
        match self.object(path).try_create(&probe, &json!({})).await {
            Err(error) if is_namespace_terminating(&error) => return Ok(Outcome::Stale),
            Err(kube::Error::Api(status)) if matches!(status.code, 400 | 403 | 422) => {}
            probed => probed?,
        }
        let groups = Api::<ReplicationGroup>::namespaced(self.client.clone(), &self.namespace);
        let group = bounded(groups.get_metadata_opt(&self.stamper.group)).await?.map(|group| group.metadata);
        let stays = group.is_some_and(|it| it.uid.as_ref() == Some(&self.group_uid) && it.deletion_timestamp.is_none());
        Ok(if stays && self.is_labelled(path).await? != Some(true) { Outcome::Deleted } else { Outcome::Stale })
    }

    /// Corrects the stamp if admission changed the copy. If that change counted as an edit, two clusters' webhooks
    /// could replicate changes back and forth for ever.
    async fn accept_mutation(
        &self,
        path: &Path,
        stored: DynamicObject,
        stamp: Option<&Stamp>,
    ) -> kube::Result<Outcome> {
        let copy = self.copy(path, stored);
        match stamp {
            Some(Stamp::Synced { provenance, fingerprint, .. }) if *fingerprint != copy.fingerprint => {
                let stamp = self.stamper.synced(path, provenance, &copy.content);
                let marks = self.marks(path, Some(&stamp), copy.refused.as_deref());
                let stored = self.object(path).mark((&copy).into(), marks).await?;
                let mutation =
                    Mutation { version: provenance.version, fingerprint: self.copy(path, stored).fingerprint };
                Ok(if mutation.fingerprint == copy.fingerprint { Outcome::Done } else { Outcome::Mutated(mutation) })
            }
            _ => Ok(Outcome::Done),
        }
    }

    fn marks(&self, path: &Path, stamp: Option<&Stamp>, refused: Option<&str>) -> Value {
        let mut annotations = json!({ REFUSED: refused });
        if let Some(stamp) = stamp {
            annotations[STAMP] = json!(self.stamper.encode(path, stamp.clone()));
        }
        json!({ "annotations": annotations })
    }

    fn marks_of_a_put(&self, path: &Path, stamp: &Stamp, refused: Option<&str>, helm: Option<&HelmRelease>) -> Value {
        let mut all = self.marks(path, Some(stamp), refused);
        all["labels"] = json!({ REPLICATE: self.stamper.group });
        all["annotations"][DELETE_EVERYWHERE] = Value::Null;
        if let Some(release) = helm {
            json_patch::merge(&mut all, &marks::helm_marks(release));
        }
        all
    }

    fn copy(&self, path: &Path, object: DynamicObject) -> LocalCopy {
        let (metadata, content) = object::split(object);
        LocalCopy {
            fingerprint: self.stamper.fingerprint(path, &content),
            content: Arc::new(content),
            stamp: marks::annotation(&metadata, STAMP).and_then(|text| self.stamper.decode(path, text)),
            refused: marks::annotation(&metadata, REFUSED).map(str::to_owned),
            helm: marks::helm_release(&metadata),
            intent: marks::intent(&metadata, &self.stamper.group),
            uid: metadata.uid.unwrap_or_default(),
            resource_version: metadata.resource_version.unwrap_or_default(),
        }
    }

    fn object<'a>(&self, path: &'a Path) -> Object<'a> {
        Object::new(&self.client, &self.namespace, path)
    }
}

impl<'a> From<&'a LocalCopy> for Seen<'a> {
    fn from(copy: &'a LocalCopy) -> Self {
        Self { uid: &copy.uid, resource_version: &copy.resource_version }
    }
}
