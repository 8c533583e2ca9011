//! Cloud Control, which reads nearly every type in the shape of its template.

use serde_json::Value;

use super::failure::Failure;
use super::session::{Session, all_pages};
use crate::contract::parse_json;

impl Session {
    pub(crate) async fn resource(&self, type_name: &str, identifier: &str) -> Result<Value, Failure> {
        let request = self.control.get_resource().type_name(type_name).identifier(identifier);
        let description = self.call("GetResource", request.send()).await?.resource_description;
        let model = description.and_then(|it| parse_json(it.properties?.as_bytes()).ok()).filter(Value::is_object);
        model.ok_or_else(|| Failure::unreadable("GetResource: the properties are not a JSON object"))
    }

    /// The identifiers of all resources of a type, or of those that belong to the parent which `parent` describes.
    pub(crate) async fn identifiers(&self, type_name: &str, parent: Option<&Value>) -> Result<Vec<String>, Failure> {
        let listed = all_pages(|token| async move {
            let request =
                self.control.list_resources().type_name(type_name).set_resource_model(parent.map(Value::to_string));
            let page = self.call("ListResources", request.set_next_token(token).send()).await?;
            Ok((page.resource_descriptions, page.next_token))
        });
        Ok(listed.await?.into_iter().filter_map(|child| child.identifier).collect())
    }
}
