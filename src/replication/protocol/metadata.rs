//! The labels and annotations that splitkey reads on an object, and which of the others replicate.

/// The label that offers an object to the group it names.
pub(crate) const REPLICATE: &str = "splitkey.dev/replicate";
/// The annotation, or label, that names the only member that may change an object.
pub(crate) const SOURCE: &str = "splitkey.dev/source";
/// The annotation that proposes an object's deletion to the group it names.
pub(crate) const DELETE_EVERYWHERE: &str = "splitkey.dev/delete-everywhere";
/// The annotation that says what the deletion of a source's original does to its copies.
pub(crate) const ON_DELETE: &str = "splitkey.dev/on-delete";
/// The annotation that selects the other namespaces that get an object.
pub(crate) const COPY_TO: &str = "splitkey.dev/copy-to";
/// The annotation in which a member records which version a copy holds.
pub(crate) const STAMP: &str = "splitkey.dev/replicated";
/// The annotation that says why the last change made to a copy was refused.
pub(crate) const REFUSED: &str = "splitkey.dev/refused";
/// The label on a copy in another namespace, which names the group's namespace.
pub(crate) const COPIED_FROM: &str = "splitkey.dev/copied-from";
/// The label on a copy in another namespace, which names the group.
pub(crate) const COPIED_BY: &str = "splitkey.dev/copied-by";
/// The annotation in which a copy in another namespace names itself, so that a user's clone of it is not taken for one.
pub(crate) const COPIED_AS: &str = "splitkey.dev/copied-as";
/// The label on an object that keeps the losing side of a conflict, which names the group.
pub(crate) const CONFLICT_IN: &str = "splitkey.dev/conflict-in";
/// The annotation in which a version's lineage travels. No object in a cluster bears it.
pub(super) const LINEAGE: &str = "splitkey.dev/lineage";

const OWN: &[&str] =
    &[REPLICATE, DELETE_EVERYWHERE, STAMP, REFUSED, COPIED_FROM, COPIED_BY, COPIED_AS, CONFLICT_IN, LINEAGE];

/// The keys by which tools record that an object in one cluster is theirs. Elsewhere such a key would have the tool
/// prune the copy, or adopt it. One that ends in `/` stands for a prefix that its tool uses for nothing else.
pub(super) const TRACKING: &[&str] = &[
    "app.kubernetes.io/instance",
    "app.kubernetes.io/managed-by",
    "applyset.kubernetes.io/",
    "argocd.argoproj.io/installation-id",
    "argocd.argoproj.io/instance",
    "argocd.argoproj.io/tracking-id",
    "cert-manager.io/certificate-name",
    "config.k8s.io/owning-inventory",
    "configmanagement.gke.io/",
    "configsync.gke.io/",
    "controller.cert-manager.io/fao",
    "helm.toolkit.fluxcd.io/name",
    "helm.toolkit.fluxcd.io/namespace",
    "kapp.k14s.io/app",
    "kapp.k14s.io/association",
    "kapp.k14s.io/identity",
    "kapp.k14s.io/original",
    "kapp.k14s.io/original-diff",
    "kapp.k14s.io/original-diff-md5",
    "kubectl.kubernetes.io/last-applied-configuration",
    "kustomize.toolkit.fluxcd.io/checksum",
    "kustomize.toolkit.fluxcd.io/name",
    "kustomize.toolkit.fluxcd.io/namespace",
    "meta.helm.sh/",
    "objectset.rio.cattle.io/",
    "reconcile.external-secrets.io/",
    "reflector.v1.k8s.emberstack.com/auto-reflects",
    "reflector.v1.k8s.emberstack.com/reflected-at",
    "reflector.v1.k8s.emberstack.com/reflected-version",
    "reflector.v1.k8s.emberstack.com/reflects",
    "replicator.v1.mittwald.de/replicate-from",
    "replicator.v1.mittwald.de/replicated-at",
    "replicator.v1.mittwald.de/replicated-from-version",
    "replicator.v1.mittwald.de/replicated-keys",
    "velero.io/backup-name",
    "velero.io/restore-name",
];

/// The domains, with their subdomains, of which release 0.1 replicates no key but [`SOURCE`].
const DOMAINS_THAT_0_1_DROPS: &[&str] = &[
    "applyset.kubernetes.io",
    "argocd.argoproj.io",
    "config.k8s.io",
    "config.kubernetes.io",
    "configmanagement.gke.io",
    "configsync.gke.io",
    "controller.cert-manager.io",
    "helm.sh",
    "kapp.k14s.io",
    "kubectl.kubernetes.io",
    "objectset.rio.cattle.io",
    "reconcile.external-secrets.io",
    "reflector.v1.k8s.emberstack.com",
    "replicator.v1.mittwald.de",
    "splitkey.dev",
    "toolkit.fluxcd.io",
    "velero.io",
];

pub(super) fn replicates(key: &str) -> bool {
    let matches = |listed: &&str| if listed.ends_with('/') { key.starts_with(listed) } else { key == *listed };
    !OWN.iter().chain(TRACKING).any(matches)
}

/// Whether a member of release 0.1 neither sends nor applies a key that [`replicates`].
pub(crate) fn is_unknown_to_0_1(key: &str) -> bool {
    let domain = key.split_once('/').map_or("", |(domain, _)| domain);
    let within = |parent| domain.strip_suffix(parent).is_some_and(|rest| rest.is_empty() || rest.ends_with('.'));
    key != SOURCE && DOMAINS_THAT_0_1_DROPS.iter().any(within)
}
