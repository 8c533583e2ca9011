//! Installing and monitoring splitkey: the chart, the manifests, the alerts and the dashboard.

mod chart;
mod monitoring;
mod release;
