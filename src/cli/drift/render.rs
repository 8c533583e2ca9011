//! A result as a diff: `-` is what the template declares, `+` what AWS holds.

use std::io::{self, Write};

use anstyle::{AnsiColor, Style};

use crate::api::v1alpha1::{DriftResult, Finding, FindingClass};
use crate::drift::written;
use crate::text::{escape_json, one_line, printable};

const HEADING: Style = Style::new().bold();
const NOTE: Style = Style::new().dimmed();
const DECLARED: Style = AnsiColor::Red.on_default();
const LIVE: Style = AnsiColor::Green.on_default();
const DOUBT: Style = AnsiColor::Yellow.on_default();

#[derive(clap::Args)]
pub(super) struct Output {
    /// The form of the result
    #[arg(short, long, env = "SPLITKEY_DRIFT_OUTPUT", value_enum, default_value = "diff")]
    output: Format,
    /// Also list the declared values that could not be checked
    #[arg(short, long, env = "SPLITKEY_DRIFT_VERBOSE")]
    verbose: bool,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Diff,
    Json,
}

impl Output {
    /// `verdict` ends a diff. Colour is for terminals, and follows `NO_COLOR` and `CLICOLOR_FORCE`.
    pub(super) fn print(&self, result: &DriftResult, verdict: &str) -> io::Result<()> {
        match self.output {
            Format::Json => writeln!(io::stdout(), "{}", escape_json(&format!("{:#}", serde_json::json!(result)))),
            Format::Diff => diff(&mut anstream::stdout(), result, verdict, self.verbose),
        }
    }
}

fn diff(out: &mut impl Write, result: &DriftResult, verdict: &str, verbose: bool) -> io::Result<()> {
    for findings in result.findings.chunk_by(|left, right| left.resource == right.resource) {
        line(out, HEADING, &format!("{} ({})", findings[0].resource, findings[0].type_name))?;
        findings.iter().try_for_each(|found| finding(out, found))?;
        writeln!(out)?;
    }
    for gap in &result.not_observed {
        let style = if gap.reason.is_failure() { DOUBT } else { NOTE };
        line(out, style, &format!("? {} was not observed ({}): {}", gap.resource, written(gap.reason), gap.message))?;
    }
    for value in result.unverified.iter().filter(|_| verbose) {
        line(out, NOTE, &format!("? {} {} is {}", value.resource, value.path, written(value.reason)))?;
    }
    result.warnings.iter().try_for_each(|warning| line(out, DOUBT, &format!("! {warning}")))?;
    let Some(counts) = result.counts else { return line(out, HEADING, verdict) };
    if counts.omitted_findings > 0 {
        line(
            out,
            DOUBT,
            &format!("! {} more are not listed; `splitkey drift check` lists all", counts.omitted_findings),
        )?;
    }
    let findings =
        format!("{} drifted, {} to review, {} unverified", counts.drift, counts.unreviewed, counts.unverified);
    let resources =
        format!("{} observed, {} absent, {} not observed", counts.observed, counts.absent, counts.not_observed);
    line(out, HEADING, &format!("{verdict}. Values: {findings}. Resources: {resources}."))
}

fn finding(out: &mut impl Write, finding: &Finding) -> io::Result<()> {
    let place = if finding.path.is_empty() { "the whole resource" } else { &finding.path };
    let (class, review) = (written(finding.class), if finding.drift { "" } else { ", to review" });
    write!(out, "  {}  ", printable(place))?;
    line(out, NOTE, &format!("{class}{review}, since {}, id {}", finding.first_seen.0, finding.id))?;
    if let Some(declared) = &finding.declared {
        line(out, DECLARED, &format!("  - {declared}"))?;
    }
    match (&finding.live, finding.class) {
        (Some(live), _) => line(out, LIVE, &format!("  + {live}")),
        (None, FindingClass::Undeclared) => line(out, DECLARED, "  - (what the baseline pinned is gone)"),
        (None, FindingClass::Absent) => line(out, DECLARED, "  - (it does not exist)"),
        (None, FindingClass::DeclaredDrift) => Ok(()),
    }
}

/// Names and values come from AWS, and must not steer the terminal.
fn line(out: &mut impl Write, style: Style, text: &str) -> io::Result<()> {
    writeln!(out, "{style}{}{style:#}", one_line(text))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn declared_is_red_live_is_green_and_no_other_escape_gets_through() {
        let result = json!({"findings": [{
            "id": "01", "resource": "Queue", "type": "AWS::SQS::Queue", "class": "declared-drift", "drift": true,
            "path": "Tags[\u{1b}[2J]", "declared": 30, "live": 60, "firstSeen": "2026-01-01T00:00:00Z",
        }]});
        let mut out = Vec::new();
        diff(&mut out, &serde_json::from_value(result).unwrap(), "Drifted", false).unwrap();
        let out = String::from_utf8(out).unwrap();
        assert!(out.contains("\x1b[31m  - 30\x1b[0m\n\x1b[32m  + 60\x1b[0m\n"), "{out:?}");
        assert!(!out.contains("\x1b[2J"), "{out:?}");
    }
}
