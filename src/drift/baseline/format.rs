//! The baseline as it is stored: JSON, with each path written once however many resources have it.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::pins::{Acceptance, Baseline, Digest, HashKey, ResourceBaseline};

const VERSION: u32 = 1;

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum BaselineError {
    #[error("it is in format {0}, and this version of splitkey reads format {VERSION}")]
    Version(u32),
    #[error("it is damaged, or is not a drift baseline")]
    Damaged,
    #[error("it describes {found}, not {wanted}")]
    Scope { found: String, wanted: String },
}

#[derive(Deserialize)]
struct Header {
    version: u32,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Stored {
    version: u32,
    key: HashKey,
    scope: String,
    last_acceptance: Option<Digest>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    last_withdrawal: Option<Digest>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    acceptances: Vec<Acceptance>,
    paths: Vec<String>,
    resources: BTreeMap<String, ResourceBaseline<usize>>,
}

impl Baseline {
    pub(crate) fn encode(&self) -> Vec<u8> {
        let (mut paths, mut places) = (Vec::new(), BTreeMap::new());
        let mut place = |path: &String| {
            Some(*places.entry(path.clone()).or_insert_with(|| {
                paths.push(path.clone());
                paths.len() - 1
            }))
        };
        let resources = rekey(&self.resources, &mut place).unwrap_or_default();
        let (key, scope, acceptances) = (self.key.clone(), self.scope.clone(), self.acceptances.clone());
        let Self { last_acceptance, last_withdrawal, .. } = *self;
        serde_json::to_vec(&Stored {
            version: VERSION,
            key,
            scope,
            last_acceptance,
            last_withdrawal,
            acceptances,
            paths,
            resources,
        })
        .unwrap_or_default()
    }

    /// If it takes more than `max_bytes`, this leaves out what release 0.1 did without, which may make it fit.
    pub(crate) fn encode_within(&self, max_bytes: usize) -> Vec<u8> {
        Some(self.encode()).filter(|bytes| bytes.len() <= max_bytes).unwrap_or_else(|| {
            let mut smaller = self.clone();
            smaller.resources.values_mut().for_each(|resource| resource.declared.clear());
            smaller.encode()
        })
    }

    pub(crate) fn decode(bytes: &[u8], wanted_scope: &str) -> Result<Self, BaselineError> {
        let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes);
        let Header { version } = serde_json::from_slice(bytes).map_err(|_| BaselineError::Damaged)?;
        if version != VERSION {
            return Err(BaselineError::Version(version));
        }
        let Stored { key, scope, last_acceptance, last_withdrawal, acceptances, paths, resources, .. } =
            serde_json::from_slice(bytes).map_err(|_| BaselineError::Damaged)?;
        if scope != wanted_scope {
            return Err(BaselineError::Scope { found: scope, wanted: wanted_scope.to_owned() });
        }
        let resources = rekey(&resources, &mut |place| paths.get(*place).cloned()).ok_or(BaselineError::Damaged)?;
        Ok(Self { key, scope, last_acceptance, last_withdrawal, resources, acceptances })
    }
}

fn rekey<A: Ord, B: Ord>(
    resources: &BTreeMap<String, ResourceBaseline<A>>,
    convert: &mut impl FnMut(&A) -> Option<B>,
) -> Option<BTreeMap<String, ResourceBaseline<B>>> {
    let resource = |(name, resource_baseline): (&String, &ResourceBaseline<A>)| {
        let pins =
            resource_baseline.pins.iter().map(|(path, pin)| Some((convert(path)?, *pin))).collect::<Option<_>>()?;
        let declared = resource_baseline
            .declared
            .iter()
            .map(|(name, digest)| Some((convert(name)?, *digest)))
            .collect::<Option<_>>()?;
        let (accepted, first_seen) = (resource_baseline.accepted.clone(), resource_baseline.first_seen.clone());
        Some((name.clone(), ResourceBaseline { basis: resource_baseline.basis, declared, pins, accepted, first_seen }))
    };
    resources.iter().map(resource).collect()
}
