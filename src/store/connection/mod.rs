mod failure;

use std::sync::Arc;
use std::time::Duration;
use std::{fmt, future};

use async_nats::connection::State;
use async_nats::{
    Client, ConnectError, ConnectErrorKind, ConnectOptions, HeaderMap, Message, Request, RequestErrorKind, ServerAddr,
};
use bytes::Bytes;
use rustls::crypto::{CryptoProvider, aws_lc_rs};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio::sync::{Semaphore, watch};

use super::error::Refusal;
use super::link::{self, MAX_IN_FLIGHT, Monitor};
use super::{Error, ErrorKind, Link};
use crate::contract::{Grammar, Revision, in_domain};

const OLDEST_SERVER: (u64, u64) = (2, 12);
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(10);
/// Three unanswered pings end a link that died without a word.
const PING_INTERVAL: Duration = Duration::from_secs(10);
/// Room for the 32 MiB that flow control lets a server send ahead, even in the smallest entries.
const SUBSCRIPTION_CAPACITY: usize = 1 << 20;
/// How long a denied inbox is taken as denied before a new link tries it again.
const INBOX_RETRY: Duration = Duration::from_secs(30);
/// A server closes the connection on a protocol line above 4,096 bytes, and the line holds an inbox too.
const MAX_SUBJECT: usize = 3072;

/// A connection to JetStream. Clones share it, and it closes with the last of them.
///
/// It reconnects for as long as it lives. A request never waits for that: it fails at once while the link is down, or
/// when the broker denies it, and otherwise within the options' request timeout.
#[derive(Clone)]
pub struct Connection(Arc<Shared>);

struct Shared {
    client: Client,
    domain: Option<String>,
    inbox_prefix: String,
    monitor: Arc<Monitor>,
    in_flight: Semaphore,
    /// Why the latest attempt to restore the link failed.
    failure: Option<watch::Receiver<Option<String>>>,
}

impl Connection {
    /// Connects to one of `servers`, which are `nats://`, `tls://`, `ws://` or `wss://` URLs. `js_domain` names the
    /// JetStream domain that holds the buckets, which a client behind a leaf node needs.
    ///
    /// Credentials, TLS and the inbox prefix come from `options`; a user name or password in a URL is not used. The
    /// options' event callback, reconnect delay, ping interval and subscription capacity are replaced. With
    /// `retry_on_initial_connect` this returns at once, with the link still down.
    ///
    /// If the process has no default crypto provider for rustls yet, this makes it aws-lc-rs.
    ///
    /// # Errors
    /// [`Unavailable`](ErrorKind::Unavailable), [`AuthenticationFailed`](ErrorKind::AuthenticationFailed),
    /// [`ServerTooOld`](ErrorKind::ServerTooOld) below nats-server 2.12, or [`Invalid`](ErrorKind::Invalid) for a bad
    /// URL or domain.
    pub async fn open(servers: &[String], options: ConnectOptions, js_domain: Option<&str>) -> Result<Self, Error> {
        Self::connect(servers, options.subscription_capacity(SUBSCRIPTION_CAPACITY), js_domain, None).await
    }

    /// Like [`open`](Self::open), but while the link is down, errors say why the latest attempt to restore it failed.
    #[cfg(feature = "agent")]
    pub(crate) async fn open_explained(
        servers: &[String],
        options: ConnectOptions,
        js_domain: Option<&str>,
    ) -> Result<Self, Error> {
        let (report, failure) = watch::channel(None);
        // Only this callback learns why an attempt failed. It leaves the choice of a server to the client.
        let options = options.reconnect_to_server_callback(move |servers, _| {
            report.send_replace(servers.iter().find_map(last_failure));
            future::ready(None)
        });
        Self::connect(servers, options.subscription_capacity(SUBSCRIPTION_CAPACITY), js_domain, Some(failure)).await
    }

    /// Like [`open`](Self::open), for core NATS messages. Those have no flow control, so far fewer are buffered.
    #[cfg(feature = "kubernetes")]
    pub(crate) async fn open_for_pings(
        servers: &[String],
        options: ConnectOptions,
        js_domain: Option<&str>,
    ) -> Result<Self, Error> {
        Self::connect(servers, options.subscription_capacity(1 << 16), js_domain, None).await
    }

    async fn connect(
        servers: &[String],
        options: ConnectOptions,
        js_domain: Option<&str>,
        failure: Option<watch::Receiver<Option<String>>>,
    ) -> Result<Self, Error> {
        if let Some(domain) = js_domain.filter(|domain| !Grammar::Id.accepts(domain)) {
            let message = format!("{domain:?} is not a JetStream domain: use {}", Grammar::Id.description());
            return Err(Error::new(ErrorKind::Invalid, message));
        }
        let addresses = addresses(servers)?;
        // The client asks rustls for the default provider, which panics if none is set and the program links two.
        if CryptoProvider::get_default().is_none() {
            aws_lc_rs::default_provider().install_default().ok();
        }
        let monitor = Arc::new(Monitor::new());
        let (for_events, for_delays) = (monitor.clone(), monitor.clone());
        let client = options
            .event_callback(move |event| {
                for_events.observe(&event);
                future::ready(())
            })
            .reconnect_delay_callback(move |attempt| for_delays.delay_before(attempt))
            .ping_interval(PING_INTERVAL)
            .connect(addresses.as_slice())
            .await
            .map_err(|error| connect_error(&addresses, &error))?;

        let inbox_prefix = client.new_inbox().trim_end_matches(|c| c != '.').to_owned();
        let domain = js_domain.map(str::to_owned);
        let in_flight = Semaphore::new(MAX_IN_FLIGHT);
        let connection = Self(Arc::new(Shared { client, domain, inbox_prefix, monitor, in_flight, failure }));
        if connection.client().try_server_info().is_some() {
            connection.check_version()?;
            // Events trail the client's state. The first is awaited here, lest a caller take it for a reconnect.
            connection.link_changes().wait_for(|link| link.connected || link.losses > 0).await.ok();
        }
        Ok(connection)
    }

    /// The client underneath.
    pub fn client(&self) -> &Client {
        &self.0.client
    }

    /// The most bytes that the server takes in one message, headers included.
    pub fn max_payload(&self) -> usize {
        self.client().max_payload()
    }

    /// Whether the link is up.
    pub fn is_connected(&self) -> bool {
        self.client().connection_state() == State::Connected
    }

    /// Changes each time that the link is lost or restored.
    pub fn link_changes(&self) -> watch::Receiver<Link> {
        self.0.monitor.link.subscribe()
    }

    /// Calls the JetStream API. `operation` is what follows `$JS.API.`, and a null `body` is sent as none.
    pub(crate) async fn api<T: DeserializeOwned>(&self, operation: &str, body: &Value) -> Result<T, Error> {
        let payload = if body.is_null() { Bytes::new() } else { body.to_string().into() };
        self.request(&format!("$JS.API.{operation}"), HeaderMap::new(), payload).await
    }

    /// Stores a message under `subject`, which starts with `$KV.` or `$O.`.
    pub(crate) async fn publish(&self, subject: &str, headers: HeaderMap, payload: Bytes) -> Result<Revision, Error> {
        #[derive(Deserialize)]
        struct Ack {
            seq: Revision,
        }

        let (size, limit) = (wire_size(&headers) + payload.len(), self.max_payload());
        if size > limit {
            let message = format!(
                "the value for {subject} takes {size} bytes with its headers, but the server's max_payload is {limit}"
            );
            return Err(Error::new(ErrorKind::TooLarge, message));
        }
        Ok(self.request::<Ack>(subject, headers, payload).await?.seq)
    }

    /// Waits for the link to be up, but no longer than `patience`.
    pub(super) async fn await_link(&self, patience: Duration) {
        tokio::time::timeout(patience, self.link_changes().wait_for(|link| link.connected)).await.ok();
    }

    /// Fails if the server that the link now leads to is too old.
    pub(super) fn check_version(&self) -> Result<(), Error> {
        let Some(server) = self.client().try_server_info().filter(|server| !is_supported(&server.version)) else {
            return Ok(());
        };
        let (name, version, (major, minor)) = (server.server_name, server.version, OLDEST_SERVER);
        let message = format!("NATS server {name:?} has version {version:?}: upgrade it to {major}.{minor} or later");
        Err(Error::new(ErrorKind::ServerTooOld, message))
    }

    /// Starts to listen for denials now, and resolves when the broker denies a publish to `subject`.
    pub(super) fn denial_of(&self, subject: &str) -> impl Future<Output = Error> + Send + use<> {
        // A server inside the domain takes the domain's prefix off before it looks at permissions.
        let denial = self.0.monitor.expect_publish([subject.to_owned(), self.routed(subject)]);
        async move {
            match denial.await {
                Ok(subject) => permission_denied("publish", &subject),
                Err(_) => future::pending().await,
            }
        }
    }

    async fn request<T: DeserializeOwned>(&self, subject: &str, headers: HeaderMap, body: Bytes) -> Result<T, Error> {
        let timeout = self.client().timeout().unwrap_or(DEFAULT_TIMEOUT);
        decode(subject, &self.request_within(timeout, subject, headers, body).await?.payload)
    }

    pub(super) async fn request_within(
        &self,
        timeout: Duration,
        subject: &str,
        headers: HeaderMap,
        body: Bytes,
    ) -> Result<Message, Error> {
        if subject.len() > MAX_SUBJECT {
            let message = format!("the subject {subject:.80}... is longer than {MAX_SUBJECT} bytes");
            return Err(Error::new(ErrorKind::Invalid, message));
        }
        tokio::time::timeout(timeout, self.exchange(subject, headers, body)).await.map_err(|_| {
            Error::new(ErrorKind::Unavailable, format!("NATS did not answer {subject} within {timeout:?}"))
        })?
    }

    async fn exchange(&self, subject: &str, headers: HeaderMap, body: Bytes) -> Result<Message, Error> {
        let _permit = self.0.in_flight.acquire().await;
        let mut link = self.link_changes();
        let losses = link.borrow().losses;
        // The client would queue the request and send it much later, perhaps to a bucket that has been replaced.
        self.check_link()?;

        let denial = self.denial_of(subject);
        let request = Request { payload: Some(body), headers: Some(headers), timeout: Some(None), inbox: None };
        tokio::select! {
            biased;
            error = self.inbox_denial() => Err(error),
            answer = self.client().send_request(self.routed(subject), request) => {
                answer.map_err(|error| request_error(subject, &error))
            }
            error = denial => Err(error),
            error = link::lost(&mut link, losses) => Err(error),
        }
    }

    pub(super) fn check_link(&self) -> Result<(), Error> {
        if self.is_connected() {
            Ok(())
        } else if self.0.monitor.obstacles.borrow().login_refused {
            Err(Error::new(ErrorKind::AuthenticationFailed, "NATS no longer accepts the credentials"))
        } else {
            let cause = self.0.failure.as_ref().and_then(|failure| failure.borrow().clone());
            let cause = cause.map(|cause| format!(": {cause}")).unwrap_or_default();
            Err(Error::new(ErrorKind::Unavailable, format!("the connection to NATS is down{cause}")))
        }
    }

    /// Resolves if the broker has denied this link its inbox, without which no answer can arrive.
    async fn inbox_denial(&self) -> Error {
        let denied =
            self.0.monitor.subscription_denial(|denied| denied.subject.starts_with(&self.0.inbox_prefix)).await;
        if denied.at.elapsed() > INBOX_RETRY {
            self.client().force_reconnect().await.ok();
        }
        permission_denied("subscribe", &format!("{}>", self.0.inbox_prefix))
    }

    pub(super) fn monitor(&self) -> &Monitor {
        &self.0.monitor
    }

    fn routed(&self, subject: &str) -> String {
        // Only JetStream's own subjects and those of KV buckets are mapped into a domain.
        in_domain(
            subject,
            self.0.domain.as_deref().filter(|_| subject.starts_with("$JS.") || subject.starts_with("$KV.")),
        )
    }
}

impl fmt::Debug for Connection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Connection").field("domain", &self.0.domain).finish_non_exhaustive()
    }
}

/// Parses the URLs and drops their credentials, so that no message or log can repeat them.
fn addresses(servers: &[String]) -> Result<Vec<ServerAddr>, Error> {
    if servers.is_empty() {
        return Err(Error::new(ErrorKind::Invalid, "no NATS server is named"));
    }
    let parse = |(index, server): (usize, &String)| {
        let mut url = server.parse::<ServerAddr>().ok().map(ServerAddr::into_inner);
        url.take_if(|url| url.set_username("").and(url.set_password(None)).is_ok())
            .and_then(|url| ServerAddr::from_url(url).ok())
            .ok_or_else(|| {
                let message = format!("NATS server {} is not a nats://, tls://, ws:// or wss:// URL", index + 1);
                Error::new(ErrorKind::Invalid, message)
            })
    };
    servers.iter().enumerate().map(parse).collect()
}

fn host_and_port(address: &ServerAddr) -> String {
    format!("{}:{}", address.host(), address.port())
}

#[cfg(feature = "agent")]
fn last_failure(server: &async_nats::Server) -> Option<String> {
    Some(format!("at {}, {}", host_and_port(&server.addr), failure::explain(server.last_error.as_ref()?)))
}

fn connect_error(addresses: &[ServerAddr], error: &ConnectError) -> Error {
    let hosts = addresses.iter().map(host_and_port).collect::<Vec<_>>().join(", ");
    let cause = failure::explain(&error.to_string());
    match error.kind() {
        ConnectErrorKind::AuthorizationViolation => {
            Error::new(ErrorKind::AuthenticationFailed, format!("NATS at {hosts} refused the credentials"))
        }
        ConnectErrorKind::Authentication => {
            Error::new(ErrorKind::AuthenticationFailed, format!("the credentials for NATS at {hosts} cannot sign"))
        }
        ConnectErrorKind::ServerParse | ConnectErrorKind::Configuration => {
            Error::new(ErrorKind::Invalid, format!("cannot connect to NATS at {hosts}: {cause}"))
        }
        _ => Error::new(ErrorKind::Unavailable, format!("cannot connect to NATS at {hosts}: {cause}")),
    }
}

fn request_error(subject: &str, error: &async_nats::RequestError) -> Error {
    let (kind, cause) = match error.kind() {
        RequestErrorKind::NoResponders if subject.starts_with("$KV.") => {
            (ErrorKind::Unavailable, "the bucket is missing, has no leader or is out of reach".to_owned())
        }
        RequestErrorKind::NoResponders => {
            (ErrorKind::Unavailable, "JetStream is off, in another domain or out of reach".to_owned())
        }
        RequestErrorKind::MaxPayloadExceeded => (ErrorKind::TooLarge, error.to_string()),
        RequestErrorKind::InvalidSubject => (ErrorKind::Invalid, error.to_string()),
        RequestErrorKind::TimedOut | RequestErrorKind::Other => (ErrorKind::Unavailable, error.to_string()),
    };
    Error::new(kind, format!("no answer to {subject}: {cause}"))
}

pub(super) fn permission_denied(action: &str, subject: &str) -> Error {
    Error::new(ErrorKind::PermissionDenied, format!("the NATS user has no permission to {action} to {subject}"))
}

fn decode<T: DeserializeOwned>(subject: &str, answer: &[u8]) -> Result<T, Error> {
    #[derive(Deserialize)]
    struct Outcome {
        error: Option<Refusal>,
    }

    let unreadable = |error| Error::new(ErrorKind::Internal, format!("cannot read the answer to {subject}: {error}"));
    match serde_json::from_slice::<Outcome>(answer).map_err(unreadable)?.error {
        Some(refusal) => Err(refusal.into_error(subject)),
        None => serde_json::from_slice(answer).map_err(unreadable),
    }
}

fn wire_size(headers: &HeaderMap) -> usize {
    let lines = headers.iter().flat_map(|(name, values)| {
        let name: &str = name.as_ref();
        values.iter().map(move |value| name.len() + ": \r\n".len() + value.as_str().len())
    });
    if headers.is_empty() { 0 } else { "NATS/1.0\r\n\r\n".len() + lines.sum::<usize>() }
}

fn is_supported(version: &str) -> bool {
    let mut numbers = version.trim().splitn(3, '.');
    let mut number = || numbers.next()?.parse::<u64>().ok();
    let release = number().zip(number());
    release >= Some(OLDEST_SERVER)
        && numbers.next().is_some_and(|patch| patch.starts_with(|c: char| c.is_ascii_digit()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_readable_version_from_2_12_on_is_supported() {
        for version in ["2.12.0", " 2.12.0-beta.1\n", "2.100.3", "3.0.0"] {
            assert!(is_supported(version), "{version}");
        }
        for version in ["2.11.9", "2.9.25", "1.99.0", "2.12", "2.12.x", "v2.12.0", ""] {
            assert!(!is_supported(version), "{version}");
        }
    }

    #[tokio::test]
    async fn rustls_is_not_left_to_choose_a_provider() {
        // The client refuses this pair before it opens a socket.
        let opened = Connection::open(&["ws://127.0.0.1".into()], ConnectOptions::new().require_tls(true), None).await;
        assert_eq!(opened.unwrap_err().kind(), ErrorKind::Invalid);
        assert!(CryptoProvider::get_default().is_some());
    }

    #[test]
    fn each_scheme_has_its_default_port() {
        let urls = ["a", "tls://a", "ws://a", "wss://a/nats", "wss://a:8443/nats"].map(String::from);
        let found: Vec<_> = addresses(&urls).unwrap().iter().map(host_and_port).collect();
        assert_eq!(found, ["a:4222", "a:4222", "a:80", "a:443", "a:8443"]);
    }

    #[test]
    fn credentials_in_a_url_go_no_further() {
        let parsed = addresses(&["nats://ada:hunter2@127.0.0.1:4222".into(), "hunter2@127.0.0.1".into()]).unwrap();
        assert!(!format!("{parsed:?}").contains("hunter2"));

        let error = addresses(&["127.0.0.1".into(), "http://ada:hunter2@127.0.0.1".into()]).unwrap_err();
        assert_eq!(error.to_string(), "NATS server 2 is not a nats://, tls://, ws:// or wss:// URL");
    }
}
