//! What the API server's audit log says that a user did.

use std::fs;
use std::path::Path;

use serde_json::Value;

/// One finished request.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Request {
    pub(crate) verb: String,
    /// As RBAC writes it: `records`, `records/status`.
    pub(crate) resource: String,
    pub(crate) namespace: String,
    pub(crate) name: String,
    pub(crate) code: u64,
    pub(crate) uri: String,
}

/// Requests in the order they finished: `user.requests().writes().in_namespace("a").to("records/status").count()`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[must_use]
pub(crate) struct Requests(pub(crate) Vec<Request>);

impl Requests {
    pub(super) fn read(log: &Path, user: &str) -> Self {
        let log = fs::read_to_string(log).expect("an audit log");
        let by_user = format!(r#""username":"{user}""#);
        // The last line may be half written.
        let lines = log.split_inclusive('\n').filter(|line| line.ends_with('\n') && line.contains(&by_user));
        Self(lines.map(|line| Request::from_event(&serde_json::from_str(line).expect("an audit event"))).collect())
    }

    /// Attempts to change something, refused ones included.
    pub(crate) fn writes(self) -> Self {
        self.matching(|request| ["create", "update", "patch", "delete", "deletecollection"].contains(&&*request.verb))
    }

    pub(crate) fn forbidden(self) -> Self {
        self.matching(|request| request.code == 403)
    }

    pub(crate) fn in_namespace(self, namespace: &str) -> Self {
        self.matching(|request| request.namespace == namespace)
    }

    /// `records` selects that resource with its subresources, and `records/status` that one alone.
    pub(crate) fn to(self, resource: &str) -> Self {
        self.matching(|request| request.resource == resource || request.resource.split('/').next() == Some(resource))
    }

    pub(crate) fn matching(mut self, keep: impl Fn(&Request) -> bool) -> Self {
        self.0.retain(keep);
        self
    }

    pub(crate) fn count(&self) -> usize {
        self.0.len()
    }
}

impl Request {
    fn from_event(event: &Value) -> Self {
        let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        let object = &event["objectRef"];
        let resource: Vec<_> = ["resource", "subresource"].iter().filter_map(|part| object[part].as_str()).collect();
        Self {
            verb: text(&event["verb"]),
            resource: resource.join("/"),
            namespace: text(&object["namespace"]),
            name: text(&object["name"]),
            code: event["responseStatus"]["code"].as_u64().unwrap_or_default(),
            uri: text(&event["requestURI"]),
        }
    }
}
