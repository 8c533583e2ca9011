//! RecordKinds, and the typed resources that they make.

mod differential;
mod edits;
mod generate;
mod schemas;
mod typed;

use anyhow::ensure;
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use kube::api::{Api, DeleteParams, DynamicObject, Patch, PatchParams};
use serde_json::{Value, json};
use splitkey::api::v1alpha1::{RecordKind, RecordKindStatus};

use crate::fixture::{Site, merged, message};
use crate::harness::*;
use crate::spaces::assert_mentions;

const TYPED_VERSION: &str = "records.splitkey.dev/v1alpha1";

/// A kind whose value has these properties.
fn with_schema(properties: &Value) -> Value {
    json!({"schema": {"spec": {"type": "object", "properties": properties}}})
}

impl Site {
    fn kinds(&self) -> Api<RecordKind> {
        Api::all(self.ns.cluster().client())
    }

    fn crds(&self) -> Api<CustomResourceDefinition> {
        Api::all(self.ns.cluster().client())
    }

    /// Waits until the kind's `Ready` has this reason: `Accepted` when it is true.
    pub(crate) async fn kind_is(&self, reason: &str) -> RecordKindStatus {
        eventually(&format!("the kind is {reason}"), async || {
            let kind = self.kinds().get(&self.kind).await?;
            let status = kind.status.unwrap_or_default();
            let ready = status.observation.condition("Ready").filter(|ready| ready.reason == reason);
            ensure!(
                ready.is_some_and(|ready| ready.observed_generation == kind.metadata.generation),
                "{}",
                json!(status)
            );
            Ok(status)
        })
        .await
    }

    /// Applies the kind with these changes, and returns the message that comes with the expected reason.
    pub(crate) async fn edit_kind(&self, changes: Value, reason: &str) -> String {
        self.apply_kind(changes).await;
        message(&self.kind_is(reason).await.observation).to_owned()
    }

    pub(crate) async fn force_schema(&self) {
        let generation = self.kinds().get(&self.kind).await.unwrap().metadata.generation.unwrap();
        let annotation = format!("splitkey.dev/force-schema={generation}");
        self.ns.kubectl(&["annotate", "recordkind", &self.kind, &annotation]).await;
        self.kind_is("Accepted").await;
    }

    async fn delete_kind(&self) {
        self.kinds().delete(&self.kind, &DeleteParams::default()).await.unwrap();
    }

    async fn kind_is_gone(&self) {
        eventually_eq("the kind is gone", false, async || Ok(self.kinds().get_opt(&self.kind).await?.is_some())).await;
    }
}
