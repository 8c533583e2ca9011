//! The record contract: keys, kinds and values, with no client.
