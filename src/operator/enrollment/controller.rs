//! Reconciles one Enrollment: its status, and the end of a request that nobody approves.

use std::sync::Arc;
use std::time::Duration;

use k8s_openapi::jiff::Timestamp;
use kube::api::{DeleteParams, Preconditions};
use kube::{Api, Resource};

use crate::api::v1alpha1::{Enrollment, EnrollmentStatus, Space};
use crate::api::{InfoReason, ObjectName, Problem};
use crate::duration;
use crate::operator::shared::Operator;
use crate::runtime::{Next, status};
use crate::trust::DeviceKey;

pub(super) async fn reconcile(operator: Arc<Operator>, name: ObjectName) -> Result<Next, Problem> {
    let now = Timestamp::now();
    let judged = operator.read(|index| {
        let enrollment = index.enrollment(&name).filter(|_| index.are_enrollments_listed())?;
        let space = index.space_of_enrollment(enrollment).ok();
        let is_served = space.map_or(operator.options.shard.is_none(), |space| index.serves_space(space));
        let left = time_left(enrollment, space.map(Arc::as_ref), now);
        is_served.then(|| (enrollment.clone(), index.judge_enrollment(enrollment), left))
    });
    let Some((enrollment, verdict, left)) = judged else { return Ok(Next::OnChange) };
    let api = Api::<Enrollment>::namespaced(operator.context.client.clone(), &name.namespace);
    if left == Some(Duration::ZERO) {
        return expire(&api, &name, &enrollment).await.map(|()| Next::OnChange);
    }

    let previous = enrollment.status.clone().unwrap_or_default();
    let ready = verdict.as_ref().map(|()| (InfoReason::Approved, "this device holds the key"));
    let next = EnrollmentStatus {
        observation: previous.observation.next(&enrollment.metadata, now).ready(ready),
        fingerprint: enrollment.spec.public_key.parse::<DeviceKey>().ok().map(|key| key.fingerprint()),
    };
    if next != previous && status::write(&api, &(), &enrollment.metadata, &next).await?.is_some() {
        operator.context.events.transition(|| enrollment.object_ref(&()), &previous.observation, &next.observation);
    }
    Ok(left.map_or(Next::OnChange, Next::After))
}

/// How much longer a pending Enrollment waits. `None` for any other.
fn time_left(enrollment: &Enrollment, space: Option<&Space>, now: Timestamp) -> Option<Duration> {
    let created = enrollment.metadata.creation_timestamp.as_ref().filter(|_| enrollment.is_pending())?;
    let policy = space.and_then(|space| space.spec.enrollment.clone()).unwrap_or_default();
    let waited = Duration::try_from(now.duration_since(created.0)).unwrap_or_default();
    Some(duration::parse(&policy.pending_lifetime).ok()?.saturating_sub(waited))
}

/// Pinned to the version that was judged, so that an approval at the last moment stands.
async fn expire(api: &Api<Enrollment>, name: &ObjectName, enrollment: &Enrollment) -> Result<(), Problem> {
    let (uid, resource_version) = (enrollment.metadata.uid.clone(), enrollment.metadata.resource_version.clone());
    let params = DeleteParams::default().preconditions(Preconditions { resource_version, uid });
    match status::bounded(api.delete(&name.name, &params)).await {
        Err(kube::Error::Api(status)) if matches!(status.code, 404 | 409) => Ok(()),
        deleted => deleted.map(drop).map_err(|error| status::api_problem(&error)),
    }
}
