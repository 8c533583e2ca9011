//! Decodes each object of a list or a watch by itself, so that one that cannot be read fails no other.

use std::borrow::Cow;

use k8s_openapi::api::core::v1::ObjectReference;
use kube::api::{ObjectMeta, TypeMeta};
use kube::core::DynamicResourceScope;
use kube::{Api, Resource};
use serde::de::{DeserializeOwned, Error};
use serde::{Deserialize, Deserializer};

use crate::api::{Decoded, Fields, ObjectName, RawJson, printable};

/// A `K`, or what is known of an object that is not a valid one.
///
/// Two parts never make an object unreadable. `metadata.managedFields` is dropped, since whoever
/// may write the object can put a time there that does not parse. A status that cannot be read counts as absent, so its
/// controller writes it anew.
#[derive(Clone, Debug)]
pub(crate) struct Isolated<K>(pub(crate) Result<K, Box<Unreadable>>);

/// An object that exists, but does not fit its Rust type. The usual cause is a CRD of another release.
#[derive(Clone, Debug, thiserror::Error)]
#[error("the {} {} cannot be read ({cause}): correct it, or use the splitkey that matches the CRDs", types.kind, self.name())]
pub(crate) struct Unreadable {
    pub(crate) object: Decoded,
    types: TypeMeta,
    cause: String,
}

impl Unreadable {
    pub(crate) fn name(&self) -> ObjectName {
        ObjectName::of(&self.object.metadata)
    }

    pub(crate) fn reference(&self) -> ObjectReference {
        let ObjectMeta { name, namespace, uid, .. } = self.object.metadata.clone();
        let TypeMeta { api_version, kind } = self.types.clone();
        let (api_version, kind) = (Some(api_version), Some(kind));
        ObjectReference { api_version, kind, name, namespace, uid, ..ObjectReference::default() }
    }
}

impl<K: Resource + Clone> Isolated<K> {
    /// The objects behind `api`, each decoded by itself.
    pub(crate) fn api(api: &Api<K>) -> Api<Self> {
        Api::all_with(api.clone().into_client(), &api.resource_url().to_owned())
    }

    /// For a request about one object, which has failed if that object is unreadable.
    pub(crate) fn into_answer(self) -> kube::Result<K> {
        self.0.map_err(|unreadable| kube::Error::SerdeError(Error::custom(unreadable)))
    }
}

impl<'de, K: DeserializeOwned> Deserialize<'de> for Isolated<K> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let RawJson(text) = RawJson::<&str>::deserialize(deserializer)?;
        let text = with_null_at(text, &["metadata", "managedFields"]);
        let decoded = serde_json::from_str(&text).or_else(|_| serde_json::from_str(&with_null_at(&text, &["status"])));
        Ok(Self(match decoded {
            Ok(object) => Ok(object),
            Err(cause) => Err(Box::new(Unreadable {
                object: serde_json::from_str(&text).map_err(Error::custom)?,
                types: serde_json::from_str(&text).unwrap_or_default(),
                cause: printable(&cause.to_string()),
            })),
        }))
    }
}

/// A JSON object with the member at `path`, if there is one, replaced by null.
fn with_null_at<'a>(text: &'a str, path: &[&str]) -> Cow<'a, str> {
    let member = path.iter().try_fold(text, |object, name| Fields::of(object).ok()?.take_text(name));
    let Some(member) = member else { return text.into() };
    let start = member.as_ptr().addr() - text.as_ptr().addr();
    [&text[..start], "null", &text[start + member.len()..]].concat().into()
}

/// An `Api<K>` reveals only its URL, so that is the dynamic type. Reading, patching and deleting need no more.
impl<K: Resource> Resource for Isolated<K> {
    type DynamicType = String;
    type Scope = DynamicResourceScope;

    fn url_path(url: &String, _: Option<&str>) -> String {
        url.clone()
    }

    fn metadata_api() -> bool {
        K::metadata_api()
    }

    fn kind(_: &String) -> Cow<'_, str> {
        Cow::default()
    }

    fn group(_: &String) -> Cow<'_, str> {
        Cow::default()
    }

    fn version(_: &String) -> Cow<'_, str> {
        Cow::default()
    }

    fn plural(_: &String) -> Cow<'_, str> {
        Cow::default()
    }

    fn meta(&self) -> &ObjectMeta {
        self.0.as_ref().map_or_else(|unreadable| &unreadable.object.metadata, K::meta)
    }

    fn meta_mut(&mut self) -> &mut ObjectMeta {
        self.0.as_mut().map_or_else(|unreadable| &mut unreadable.object.metadata, K::meta_mut)
    }
}

#[cfg(test)]
mod tests {
    use kube::core::ObjectList;

    use super::*;
    use crate::api::v1alpha1::Space;

    #[test]
    fn only_a_spec_that_does_not_fit_is_unreadable_and_it_fails_no_list() {
        let deep = format!("{}1{}", "[".repeat(5000), "]".repeat(5000));
        let reserved = r#"{"$serde_json::private::RawValue": "1"}"#;
        let space = |name: &str, metadata: &str, spec: &str, status: &str| {
            format!(
                r#"{{"apiVersion": "splitkey.dev/v1alpha1", "kind": "Space", "metadata": {{"name": "{name}"{metadata}}},
                    "spec": {{"nats": {{"servers": []}}{spec}}}, "status": {{{status}}}}}"#
            )
        };
        let items = [
            space("plain", "", "", r#""observedGeneration": 1"#),
            space("time", r#", "managedFields": [{"time": "9999-12-31T23:59:59Z"}]"#, "", ""),
            space("deep", &format!(r#", "managedFields": [{{"fieldsV1": {deep}}}]"#), "", ""),
            space("later", "", &format!(r#", "\u003cnew\u003e": [{reserved}, {deep}, 1e999]"#), ""),
            space("status", "", "", r#""observedGeneration": 1e30"#),
            space("misfit", "", &format!(r#", "suspend": {reserved}"#), ""),
        ];
        let list = format!(r#"{{"metadata": {{}}, "items": [{}]}}"#, items.join(","));
        let list: ObjectList<Isolated<Space>> = serde_json::from_str(&list).unwrap();
        let has_status = |item: &Isolated<Space>| item.0.as_ref().ok().map(|space| space.status.is_some());
        let (with, without) = (Some(true), Some(false));
        assert_eq!(list.iter().map(has_status).collect::<Vec<_>>(), [with, with, with, with, without, None]);
        let message = list.items[5].0.as_ref().unwrap_err().to_string();
        assert!(message.starts_with("the Space misfit cannot be read (invalid type: map"), "{message}");
    }
}
