//! Results in the two formats that CI systems read.

use serde_json::{Value, json};

use super::shown::{Shown, State};
use crate::api::v1alpha1::{Finding, Severity};
use crate::drift::written;
use crate::text::one_line;

fn describe(finding: &Finding) -> String {
    let value = |value: &Option<Value>| value.as_ref().map_or_else(|| "nothing".to_owned(), Value::to_string);
    let (declared, live, remedy) = (value(&finding.declared), value(&finding.live), finding.remedy.as_deref());
    format!("{}: declared {declared}, found {live}. {}.", place(finding), remedy.unwrap_or_default())
}

fn place(finding: &Finding) -> String {
    format!("{} {}", finding.resource, finding.path).trim_end().to_owned()
}

/// SARIF 2.1.0. Code scanning wants a file for each result, so without a template that is the stack's name.
pub(super) fn sarif(all: &[Shown], template: Option<&str>) -> Value {
    let result = |(stack, finding): (&str, &Finding)| {
        let level = match finding.severity {
            Some(Severity::High) if finding.drift => "error",
            _ if finding.drift => "warning",
            _ => "note",
        };
        let (name, uri) = (format!("{stack}/{}", place(finding)), template.unwrap_or(stack));
        json!({
            "ruleId": finding.class, "level": level, "message": {"text": describe(finding)},
            "partialFingerprints": {"place/v1": name},
            "locations": [{
                "physicalLocation": {"artifactLocation": {"uri": percent_encoding::utf8_percent_encode(uri, URI).to_string()}},
                "logicalLocations": [{"name": finding.resource, "fullyQualifiedName": name, "kind": "resource"}],
            }],
        })
    };
    let findings =
        all.iter().flat_map(|shown| shown.result.findings.iter().map(|finding| (shown.stack.as_str(), finding)));
    let notifications = all.iter().flat_map(|shown| {
        let gaps =
            shown.result.not_observed.iter().map(|it| format!("{} was not observed: {}", it.resource, it.message));
        gaps.chain([shown.summary()]).map(|text| json!({"message": {"text": format!("{}: {text}", shown.stack)}}))
    });
    let rules = ["declared-drift", "undeclared", "absent"].map(|id| json!({"id": id}));
    json!({"version": "2.1.0", "runs": [{
        "tool": {"driver": {"name": "splitkey", "version": env!("CARGO_PKG_VERSION"), "rules": rules}},
        "invocations": [{
            "executionSuccessful": all.iter().all(|shown| shown.state != State::Unknown),
            "toolExecutionNotifications": notifications.collect::<Value>(),
        }],
        "results": findings.map(result).collect::<Value>(),
    }]})
}

const URI: &percent_encoding::AsciiSet =
    &percent_encoding::NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_');

/// A suite for each stack. It has a case for each finding, one for each resource that was not observed, and its verdict.
pub(super) fn junit(all: &[Shown]) -> String {
    let suite = |shown: &Shown| {
        let findings = shown
            .result
            .findings
            .iter()
            .map(|it| (place(it), if it.drift { "failure" } else { "skipped" }, describe(it)));
        let gaps = shown
            .result
            .not_observed
            .iter()
            .map(|it| (it.resource.clone(), "skipped", format!("{}: {}", written(it.reason), it.message)));
        let verdict =
            ("verdict".to_owned(), if shown.state == State::Unknown { "error" } else { "system-out" }, shown.summary());
        let cases: Vec<_> = findings.chain(gaps).chain([verdict]).collect();
        let (stack, tests) = (escaped(&shown.stack), cases.len());
        let [failures, errors, skipped] =
            ["failure", "error", "skipped"].map(|tag| cases.iter().filter(|it| it.1 == tag).count());
        let case = |(name, tag, text): &(String, &str, String)| {
            format!(
                r#"    <testcase classname="{stack}" name="{}"><{tag}>{}</{tag}></testcase>"#,
                escaped(name),
                escaped(text)
            )
        };
        let head = format!(
            r#"  <testsuite name="{stack}" tests="{tests}" failures="{failures}" errors="{errors}" skipped="{skipped}">"#
        );
        format!("{head}\n{}\n  </testsuite>\n", cases.iter().map(case).collect::<Vec<_>>().join("\n"))
    };
    format!(
        "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites>\n{}</testsuites>",
        all.iter().map(suite).collect::<String>()
    )
}

fn escaped(text: &str) -> String {
    let text = one_line(text).replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}");
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;")
}
