//! A result as a diff: `-` is what the template declares, `+` what AWS holds.

use std::io::{self, Write};

use anstyle::{AnsiColor, Style};

use super::ci;
use super::shown::{Shown, State};
use crate::api::v1alpha1::{AcceptedFinding, Finding, FindingClass};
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
    /// Also list the declared values that could not be checked, and the accepted findings
    #[arg(short, long, env = "SPLITKEY_DRIFT_VERBOSE")]
    verbose: bool,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Diff,
    Json,
    Sarif,
    Junit,
}

impl Output {
    /// Colour is for terminals, and follows `NO_COLOR` and `CLICOLOR_FORCE`. `template` is the file that was compared with.
    pub(super) fn print(&self, shown: &Shown, template: Option<&str>) -> io::Result<()> {
        let all = std::slice::from_ref(shown);
        match self.output {
            Format::Diff => diff(&mut anstream::stdout(), shown, self.verbose),
            Format::Json => json(&serde_json::json!(shown.result)),
            Format::Sarif => json(&ci::sarif(all, template)),
            Format::Junit => self.print_all(all),
        }
    }

    pub(super) fn print_all(&self, all: &[Shown]) -> io::Result<()> {
        match self.output {
            Format::Diff => diffs(&mut anstream::stdout(), all, self.verbose),
            Format::Json => json(&serde_json::json!(all)),
            Format::Sarif => json(&ci::sarif(all, None)),
            Format::Junit => writeln!(io::stdout(), "{}", ci::junit(all)),
        }
    }
}

fn json(value: &serde_json::Value) -> io::Result<()> {
    writeln!(io::stdout(), "{}", escape_json(&format!("{value:#}")))
}

fn diffs(out: &mut impl Write, all: &[Shown], verbose: bool) -> io::Result<()> {
    for shown in all {
        line(out, HEADING, &format!("==> {}", shown.stack))?;
        diff(out, shown, verbose)?;
        writeln!(out)?;
    }
    let [drifted, clean, unknown] =
        [State::Drifted, State::Clean, State::Unknown].map(|state| all.iter().filter(|it| it.state == state).count());
    let coverages = all.iter().filter_map(|shown| Some(shown.result.counts?.coverage()));
    let (compared, resources) = coverages.fold((0, 0), |sum, one| (sum.0 + one.0, sum.1 + one.1));
    line(
        out,
        HEADING,
        &format!("Stacks: {drifted} drifted, {clean} clean, {unknown} unknown. Coverage: {compared} of {resources}."),
    )
}

/// The columns of `splitkey drift accepted`.
pub(super) fn acceptance(it: &AcceptedFinding) -> [String; 6] {
    let until = it.until.as_ref().map_or_else(|| "-".to_owned(), |until| until.0.to_string());
    let [by, reason] = [&it.by, &it.reason].map(|text| text.clone().unwrap_or_else(|| "-".to_owned()));
    [it.id.clone(), format!("{} {}", it.resource, it.path), by, it.at.0.to_string(), until, reason]
}

fn diff(out: &mut impl Write, shown: &Shown, verbose: bool) -> io::Result<()> {
    let result = &shown.result;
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
    for [id, place, by, at, until, reason] in result.accepted.iter().filter(|_| verbose).map(acceptance) {
        line(out, NOTE, &format!("= {place} accepted by {by} at {at}, until {until}, id {id}: {reason}"))?;
    }
    if let Some(omitted) = result.counts.map(|counts| counts.omitted_findings).filter(|count| *count > 0) {
        line(out, DOUBT, &format!("! {omitted} more are not listed; `splitkey drift check` lists all"))?;
    }
    line(out, HEADING, &shown.summary())
}

fn finding(out: &mut impl Write, finding: &Finding) -> io::Result<()> {
    let place = if finding.path.is_empty() { "the whole resource" } else { &finding.path };
    let (class, review) = (written(finding.class), if finding.drift { "" } else { ", to review" });
    write!(out, "  {}  ", printable(place))?;
    let (severity, stale) = (written(finding.severity), if finding.stale { ", stale" } else { "" });
    line(out, NOTE, &format!("{class}, {severity}{review}{stale}, since {}, id {}", finding.first_seen.0, finding.id))?;
    if let Some(declared) = &finding.declared {
        line(out, DECLARED, &format!("  - {declared}"))?;
    }
    match (&finding.live, finding.class) {
        (Some(live), _) => line(out, LIVE, &format!("  + {live}")),
        (None, FindingClass::Undeclared) => line(out, DECLARED, "  - (what the baseline pinned is gone)"),
        (None, FindingClass::Absent) => line(out, DECLARED, "  - (it does not exist)"),
        (None, FindingClass::DeclaredDrift) => Ok(()),
    }?;
    finding.remedy.iter().try_for_each(|remedy| line(out, NOTE, &format!("    {remedy}.")))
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
        diff(&mut out, &Shown::new("shop", State::Drifted, None, serde_json::from_value(result).unwrap()), false)
            .unwrap();
        let out = String::from_utf8(out).unwrap();
        assert!(out.contains("\x1b[31m  - 30\x1b[0m\n\x1b[32m  + 60\x1b[0m\n"), "{out:?}");
        assert!(!out.contains("\x1b[2J"), "{out:?}");
    }
}
