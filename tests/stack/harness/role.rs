//! The splitkey binary, running as one of its roles.

use std::ffi::OsStr;
use std::net::SocketAddr;
use std::ops::Deref;

use anyhow::Result;
use tokio::sync::OnceCell;

use super::{Cluster, Cmd, Port, Process, User, http_get};

static SHARED_OPERATOR: OnceCell<Role> = OnceCell::const_new();

/// The operator of the default shard on [`Cluster::shared`], whose cluster name is `test`. Leave it running: a test
/// that stops an operator starts one with a `--shard` of its own.
pub(crate) async fn shared_operator() -> &'static Role {
    let start = async || {
        let user = Cluster::shared().await.user();
        Role::builder("operator", &user).args(["--cluster-name", "test"]).start().await
    };
    SHARED_OPERATOR.get_or_init(start).await
}

pub(super) fn print_shared_logs_about(namespace: &str) {
    if let Some(operator) = SHARED_OPERATOR.get() {
        operator.print_tail(|line| line.contains(namespace) || line.contains("panicked"));
    }
}

/// A running role. Logs and signals are those of the [`Process`] that it dereferences to.
pub(crate) struct Role {
    process: Process,
    port: Port,
    user: User,
}

#[must_use]
pub(crate) struct RoleBuilder {
    cmd: Cmd,
    user: User,
}

impl Role {
    /// `splitkey <role>`, run as `user`.
    pub(crate) fn builder(role: &str, user: &User) -> RoleBuilder {
        RoleBuilder::new(Cmd::splitkey().arg(role), user)
    }

    pub(crate) fn user(&self) -> &User {
        &self.user
    }

    /// Where it serves /metrics, /healthz and /readyz.
    pub(crate) fn addr(&self) -> SocketAddr {
        self.port.addr()
    }

    /// The body of a successful GET, or an error with the status and the body.
    pub(crate) async fn get(&self, path: &str) -> Result<String> {
        http_get(self.addr(), path).await
    }

    pub(crate) async fn wait_until_ready(&self) {
        self.until("the role is ready", async || self.get("/readyz").await).await;
    }

    /// Kills it if it still runs, starts it again and waits until it is ready.
    pub(crate) async fn restart(&self) {
        self.respawn();
        self.wait_until_ready().await;
    }

    /// The sum of the series of this name that have all these labels, if there are any.
    pub(crate) async fn metric(&self, name: &str, labels: &[(&str, &str)]) -> Option<f64> {
        let exposition = self.get("/metrics").await.expect("the role serves metrics");
        let values = exposition.lines().filter_map(|line| {
            let (series, value) = line.rsplit_once(' ')?;
            let (found, found_labels) = series.split_once('{').unwrap_or((series, ""));
            let found_labels = format!(",{found_labels}");
            let matches = labels.iter().all(|(label, value)| found_labels.contains(&format!(r#",{label}="{value}""#)));
            (found == name && matches).then(|| value.parse::<f64>().expect("a sample's value"))
        });
        values.reduce(|sum, value| sum + value)
    }
}

impl Deref for Role {
    type Target = Process;

    fn deref(&self) -> &Process {
        &self.process
    }
}

impl RoleBuilder {
    /// Any command line that runs a role, such as one that the chart rendered.
    pub(crate) fn new(cmd: Cmd, user: &User) -> Self {
        Self { cmd, user: user.clone() }
    }

    pub(crate) fn args(self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        Self { cmd: self.cmd.args(args), ..self }
    }

    pub(crate) fn env(self, name: &str, value: impl AsRef<OsStr>) -> Self {
        Self { cmd: self.cmd.env(name, value), ..self }
    }

    /// Starts it and waits until it is ready.
    pub(crate) async fn start(self) -> Role {
        let role = self.spawn();
        role.wait_until_ready().await;
        role
    }

    /// Starts it without waiting.
    pub(crate) fn spawn(self) -> Role {
        let port = Port::reserve();
        let process = self.user.running(self.cmd).arg(format!("--metrics-addr={}", port.addr())).spawn();
        Role { process, port, user: self.user }
    }
}
