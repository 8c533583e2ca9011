//! Looks for secrets wherever they do not belong.

use std::path::Path;

use super::devices::Devices;
use super::history::{SECRET, token_of};
use crate::chaos::stage::Stage;
use crate::harness::Cmd;

/// All that the operator writes to the API server.
const OBJECTS: &str = "records,fleets,spaces,recordkinds,enrollments,controllerrevisions,events";

/// Describes each place that has one.
pub(super) async fn search(stage: &Stage, devices: &Devices) -> Vec<String> {
    let mut texts = vec![("an object".to_owned(), stage.cluster.kubectl(&["get", OBJECTS, "--output=json"]).await)];
    for (number, operator) in stage.operators.iter().enumerate() {
        texts.push((format!("the log of operator {number}"), operator.logs()));
        texts.push((format!("the metrics of operator {number}"), operator.get("/metrics").await.unwrap_or_default()));
    }
    let logs = devices.all.iter().enumerate().map(|(id, (_, agent))| (format!("the log of agent {id}"), agent.logs()));
    texts.extend(logs);
    let leaking = texts.into_iter().filter(|(_, text)| text.contains(SECRET));
    let mut found: Vec<_> = leaking.map(|(place, _)| format!("{place} holds a secret")).collect();

    for node in &stage.nats.nodes {
        found.extend(files_with(&[SECRET.to_owned()], &node.store_dir()).await);
    }
    for (id, (device, _)) in devices.all.iter().enumerate() {
        let of_others: Vec<_> = (0..devices.all.len()).filter(|other| *other != id).map(token_of).collect();
        found.extend(files_with(&of_others, &device.path("")).await);
        found.extend(files_with(&[SECRET.to_owned()], &device.path("state")).await);
    }
    found
}

async fn files_with(texts: &[String], folder: &Path) -> Vec<String> {
    let found = Cmd::new("grep").args(["-rlF", "--", &texts.join("\n")]).arg(folder).output().await;
    // An agent may rename a file between its being listed and read.
    assert!(found.code < Some(2) || (folder.is_dir() && found.stderr.contains("No such file")), "{found:?}");
    found.stdout.lines().map(|file| format!("{file} holds a secret")).collect()
}
