//! Reconciles one Fleet: keeps its revisions, asks the gate, records the answer, and only then hands out turns.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use foldhash::HashMap;
use k8s_openapi::jiff::Timestamp;
use parking_lot::Mutex;

use super::clock::Clock;
use super::pace::Pace;
use super::revisions::Revisions;
use super::stored::StoredFleet;
use crate::api::v1alpha1::{FleetPhase, FleetSpec, FleetStatus, SecretBinding};
use crate::api::{Decoded, EventReason, ObjectName, Problem, READY, Reason, stored_time};
use crate::fleet::{self, Content, Decision, Permit, Policy, Progress, Report, Requests, RevisionId, Stage, Timers};
use crate::index::{FleetHistory, FleetRefs};
use crate::lifecycle::RecordId;
use crate::operator::shared::Operator;
use crate::record::{self, FoundSecrets, MemberCache, MemberFacts, RecordObject, ValueSources};
use crate::runtime::Next;

/// How often running timers are looked at, and the least time between two status writes that record no progress.
const TICK: Duration = Duration::from_secs(1);

/// The Fleet's generation, and the version of its ConfigMaps.
type ContentVersion = (Option<i64>, Option<u64>);
type Permits = Vec<(RecordId, Permit)>;

pub(super) struct Controller {
    operator: Arc<Operator>,
    /// A reconcile takes its Fleet's entry out, and puts it back at its end.
    memory: Mutex<HashMap<ObjectName, Memory>>,
}

/// What is kept from one reconcile of a Fleet to the next. All of it can be lost.
struct Memory {
    fleet: StoredFleet,
    /// `None` until the revisions are listed.
    history: Option<FleetHistory>,
    /// What the spec comes to.
    content: Option<(ContentVersion, Arc<Content>)>,
    /// The version of the ConfigMaps as they were last read.
    source_version: Option<u64>,
    members: MemberCache,
    timers: Timers,
    clock: Clock,
    pace: Pace,
}

/// What one run of the gate starts from.
struct Inputs<'a> {
    refs: &'a FleetRefs,
    spec: &'a FleetSpec,
    policy: &'a Policy,
    newest: &'a Result<RevisionId, Problem>,
    facts: &'a [MemberFacts],
    secrets: &'a FoundSecrets,
    max_message: usize,
}

impl Controller {
    pub(super) fn new(operator: Arc<Operator>) -> Self {
        Self { operator, memory: Mutex::default() }
    }

    pub(super) async fn reconcile(self: Arc<Self>, name: ObjectName) -> Result<Next, Problem> {
        let (operator, known) = (&*self.operator, self.memory.lock().remove(&name));
        let refs = operator.read(|index| index.fleet_refs(&name).filter(|_| index.serves_fleet(&name)).cloned());
        let Some((refs, watched)) = refs.zip(operator.fleets.get(&name)) else { return Ok(Next::OnChange) };
        if !operator.context.leadership.is_held() {
            return Err(Problem::new(Reason::NotLeading, "this operator no longer holds its lease"));
        }
        let known = known.filter(|memory| memory.fleet.metadata.uid == watched.metadata.uid);
        let mut memory = known.unwrap_or_else(|| Memory::new(watched.clone()));
        // Members change while the gate runs, and must not have it run again at once.
        operator.update(|index| index.rest_fleet(&name, memory.pace.rest_from(Instant::now())));
        let next = match memory.reconcile(operator, &refs, watched).await {
            Err(problem) => memory.stand_still(operator, problem).await,
            next => next,
        };
        operator.update(|index| index.rest_fleet(&name, memory.pace.rest_from(Instant::now())));
        self.memory.lock().insert(name, memory);
        next
    }
}

impl Memory {
    fn new(watched: Arc<Decoded>) -> Self {
        Self {
            fleet: StoredFleet::new(watched),
            history: None,
            content: None,
            source_version: None,
            members: MemberCache::default(),
            timers: Timers::default(),
            clock: Clock::default(),
            pace: Pace::default(),
        }
    }

    async fn reconcile(
        &mut self,
        operator: &Operator,
        refs: &FleetRefs,
        watched: Arc<Decoded>,
    ) -> Result<Next, Problem> {
        self.fleet.follow(operator, watched).await?;
        let (name, recorded) = (self.fleet.name(), Progress::read(&self.fleet.status));
        // Progress that this process did not record may name revisions that it has not seen.
        let mut history = match self.history.clone().filter(|history| history.progress == recorded) {
            Some(history) => history,
            None => FleetHistory { revisions: self.revisions(operator).list().await?, progress: recorded },
        };
        self.publish(operator, &history);

        let parsed = self.fleet.spec.clone()?;
        let (spec, policy) = &*parsed;
        let content = self.read_content(operator, refs, spec).await?;
        let Some(max_message) = operator.read(|index| index.fleet_bucket(&name))? else {
            // A resync ends with every answer that came meanwhile, so its time counts.
            if !operator.read(|index| index.is_resyncing(&refs.space)) {
                self.clock.stop();
            }
            operator.update(|index| index.permit(&name, Vec::new()));
            return Ok(Next::OnChange);
        };
        let newest = match &content {
            _ if spec.suspend => Err(Problem::new(Reason::Suspended, "spec.suspend holds its first revision")),
            Ok(content) => Ok(self.revisions(operator).ensure(&mut history, spec, content).await?),
            Err(problem) => Err(problem.clone()),
        };
        self.publish(operator, &history);
        self.clock.tick(operator, &refs.space, self.pace.rest().max(TICK)).await?;

        let began = Instant::now();
        let named = history.secrets_in_use(&spec.secrets);
        let secrets = &operator.find_secrets(&name.namespace, &named).await?;
        let Some(facts) = read_members(operator, &name, &named).await? else { return Ok(Next::OnChange) };
        let inputs = Inputs { refs, spec, policy, newest: &newest, facts: &facts, secrets, max_message };
        let (progress, report, permits) = self.run_gate(&history, &inputs)?;
        let idle_override =
            content.ok().and_then(|content| content.idle_override(&facts.iter().map(|it| &*it.object.labels)));
        let outdated = operator.read(|index| index.outdated_statuses(&name, &progress));
        let is_busy = progress.is_under_way() || report.phase == FleetPhase::RollingBack;
        self.pace = Pace { worked: began.elapsed(), is_busy };
        let mut next = report.is_waiting.then_some(self.pace.rest().max(TICK));

        let previous = (&self.fleet.metadata, &self.fleet.status);
        let mut status = report.into_status(&progress, previous, idle_override.as_deref(), Timestamp::now());
        status.outdated_statuses = i64::try_from(outdated).ok().filter(|count| *count > 0);
        status.observed_source_version = self.source_version.map(|version| version.to_string());

        let has_advanced = history.progress.as_ref() != Some(&progress);
        if let Some(wait) = self.status_delay().filter(|_| !has_advanced && status != self.fleet.status) {
            next = Some(wait);
        } else if status != self.fleet.status && !self.fleet.write_status(operator, status).await? {
            return Ok(Next::OnChange);
        }
        if has_advanced {
            self.announce(operator, history.progress.as_ref(), &progress);
        }
        let mut in_use: HashSet<_> = [progress.update].into_iter().chain(progress.stable).map(|id| id.digest).collect();
        history.progress = Some(progress);
        self.publish(operator, &history);
        let began = Instant::now();
        let permits = with_objects(permits, &facts);
        operator.update(|index| index.permit(&name, permits));
        self.pace.worked += began.elapsed();

        let limit = usize::try_from(spec.revision_history_limit).unwrap_or_default();
        if history.revisions.len() > limit + in_use.len() {
            in_use.extend(facts.iter().filter_map(|member| Some(member.held.as_ref()?.digest)));
            self.revisions(operator).prune(&mut history, &in_use, limit).await?;
            self.publish(operator, &history);
        }
        Ok(next.map_or(Next::OnChange, Next::After))
    }

    fn revisions<'a>(&'a self, operator: &'a Operator) -> Revisions<'a> {
        Revisions { operator, fleet: &self.fleet.metadata }
    }

    /// Tells the index what the API server holds.
    fn publish(&mut self, operator: &Operator, history: &FleetHistory) {
        operator
            .update(|index| index.set_fleet_history(&self.fleet.name(), self.fleet.metadata.uid.as_deref(), history));
        self.history = Some(history.clone());
    }

    /// The newest content. The outer error is the API server's.
    async fn read_content(
        &mut self,
        operator: &Operator,
        refs: &FleetRefs,
        spec: &FleetSpec,
    ) -> Result<Result<Arc<Content>, Problem>, Problem> {
        let (mut sources, namespace) = (ValueSources::default(), self.fleet.name().namespace);
        let names: Vec<_> = spec.config_map_keys().map(|key| ObjectName::new(&namespace, &key.name)).collect();
        operator.read_config_maps(names, &mut sources).await?;
        self.source_version = sources.newest_version();
        let made_for = (self.fleet.metadata.generation, self.source_version);
        let is_complete = refs.config_maps.iter().all(|name| sources.config_maps.contains_key(name));
        let known = self.content.take().filter(|(known, _)| *known == made_for && is_complete);
        let content = known.map_or_else(|| sources.fleet_content(&namespace, spec).map(Arc::new), |(_, it)| Ok(it));
        self.content = content.clone().ok().map(|content| (made_for, content));
        Ok(content)
    }

    /// Asks the gate until it advances no further. Steps that are skipped on the way cost no write.
    fn run_gate(
        &mut self,
        history: &FleetHistory,
        inputs: &Inputs<'_>,
    ) -> Result<(Progress, Report, Permits), Problem> {
        let time = self.clock.time();
        let mut progress = match &history.progress {
            Some(progress) => progress.clone(),
            None => Progress::first(inputs.newest.clone()?, time.timestamp),
        };
        loop {
            let content = |id: RevisionId| history.revision(id.digest).map(|revision| &revision.content);
            let (update, stable) = (content(progress.update), progress.stable.and_then(content));
            let members = self
                .members
                .refresh(inputs.facts, record::Revisions { update, stable, max_message: inputs.max_message });
            let input = fleet::Input {
                fleet: &inputs.refs.name,
                policy: inputs.policy,
                newest: inputs.newest,
                keeps_stable: stable.is_some(),
                missing_secrets: [stable, update].map(|content| inputs.secrets.first_missing(content?.secrets())),
                requests: Requests(self.fleet.metadata.annotations.as_ref()),
                is_suspended: inputs.spec.suspend,
                members: &members,
                time,
            };
            match fleet::decide(&progress, &input, &mut self.timers) {
                Decision::Advance(next) => progress = next,
                Decision::Stay(report, permits) => {
                    self.timers.retain(|id| self.members.contains(id));
                    return Ok((progress, report, permits));
                }
            }
        }
    }

    fn status_delay(&self) -> Option<Duration> {
        TICK.checked_sub(self.fleet.status_written_at?.elapsed())
    }

    /// Shows why the gate could not be asked. The recorded progress stays, and all turns are withdrawn.
    async fn stand_still(&mut self, operator: &Operator, problem: Problem) -> Result<Next, Problem> {
        self.clock.stop();
        operator.update(|index| index.permit(&self.fleet.name(), Vec::new()));
        let (previous, now) = (&self.fleet.status, Timestamp::now());
        let since = previous.waiting_since.clone().filter(|_| previous.observation.has_reason(READY, problem.reason));
        let conditions = previous.observation.next(&self.fleet.metadata, now);
        let status = FleetStatus {
            observation: conditions.suspended(problem.reason == Reason::Suspended).ready(Err(&problem)),
            waiting_since: since.or(Some(stored_time(now))),
            waiting_until: None,
            observed_source_version: self.source_version.map(|version| version.to_string()),
            ..previous.clone()
        };
        if status != *previous {
            self.fleet.write_status(operator, status).await?;
        }
        // No watch says when these end.
        let is_retried = [Reason::KubernetesError, Reason::NatsUnavailable].contains(&problem.reason);
        if is_retried { Err(problem) } else { Ok(Next::OnChange) }
    }

    fn announce(&self, operator: &Operator, before: Option<&Progress>, after: &Progress) {
        let (number, step) = (after.update.number, after.step);
        let is_new = before.is_none_or(|before| before.attempt != after.attempt);
        let has_ended = is_new || before.is_some_and(|before| before.stage != after.stage);
        let count = |outcome: &str| operator.metrics.rollouts.with_label_values(&[outcome]).inc();
        let (reason, message) = match after.stage {
            Stage::Running if is_new => {
                (EventReason::RolloutStarted, format!("revision {number} starts at step {step}"))
            }
            Stage::Running if after.awaiting_approval => {
                (EventReason::StepPassed, format!("revision {number} has passed step {step}, and waits for promote"))
            }
            Stage::Running => (EventReason::StepStarted, format!("revision {number} goes on with step {step}")),
            Stage::Complete if has_ended => {
                count("completed");
                (EventReason::RolloutCompleted, format!("revision {number} is stable"))
            }
            Stage::RolledBack if has_ended => {
                count("rolled_back");
                (EventReason::RollingBack, format!("revision {number} is taken back from step {step}"))
            }
            // Its condition has an Event of its own.
            Stage::Failed if has_ended => return count("failed"),
            _ => return,
        };
        operator.context.events.publish(self.fleet.reference(), reason, &message);
    }
}

/// Each permit with the version of its member that the gate has seen.
fn with_objects(permits: Permits, facts: &[MemberFacts]) -> Vec<(Arc<RecordObject>, Permit)> {
    let objects: HashMap<_, _> =
        facts.iter().filter(|_| !permits.is_empty()).map(|it| (&it.object.id, &it.object)).collect();
    permits.into_iter().filter_map(|(id, permit)| Some((Arc::clone(objects.get(&id)?), permit))).collect()
}

async fn read_members(
    operator: &Operator,
    fleet: &ObjectName,
    shared: &[SecretBinding],
) -> Result<Option<Vec<MemberFacts>>, Problem> {
    let Some(mut facts) = operator.read(|index| index.member_facts(fleet)) else { return Ok(None) };
    for MemberFacts { object, sources, secrets, .. } in &mut facts {
        if !shared.is_empty() || !object.spec.secrets.is_empty() {
            *secrets = Some(operator.read_secrets(object, &[shared, &object.spec.secrets].concat()).await?.into());
        }
        if let Some(sources) = sources {
            operator.read_config_maps(object.config_maps(), sources).await?;
        }
    }
    Ok(Some(facts))
}
