//! Reads a worker's status, and judges it by the kind's tests.

use serde_json::Value;

use super::definition::Definition;
use crate::api::v1alpha1::StatusTest;
use crate::api::{Problem, Reason};
use crate::contract::{OBSERVED_SPEC_REVISION, observed_spec_revision, parse_json};
use crate::json::{MAX_DEPTH, depth, store_as_kubernetes_will};
use crate::lifecycle::{Answer, Digest};

/// The largest status that is mirrored. Every mirror is stored in etcd and sent to every watcher of Records.
pub(crate) const MAX_STATUS_BYTES: usize = 64 * 1024;

/// `text` is `None` for a status that was too large to keep.
pub(crate) fn read_answer(
    key: &str,
    size: usize,
    text: Option<&[u8]>,
    kind: Option<&Definition>,
) -> Result<Answer, Problem> {
    let invalid = |why: String| Problem::new(Reason::InvalidStatus, format!("{key} {why}: correct the worker"));
    let text = text.ok_or_else(|| {
        let message =
            format!("{key} has {size} bytes and at most {MAX_STATUS_BYTES} are mirrored: have the worker write less");
        Problem::new(Reason::StatusTooLarge, message)
    })?;
    let mut value = parse_json(text).map_err(|error| invalid(format!("is not JSON ({error})")))?;
    let observed = observed_spec_revision(&value)
        .map_err(|_| invalid(format!("is not an object with a whole number in {OBSERVED_SPEC_REVISION}")))?;
    if depth(&value) > MAX_DEPTH {
        return Err(invalid(format!("is nested more than {MAX_DEPTH} levels deep")));
    }
    if let Some(members) = value.as_object_mut() {
        members.remove(OBSERVED_SPEC_REVISION);
    }
    store_as_kubernetes_will(&mut value);
    let Some(kind) = kind else { return Ok(Answer { observed, value, verdict: Ok(()) }) };
    kind.check_status(&value).map_err(|why| invalid(format!("does not fit the kind's schema ({why})")))?;
    let verdict = judge(&value, kind.ready_when.as_ref(), kind.failed_when.as_ref());
    Ok(Answer { observed, value, verdict })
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
