//! The validator, for the tests that compare it with a real API server. It is no part of the library's interface.

use serde_json::{Value, json};

use crate::api::v1alpha1::Schemas;
use crate::record::crd;
use crate::schema::Schema;

#[doc(hidden)]
pub struct Validator(Schema);

#[doc(hidden)]
impl Schemas {
    pub fn test_validator(schema: &Value) -> Result<Validator, String> {
        Schema::compile("the schema", schema.clone()).map(Validator).map_err(|problem| problem.message)
    }

    pub fn test_crd_validator(schema: &Value) -> Result<Validator, String> {
        Schema::of_crd("the schema", schema).map(Validator).map_err(|problem| problem.message)
    }

    /// The CRD of a kind with this schema and no qualifiers.
    pub fn test_crd(schema: &Value, kind: &str, plural: &str) -> Option<Value> {
        let spec = serde_json::from_value(json!({"schema": {"spec": schema}})).ok()?;
        let resource = serde_json::from_value(json!({"kind": kind, "plural": plural})).ok()?;
        Some(crd::build("com.example.test", &spec, &resource))
    }
}

impl Validator {
    /// The final value of a typed object.
    pub fn typed(&self, mut value: Value) -> Result<Value, String> {
        self.0.store(&mut value).map(|()| value)
    }

    /// The final value of a generic Record.
    pub fn generic(&self, mut value: Value) -> Result<Value, String> {
        self.0.admit_generic(&mut value).map(|()| value)
    }
}
