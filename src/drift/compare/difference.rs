//! The output of a comparison.

use serde_json::Value;

use crate::drift::path::Path;
use crate::drift::value::holds_unresolved;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    /// A declared value differs, or is gone.
    Changed,
    /// A rule, policy or list element that nothing declares.
    Added,
    /// An undeclared value that no rule explains.
    Unexplained,
    /// An undeclared value that AWS seems to have chosen.
    Explained,
    /// An undeclared setting at its known default, which means the same as no value.
    Default,
    /// A declared scalar that the read lacks. Many are never returned, so only a baseline can tell if it was removed.
    Unreturned,
    /// The declared elements in another order, in a list where order may or may not matter.
    Reordered,
    /// Declared, and known never to be returned.
    WriteOnly,
    /// The declared value is unknown.
    Unresolved,
    /// The whole resource is gone.
    Absent,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Difference {
    pub(crate) path: Path,
    pub(crate) kind: Kind,
    pub(crate) declared: Option<Value>,
    pub(crate) live: Option<Value>,
    /// The live side may hold what an unresolved value stands for, and that is often a secret.
    pub(crate) beside_unresolved: bool,
}

impl Difference {
    pub(crate) fn new(path: &Path, kind: Kind, declared: Option<&Value>, live: Option<&Value>) -> Self {
        let beside_unresolved = declared.is_some_and(holds_unresolved);
        Self { path: path.clone(), kind, declared: declared.cloned(), live: live.cloned(), beside_unresolved }
    }
}
