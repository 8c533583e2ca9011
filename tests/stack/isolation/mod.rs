//! One object, or one dead connection, stops nothing else: in the operator, the replicator and the command line.

mod connections;
mod decoding;
mod names;
mod odd_text;

use serde_json::Value;

use crate::harness::{Cmd, Namespace, Outcome};

/// Creates an object with kubectl, which passes on JSON that the tests' own client could not read back.
async fn create(ns: &Namespace, object: &Value) {
    let kubectl = ns.user().running(Cmd::tool("kubectl"));
    kubectl.args(["create", "-f-"]).stdin(object.to_string()).run().await;
}

async fn splitkey(ns: &Namespace, args: &[&str]) -> Outcome {
    ns.user().running(Cmd::splitkey()).args(args).output().await
}
