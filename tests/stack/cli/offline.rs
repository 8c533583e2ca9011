//! What needs neither a cluster nor NATS.

use std::os::unix::fs::symlink;

use super::*;
use crate::harness::repo_path;

fn sample_kinds() -> String {
    repo_path("manifests/samples/record-kind.yaml").display().to_string()
}

#[tokio::test]
async fn key_parse_gives_every_vectors_answer() {
    let vectors: Value = serde_json::from_str(include_str!("../../data/record-keys.json")).unwrap();
    let kinds = vectors["thirdPartyKinds"].as_array().unwrap().iter().map(|kind| {
        let grammars = kind["qualifiers"].as_array().unwrap().iter().enumerate();
        let qualifiers: Value =
            grammars.map(|(n, grammar)| json!({"name": format!("q{n}"), "grammar": grammar})).collect();
        Site::manifest("RecordKind", kind["name"].as_str().unwrap(), &json!({"qualifiers": qualifiers}))
    });
    let kinds = saved(&documents(&kinds.collect::<Vec<_>>()));
    let cases: Vec<_> = vectors["cases"].as_array().unwrap().iter().filter(|case| case["op"] == "parse").collect();
    assert!(cases.len() > 10);
    for case in cases {
        let mut cmd = offline("key parse").arg(case["input"]["key"].as_str().unwrap());
        if case["expect"]["kind"].as_str().is_some_and(|kind| kind.contains('_')) {
            cmd = cmd.env("SPLITKEY_KINDS", &kinds);
        }
        assert_eq!(serde_json::from_str::<Value>(&cmd.run().await).unwrap(), case["expect"], "{case}");
    }
}

#[tokio::test]
async fn kinds_lists_the_core_ones_with_no_cluster_and_says_what_is_missing() {
    let listed = ending(0, offline("kinds")).await;
    assert_row(&listed.stdout, "signer core split - operator-registry signer.<keyId>");
    assert_row(&listed.stdout, "policy authority atomic");
    assert!(listed.stderr.contains("--kinds"), "{}", listed.stderr);

    let with_file = offline("kinds --kinds").arg(sample_kinds()).run().await;
    assert_row(
        &with_file,
        "com.example.thermostat RecordKind split - operator/agent com_example_thermostat.<site>.<device>",
    );
}

#[tokio::test]
async fn grants_prints_what_the_manual_shows_and_names_the_remedy_for_a_mistake() {
    let grants = |rest: &str| offline(&format!("grants {rest} --space demo")).env("SPLITKEY_KINDS", sample_kinds());
    let device =
        "worker --kind com.example.thermostat --key com_example_thermostat.berlin.lobby --inbox-prefix _INBOX_lobby";
    let conf = grants(device).run().await;
    assert!(
        conf.starts_with("permissions") && include_str!("../../../docs/nats-permissions.md").contains(&conf),
        "{conf}"
    );
    assert!(grants(&format!("{device} -o nsc --name lobby")).run().await.contains("nsc add user --name=lobby"));

    let operator =
        data(0, grants("spec-writer --kind com.example.thermostat,signer --poll --manage-bucket --js-domain hub"))
            .await;
    let allowed = operator["publish"]["allow"].as_array().unwrap();
    for subject in ["$KV.cotal_records_demo.signer.*.spec", "$JS.hub.API.STREAM.CREATE.KV_cotal_records_demo"] {
        assert!(allowed.contains(&json!(subject)), "{operator}");
    }
    assert!(!operator.to_string().contains("CONSUMER"), "{operator}");

    fails_naming(grants("worker --kind com.example.other"), "--kinds FILE").await;
    fails_naming(
        grants("worker --kind com.example.thermostat --key com_example_thermostat.berlin.*"),
        "fill in each *",
    )
    .await;
    let gateway = "worker --kind com.example.thermostat --key-prefix com_example_thermostat.berlin";
    assert!(grants(gateway).run().await.contains("$KV.cotal_records_demo.com_example_thermostat.berlin.*.status"));
    fails_naming(grants(&format!("{gateway}.*")), "give whole tokens").await;
    fails_naming(grants("reader --kind policy"), "authority kind").await;
}

#[tokio::test]
async fn kubectl_runs_it_as_a_plugin_whose_usage_lines_say_so() {
    let folder = scratch_dir("plugin");
    symlink(env!("CARGO_BIN_EXE_splitkey"), folder.join("kubectl-splitkey")).unwrap();
    let kubectl = |line: &str| Cmd::tool("kubectl").args(line.split(' ')).env("PATH", &folder);
    assert!(kubectl("splitkey key parse signer.k1.spec").run().await.contains(r#""qualifiers":["k1"]"#));
    assert!(kubectl("splitkey wait --help").run().await.contains("Usage: kubectl splitkey wait"));
    fails_naming(kubectl("splitkey wait --min-ready 120%"), "such as 99.5%").await;
}

#[tokio::test]
async fn bash_completes_a_command_and_a_flag() {
    let script = offline("completion bash").run().await;
    let probe = r#"
        complete_line() { COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1)); _splitkey splitkey "${!#}" "${COMP_WORDS[-2]}"; echo "${COMPREPLY[*]}"; }
        complete_line splitkey expo
        complete_line splitkey wait --min
    "#;
    assert_eq!(Cmd::new("/bin/bash").stdin(script + probe).run().await, "export\n--min-ready\n");
}

#[tokio::test]
async fn with_no_cluster_each_command_says_what_to_do() {
    for line in ["status", "wait", "tree"] {
        fails_naming(offline(line), "--kubeconfig").await;
    }
    for line in ["get", "watch", "export"] {
        fails_naming(offline(line), "--server").await;
    }
    fails_naming(offline("diff -f missing.yaml"), "cannot read missing.yaml").await;
}
