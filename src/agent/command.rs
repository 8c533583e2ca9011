//! Runs a configured command: without a shell, in a process group of its own, and for a limited time.

use std::os::unix::process::ExitStatusExt;
use std::process::{ExitStatus, Stdio};
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process_group};
use serde_json::Value;
use tokio::io::{AsyncRead, AsyncReadExt};
use tokio::sync::watch;
use tokio::time::timeout;

use super::answer::Report;
use super::config::Command;
use super::redact::KnownSecrets;
use super::systemd;
use crate::contract::parse_json;
use crate::text::one_line;

/// How much of each output stream is kept, which is also the largest report.
const MAX_OUTPUT_BYTES: usize = 16 << 10;
/// How much of the output goes in an error. A Record's condition holds 1,000 bytes.
const MAX_QUOTED_BYTES: usize = 600;
/// How long a command that has timed out gets between SIGTERM and SIGKILL.
const TERMINATION_GRACE: Duration = Duration::from_secs(2);
/// How long to wait for the output to close. A daemon that the command started may hold it open.
const OUTPUT_GRACE: Duration = Duration::from_millis(250);

#[derive(Debug)]
pub(super) struct Outcome {
    pub(super) result: Result<(), String>,
    pub(super) report: Option<Report>,
}

/// `name` starts the error. Dropping the future kills the process group.
pub(super) async fn run(name: &str, command: &Command, secrets: &KnownSecrets) -> Outcome {
    let mut builder = tokio::process::Command::new(&command.program);
    builder
        .args(&command.arguments)
        .process_group(0)
        .stdin(Stdio::null())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped());
    for variable in systemd::VARIABLES {
        builder.env_remove(variable);
    }
    let mut child = match builder.spawn() {
        Ok(child) => child,
        Err(error) => {
            return Outcome { result: Err(format!("{name} cannot start {}: {error}", command.program)), report: None };
        }
    };
    let mut group = Group(child.id().and_then(|id| Pid::from_raw(id.try_into().ok()?)));
    let (stdout, stderr) = (Tail::follow(child.stdout.take()), Tail::follow(child.stderr.take()));
    let failure = match timeout(command.timeout, child.wait()).await {
        Ok(Ok(status)) => {
            // What it left running in the background is meant to run.
            group.0 = None;
            failure_of(status)
        }
        Ok(Err(error)) => Some(format!("could not be waited for: {error}")),
        Err(_) => {
            group.signal(Signal::TERM);
            timeout(TERMINATION_GRACE, child.wait()).await.ok();
            Some(format!("timed out after {}", humantime::format_duration(command.timeout)))
        }
    };
    drop(group);
    let (stdout, stderr) = tokio::join!(stdout.finish(), stderr.finish());
    let result = failure.map_or(Ok(()), |failure| Err(format!("{name} {failure}{}", quote(&stdout, &stderr, secrets))));
    Outcome { result, report: report_in(&stdout, secrets) }
}

fn failure_of(status: ExitStatus) -> Option<String> {
    match (status.code(), status.signal()) {
        (Some(0), _) => None,
        (Some(code), _) => Some(format!("exited with code {code}")),
        (None, signal) => Some(format!("was ended by signal {}", signal.unwrap_or_default())),
    }
}

fn report_in(stdout: &[u8], secrets: &KnownSecrets) -> Option<Report> {
    match parse_json(stdout).map(|report| secrets.mask_json(report)) {
        Ok(Value::Object(report)) if stdout.len() <= MAX_OUTPUT_BYTES => Some(report),
        _ => None,
    }
}

/// The end of the output as one line after a colon, with standard error last.
fn quote(stdout: &[u8], stderr: &[u8], secrets: &KnownSecrets) -> String {
    let text = one_line(&secrets.mask(&String::from_utf8_lossy(&[stdout, b" ", stderr].concat())));
    let text = text.split_whitespace().collect::<Vec<_>>().join(" ");
    match text.ceil_char_boundary(text.len().saturating_sub(MAX_QUOTED_BYTES)) {
        _ if text.is_empty() => text,
        0 => format!(": {text}"),
        start => format!(": …{}", &text[start..]),
    }
}

/// A process group that is killed when this is dropped.
struct Group(Option<Pid>);

impl Group {
    fn signal(&self, signal: Signal) {
        if let Some(leader) = self.0 {
            // It fails if the group has no member left.
            kill_process_group(leader, signal).ok();
        }
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        self.signal(Signal::KILL);
    }
}

/// The end of an output stream. A task reads it until it closes, so that no writer blocks or gets SIGPIPE.
struct Tail(watch::Receiver<Vec<u8>>);

impl Tail {
    fn follow(stream: Option<impl AsyncRead + Send + Unpin + 'static>) -> Self {
        let (sender, receiver) = watch::channel(Vec::new());
        tokio::spawn(async move {
            let (Some(mut stream), mut buffer) = (stream, vec![0; MAX_OUTPUT_BYTES]) else { return };
            while let Ok(length @ 1..) = stream.read(&mut buffer).await {
                sender.send_modify(|tail| {
                    tail.extend(&buffer[..length]);
                    // One byte more than the limit shows that the output was longer.
                    tail.drain(..tail.len().saturating_sub(MAX_OUTPUT_BYTES + 1));
                });
            }
        });
        Self(receiver)
    }

    async fn finish(mut self) -> Vec<u8> {
        timeout(OUTPUT_GRACE, async { while self.0.changed().await.is_ok() {} }).await.ok();
        self.0.borrow().clone()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    async fn sh(script: &str) -> Outcome {
        let arguments = vec!["-c".to_owned(), script.to_owned()];
        run(
            "check",
            &Command { program: "sh".to_owned(), arguments, timeout: Duration::from_mins(2) },
            &KnownSecrets::default(),
        )
        .await
    }

    #[tokio::test]
    async fn an_error_ends_with_the_last_output_bounded_and_printable() {
        let error = sh(r"seq 100000; printf '\033[2Jno\n\377disk\n' >&2; exit 3").await.result.unwrap_err();
        assert!(error.starts_with("check exited with code 3: …"), "{error}");
        assert!(error.ends_with(" 99999 100000 [2Jno \u{fffd}disk") && error.len() < 700, "{error}");
    }

    #[tokio::test]
    async fn only_a_json_object_within_the_limit_is_a_report() {
        let report = sh(r#"echo '{"fan": 3}'; echo noise >&2; exit 1"#).await.report;
        assert_eq!(report.map(Value::from), Some(json!({"fan": 3})));
        for script in ["echo ok", "echo [1]", "printf 'x%20000s' {}"] {
            assert_eq!(sh(script).await.report, None, "{script}");
        }
    }

    #[tokio::test]
    async fn a_daemon_that_a_command_starts_is_neither_awaited_nor_killed() {
        let outcome = sh(r#"sleep 120 & echo "{\"pid\": $!}""#).await;
        let daemon = Pid::from_raw(outcome.report.unwrap()["pid"].as_i64().unwrap().try_into().unwrap()).unwrap();
        assert_eq!((outcome.result, rustix::process::kill_process(daemon, Signal::KILL)), (Ok(()), Ok(())));
    }
}
