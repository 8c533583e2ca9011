//! One observation of one DriftWatch.

use std::collections::BTreeSet;
use std::time::Duration;

use k8s_openapi::api::core::v1::ConfigMap;
use k8s_openapi::jiff::Timestamp;
use kube::{Api, Resource, ResourceExt};

use super::baseline_secret::BaselineSecret;
use super::identity::Grants;
use super::outcome::Outcome;
use crate::api::v1alpha1::{ConfigMapKeyRef, DriftWatch, NotObservedReason};
use crate::api::{EventReason, Problem, Reason, annotation};
use crate::drift::OWNERSHIP_TAG;
use crate::drift::assess::{Filter, Report, assess};
use crate::drift::aws::Aws;
use crate::drift::baseline::Baseline;
use crate::drift::entity::Survey;
use crate::drift::survey::{Source, SurveyError, survey};
use crate::drift::template::Template;
use crate::runtime::{Context, status};

const TIME_LIMIT: Duration = Duration::from_mins(15);

pub(super) async fn observe(context: &Context, aws: &Aws, grants: &Grants, watch: &DriftWatch) -> Outcome {
    let (client, spec, namespace) = (&context.client, &watch.spec, watch.namespace().unwrap_or_default());
    let invalid = |why: String| Problem::new(Reason::InvalidSpec, why);
    let tag = spec.ownership_tag.as_deref().unwrap_or(OWNERSHIP_TAG);
    let filter = Filter::new(&spec.ignore, spec.owned.then_some(tag)).map_err(|error| invalid(error.to_string()))?;
    let access = grants.access(client, &namespace, &spec.aws).await?;
    let template = match &spec.template_from {
        Some(from) => Some(template(&Api::namespaced(client.clone(), &namespace), &from.config_map_key_ref).await?),
        None => None,
    };
    let source = spec.aws.stack.as_ref().map_or(Source::Listed(&spec.resources), |name| Source::Stack(name, template));
    let scope = source.scope(&spec.aws.region);
    let baseline_secret = BaselineSecret::open(client, watch, &scope).await?;

    let session = aws.session(access).await.ok_or_else(|| invalid("aws.region is empty".to_owned()))?;
    let too_slow = |_| Problem::new(Reason::ReadFailed, format!("reading took over {} s", TIME_LIMIT.as_secs()));
    let survey = tokio::time::timeout(TIME_LIMIT, survey(&session, source, tag)).await.map_err(too_slow)?;
    let survey = survey.map_err(|error| problem_of(&error))?;

    let is_first = baseline_secret.stored().is_none();
    let mut baseline = baseline_secret.stored().cloned().unwrap_or_else(|| Baseline::new(&scope));
    baseline.scope.clone_from(&scope);
    let request = watch.annotations().get(annotation::ACCEPT);
    let (report, accepted) =
        tokio::task::block_in_place(|| assess_and_accept(&survey, &filter, &mut baseline, request));
    if survey.may_be_pinned(is_first) {
        baseline_secret.save(&baseline).await?;
        let announce = |reason, message: String| context.events.publish(watch.object_ref(&()), reason, &message);
        if is_first {
            announce(EventReason::BaselineTaken, format!("pinned the undeclared values of {scope}"));
        }
        if accepted > 0 {
            announce(EventReason::Accepted, format!("findings accepted: {accepted}"));
        }
    } else if is_first {
        return Err(Problem::new(Reason::StackNotDeployed, "the baseline is taken once the deployment has ended"));
    }
    Ok(report)
}

/// Assesses, and carries out a request to accept findings if it is a new one. Also returns how many that accepted.
fn assess_and_accept(
    survey: &Survey,
    filter: &Filter,
    baseline: &mut Baseline,
    request: Option<&String>,
) -> (Report, usize) {
    let now = Timestamp::now();
    let report = assess(survey, filter, baseline, &BTreeSet::new(), now);
    let Some(request) = request else { return (report, 0) };
    let digest = Some(baseline.key.digest(request));
    if std::mem::replace(&mut baseline.last_acceptance, digest) == digest {
        return (report, 0);
    }
    let named: BTreeSet<_> = request.split([' ', ',']).collect();
    let mut ids = report.finding_ids();
    ids.retain(|id| named.contains(id.as_str()) || named.contains(report.id.as_str()));
    (assess(survey, filter, baseline, &ids, now), ids.len())
}

async fn template(config_maps: &Api<ConfigMap>, from: &ConfigMapKeyRef) -> Result<Template, Problem> {
    let ConfigMapKeyRef { name, key } = from;
    let text = status::read(config_maps, name).await?.and_then(|map| map.data?.remove(key));
    let missing = || Problem::new(Reason::TemplateNotFound, format!("there is no ConfigMap {name} with the key {key}"));
    Template::parse(&text.ok_or_else(missing)?).map_err(|error| problem_of(&error.into()))
}

fn problem_of(error: &SurveyError) -> Problem {
    let reason = match error {
        SurveyError::Aws(unobserved) if unobserved.reason == NotObservedReason::NoCredentials => Reason::AccessDenied,
        SurveyError::Aws(unobserved) if unobserved.reason == NotObservedReason::Throttled => Reason::Throttled,
        SurveyError::Aws(_) => Reason::ReadFailed,
        SurveyError::NotDeployed(_) => Reason::StackNotDeployed,
        SurveyError::Template(_) => Reason::InvalidTemplate,
        SurveyError::TooManyResources => Reason::TooManyResources,
    };
    Problem::new(reason, error.to_string())
}
