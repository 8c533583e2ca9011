//! What a Fleet delivers: its value and its overrides, with their ConfigMaps read, and the names of its secrets.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use kube::core::{Selector, SelectorExt};
use serde_json::{Value, json};

use super::member::Labels;
use crate::api::v1alpha1::{ConfigMapKeyRef, FleetSpec, SecretBinding, ValueFrom};
use crate::api::{Problem, Reason};
use crate::json::{JsonText, MAX_DEPTH, depth};
use crate::lifecycle::Digest;

/// Of all layers together. Quoted in a ControllerRevision they take up to twice that, and etcd takes 1.5 MiB.
const MAX_BYTES: usize = 700 << 10;

#[derive(Debug)]
pub(crate) struct Content {
    digest: Digest,
    layers: Vec<Layer>,
    secrets: Vec<SecretBinding>,
}

/// One document of a Fleet.
#[derive(Debug)]
pub(crate) struct Layer {
    /// Its field in the Fleet's spec, such as `value` or `overrides[germany].valueFrom`.
    pub(crate) name: String,
    /// `None` for the Fleet's own value, which every member gets.
    selector: Option<(LabelSelector, Selector)>,
    pub(crate) value: JsonText,
}

/// `field` names the selector in the Fleet's spec.
pub(super) fn compile(field: &str, selector: &LabelSelector) -> Result<Selector, Problem> {
    let invalid = |error| Problem::new(Reason::InvalidSpec, format!("the selector of {field} is not valid: {error}"));
    Selector::try_from(selector.clone()).map_err(invalid)
}

impl Layer {
    pub(super) fn new(name: String, selector: Option<&LabelSelector>, value: JsonText) -> Result<Self, Problem> {
        let selector = selector.map(|selector| Ok((selector.clone(), compile(&name, selector)?))).transpose()?;
        Ok(Self { name, selector, value })
    }

    pub(crate) fn selector(&self) -> Option<&LabelSelector> {
        self.selector.as_ref().map(|(written, _)| written)
    }

    pub(crate) fn applies_to(&self, labels: &Labels) -> bool {
        self.selector.as_ref().is_none_or(|(_, selector)| selector.matches(labels))
    }
}

impl Content {
    /// `document` reads a ConfigMap's key.
    pub(crate) fn of(
        spec: &FleetSpec,
        document: impl Fn(&ConfigMapKeyRef) -> Result<JsonText, Problem>,
    ) -> Result<Self, Problem> {
        let (mut layers, mut bytes) = (Vec::new(), 0);
        let mut add = |prefix: &str, selector, from: &Option<ValueFrom>, value: &Option<Value>| {
            let read = from.as_ref().map(|from| document(&from.config_map_key_ref)).transpose()?;
            for (field, text) in [("valueFrom", read), ("value", value.as_ref().map(JsonText::of))] {
                let Some(text) = text else { continue };
                bytes += text.size();
                if bytes > MAX_BYTES {
                    let message = format!("its value and overrides come to more than {} KiB", MAX_BYTES >> 10);
                    return Err(Problem::new(Reason::ValueTooLarge, message + ": split the Fleet"));
                }
                layers.push(Layer::new(format!("{prefix}{field}"), selector, text)?);
            }
            Ok(())
        };
        add("", None, &spec.value_from, &spec.value)?;
        for layer in &spec.overrides {
            add(&format!("overrides[{}].", layer.name), Some(&layer.selector), &layer.value_from, &layer.value)?;
        }
        Self::new(layers, spec.secrets.clone())
    }

    pub(super) fn new(layers: Vec<Layer>, mut secrets: Vec<SecretBinding>) -> Result<Self, Problem> {
        let summary = |layer: &Layer| {
            let value = layer.value.parse().ok().filter(|value| depth(value) <= MAX_DEPTH).ok_or_else(|| {
                let message = format!("{} is nested more than {MAX_DEPTH} levels deep: flatten it", layer.name);
                Problem::new(Reason::InvalidValue, message)
            })?;
            Ok(json!([layer.name, layer.selector(), Digest::of(&value).to_string()]))
        };
        secrets.sort_by(|one, other| one.path.cmp(&other.path));
        let parts = layers.iter().map(summary).chain(secrets.iter().map(|secret| Ok(json!(secret))));
        Ok(Self { digest: Digest::of(&parts.collect::<Result<_, _>>()?), layers, secrets })
    }

    pub(crate) fn digest(&self) -> Digest {
        self.digest
    }

    pub(crate) fn layers(&self) -> &[Layer] {
        &self.layers
    }

    pub(crate) fn secrets(&self) -> &[SecretBinding] {
        &self.secrets
    }

    /// The name of an override that applies to none of these members, if there are any.
    pub(crate) fn idle_override<'a>(&self, members: &(impl Iterator<Item = &'a Labels> + Clone)) -> Option<String> {
        members.clone().next()?;
        let idle = self.layers.iter().find(|layer| !members.clone().any(|labels| layer.applies_to(labels)))?;
        idle.name.rsplit_once('.').map(|(name, _)| name.to_owned())
    }

    /// The value for a member with these labels, before its own is merged over it.
    pub(crate) fn value_for(&self, labels: &Labels) -> serde_json::Result<Value> {
        let mut layers = self.layers.iter().filter(|layer| layer.applies_to(labels)).peekable();
        // The Fleet's first document is taken as it is. As a patch it would lose its nulls.
        let first = layers.next_if(|layer| layer.selector.is_none());
        let mut value = first.map_or_else(|| Ok(json!({})), |first| first.value.parse())?;
        for patch in layers {
            json_patch::merge(&mut value, &patch.value.parse()?);
        }
        Ok(value)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn content(mut spec: Value) -> Result<Content, Problem> {
        spec["spaceRef"] = json!({"name": "demo"});
        Content::of(&serde_json::from_value(spec).unwrap(), |_| Ok(JsonText::of(&json!({"a": null, "b": 1, "c": 1}))))
    }

    #[test]
    fn layers_apply_in_order_and_only_patches_remove_fields() {
        let from = json!({"configMapKeyRef": {"name": "base", "key": "value"}});
        let germany =
            json!({"name": "de", "selector": {"matchLabels": {"country": "de"}}, "value": {"b": null, "c": 3}});
        let content = content(json!({"valueFrom": from, "value": {"c": 2}, "overrides": [germany]})).unwrap();
        let value = |country: &str| content.value_for(&[("country".to_owned(), country.to_owned())].into()).unwrap();
        assert_eq!([value("fr"), value("de")], [json!({"a": null, "b": 1, "c": 2}), json!({"a": null, "c": 3})]);
    }

    #[test]
    fn only_what_is_delivered_changes_the_digest() {
        let digest = |spec| content(spec).unwrap().digest();
        let from = |name| json!({"valueFrom": {"configMapKeyRef": {"name": name, "key": "value"}}});
        assert_eq!(digest(from("base-1")), digest(from("base-2")));
        assert_eq!(digest(json!({"value": {"n": 1}})), digest(json!({"value": {"n": 1.0}, "rollout": {"steps": []}})));
        assert_ne!(digest(json!({"value": {"n": 1}})), digest(json!({"value": {"n": 2}})));
    }

    #[test]
    fn the_size_limit_is_on_all_layers_together() {
        let half = "x".repeat(MAX_BYTES / 2);
        assert!(content(json!({"value": half})).is_ok());
        let both = content(json!({"value": half, "overrides": [{"name": "all", "selector": {}, "value": half}]}));
        assert_eq!(both.unwrap_err().reason, Reason::ValueTooLarge);
    }
}
