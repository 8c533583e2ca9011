//! `splitkey drift check`.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::Context;
use k8s_openapi::jiff::Timestamp;

use super::render::Output;
use crate::api::v1alpha1::IgnoreRule;
use crate::cli::aws_pace::Pace;
use crate::cli::exit::COULD_NOT_TELL;
use crate::drift::OWNERSHIP_TAG;
use crate::drift::assess::{Filter, Verdict, assess};
use crate::drift::aws::{Access, Aws};
use crate::drift::baseline::Baseline;
use crate::drift::document::MAX_BYTES;
use crate::drift::survey::{Source, survey};
use crate::drift::template::Template;

#[derive(clap::Args)]
pub(in crate::cli) struct Args {
    /// The name or ARN of the stack
    #[arg(long, env = "SPLITKEY_DRIFT_STACK")]
    stack: String,
    /// Its region [default: that of AWS_REGION or the profile]
    #[arg(long, env = "SPLITKEY_DRIFT_REGION")]
    region: Option<String>,
    /// A role to assume
    #[arg(long, env = "SPLITKEY_DRIFT_ROLE_ARN", value_name = "ARN")]
    role_arn: Option<String>,
    /// Compare with this template in place of the deployed one
    #[arg(long, env = "SPLITKEY_DRIFT_TEMPLATE", value_name = "FILE")]
    template: Option<PathBuf>,
    /// Keep a baseline in this file, which is made if need be, so that changes to undeclared values count as drift
    #[arg(long, env = "SPLITKEY_DRIFT_BASELINE", value_name = "FILE")]
    baseline: Option<PathBuf>,
    /// Accept every finding into the baseline
    #[arg(long, env = "SPLITKEY_DRIFT_ACCEPT", requires = "baseline")]
    accept: bool,
    /// Mute a path, such as 'Tags[last-backup]', 'Web*=Tags' or 'Scratch=**'. Repeatable
    #[arg(long, env = "SPLITKEY_DRIFT_IGNORE", value_name = "[RESOURCE=]PATH")]
    ignore: Vec<String>,
    /// Compare only the resources that bear the ownership tag
    #[arg(long, env = "SPLITKEY_DRIFT_OWNED")]
    owned: bool,
    /// The key of that tag, in which * is any text
    #[arg(long, env = "SPLITKEY_DRIFT_OWNERSHIP_TAG", default_value = OWNERSHIP_TAG, value_name = "KEY")]
    ownership_tag: String,
    #[command(flatten)]
    pace: Pace,
    #[command(flatten)]
    output: Output,
}

pub(super) async fn run(args: Args) -> anyhow::Result<ExitCode> {
    let ignore: Vec<_> = args.ignore.iter().map(|text| ignore_rule(text)).collect();
    let filter = Filter::new(&ignore, args.owned.then_some(&args.ownership_tag))?;
    let template = args
        .template
        .as_deref()
        .map(|file| read_template(file).with_context(|| format!("the template {} cannot be used", file.display())));
    let source = Source::Stack(&args.stack, template.transpose()?);
    let access = Access { region: args.region, role_arn: args.role_arn, ..Access::default() };
    let session = Aws::new(args.pace.concurrency(), None).session(access).await;
    let session = session.context("no region: pass --region, or set AWS_REGION")?;
    let scope = source.scope(&session.region);
    let stored = args.baseline.as_deref().map(|file| {
        read_baseline(file, &scope).with_context(|| format!("the baseline {} cannot be used", file.display()))
    });
    let stored = stored.transpose()?.flatten();
    let mut baseline = stored.clone().unwrap_or_else(|| Baseline::new(&scope));

    let survey = survey(&session, source, &args.ownership_tag).await?;
    anyhow::ensure!(!(args.accept && survey.is_deploying), "nothing can be accepted while the stack is being deployed");
    let mut report = assess(&survey, &filter, &mut baseline, &BTreeSet::new(), Timestamp::now());
    if args.accept {
        eprintln!("findings accepted: {}", report.findings.len());
        report = assess(&survey, &filter, &mut baseline, &report.finding_ids(), Timestamp::now());
    }
    if let Some(file) = args
        .baseline
        .filter(|_| (args.accept || survey.may_be_pinned(stored.is_none())) && stored.as_ref() != Some(&baseline))
    {
        write_baseline(&file, &baseline).with_context(|| format!("cannot write the baseline {}", file.display()))?;
    }

    let (verdict, code) = match report.verdict() {
        Verdict::Clean => ("No drift", ExitCode::SUCCESS),
        Verdict::Drifted => ("Drifted", ExitCode::FAILURE),
        Verdict::Unknown => ("Could not tell", COULD_NOT_TELL.into()),
    };
    match args.output.print(&report.complete(), verdict) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(code),
    }
}

fn ignore_rule(text: &str) -> IgnoreRule {
    let split = text.split_once('=').filter(|(resource, _)| !resource.contains(['[', '.']));
    let (resource, path) = split.map_or((None, text), |(resource, path)| (Some(resource.to_owned()), path));
    IgnoreRule { resource, type_name: None, path: Some(path.to_owned()) }
}

fn read_template(file: &Path) -> anyhow::Result<Template> {
    let text = io::read_to_string(File::open(file)?.take(MAX_BYTES as u64 + 1))?;
    Ok(Template::parse(&text)?)
}

fn read_baseline(file: &Path, scope: &str) -> anyhow::Result<Option<Baseline>> {
    match fs::read(file) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        // As `mktemp` leaves it.
        Ok(bytes) if bytes.is_empty() => Ok(None),
        bytes => Ok(Some(Baseline::decode(&bytes?, scope)?)),
    }
}

/// All or nothing, and readable by its owner alone, since it holds the key of its hashes.
fn write_baseline(file: &Path, baseline: &Baseline) -> anyhow::Result<()> {
    let mut draft = tempfile::NamedTempFile::new_in(std::path::absolute(file)?.parent().unwrap_or(file))?;
    draft.write_all(&baseline.encode())?;
    draft.as_file().sync_all()?;
    draft.persist(file)?;
    Ok(())
}
