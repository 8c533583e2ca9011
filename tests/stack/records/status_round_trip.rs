//! Whatever a worker answers, the status that the API server hands back is the one that the operator would write.

use std::time::Duration;

use anyhow::ensure;
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use serde_json::json;

use crate::fixture::Site;
use crate::harness::consistently;

const RECORDS: usize = 24;
const AWKWARD: &[&str] = &[
    "16045690984503111693",
    "9223372036854775807",
    "9223372036854775808",
    "-9223372036854775808",
    "-9223372036854775809",
    "18446744073709551616",
    "9007199254740993",
    "9007199254740993.0",
    "-0",
    "-0.0",
    "1.0",
    "1e3",
    "1E21",
    "1e22",
    "1.5e300",
    "5e-324",
    "1e-7",
    "0.1",
    "100000000000000000000",
    "null",
    "[null]",
    "{}",
    "[]",
    r#"{"a": null}"#,
    r#""""#,
    r#""\u0000\u2028<\ud83d\ude00>""#,
    r#"{"": 1, "a": 1, "a": 2}"#,
    r#"{"apiVersion": 1, "kind": 2, "metadata": {"x": null}}"#,
];

/// JSON as text, since a parsed value would have lost its spelling.
fn json_text(rng: &mut StdRng, depth: u8) -> String {
    match rng.random_range(0..if depth == 0 { 5 } else { 7 }) {
        0 => rng.random::<u64>().to_string(),
        1 => format!("{}e{}", rng.random::<i64>(), rng.random_range(-30..30)),
        2 => format!("{:e}", Some(f64::from_bits(rng.random())).filter(|it| it.is_finite()).unwrap_or_default()),
        3 | 4 => (*AWKWARD.choose(rng).unwrap()).to_owned(),
        5 => format!("[{}]", [(); 4].map(|()| json_text(rng, depth - 1)).join(",")),
        _ => format!(
            "{{{}}}",
            ["z", "é", "a.b"].map(|name| format!(r#""{name}":{}"#, json_text(rng, depth - 1))).join(",")
        ),
    }
}

#[tokio::test]
async fn no_status_is_written_again_after_a_restart() {
    let (site, operator) = Site::with_own_operator().await;
    let rng = &mut StdRng::seed_from_u64(13);
    let names: Vec<_> = (0..RECORDS).map(|number| format!("device-{number}")).collect();
    for name in &names {
        site.apply(name, json!({})).await;
    }
    for (number, name) in names.iter().enumerate() {
        let revision = site.is_synced(name).await.current.spec_revision.unwrap();
        let values: Vec<_> = if number == 0 {
            AWKWARD.iter().map(ToString::to_string).collect()
        } else {
            (0..40).map(|_| json_text(rng, 2)).collect()
        };
        let fields = values.iter().enumerate().map(|(number, value)| format!(r#""f{number}": {value}"#));
        let status = format!(r#"{{"observedSpecRevision": {revision}, {}}}"#, fields.collect::<Vec<_>>().join(","));
        site.put(name, "status", Some(&status)).await;
    }
    for name in &names {
        site.is(name, "Confirmed").await;
    }

    operator.terminate().await;
    let writes = || operator.user().requests().writes().to("records").0;
    let before = writes().len();
    operator.restart().await;
    consistently("no Record is written", Duration::from_secs(4), async || {
        let written = writes().split_off(before);
        ensure!(written.is_empty(), "{written:?}");
        Ok(())
    })
    .await;
}
