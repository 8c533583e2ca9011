//! Works out what a spec asks of this device.

use std::collections::BTreeMap;

use serde_json::Value;

use super::config::Config;
use super::render::Format;
use super::state::{Digest, Entry, FileSet, Time};
use crate::contract::parse_json;
use crate::text::printable;
use crate::trust::{ArtifactId, DeviceIdentity, sealed};

#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Plan {
    pub(super) files: FileSet,
    /// The time at each `once` pointer, in the configuration's order.
    pub(super) times: Vec<(String, Option<Time>)>,
}

/// The bytes of a plan's files, but for its artifacts.
pub(super) type Contents = BTreeMap<Digest, Vec<u8>>;

/// A plan, and all that it takes to carry it out. Not `Debug`, so that no log can show a secret.
#[derive(Default)]
pub(super) struct Planned {
    pub(super) plan: Plan,
    pub(super) contents: Contents,
    pub(super) artifacts: Vec<ArtifactId>,
    pub(super) secrets: Vec<String>,
}

/// `identity` is `None` if specs are not verified. Anyone can seal a text to a device, so none is opened then.
pub(super) fn plan(config: &Config, identity: Option<&DeviceIdentity>, spec: &[u8]) -> Result<Planned, String> {
    let mut value = parse_json(spec).map_err(|error| printable(&format!("the spec is not JSON: {error}")))?;
    let secrets = match identity {
        Some(identity) => identity.open_secrets(&config.bucket, &config.key, &mut value).map_err(|it| it.to_string()),
        None => sealed::first_in(&mut value).map_or(Ok(Vec::new()), |path| {
            Err(format!("the value at {path} is a secret, which needs trust in the agent's configuration"))
        }),
    };
    let secrets = secrets.map_err(|error| printable(&error))?;
    let (mut plan, mut contents, mut artifacts) = (Plan::default(), Contents::new(), Vec::new());
    for file in &config.files {
        let misfit = |why: String| {
            let at = if file.from.is_empty() { "" } else { " at " };
            printable(&format!("cannot write {}: the value{at}{} {why}", file.path.display(), file.from))
        };
        let found = value.pointer(&file.from).ok_or_else(|| misfit("is missing".to_owned()))?;
        let text = file.format.render(found).map_err(misfit)?;
        let digest = if file.format == Format::Artifact {
            let id: ArtifactId = text.parse().map_err(|error| misfit(format!("names no artifact: {error}")))?;
            artifacts.push(id);
            id.into()
        } else {
            let digest = Digest::of(text.as_bytes());
            contents.insert(digest, text.into_bytes());
            digest
        };
        plan.files.insert(file.path.clone(), Entry::File { digest, access: file.access });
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
    Ok(Planned { plan, contents, artifacts, secrets })
}
