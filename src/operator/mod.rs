//! The Space, RecordKind and Record controllers.
