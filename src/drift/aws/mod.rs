//! The AWS calls that the observer makes. All of them read.
//!
//! Retries and their backoff are the SDK's. The endpoint comes from the process's environment alone.

mod children;
mod cloud_control;
mod failure;
mod groups;
mod rate;
mod session;
mod stacks;

pub(crate) use aws_sdk_sts::config::Credentials;

pub(super) use self::failure::Failure;
pub(super) use self::groups::GROUPS_PER_CALL;
pub(crate) use self::session::{Access, Aws, Limits, Session};
pub(crate) use self::stacks::Stack;
pub(super) use self::stacks::StackResource;
