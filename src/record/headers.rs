//! A [`WriterHeaders`] as NATS headers, which KV clients ignore.

use async_nats::HeaderMap;

use crate::contract::Part;
use crate::lifecycle::{Author, HeldRevision, RecordId, WriterHeaders};

/// The version of this format. A later one may add headers, and keeps the meaning of these.
const FORMAT: (&str, &str) = ("Splitkey-Format", "1");
const CLUSTER: &str = "Splitkey-Cluster";
const NAMESPACE: &str = "Splitkey-Namespace";
const RESOURCE: &str = "Splitkey-Resource";
const NAME: &str = "Splitkey-Name";
const UID: &str = "Splitkey-Uid";
const INSTANCE: &str = "Splitkey-Instance";
const GENERATION: &str = "Splitkey-Generation";
/// Present only if the value was made from a ConfigMap.
const SOURCE_VERSION: &str = "Splitkey-Source-Version";
/// Present only for a member of a Fleet.
const FLEET: &str = "Splitkey-Fleet";
/// An atomic key may end in `.spec` too, so the key alone does not say.
const PART: &str = "Splitkey-Part";

/// The server adds this when it copies a message, by Direct Get or republish, and the copy keeps all other headers.
const COPIED_FROM: &str = "Nats-Subject";

const PARTS: [(Part, &str); 3] = [(Part::Spec, "spec"), (Part::Status, "status"), (Part::Atomic, "atomic")];

fn fields(writer: &WriterHeaders, part: Part) -> impl Iterator<Item = (&'static str, String)> {
    let Author { cluster, record, uid, generation, source_version, fleet_revision } = &writer.author;
    let part = PARTS.iter().find(|(known, _)| *known == part).map_or("", |(_, name)| name);
    [
        (FORMAT.0, FORMAT.1.to_owned()),
        (CLUSTER, cluster.to_string()),
        (NAMESPACE, record.namespace().to_owned()),
        (RESOURCE, record.resource().to_owned()),
        (NAME, record.name().to_owned()),
        (UID, uid.to_string()),
        (INSTANCE, writer.instance.to_string()),
        (GENERATION, generation.to_string()),
        (PART, part.to_owned()),
    ]
    .into_iter()
    .chain(source_version.map(|version| (SOURCE_VERSION, version.to_string())))
    .chain(fleet_revision.as_ref().map(|revision| (FLEET, revision.to_string())))
}

/// Every value is a Kubernetes name, a number or the validated cluster name, so none can end a header line.
pub(crate) fn encode(writer: &WriterHeaders, part: Part) -> HeaderMap {
    let mut headers = HeaderMap::new();
    for (name, value) in fields(writer, part) {
        headers.insert(name, value);
    }
    headers
}

/// The most that a pinned write's headers take from the server's `max_payload`.
pub(crate) fn size(writer: &WriterHeaders) -> usize {
    const FRAME_AND_PIN: usize = "NATS/1.0\r\nNats-Expected-Last-Subject-Sequence: 18446744073709551615\r\n\r\n".len();
    FRAME_AND_PIN + fields(writer, Part::Atomic).map(|(name, value)| name.len() + value.len() + 4).sum::<usize>()
}

pub(crate) fn decode(headers: &HeaderMap) -> Option<(WriterHeaders, Part)> {
    let get = |name: &'static str| headers.get(name).map(async_nats::HeaderValue::as_str);
    if get(COPIED_FROM).is_some() {
        return None;
    }
    get(FORMAT.0)?;
    let author = Author {
        cluster: get(CLUSTER)?.into(),
        record: RecordId::new(get(RESOURCE)?, get(NAMESPACE)?, get(NAME)?),
        uid: get(UID)?.into(),
        generation: get(GENERATION)?.parse().ok()?,
        source_version: get(SOURCE_VERSION).and_then(|version| version.parse().ok()),
        fleet_revision: get(FLEET).and_then(HeldRevision::parse).map(Into::into),
    };
    let part = PARTS.iter().find(|(_, name)| Some(*name) == get(PART))?.0;
    Some((WriterHeaders { author, instance: get(INSTANCE)?.parse().ok()? }, part))
}

#[cfg(test)]
mod tests {
    use rand::seq::IndexedRandom;

    use super::*;
    use crate::fuzz;
    use crate::lifecycle::InstanceId;

    const FORMAT_1: [(&str, &str); 9] = [
        ("Splitkey-Format", "1"),
        ("Splitkey-Cluster", "eu"),
        ("Splitkey-Namespace", "shop"),
        ("Splitkey-Resource", "Record"),
        ("Splitkey-Name", "lobby"),
        ("Splitkey-Uid", "u-1"),
        ("Splitkey-Instance", "abababababababababababababababab"),
        ("Splitkey-Generation", "3"),
        ("Splitkey-Part", "spec"),
    ];

    fn stored() -> HeaderMap {
        let mut headers = HeaderMap::new();
        for (name, value) in FORMAT_1 {
            headers.insert(name, value);
        }
        headers
    }

    #[test]
    fn format_1_is_what_is_written_and_read() {
        let record = RecordId::new("Record", "shop", "lobby");
        let author = Author {
            cluster: "eu".into(),
            record,
            uid: "u-1".into(),
            generation: 3,
            source_version: None,
            fleet_revision: None,
        };
        let writer = WriterHeaders { author, instance: InstanceId([0xab; 16]) };
        assert_eq!(encode(&writer, Part::Spec), stored());
        assert_eq!(decode(&stored()), Some((writer, Part::Spec)));
    }

    #[test]
    fn fuzzed_headers_name_no_writer_or_one_that_reads_back_the_same() {
        fuzz::cases(2_000, |rng| {
            let (mut headers, (name, valid)) = (stored(), *FORMAT_1.choose(rng).unwrap());
            // No header can hold a line break.
            headers.insert(name, fuzz::mutated_text(valid, &[], rng).replace(['\r', '\n'], ""));
            let Some((writer, part)) = decode(&headers) else { return false };
            assert_eq!(decode(&encode(&writer, part)), Some((writer, part)));
            true
        });
    }

    #[test]
    fn a_copy_of_an_entry_names_no_writer() {
        let mut copy = stored();
        copy.insert("Nats-Subject", "$KV.b.k.spec");
        assert_eq!(decode(&copy), None);
    }
}
