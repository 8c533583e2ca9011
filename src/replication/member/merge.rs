//! Merges two edits of an object against the version that both were made on.
//!
//! That version is gone by then, from the bucket and from the cluster. What remains of it is a keyed hash of each
//! field, in the copy's stamp, which is enough to tell which side has changed a field.

use std::collections::{BTreeMap, BTreeSet};

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use serde::{Deserialize, Serialize};

use crate::replication::protocol::{Content, Fingerprint, Map, to_json};

/// An object with more fields has no hashes and is not merged. This keeps a stamp under 17 KiB.
const MAX_FIELDS: usize = 1_024;
/// A certificate is of no use with another's key.
const TLS_TYPE: &str = "kubernetes.io/tls";

type NameHash = [u8; 4];
type ValueHash = [u8; 8];

/// What is merged as one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
enum Field<'a> {
    Label(&'a str),
    Annotation(&'a str),
    Immutable,
    /// A key of `data` or `binaryData`. No object has it in both.
    Key(&'a str),
    /// All keys, and a Secret's type.
    Data,
}

impl<'a> Field<'a> {
    fn all(content: &'a Content) -> impl Iterator<Item = Self> {
        let keys = |map: &'a Map| map.keys().map(String::as_str);
        let metadata = keys(&content.labels).map(Self::Label).chain(keys(&content.annotations).map(Self::Annotation));
        let data = keys(&content.data).chain(keys(&content.binary_data)).map(Self::Key);
        metadata.chain(data).chain([Self::Immutable, Self::Data])
    }

    /// `None` if `content` does not have the field.
    fn value(self, content: &Content) -> Option<Vec<u8>> {
        match self {
            Self::Label(key) => content.labels.get(key).map(to_json),
            Self::Annotation(key) => content.annotations.get(key).map(to_json),
            Self::Immutable => Some(to_json(&content.immutable)),
            Self::Key(key) => match (content.data.get(key), content.binary_data.get(key)) {
                (None, None) => None,
                found => Some(to_json(&found)),
            },
            Self::Data => Some(to_json(&(&content.secret_type, &content.data, &content.binary_data))),
        }
    }

    fn copy(self, from: &Content, to: &mut Content) {
        let copy_key = |key: &str, from: &Map, to: &mut Map| match from.get(key) {
            Some(value) => drop(to.insert(key.to_owned(), value.clone())),
            None => drop(to.remove(key)),
        };
        match self {
            Self::Label(key) => copy_key(key, &from.labels, &mut to.labels),
            Self::Annotation(key) => copy_key(key, &from.annotations, &mut to.annotations),
            Self::Immutable => to.immutable = from.immutable,
            Self::Key(key) => {
                copy_key(key, &from.data, &mut to.data);
                copy_key(key, &from.binary_data, &mut to.binary_data);
            }
            Self::Data => {
                to.secret_type.clone_from(&from.secret_type);
                to.data.clone_from(&from.data);
                to.binary_data.clone_from(&from.binary_data);
            }
        }
    }

    fn hash(self, content: &Content, hash: &impl Fn(&[u8]) -> Fingerprint) -> (NameHash, Option<ValueHash>) {
        let name = to_json(&self);
        (hash(&name).prefix(), self.value(content).map(|value| hash(&[&name[..], &value].concat()).prefix()))
    }
}

/// The hashes of one version's fields. It is empty if they are not known.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub(crate) struct FieldHashes(BTreeMap<NameHash, ValueHash>);

impl FieldHashes {
    pub(super) fn of(content: &Content, hash: &impl Fn(&[u8]) -> Fingerprint) -> Self {
        if Field::all(content).nth(MAX_FIELDS).is_some() {
            return Self::default();
        }
        let hashes = Field::all(content).map(|field| field.hash(content, hash));
        Self(hashes.filter_map(|(name, value)| Some((name, value?))).collect())
    }

    pub(super) fn are_known(&self) -> bool {
        !self.0.is_empty()
    }

    /// The labels and annotations of `content` that are as they were.
    pub(super) fn unchanged_metadata(&self, content: &Content, hash: &impl Fn(&[u8]) -> Fingerprint) -> Content {
        let mut unchanged = Content::default();
        let metadata = Field::all(content).filter(|field| matches!(field, Field::Label(_) | Field::Annotation(_)));
        for field in metadata.filter(|field| self.is_unchanged(*field, content, hash)) {
            field.copy(content, &mut unchanged);
        }
        unchanged
    }

    fn is_unchanged(&self, field: Field<'_>, content: &Content, hash: &impl Fn(&[u8]) -> Fingerprint) -> bool {
        let (name, value) = field.hash(content, hash);
        self.are_known() && self.0.get(&name) == value.as_ref()
    }
}

impl From<FieldHashes> for String {
    fn from(FieldHashes(hashes): FieldHashes) -> Self {
        BASE64.encode(hashes.iter().flat_map(|(name, value)| name.iter().chain(value)).copied().collect::<Vec<_>>())
    }
}

impl TryFrom<String> for FieldHashes {
    type Error = base64::DecodeError;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let bytes = BASE64.decode(text)?;
        let pairs = bytes.chunks(size_of::<(NameHash, ValueHash)>());
        Ok(Self(pairs.filter_map(|pair| Some((*pair.first_chunk()?, *pair.last_chunk()?))).collect()))
    }
}

/// The result of a merge.
pub(super) struct Merged {
    pub(super) content: Content,
    /// Whether both sides changed a field differently. `content` then has `theirs` for it.
    pub(super) has_conflict: bool,
}

/// `theirs`, with every change of `ours` to a field that `theirs` left as it was in `base`.
pub(super) fn merge(
    base: &FieldHashes,
    ours: &Content,
    theirs: &Content,
    hash: &impl Fn(&[u8]) -> Fingerprint,
) -> Merged {
    let data_is_one = ours.secret_type != theirs.secret_type || ours.secret_type.as_deref() == Some(TLS_TYPE);
    let counts = |field: &Field<'_>| match field {
        Field::Key(_) => !data_is_one,
        Field::Data => data_is_one,
        Field::Label(_) | Field::Annotation(_) | Field::Immutable => true,
    };
    let fields: BTreeSet<_> = Field::all(ours).chain(Field::all(theirs)).filter(counts).collect();
    let mut merged = Merged { content: theirs.clone(), has_conflict: false };
    for field in fields.into_iter().filter(|field| field.value(ours) != field.value(theirs)) {
        if base.is_unchanged(field, theirs, hash) {
            field.copy(ours, &mut merged.content);
        } else if !base.is_unchanged(field, ours, hash) {
            merged.has_conflict = true;
        }
    }
    merged
}

#[cfg(test)]
mod tests {
    use rand::rngs::StdRng;
    use rand::{RngExt, SeedableRng};

    use super::*;
    use crate::replication::protocol::Identity;

    fn merged(base: &Content, ours: &Content, theirs: &Content) -> Merged {
        let identity = Identity::generate(&mut StdRng::seed_from_u64(0));
        let hash = |bytes: &[u8]| identity.fingerprint("secret/db", bytes);
        let stored = serde_json::to_string(&FieldHashes::of(base, &hash)).unwrap();
        merge(&serde_json::from_str(&stored).unwrap(), ours, theirs, &hash)
    }

    fn secret(secret_type: &str, data: &[(&str, &str)]) -> Content {
        let data = data.iter().map(|&(key, value)| (key.to_owned(), value.to_owned())).collect();
        Content { secret_type: Some(secret_type.to_owned()), data, ..Content::default() }
    }

    #[test]
    fn hashes_give_what_a_merge_against_the_base_itself_would() {
        let maps = |content: &Content| [content.labels.clone(), content.annotations.clone(), content.data.clone()];
        let mut rng = StdRng::seed_from_u64(1);
        for _ in 0..300 {
            let mut map = || -> Map {
                let mut value = || [None, Some(""), Some("x")][rng.random_range(0..3)];
                ["a", "b"].into_iter().filter_map(|key| Some((key.to_owned(), value()?.to_owned()))).collect()
            };
            let [base, ours, theirs] =
                [(); 3].map(|()| Content { labels: map(), annotations: map(), data: map(), ..Content::default() });
            let (result, mut has_conflict) = (merged(&base, &ours, &theirs), false);
            for (index, key) in (0..3).flat_map(|index| [(index, "a"), (index, "b")]) {
                let [base, ours, theirs, result] =
                    [&base, &ours, &theirs, &result.content].map(|content| maps(content)[index].get(key).cloned());
                assert_eq!(&result, if theirs == base { &ours } else { &theirs });
                has_conflict |= ours != base && theirs != base && ours != theirs;
            }
            assert_eq!(result.has_conflict, has_conflict);
        }
    }

    #[test]
    fn a_tls_secrets_data_is_never_mixed() {
        let pair = |kind, certificate, key| secret(kind, &[("tls.crt", certificate), ("tls.key", key)]);
        let merge = |kind| merged(&pair(kind, "1", "1"), &pair(kind, "2", "1"), &pair(kind, "1", "3"));
        let (tls, opaque) = (merge(TLS_TYPE), merge("Opaque"));
        assert!(tls.has_conflict && tls.content == pair(TLS_TYPE, "1", "3"));
        assert!(!opaque.has_conflict && opaque.content == pair("Opaque", "2", "3"));
    }

    #[test]
    fn a_new_type_comes_with_its_data_or_not_at_all() {
        let (base, retyped) = (secret("Opaque", &[("a", "1")]), secret("example.com/other", &[("b", "1")]));
        assert!(merged(&base, &retyped, &base).content == retyped);
        let result = merged(&base, &retyped, &secret("Opaque", &[("a", "2")]));
        assert!(result.has_conflict && result.content == secret("Opaque", &[("a", "2")]));
    }

    #[test]
    fn an_object_with_too_many_fields_conflicts_as_a_whole() {
        let keys = (0..MAX_FIELDS).map(|index| (index.to_string(), String::new()));
        let base = Content { data: keys.collect(), ..Content::default() };
        let result = merged(&base, &Content { immutable: true, ..base.clone() }, &base);
        assert!(result.has_conflict && result.content == base);
    }
}
