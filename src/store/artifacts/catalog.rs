//! Lists and removes artifacts, and the chunks of pushes that never ended.

use std::collections::BTreeMap;
use std::time::SystemTime;

use serde::de::IgnoredAny;
use serde_json::{Value, json};

use super::stream::{Artifacts, Meta};
use crate::store::{Error, ErrorKind};
use crate::trust::ArtifactId;

#[derive(Clone, Debug)]
pub(crate) struct StoredArtifact {
    pub(crate) id: ArtifactId,
    /// The name and the size of the file. `None` if its push has not ended.
    pub(crate) file: Option<(String, u64)>,
    pub(crate) pushed_at: SystemTime,
    nuid: String,
}

impl Artifacts {
    /// Oldest first. Objects that other tools have put in the store under other names are left out.
    pub(crate) async fn list(&self) -> Result<Vec<StoredArtifact>, Error> {
        let (mut all, mut sequence) = (Vec::new(), 0);
        let any_meta = format!("$O.{}.M.>", self.store);
        let mut chunks = self.counts(&self.chunk_subject(">")).await?;
        while let Some(message) = self.get(&json!({"seq": sequence + 1, "next_by_subj": any_meta})).await? {
            sequence = message.sequence;
            let Some(Meta { name, description, size, nuid, .. }) = Meta::parse(&message.payload) else { continue };
            chunks.remove(&self.chunk_subject(&nuid));
            let (file, pushed_at) = (Some((description, size)), message.time.into());
            all.extend(name.parse().ok().map(|id| StoredArtifact { id, file, pushed_at, nuid }));
        }
        for subject in chunks.keys() {
            let nuid = subject.rsplit('.').next().unwrap_or_default().to_owned();
            if let Some(id) = nuid.split_once('x').and_then(|(digits, _)| ArtifactId::from_hex(digits))
                && let Some(last) = self.last(subject).await?
            {
                all.push(StoredArtifact { id, file: None, pushed_at: last.time.into(), nuid });
            }
        }
        all.sort_by_key(|artifact| artifact.pushed_at);
        Ok(all)
    }

    /// The description goes first, so that nobody finds an artifact without its chunks.
    pub(crate) async fn remove(&self, artifact: &StoredArtifact) -> Result<(), Error> {
        if artifact.file.is_some() {
            self.purge(&self.meta_subject(artifact.id)).await?;
        }
        self.purge(&self.chunk_subject(&artifact.nuid)).await
    }

    pub(super) async fn purge(&self, subject: &str) -> Result<(), Error> {
        self.api::<IgnoredAny>("PURGE", &json!({"filter": subject})).await.map(drop)
    }

    /// How many messages each matching subject has.
    pub(super) async fn counts(&self, filter: &str) -> Result<BTreeMap<String, u64>, Error> {
        match self.api::<Value>("INFO", &json!({"subjects_filter": filter})).await {
            Ok(mut info) => {
                let subjects = info.pointer_mut("/state/subjects").map(Value::take).unwrap_or_default();
                Ok(serde_json::from_value(subjects).unwrap_or_default())
            }
            Err(error) if error.kind() == ErrorKind::NoSuchBucket => Ok(BTreeMap::new()),
            Err(error) => Err(error),
        }
    }
}
