//! `splitkey drift check`.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::Context;
use futures::{StreamExt, stream};
use k8s_openapi::jiff::Timestamp;

use super::note::NoteArgs;
use super::render::Output;
use super::shown::{Shown, State};
use crate::api::v1alpha1::{DriftResult, IgnoreRule, StackMatch};
use crate::cli::aws_pace::Pace;
use crate::cli::exit::COULD_NOT_TELL;
use crate::drift::OWNERSHIP_TAG;
use crate::drift::assess::{Assessed, Chosen, Filter, Report, Requests, Verdict, assess_with, has_additions};
use crate::drift::aws::{Access, Aws, Session};
use crate::drift::baseline::{Baseline, Note};
use crate::drift::document::MAX_BYTES;
use crate::drift::survey::{Neighbours, Source, select, survey};
use crate::drift::template::Template;

const STACKS_AT_ONCE: usize = 8;

#[derive(clap::Args)]
#[expect(clippy::struct_excessive_bools, reason = "each is a flag")]
pub(in crate::cli) struct Args {
    /// The name or ARN of the stack
    #[arg(long, env = "SPLITKEY_DRIFT_STACK", required_unless_present = "all")]
    stack: Option<String>,
    /// Every root stack of the region. --baseline is then a folder
    #[arg(long, env = "SPLITKEY_DRIFT_ALL", conflicts_with_all = ["stack", "template"])]
    all: bool,
    /// With --all, only the stacks of such a name, in which * is any text. Repeatable
    #[arg(long = "match", env = "SPLITKEY_DRIFT_MATCH", value_name = "NAME", conflicts_with = "stack")]
    names: Vec<String>,
    /// With --all, only the stacks that have this tag. Repeatable
    #[arg(long, env = "SPLITKEY_DRIFT_TAG", value_name = "KEY=VALUE", value_parser = tag, conflicts_with = "stack")]
    tag: Vec<(String, String)>,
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
    #[command(flatten)]
    note: NoteArgs,
    /// Undo the acceptance of this finding, by the id that --verbose shows. Repeatable
    #[arg(long, env = "SPLITKEY_DRIFT_UNACCEPT", value_name = "ID", requires = "baseline", conflicts_with_all = ["accept", "all"])]
    unaccept: Vec<String>,
    /// Exit with 2, and not 0, if any resource or declared value is not compared
    #[arg(long, env = "SPLITKEY_DRIFT_STRICT")]
    strict: bool,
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

/// What the checks of all stacks share.
struct Check<'a> {
    args: &'a Args,
    session: Session,
    filter: Filter,
    /// `None` unless findings are to be accepted.
    note: Option<Note>,
    neighbours: Neighbours,
}

pub(super) async fn run(args: Args) -> anyhow::Result<ExitCode> {
    let ignore: Vec<_> = args.ignore.iter().map(|text| ignore_rule(text)).collect();
    let filter = Filter::new(&ignore, args.owned.then_some(&args.ownership_tag))?;
    let template = args.template.as_deref().map(read_template).transpose()?;
    let access = Access { region: args.region.clone(), role_arn: args.role_arn.clone(), ..Access::default() };
    let session = Aws::new(args.pace.limits(args.all), None).session(access).await;
    let session = session.context("no region: pass --region, or set AWS_REGION")?;
    let note = if args.accept { Some(args.note.by(session.caller().await.ok().map(|(_, arn)| arn))?) } else { None };
    let check = Check { args: &args, session, filter, note, neighbours: Neighbours::default() };

    let (state, printed) = if let Some(stack) = &args.stack {
        let shown = check.one(stack, template, args.baseline.clone(), &BTreeSet::new()).await?;
        (Some(shown.state), args.output.print(&shown, args.template.as_deref().and_then(Path::to_str)))
    } else {
        let all = check.all().await?;
        (all.iter().map(|shown| shown.state).max(), args.output.print_all(&all))
    };
    match (printed, state) {
        (Err(error), _) if error.kind() != io::ErrorKind::BrokenPipe => Err(error.into()),
        (_, Some(State::Clean)) => Ok(ExitCode::SUCCESS),
        (_, Some(State::Drifted)) => Ok(ExitCode::FAILURE),
        (_, Some(State::Unknown) | None) => Ok(COULD_NOT_TELL.into()),
    }
}

impl Check<'_> {
    /// A stack that cannot be checked spoils no other.
    async fn all(&self) -> anyhow::Result<Vec<Shown>> {
        let wanted = StackMatch { names: self.args.names.clone(), tags: self.args.tag.iter().cloned().collect() };
        let stacks: BTreeSet<_> = select(&self.session, &wanted).await?.into_iter().map(|stack| stack.name).collect();
        anyhow::ensure!(!stacks.is_empty(), "no stack in {} matches", self.session.region);
        if let Some(folder) = &self.args.baseline {
            fs::create_dir_all(folder).with_context(|| format!("cannot make the folder {}", folder.display()))?;
        }
        let check = async |stack: &String| {
            let file = self
                .args
                .baseline
                .as_ref()
                .map(|folder| folder.join(format!("{}.json", stack.replace(['/', '\\'], "_"))));
            let checked = self.one(stack, None, file, &stacks).await;
            checked.unwrap_or_else(|error| {
                Shown::new(stack, State::Unknown, Some(format!("{error:#}")), DriftResult::default())
            })
        };
        Ok(stream::iter(&stacks).map(check).buffered(STACKS_AT_ONCE).collect().await)
    }

    async fn one(
        &self,
        stack: &str,
        template: Option<Template>,
        file: Option<PathBuf>,
        others: &BTreeSet<String>,
    ) -> anyhow::Result<Shown> {
        let (Self { args, session, filter, .. }, source) = (self, Source::Stack(stack, template));
        let scope = source.scope(&session.region);
        let stored = file.as_deref().map(|file| {
            read_baseline(file, &scope).with_context(|| format!("the baseline {} cannot be used", file.display()))
        });
        let stored = stored.transpose()?.flatten();
        let mut baseline = stored.clone().unwrap_or_else(|| Baseline::new(&scope));
        let accepted = baseline.standing_acceptances();
        if let Some(unknown) = args.unaccept.iter().find(|id| accepted.iter().all(|it| it.id != **id)) {
            anyhow::bail!("no accepted finding has the id {unknown:?}: --verbose lists them");
        }

        let mut survey = survey(session, source, &args.ownership_tag).await?;
        let is_asked = args.accept || !args.unaccept.is_empty();
        anyhow::ensure!(
            !(is_asked && survey.is_deploying),
            "nothing can be accepted while the stack is being deployed"
        );
        if !others.is_empty() && has_additions(&survey, filter, &baseline) {
            self.neighbours.attribute(session, others, &mut survey).await;
        }
        let requests = Requests {
            accept: self.note.clone().map(|note| (Chosen::All, note)),
            unaccept: args.unaccept.iter().cloned().collect(),
        };
        let Assessed { report, accepted, .. } = assess_with(&survey, filter, &mut baseline, requests, Timestamp::now());
        if args.accept {
            eprintln!("findings accepted: {accepted}");
        }
        if let Some(file) =
            file.filter(|_| (is_asked || survey.may_be_pinned(stored.is_none())) && stored.as_ref() != Some(&baseline))
        {
            write_baseline(&file, &baseline)
                .with_context(|| format!("cannot write the baseline {}", file.display()))?;
        }
        let report = Report { is_strict: args.strict, ..report };
        let state = match report.verdict() {
            Verdict::Clean => State::Clean,
            Verdict::Drifted => State::Drifted,
            Verdict::Unknown => State::Unknown,
        };
        Ok(Shown::new(stack, state, None, report.complete()))
    }
}

fn tag(text: &str) -> anyhow::Result<(String, String)> {
    let (key, value) = text.split_once('=').context("write a tag as KEY=VALUE")?;
    Ok((key.to_owned(), value.to_owned()))
}

fn ignore_rule(text: &str) -> IgnoreRule {
    let split = text.split_once('=').filter(|(resource, _)| !resource.contains(['[', '.']));
    let (resource, path) = split.map_or((None, text), |(resource, path)| (Some(resource.to_owned()), path));
    IgnoreRule { resource, type_name: None, path: Some(path.to_owned()) }
}

pub(super) fn read_template(file: &Path) -> anyhow::Result<Template> {
    let read =
        || anyhow::Ok(Template::parse_unprocessed(&io::read_to_string(File::open(file)?.take(MAX_BYTES as u64 + 1))?)?);
    read().with_context(|| format!("the template {} cannot be used", file.display()))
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
