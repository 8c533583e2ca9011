//! Kubernetes Events. They are sent from a bounded queue, so a slow or refused one never holds up a controller.

use k8s_openapi::api::core::v1::ObjectReference;
use k8s_openapi::api::events::v1::Event;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;
use k8s_openapi::jiff::Timestamp;
use kube::api::ObjectMeta;
use kube::runtime::events::EventType;
use kube::{Api, Client};
use tokio::sync::mpsc;
use tracing::{debug, info, warn};

use super::status;
use crate::api::v1alpha1::Observation;
use crate::api::{EventReason, Problem, STALLED, printable};

const BACKLOG: usize = 512;
const MAX_NAME_LENGTH: usize = 253;

/// Publishes Events. Each is logged too, because Events expire within an hour and a terminating namespace refuses them.
#[derive(Clone)]
pub(crate) struct Events(mpsc::Sender<Event>);

impl Events {
    /// Returns the handle, and a future that must be polled to send the Events.
    pub(super) fn new(client: Client, controller: String) -> (Self, impl Future<Output = ()>) {
        let (sender, mut queue) = mpsc::channel::<Event>(BACKLOG);
        let sending = async move {
            // kube's `Recorder` is not used: it folds Events of one reason into a series that keeps only the first
            // message, and its names are too long for an object with a long name.
            while let Some(mut event) = queue.recv().await {
                event.reporting_controller = Some(controller.clone());
                event.reporting_instance = Some(controller.clone());
                let api = Api::namespaced(client.clone(), event.metadata.namespace.as_deref().unwrap_or("default"));
                if let Err(error) = status::save(&api, &event).await {
                    debug!(%error, "an Event was not published");
                }
            }
        };
        (Self(sender), sending)
    }

    pub(crate) fn publish(&self, object: ObjectReference, reason: EventReason, message: &str) {
        self.send(reason.event_type(), object, reason.as_str(), message);
    }

    /// Shows a problem that cannot be written to the object's status.
    pub(crate) fn publish_problem(&self, object: ObjectReference, problem: &Problem) {
        self.send(EventType::Warning, object, problem.reason.as_str(), &problem.message);
    }

    /// Announces that an object has stalled, has stalled for another reason, or no longer is.
    pub(crate) fn transition(&self, object: impl FnOnce() -> ObjectReference, from: &Observation, to: &Observation) {
        match (from.condition(STALLED), to.condition(STALLED)) {
            (was, Some(is)) if was.is_none_or(|was| was.reason != is.reason) => {
                self.send(EventType::Warning, object(), &is.reason, &is.message);
            }
            (Some(was), None) => {
                self.publish(object(), EventReason::Recovered, &format!("no longer stalled by {}", was.reason));
            }
            _ => {}
        }
    }

    fn send(&self, type_: EventType, object: ObjectReference, reason: &str, message: &str) {
        let note = printable(message);
        let (kind, namespace, name) = (object.kind.as_deref(), object.namespace.as_deref(), object.name.as_deref());
        match type_ {
            EventType::Normal => info!(kind, namespace, name, reason, "{note}"),
            EventType::Warning => warn!(kind, namespace, name, reason, "{note}"),
        }
        let now = Timestamp::now();
        let name = Some(event_name(name.unwrap_or_default(), now));
        let event = Event {
            metadata: ObjectMeta { name, namespace: object.namespace.clone(), ..ObjectMeta::default() },
            type_: Some(format!("{type_:?}")),
            action: Some("Reconcile".to_owned()),
            reason: Some(reason.to_owned()),
            note: Some(note),
            event_time: Some(MicroTime(now)),
            regarding: Some(object),
            ..Event::default()
        };
        if self.0.try_send(event).is_err() {
            debug!("the queue of Events is full");
        }
    }
}

/// `<object>.<time>`, with the object's name cut short if the whole would not be a valid name.
fn event_name(object: &str, now: Timestamp) -> String {
    let suffix = format!(".{:x}", now.as_nanosecond());
    let stem = &object[..object.floor_char_boundary(MAX_NAME_LENGTH - suffix.len())];
    format!("{}{suffix}", stem.trim_end_matches(['.', '-']))
}
