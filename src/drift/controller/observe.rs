//! One observation of one DriftWatch.

use std::collections::BTreeSet;
use std::time::Duration;

use k8s_openapi::api::core::v1::ConfigMap;
use k8s_openapi::jiff::Timestamp;
use kube::{Api, Resource, ResourceExt};
use tokio::task::block_in_place;

use super::baseline_secret::BaselineSecret;
use super::shared::Observer;
use crate::api::v1alpha1::{ConfigMapKeyRef, DriftWatch, NotObservedReason};
use crate::api::{EventReason, ObjectName, Problem, Reason, annotation, printable};
use crate::drift::OWNERSHIP_TAG;
use crate::drift::assess::{Assessed, Chosen, Filter, Report, Requests, assess_with, has_additions};
use crate::drift::baseline::{Baseline, Note};
use crate::drift::survey::{Source, SurveyError, survey};
use crate::drift::template::Template;
use crate::runtime::status;

const TIME_LIMIT: Duration = Duration::from_mins(15);

pub(super) async fn observe(observer: &Observer, watch: &DriftWatch) -> Result<Report, Problem> {
    let (client, spec, name) = (&observer.context.client, &watch.spec, ObjectName::of(&watch.metadata));
    let tag = spec.ownership_tag.as_deref().unwrap_or(OWNERSHIP_TAG);
    let filter = Filter::new(&spec.ignore, spec.owned.then_some(tag))
        .map_err(|error| Problem::new(Reason::InvalidSpec, error.to_string()))?;
    let session = observer.session(&name.namespace, &spec.aws).await?;
    let template = match &spec.template_from {
        Some(from) => {
            Some(template(&Api::namespaced(client.clone(), &name.namespace), &from.config_map_key_ref).await?)
        }
        None => None,
    };
    let source = spec.aws.stack.as_ref().map_or(Source::Listed(&spec.resources), |name| Source::Stack(name, template));
    let scope = source.scope(&spec.aws.region);
    let baseline_secret = BaselineSecret::open(client, watch, &scope).await?;
    let is_first = baseline_secret.stored().is_none();
    let mut baseline = baseline_secret.stored().cloned().unwrap_or_else(|| Baseline::new(&scope));
    baseline.scope.clone_from(&scope);

    let read = async {
        let mut survey = survey(&session, source, tag).await.map_err(|error| problem_of(&error))?;
        if block_in_place(|| has_additions(&survey, &filter, &baseline)) {
            observer.neighbours.attribute(&session, &observer.stacks_beside(&name, &spec.aws), &mut survey).await;
        }
        Ok(survey)
    };
    let too_slow = |_| Problem::new(Reason::ReadFailed, format!("reading took over {} s", TIME_LIMIT.as_secs()));
    let mut survey = tokio::time::timeout(TIME_LIMIT, read).await.map_err(too_slow)??;

    let requests = new_requests(watch, &mut baseline, &mut survey.warnings);
    let by =
        requests.accept.as_ref().and_then(|(_, note)| Some(format!(" by {}", note.by.as_ref()?))).unwrap_or_default();
    let Assessed { mut report, accepted, unaccepted } =
        block_in_place(|| assess_with(&survey, &filter, &mut baseline, requests, Timestamp::now()));
    if survey.may_be_pinned(is_first) {
        report.warnings.extend(baseline_secret.save(&baseline).await?);
        let events = [
            (is_first, EventReason::BaselineTaken, format!("pinned the undeclared values of {scope}")),
            (accepted > 0, EventReason::Accepted, format!("findings accepted{by}: {accepted}")),
            (unaccepted > 0, EventReason::Unaccepted, format!("acceptances undone or expired: {unaccepted}")),
        ];
        for (_, reason, message) in events.into_iter().filter(|(is_due, ..)| *is_due) {
            observer.context.events.publish(watch.object_ref(&()), reason, &message);
        }
    } else if is_first {
        return Err(Problem::new(Reason::StackNotDeployed, "the baseline is taken once the deployment has ended"));
    }
    Ok(Report { is_strict: spec.strict, ..report })
}

/// What the annotations ask that has not been done yet. The baseline notes it as done.
fn new_requests(watch: &DriftWatch, baseline: &mut Baseline, warnings: &mut Vec<String>) -> Requests {
    let take = |name: &str, last: &mut Option<_>| {
        let request = watch.annotations().get(name)?;
        let digest = Some(baseline.key.digest(request));
        (std::mem::replace(last, digest) != digest).then_some(request.as_str())
    };
    let ids = |text: &str| text.split([' ', ',']).map(str::to_owned).collect::<BTreeSet<_>>();
    let unaccept = take(annotation::UNACCEPT, &mut baseline.last_withdrawal).map(ids).unwrap_or_default();
    let request = watch.annotations().get(annotation::ACCEPT).map_or("", String::as_str);
    let (named, note) = request.find('{').map_or((request, "{}"), |start| request.split_at(start));
    let accept = match serde_json::from_str(note) {
        Ok(Note { by, reason, until }) => take(annotation::ACCEPT, &mut baseline.last_acceptance).map(|_| {
            let [by, reason] = [by, reason].map(|text| text.as_deref().map(printable));
            (Chosen::Ids(ids(named)), Note { by, reason, until })
        }),
        // Going on without it could make a passing acceptance last for ever.
        Err(error) => {
            warnings
                .push(printable(&format!("{} is ignored, as its note cannot be read: {error}", annotation::ACCEPT)));
            None
        }
    };
    Requests { accept, unaccept }
}

async fn template(config_maps: &Api<ConfigMap>, from: &ConfigMapKeyRef) -> Result<Template, Problem> {
    let ConfigMapKeyRef { name, key } = from;
    let text = status::read(config_maps, name).await?.and_then(|map| map.data?.remove(key));
    let missing = || Problem::new(Reason::TemplateNotFound, format!("there is no ConfigMap {name} with the key {key}"));
    Template::parse_unprocessed(&text.ok_or_else(missing)?).map_err(|error| problem_of(&error.into()))
}

pub(super) fn problem_of(error: &SurveyError) -> Problem {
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
