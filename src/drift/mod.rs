//! Drift between what a CloudFormation stack declares and what AWS holds.
