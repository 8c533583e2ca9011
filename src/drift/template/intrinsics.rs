//! CloudFormation's intrinsic functions and conditions.
//!
//! A function that cannot be evaluated, for whatever reason, gives an unresolved value and spoils nothing around it.

use std::collections::HashMap;

use base64::prelude::{BASE64_STANDARD, Engine};
use ipnet::IpNet;
use serde_json::Value;

use super::model::{Attributes, Deployment, MAX_RESOLVED_BYTES, Template, TemplateError};
use crate::drift::value::{Object, holds_unresolved, is_unresolved, lookup, own_weight, text, unresolved, weight};

/// How deep values, functions and the conditions that they name may nest.
const MAX_DEPTH: usize = 100;
/// CloudFormation's own limit for `Fn::Cidr`.
const MAX_SUBNETS: usize = 256;

pub(crate) struct Resolver<'a> {
    template: &'a Template,
    deployment: &'a Deployment,
    attributes: &'a Attributes<'a>,
    conditions: HashMap<String, Option<bool>>,
    depth: usize,
    spent: usize,
}

impl<'a> Resolver<'a> {
    pub(crate) fn new(template: &'a Template, deployment: &'a Deployment, attributes: &'a Attributes<'a>) -> Self {
        Self { template, deployment, attributes, conditions: HashMap::new(), depth: 0, spent: 0 }
    }

    /// A resource's properties, with every function evaluated or marked unresolved.
    pub(crate) fn properties(&mut self, properties: &Value) -> Result<Value, TemplateError> {
        match self.resolve(properties) {
            _ if self.spent > MAX_RESOLVED_BYTES => Err(TemplateError::ExpandsTooFar),
            Value::Null => Ok(Object::new().into()),
            resolved => Ok(resolved),
        }
    }

    /// Whether the named condition holds, if that can be known.
    pub(crate) fn condition(&mut self, name: &str) -> Option<bool> {
        if let Some(known) = self.conditions.get(name) {
            return *known;
        }
        // A condition that comes back to itself finds this entry, and is unknown.
        self.conditions.insert(name.to_owned(), None);
        let holds = self.truth(self.template.conditions.get(name)?);
        self.conditions.insert(name.to_owned(), holds);
        holds
    }

    /// Null is `AWS::NoValue`, and leaves the object or list that holds it.
    fn resolve(&mut self, value: &Value) -> Value {
        self.nested(|this| match value {
            // Literals count too, as a mapping's are copied anew at each lookup.
            _ if !this.charge_budget(own_weight(value)) => None,
            Value::Object(fields) => match function(fields) {
                Some((name, argument)) => this.call(name, argument).filter(|result| this.charge_budget(weight(result))),
                None if fields.contains_key("Fn::Transform") => None,
                None => {
                    let fields = fields.iter().map(|(key, value)| (key.clone(), this.resolve(value)));
                    Some(fields.filter(|(_, value)| !value.is_null()).collect())
                }
            },
            Value::Array(items) => Some(items.iter().map(|item| this.resolve(item)).filter(|v| !v.is_null()).collect()),
            scalar => Some(scalar.clone()),
        })
        .filter(|resolved| !is_unresolved(resolved))
        .unwrap_or_else(unresolved)
    }

    fn nested<T>(&mut self, evaluate: impl FnOnce(&mut Self) -> Option<T>) -> Option<T> {
        if self.depth >= MAX_DEPTH || self.spent > MAX_RESOLVED_BYTES {
            return None;
        }
        self.depth += 1;
        let result = evaluate(self);
        self.depth -= 1;
        result
    }

    fn charge_budget(&mut self, bytes: usize) -> bool {
        self.spent = self.spent.saturating_add(bytes);
        self.spent <= MAX_RESOLVED_BYTES
    }

    fn call(&mut self, name: &str, argument: &Value) -> Option<Value> {
        match (name, argument.as_array().map(Vec::as_slice)) {
            ("Ref", _) => self.text(argument).and_then(|name| self.reference(&name)),
            ("Fn::GetAtt", None) => self.text(argument).and_then(|dotted| self.attribute(&dotted)),
            ("Fn::GetAtt", Some(_)) => self.texts(argument).and_then(|names| self.attribute(&names.join("."))),
            ("Fn::Sub", None) => self.substitute(argument.as_str()?, &Object::new()),
            ("Fn::Sub", Some([format])) => self.substitute(format.as_str()?, &Object::new()),
            ("Fn::Sub", Some([format, variables])) => self.substitute(format.as_str()?, variables.as_object()?),
            ("Fn::Join", Some([separator, parts])) => {
                let (separator, parts) = (self.text(separator)?, self.texts(parts)?);
                self.charge_budget(separator.len().saturating_mul(parts.len())).then(|| parts.join(&separator).into())
            }
            ("Fn::Split", Some([separator, whole])) => {
                let (separator, whole) = (self.text(separator)?, self.text(whole)?);
                let parts = whole.split(&separator);
                self.charge_budget(parts.clone().count() * size_of::<Value>()).then(|| parts.collect())
            }
            ("Fn::Select", Some([index, list])) => self.select(index, list),
            ("Fn::If", Some([condition, then, otherwise])) => {
                let branch = if self.condition(condition.as_str()?)? { then } else { otherwise };
                Some(self.resolve(branch))
            }
            ("Fn::FindInMap", Some([map, outer, inner, fallback @ ..])) => {
                let keys = [self.text(map)?, self.text(outer)?, self.text(inner)?];
                let found = self.template.mappings.get(&keys[0]).and_then(|map| map.get(&keys[1])?.get(&keys[2]));
                Some(self.resolve(found.or_else(|| fallback.first()?.get("DefaultValue"))?))
            }
            ("Fn::ImportValue", _) => Some(self.deployment.exports.get(&self.text(argument)?)?.as_str().into()),
            ("Fn::Base64", _) => Some(BASE64_STANDARD.encode(self.text(argument)?).into()),
            ("Fn::Cidr", Some([block, count, bits])) => {
                subnets(&self.text(block)?, self.text(count)?.parse().ok()?, self.text(bits)?.parse().ok()?)
            }
            ("Fn::Length", _) => Some(self.known(argument)?.as_array()?.len().into()),
            ("Fn::ToJsonString", _) => Some(self.known(argument)?.to_string().into()),
            _ => None,
        }
    }

    fn known(&mut self, value: &Value) -> Option<Value> {
        Some(self.resolve(value)).filter(|resolved| !holds_unresolved(resolved))
    }

    fn text(&mut self, value: &Value) -> Option<String> {
        text(&self.resolve(value)).map(Into::into)
    }

    fn texts(&mut self, value: &Value) -> Option<Vec<String>> {
        self.resolve(value).as_array()?.iter().map(|item| text(item).map(Into::into)).collect()
    }

    fn select(&mut self, index: &Value, list: &Value) -> Option<Value> {
        let index: usize = self.text(index)?.parse().ok()?;
        match list {
            // Resolving the whole list would close the gap that an `AWS::NoValue` leaves.
            Value::Array(items) => Some(self.resolve(items.get(index)?)),
            computed => self.resolve(computed).get(index).cloned(),
        }
    }

    fn reference(&self, name: &str) -> Option<Value> {
        let deployment = self.deployment;
        let (partition, url_suffix) = partition(&deployment.region);
        match name {
            "AWS::NoValue" => Some(Value::Null),
            "AWS::Region" => Some(deployment.region.as_str().into()),
            "AWS::Partition" => Some(partition.into()),
            "AWS::URLSuffix" => Some(url_suffix.into()),
            "AWS::AccountId" => deployment.account.as_deref().map(Into::into),
            "AWS::StackName" => deployment.stack_name.as_deref().map(Into::into),
            "AWS::StackId" => deployment.stack_id.as_deref().map(Into::into),
            "AWS::NotificationARNs" => Some(deployment.notification_arns.as_slice().into()),
            _ if self.template.parameters.contains_key(name) => self.parameter(name),
            _ => deployment.physical_ids.get(name).filter(|id| !id.is_empty()).map(|id| id.as_str().into()),
        }
    }

    fn parameter(&self, name: &str) -> Option<Value> {
        let declaration = self.template.parameters.get(name)?;
        let field = |key| declaration.get(key).and_then(text);
        let type_name = field("Type").unwrap_or_default();
        // A stack shows the value of a `NoEcho` parameter as four stars.
        let deployed = self.deployment.parameters.get(name);
        if field("NoEcho").is_some_and(|on| on.eq_ignore_ascii_case("true")) || deployed.is_some_and(|v| v == "****") {
            return None;
        }
        let value = match deployed {
            Some(value) => value.into(),
            // The default of such a parameter is where to look its value up, not the value.
            None if type_name.starts_with("AWS::SSM::Parameter::Value") => return None,
            None => field("Default")?,
        };
        let is_list = type_name.contains("List<") || type_name.contains("CommaDelimitedList");
        Some(if is_list { value.split(',').map(str::trim).collect() } else { value.into() })
    }

    fn attribute(&self, dotted: &str) -> Option<Value> {
        let (resource, attribute) = dotted.split_once('.')?;
        let live = self.attributes.get(resource).and_then(|model| lookup(model, attribute));
        live.filter(|value| !value.is_null()).cloned()
    }

    fn substitute(&mut self, format: &str, variables: &Object) -> Option<Value> {
        let variables: Object = variables.iter().map(|(name, value)| (name.clone(), self.resolve(value))).collect();
        let (mut result, mut rest) = (String::new(), format);
        while let Some((before, after)) = rest.split_once("${") {
            result.push_str(before);
            if let Some(literal) = after.strip_prefix('!') {
                result.push_str("${");
                rest = literal;
                continue;
            }
            let (name, after) = after.split_once('}')?;
            let value = match variables.get(name.trim()) {
                Some(variable) => variable.clone(),
                None => self.reference(name.trim()).or_else(|| self.attribute(name.trim()))?,
            };
            if !self.charge_budget(weight(&value)) {
                return None;
            }
            if !value.is_null() {
                result.push_str(&text(&value)?);
            }
            rest = after;
        }
        Some((result + rest).into())
    }

    /// Three-valued: `Fn::And` with one false operand is false even if another is unknown.
    fn truth(&mut self, condition: &Value) -> Option<bool> {
        self.nested(|this| {
            if let Some(name) = condition.get("Condition") {
                return this.condition(name.as_str()?);
            }
            let call = condition.as_object().and_then(function);
            match call.and_then(|(name, operands)| Some((name, operands.as_array()?.as_slice()))) {
                Some(("Fn::Not", [operand])) => this.truth(operand).map(|holds| !holds),
                Some(("Fn::Equals", [left, right])) => Some(this.text(left)? == this.text(right)?),
                Some((name @ ("Fn::And" | "Fn::Or"), operands)) => {
                    let decisive = name == "Fn::Or";
                    let truths: Vec<_> = operands.iter().map(|operand| this.truth(operand)).collect();
                    let all_known = truths.iter().all(Option::is_some);
                    if truths.contains(&Some(decisive)) { Some(decisive) } else { all_known.then_some(!decisive) }
                }
                _ => this.text(condition)?.parse().ok(),
            }
        })
    }
}

fn function(fields: &Object) -> Option<(&str, &Value)> {
    let (name, argument) = fields.iter().next().filter(|_| fields.len() == 1)?;
    (name == "Ref" || name.starts_with("Fn::")).then_some((name, argument))
}

fn subnets(block: &str, count: usize, host_bits: u8) -> Option<Value> {
    let block: IpNet = block.parse().ok()?;
    let subnets = block.subnets(block.max_prefix_len().checked_sub(host_bits)?).ok()?;
    Some(subnets.take(count.min(MAX_SUBNETS)).map(|subnet| subnet.to_string()).collect())
}

/// A region's partition, and the domain of its endpoints.
pub(crate) fn partition(region: &str) -> (&'static str, &'static str) {
    const PARTITIONS: [(&str, &str, &str); 7] = [
        ("cn-", "aws-cn", "amazonaws.com.cn"),
        ("us-gov-", "aws-us-gov", "amazonaws.com"),
        ("us-iso-", "aws-iso", "c2s.ic.gov"),
        ("us-isob-", "aws-iso-b", "sc2s.sgov.gov"),
        ("eu-isoe-", "aws-iso-e", "cloud.adc-e.uk"),
        ("us-isof-", "aws-iso-f", "csp.hci.ic.gov"),
        ("eusc-", "aws-eusc", "amazonaws.eu"),
    ];
    let found = PARTITIONS.iter().find(|(prefix, ..)| region.starts_with(prefix));
    found.map_or(("aws", "amazonaws.com"), |&(_, partition, domain)| (partition, domain))
}
