//! `splitkey grants`.

use anyhow::{Context, Result};

use super::catalog::KindFiles;
use super::cluster::{Cluster, ClusterArgs};
use super::nats::space_name;
use super::output::{json, print, warn};
use crate::api::v1alpha1::{ProviderMode, Space};
use crate::contract::grants::{self, Grant};
use crate::contract::{BucketName, KeyPrefix, Kind, RecordKey};

#[derive(clap::Args)]
pub(super) struct Args {
    /// What the NATS user does
    role: Role,
    /// The Space whose bucket it uses. If the cluster has no such Space, the bucket is `cotal_records_<SPACE>`
    #[arg(long, env = "SPLITKEY_SPACE", required_unless_present = "bucket")]
    space: Option<String>,
    /// The bucket, by its own name, in place of the Space's
    #[arg(long, env = "SPLITKEY_BUCKET", value_parser = BucketName::new)]
    bucket: Option<BucketName>,
    /// A kind that it serves; may be repeated
    #[arg(long, env = "SPLITKEY_KIND", required = true, value_delimiter = ',')]
    kind: Vec<String>,
    /// Narrow it to one record, by its key without .spec or .status
    #[arg(long, env = "SPLITKEY_KEY", value_name = "BASE")]
    key: Option<String>,
    /// Narrow it to the records whose keys start with these whole tokens, as for a shop's gateway
    #[arg(long, env = "SPLITKEY_KEY_PREFIX", value_name = "PREFIX", conflicts_with = "key")]
    key_prefix: Option<String>,
    /// The JetStream domain that the client names
    #[arg(long, env = "SPLITKEY_JS_DOMAIN", value_name = "DOMAIN")]
    js_domain: Option<String>,
    /// The client's own prefix for reply subjects [default: _INBOX, which all clients share]
    #[arg(long, env = "SPLITKEY_INBOX_PREFIX", value_name = "PREFIX")]
    inbox_prefix: Option<String>,
    /// Allow leader reads in place of a consumer, as for a Space with `watch: Poll`
    #[arg(long, env = "SPLITKEY_POLL")]
    poll: bool,
    /// Also let a spec writer create, reconfigure and delete the bucket
    #[arg(long, env = "SPLITKEY_MANAGE_BUCKET")]
    manage_bucket: bool,
    /// The form of the output
    #[arg(short, long, env = "SPLITKEY_GRANTS_OUTPUT", value_enum, default_value_t)]
    output: Format,
    /// With -o nsc, the name of the user and of its signing key's role [default: the role]
    #[arg(long, env = "SPLITKEY_NAME")]
    name: Option<String>,
    #[command(flatten)]
    kinds: KindFiles,
    #[command(flatten)]
    cluster: ClusterArgs,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Role {
    /// The operator: a Space's nats.auth
    SpecWriter,
    /// A Space's nats.statusAuth, or a mediator
    StatusWriter,
    /// A service for whole kinds, with --key-prefix a gateway, or with --key one device
    Worker,
    /// Dashboards and people
    Reader,
}

#[derive(Clone, Copy, Default, clap::ValueEnum)]
enum Format {
    /// For a user in the server's configuration file
    #[default]
    Conf,
    /// The same as JSON
    Json,
    /// A script that makes or updates a scoped signing key and a user
    Nsc,
}

pub(super) async fn run(args: Args) -> Result<()> {
    let (catalog, cluster) = args.kinds.or_cluster(&args.cluster).await?;
    let mut kinds = Vec::new();
    for name in &args.kind {
        // `lifecycle` also names an authority grammar, which must not make its readable one ungrantable.
        let grammars = catalog.named(name)?;
        kinds.extend(grammars.iter().filter(|kind| grammars.len() == 1 || !kind.is_authority()).cloned());
    }
    let role = match args.role {
        Role::SpecWriter => grants::Role::SpecWriter,
        Role::StatusWriter => grants::Role::StatusWriter,
        Role::Worker => grants::Role::Worker,
        Role::Reader => grants::Role::Reader,
    };
    let permissions = args.grant(role, args.bucket(cluster.as_ref()).await?, kinds)?.permissions()?;
    print(&match args.output {
        Format::Conf => permissions.to_conf(),
        Format::Nsc => permissions.to_nsc(&args.name.unwrap_or_else(|| role.to_string()))?,
        Format::Json => {
            // JSON has no comments to hold them.
            permissions.notes().iter().for_each(warn);
            json(&permissions.to_json())?
        }
    })
}

impl Args {
    async fn bucket(&self, cluster: Option<&Cluster>) -> Result<BucketName> {
        if let Some(bucket) = &self.bucket {
            return Ok(bucket.clone());
        }
        let name = space_name(self.space.as_deref().unwrap_or_default(), cluster.map_or("", |c| &c.namespace));
        let space = if let Some(cluster) = cluster { cluster.get::<Space>(&name).await? } else { None };
        Ok(space
            .map_or_else(|| Ok(BucketName::for_space(&name.name)), |space| space.bucket_name(ProviderMode::Live))?)
    }

    fn grant(&self, role: grants::Role, bucket: BucketName, kinds: Vec<Kind>) -> Result<Grant> {
        let key = self.key.as_deref().map(|base| key_among(base, &kinds)).transpose()?;
        let prefix = self.key_prefix.as_deref().map(|text| prefix_among(text, &kinds)).transpose()?;
        let mut grant = Grant::new(role, bucket, kinds);
        if let Some(prefix) = prefix {
            grant = grant.for_prefix(prefix);
        }
        if let Some(key) = key {
            grant = grant.for_key(key);
        }
        if let Some(domain) = &self.js_domain {
            grant = grant.in_domain(domain);
        }
        if let Some(prefix) = &self.inbox_prefix {
            grant = grant.with_inbox_prefix(prefix);
        }
        if self.poll {
            grant = grant.polling();
        }
        Ok(if self.manage_bucket { grant.managing_bucket() } else { grant })
    }
}

fn key_among(base: &str, kinds: &[Kind]) -> Result<RecordKey> {
    let fits =
        |kind: &Kind| RecordKey::from_base(base, kind.form()).ok().filter(|key| kind.qualifiers_of(key).is_some());
    kinds.iter().find_map(fits).with_context(|| {
        format!(
            "--key {base} is not one key of the form {}: fill in each *, and leave out .spec and .status. \
             For several records use --key-prefix",
            shapes(kinds)
        )
    })
}

fn prefix_among(text: &str, kinds: &[Kind]) -> Result<KeyPrefix> {
    kinds.iter().find_map(|kind| KeyPrefix::parse(kind, text)).with_context(|| {
        format!("--key-prefix {text} does not start a key of the form {}: give whole tokens, and no *", shapes(kinds))
    })
}

fn shapes(kinds: &[Kind]) -> String {
    kinds.iter().map(Kind::base_pattern).collect::<Vec<_>>().join(" or ")
}
