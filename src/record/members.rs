//! Turns what the index knows of a Fleet's members into what the gate needs to know.
//!
//! The gate looks at every member several times a second, so values and verdicts are worked out once and kept.

use std::sync::Arc;

use foldhash::HashMap;
use internment::ArcIntern;

use super::admission::admit;
use super::answer::WorkerStatus;
use super::definition::Definition;
use super::object::RecordObject;
use super::origins::layer_named_in;
use super::secrets::Secrets;
use super::sources::ValueSources;
use super::value::compose;
use super::value_inputs::ValueInputs;
use crate::api::{Problem, Reason};
use crate::contract::{RecordKey, Revision};
use crate::fleet::{Contact, Content, Health, Key, Member, Values};
use crate::lifecycle::{Digest, HeldRevision, RecordId};

type Status = Arc<Result<WorkerStatus, Problem>>;

/// One member, as the index shows it.
pub(crate) struct MemberFacts {
    pub(crate) object: Arc<RecordObject>,
    pub(crate) definition: Result<Arc<Definition>, Problem>,
    /// What its bindings are bound to.
    pub(crate) sources: Option<Box<ValueSources>>,
    /// `None` if it has none under either revision.
    pub(crate) secrets: Option<Box<Secrets>>,
    pub(crate) key: Option<KeyFacts>,
    pub(crate) held: Option<ArcIntern<HeldRevision>>,
    pub(crate) permitted: Option<ArcIntern<HeldRevision>>,
    pub(crate) is_blocked: bool,
    pub(crate) waits_for_dependency: bool,
    pub(crate) contact: Option<Contact>,
}

pub(crate) struct KeyFacts {
    pub(crate) key: RecordKey,
    pub(crate) revision: Revision,
    pub(crate) value: Digest,
    /// Its worker's status, and the revision of that.
    pub(crate) status: Option<(Revision, Status)>,
    pub(crate) was_ready: bool,
    /// NATS has lost a later write, so the worker's status says nothing of the revision that the member holds.
    pub(crate) is_behind: bool,
}

/// The two revisions that a member's value is made under.
#[derive(Clone, Copy)]
pub(crate) struct Revisions<'a> {
    pub(crate) update: Option<&'a Arc<Content>>,
    pub(crate) stable: Option<&'a Arc<Content>>,
    /// The most bytes that the bucket takes in one message.
    pub(crate) max_message: usize,
}

#[derive(Default)]
pub(crate) struct MemberCache {
    by_id: HashMap<RecordId, Cached>,
    /// The revisions' digests and the size limit that the values are for.
    made_for: (Option<Digest>, Option<Digest>, usize),
    refreshes: u64,
}

struct Cached {
    object: Arc<RecordObject>,
    definition: Option<Arc<Definition>>,
    secrets: Option<Box<Secrets>>,
    /// The last refresh that it was a member at.
    refreshed: u64,
    rank: Digest,
    values: Arc<Values>,
    health: Health,
    /// The spec revision and the status that `health` was judged from.
    judged: Option<(Revision, Status)>,
}

/// A member's place in the order of a rollout.
pub(crate) fn rank_of(member: &RecordId) -> Digest {
    Digest::of(&member.short_name().into())
}

fn is_same<T>(one: Option<&Arc<T>>, other: Option<&Arc<T>>) -> bool {
    one.map(Arc::as_ptr) == other.map(Arc::as_ptr)
}

impl MemberCache {
    pub(crate) fn contains(&self, id: &RecordId) -> bool {
        self.by_id.contains_key(id)
    }

    /// Brings the cache up to date with `facts`, and returns the members.
    pub(crate) fn refresh<'a>(&'a mut self, facts: &'a [MemberFacts], revisions: Revisions<'_>) -> Vec<Member<'a>> {
        let [update, stable] = [revisions.update, revisions.stable].map(|content| content.map(|it| it.digest()));
        let made_for = (update, stable, revisions.max_message);
        self.refreshes += 1;
        let are_current = std::mem::replace(&mut self.made_for, made_for) == made_for;
        let mut shared = HashMap::default();
        for member in facts {
            let (object, definition) = (&member.object, member.definition.as_ref().ok());
            let mut values = || {
                if member.sources.is_some() || member.secrets.is_some() {
                    return Arc::new(values_of(member, revisions));
                }
                let alike = shared.entry(ValueInputs::of(object, revisions.update.into_iter().chain(revisions.stable)));
                Arc::clone(alike.or_insert_with(|| Arc::new(values_of(member, revisions))))
            };
            let is_of_member =
                |it: &&mut Cached| Arc::ptr_eq(&it.object, object) && is_same(it.definition.as_ref(), definition);
            if let Some(known) = self.by_id.get_mut(&object.id).filter(is_of_member) {
                if !are_current || member.sources.is_some() || known.secrets != member.secrets {
                    (known.values, known.secrets) = (values(), member.secrets.clone());
                }
                known.refreshed = self.refreshes;
                known.judge(member.key.as_ref());
                continue;
            }
            let mut cached = Cached {
                object: object.clone(),
                definition: definition.cloned(),
                secrets: member.secrets.clone(),
                refreshed: self.refreshes,
                rank: rank_of(&object.id),
                values: values(),
                health: Health::NeverAnswered,
                judged: None,
            };
            cached.judge(member.key.as_ref());
            self.by_id.insert(object.id.clone(), cached);
        }
        self.by_id.retain(|_, cached| cached.refreshed == self.refreshes);
        let mut members = Vec::with_capacity(facts.len());
        members.extend(facts.iter().filter_map(|member| Some(self.by_id.get(&member.object.id)?.member(member))));
        members
    }
}

impl Cached {
    fn judge(&mut self, key: Option<&KeyFacts>) {
        let Some((key, (written_at, status))) = key.and_then(|key| Some((key, key.status.as_ref()?))) else {
            (self.health, self.judged) = (Health::NeverAnswered, None);
            return;
        };
        if key.is_behind {
            (self.health, self.judged) = (Health::Unconfirmed, None);
            return;
        }
        if self.judged.as_ref().is_some_and(|(spec, judged)| *spec == key.revision && Arc::ptr_eq(judged, status)) {
            return;
        }
        // A status from before the spec cannot be an answer to it, whatever revision it names.
        let later = status.as_ref().as_ref().ok().filter(|_| *written_at > key.revision);
        let answer = later.and_then(|status| status.judge(key.key.base(), self.definition.as_deref()).ok());
        self.health = match answer.filter(|answer| answer.observed == key.revision).map(|answer| answer.verdict) {
            None => Health::Unconfirmed,
            Some(Ok(())) => Health::Ready,
            Some(Err(problem)) if problem.reason == Reason::WorkerFailed => Health::Failed(problem.message),
            Some(Err(_)) => Health::NotReady,
        };
        self.judged = Some((key.revision, status.clone()));
    }

    fn member<'a>(&'a self, facts: &'a MemberFacts) -> Member<'a> {
        let key = |key: &'a KeyFacts| Key {
            base: key.key.base(),
            revision: key.revision,
            value: key.value,
            health: &self.health,
            was_ready: key.was_ready,
        };
        Member {
            id: &facts.object.id,
            labels: &facts.object.labels,
            rank: self.rank,
            key: facts.key.as_ref().map(key),
            held: facts.held.as_deref(),
            permitted: facts.permitted.as_deref(),
            values: &self.values,
            is_blocked: facts.is_blocked,
            waits_for_dependency: facts.waits_for_dependency,
            contact: facts.contact,
        }
    }
}

fn values_of(member: &MemberFacts, revisions: Revisions<'_>) -> Values {
    let value = |content: Option<&Arc<Content>>| {
        let content = content.ok_or_else(|| Problem::new(Reason::Progressing, "its revision is not kept"))?;
        let mut sources = member.sources.as_deref().cloned().unwrap_or_default();
        sources.secrets = member.secrets.as_deref().cloned().unwrap_or_default();
        sources.fleets.extend(member.object.fleet().map(|fleet| (fleet.clone(), Ok(content.clone()))));
        let value = final_value(&member.object, member.definition.as_deref().map_err(Clone::clone)?, &sources)?;
        let (size, room) = (value.to_string().len(), revisions.max_message);
        if size > room {
            return Err(Problem::new(
                Reason::ValueTooLarge,
                format!("the value has {size} bytes and NATS takes {room}"),
            ));
        }
        Ok(Digest::of(&value))
    };
    let (update, stable) = (value(revisions.update), value(revisions.stable).ok());
    let from_fleet =
        |content: &Arc<Content>| (content.value_for(&member.object.labels).ok(), content.secrets().to_vec());
    Values {
        differs: match (update.as_ref().ok(), stable.as_ref()) {
            (None, None) => revisions.update.map(from_fleet) != revisions.stable.map(from_fleet),
            (update, stable) => update != stable,
        },
        update,
        stable,
        unsuitable_kind: member.definition.as_ref().ok().and_then(|kind| kind.check_gateable().err()),
    }
}

/// A member's value as it would be written, less the ciphertext of its secrets. A misfit names the layer that set the field.
pub(crate) fn final_value(
    object: &RecordObject,
    kind: &Definition,
    sources: &ValueSources,
) -> Result<serde_json::Value, Problem> {
    let mut value = compose(object, sources)?.value;
    admit(Some(kind), object, &mut value, sources, &sources.secrets)?.verdict.map_err(
        |misfit| match layer_named_in(&misfit.message, object, sources) {
            Some(layer) => Problem::new(misfit.reason, format!("{misfit}. That field comes from {layer}")),
            None => misfit,
        },
    )?;
    Ok(value)
}
