//! Installing and monitoring splitkey: the chart, the manifests, the alerts and the dashboard.

#[cfg(feature = "aws")]
mod all_roles;
mod chart;
mod doctor;
mod first_space;
mod jobs;
mod manual;
mod monitoring;
mod pods;
#[cfg(feature = "aws")]
mod prometheus;
pub(crate) mod release;
mod releases;
