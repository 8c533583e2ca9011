//! Files from `splitkey artifact push` to the agent.

use std::collections::BTreeSet;
use std::fs;

use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};
use tokio::io::AsyncReadExt;

use super::*;
use crate::cli::{data, each, fails_naming, saved};
use crate::harness::{Direction, Flow, Proxy, scratch_dir};

const STORE: &str = "cotal_records_demo_artifacts";
const CHUNK: usize = 128 << 10;

fn noise(bytes: usize) -> (String, Vec<u8>) {
    let (path, mut content) = (scratch_dir("artifact").join("model.bin"), vec![0; bytes]);
    StdRng::seed_from_u64(bytes as u64).fill_bytes(&mut content);
    fs::write(&path, &content).unwrap();
    (path.display().to_string(), content)
}

fn push(nats: &Nats, file: &str) -> Cmd {
    Cmd::splitkey().args(["artifact", "push", "--space", SPACE, "--server", &nats.url(), file])
}

async fn pushed(nats: &Nats, file: &str) -> String {
    push(nats, file).run().await.trim().to_owned()
}

fn one_artifact() -> Value {
    json!({"files": [{"path": "etc/a", "from": "/v", "format": "artifact"}], "apply": null})
}

fn names_in(device: &Device, folder: &str) -> BTreeSet<String> {
    let entries = fs::read_dir(device.path(folder)).into_iter().flatten();
    entries.map(|entry| format!("sha256:{}", entry.unwrap().file_name().display())).collect()
}

#[tokio::test]
async fn a_file_of_any_size_arrives_whole_and_a_stock_client_reads_it_too() {
    let (nats, device) = Device::with(one_artifact()).await;
    let _agent = device.start();
    let mut earlier = None;
    for size in [0, 1, CHUNK, CHUNK + 1, 9 << 20] {
        let (file, content) = noise(size);
        let id = pushed(&nats, &file).await;
        assert_eq!(id, format!("sha256:{}", &Cmd::new("sha256sum").arg(&file).run().await[..64]));
        device.deliver(&id).await;
        assert!(fs::read(device.path("etc/a")).unwrap() == content, "{size} bytes");
        let last_two: BTreeSet<_> = earlier.replace(id.clone()).into_iter().chain([id.clone()]).collect();
        for (folder, kept) in [("state/files", last_two), ("state/downloads", [id.clone()].into())] {
            eventually_eq("older ones are removed", kept, async || Ok(names_in(&device, folder))).await;
        }

        let (store, mut read) = (nats.jetstream().await.get_object_store(STORE).await.unwrap(), Vec::new());
        if size > 0 {
            store.get(&id).await.unwrap().read_to_end(&mut read).await.unwrap();
        }
        assert!(read == content, "{size} bytes");
    }
}

#[tokio::test]
async fn a_missing_or_damaged_artifact_fails_its_revision_until_it_is_pushed() {
    let (nats, device) = Device::with(one_artifact()).await;
    let (_agent, (file, _)) = (device.start(), noise(3 * CHUNK));
    let id = format!("sha256:{}", &Cmd::new("sha256sum").arg(&file).run().await[..64]);
    let fails_with = async |v: &str, why: &str| {
        device.publish(json!({"v": v})).await;
        let error = device.answers("failed").await["error"].take();
        assert!(error.as_str().unwrap().contains(why), "{error}");
    };
    fails_with("model.bin", "names no artifact").await;
    fails_with(&id, "not in NATS").await;
    pushed(&nats, &file).await;
    device.answers("ready").await;
    for text in ["better", "good"] {
        device.deliver(&pushed(&nats, &saved(text)).await).await;
    }
    eventually_eq("the first is gone", false, async || Ok(names_in(&device, "state/files").contains(&id))).await;

    let (jetstream, subject) = (nats.jetstream().await, format!("$O.{STORE}.C.{}x{CHUNK}", &id[7..]));
    jetstream.get_stream(format!("OBJ_{STORE}")).await.unwrap().purge().filter(&subject).keep(2).await.unwrap();
    fails_with(&id, "damaged").await;
    jetstream.publish(subject, vec![0; CHUNK].into()).await.unwrap().await.unwrap();
    fails_with(&id, "damaged").await;
    assert_eq!(device.read("etc/a"), "good");
    push(&nats, &file).arg("--force").run().await;
    device.answers("ready").await;
}

#[tokio::test]
async fn neither_the_agents_rollback_nor_a_fleets_needs_a_download() {
    let (nats, device) =
        Device::with(merged(one_artifact(), &json!({"apply": {"run": ["grep", "-v", "bad", "etc/a"]}}))).await;
    let _agent = device.start();
    let stable = pushed(&nats, &saved("stable")).await;
    device.deliver(&stable).await;
    device.deliver(&pushed(&nats, &saved("good")).await).await;
    nats.jetstream().await.delete_object_store(STORE).await.unwrap();
    device.publish(json!({"v": pushed(&nats, &saved("bad")).await})).await;
    device.rolls_back().await;
    assert_eq!(device.read("etc/a"), "good");
    device.deliver(&stable).await;
    assert_eq!(device.read("etc/a"), "stable");
}

#[tokio::test]
async fn an_artifact_that_the_disk_has_no_room_for_is_not_downloaded() {
    let (nats, device) = Device::with(merged(one_artifact(), &json!({"stateDir": "disk/state"}))).await;
    let _agent = device.start_on_small_disk();
    device.publish(json!({"v": pushed(&nats, &noise(4 * CHUNK).0).await})).await;
    let answer = device.answers("failed").await;
    assert!(answer["error"].as_str().unwrap().contains("it needs 524288 bytes"), "{answer}");
}

#[tokio::test]
async fn a_download_goes_on_after_a_cut_and_a_restart_and_the_device_pings_meanwhile() {
    const SIZE: usize = 24 << 20;
    let (nats, device) = Device::with(json!({})).await;
    let (link, (file, content)) = (Proxy::start(nats.addr()), noise(SIZE));
    device.configure(&link.nats_url(), &merged(one_artifact(), &json!({"presence": "1s"})));
    let id = pushed(&nats, &file).await;
    device.publish(json!({"v": id})).await;
    link.record();
    // It can fetch only while it runs, and it runs in short bursts.
    let (agent, part) = (device.start(), device.path(&format!("state/downloads/{}.part", &id[7..])));
    while fs::metadata(&part).map_or(0, |it| it.len()) < SIZE as u64 / 4 {
        agent.resume();
        tokio::task::yield_now().await;
        agent.pause();
    }
    link.set(Direction::ToClient, Flow::Hold);
    agent.resume();
    let mut pings = nats.client().await.subscribe("splitkey.alive.>").await.unwrap();
    futures::StreamExt::next(&mut pings).await.unwrap();
    assert!(part.exists());

    agent.kill();
    link.cut();
    link.set(Direction::ToClient, Flow::Pass);
    link.heal();
    agent.respawn();
    device.answers("ready").await;
    assert!(fs::read(device.path("etc/a")).unwrap() == content);
    let received = link.recorded(Direction::ToClient).len();
    assert!((SIZE..SIZE + SIZE / 8).contains(&received), "{received}");
}

#[tokio::test]
async fn a_push_sends_only_the_chunks_that_nats_lacks() {
    let (nats, _device) = Device::with(json!({})).await;
    let ((file, _), link) = (noise(8 * CHUNK), Proxy::start(nats.addr()));
    let id = pushed(&nats, &file).await;
    let stream = nats.jetstream().await.get_stream(format!("OBJ_{STORE}")).await.unwrap();
    for sequence in 7..=9 {
        stream.delete_message(sequence).await.unwrap();
    }
    let artifact =
        |verb: &str| Cmd::splitkey().args(["artifact", verb, "--space", SPACE, "--server", &link.nats_url()]);
    assert_eq!(each(&data(0, artifact("list")).await, "bytes"), json!([null]));
    link.record();
    assert_eq!(artifact("push").arg(&file).run().await.trim(), id);
    assert_eq!(link.recorded(Direction::ToServer).len() / CHUNK, 2);
    assert_eq!(each(&data(0, artifact("list")).await, "bytes"), json!([8 * CHUNK]));
    fails_naming(artifact("push").arg("/"), "not a regular file").await;
    fails_naming(artifact("prune"), "--via").await;
}

#[tokio::test]
async fn prune_spares_what_is_recent_and_what_a_spec_a_record_or_a_kept_revision_names() {
    let site = Site::with_kind(gateable()).await;
    let mut ids = Vec::new();
    for text in ["in a spec", "in a record", "in a revision", "unused"] {
        ids.push(site.run(&format!("artifact push {}", saved(text))).await.trim().to_owned());
    }
    site.put("stray", "spec", Some(&json!({"model": ids[0]}).to_string())).await;
    site.apply("later", json!({"value": {"model": ids[1]}, "suspend": true})).await;
    for model in [ids[2].as_str(), "none"] {
        let fleet = json!({"spaceRef": {"name": SPACE}, "value": {"model": model}});
        site.ns.apply(&Site::manifest("Fleet", "kiosks", &fleet).to_string()).await;
        site.fleet_is("Complete").await;
    }
    let digests = async |line: &str| each(&data(0, splitkey(&site, &format!("artifact {line}"))).await, "digest");
    assert_eq!(digests("prune").await, json!([]));
    for line in ["prune --older-than 0s --dry-run", "prune --older-than 0s"] {
        assert_eq!(digests(line).await, json!([ids[3]]));
    }
    let users = each(&data(0, splitkey(&site, "artifact list")).await, "usedBy");
    assert_eq!(users, json!([[site.key("stray.spec")], ["later"], ["Fleet/kiosks@1"]]));
}
