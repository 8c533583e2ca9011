//! Checks each Space: what its operator says of it, and then its NATS, with the Space's own login.

use std::collections::BTreeMap;

use futures::future::join_all;
use futures::{FutureExt, StreamExt, stream};
use k8s_openapi::jiff::Timestamp;
use kube::api::ListParams;

use super::args::Args;
use super::clock::{ClusterClock, Lead};
use super::finding::{Check, Finding};
use super::limits::Stream;
use super::workloads::Workload;
use crate::api::v1alpha1::{ProviderMode, Space, WatchMode};
use crate::api::{ObjectName, Problem, READY, Reason};
use crate::cli::cluster::{Cluster, Unread, resource_of};
use crate::cli::nats::space_name;
use crate::cli::output::counted;
use crate::cli::records::{self, ListedRecord};
use crate::contract::{presence, subjects};
use crate::runtime::{Identity, Login};
use crate::store::{Bucket, ErrorKind};

const AT_ONCE: usize = 8;

/// What a Space's Records ask of its login and its bucket.
#[derive(Default)]
struct Usage {
    records: usize,
    /// By a kind's token: the key of one spec, and of its status if it has one.
    keys: BTreeMap<String, (String, Option<String>)>,
}

struct Examined<'a> {
    cluster: &'a Cluster,
    space: Space,
    subject: String,
    /// An error if the Records cannot be listed.
    usage: Result<Usage, String>,
    via: Option<&'a str>,
    clock: ClusterClock,
}

pub(super) async fn check(cluster: &Cluster, args: &Args, workloads: &[Workload], clock: ClusterClock) -> Vec<Finding> {
    let only = args.space.as_ref().map(|name| space_name(name, &cluster.namespace));
    let (namespace, check) = (args.cluster.namespace.as_deref(), Check::new("status", "Spaces"));
    let names = match only {
        Some(name) => vec![name],
        None => match cluster.list(&resource_of::<Space>(), namespace, &ListParams::default()).await {
            Ok(all) if all.is_empty() => return vec![check.warning("there is none", "apply one for your NATS")],
            Ok(all) => all.iter().map(|space| ObjectName::of(&space.metadata)).collect(),
            Err(why @ Unread::NotServed(_)) => return vec![check.failed(why, "install the chart")],
            Err(why) => return vec![check.unread(why)],
        },
    };
    let (mut findings, mut spaces, all) = (Vec::new(), Vec::new(), ListParams::default());
    // A guest's Records are in another namespace. Whoever may not list those is shown the Space's own.
    let records = match records::list(cluster, None, &all).await {
        Err(_) if let [only] = &names[..] => records::list(cluster, Some(&only.namespace), &all).await,
        Err(_) if namespace.is_some() => records::list(cluster, namespace, &all).await,
        listed => listed,
    };
    for name in names {
        let usage = records.as_ref().map(|records| usage_of(&name, records)).map_err(ToString::to_string);
        let (subject, via) = (format!("Space {name}"), args.via.as_deref());
        match cluster.get::<Space>(&name).await {
            Ok(Some(mut space)) => {
                space.spec.nats.servers = via.map_or(space.spec.nats.servers, |via| vec![via.to_owned()]);
                spaces.push(Examined { cluster, space, subject, usage, via, clock });
            }
            Ok(None) => findings.push(Check::new("status", subject).failed("missing", "check --space and -n")),
            Err(why) => findings.push(Check::new("status", subject).unread(why)),
        }
    }
    let one = async |space: &Examined<'_>| {
        [space.status(workloads)].into_iter().chain(Box::pin(space.nats()).await).collect::<Vec<_>>()
    };
    findings.extend(stream::iter(&spaces).map(one).buffered(AT_ONCE).concat().await);
    findings
}

fn usage_of(space: &ObjectName, records: &[ListedRecord]) -> Usage {
    let mut usage = Usage::default();
    for ListedRecord { object, status, .. } in records.iter().filter(|record| record.object.space() == space) {
        let writes = !object.spec.observe_only && object.spec.provider_mode == ProviderMode::Live;
        let Some(key) = status.current.key.as_ref().filter(|_| writes) else { continue };
        let split = || (format!("{key}.spec"), Some(format!("{key}.status")));
        let keys = || if status.current.atomic { (key.clone(), None) } else { split() };
        usage.keys.entry(key.split('.').next().unwrap_or_default().to_owned()).or_insert_with(keys);
        usage.records += 1;
    }
    usage
}

impl Examined<'_> {
    fn check(&self, name: &'static str) -> Check {
        Check::new(name, &self.subject)
    }

    fn is_ready(&self) -> bool {
        self.space.status.as_ref().is_some_and(|status| status.observation.is_ready_at(self.space.metadata.generation))
    }

    fn is_reached_by_operator(&self) -> bool {
        let ready = self.space.status.as_ref().and_then(|status| status.observation.condition(READY));
        ready.is_some_and(|ready| ready.reason != Reason::NatsUnavailable.as_str())
    }

    fn status(&self, workloads: &[Workload]) -> Finding {
        let (check, name, shard) = (self.check("status"), ObjectName::of(&self.space.metadata), self.space.shard());
        if !workloads.is_empty() && !workloads.iter().any(|workload| workload.serves(&name.namespace, shard)) {
            let found = format!("no operator serves its namespace and its shard, {}", shard.unwrap_or("the default"));
            return check.failed(found, "correct its shard label, or the chart's operator.shards or namespaces");
        }
        let observation = self.space.status.as_ref().map(|status| &status.observation);
        let current = observation.filter(|it| it.observed_generation == self.space.metadata.generation);
        match current.and_then(|observation| observation.condition(READY)) {
            _ if self.is_ready() => check.ok("Ready"),
            Some(ready) => check.failed(&ready.reason, &ready.message),
            None => check.failed("no operator has reported on it", "see that the operator runs, and read its log"),
        }
    }

    async fn nats(&self) -> Vec<Finding> {
        let (bucket, status_bucket) = match self.log_in().await {
            Ok(buckets) => buckets,
            Err(problem) => return vec![self.login_failure(&problem)],
        };
        let server = bucket.connection().client().server_info();
        let mut findings = vec![
            self.check("login").ok("accepted"),
            self.check("version").ok(format_args!("nats-server {}", server.version)),
            self.grants(&bucket, status_bucket.as_ref()).await,
        ];
        let (asked, check) = (Timestamp::now(), self.check("limits"));
        match bucket.stream_details().await.map(serde_json::from_value::<Stream>) {
            Ok(Ok(stream)) => {
                findings.extend(stream.judge(
                    &check,
                    self.usage.as_ref().map_or(0, |usage| usage.records),
                    server.max_payload,
                ));
                findings.push(self.clock.judge(&self.subject, Lead::of(stream.ts, asked..=Timestamp::now())));
            }
            Ok(Err(error)) => findings.push(check.unknown(error, "report this, with the server's version")),
            Err(error) => findings.push(check.unknown(error, "mend what the other checks of this Space found")),
        }
        findings
    }

    /// The bucket under the main login, and under that for statuses if there is one.
    async fn log_in(&self) -> Result<(Bucket, Option<Bucket>), Problem> {
        let (login, name) =
            (Login::read(&self.cluster.client, &self.space).await?, self.space.bucket_name(ProviderMode::Live)?);
        let open = async |identity| Ok::<_, Problem>(Bucket::new(login.connect(identity).await?, name.clone()));
        let main = open(Identity::Main).await?;
        Ok((main, if login.has_status_identity() { Some(open(Identity::Status).await?) } else { None }))
    }

    fn login_failure(&self, problem: &Problem) -> Finding {
        let check = self.check(if problem.reason == Reason::ServerTooOld { "version" } else { "login" });
        match problem.reason {
            Reason::KubernetesError => check.unread(problem),
            Reason::NatsUnavailable if self.via.is_some() => {
                check.failed(problem, "correct --via, or forward the port")
            }
            Reason::NatsUnavailable if self.is_reached_by_operator() => {
                check.unknown(problem, "the operator reaches it: forward a port, and use --space with --via")
            }
            Reason::NatsUnavailable => check.failed(problem, "correct spec.nats, or start the server with JetStream"),
            reason => check.failed(reason, problem),
        }
    }

    async fn grants(&self, bucket: &Bucket, status_bucket: Option<&Bucket>) -> Finding {
        let (spec, name, stream) = (&self.space.spec, bucket.name(), bucket.name().stream());
        let is_managed =
            self.space.status.as_ref().and_then(|it| it.bucket.as_ref()).map_or(spec.bucket.create, |it| it.managed);
        let mut calls = vec![format!("STREAM.INFO.{stream}"), format!("STREAM.MSG.GET.{stream}")];
        calls.extend(["CREATE", "UPDATE"].iter().filter(|_| is_managed).map(|verb| format!("STREAM.{verb}.{stream}")));
        let consumer = format!("CONSUMER.CREATE.{stream}.splitkey-doctor.{}", name.subject(">"));
        calls.extend((spec.watch == WatchMode::Consumer).then_some(consumer));

        let (check, remedy) = (self.check("grants"), "`splitkey grants spec-writer` prints what the login needs");
        let (enrolments, pings) = (subjects::enrollment_request(name, "*"), presence::filter(name));
        let mut probes: Vec<_> = calls.iter().map(|call| bucket.probe_api(call).boxed()).collect();
        // A write to a missing bucket gets no answer.
        let has_bucket = matches!(bucket.info().await, Ok(Some(_)));
        let keys = self.usage.iter().flat_map(|usage| usage.keys.values()).filter(|_| has_bucket);
        for (spec_key, status_key) in keys.clone() {
            probes.push(bucket.probe_write(spec_key).boxed());
            probes.extend(status_bucket.zip(status_key.as_ref()).map(|(bucket, key)| bucket.probe_write(key).boxed()));
        }
        probes.extend(spec.enrollment.as_ref().map(|_| bucket.probe_subscription(&enrolments).boxed()));
        let (answers, pings) = tokio::join!(join_all(probes), bucket.probe_subscription(&pings));

        let errors = answers.into_iter().filter_map(Result::err);
        let (denials, silences): (Vec<_>, Vec<_>) =
            errors.partition(|error| error.kind() == ErrorKind::PermissionDenied);
        match (silences.first(), pings, &self.usage) {
            _ if !denials.is_empty() => {
                check.failed(denials.iter().map(ToString::to_string).collect::<Vec<_>>().join("; "), remedy)
            }
            (Some(silence), ..) => check.failed(silence, "check nats.jsDomain, JetStream, and a leaf node's link"),
            (_, Err(denial), _) => check.warning(format_args!("no presence, as {denial}"), remedy),
            (.., Err(why)) => check.unread(format_args!("no write was tried, as {why}")),
            _ => check.ok(format_args!("may follow the bucket, and write {} in use", counted(keys.count(), "kind"))),
        }
    }
}
