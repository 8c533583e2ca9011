//! Reaches a bucket: through a Space and its Secrets, or by `--server` with no cluster at all.

use std::path::PathBuf;

use anyhow::{Context, Result, anyhow, bail, ensure};
use kube::ResourceExt;
use kube::api::ListParams;

use super::cluster::{Cluster, ClusterArgs, resource_of};
use crate::api::v1alpha1::{ProviderMode, Space, WatchMode};
use crate::api::{ObjectName, Reason};
use crate::contract::BucketName;
use crate::login::{self, Auth, Input, Tls};
use crate::runtime::{Identity, Login};
use crate::store::{self, Bucket, Connection, ErrorKind};

#[derive(clap::Args)]
#[command(next_help_heading = "Which bucket")]
pub(super) struct BucketArgs {
    /// The Space, as NAME or NAMESPACE/NAME [default: the namespace's only one]. With --server, the name that gives the
    /// bucket `cotal_records_<SPACE>`
    #[arg(long, env = "SPLITKEY_SPACE")]
    space: Option<String>,
    /// The bucket, by its own name, in place of the Space's
    #[arg(long, env = "SPLITKEY_BUCKET", value_parser = BucketName::new)]
    bucket: Option<BucketName>,
    #[command(flatten)]
    pub(super) route: Route,
    #[command(flatten)]
    pub(super) cluster: ClusterArgs,
}

#[derive(clap::Args)]
#[command(next_help_heading = "NATS")]
pub(super) struct Route {
    /// Use the Space's login at this address, such as that of a port-forward
    #[arg(long, env = "SPLITKEY_VIA", value_name = "URL", conflicts_with = "servers")]
    via: Option<String>,
    /// Read by leader reads and create no consumer [default: as the Space's `watch` says]
    #[arg(long, env = "SPLITKEY_POLL")]
    poll: bool,
    /// Go straight to these servers, with the login below, and ask no cluster
    #[arg(short = 's', long = "server", env = "SPLITKEY_SERVER", value_name = "URL", value_delimiter = ',')]
    #[arg(hide_env_values = true)]
    servers: Vec<String>,
    /// A file with a user JWT and its seed
    #[arg(long, env = "SPLITKEY_CREDS", value_name = "FILE", group = "login", requires = "servers")]
    creds: Option<PathBuf>,
    /// A file with an NKey seed
    #[arg(long, env = "SPLITKEY_NKEY", value_name = "FILE", group = "login", requires = "servers")]
    nkey: Option<PathBuf>,
    /// A token. Other users can see flags, so prefer the variable
    #[arg(long, env = "SPLITKEY_TOKEN", hide_env_values = true, group = "login", requires = "servers")]
    token: Option<String>,
    /// A user's name
    #[arg(long, env = "SPLITKEY_USER", group = "login", requires_all = ["servers", "password"])]
    user: Option<String>,
    /// The user's password. Other users can see flags, so prefer the variable
    #[arg(long, env = "SPLITKEY_PASSWORD", hide_env_values = true, requires = "user")]
    password: Option<String>,
    /// Require TLS, and trust these authorities
    #[arg(long, env = "SPLITKEY_TLS_CA", value_name = "FILE", requires = "servers")]
    tls_ca: Option<PathBuf>,
    /// A client certificate, for mutual TLS
    #[arg(long, env = "SPLITKEY_TLS_CERT", value_name = "FILE", requires_all = ["servers", "tls_key"])]
    tls_cert: Option<PathBuf>,
    /// Its private key
    #[arg(long, env = "SPLITKEY_TLS_KEY", value_name = "FILE", requires = "tls_cert")]
    tls_key: Option<PathBuf>,
    /// Start TLS before the server's greeting
    #[arg(long, env = "SPLITKEY_TLS_FIRST")]
    tls_first: bool,
    /// The JetStream domain that holds the bucket
    #[arg(long, env = "SPLITKEY_JS_DOMAIN", value_name = "DOMAIN", requires = "servers")]
    js_domain: Option<String>,
    /// The prefix of reply subjects
    #[arg(long, env = "SPLITKEY_INBOX_PREFIX", value_name = "PREFIX", requires = "servers")]
    inbox_prefix: Option<String>,
}

/// A bucket, and how to follow it.
pub(super) struct Access {
    pub(super) bucket: Bucket,
    pub(super) polls: bool,
}

/// `NAME` or `NAMESPACE/NAME`.
pub(super) fn space_name(text: &str, current: &str) -> ObjectName {
    if text.contains('/') { ObjectName::parse(text) } else { ObjectName::new(current, text) }
}

/// Adds the remedy to a failed read.
pub(super) fn explain(error: &store::Error) -> anyhow::Error {
    let remedy = match error.kind() {
        ErrorKind::PermissionDenied => "`splitkey grants reader` prints what a login needs, and --kind asks for less",
        ErrorKind::NoSuchBucket => "check --space or --bucket, and the JetStream domain",
        ErrorKind::AuthenticationFailed => "give a login with --creds, --nkey, --token, or --user and --password",
        ErrorKind::Unavailable => "check the address and the --tls flags, and that NATS runs with JetStream",
        _ => return anyhow!("{error}"),
    };
    anyhow!("{error}: {remedy}")
}

impl BucketArgs {
    /// `None` with `--server`.
    pub(super) async fn cluster(&self) -> Result<Option<Cluster>> {
        if self.route.is_direct() {
            return Ok(None);
        }
        self.cluster.connect().await.map(Some).map_err(|error| anyhow!("{error}; or reach NATS by --server"))
    }

    /// The Space that the flags mean. With `--server` it is a name and no more.
    pub(super) async fn space(&self, cluster: Option<&Cluster>) -> Result<ObjectName> {
        match (&self.space, cluster, &self.bucket) {
            (Some(space), ..) => Ok(space_name(space, cluster.map_or("", |cluster| &cluster.namespace))),
            (None, Some(cluster), _) => only_space(cluster).await,
            (None, None, Some(bucket)) => Ok(ObjectName::new("", bucket.as_str().trim_start_matches("cotal_records_"))),
            (None, None, None) => bail!("--server does not say which bucket: add --space or --bucket"),
        }
    }

    pub(super) async fn open(
        &self,
        cluster: Option<&Cluster>,
        name: &ObjectName,
        mode: ProviderMode,
    ) -> Result<Access> {
        let Some(cluster) = cluster else {
            return self.route.direct(self.bucket.clone().unwrap_or_else(|| BucketName::for_space(&name.name))).await;
        };
        let space = cluster.get::<Space>(name).await?;
        let space = space.with_context(|| format!("there is no Space {name}: check --space and -n"))?;
        let bucket = self.bucket.clone().map_or_else(|| space.bucket_name(mode), Ok)?;
        self.route.through(cluster, space, bucket).await
    }
}

async fn only_space(cluster: &Cluster) -> Result<ObjectName> {
    let namespace = &cluster.namespace;
    match cluster.list(&resource_of::<Space>(), Some(namespace), &ListParams::default()).await?.as_slice() {
        [only] => Ok(ObjectName::of(&only.metadata)),
        [] => bail!("there is no Space in {namespace}: choose a namespace with -n, or reach NATS by --server"),
        several => {
            let names = several.iter().map(ResourceExt::name_any).collect::<Vec<_>>().join(", ");
            bail!("choose one of the Spaces in {namespace} with --space: {names}")
        }
    }
}

impl Route {
    pub(super) fn is_direct(&self) -> bool {
        !self.servers.is_empty()
    }

    pub(super) async fn through(&self, cluster: &Cluster, mut space: Space, bucket: BucketName) -> Result<Access> {
        if let Some(via) = &self.via {
            space.spec.nats.servers = vec![via.clone()];
        }
        let name = ObjectName::of(&space.metadata);
        let login = Login::read(&cluster.client, &space).await.map_err(|problem| {
            anyhow!("cannot read the login of the Space {name} ({problem}): --server takes a login of your own")
        })?;
        let connection = login.connect(Identity::Main).await.map_err(|problem| match problem.reason {
            Reason::NatsUnavailable => anyhow!(
                "cannot use the Space {name} ({problem}): if its address is private, forward a port and use --via"
            ),
            _ => anyhow!("cannot use the Space {name}: {problem}"),
        })?;
        Ok(Access { bucket: Bucket::new(connection, bucket), polls: self.poll || space.spec.watch == WatchMode::Poll })
    }

    pub(super) async fn direct(&self, bucket: BucketName) -> Result<Access> {
        let has_login = self.servers.iter().any(|url| url.contains('@'));
        ensure!(!has_login, "a login in --server's URL is not used: give it by --token, or --user and --password");
        let options = self.login()?.options()?.name("splitkey command line");
        let connection = Connection::open_explained(&self.servers, options, self.js_domain.as_deref()).await;
        Ok(Access { bucket: Bucket::new(connection.map_err(|error| explain(&error))?, bucket), polls: self.poll })
    }

    fn login(&self) -> Result<login::Login> {
        let auth = match self {
            Self { creds: Some(file), .. } => Some(Auth::Creds(Input::read(file)?)),
            Self { nkey: Some(file), .. } => Some(Auth::Nkey(Input::read(file)?)),
            Self { token: Some(token), .. } => Some(Auth::Token(Input::new("--token", token.clone()))),
            Self { user: Some(user), password: Some(password), .. } => Some(Auth::Password {
                username: Input::new("--user", user.clone()),
                password: Input::new("--password", password.clone()),
            }),
            _ => None,
        };
        let [ca, certificate, key] =
            [&self.tls_ca, &self.tls_cert, &self.tls_key].map(|file| file.as_deref().map(Input::read).transpose());
        let tls = Tls { ca: ca?, certificate: certificate?, key: key?, handshake_first: self.tls_first };
        let requires_tls = tls.ca.is_some() || tls.certificate.is_some() || tls.handshake_first;
        Ok(login::Login { auth, tls: requires_tls.then_some(tls), inbox_prefix: self.inbox_prefix.clone() })
    }
}
