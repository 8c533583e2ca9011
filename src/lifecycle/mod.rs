//! The planner: what to do next for one Record.
