//! `diff -f` against the real kubectl: both must refuse a file, or read the same values from it.

use std::collections::BTreeMap;
use std::path::Path;

use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};

use super::*;

const KIND: &str = "apiVersion: splitkey.dev/v1alpha1\nkind: RecordKind\nmetadata: {name: com.example.lamp}\n\
    spec: {qualifiers: [{name: device}], writers: {status: agent}}";

/// Each is the YAML under a Record's `value`.
const VALUES: &[&str] = &[
    "{x: 1, y: 2, n: 3, on: 4, 1.0: a, 0x10: b, 010: c, 1e7: d, 1e-5: e, 3.14159265358979: f, .inf: g, -.INF: h}",
    "{123456.0: a, 1234567.0: b, 1e60: c, -0.0: d, .NaN: e, 2026-01-01: f, 0.0001: g}",
    "a: 1\na: {b: 2}\na: {c: 3}",
    "a: &a {x: 1, z: 1}\nb: {x: 2, <<: *a}\nc: {<<: *a, x: 2}\nd: {<<: [*a, {x: 3, w: 3}], <<: {z: 4}}\n'<<': <<",
    "a: &a [{x: 1}]\nb: {<<: *a}",
    "<<: ~",
    "<<: [1]",
    "a: [!secret b, !x 1, ! 1, !!str on, !!int '010', !!float 1, !!bool yes, !!null '', !!set {b}, !!str [1], !!map 1]",
    "a: [!!binary aGk=, !!binary 4oL/, !!timestamp 2026-01-01]",
    "a: !!int b",
    "a: !!binary '*'",
    "a: !!timestamp 1",
    "a: .inf",
    "~: 1",
    "[a]: 1",
    "18446744073709551615: 1",
    "a: &k key\n*k : 1\nb: &k other\nc: *k",
    "a: &a [*a]",
    "a: *missing",
    "a: &a.b 1",
    "a: {url: http://host/?q}",
    "a: {url: http://host:1/#b, c:d, \"e\":f}\nb: http://host/?q",
    "a: \"\\ud83d\\ude80\"",
    "a: \"\\U0001F680 \\x41 \\e \\_ \\N \\\\ud83d\"",
    "a: \u{1b}",
    "a: '\u{7f}'",
    "a: 'b\u{85}        c'",
    "a: |+\n  x\n\nb: >-\n  x\n  y\n\n   z\nc: |\n  last",
    "a: [1,\n2]\nb: 'x\ny'",
    "a:\n\tb: 1",
    "a: b: c",
    r#"{a: "it\'s \\'", b:, c: [d:, -], e: 'f'}#comment"#,
    r#"a: "\/""#,
    "a: [:b]",
    "a: {b\n  c: 1}",
    "a:\n  \tb",
    "a: &x 1\n*x: 2\nb: {*x: 3}",
    "a:\n-\tb",
    "a: |\n  \tb",
    "a: |2\n  \tb\nc:\td\t# e",
    "a: b\u{2028}c",
    "a: {{ template }}",
];

/// Whole files, in which `YAML` and `JSON` stand for Records.
const FILES: &[&str] = &[
    "---\n# nothing\n---\nYAML\n--- # next\nYAML\n---\n---\nnull\n---",
    "\u{feff}YAML\r\n---\r\nYAML\r\n",
    "YAML\n---\n\u{feff}YAML",
    "YAML\n---#next\nYAML",
    "YAML\n----\nYAML",
    "--- JSON",
    "YAML\n...\nYAML",
    "YAML\n...\n---\nYAML\n...",
    "%YAML 1.1\n---\nYAML",
    "YAML\n---\njust text",
    "JSONJSON\n\tJSON null",
    "JSON\n---\nYAML",
    "JSON\nJSON\n---\nYAML",
    "JSON # comment",
    "# comment\nJSON\nJSON",
    "[JSON]",
    "{apiVersion: v1, kind: List, items: [JSON]}",
    "{apiVersion: v1, kind: List, items: null}\n---\nYAML",
    "YAML\nitems: 1",
    "YAML\n\t\nstatus: {}",
];

/// The spec's value is the rest of the text.
fn yaml_record(name: &str, value: &str) -> String {
    let head = format!("apiVersion: splitkey.dev/v1alpha1\nkind: Record\nmetadata: {{name: {name}}}");
    let spec = format!("  spaceRef: {{name: demo}}\n  kind: com.example.lamp\n  qualifiers: {{device: {name}}}");
    format!("{head}\nspec:\n{spec}\n  value:\n    {}", value.replace('\n', "\n    "))
}

fn json_record(name: &str, value: &str) -> String {
    let spec =
        json!({"spaceRef": {"name": "demo"}, "kind": "com.example.lamp", "qualifiers": {"device": name}, "value": 0});
    Site::manifest("Record", name, &spec).to_string().replace(":0", &format!(":{value}"))
}

fn awkward_files() -> Vec<Vec<u8>> {
    let mut names = (0..).map(|number| format!("r{number}"));
    let mut name = || names.next().unwrap();
    let mut files: Vec<String> = VALUES.iter().map(|value| yaml_record(&name(), value)).collect();
    for file in FILES {
        let mut text = file.replace("%YAML", "%DIRECTIVE");
        while text.contains("YAML") || text.contains("JSON") {
            text = text.replacen("YAML", &yaml_record(&name(), "a: on"), 1);
            text = text.replacen("JSON", &json_record(&name(), r#"{"a":1.0}"#), 1);
        }
        files.push(text.replace("%DIRECTIVE", "%YAML"));
    }
    for value in
        [r#"{"a":1,"a":"\ud83d \ud83d\ude80 \/","<<":{"b":-0.0},"c":18446744073709551616}"#, "[1e999]", "[010,]"]
    {
        files.push(json_record(&name(), value));
    }
    for metadata in
        ["labels: {ring: 1}", "labels: {ring: '1', y: b}", "annotations: {a: on}", "labels: [a]", "namespace: 1"]
    {
        files.push(yaml_record(&name(), "a: 1").replacen("{name:", &format!("{{{metadata}, name:"), 1));
    }
    let tenfold = |name: &str| format!("[{}]", format!("*{name}, ").repeat(10));
    let aliases = format!("a: &a [{}]\nb: &b {}\nc: &c {}", "1, ".repeat(10), tenfold("a"), tenfold("b"));
    files.push(yaml_record(&name(), &aliases));
    files.push(yaml_record(&name(), &format!("{aliases}\nd: {}", tenfold("c"))));
    files.push(yaml_record(&name(), &format!("{}: 1", "k".repeat(1100))));
    files.push(yaml_record(&name(), &format!("a:\n{}- 1", "# note\n".repeat(200))));

    let mut files: Vec<_> = files.into_iter().map(String::into_bytes).collect();
    for to_bytes in [u16::to_le_bytes, u16::to_be_bytes] {
        files.push(format!("\u{feff}{}", yaml_record(&name(), "a: é🚀")).encode_utf16().flat_map(to_bytes).collect());
    }
    files.push([yaml_record(&name(), "a: caf").as_bytes(), b"\xe9"].concat());
    files
}

/// Records whose keys and values are made of the pieces of YAML's numbers and words.
fn generated_file(seed: u64) -> Vec<u8> {
    let pieces =
        "0 0 1 7 8 9 10 . . _ - + e E x 0x 0X 0o 0b 0B f :5 y No on null 9223372036854775807 00000000000000000001";
    let (pieces, mut rng) = (pieces.split(' ').collect::<Vec<_>>(), StdRng::seed_from_u64(seed));
    let mut scalar =
        |most| (0..rng.random_range(1..=most)).map(|_| *pieces.choose(&mut rng).unwrap()).collect::<String>();
    let is_usable = |text: &String| text != "-" && !text.contains("---");
    let values: Vec<_> =
        (0..1500).map(|_| scalar(5)).filter(is_usable).map(|text| format!("- - '{text}'\n  - {text}")).collect();
    let is_key = |text: &String| is_usable(text) && text != "null" && text.len() < 16;
    let keys: Vec<_> = (0..500).map(|_| scalar(4)).filter(is_key).map(|text| format!("- {text}: '{text}'")).collect();
    yaml_record(&format!("seed{seed}"), &[values, keys].concat().join("\n")).into_bytes()
}

/// The Records' values by name, for each file that kubectl does not refuse. One run reads them all.
async fn read_by_kubectl(folder: &Path) -> (BTreeMap<String, Value>, String) {
    let label = Cmd::tool("kubectl").args(["label", "--local", "read=yes", "-o", "json", "-f"]).arg(folder);
    let Outcome { stdout, stderr, .. } = label.output().await;
    let objects = serde_json::Deserializer::from_str(&stdout).into_iter::<Value>().map(Result::unwrap);
    let named = objects.map(|object| {
        (object["metadata"]["name"].as_str().unwrap().to_owned(), without_negative_zero(&object["spec"]["value"]))
    });
    (named.collect(), stderr)
}

/// kubectl sends -0 as it is, and the API server stores 0.
fn without_negative_zero(value: &Value) -> Value {
    match value {
        Value::Number(number) if number.as_f64() == Some(0.0) => 0.into(),
        Value::Array(items) => items.iter().map(without_negative_zero).collect(),
        Value::Object(members) => members.iter().map(|(name, it)| (name.clone(), without_negative_zero(it))).collect(),
        other => other.clone(),
    }
}

#[tokio::test]
async fn diff_reads_and_refuses_the_files_that_kubectl_does() {
    let (nats, folder, kind) = (Nats::start().await, scratch_dir("files"), saved(KIND));
    let files: Vec<_> = awkward_files().into_iter().chain((0..3).map(generated_file)).collect();
    let path = |index: usize| folder.join(format!("{index}.{}", ["yaml", "yml", "json"][index % 3]));
    files.iter().enumerate().for_each(|(index, bytes)| fs::write(path(index), bytes).unwrap());
    fs::create_dir(folder.join("inner.yaml")).unwrap();
    for passed_over in ["inner.yaml/a.yaml", "a.txt", "a.YAML"] {
        fs::write(folder.join(passed_over), yaml_record("passed-over", "a: 1")).unwrap();
    }
    let diff = |path: &Path| offline(&format!("diff --server-side --server {} -f {kind} -f", nats.url())).arg(path);

    let (_, refusals) = read_by_kubectl(&folder).await;
    let (mut refused, mut passed) = (0, Vec::new());
    for index in (0..files.len()).filter(|index| refusals.contains(path(*index).to_str().unwrap())) {
        if diff(&path(index)).output().await.code != Some(2) {
            passed.push(String::from_utf8_lossy(&files[index]));
        }
        fs::remove_file(path(index)).unwrap();
        refused += 1;
    }
    assert!(passed.is_empty(), "only kubectl refuses {passed:#?}\n{refusals}");

    let (expected, refusals) = read_by_kubectl(&folder).await;
    assert!(refusals.is_empty() && refused > 20 && expected.len() > 30, "{refused} refused: {refusals}");
    let forecast = data(1, diff(&folder)).await;
    assert_eq!(forecast.as_array().unwrap().len(), expected.len(), "{} {:?}", each(&forecast, "name"), expected.keys());
    for change in forecast.as_array().unwrap() {
        let (ours, theirs) = (&change["fields"][0]["to"], &expected[change["name"].as_str().unwrap()]);
        let items = ours.as_array().into_iter().flatten().zip(theirs.as_array().into_iter().flatten());
        assert_eq!(items.filter(|(ours, theirs)| ours != theirs).collect::<Vec<_>>(), []);
        assert_eq!(ours, theirs, "{}", change["name"]);
    }
}

/// kubectl's refusal of these names no file, so they are tried apart from the others.
#[tokio::test]
async fn a_list_within_a_list_is_refused_as_by_kubectl() {
    let file = saved(
        "apiVersion: v1\nkind: List\nitems: [{apiVersion: v1, kind: List, items: [{apiVersion: v1, kind: Pod}]}]",
    );
    assert!(read_by_kubectl(Path::new(&file)).await.1.contains("is not a list"));
    fails_naming(offline("diff --server 127.0.0.1:1 -f").arg(file), "no list within a list").await;
}

#[tokio::test]
async fn diff_warns_of_what_kubectl_misreads_in_the_objects_that_it_forecasts() {
    let nats = Nats::start().await;
    let other = "{apiVersion: v1, kind: Pod, metadata: {name: a}, spec: {mode: 0640}}";
    let file = format!("{}\n---\n{other}\n---\n{KIND}", yaml_record("a", "{x: 1, y: 2}"));
    let Outcome { stdout, stderr, .. } =
        ending(1, offline(&format!("diff -f - --server {}", nats.url())).stdin(file)).await;
    assert!(stdout.contains(r#"{"true":2,"x":1}"#), "{stdout}");
    assert_eq!(stderr, "warning: standard input: line 9: kubectl reads the key y as \"true\": quote it\n");
}
