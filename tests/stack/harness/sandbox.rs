//! Where the tests' files and processes live, and how they are cleared away.

use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU32, Ordering};
use std::{env, fs};

/// Statics are never dropped and a killed process runs no code, so the clearing up is left to another process. It
/// reads a pipe that the kernel closes when this one ends.
const JANITOR: &str =
    r#"cat; kill -KILL "-$1"; [ -n "$SPLITKEY_TEST_KEEP" ] || rm -rf "$2" || { sleep 1; rm -rf "$2"; }"#;

struct Sandbox {
    root: PathBuf,
    /// Leads the process group that every child joins.
    leader: Child,
    _janitor: Child,
}

static SANDBOX: LazyLock<Sandbox> = LazyLock::new(|| {
    let root = tempfile::Builder::new().prefix("splitkey-test-").tempdir().expect("a temporary folder").keep();
    let leader = until_we_end(&mut Command::new("cat"));
    let group = leader.id().to_string();
    let janitor = until_we_end(Command::new("sh").args(["-c", JANITOR, "janitor", &group]).arg(&root));
    Sandbox { root, leader, _janitor: janitor }
});

fn until_we_end(command: &mut Command) -> Child {
    command.process_group(0).stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
    command.spawn().expect("sh and cat are on PATH")
}

/// The process group that is killed when this process ends.
pub(super) fn process_group() -> i32 {
    SANDBOX.leader.id().try_into().expect("a process id")
}

/// `prefix-N`, where no other call in this process gets the same N. No such name contains another.
pub(crate) fn unique(prefix: &str) -> String {
    static NEXT: AtomicU32 = AtomicU32::new(1);
    format!("{prefix}-{:05}", NEXT.fetch_add(1, Ordering::Relaxed))
}

/// A new, empty folder that is removed when this process ends.
pub(crate) fn scratch_dir(prefix: &str) -> PathBuf {
    let dir = SANDBOX.root.join(unique(prefix));
    fs::create_dir(&dir).expect("a scratch folder");
    dir
}

/// A path in the repository.
pub(crate) fn repo_path(relative: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(relative)
}

/// A program that `make tools` installs.
pub(crate) fn tool_path(name: &str) -> PathBuf {
    let cache = env::var_os("XDG_CACHE_HOME").filter(|dir| !dir.is_empty()).map(PathBuf::from);
    let cache = cache.unwrap_or_else(|| env::home_dir().expect("a home folder").join(".cache"));
    let path = cache.join("splitkey/bin").join(name);
    assert!(path.exists(), "{} is missing: run `make tools`", path.display());
    path
}
