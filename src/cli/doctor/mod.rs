//! `splitkey doctor`: checks an install, and names the remedy for each fault. It changes nothing.

mod args;
mod clock;
mod crds;
mod finding;
mod leases;
mod limits;
mod rights;
mod spaces;
mod workloads;

use anyhow::{Context, Result};

pub(super) use self::args::Args;
use self::clock::ClusterClock;
use self::finding::{Check, Finding, Verdict};
use super::cluster::{Cluster, request};
use super::exit::Exit;
use super::output::{counted, sections, table};

const OLDEST_KUBERNETES: (u32, u32) = (1, 31);

pub(super) async fn run(args: Args) -> Result<Exit> {
    let cluster = args.cluster.connect().await?;
    let (clock, workloads) = (ClusterClock::read(&cluster).await?, workloads::find(&cluster).await);
    let mut findings = vec![kubernetes(&cluster).await?, clock.judge_local()];
    findings.extend(crds::check(&cluster).await);
    findings.extend(workloads::check(&workloads));
    let workloads = workloads.unwrap_or_default();
    findings.extend(rights::check(&cluster, &workloads).await);
    findings.extend(leases::check(&cluster, &workloads, clock).await);
    findings.extend(Box::pin(spaces::check(&cluster, &args, &workloads, clock)).await);
    args.output.show(&findings, || render(&findings))?;
    Ok(if findings.iter().any(|finding| finding.verdict == Verdict::Failed) { Exit::No } else { Exit::Yes })
}

async fn kubernetes(cluster: &Cluster) -> Result<Finding> {
    let version = request("its version", cluster.client.apiserver_version()).await?;
    // Some providers write `31+`.
    let number = |text: &str| text.trim_end_matches('+').parse().context("the API server's version is no number");
    let (check, (major, minor)) = (Check::new("version", "Kubernetes"), OLDEST_KUBERNETES);
    Ok(if (number(&version.major)?, number(&version.minor)?) >= OLDEST_KUBERNETES {
        check.ok(version.git_version)
    } else {
        check.failed(version.git_version, format!("upgrade the cluster to {major}.{minor} or later"))
    })
}

fn render(findings: &[Finding]) -> String {
    let row = |it: &Finding| [it.verdict.to_string(), it.check.to_owned(), it.subject.clone(), it.found.clone()];
    let remedy = |it: &Finding| Some([it.check.to_owned(), it.subject.clone(), it.remedy.clone()?]);
    let [failed, warned, unknown] = [Verdict::Failed, Verdict::Warning, Verdict::Unknown]
        .map(|verdict| findings.iter().filter(|finding| finding.verdict == verdict).count());
    let (checks, warnings) = (counted(findings.len(), "check"), counted(warned, "warning"));
    sections([
        table("RESULT CHECK OF FOUND", findings.iter().map(row)),
        table("CHECK OF REMEDY", findings.iter().filter_map(remedy)),
        format!("{checks}: {failed} failed, {warnings}, {unknown} could not be made\n"),
    ])
}
