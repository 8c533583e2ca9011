//! The root stacks of an account and region that a DriftWatchSet or `drift check --all` covers.

use crate::api::v1alpha1::StackMatch;
use crate::drift::aws::{Failure, Session, Stack};
use crate::drift::entity::Unobserved;
use crate::drift::path::Glob;

/// In these states a stack has never had its resources.
const NEVER_DEPLOYED: [&str; 2] = ["REVIEW_IN_PROGRESS", "ROLLBACK_COMPLETE"];

/// In the order of their names.
pub(crate) async fn select(session: &Session, wanted: &StackMatch) -> Result<Vec<Stack>, Unobserved> {
    let mut stacks = session.stacks().await.map_err(Failure::unobserved)?;
    let fits = |pattern: &String, text: &String| Glob::new(pattern).matches(text);
    stacks.retain(|stack| {
        !stack.is_nested
            && !NEVER_DEPLOYED.contains(&stack.status.as_str())
            && (wanted.names.is_empty() || wanted.names.iter().any(|name| fits(name, &stack.name)))
            && wanted.tags.iter().all(|(key, value)| stack.tags.get(key).is_some_and(|held| fits(value, held)))
    });
    stacks.sort_by(|one, other| one.name.cmp(&other.name));
    Ok(stacks)
}
