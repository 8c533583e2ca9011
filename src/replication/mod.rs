//! ConfigMaps and sealed Secrets on every cluster of a group.
