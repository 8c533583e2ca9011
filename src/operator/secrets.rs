//! Reads the Secrets that Records and Fleets deliver.

use std::sync::Arc;
use std::time::Duration;

use super::shared::Operator;
use crate::api::v1alpha1::SecretBinding;
use crate::api::{ObjectName, Problem};
use crate::record::{FoundSecrets, RecordObject, Secrets};

const SWEEP_EVERY: Duration = Duration::from_mins(1);

impl Operator {
    /// Those of the named Secrets that exist. Fails only if the API server does.
    pub(super) async fn find_secrets(&self, namespace: &str, named: &[SecretBinding]) -> Result<FoundSecrets, Problem> {
        let mut found = FoundSecrets::default();
        for binding in named {
            let name = ObjectName::new(namespace, &binding.secret_key_ref.name);
            found.0.extend(self.secrets.get(&name).await?.map(|data| (name.name, data)));
        }
        Ok(found)
    }

    /// A Record's secrets, and whom they are sealed to. Fails only if the API server does.
    pub(super) async fn read_secrets(
        &self,
        object: &RecordObject,
        named: &[SecretBinding],
    ) -> Result<Secrets, Problem> {
        // No Secret is read for a Record that may not send it, such as a guest.
        if let Err(refusal) = self.read(|index| index.recipient(object)) {
            return Ok(Secrets::Read(Err(refusal), FoundSecrets::default()));
        }
        let found = self.find_secrets(object.id.namespace(), named).await?;
        // Asked again, since the device may have been revoked while the API server was answering.
        Ok(Secrets::Read(self.read(|index| index.recipient(object)).map(Box::new), found))
    }
}

/// Drops from memory the Secrets that nothing names any more.
pub(super) async fn sweep(operator: Arc<Operator>) {
    loop {
        tokio::time::sleep(SWEEP_EVERY).await;
        let unread = operator.secrets.names().into_iter().filter(|name| !operator.read(|it| it.is_secret_read(name)));
        unread.for_each(|name| operator.secrets.forget(&name));
    }
}
