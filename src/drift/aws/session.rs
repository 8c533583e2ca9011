//! The SDK clients for one identity and region, and the limits on their calls.

use std::collections::HashMap;
use std::num::NonZeroU32;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use aws_config::retry::RetryConfig;
use aws_config::sts::AssumeRoleProvider;
use aws_config::timeout::TimeoutConfig;
use aws_config::{BehaviorVersion, Region};
use aws_sdk_sts::config::retry::RetryPartition;
use aws_sdk_sts::config::{Credentials, SharedCredentialsProvider, SharedHttpClient};
use aws_sdk_sts::error::{ProvideErrorMetadata, SdkError};
use aws_smithy_http_client::tls::Provider;
use aws_smithy_http_client::tls::rustls_provider::CryptoMode;
use parking_lot::Mutex;
use prometheus::IntCounterVec;
use tokio::sync::Semaphore;

use super::failure::Failure;
use super::rate::RateLimit;
use crate::drift::schema::Schema;

/// Unless `AWS_MAX_ATTEMPTS` says otherwise. The SDK's three give up on throttling within seconds.
const ATTEMPTS: u32 = 6;
const ATTEMPT_TIMEOUT: Duration = Duration::from_secs(30);
/// Far more than any listing takes, so that a token that never ends cannot hold a run for ever.
pub(super) const MAX_PAGES: usize = 1000;

/// Account, region and type: an account may have private types.
type SchemaCache = Mutex<HashMap<[String; 3], (Instant, Arc<Schema>)>>;

/// What all runs of one process share.
pub(crate) struct Aws {
    http: SharedHttpClient,
    schemas: Arc<SchemaCache>,
    concurrency: usize,
    rate: Arc<RateLimit>,
    calls: Option<IntCounterVec>,
}

#[derive(Clone, Copy)]
pub(crate) struct Limits {
    /// The calls that one run has in flight.
    pub(crate) concurrency: usize,
    /// The calls a second that all runs together make to one account and region.
    pub(crate) rate: Option<NonZeroU32>,
}

/// Where to read, and as whom. What is left out comes from the SDK's usual sources.
#[derive(Default)]
pub(crate) struct Access {
    pub(crate) region: Option<String>,
    pub(crate) keys: Option<Credentials>,
    pub(crate) role_arn: Option<String>,
    pub(crate) external_id: Option<String>,
}

impl Aws {
    /// `calls` is labelled by operation and outcome.
    pub(crate) fn new(Limits { concurrency, rate }: Limits, calls: Option<IntCounterVec>) -> Self {
        let http =
            aws_smithy_http_client::Builder::new().tls_provider(Provider::Rustls(CryptoMode::AwsLc)).build_https();
        Self { http, schemas: Arc::default(), concurrency, rate: RateLimit::new(rate).into(), calls }
    }

    /// None if no region is given or configured. Makes no call: bad credentials show at the first one.
    pub(crate) async fn session(&self, access: Access) -> Option<Session> {
        let mut loader = aws_config::defaults(BehaviorVersion::latest())
            .http_client(self.http.clone())
            .timeout_config(TimeoutConfig::builder().operation_attempt_timeout(ATTEMPT_TIMEOUT).build());
        if std::env::var_os("AWS_MAX_ATTEMPTS").is_none() {
            loader = loader.retry_config(RetryConfig::standard().with_max_attempts(ATTEMPTS));
        }
        if let Some(region) = access.region {
            loader = loader.region(Region::new(region));
        }
        if let Some(keys) = access.keys {
            loader = loader.credentials_provider(keys);
        }
        let mut config = loader.load().await;
        let region = config.region()?.to_string();
        if let Some(role) = access.role_arn {
            let mut assume = AssumeRoleProvider::builder(role).session_name("splitkey-observer").configure(&config);
            if let Some(id) = access.external_id {
                assume = assume.external_id(id);
            }
            let provider = SharedCredentialsProvider::new(assume.build().await);
            config = config.into_builder().credentials_provider(provider).build();
        }
        // By default a process has one budget of retries, which one throttled account would spend for all.
        macro_rules! client {
            ($sdk:ident) => {{
                let own_budget = RetryPartition::custom(stringify!($sdk)).build();
                $sdk::Client::from_conf($sdk::config::Builder::from(&config).retry_partition(own_budget).build())
            }};
        }
        Some(Session {
            region,
            formation: client!(aws_sdk_cloudformation),
            control: client!(aws_sdk_cloudcontrol),
            ec2: client!(aws_sdk_ec2),
            lambda: client!(aws_sdk_lambda),
            route53: client!(aws_sdk_route53),
            sns: client!(aws_sdk_sns),
            sqs: client!(aws_sdk_sqs),
            sts: client!(aws_sdk_sts),
            account: OnceLock::new(),
            rate: self.rate.clone(),
            schemas: self.schemas.clone(),
            concurrency: self.concurrency,
            in_flight: Semaphore::new(self.concurrency),
            calls: self.calls.clone(),
        })
    }
}

/// One identity in one region, for one run.
pub(crate) struct Session {
    pub(crate) region: String,
    pub(crate) concurrency: usize,
    pub(super) formation: aws_sdk_cloudformation::Client,
    pub(super) control: aws_sdk_cloudcontrol::Client,
    pub(super) ec2: aws_sdk_ec2::Client,
    pub(super) lambda: aws_sdk_lambda::Client,
    pub(super) route53: aws_sdk_route53::Client,
    pub(super) sns: aws_sdk_sns::Client,
    pub(super) sqs: aws_sdk_sqs::Client,
    sts: aws_sdk_sts::Client,
    /// Known from the first answer on.
    account: OnceLock<String>,
    rate: Arc<RateLimit>,
    pub(super) schemas: Arc<SchemaCache>,
    in_flight: Semaphore,
    calls: Option<IntCounterVec>,
}

impl Session {
    /// The account's id, and the caller's ARN.
    pub(crate) async fn caller(&self) -> Result<(String, String), Failure> {
        let identity = self.call("GetCallerIdentity", self.sts.get_caller_identity().send()).await?;
        let account = identity.account.unwrap_or_default();
        self.learn_account(&account);
        Ok((account, identity.arn.unwrap_or_default()))
    }

    /// From now on the account's rate limit applies. The call that revealed the account is counted too.
    pub(super) fn learn_account(&self, account: &str) {
        if self.account.set(account.to_owned()).is_ok() {
            self.rate.reserve(account, &self.region, Instant::now().into());
        }
    }

    pub(super) fn call<T, E>(
        &self,
        operation: &'static str,
        request: impl Future<Output = Result<T, SdkError<E>>>,
    ) -> impl Future<Output = Result<T, Failure>>
    where
        E: ProvideErrorMetadata + std::error::Error + 'static,
    {
        // The SDK's futures take kilobytes, and would be copied into every future that awaits this one.
        let request = Box::pin(request);
        async move {
            let _permit = self.in_flight.acquire().await;
            if let Some(account) = self.account.get() {
                tokio::time::sleep(self.rate.reserve(account, &self.region, Instant::now().into())).await;
            }
            let answer = request.await.map_err(|error| Failure::of(operation, &error));
            if let Some(calls) = &self.calls {
                calls.with_label_values(&[operation, answer.as_ref().map_or_else(Failure::outcome, |_| "ok")]).inc();
            }
            answer
        }
    }
}

/// Follows `NextToken` to the end. A listing that breaks off is a failure, never a shorter listing.
pub(super) async fn all_pages<T, Page>(page: impl Fn(Option<String>) -> Page) -> Result<Vec<T>, Failure>
where
    Page: Future<Output = Result<(Option<Vec<T>>, Option<String>), Failure>>,
{
    let (mut all, mut token) = (Vec::new(), None);
    for _ in 0..MAX_PAGES {
        let (items, next) = page(token).await?;
        all.extend(items.into_iter().flatten());
        token = next.filter(|next| !next.is_empty());
        if token.is_none() {
            return Ok(all);
        }
    }
    Err(Failure::unreadable(format!("a listing has more than {MAX_PAGES} pages")))
}
