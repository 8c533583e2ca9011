//! Compares what a CloudFormation stack declares with what AWS holds.
//!
//! ```text
//! aws ──▶ survey ──────────────▶ assess ──────────────────────────▶ controller, or the command line
//!         template, identifier   siblings ▶ compare ▶ baseline ▶ mask, severity
//!         registry, children                rules, schema
//! ```
//!
//! Only `aws`, `survey` and `controller` do I/O, and only they need the `aws` feature.

#![cfg_attr(
    not(feature = "aws"),
    allow(dead_code, unused_imports, reason = "only `drift compare` calls the core then")
)]

pub(crate) mod assess;
#[cfg(feature = "aws")]
pub(crate) mod aws;
pub(crate) mod baseline;
mod children;
mod compare;
#[cfg(feature = "aws")]
pub(crate) mod controller;
pub(crate) mod document;
mod entity;
mod identifier;
mod mask;
#[cfg(test)]
mod mutation_tests;
pub(crate) mod offline;
mod path;
pub(crate) mod permissions;
mod registry;
mod rules;
mod schema;
pub(crate) mod severity;
mod siblings;
#[cfg(feature = "aws")]
pub(crate) mod survey;
pub(crate) mod template;
mod value;

/// The tag by which `owned` knows a resource, unless the user names another.
pub(crate) const OWNERSHIP_TAG: &str = "*:managed-by";

/// The name by which a unit variant of the API is written, such as `declared-drift`.
pub(crate) fn written(variant: impl serde::Serialize) -> String {
    serde_json::json!(variant).as_str().unwrap_or_default().to_owned()
}
