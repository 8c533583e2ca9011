//! The processes behind a [`Cluster`](super::Cluster).

use std::fmt::Write;
use std::fs;
use std::path::{Path, PathBuf};

use super::{ClusterOptions, Cmd, Port, Process, scratch_dir};

/// The API server reads its tokens once, so every user that a test may ask for is listed beforehand.
pub(super) const USERS: u32 = 2000;
pub(super) const ADMIN: &str = "admin";

const AUDIT_POLICY: &str = "
apiVersion: audit.k8s.io/v1
kind: Policy
omitStages: [RequestReceived, ResponseStarted]
rules:
  - {level: None, users: [admin, 'system:apiserver', 'system:anonymous']}
  - {level: Metadata}
";

#[derive(Debug)]
pub(super) struct ControlPlane {
    pub(super) api_server: Process,
    pub(super) etcd: Process,
    pub(super) dir: PathBuf,
    pub(super) port: Port,
    /// For clients, and for peers.
    pub(super) etcd_ports: [Port; 2],
}

impl ControlPlane {
    pub(super) fn spawn(options: ClusterOptions) -> Self {
        let dir = scratch_dir("cluster");
        write_credentials(&dir);
        fs::write(dir.join("audit.yaml"), AUDIT_POLICY).unwrap();
        let (port, etcd_ports) = (Port::reserve(), [Port::reserve(), Port::reserve()]);
        let [client_url, peer_url] = etcd_ports.each_ref().map(|port| format!("http://{}", port.addr()));
        let spawn = |cmd: Cmd| if options.default_gc { cmd.env("GOGC", "100") } else { cmd }.current_dir(&dir).spawn();
        let etcd = spawn(etcd(&client_url, &peer_url));
        let api_server = spawn(api_server(&client_url, &port, options));
        Self { api_server, etcd, dir, port, etcd_ports }
    }

    pub(super) fn audit_log(&self) -> PathBuf {
        self.dir.join("audit.log")
    }

    pub(super) fn certificate(&self) -> PathBuf {
        self.dir.join("tls.crt")
    }
}

/// Each user's token is its name.
fn write_credentials(dir: &Path) {
    let rcgen::CertifiedKey { cert, signing_key } = rcgen::generate_simple_self_signed(["127.0.0.1".into()]).unwrap();
    let mut tokens = String::new();
    for user in (0..USERS).map(|number| format!("user-{number}")).chain([ADMIN.to_owned()]) {
        writeln!(tokens, "{user},{user},{user},system:masters").unwrap();
    }
    fs::write(dir.join("tls.crt"), cert.pem()).unwrap();
    fs::write(dir.join("tls.key"), signing_key.serialize_pem()).unwrap();
    fs::write(dir.join("tls.pub"), signing_key.public_key_pem()).unwrap();
    fs::write(dir.join("tokens.csv"), tokens).unwrap();
}

/// Trades memory, which is plentiful, for less time spent collecting garbage.
fn go_server(name: &str) -> Cmd {
    Cmd::tool(name).env("GOGC", "400")
}

fn etcd(client_url: &str, peer_url: &str) -> Cmd {
    go_server("etcd")
        .args(["--data-dir=etcd", "--unsafe-no-fsync", "--logger=zap", "--log-level=error"])
        .arg("--quota-backend-bytes=8589934592")
        .args(["--listen-client-urls", client_url, "--advertise-client-urls", client_url])
        .args(["--listen-peer-urls", peer_url, "--initial-advertise-peer-urls", peer_url])
        .arg(format!("--initial-cluster=default={peer_url}"))
}

fn api_server(etcd_url: &str, port: &Port, options: ClusterOptions) -> Cmd {
    let cmd = go_server("kube-apiserver")
        .args([format!("--etcd-servers={etcd_url}"), format!("--secure-port={}", port.number())])
        .args([
            "--bind-address=127.0.0.1",
            "--advertise-address=127.0.0.1",
            "--tls-cert-file=tls.crt",
            "--tls-private-key-file=tls.key",
            "--service-account-issuer=https://kubernetes.default.svc",
            "--service-account-key-file=tls.pub",
            "--service-account-signing-key-file=tls.key",
            "--service-cluster-ip-range=10.0.0.0/24",
            "--endpoint-reconciler-type=none",
            "--token-auth-file=tokens.csv",
            "--authorization-mode=RBAC",
            "--enable-admission-plugins=OwnerReferencesPermissionEnforcement",
            "--enable-priority-and-fairness=false",
            "--profiling=false",
            "--audit-policy-file=audit.yaml",
            "--audit-log-path=audit.log",
            "--audit-log-maxsize=100000",
        ]);
    if options.mutating_admission_policy {
        cmd.arg("--feature-gates=MutatingAdmissionPolicy=true")
            .arg("--runtime-config=admissionregistration.k8s.io/v1beta1=true")
    } else {
        cmd
    }
}

pub(super) fn controller_manager(kubeconfig: &Path) -> Cmd {
    go_server("kube-controller-manager").arg("--kubeconfig").arg(kubeconfig).args([
        "--controllers=namespace,garbagecollector,clusterrole-aggregation",
        "--leader-elect=false",
        "--secure-port=0",
        "--kube-api-qps=200",
        "--kube-api-burst=400",
    ])
}
