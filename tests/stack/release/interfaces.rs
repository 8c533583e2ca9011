//! The command line, the chart's values, the CRDs and the metrics.
//!
//! Each is reduced to a set of facts, such as `splitkey wait --timeout`. The current set must hold the released one.

use std::collections::BTreeSet;
use std::fs;

use regex::Regex;
use serde_json::Value;

use super::files::{fields, items, parse, released, released_in, text};
use crate::harness::{Cmd, repo_path};

type Facts = BTreeSet<String>;

const AWS_COMMANDS: [&str; 2] = ["splitkey observer", "splitkey drift check"];

#[track_caller]
fn assert_kept(released: &Facts, current: &Facts) {
    assert!(!released.is_empty(), "nothing was read from the release's file");
    let gone: Vec<_> = released.difference(current).collect();
    assert!(gone.is_empty(), "released, and now gone: {gone:#?}");
}

/// Each flag on a help page, with its short form, its variable, its default and the values that it takes.
fn flags(command: &str, page: &str) -> Facts {
    let start = Regex::new(r"(?m)^ {2,6}(?:(-\w), )?(--[\w-]+)").unwrap();
    let detail = Regex::new(r"\[(env: \w+|default: [^\] ]+\]|possible values: [^\]]+)| - ([\w-]+): ").unwrap();
    let mut facts = Facts::new();
    for (flag, description) in start.captures_iter(page).zip(start.split(page).skip(1)) {
        let mut add = |fact: &str| facts.insert(format!("{command} {} {fact}", &flag[2]));
        add("");
        add(flag.get(1).map_or("", |short| short.as_str()));
        let unwrapped = description.split_whitespace().collect::<Vec<_>>().join(" ");
        for found in detail.captures_iter(&unwrapped) {
            let found = found.get(1).or(found.get(2)).unwrap().as_str();
            for fact in found.trim_start_matches("possible values: ").trim_end_matches(']').split(", ") {
                add(fact);
            }
        }
    }
    facts
}

#[tokio::test]
async fn every_released_command_takes_its_flags_and_variables() {
    let (mut before, mut now) = (Facts::new(), Facts::new());
    let pages = format!("\n{}", fs::read_to_string(released("help.txt")).unwrap());
    for (command, page) in pages.split("\n$ ").filter_map(|page| page.split_once(" --help\n")) {
        if cfg!(feature = "aws") || !AWS_COMMANDS.contains(&command) {
            before.extend(flags(command, page));
            now.extend(flags(command, &Cmd::splitkey().args(command.split(' ').skip(1)).arg("--help").run().await));
        }
    }
    for sample in ["env: SPLITKEY_RESYNC_INTERVAL", "default: 10m"] {
        assert!(before.contains(&format!("splitkey operator --resync-interval {sample}")), "{before:#?}");
    }
    assert_kept(&before, &now);
}

/// Calls `visit` with each node of a JSON schema and its path, following `$ref`.
fn walk(root: &Value, path: &str, node: &Value, visit: &mut impl FnMut(&str, &Value)) {
    if let Some(target) = node["$ref"].as_str() {
        return walk(root, path, root.pointer(target.trim_start_matches('#')).unwrap(), visit);
    }
    visit(path, node);
    for (name, property) in fields(&node["properties"]) {
        walk(root, &format!("{path}.{name}"), property, visit);
    }
    for element in [&node["items"], &node["additionalProperties"]].into_iter().filter(|node| node.is_object()) {
        walk(root, &format!("{path}[]"), element, visit);
    }
}

/// Each field with its type, default and values; and apart from those, the fields that are required.
fn schema_facts(schema: &Value) -> (Facts, BTreeSet<(String, String)>) {
    let (mut facts, mut required) = (Facts::new(), BTreeSet::new());
    walk(schema, "", schema, &mut |path, node| {
        facts.insert(path.to_owned());
        for keyword in ["type", "default", "enum", "x-kubernetes-preserve-unknown-fields"] {
            let values = match &node[keyword] {
                Value::Array(values) => values.as_slice(),
                // An object's default is made of its fields' defaults.
                Value::Null | Value::Object(_) => &[],
                value => std::slice::from_ref(value),
            };
            facts.extend(values.iter().map(|value| format!("{path} {keyword}: {value}")));
        }
        required.extend(items(&node["required"]).map(|name| (path.to_owned(), text(name).to_owned())));
    });
    (facts, required)
}

#[track_caller]
fn assert_schema_kept(released: &Value, current: &Value) {
    let ((before, required_before), (now, required_now)) = (schema_facts(released), schema_facts(current));
    assert_kept(&before, &now);
    let added: Vec<_> = required_now.difference(&required_before).filter(|(path, _)| before.contains(path)).collect();
    assert!(added.is_empty(), "newly required in a released object: {added:?}");
}

#[track_caller]
pub(super) fn assert_crd_kept(released: &Value, current: &Value) {
    let names = |crd: &Value| -> Facts {
        let (spec, names) = (&crd["spec"], &crd["spec"]["names"]);
        let lists = items(&names["shortNames"]).chain(items(&names["categories"]));
        lists.chain([&names["kind"], &names["singular"], &spec["scope"]]).map(Value::to_string).collect()
    };
    assert_kept(&names(released), &names(current));
    for before in items(&released["spec"]["versions"]) {
        let is_served = |version: &&Value| version["name"] == before["name"] && version["served"] == true;
        let now = items(&current["spec"]["versions"]).find(is_served).expect("the released version is served");
        assert_schema_kept(&before["schema"]["openAPIV3Schema"], &now["schema"]["openAPIV3Schema"]);
    }
}

#[test]
fn every_released_field_of_a_crd_keeps_its_type_default_and_values() {
    for file in released_in("crds") {
        assert_crd_kept(&parse(&file), &parse(&repo_path("crds").join(file.file_name().unwrap())));
    }
}

#[tokio::test]
async fn the_chart_takes_every_released_value() {
    let chart = repo_path("charts/splitkey");
    assert_schema_kept(&parse(&released("chart/values.schema.json")), &parse(&chart.join("values.schema.json")));
    let template = Cmd::tool("helm").args(["template", "splitkey", "--kube-version=1.34.0"]).arg(chart);
    template.arg("--values").arg(released("chart/values.yaml")).run().await;
}

/// Fails if a role's `/metrics` page lacks a released metric, its type or one of its labels.
#[track_caller]
pub(super) fn assert_metrics_kept(role: &str, page: &str) {
    let mut before = Facts::new();
    for (name, family) in fields(&parse(&released("metrics.json"))[role]) {
        if cfg!(target_os = "linux") || !name.starts_with("process_") {
            before.insert(format!("{name} {}", text(&family["type"])));
            before.extend(items(&family["labels"]).map(|label| format!("{name}{{{}}}", text(label))));
        }
    }
    let (mut now, mut family, label) = (Facts::new(), "", Regex::new(r#"[{,](\w+)=""#).unwrap());
    for line in page.lines() {
        if let Some(name_and_type) = line.strip_prefix("# TYPE ") {
            family = name_and_type.split(' ').next().unwrap();
            now.insert(name_and_type.to_owned());
        }
        now.extend(label.captures_iter(line).map(|label| format!("{family}{{{}}}", &label[1])));
    }
    assert_kept(&before, &now);
}
