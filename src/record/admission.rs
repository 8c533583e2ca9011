//! The last step in making a value: its secrets go in, and its kind's schema judges it.

use serde_json::Value;

use super::definition::Definition;
use super::object::RecordObject;
use super::secrets::{Resolved, Secrets};
use super::sources::ValueSources;
use super::value::member_at;
use crate::api::v1alpha1::{SealedSecret, SecretBinding};
use crate::api::{Problem, Reason};
use crate::json::{MAX_DEPTH, depth};
use crate::trust::sealed;

/// What [`admit`] found.
pub(crate) struct Admitted {
    pub(crate) secrets: Vec<SealedSecret>,
    /// Whether the value fits the schema.
    pub(crate) verdict: Result<(), Problem>,
}

/// Leaves `value` with the marker of each secret, and with the defaults that are due. It never holds a plain secret.
///
/// Secrets that were not read cannot be judged, so a misfit at or above one of them is left to the operator.
pub(crate) fn admit(
    kind: Option<&Definition>,
    object: &RecordObject,
    value: &mut Value,
    sources: &ValueSources,
    secrets: &Secrets,
) -> Result<Admitted, Problem> {
    let bindings = sources.secret_bindings(object);
    let marker = |secret: &Resolved<'_>| Value::from(sealed::marker_of(&secret.summary.mac));
    let judge = |value: &mut Value| kind.map_or(Ok(()), |kind| kind.admit(object, value));
    if bindings.is_empty() {
        return Ok(Admitted { secrets: Vec::new(), verdict: judge(value) });
    }
    let resolved = secrets.resolve(&bindings)?;
    place(value, &resolved, marker)?;
    let mut plain = value.clone();
    place(&mut plain, &resolved, |secret| secret.plain.map_or_else(|| marker(secret), Value::from))?;
    let verdict = match judge(&mut plain) {
        Ok(()) => {
            place(&mut plain, &resolved, marker)?;
            *value = plain;
            Ok(())
        }
        Err(misfit) if matches!(secrets, Secrets::Unread(_)) && bindings.iter().any(|it| concerns(&misfit, it)) => {
            kind.inspect(|kind| kind.add_defaults(object, value));
            Ok(())
        }
        Err(misfit) => Err(misfit),
    };
    Ok(Admitted { secrets: resolved.into_iter().map(|secret| secret.summary).collect(), verdict })
}

fn place(value: &mut Value, secrets: &[Resolved<'_>], form: impl Fn(&Resolved<'_>) -> Value) -> Result<(), Problem> {
    for secret in secrets {
        let path = &secret.summary.binding.path;
        let is_nested = |other: &Resolved<'_>| {
            path.strip_prefix(&other.summary.binding.path).is_some_and(|rest| rest.starts_with('/'))
        };
        *member_at(value, path).filter(|_| !secrets.iter().any(is_nested)).ok_or_else(|| {
            let message = format!("the secret at {path} leads through a scalar or a reserved name: change its path");
            Problem::new(Reason::InvalidValue, message)
        })? = form(secret);
    }
    if depth(value) > MAX_DEPTH {
        return Err(Problem::new(Reason::InvalidValue, format!("a secret is more than {MAX_DEPTH} levels deep")));
    }
    Ok(())
}

/// Whether a misfit is at the secret's path, or at an object that holds it. Its message names the place first.
fn concerns(misfit: &Problem, secret: &SecretBinding) -> bool {
    let Some((_, why)) = misfit.message.split_once(": ") else { return false };
    let mut places = secret.path.match_indices('/').map(|(end, _)| &secret.path[..end]).chain([&*secret.path]);
    places.any(|place| why.starts_with(&format!("{} ", if place.is_empty() { "it" } else { place })))
}
