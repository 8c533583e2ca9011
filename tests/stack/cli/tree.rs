//! `tree`.

use super::*;

#[tokio::test]
async fn tree_draws_each_record_under_its_dependencies_and_names_the_first_cause_of_a_wait() {
    let typed = Typed::new();
    let site = Site::with_kind(typed.declaration()).await;
    typed.create(&site, "hub", &json!({})).await;
    let on = |names: &[&str]| json!({"dependsOn": names.iter().map(|name| json!({"name": name})).collect::<Value>()});
    site.apply("power", json!({})).await;
    site.confirm("power").await;
    let records = [
        ("gateway", json!({"dependsOn": [{"name": "hub", "kind": typed.kind}]}), "DependencyNotReady"),
        ("sensor", on(&["gateway", "power"]), "DependencyNotReady"),
        ("till", on(&["gateway"]), "DependencyNotReady"),
        ("orphan", on(&["missing"]), "DependencyNotReady"),
        ("yin", on(&["yang"]), "DependencyCycle"),
        ("yang", on(&["yin"]), "DependencyCycle"),
    ];
    for (name, changes, _) in &records {
        site.apply(name, changes.clone()).await;
    }
    for (name, _, reason) in &records {
        site.is(name, reason).await;
    }

    let (hub, drawing) = (format!("{}/hub", typed.singular()), splitkey(&site, "tree").run().await);
    let expected = [
        "NAME LIFECYCLE READY KEY BLOCKING".to_owned(),
        format!("{hub} Created False {} NeverConfirmed: no worker", site.key("hub")),
        format!("└─ gateway Creating False {} waits for {hub}", site.key("gateway")),
        format!("├─ sensor Creating False {} waits for {hub}", site.key("sensor")),
        "└─ till Creating".to_owned(),
        "missing - False - NotFound".to_owned(),
        format!("└─ orphan Creating False {} waits for missing", site.key("orphan")),
        format!("power Created True {} -", site.key("power")),
        format!("└─ sensor Creating False {} (see above)", site.key("sensor")),
        "yang Creating False - DependencyCycle: remove one link of the cycle Record/yang -> Record/yin".to_owned(),
        "└─ yin Creating".to_owned(),
        "└─ yang Creating False - (see above)".to_owned(),
    ];
    let drawn = rows(&drawing);
    assert!(
        drawn.len() == expected.len() && drawn.iter().zip(&expected).all(|(row, start)| row.starts_with(start)),
        "{drawing}"
    );
    assert!(drawing.contains("\n   ├─ sensor"), "{drawing}");

    let around_till = data(0, splitkey(&site, "tree till")).await;
    assert_eq!(each(&around_till, "name"), json!([hub, "gateway", "till"]));
    assert_eq!((&around_till[2]["dependsOn"], &around_till[2]["blockedBy"]), (&json!(["gateway"]), &json!([hub])));
    fails_naming(splitkey(&site, "tree absent"), "there is no Record absent").await;
}
