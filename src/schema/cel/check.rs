//! Parses a rule, and makes sure that all of it can be evaluated.

use std::collections::HashMap;
use std::sync::Arc;

use kube::core::cel::cel::IdedExpr;
use kube::core::cel::cel::common::ast::{CallExpr, EntryExpr, Expr, LiteralValue};
use kube::core::cel::cel::parser::Parser;

use super::functions::{is_global, is_method};
use super::values::TYPES;
use crate::schema::misfit::excerpt;
use crate::schema::pattern::{Pattern, Patterns};

const MAX_RULE_BYTES: usize = 16 << 10;
const MAX_NESTING: usize = 100;
/// The parser recurses once for each operator of a chain, with large frames. Only the pages that it touches count.
const PARSER_STACK_BYTES: usize = 256 << 20;

pub(super) const REGEX_FUNCTIONS: [&str; 3] = ["matches", "find", "findAll"];

pub(super) struct Program {
    pub(super) expression: IdedExpr,
    pub(super) reads_old_self: bool,
    /// The regular expressions that are written out in it.
    pub(super) patterns: HashMap<String, Arc<Pattern>>,
}

impl Program {
    pub(super) fn compile(source: &str, patterns: &mut Patterns) -> Result<Self, String> {
        if source.len() > MAX_RULE_BYTES {
            return Err(format!("it is longer than {} KiB", MAX_RULE_BYTES >> 10));
        }
        let compile = || {
            let expression = Parser::new().enable_optional_syntax(true).parse(source).map_err(|errors| {
                let first = errors.errors.first().map(|error| excerpt(&error.msg));
                format!("it is not valid CEL ({})", first.unwrap_or_default())
            })?;
            let mut checker = Checker {
                compiler: patterns,
                variables: vec!["self"],
                reads_old_self: false,
                patterns: HashMap::new(),
            };
            checker.expression(&expression, 0)?;
            let Checker { reads_old_self, patterns, .. } = checker;
            Ok(Self { expression, reads_old_self, patterns })
        };
        std::thread::scope(|scope| {
            let parser = std::thread::Builder::new().stack_size(PARSER_STACK_BYTES).spawn_scoped(scope, compile);
            let parser = parser.map_err(|error| format!("its parser did not start ({error})"))?;
            parser.join().unwrap_or_else(|_| Err("it is not valid CEL".to_owned()))
        })
    }
}

/// The variables and the bodies of a macro that the parser leaves as a call, such as `list.all(i, item, ...)`.
pub(super) fn as_macro(call: &CallExpr) -> Option<(Vec<&str>, &[IdedExpr])> {
    let count = match (call.func_name.as_str(), call.args.len()) {
        ("all" | "exists" | "existsOne" | "exists_one", 3) | ("transformList" | "transformMap", 3 | 4) => 2,
        ("optMap" | "optFlatMap", 2) => 1,
        _ => return None,
    };
    let (variables, bodies) = call.args.split_at_checked(count).filter(|_| call.target.is_some())?;
    Some((variables.iter().map(identifier).collect::<Option<_>>()?, bodies))
}

/// The full name of a function in a namespace, such as `sets.contains`, which parses as a method of `sets`.
pub(super) fn qualified_name(call: &CallExpr) -> Option<String> {
    let namespace = identifier(call.target.as_ref()?)
        .filter(|name| ["format", "ip", "lists", "optional", "sets", "strings"].contains(name))?;
    Some(format!("{namespace}.{}", call.func_name)).filter(|name| is_global(name))
}

pub(super) fn identifier(expression: &IdedExpr) -> Option<&str> {
    if let Expr::Ident(name) = &expression.expr { Some(name) } else { None }
}

struct Checker<'a, 'p> {
    compiler: &'p mut Patterns,
    variables: Vec<&'a str>,
    reads_old_self: bool,
    patterns: HashMap<String, Arc<Pattern>>,
}

impl<'a> Checker<'a, '_> {
    fn expression(&mut self, expression: &'a IdedExpr, depth: usize) -> Result<(), String> {
        if depth > MAX_NESTING {
            return Err(format!("it is nested more than {MAX_NESTING} levels deep"));
        }
        match &expression.expr {
            Expr::Literal(_) => Ok(()),
            Expr::Ident(name) if self.variables.contains(&name.as_str()) || TYPES.contains(&name.as_str()) => Ok(()),
            Expr::Ident(name) if name == "oldSelf" => {
                self.reads_old_self = true;
                Ok(())
            }
            Expr::Ident(name) => Err(format!("{} is not known", excerpt(name))),
            Expr::Select(select) => self.expression(&select.operand, depth + 1),
            Expr::List(list) => self.within(&[], &list.elements, depth),
            Expr::Map(map) => map.entries.iter().try_for_each(|entry| match &entry.expr {
                EntryExpr::MapEntry(entry) => self.within(&[], [&entry.key, &entry.value], depth),
                EntryExpr::StructField(_) => Err("it builds a message".to_owned()),
            }),
            Expr::Comprehension(fold) => {
                self.within(&[], [&fold.iter_range, &fold.accu_init], depth)?;
                self.within(&[&fold.iter_var, &fold.accu_var], [&fold.loop_cond, &fold.loop_step, &fold.result], depth)
            }
            Expr::Call(call) => self.call(call, depth),
            Expr::Struct(_) | Expr::Unspecified => Err("it builds a message".to_owned()),
        }
    }

    fn within(
        &mut self,
        variables: &[&'a str],
        parts: impl IntoIterator<Item = &'a IdedExpr>,
        depth: usize,
    ) -> Result<(), String> {
        let outer = self.variables.len();
        self.variables.extend(variables);
        parts.into_iter().try_for_each(|part| self.expression(part, depth + 1))?;
        self.variables.truncate(outer);
        Ok(())
    }

    fn call(&mut self, call: &'a CallExpr, depth: usize) -> Result<(), String> {
        let (name, target) = (call.func_name.as_str(), call.target.as_deref());
        if qualified_name(call).is_some() {
            return self.within(&[], &call.args, depth);
        }
        if let Some((variables, bodies)) = as_macro(call) {
            self.within(&[], target, depth)?;
            return self.within(&variables, bodies, depth);
        }
        let is_operator = name.contains(|c: char| !c.is_ascii_alphanumeric() && c != '_');
        if !(is_operator || if target.is_some() { is_method(name, call.args.len()) } else { is_global(name) }) {
            return Err(format!("the operator has no function {} that takes these arguments", excerpt(name)));
        }
        let pattern = target.into_iter().chain(&call.args).nth(1).filter(|_| REGEX_FUNCTIONS.contains(&name));
        if let Some(Expr::Literal(LiteralValue::String(source))) = pattern.map(|pattern| &pattern.expr) {
            let pattern = self.compiler.compile(source.inner()).ok().filter(|pattern| pattern.as_go().is_some());
            let pattern = pattern.ok_or("a regular expression in it is not valid in Go")?;
            self.patterns.insert(pattern.source.clone(), pattern);
        }
        self.within(&[], target.into_iter().chain(&call.args), depth)
    }
}
