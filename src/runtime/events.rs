//! Kubernetes Events. They trail in a bounded queue, so a slow or refused one never holds up a controller.

use k8s_openapi::api::core::v1::ObjectReference;
use kube::Client;
use kube::runtime::events::{Event, EventType, Recorder};
use tokio::sync::mpsc;
use tracing::{debug, info, warn};

use crate::api::v1alpha1::Observation;
use crate::api::{EventReason, STALLED, printable};

const BACKLOG: usize = 512;

/// Publishes Events, and logs each one: a terminating namespace takes no Event, and they expire within the hour.
#[derive(Clone)]
pub(crate) struct Events(mpsc::Sender<(ObjectReference, Event)>);

impl Events {
    /// The handle, and the future that sends what is given to it.
    pub(super) fn new(client: Client, controller: String) -> (Self, impl Future<Output = ()>) {
        let (sender, mut queue) = mpsc::channel::<(ObjectReference, Event)>(BACKLOG);
        let sending = async move {
            while let Some((object, event)) = queue.recv().await {
                // A recorder folds events of one reason into a series that keeps only the first message.
                let recorder = Recorder::new(client.clone(), controller.as_str().into());
                if let Err(error) = super::status::bounded(recorder.publish(&event, &object)).await {
                    debug!(%error, "an Event was not published");
                }
            }
        };
        (Self(sender), sending)
    }

    pub(crate) fn publish(&self, object: ObjectReference, reason: EventReason, message: &str) {
        self.send(reason.event_type(), object, reason.as_str(), message);
    }

    /// Announces that an object has stalled, has stalled for another reason, or no longer is.
    pub(crate) fn transition(&self, object: impl FnOnce() -> ObjectReference, from: &Observation, to: &Observation) {
        match (from.condition(STALLED), to.condition(STALLED)) {
            (was, Some(is)) if was.is_none_or(|was| was.reason != is.reason) => {
                self.send(EventType::Warning, object(), &is.reason, &is.message);
            }
            (Some(was), None) => {
                self.publish(object(), EventReason::Recovered, &format!("no longer stalled by {}", was.reason))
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
        let event =
            Event { type_, reason: reason.to_owned(), note: Some(note), action: "Reconcile".into(), secondary: None };
        if self.0.try_send((object, event)).is_err() {
            debug!("the queue of Events is full");
        }
    }
}
