//! Finds out what a login may do with a bucket, and changes nothing.

use std::time::{Duration, Instant};

use async_nats::HeaderMap;
use bytes::Bytes;
use serde_json::Value;

use super::connection::permission_denied;
use super::{Bucket, Error};
use crate::contract::Revision;

/// No key is ever at this revision.
const NEVER: Revision = Revision::new(i64::MAX.unsigned_abs());
/// The server acknowledges no subscription. Its denial is sent before the answer to a later request, and the client
/// reports it by a task of its own, which is given this long.
const DENIAL_WITHIN: Duration = Duration::from_millis(500);

impl Bucket {
    /// The stream's details, as the JetStream API gives them.
    pub(crate) async fn stream_details(&self) -> Result<Value, Error> {
        self.connection().api(&format!("STREAM.INFO.{}", self.name().stream()), &Value::Null).await
    }

    /// Tries a write whose compare-and-set cannot succeed.
    pub(crate) async fn probe_write(&self, key: &str) -> Result<(), Error> {
        reached_jetstream(self.write_entry(key, NEVER, HeaderMap::new(), Bytes::new()).await)
    }

    /// Calls the JetStream API with a request that it cannot read. `operation` is what follows `$JS.API.`.
    pub(crate) async fn probe_api(&self, operation: &str) -> Result<(), Error> {
        reached_jetstream(self.connection().api::<Value>(operation, &"probe".into()).await)
    }

    pub(crate) async fn probe_subscription(&self, subject: &str) -> Result<(), Error> {
        let (connection, began) = (self.connection(), Instant::now());
        let _subscription = connection.client().subscribe(subject.to_owned()).await;
        self.info().await.ok();
        let denial = connection.monitor().subscription_denial(|denied| denied.subject == subject && denied.at >= began);
        tokio::time::timeout(DENIAL_WITHIN, denial)
            .await
            .map_or(Ok(()), |_| Err(permission_denied("subscribe", subject)))
    }
}

/// A refusal by JetStream shows that the request got past the permissions.
fn reached_jetstream<T>(answer: Result<T, Error>) -> Result<(), Error> {
    answer.err().filter(|error| error.broker_code().is_none()).map_or(Ok(()), Err)
}
