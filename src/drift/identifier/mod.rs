//! The identifier by which Cloud Control knows a resource, which is not always its physical id.
//!
//! A wrong identifier makes a resource look deleted. So there may be several to try, and "not found" is believed only
//! if one of them is known to be right.

use serde_json::Value;

use super::entity::Entity;
use super::registry::Part;
use super::rules::Rules;
use super::template::partition;
use super::value::{holds_unresolved, lookup, text};

#[derive(Clone, Copy)]
pub(crate) struct Account<'a> {
    pub(crate) region: &'a str,
    pub(crate) id: &'a str,
}

/// The identifiers to try, the likeliest first.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Candidates {
    pub(crate) identifiers: Vec<String>,
    pub(crate) if_not_found: NotFound,
}

/// What follows if none of them is found.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum NotFound {
    Absent,
    /// A listing may still find it.
    List,
    /// Cloud Control may be unable to reach it, and a listing could offer another resource of its name.
    Unsupported,
}

/// What a template says of one part.
enum Declared {
    Known(String),
    Unresolved,
    Nothing,
}

struct Identifier<'a> {
    entity: &'a Entity,
    account: Account<'a>,
    rules: Rules,
}

/// `None` if some part is not known, or not yet.
pub(crate) fn candidates(entity: &Entity, account: Account<'_>) -> Option<Candidates> {
    let (this, id) = (Identifier { entity, account, rules: Rules::of(&entity.type_name) }, &entity.physical_id);
    let certainty =
        |(identifiers, is_certain)| (identifiers, if is_certain { NotFound::Absent } else { NotFound::List });
    let (built, if_not_found) = match entity.handlers() {
        _ if let Some(built) = this.by_arn() => built,
        None => (vec![id.clone()], NotFound::List),
        Some(handlers) if handlers.permissions.is_none() => (vec![id.clone()], NotFound::Unsupported),
        Some(handlers) => certainty(match &handlers.identifier[..] {
            [only] => this.single(only),
            parts => this.composite(parts)?,
        }),
    };
    // Services drop a prefix's last slash and a domain's last dot.
    let trimmed =
        |whole: &String| whole.split('|').map(|it| it.trim_end_matches(['/', '.'])).collect::<Vec<_>>().join("|");
    let mut identifiers = Vec::new();
    for identifier in built.iter().flat_map(|it| [it.clone(), trimmed(it)]) {
        if !identifier.is_empty() && !identifiers.contains(&identifier) {
            identifiers.push(identifier);
        }
    }
    Some(Candidates { identifiers, if_not_found })
}

impl Identifier<'_> {
    /// For a type whose ARN follows from its name, or that its name alone finds only in the default group.
    fn by_arn(&self) -> Option<(Vec<String>, NotFound)> {
        let (id, kind, Account { region, id: account }) = (&self.entity.physical_id, self.rules.arn()?, self.account);
        let (name, if_not_found) = match self.rules.grouped_by() {
            None => (id.replace('|', "/"), NotFound::Absent),
            Some(property) => {
                let group = self.entity.declared.get(property).filter(|group| *group != "default")?;
                (format!("{}/{}", text(group).unwrap_or_default(), last_name(id)), NotFound::Unsupported)
            }
        };
        let service = self.entity.type_name.split("::").nth(1)?.to_lowercase();
        let arn = format!("arn:{}:{service}:{region}:{account}:{kind}{name}", partition(region).0);
        Some((vec![if id.starts_with("arn:") { id.clone() } else { arn }], if_not_found))
    }

    fn single(&self, part: &Part) -> (Vec<String>, bool) {
        let (id, is_doubtful) = (self.entity.physical_id.clone(), self.is_doubtful(part));
        match self.declared(part) {
            Declared::Known(value) if is_doubtful => (vec![value, id], true),
            Declared::Known(value) => (vec![id, value], true),
            Declared::Unresolved => (vec![id], false),
            Declared::Nothing => (vec![self.physical_id_as(part), id], !is_doubtful),
        }
    }

    /// The one part that the template leaves out is the one that AWS made up, and that is the physical id.
    fn composite(&self, parts: &[Part]) -> Option<(Vec<String>, bool)> {
        let id = &self.entity.physical_id;
        if id.split('|').count() == parts.len() {
            return Some((vec![id.clone()], true));
        }
        let (mut values, mut missing) = (Vec::new(), Vec::new());
        for part in parts {
            match self.declared(part) {
                Declared::Known(value) => values.push(value),
                Declared::Unresolved => return None,
                Declared::Nothing => missing.push((values.len(), part)),
            }
        }
        let is_certain = match missing[..] {
            [] => true,
            [(position, part)] => {
                // An id that repeats another part may be that part, or several joined in a way of its own.
                let is_mixed =
                    !id.starts_with("arn:") && values.iter().any(|it| holds_word(id, it.trim_end_matches('.')));
                values.insert(position, self.physical_id_as(part));
                !is_mixed && !self.is_doubtful(part)
            }
            _ => return None,
        };
        Some((vec![values.join("|")], is_certain))
    }

    fn declared(&self, part: &Part) -> Declared {
        let declared = &self.entity.declared;
        let own = (!part.is_read_only).then_some(part.name.as_str());
        for source in own.into_iter().chain(self.rules.identifier_sources(&part.name)) {
            let (property, fixed) = source.split_once('=').map_or((source, None), |(name, fixed)| (name, Some(fixed)));
            match (lookup(declared, property).filter(|it| !it.is_null()), fixed) {
                (found, Some(fixed)) if found.is_some() || property.is_empty() => {
                    return Declared::Known(fixed.replace("$account", self.account.id));
                }
                (Some(value), None) if holds_unresolved(value) => return Declared::Unresolved,
                (Some(value), None) => {
                    return text(value).map_or(Declared::Unresolved, |it| Declared::Known(it.into()));
                }
                _ => {}
            }
        }
        // A scaling policy names its target as `resource|dimension|namespace`.
        let target = declared["ScalingTargetId"].as_str().filter(|_| part.name == "ScalableDimension");
        target.and_then(|id| id.split('|').nth(1)).map_or(Declared::Nothing, |it| Declared::Known(it.to_owned()))
    }

    /// Whether the physical id has another form than this part does.
    fn is_doubtful(&self, part: &Part) -> bool {
        let is_a_name =
            ["Name", "Identifier"].iter().any(|end| part.name.ends_with(end)) || self.rules.takes_generated_id();
        let lacks_arn = part.name.to_lowercase().ends_with("arn") && !self.entity.physical_id.starts_with("arn:");
        lacks_arn || self.is_arn_for_a_name(part) || !is_a_name && self.is_generated()
    }

    fn is_arn_for_a_name(&self, part: &Part) -> bool {
        self.entity.physical_id.starts_with("arn:") && part.name != "Id" && !part.name.to_lowercase().ends_with("arn")
    }

    fn physical_id_as(&self, part: &Part) -> String {
        let id = &self.entity.physical_id;
        if self.is_arn_for_a_name(part) { last_name(id) } else { id }.to_owned()
    }

    /// `<stack>-<logical id>-<random>`, shortened or not. Older resources have such an id, which only their stack knows.
    fn is_generated(&self) -> bool {
        let Entity { physical_id, name, stack_context, .. } = self.entity;
        let pieces: Vec<_> = physical_id.split('-').collect();
        let [first, .., middle, random] = pieces[..] else { return false };
        let starts =
            |whole: &str, piece: &str| !piece.is_empty() && whole.to_lowercase().starts_with(&piece.to_lowercase());
        // EC2's own ids end in 17 hex digits.
        (5..17).contains(&random.len())
            && random.bytes().all(|byte| byte.is_ascii_alphanumeric())
            && (starts(&stack_context.stack_name, first) || starts(name.rsplit('/').next().unwrap_or(name), middle))
    }
}

/// The name at the end of an ARN or a path, without a revision.
fn last_name(id: &str) -> &str {
    let name = id.rsplit_once(':').filter(|(_, revision)| revision.parse::<u32>().is_ok()).map_or(id, |(name, _)| name);
    name.rsplit(['/', ':', '|']).next().unwrap_or(name)
}

fn holds_word(id: &str, word: &str) -> bool {
    id.trim_end_matches('.') == word || id.split(['|', '_', ':', '/', ',']).any(|piece| piece == word)
}

/// The model that lists a resource and those beside it, or `None` for the listing of its whole type.
pub(crate) fn parent(entity: &Entity) -> Option<Value> {
    let names = &entity.handlers().filter(|handlers| !handlers.parents.is_empty())?.parents;
    let property =
        |name: &String| Some((name.clone(), entity.declared.get(name).filter(|it| !holds_unresolved(it))?.clone()));
    names.iter().map(property).collect()
}

/// The last resort: the only listed identifier of which the physical id is a part, or the end of an ARN.
pub(crate) fn find_listed(physical_id: &str, listed: &[String]) -> Option<String> {
    let is_it =
        |part: &str| part.strip_suffix(physical_id).is_some_and(|rest| rest.is_empty() || rest.ends_with([':', '/']));
    let mut candidates = listed.iter().filter(|identifier| identifier.split('|').any(is_it));
    candidates.next().filter(|_| candidates.next().is_none()).cloned()
}

#[cfg(test)]
mod tests;
