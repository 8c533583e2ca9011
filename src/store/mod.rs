//! The record contract on NATS.
