//! Running other programs, to their end or in the background.

use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::LazyLock;
use std::{env, thread};

use anyhow::{Context, Result};
use parking_lot::Mutex;

use super::sandbox::process_group;
use super::{Port, eventually, scratch_dir, tool_path};

const TAIL_LINES: usize = 40;
/// Variables of the developer's shell that could point a child at a real cluster, server or account.
const WITHHELD: [&str; 6] = ["AWS_", "HELM_", "KUBE", "NATS_", "RUST_LOG", "SPLITKEY_"];

/// A command line. It finds no cluster and no AWS account unless it is given one.
#[derive(Clone, Debug)]
#[must_use]
pub(crate) struct Cmd {
    program: PathBuf,
    args: Vec<OsString>,
    env: Vec<(OsString, OsString)>,
    dir: Option<PathBuf>,
    stdin: Option<Vec<u8>>,
}

/// How a command ended. `code` is `None` if a signal ended it.
#[derive(Debug)]
pub(crate) struct Outcome {
    pub(crate) code: Option<i32>,
    pub(crate) stdout: String,
    pub(crate) stderr: String,
}

impl Cmd {
    pub(crate) fn new(program: impl Into<PathBuf>) -> Self {
        Self { program: program.into(), args: Vec::new(), env: Vec::new(), dir: None, stdin: None }
    }

    /// A program that `make tools` installs, such as `helm`, `ministack` or `python-nats`.
    pub(crate) fn tool(name: &str) -> Self {
        Self::new(tool_path(name))
    }

    pub(crate) fn splitkey() -> Self {
        Self::new(env!("CARGO_BIN_EXE_splitkey"))
    }

    /// A program of examples/, which a plain `cargo test` builds and `cargo test --test stack` does not.
    pub(crate) fn example(name: &str) -> Self {
        let path = Path::new(env!("CARGO_BIN_EXE_splitkey")).with_file_name("examples").join(name);
        assert!(path.exists(), "{} is missing: run `cargo build --examples`", path.display());
        Self::new(path)
    }

    pub(crate) fn arg(self, arg: impl AsRef<OsStr>) -> Self {
        self.args([arg])
    }

    pub(crate) fn args(mut self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        self.args.extend(args.into_iter().map(|arg| arg.as_ref().to_owned()));
        self
    }

    pub(crate) fn env(mut self, name: impl AsRef<OsStr>, value: impl AsRef<OsStr>) -> Self {
        self.env.push((name.as_ref().to_owned(), value.as_ref().to_owned()));
        self
    }

    pub(crate) fn current_dir(mut self, dir: impl Into<PathBuf>) -> Self {
        self.dir = Some(dir.into());
        self
    }

    pub(crate) fn stdin(mut self, input: impl Into<Vec<u8>>) -> Self {
        self.stdin = Some(input.into());
        self
    }

    /// Runs to the end and returns the standard output. Panics if the command fails.
    pub(crate) async fn run(self) -> String {
        let Outcome { code, stdout, stderr } = self.clone().output().await;
        assert!(code == Some(0), "{} {:?} ended with {code:?}\n{stdout}{stderr}", self.program.display(), self.args);
        stdout
    }

    /// Runs to the end, however that is.
    pub(crate) async fn output(self) -> Outcome {
        let running = tokio::process::Command::from(self.command()).kill_on_drop(true).output();
        let output = tokio::time::timeout(super::DEADLINE, running)
            .await
            .unwrap_or_else(|_| panic!("{} {:?} did not end", self.program.display(), self.args))
            .unwrap_or_else(|error| panic!("cannot run {}: {error}", self.program.display()));
        let text = |bytes| String::from_utf8(bytes).expect("UTF-8 output");
        Outcome { code: output.status.code(), stdout: text(output.stdout), stderr: text(output.stderr) }
    }

    /// Starts in the background, with both outputs going to one log.
    pub(crate) fn spawn(self) -> Process {
        let name = self.program.file_name().expect("a program name").to_string_lossy();
        let log = scratch_dir(&name).join("log");
        Process { child: Mutex::new(self.spawn_logging_to(&log)), cmd: self, log }
    }

    fn spawn_logging_to(&self, log: &Path) -> Child {
        let log = File::options().create(true).append(true).open(log).expect("a log file");
        let spawned = self.command().stdout(log.try_clone().expect("a second handle")).stderr(log).spawn();
        spawned.unwrap_or_else(|error| panic!("cannot run {}: {error}", self.program.display()))
    }

    fn command(&self) -> Command {
        static CLOSED: LazyLock<Port> = LazyLock::new(Port::reserve);
        let mut command = Command::new(&self.program);
        for (name, _) in env::vars_os() {
            if WITHHELD.iter().any(|prefix| name.to_string_lossy().starts_with(prefix)) {
                command.env_remove(name);
            }
        }
        command
            .process_group(process_group())
            .args(&self.args)
            .envs(["KUBECONFIG", "AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE"].map(|name| (name, "/dev/null")))
            .envs(["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"].map(|name| (name, "test")))
            .env("AWS_EC2_METADATA_DISABLED", "true")
            .env("AWS_ENDPOINT_URL", format!("http://{}", CLOSED.addr()))
            .envs(self.env.iter().cloned())
            .stdin(self.stdin.as_deref().map_or_else(Stdio::null, input_from));
        if let Some(dir) = &self.dir {
            command.current_dir(dir);
        }
        command
    }
}

fn input_from(bytes: &[u8]) -> Stdio {
    let path = scratch_dir("stdin").join("input");
    fs::write(&path, bytes).expect("an input file");
    File::open(path).expect("an input file").into()
}

/// A program in the background, killed when dropped.
#[derive(Debug)]
pub(crate) struct Process {
    cmd: Cmd,
    child: Mutex<Child>,
    log: PathBuf,
}

impl Process {
    pub(crate) fn pid(&self) -> u32 {
        self.child.lock().id()
    }

    /// All that it has printed, over all its runs.
    pub(crate) fn logs(&self) -> String {
        String::from_utf8_lossy(&fs::read(&self.log).expect("a log file")).into_owned()
    }

    pub(crate) async fn wait_for_log(&self, text: &str) {
        self.until(&format!("it logs {text:?}"), async || self.logs().contains(text).then_some(()).context("not yet"))
            .await;
    }

    /// Like [`eventually`], but gives up at once if the process ends.
    pub(crate) async fn until<T>(&self, what: &str, mut probe: impl AsyncFnMut() -> Result<T>) -> T {
        eventually(what, async || {
            let ended = self.exit_status();
            let result = probe().await;
            if let (Some(status), Err(error)) = (ended, &result) {
                panic!("{} ended ({status}) before {what}: {error:#}", self.cmd.program.display());
            }
            result
        })
        .await
    }

    pub(crate) fn exit_status(&self) -> Option<ExitStatus> {
        self.child.lock().try_wait().expect("our own child")
    }

    pub(crate) async fn wait_for_exit(&self) -> ExitStatus {
        eventually("the process ends", async || self.exit_status().context("it still runs")).await
    }

    /// Sends SIGTERM and waits for the end.
    pub(crate) async fn terminate(&self) -> ExitStatus {
        self.signal("TERM");
        self.wait_for_exit().await
    }

    /// Sends SIGKILL and waits for the end.
    pub(crate) fn kill(&self) {
        let mut child = self.child.lock();
        child.kill().and_then(|()| child.wait()).expect("our own child");
    }

    pub(crate) fn pause(&self) {
        self.signal("STOP");
    }

    pub(crate) fn resume(&self) {
        self.signal("CONT");
    }

    /// Sends a signal by its name without `SIG`, unless the process has ended.
    pub(crate) fn signal(&self, name: &str) {
        let mut child = self.child.lock();
        if child.try_wait().expect("our own child").is_none() {
            let sent = Command::new("sh").args(["-c", &format!("kill -{name} {}", child.id())]).status();
            assert!(sent.expect("sh is on PATH").success(), "cannot send SIG{name}");
        }
    }

    /// Kills it if it still runs, and runs the same command again.
    pub(crate) fn respawn(&self) {
        self.kill();
        *self.child.lock() = self.cmd.spawn_logging_to(&self.log);
    }

    /// Prints the last lines of the log that `keep` accepts.
    pub(super) fn print_tail(&self, keep: impl Fn(&str) -> bool) {
        let logs = self.logs();
        let lines: Vec<_> = logs.lines().filter(|line| keep(line)).collect();
        let tail = lines[lines.len().saturating_sub(TAIL_LINES)..].join("\n");
        eprintln!("---- end of {}\n{tail}", self.log.display());
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.kill();
        if thread::panicking() {
            self.print_tail(|_| true);
        }
    }
}
