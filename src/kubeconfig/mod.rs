//! Finds the cluster, for the command line and the roles, as kubectl does.

mod proxy;

use std::env;
use std::path::Path;

use anyhow::{Context, Result, anyhow};
use kube::Config;
use kube::config::{ExecAuthCluster, Kubeconfig};
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;

/// Reads `file`, or else `$KUBECONFIG` or `~/.kube/config`. If neither a file nor a context is named and there is no
/// kubeconfig, it takes the Pod's service account. That uses no proxy: a Pod's `HTTPS_PROXY` is there for AWS.
pub(crate) fn load(file: Option<&Path>, context: Option<&str>) -> Result<Config> {
    // kube's errors repeat their causes in their own text, so the chain is left out.
    let kubeconfig = file.map_or_else(Kubeconfig::read, Kubeconfig::read_from).map_err(|error| anyhow!("{error}"));
    let context_of = |kubeconfig: &Kubeconfig| {
        context
            .map(str::to_owned)
            .or(kubeconfig.current_context.clone())
            .context("the kubeconfig has no current context")
    };
    match kubeconfig.and_then(|kubeconfig| Ok((context_of(&kubeconfig)?, kubeconfig))) {
        Ok((context, kubeconfig)) => configure(kubeconfig, &context),
        Err(why) if file.is_none() && context.is_none() => {
            Config::incluster().map_err(|in_pod| anyhow!("{why}; in a Pod: {in_pod}"))
        }
        Err(why) => Err(why),
    }
}

/// kube's own loader chooses a proxy by other rules than kubectl's, and fails on a stray comma in `NO_PROXY`.
fn configure(kubeconfig: Kubeconfig, name: &str) -> Result<Config> {
    let context = kubeconfig.contexts.into_iter().find(|named| named.name == name).and_then(|named| named.context);
    let context = context.with_context(|| format!("the kubeconfig has no context {name}"))?;
    let cluster = kubeconfig.clusters.into_iter().find(|named| named.name == context.cluster);
    let cluster = cluster.and_then(|named| named.cluster);
    let cluster = cluster.with_context(|| format!("the kubeconfig has no cluster {}", context.cluster))?;
    let user = kubeconfig.auth_infos.into_iter().find(|named| Some(&named.name) == context.user.as_ref());

    // This form of the cluster holds the authority's certificate, whether that was given as a file or as data.
    let loaded = ExecAuthCluster::try_from(&cluster).map_err(|error| anyhow!("{error}"))?;
    let server = cluster.server.context("the kubeconfig's cluster has no server")?;
    let mut config = Config::new(server.parse().context("the kubeconfig's server is not a URL")?);
    config.proxy_url = proxy::choose(&config.cluster_url, cluster.proxy_url, |name| env::var(name).ok())?;
    config.root_cert = loaded.certificate_authority_data.as_deref().map(certificates).transpose()?;
    config.accept_invalid_certs = cluster.insecure_skip_tls_verify.unwrap_or_default();
    config.disable_compression = cluster.disable_compression.unwrap_or_default();
    config.tls_server_name = cluster.tls_server_name;
    config.default_namespace = context.namespace.unwrap_or(config.default_namespace);
    config.auth_info = user.and_then(|named| named.auth_info).unwrap_or_default();
    if let Some(plugin) = config.auth_info.exec.as_mut().filter(|plugin| plugin.provide_cluster_info) {
        plugin.cluster = Some(loaded);
    }
    Ok(config)
}

fn certificates(pem: &[u8]) -> Result<Vec<Vec<u8>>> {
    let pem = pem.strip_prefix("\u{feff}".as_bytes()).unwrap_or(pem);
    let parsed: Result<_, _> = CertificateDer::pem_slice_iter(pem).map(|der| der.map(|der| der.to_vec())).collect();
    parsed.ok().context("the kubeconfig's certificate authority is PEM that is damaged or cut short")
}
