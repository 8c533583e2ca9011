//! `/metrics`, `/healthz` and `/readyz`.

use axum::Router;
use axum::http::{StatusCode, header};
use axum::routing::get;
use tokio::net::TcpListener;

use super::health::Health;
use super::metrics::Metrics;

pub(super) async fn serve(listener: TcpListener, health: Health, metrics: Metrics) -> std::io::Result<()> {
    let ready = move || async move {
        match health.waiting_for().as_slice() {
            [] => (StatusCode::OK, "ok\n".to_owned()),
            waits => (StatusCode::SERVICE_UNAVAILABLE, format!("waiting for {}\n", waits.join("; "))),
        }
    };
    let scrape = move || async move {
        let text = metrics.render().map_err(|error| (StatusCode::INTERNAL_SERVER_ERROR, error.to_string()));
        ([(header::CONTENT_TYPE, prometheus::TEXT_FORMAT)], text)
    };
    let routes = Router::new()
        // A restart mends neither NATS nor the API server, so liveness asks only whether the process answers.
        .route("/healthz", get(|| async { "ok\n" }))
        .route("/readyz", get(ready))
        .route("/metrics", get(scrape));
    axum::serve(listener, routes).await
}
