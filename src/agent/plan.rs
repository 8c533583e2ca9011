//! Works out what a spec asks of this device.

use std::collections::BTreeMap;

use serde_json::Value;

use super::config::Config;
use super::state::{Digest, Entry, FileSet, Time};
use crate::contract::parse_json;
use crate::text::printable;

#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Plan {
    pub(super) files: FileSet,
    /// The time at each `once` pointer, in the configuration's order.
    pub(super) times: Vec<(String, Option<Time>)>,
}

/// The bytes of a plan's files.
pub(super) type Contents = BTreeMap<Digest, Vec<u8>>;

pub(super) fn plan(config: &Config, spec: &[u8]) -> Result<(Plan, Contents), String> {
    let value = parse_json(spec).map_err(|error| printable(&format!("the spec is not JSON: {error}")))?;
    let (mut plan, mut contents) = (Plan::default(), Contents::new());
    for file in &config.files {
        let rendered = value.pointer(&file.from).ok_or("is missing".to_owned()).and_then(|it| file.format.render(it));
        let text = rendered.map_err(|why| {
            let at = if file.from.is_empty() { "" } else { " at " };
            printable(&format!("cannot write {}: the value{at}{} {why}", file.path.display(), file.from))
        })?;
        let digest = Digest::of(text.as_bytes());
        plan.files.insert(file.path.clone(), Entry::File { digest, access: file.access });
        contents.insert(digest, text.into_bytes());
    }
    for pointer in config.once.iter().map(|once| &once.when) {
        let time = match value.pointer(pointer) {
            None | Some(Value::Null) => None,
            Some(empty) if empty == "" => None,
            Some(time) => Some(time.as_str().and_then(Time::parse).ok_or_else(|| {
                printable(&format!("the value at {pointer} is not a time like 2026-03-01T02:00:00Z"))
            })?),
        };
        plan.times.push((pointer.clone(), time));
    }
    Ok((plan, contents))
}
