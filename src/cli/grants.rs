//! `splitkey grants`.

use std::collections::BTreeMap;

use anyhow::{Context, Result, bail};
use serde_json::json;

use super::catalog::{Catalog, KindFiles, Located};
use super::cluster::{Cluster, ClusterArgs};
use super::enrollment;
use super::nats::space_name;
use super::output::{json, print, warn};
use crate::api::v1alpha1::{ProviderMode, Space};
use crate::contract::grants::{self, Grant, Permissions};
use crate::contract::{BucketName, KeyPrefix, Kind, RecordKey};

#[derive(clap::Args)]
#[expect(clippy::struct_excessive_bools, reason = "each is a flag")]
pub(super) struct Args {
    /// What the NATS user does
    #[arg(required_unless_present = "enrollments")]
    role: Option<Role>,
    /// In place of one role, print the user of each approved Enrollment, for a server's configuration file
    #[arg(long, env = "SPLITKEY_ENROLLMENTS", requires = "space", conflicts_with_all = ["role", "key", "key_prefix"])]
    enrollments: bool,
    /// The Space whose bucket it uses. If the cluster has no such Space, the bucket is `cotal_records_<SPACE>`
    #[arg(long, env = "SPLITKEY_SPACE", required_unless_present = "bucket")]
    space: Option<String>,
    /// The bucket, by its own name, in place of the Space's
    #[arg(long, env = "SPLITKEY_BUCKET", value_parser = BucketName::new)]
    bucket: Option<BucketName>,
    /// A kind that it serves; may be repeated
    #[arg(long, env = "SPLITKEY_KIND", value_delimiter = ',')]
    #[arg(required_if_eq_any = [("role", "spec-writer"), ("role", "status-writer"), ("role", "worker"), ("role", "reader")])]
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
    /// Also allow fetching artifacts, and for a spec writer pushing and pruning them
    #[arg(long, env = "SPLITKEY_ARTIFACTS")]
    artifacts: bool,
    /// Also let a spec writer answer devices that ask to be enrolled
    #[arg(long, env = "SPLITKEY_SERVE_ENROLLMENT")]
    serve_enrollment: bool,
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
    /// The login that new devices share, which can only ask to be enrolled
    Bootstrap,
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
    let role = match args.role {
        None => return print_users(&args).await,
        Some(Role::SpecWriter) => grants::Role::SpecWriter,
        Some(Role::StatusWriter) => grants::Role::StatusWriter,
        Some(Role::Worker) => grants::Role::Worker,
        Some(Role::Reader) => grants::Role::Reader,
        Some(Role::Bootstrap) => {
            let bucket = args.bucket(args.cluster.connect().await.ok().as_ref()).await?;
            return show(&args, &Permissions::bootstrap(&bucket), "bootstrap");
        }
    };
    let (catalog, cluster) = args.kinds.or_cluster(&args.cluster).await?;
    let mut kinds = Vec::new();
    for name in &args.kind {
        // `lifecycle` also names an authority grammar, which must not make its readable one ungrantable.
        let grammars = catalog.named(name)?;
        kinds.extend(grammars.iter().filter(|kind| grammars.len() == 1 || !kind.is_authority()).cloned());
    }
    show(&args, &args.grant(role, args.bucket(cluster.as_ref()).await?, kinds)?.permissions()?, &role.to_string())
}

/// The users of the devices that hold their keys.
async fn print_users(args: &Args) -> Result<()> {
    let cluster = args.cluster.connect().await?;
    let name = space_name(args.space.as_deref().unwrap_or_default(), &cluster.namespace);
    let space = cluster.get::<Space>(&name).await?.with_context(|| format!("there is no Space {name}"))?;
    let (bucket, catalog) = (args.bucket(Some(&cluster)).await?, Catalog::of(&cluster).await?);
    let domain = args.js_domain.as_deref().or(space.spec.nats.js_domain.as_deref());
    let (all, mut users) = (enrollment::list(&cluster, &name.namespace, Some(&name.name)).await?, BTreeMap::new());
    for listed in all.iter().filter(|it| it.holds_key(&all)) {
        let base = &listed.spec().key;
        let Some(Located { kind, key, .. }) =
            catalog.locate(&format!("{base}.spec")).filter(|it| catalog.declared(it.kind.name()).is_some())
        else {
            warn(format_args!("left out {base}: it is not one key of any RecordKind"));
            continue;
        };
        let user = (base, listed.device.permissions(&bucket, (kind, key), domain)?);
        // A server refuses a configuration that lists one user twice.
        if let Some((other, _)) = users.insert(listed.device.nats_user(), user) {
            warn(format_args!("left out {other}: its device also holds {base}"));
        }
    }
    let conf = |(nkey, (key, permissions)): (&String, &(&String, Permissions))| {
        format!("{{\n  # {key}\n  nkey: {nkey}\n  {}\n}}\n", permissions.to_conf().trim().replace('\n', "\n  "))
    };
    print(&match args.output {
        Format::Conf => users.iter().map(conf).collect(),
        Format::Json => {
            let users = users.iter().map(|(nkey, (_, it))| json!({"nkey": nkey, "permissions": it.to_json()}));
            json(&users.collect::<Vec<_>>())?
        }
        Format::Nsc => {
            bail!("where nsc is used, give the Space an enrollment.issuer, and the operator issues the users")
        }
    })
}

fn show(args: &Args, permissions: &Permissions, role: &str) -> Result<()> {
    print(&match args.output {
        Format::Conf => permissions.to_conf(),
        Format::Nsc => permissions.to_nsc(args.name.as_deref().unwrap_or(role))?,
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
        if self.artifacts {
            grant = grant.with_artifacts();
        }
        if self.serve_enrollment {
            grant = grant.serving_enrollment();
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
