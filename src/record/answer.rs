//! Reads a worker's status, and judges it by the kind's tests.

use serde_json::Value;

use super::definition::Definition;
use crate::api::v1alpha1::StatusTest;
use crate::api::{Problem, Reason};
use crate::contract::{OBSERVED_SPEC_REVISION, Revision, observed_spec_revision};
use crate::json::{JsonText, MAX_DEPTH, depth};
use crate::lifecycle::{Answer, Digest};

/// The largest status that is mirrored. Every mirror is stored in etcd and sent to every watcher of Records.
pub(crate) const MAX_STATUS_BYTES: usize = 64 * 1024;

/// A worker's status as it will be mirrored, before its kind has judged it.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct WorkerStatus {
    observed: Revision,
    value: JsonText,
}

fn invalid(key: &str, why: &str) -> Problem {
    Problem::new(Reason::InvalidStatus, format!("{key} {why}: correct the worker"))
}

impl WorkerStatus {
    /// `parsed` is what the `size` bytes at `key` parse to.
    pub(crate) fn read(key: &str, size: usize, parsed: serde_json::Result<Value>) -> Result<Self, Problem> {
        if size > MAX_STATUS_BYTES {
            let message = format!(
                "{key} has {size} bytes and at most {MAX_STATUS_BYTES} are mirrored: have the worker write less"
            );
            return Err(Problem::new(Reason::StatusTooLarge, message));
        }
        let mut value = parsed.map_err(|error| invalid(key, &format!("is not JSON ({error})")))?;
        let observed = observed_spec_revision(&value)
            .map_err(|_| invalid(key, &format!("is not an object with a whole number in {OBSERVED_SPEC_REVISION}")))?;
        if depth(&value) > MAX_DEPTH {
            return Err(invalid(key, &format!("is nested more than {MAX_DEPTH} levels deep")));
        }
        if let Some(members) = value.as_object_mut() {
            members.remove(OBSERVED_SPEC_REVISION);
        }
        Ok(Self { observed, value: JsonText::as_stored(value) })
    }

    /// Checks it against the kind's schema, `readyWhen` and `failedWhen`.
    pub(crate) fn judge(&self, key: &str, kind: Option<&Definition>) -> Result<Answer, Problem> {
        let answer = |verdict| Answer { observed: self.observed, value: self.value.clone(), verdict };
        let Some(kind) = kind else { return Ok(answer(Ok(()))) };
        let value = self.value.parse().map_err(|error| invalid(key, &format!("is not JSON ({error})")))?;
        kind.check_status(&value).map_err(|why| invalid(key, &format!("does not fit the kind's schema ({why})")))?;
        Ok(answer(judge(&value, kind.ready_when.as_ref(), kind.failed_when.as_ref())))
    }
}

fn judge(status: &Value, ready_when: Option<&StatusTest>, failed_when: Option<&StatusTest>) -> Result<(), Problem> {
    let holds = |test: &StatusTest| {
        let found = status.pointer(&test.path).map(Digest::of);
        test.one_of.iter().any(|wanted| Some(Digest::of(wanted)) == found)
    };
    let explain = |test: &StatusTest| match test.message_path.as_ref().and_then(|path| status.pointer(path)) {
        Some(Value::String(message)) => message.clone(),
        Some(other) if !other.is_null() => other.to_string(),
        _ => format!("{} is {}", test.path, status.pointer(&test.path).map_or("missing".to_owned(), Value::to_string)),
    };
    if let Some(test) = failed_when.filter(|test| holds(test)) {
        return Err(Problem::new(Reason::WorkerFailed, explain(test)));
    }
    match ready_when.filter(|test| !holds(test)) {
        Some(test) => Err(Problem::new(Reason::WorkerNotReady, format!("the worker has this spec: {}", explain(test)))),
        None => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn test(values: &[Value], message_path: Option<&str>) -> StatusTest {
        StatusTest { path: "/state".into(), one_of: values.to_vec(), message_path: message_path.map(Into::into) }
    }

    #[test]
    fn failure_outranks_readiness_and_carries_the_workers_words() {
        let (ready, failed) = (test(&[json!("ready"), json!(1)], None), test(&[json!("failed")], Some("/error")));
        let verdict = |status| judge(&status, Some(&ready), Some(&failed)).map_err(|p| (p.reason, p.message));
        assert_eq!(verdict(json!({"state": "ready"})), Ok(()));
        assert_eq!(verdict(json!({"state": 1.0})), Ok(()));
        assert_eq!(
            verdict(json!({"state": "failed", "error": "stuck\n"})),
            Err((Reason::WorkerFailed, "stuck ".into()))
        );
        assert_eq!(verdict(json!({"state": "failed"})), Err((Reason::WorkerFailed, r#"/state is "failed""#.into())));
        assert_eq!(
            verdict(json!({})),
            Err((Reason::WorkerNotReady, "the worker has this spec: /state is missing".into()))
        );
    }
}
