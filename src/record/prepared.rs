//! The key and the value that a Record asks for.

use std::sync::Arc;

use bytes::Bytes;
use serde_json::Value;

use super::admission::admit;
use super::definition::Definition;
use super::membership::Membership;
use super::object::RecordObject;
use super::sources::ValueSources;
use super::value::compose;
use crate::api::Problem;
use crate::api::v1alpha1::{BoundValue, SealedSecret};
use crate::lifecycle::{Author, Desired, Digest};

/// All of a Record's reconcile that takes parsing, validating and hashing. It needs no other object's state, so it is
/// worked out before the index is locked.
#[derive(Clone)]
pub(crate) struct Prepared {
    pub(crate) object: Arc<RecordObject>,
    pub(crate) definition: Result<Arc<Definition>, Problem>,
    pub(crate) desired: Result<Desired, Problem>,
    /// The digest of a value that its kind refuses, by which `splitkey wait` knows which value that was.
    pub(crate) refused_digest: Option<Digest>,
    /// The value as it is written to NATS.
    pub(crate) body: Bytes,
    pub(crate) bindings: Vec<BoundValue>,
    pub(crate) secrets: Vec<SealedSecret>,
    /// See [`ValueSources::version`].
    pub(crate) source_version: Option<u64>,
    pub(crate) membership: Membership,
}

impl Prepared {
    pub(crate) fn new(
        object: Arc<RecordObject>,
        definition: Result<Arc<Definition>, Problem>,
        sources: &ValueSources,
    ) -> Self {
        let writes = !object.is_terminating() && !object.spec.observe_only;
        let (mut refused_digest, mut body, mut secrets) = (None, Bytes::new(), Vec::new());
        let (value, bindings) = match writes.then(|| compose(&object, sources)) {
            Some(Ok(composed)) => (Ok(composed.value), composed.bindings),
            Some(Err(problem)) => (Err(problem), Vec::new()),
            None => (Ok(Value::Null), Vec::new()),
        };
        let desired = definition.clone().and_then(|kind| {
            let key = kind.key(&object.qualifiers())?;
            let mut value = value?;
            if writes {
                let admitted = admit(Some(&kind), &object, &mut value, sources, &sources.secrets)?;
                secrets = admitted.secrets;
                admitted.verdict.inspect_err(|_| refused_digest = Some(Digest::of(&value)))?;
                sources.secrets.seal(&secrets, &mut value)?;
                body = value.to_string().into();
            }
            Ok(kind.desired(&object, key, &value))
        });
        let source_version = sources.version(&object).filter(|_| writes);
        Self {
            object,
            definition,
            desired,
            refused_digest,
            body,
            bindings,
            secrets,
            source_version,
            membership: sources.membership.clone(),
        }
    }

    /// Who writes this value, as its headers will say.
    pub(crate) fn author(&self, cluster: &Arc<str>) -> Author {
        Author {
            cluster: cluster.clone(),
            record: self.object.id.clone(),
            uid: self.object.uid.clone(),
            generation: self.object.generation.unwrap_or_default(),
            source_version: self.source_version,
            fleet_revision: self.membership.assigned.as_ref().map(|assigned| assigned.revision.clone()),
        }
    }
}
