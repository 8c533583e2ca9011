//! The script of `grants -o nsc`, against a stand-in for `nsc` that keeps an account's state.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::PathBuf;

use super::*;
use crate::harness::{Cmd, Outcome, repo_path, scratch_dir, tool_path};

struct Account(PathBuf);

impl Account {
    fn with(signing_keys: &Value, users: &Value) -> Self {
        let folder = scratch_dir("nsc");
        fs::write(folder.join("nsc.json"), json!({"signing_keys": signing_keys, "users": users}).to_string()).unwrap();
        symlink(repo_path("tests/stack/library/nsc_stand_in.py"), folder.join("nsc")).unwrap();
        symlink(tool_path("jq"), folder.join("jq")).unwrap();
        Self(folder)
    }

    async fn apply(&self, grant: &Grant, name: &str) -> Outcome {
        let path = format!("{}:{}", self.0.display(), std::env::var("PATH").unwrap());
        let script = grant.permissions().unwrap().to_nsc(name).unwrap();
        Cmd::new("/bin/sh").current_dir(&self.0).env("PATH", path).stdin(script).output().await
    }

    fn state(&self) -> Value {
        serde_json::from_slice(&fs::read(self.0.join("nsc.json")).unwrap()).unwrap()
    }
}

fn template(grant: &Grant) -> Value {
    let permissions = grant.permissions().unwrap();
    json!({"pub": {"allow": permissions.publish()}, "sub": {"allow": permissions.subscribe()}})
}

#[tokio::test]
async fn running_the_script_again_gives_the_same_key_exactly_the_new_permissions() {
    let account = Account::with(&json!([]), &json!({}));
    let (wide, narrow) = (grant(Role::Worker), grant(Role::Worker).for_key(lobby()).with_inbox_prefix("_INBOX_lobby"));
    assert_eq!(account.apply(&grant(Role::Reader), "lobby-reader").await.code, Some(0));
    for grant in [&wide, &wide, &narrow, &wide] {
        let outcome = account.apply(grant, "lobby").await;
        assert_eq!(outcome.code, Some(0), "{outcome:?}");
        let state = account.state();
        let [reader, lobby] = &state["signing_keys"].as_array().unwrap()[..] else { panic!("{state}") };
        assert_eq!(reader["template"], template(&super::grant(Role::Reader)));
        assert_eq!((&lobby["template"], &state["users"]["lobby"]), (&template(grant), &lobby["key"]));
        assert_eq!(fs::read_to_string(account.0.join("lobby.creds")).unwrap(), lobby["key"]);
    }
}

#[tokio::test]
async fn the_script_updates_every_key_of_its_role_and_refuses_a_user_of_another_key() {
    let (old, new) = (grant(Role::Worker), grant(Role::Worker).for_key(lobby()));
    let scope = |key| json!({"key": key, "role": "lobby", "template": template(&old)});
    let keys = json!(["AUNSCOPED", scope("AFIRST"), scope("ASECOND")]);
    let account = Account::with(&keys, &json!({"lobby": "ASECOND", "attic": "AUNSCOPED"}));
    assert_eq!(account.apply(&new, "lobby").await.code, Some(0));
    let state = account.state();
    assert_eq!([1, 2].map(|n| &state["signing_keys"][n]["template"]), [&template(&new); 2]);

    let refused = account.apply(&new, "attic").await;
    assert!(refused.code == Some(1) && refused.stderr.contains("belongs to another signing key"), "{refused:?}");
    assert!(!account.0.join("attic.creds").exists());
}
