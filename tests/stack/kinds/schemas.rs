//! One verdict for a value, however it comes, through the operator.

use kube::api::PostParams;

use super::*;

/// A site whose kind has this schema and a typed resource.
struct Typed {
    site: Site,
    kind: String,
    api: Api<DynamicObject>,
}

impl Typed {
    async fn start(schema: Value) -> Self {
        let (site, kind) = (Site::empty(Nats::start().await).await, unique("Heater").replace('-', ""));
        let mut manifest =
            site.kind_manifest(&json!({"resource": {"kind": kind, "plural": format!("{}s", kind.to_lowercase())}}));
        // Not merged in, and not applied by kubectl, since both would drop its nulls.
        manifest["spec"]["schema"] = json!({"spec": schema});
        site.kinds().create(&PostParams::default(), &serde_json::from_value(manifest).unwrap()).await.unwrap();
        site.apply_space(json!({})).await;
        assert_eq!(site.kind_is("Accepted").await.accepted.unwrap().schema.unwrap().spec, Some(schema));
        let api = site.ns.dynamic_api(TYPED_VERSION, &kind).await;
        Self { site, kind, api }
    }

    async fn apply(&self, name: &str, mut spec: Value) -> Result<(), String> {
        (spec["spaceRef"], spec["qualifiers"]) = (json!({"name": "demo"}), json!({"device": name}));
        let object = json!({"apiVersion": TYPED_VERSION, "kind": self.kind, "metadata": {"name": name}, "spec": spec});
        let params = PatchParams::apply("test").force().validation_strict();
        self.api.patch(name, &params, &Patch::Apply(object)).await.map(drop).map_err(|error| error.to_string())
    }

    /// Waits until the object is refused by the operator, and returns why.
    async fn refusal(&self, name: &str) -> String {
        eventually(&format!("{name} is refused"), async || {
            let object = self.api.get(name).await?;
            let mut conditions = object.data["status"]["conditions"].as_array().into_iter().flatten();
            let ready = conditions.find(|it| it["type"] == "Ready" && it["reason"] == "InvalidValue");
            ready
                .map(|ready| ready["message"].as_str().unwrap().to_owned())
                .ok_or_else(|| anyhow::anyhow!("{}", object.data))
        })
        .await
    }
}

/// Puts the document in a ConfigMap of this name, and returns the `valueFrom` for it.
async fn layer(site: &Site, name: &str, document: &Value) -> Value {
    let config_map = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "data": {"value": document.to_string()}});
    site.ns.apply(&config_map.to_string()).await;
    json!({"configMapKeyRef": {"name": name, "key": "value"}})
}

fn thermostat() -> Value {
    json!({
        "type": "object",
        "required": ["target"],
        "x-kubernetes-validations": [{"rule": "self.target <= 30"}],
        "properties": {
            "target": {"type": "integer"},
            "mode": {"type": "string", "enum": ["auto", "eco"], "default": "auto"},
            "sound": {"type": "string", "pattern": "^(?i)(quiet|loud)$"},
            "room": {"type": "string", "pattern": r"^[\w-.]+$"},
        },
    })
}

#[tokio::test]
async fn what_is_refused_inline_is_refused_through_a_config_map() {
    let typed = Typed::start(thermostat()).await;
    let site = &typed.site;
    for (name, value, cause) in [
        ("hot", json!({"target": 9090}), "self.target <= 30"),
        ("typo", json!({"target": 21, "targte": 9090}), "targte"),
        ("empty", json!({"mode": "eco"}), "target"),
        ("room", json!({"target": 21, "room": "é9090"}), "room"),
    ] {
        assert_mentions(&typed.apply(name, json!({"value": value})).await.expect_err(name), &[cause]);
        let from = layer(site, name, &value).await;
        typed.apply(name, json!({"valueFrom": from})).await.unwrap();
        let why = typed.refusal(name).await;
        assert!(why.contains(cause) && !why.replace(&site.kind, "").contains("9090"), "{why}");

        let generic = format!("generic-{name}");
        site.apply(&generic, json!({"valueFrom": from, "value": null})).await;
        if name == "typo" {
            site.holds(&generic, Some(value)).await;
        } else {
            assert_mentions(message(&site.is(&generic, "InvalidValue").await.observation), &[cause]);
        }
        assert_eq!(site.spec(name).await, None);
    }
}

#[tokio::test]
async fn layers_supply_required_fields_nulls_remove_them_and_defaults_come_last() {
    let typed = Typed::start(thermostat()).await;
    let site = &typed.site;
    let from = layer(site, "ring", &json!({"target": 21, "mode": "eco", "sound": "QUIET"})).await;
    let binding = json!([{"path": "/room", "configMapKeyRef": {"name": "room", "key": "value"}}]);
    layer(site, "room", &json!(1.5)).await;
    for (spec, expected) in [
        (
            json!({"valueFrom": from, "value": {"room": "a-1.b"}}),
            json!({"target": 21, "mode": "eco", "sound": "QUIET", "room": "a-1.b"}),
        ),
        (json!({"valueFrom": from, "value": {"sound": null, "mode": null}}), json!({"target": 21, "mode": "auto"})),
        (json!({"value": {"target": 22, "sound": null}}), json!({"target": 22, "mode": "auto"})),
        (json!({"value": {"target": 23}, "bindings": binding}), json!({"target": 23, "mode": "auto", "room": "1.5"})),
    ] {
        typed.apply("lobby", spec).await.unwrap();
        site.holds("lobby", Some(expected)).await;
    }
    typed.apply("lobby", json!({"value": {"target": null}})).await.unwrap_err();
    typed.apply("lobby", json!({"valueFrom": from, "value": {"target": null}})).await.unwrap();
    assert_mentions(&typed.refusal("lobby").await, &["/target is required"]);
}

#[tokio::test]
async fn a_record_that_is_refused_keeps_its_key_and_says_why() {
    let site = Site::with_kind(json!({"schema": {"spec": thermostat()}})).await;
    let from = layer(&site, "ring", &json!({"target": 21})).await;
    site.apply("lobby", json!({"valueFrom": from, "value": null})).await;
    site.holds("lobby", Some(json!({"target": 21}))).await;
    let revision = site.last_revision().await;
    layer(&site, "ring", &json!({"target": 90})).await;
    assert_mentions(message(&site.is("lobby", "InvalidValue").await.observation), &["self.target <= 30"]);
    assert_eq!((site.spec("lobby").await, site.last_revision().await), (Some(json!({"target": 21})), revision));
}

#[tokio::test]
async fn a_devices_json_schema_works_when_pasted_in() {
    let typed = Typed::start(json!({
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": "Heater",
        "type": "object",
        "additionalProperties": false,
        "definitions": {"degrees": {"type": "number", "exclusiveMinimum": 0, "multipleOf": 0.5}},
        "properties": {
            "mode": {"const": "heat"},
            "target": {"$ref": "#/definitions/degrees"},
            "note": {"type": ["string", "null"], "default": null},
            "unused": {"const": null},
            "extras": {"type": "object", "additionalProperties": true},
            "days": {"type": "array", "uniqueItems": true},
        },
    }))
    .await;
    let site = &typed.site;
    let value =
        json!({"mode": "heat", "target": 21, "note": null, "extras": {"radio": {"channel": 15}}, "days": [1, "x"]});
    typed.apply("lobby", json!({"value": value})).await.unwrap();
    site.holds("lobby", Some(value)).await;
    for (name, value, at_apply_time) in [
        ("mode", json!({"mode": "dry"}), true),
        ("target", json!({"target": 0}), true),
        ("targte", json!({"targte": 21}), true),
        ("days", json!({"days": [1, 1]}), false),
    ] {
        match typed.apply(name, json!({"value": value})).await {
            Err(why) if at_apply_time => assert_mentions(&why, &[name]),
            outcome => {
                assert_eq!((outcome, at_apply_time), (Ok(()), false));
                assert_mentions(&typed.refusal(name).await, &[name]);
            }
        }
        site.apply(&format!("generic-{name}"), json!({"value": value})).await;
        assert_mentions(message(&site.is(&format!("generic-{name}"), "InvalidValue").await.observation), &[name]);
    }
}

#[tokio::test]
async fn a_keyword_that_would_not_be_enforced_refuses_the_kind() {
    let site = Site::empty(Nats::start().await).await;
    let rule = |rule| json!({"type": "integer", "x-kubernetes-validations": [{"rule": rule}]});
    for (property, cause) in [
        (json!({"maximun": 3}), "/properties/a/maximun"),
        (json!({"$ref": "other.json"}), "/properties/a/$ref"),
        (rule("self.frobnicate()"), "frobnicate"),
        (rule("self == oldSelf"), "oldSelf"),
    ] {
        assert_mentions(&site.edit_kind(with_schema(&json!({"a": property})), "InvalidSchema").await, &[cause]);
    }
}

#[tokio::test]
async fn the_api_server_applies_transition_rules_to_an_inline_value() {
    let rule = |rule| json!([{"rule": rule, "message": "it only grows"}]);
    let typed =
        Typed::start(json!({"type": "object", "x-kubernetes-validations": rule("self.a >= oldSelf.a"), "properties": {
            "a": {"type": "integer"},
            "b": {"type": "integer", "default": 5, "x-kubernetes-validations": rule("self >= oldSelf")},
        }}))
        .await;
    typed.apply("lobby", json!({"value": {"a": 2}})).await.unwrap();
    typed.site.holds("lobby", Some(json!({"a": 2, "b": 5}))).await;
    for value in [json!({"a": 1}), json!({"a": 2, "b": 4})] {
        assert_mentions(&typed.apply("lobby", json!({"value": value})).await.unwrap_err(), &["it only grows"]);
    }
    typed.apply("lobby", json!({"value": {"a": 3, "b": 6}})).await.unwrap();
}
