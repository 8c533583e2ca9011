//! Starts and stops one of the three roles.

use std::time::Duration;

use anyhow::{Context as _, anyhow};
use kube::Client;
use tokio::net::TcpListener;
use tokio::signal::unix::{SignalKind, signal};
use tokio::time::Instant;
use tracing::{info, warn};

use super::client::client;
use super::events::Events;
use super::health::{Health, Unready};
use super::lease::{LeaderElector, Leadership};
use super::logging::{self, LogFormat};
use super::metrics::Metrics;
use super::status::bounded;
use super::watch::Scope;
use super::{http, panic};
use crate::api::{GROUP, VERSION};

/// The flags that every role has.
#[derive(Clone, Debug, clap::Args)]
pub(crate) struct RoleArgs {
    /// Where to serve /metrics, /healthz and /readyz [default: 0.0.0.0, port 8080 for the operator, 8081 for the
    /// replicator, 8082 for the observer]
    #[arg(long, env = "SPLITKEY_METRICS_ADDR", value_name = "HOST:PORT")]
    metrics_addr: Option<String>,
    /// Work only while holding this role's Lease in the current namespace
    #[arg(long, env = "SPLITKEY_LEADER_ELECT")]
    leader_elect: bool,
    /// Serve only these namespaces [default: all]
    #[arg(long, env = "SPLITKEY_NAMESPACES", value_delimiter = ',', value_name = "A,B")]
    namespaces: Vec<String>,
    /// The form of the logs on standard error
    #[arg(long, env = "SPLITKEY_LOG_FORMAT", value_enum, default_value_t)]
    log_format: LogFormat,
    /// error, warn, info, debug or trace; or directives such as `info,splitkey::operator=debug`
    #[arg(long, env = "SPLITKEY_LOG_LEVEL", default_value = "info")]
    log_level: String,
}

pub(crate) struct Role<'a> {
    pub(crate) name: &'static str,
    /// Each shard has a Lease of its own.
    pub(crate) shard: Option<&'a str>,
    pub(crate) default_port: u16,
    /// The plurals of the CRDs that the role cannot start without.
    pub(crate) resources: &'static [&'static str],
}

/// The clients and shared services that a role is given.
#[derive(Clone)]
pub(crate) struct Context {
    pub(crate) client: Client,
    pub(crate) scope: Scope,
    pub(crate) metrics: Metrics,
    pub(crate) events: Events,
    pub(crate) health: Health,
    pub(crate) leadership: Leadership,
}

impl Role<'_> {
    /// Runs `work` until SIGTERM or Ctrl-C, or with an error until it fails or the Lease is lost.
    ///
    /// `work` drops the [`Unready`] once its caches are filled. It is stopped by being dropped, so it must be safe at
    /// any await, as it must for a crash, and must own its tasks, in a `JoinSet` for instance.
    pub(crate) async fn run<Work>(
        self,
        args: RoleArgs,
        work: impl FnOnce(Context, Unready) -> Work,
    ) -> anyhow::Result<()>
    where
        Work: Future<Output = anyhow::Result<()>>,
    {
        logging::init(args.log_format, &args.log_level).context("--log-level is not valid")?;
        panic::log_panics();
        let mut terminate = signal(SignalKind::terminate())?;
        let mut interrupt = signal(SignalKind::interrupt())?;
        let config =
            crate::kubeconfig::load(None, None).context("no cluster found: set KUBECONFIG, or run in a Pod")?;
        let client = client(config).context("cannot use the kubeconfig")?;
        let address = args.metrics_addr.unwrap_or_else(|| format!("0.0.0.0:{}", self.default_port));
        let listener = TcpListener::bind(&address).await.with_context(|| format!("cannot listen on {address}"))?;
        info!(role = self.name, version = env!("CARGO_PKG_VERSION"), metrics = %listener.local_addr()?, "starting");

        let (events, sending_events) = Events::new(client.clone(), format!("{GROUP}/{}", self.name));
        let context = Context {
            scope: Scope::new(client.clone(), args.namespaces),
            metrics: Metrics::new(self.name)?,
            health: Health::default(),
            leadership: Leadership::default(),
            events,
            client,
        };
        let starting = context.health.wait_for("the API server");
        let elector = args
            .leader_elect
            .then(|| LeaderElector::new(context.client.clone(), self.lease_name(), context.leadership.clone()));

        let outcome = tokio::select! {
            outcome = Box::pin(self.run_as_leader(&context, elector.as_ref(), starting, work)) => outcome,
            served = http::serve(listener, context.health.clone(), context.metrics.clone()) => served.map_err(Into::into),
            () = sending_events => Ok(()),
            _ = terminate.recv() => Ok(()),
            _ = interrupt.recv() => Ok(()),
        };
        context.leadership.expire_at(Instant::now());
        if let Some(elector) = elector {
            elector.release().await;
        }
        info!("stopped");
        outcome
    }

    fn lease_name(&self) -> String {
        ["splitkey", self.name].into_iter().chain(self.shard).collect::<Vec<_>>().join("-")
    }

    async fn run_as_leader<Work>(
        &self,
        context: &Context,
        elector: Option<&LeaderElector>,
        mut starting: Unready,
        work: impl FnOnce(Context, Unready) -> Work,
    ) -> anyhow::Result<()>
    where
        Work: Future<Output = anyhow::Result<()>>,
    {
        while let Some(missing) = self.missing(&context.client).await {
            if starting.now_for(&missing) {
                warn!("waiting for {missing}");
            }
            tokio::time::sleep(Duration::from_secs(1)).await;
        }
        if let Some(elector) = elector {
            // A standby is ready: a rollout would otherwise wait for the Lease that the old Pod still holds.
            drop(starting);
            elector.acquire().await;
            starting = context.health.wait_for("");
        }
        starting.now_for("the first list of its resources");
        context.metrics.leader.set(1);
        let lost = async {
            match elector {
                Some(elector) => elector.keep_renewing().await,
                None => std::future::pending().await,
            }
        };
        tokio::select! {
            outcome = work(context.clone(), starting) => outcome,
            () = lost => Err(anyhow!("the lease {} was lost; restart to stand by for it", self.lease_name())),
        }
    }

    /// Describes what the role must still wait for: the API server, or its CRDs. It asks discovery, which needs no
    /// right to read CRDs.
    async fn missing(&self, client: &Client) -> Option<String> {
        let served = match bounded(client.list_api_group_resources(&format!("{GROUP}/{VERSION}"))).await {
            Ok(list) => list.resources,
            Err(kube::Error::Api(status)) if status.code == 404 => Vec::new(),
            Err(error) => return Some(format!("the API server: {error}")),
        };
        let absent = self.resources.iter().filter(|plural| !served.iter().any(|resource| resource.name == **plural));
        let names: Vec<String> = absent.map(|plural| format!("{plural}.{GROUP}")).collect();
        (!names.is_empty()).then(|| format!("the missing CRDs {}", names.join(", ")))
    }
}
