//! Each mistake is refused or named, and writes no key.

use super::*;

#[tokio::test]
async fn the_api_server_refuses_what_it_can_tell_is_wrong() {
    let site = Site::with_fleet(json!({}), &[]).await;
    for (rollout, why) in [
        (json!({"steps": [{"percent": 50}, canaries(), {"percent": 10}]}), "steps are cumulative"),
        (json!({"steps": [{"count": 5}, {"count": 2}]}), "steps are cumulative"),
        (json!({"steps": [{"count": 5, "percent": 10}]}), "exactly one of"),
        (json!({"steps": [{"percent": 101}]}), "less than or equal to 100"),
        (json!({"steps": vec![json!({"count": 1}); 17]}), "at most 16"),
        (json!({"maxFailed": "5 percent"}), "maxFailed"),
        (json!({"maxFailed": -1}), "maxFailed"),
        (json!({"timeout": "soon"}), "timeout"),
    ] {
        let fleet = site.fleet_manifest(&json!({"rollout": rollout})).await;
        let refusal = site.ns.try_apply(&fleet.to_string()).await.unwrap_err();
        assert!(refusal.contains(why), "{refusal}");
    }
    let both = site.member_manifest("hall", &json!({"valueFrom": {"configMapKeyRef": {"name": "a", "key": "b"}}}));
    assert!(site.ns.try_apply(&both.to_string()).await.unwrap_err().contains("takes no valueFrom"));
}

#[tokio::test]
async fn the_operator_names_the_rest_and_goes_on_once_it_is_mended() {
    let schema = json!({"type": "object", "properties": {"version": {"type": "integer"}, "volume": {"type": "integer", "maximum": 10}}});
    let kind = merged(gateable(), &json!({"schema": {"spec": schema}}));
    let site = Site::with_kind(kind.clone()).await;
    site.found_fleet(json!({"steps": []}), &["a-berlin", "a-paris"]).await;
    let (before, sound) = (site.last_revision().await, site.fleet_manifest(&json!({"value": {"version": 2}})).await);

    let window = |changes| json!({"rollout": {"windows": [merged(json!({"schedule": "* * * * *", "duration": "1h"}), &changes)]}});
    let paris = |selector, value| json!({"overrides": [{"name": "paris", "selector": selector, "value": value}]});
    let odd = json!({"matchExpressions": [{"key": "shop", "operator": "Near", "values": ["paris"]}]});
    for (changes, reason, words) in [
        (window(json!({"schedule": "0 25 * * *"})), "InvalidSpec", "25 is not an hour"),
        (window(json!({"timeZone": "Mars/Base"})), "InvalidSpec", "Mars/Base is not a time zone"),
        (window(json!({"selector": {"matchLabels": {"shop": "rome"}}})), "EmptySelector", "rollout.windows[0]"),
        (json!({"rollout": {"steps": [{"count": 1}, canaries()]}}), "EmptySelector", "rollout.steps[1]"),
        (paris(odd, json!({})), "InvalidSpec", "overrides[paris]"),
        (json!({"value": {"$serde_json::private::RawValue": "1"}}), "InvalidSpec", "cannot be read"),
        (json!({"value": {"text": "x".repeat(720_000)}}), "ValueTooLarge", "700 KiB"),
        (
            paris(json!({"matchLabels": {"shop": "paris"}}), json!({"volume": 11})),
            "InvalidValue",
            "a-paris /volume overrides[paris].value",
        ),
    ] {
        let fleet = merged(sound.clone(), &json!({"spec": changes}));
        let patch = Patch::Apply(&fleet);
        let api = site.ns.api::<kube::core::PartialObjectMeta<Fleet>>();
        api.patch(FLEET, &PatchParams::apply("test").force(), &patch).await.unwrap();
        eventually(&format!("the Fleet says {words}"), async || {
            let ready = site
                .ns
                .kubectl(&["get", "fleet", FLEET, r#"-o=jsonpath={.status.conditions[?(@.type=="Ready")]}"#])
                .await;
            ensure!(ready.contains(reason) && words.split(' ').all(|word| ready.contains(word)), "{ready}");
            Ok(())
        })
        .await;
    }
    site.apply_kind(merged(kind.clone(), &json!({"readyWhen": null}))).await;
    site.fleet_says("UnsuitableKind", &["readyWhen"]).await;
    site.edit_fleet(json!({"overrides": null})).await;
    site.fleet_is("UnsuitableKind").await;
    assert_eq!(site.last_revision().await, before);

    site.apply_kind(kind).await;
    site.version_reaches(2, &["a-berlin", "a-paris"]).await;
}

#[tokio::test]
async fn a_member_of_another_space_stalls_alone() {
    let site = Site::with_fleet(json!({"steps": []}), &["hall"]).await;
    site.ns.apply(&site.space_manifest("other", &json!({})).to_string()).await;
    site.join("stranger", json!({"spaceRef": {"name": "other"}})).await;
    assert_eq!(site.is("stranger", "FleetMismatch").await.current.spec_revision, None);
    site.release(2).await;
    site.version_passes(2, &["hall"]).await;
    assert_eq!(figures(&site.fleet_is("Complete").await), [2, 2, 1, 1, 1, 0, 0]);
}

#[tokio::test]
async fn status_shows_the_stall_of_a_new_fleet_whose_config_map_does_not_parse() {
    let site = Site::with_kind(gateable()).await;
    site.ns.kubectl(&["create", "configmap", "base", "--from-literal=value.yaml=a: !secret b"]).await;
    let from = json!({"configMapKeyRef": {"name": "base", "key": "value.yaml"}});
    site.edit_fleet(json!({"spaceRef": {"name": SPACE}, "valueFrom": from})).await;
    site.fleet_is("InvalidSource").await;
    crate::cli::ending(3, splitkey(&site, &format!("rollout status {FLEET}"))).await;
}
