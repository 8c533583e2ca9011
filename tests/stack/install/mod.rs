//! Installing and monitoring splitkey: the chart, the manifests, the alerts and the dashboard.

mod chart;
mod jobs;
mod monitoring;
mod pods;
mod release;
mod releases;
