//! Runs the commands of docs/tutorial.md, and compares their output with what the page shows.

use std::fmt::Write;
use std::path::Path;
use std::{env, fs};

use crate::harness::{Cluster, ClusterOptions, Cmd, Nats, Role, repo_path, scratch_dir, tool_path};

const BEGIN: &str = "<<<<";
const FAILED: &str = "exit code";
const END: &str = ">>>>";

/// The page's blocks as one script, and the lines of its console blocks, which that script is to print between its marks.
fn read(page: &str) -> (String, Vec<&str>) {
    let (mut script, mut shown) = (String::new(), Vec::new());
    for block in page.split("```").skip(1).step_by(2) {
        match block.split_once('\n').unwrap() {
            ("sh", commands) => script += commands,
            ("console", lines) => {
                shown.extend(lines.lines());
                for line in lines.lines().filter(|line| line.starts_with("$ ")) {
                    let command = &line[2..];
                    writeln!(script, "echo '{BEGIN}'; cat <<'LINE'\n{line}\nLINE\n{command}\necho '{END}'").unwrap();
                }
            }
            (other, _) => panic!("a block of {other} is neither run nor checked"),
        }
    }
    (script, shown)
}

/// A secret's MAC depends on keys that each run makes anew.
fn without_macs(text: &str) -> String {
    regex::Regex::new("[0-9a-f]{32}").unwrap().replace_all(text, "MAC").into_owned()
}

#[tokio::test]
async fn the_tutorial_gives_the_output_that_it_shows() {
    let (cluster, nats) = tokio::join!(Cluster::start(ClusterOptions::default()), Nats::start());
    let _operator = Role::builder("operator", cluster.admin()).args(["--cluster-name=demo"]).start().await;
    let space = fs::read_to_string(repo_path("manifests/samples/space.yaml")).unwrap();
    cluster.apply(&space.replace("nats://127.0.0.1:4222", &nats.url())).await;

    let page = fs::read_to_string(repo_path("docs/tutorial.md")).unwrap();
    let (script, shown) = read(&page);
    let (kubectl, splitkey) = (tool_path("kubectl"), Path::new(env!("CARGO_BIN_EXE_splitkey")));
    let [tools, programs] = [&kubectl, splitkey].map(|program| program.parent().unwrap().display());
    let bash =
        Cmd::new("bash").args(["-c", &format!("exec 2>&1; trap 'echo \"{FAILED} $?: $BASH_COMMAND\"' ERR\n{script}")]);
    let bash = bash.env("PATH", format!("{tools}:{programs}:{}", env::var("PATH").unwrap()));
    let bash = bash.env("NATS_URL", nats.url()).env("TMPDIR", scratch_dir("tutorial").canonicalize().unwrap());
    let output = cluster.admin().running(bash).output().await.stdout;

    let (failures, output): (Vec<_>, Vec<_>) = output.split_inclusive('\n').partition(|line| line.starts_with(FAILED));
    let (failures, output) = (failures.concat(), output.concat());
    let expected = "exit code 1: grep -c correct-horse\nexit code 3: splitkey rollout status kiosks --watch\n\
        exit code 3: splitkey rollout status kiosks\n";
    assert_eq!(failures, expected, "{output}");

    let marked = output.split(BEGIN).skip(1).map(|rest| rest.split_once(END).unwrap().0);
    let printed: Vec<_> = marked.flat_map(|text| text.lines().skip(1)).collect();
    let is_alike = without_macs(&printed.join("\n")) == without_macs(&shown.join("\n"));
    assert!(is_alike, "the console blocks should be\n{}\n\nAll the output:\n{output}", printed.join("\n"));
}
