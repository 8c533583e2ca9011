//! Answers the enrolment requests of one Space's devices.
//!
//! Anyone with the bootstrap login can send any number of requests. So they come on a connection of their own, and
//! reading them never waits for the API server: new Enrollments are made from a short queue, one at a time.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use k8s_openapi::jiff::Timestamp;
use kube::{Api, Resource};
use tokio::sync::mpsc;
use tokio::time::{Instant, sleep};
use tracing::{info, warn};

use crate::api::v1alpha1::{Enrollment, EnrollmentPolicy, EnrollmentSpec, LocalRef, ProviderMode, REQUESTED_LABEL};
use crate::api::{EventReason, ObjectName, Problem, Reason};
use crate::contract::{Kind, subjects};
use crate::duration;
use crate::index::Claimant;
use crate::operator::shared::Operator;
use crate::runtime::{Backoff, Identity, Login, contain_panic, nats_problem, status};
use crate::store::{self, Bucket, Subscription};
use crate::trust::enrollment::{Message, Reply, Request};
use crate::trust::{DeviceKey, Issuer, Signer};

/// The new devices whose Enrollments are still to be made. One that finds the queue full asks again.
const BACKLOG: usize = 64;
/// The least time between two Events of one reason.
const EVENT_INTERVAL: Duration = Duration::from_mins(10);
/// An Enrollment that the watch has not shown by then was deleted before it was looked for.
const WATCH_LAG: Duration = Duration::from_secs(10);
/// Leaves room in an Enrollment's name for a dash and the fingerprint.
const MAX_NAME_PREFIX: usize = 220;

pub(in crate::operator) struct Server {
    pub(in crate::operator) operator: Arc<Operator>,
    pub(in crate::operator) space: ObjectName,
    pub(in crate::operator) login: Login,
    pub(in crate::operator) signer: Arc<Signer>,
    pub(in crate::operator) issuer: Option<Issuer>,
}

impl Server {
    pub(in crate::operator) async fn run(self) -> Infallible {
        let (mut backoff, mut denied_at) = (Backoff::default(), None);
        loop {
            let Err(problem) = contain_panic(Box::pin(self.serve())).await.unwrap_or_else(Err);
            if problem.reason == Reason::PermissionDenied {
                let message = format!("no device can enrol or renew: {problem}, with --serve-enrollment");
                self.announce(&mut denied_at, EventReason::EnrollmentDenied, &message);
            } else {
                warn!(space = %self.space, "cannot listen for enrolment requests: {problem}");
            }
            sleep(backoff.delay_after(&problem)).await;
        }
    }

    async fn serve(&self) -> Result<Infallible, Problem> {
        let name =
            self.operator.read(|index| Some(index.session(&self.space)?.space().bucket_name(ProviderMode::Live)));
        let name = name.ok_or_else(|| Problem::new(Reason::SpaceNotFound, "the Space is no longer served"))??;
        let bucket = Bucket::new(self.login.connect(Identity::Enrollment).await?, name);
        let subject = subjects::enrollment_request(bucket.name(), "*");
        let mut requests = Subscription::open(&bucket, subject).await.map_err(|error| nats_problem(&error))?;
        let (queue, newcomers) = mpsc::channel(BACKLOG);
        let mut answer_all = async || -> Result<Infallible, store::Error> {
            let mut full_at = None;
            loop {
                let message = requests.next().await?;
                let (outcome, reply) = self.answer(&bucket, &message, &queue, &mut full_at);
                self.operator.metrics.enrollment_requests.with_label_values(&[outcome]).inc();
                if let Some(reply) = reply {
                    requests.send(reply).await?;
                }
            }
        };
        tokio::select! {
            ended = answer_all() => ended.map_err(|error| nats_problem(&error)),
            never = self.make_enrollments(newcomers) => Ok(never),
        }
    }

    /// `None` while this operator should not speak for the Space.
    fn policy(&self) -> Option<EnrollmentPolicy> {
        let policy = self
            .operator
            .read(|index| index.space(&self.space).filter(|_| index.are_enrollments_listed())?.spec.enrollment.clone());
        policy.filter(|_| self.operator.context.leadership.is_held())
    }

    fn has_room(&self, policy: &EnrollmentPolicy, not_yet_watched: usize) -> bool {
        let pending = self.operator.read(|index| index.pending_enrollments(&self.space));
        pending + not_yet_watched < usize::try_from(policy.max_pending).unwrap_or_default()
    }

    /// The request's outcome as a metric's label, and the reply if there is one.
    fn answer(
        &self,
        bucket: &Bucket,
        message: &Message,
        queue: &mpsc::Sender<Request>,
        full_at: &mut Option<Instant>,
    ) -> (&'static str, Option<Message>) {
        let Some(request) = Request::parse(bucket.name(), message) else { return ("invalid", None) };
        let Some(policy) = self.policy() else { return ("dropped", None) };
        let claimant = self.operator.read(|index| index.claimant(&self.space, &request.key, &request.device));
        // A device that changes its key keeps its fingerprint, and so the name that its Enrollment would get.
        let name = enrollment_name(&self.space, &request.device);
        let claimant = match claimant {
            Claimant::New if self.operator.read(|index| index.enrollment(&name).is_some()) => {
                Claimant::Refused(format!("the Enrollment {name} has this device for another key: edit or delete it"))
            }
            other => other,
        };
        // Before the signature, which is most of what a request costs.
        if claimant == Claimant::New && !self.has_room(&policy, 0) {
            let message = "new devices' requests are dropped: approve or delete pending Enrollments, or raise \
                           enrollment.maxPending. If they are strangers', replace the bootstrap login";
            self.announce(full_at, EventReason::TooManyPending, message);
            return ("dropped", None);
        }
        if claimant == Claimant::New && queue.capacity() == 0 {
            return ("dropped", None);
        }
        if !request.is_signed(message) {
            return ("invalid", None);
        }
        let (outcome, reply) = match claimant {
            Claimant::New if queue.try_send(request.clone()).is_err() => return ("dropped", None),
            Claimant::New | Claimant::Pending => ("pending", Reply::Pending),
            Claimant::Refused(reason) => ("refused", Reply::Refused { reason }),
            Claimant::Approved(kind) => match self.approval(bucket, &request, kind, &policy) {
                Ok(reply) => ("approved", reply),
                Err(error) => ("refused", Reply::Refused { reason: error.to_string() }),
            },
        };
        (outcome, Some(request.answer(&self.signer, bucket.name(), reply)))
    }

    fn approval(
        &self,
        bucket: &Bucket,
        request: &Request,
        kind: Kind,
        policy: &EnrollmentPolicy,
    ) -> anyhow::Result<Reply> {
        let Some(issuer) = &self.issuer else { return Ok(Reply::Approved { login: None }) };
        // A device behind a leaf node names the bucket's domain, even where the operator need not.
        let named = self.operator.read(|index| index.space(&self.space)?.spec.nats.js_domain.clone());
        let domain = named.or_else(|| bucket.connection().client().try_server_info()?.domain);
        let permissions = request.device.permissions(bucket.name(), (kind, request.key.clone()), domain.as_deref())?;
        let now = u64::try_from(Timestamp::now().as_second())?;
        let times = (now, duration::parse(&policy.credential_lifetime)?.as_secs());
        Ok(Reply::Approved { login: Some(issuer.issue(&request.device, request.key.base(), &permissions, times)?) })
    }

    async fn make_enrollments(&self, mut newcomers: mpsc::Receiver<Request>) -> Infallible {
        let api = Api::<Enrollment>::namespaced(self.operator.context.client.clone(), &self.space.namespace);
        // Those that the watch has yet to report count towards the limit too.
        let mut made = Vec::<(ObjectName, Instant)>::new();
        while let Some(Request { key, device, .. }) = newcomers.recv().await {
            let name = enrollment_name(&self.space, &device);
            let is_watched = |name: &ObjectName| self.operator.read(|index| index.enrollment(name).is_some());
            made.retain(|(name, at)| !is_watched(name) && at.elapsed() < WATCH_LAG);
            if is_watched(&name) || !self.policy().is_some_and(|policy| self.has_room(&policy, made.len())) {
                continue;
            }
            let spec = EnrollmentSpec {
                space_ref: LocalRef { name: self.space.name.clone() },
                key: key.to_string(),
                public_key: device.to_string(),
                approved: false,
            };
            let mut enrollment = Enrollment::new(&name.name, spec);
            enrollment.metadata.labels = Some([(REQUESTED_LABEL.to_owned(), "true".to_owned())].into());
            match status::save(&api, &enrollment).await {
                Ok(_) => {
                    info!(enrollment = %name, %key, "a device asks to be enrolled");
                    made.push((name, Instant::now()));
                }
                Err(kube::Error::Api(status)) if status.code == 409 => {}
                Err(error) => {
                    warn!(enrollment = %name, "cannot make an Enrollment: {}", status::api_problem(&error));
                    sleep(Duration::from_secs(1)).await;
                }
            }
        }
        std::future::pending().await
    }

    fn announce(&self, last: &mut Option<Instant>, reason: EventReason, message: &str) {
        if last.is_none_or(|at| at.elapsed() > EVENT_INTERVAL)
            && let Some(reference) = self.operator.read(|index| Some(index.space(&self.space)?.object_ref(&())))
        {
            *last = Some(Instant::now());
            self.operator.context.events.publish(reference, reason, message);
        }
    }
}

fn enrollment_name(space: &ObjectName, device: &DeviceKey) -> ObjectName {
    let prefix = space.name[..space.name.floor_char_boundary(MAX_NAME_PREFIX)].trim_end_matches('.');
    ObjectName::new(&space.namespace, &format!("{prefix}-{}", device.fingerprint()))
}
