//! A worker for every `com.example.thermostat` of a space.
//!
//! ```sh
//! NATS_URL=nats://127.0.0.1:4222 SPACE=demo cargo run --no-default-features --example thermostat
//! ```

use std::env;
use std::error::Error;

use serde::Deserialize;
use serde_json::json;
use splitkey::contract::{BucketName, Kind};
use splitkey::store::{Bucket, ConnectOptions, Connection, Worker, WorkerEvent};
use tokio::signal::unix::{SignalKind, signal};

#[derive(Deserialize)]
struct Thermostat {
    target: serde_json::Number,
}

async fn serve(bucket: Bucket) -> Result<(), Box<dyn Error>> {
    let mut worker = Worker::for_kind(bucket, Kind::split("com.example.thermostat", &["site", "device"])?)?;
    loop {
        match worker.next().await? {
            WorkerEvent::Spec(spec) => {
                let status = match spec.parse() {
                    Ok(Thermostat { target }) if target.as_f64().is_some_and(|t| (5.0..=30.0).contains(&t)) => {
                        json!({"state": "ready", "target": target})
                    }
                    Ok(Thermostat { target }) => {
                        json!({"state": "failed", "error": format!("target {target} is outside 5 to 30")})
                    }
                    Err(error) => json!({"state": "failed", "error": format!("{:.200}", error.to_string())}),
                };
                worker.answer(&spec, &status).await?;
                println!("{} revision {}: {status}", spec.key(), spec.revision());
            }
            WorkerEvent::Deleted(key) => println!("{key}: deleted"),
            WorkerEvent::Waiting(cause) => println!("waiting: {cause}"),
        }
    }
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn Error>> {
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    let url = env::var("NATS_URL").unwrap_or_else(|_| "nats://127.0.0.1:4222".into());
    let space = env::var("SPACE").unwrap_or_else(|_| "demo".into());
    let connection = Connection::open(&[url], ConnectOptions::new().retry_on_initial_connect(), None).await?;
    tokio::select! {
        failure = serve(Bucket::new(connection, BucketName::for_space(&space))) => failure,
        _ = terminate.recv() => Ok(()),
        _ = interrupt.recv() => Ok(()),
    }
}
