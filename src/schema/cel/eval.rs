//! Evaluates a rule as cel-go does, within a budget.

use std::cmp::Ordering;
use std::collections::HashMap;
use std::sync::Arc;

use kube::core::cel::cel::common::ast::{
    CallExpr, ComprehensionExpr, EntryExpr, Expr, ListExpr, MapExpr, operators as op,
};
use kube::core::cel::cel::objects::Key;
use kube::core::cel::cel::{IdedExpr, Value};

use super::check::{Program, REGEX_FUNCTIONS, as_macro, identifier, qualified_name};
use super::functions;
use super::names::unescape;
use super::values::{Failure, Lists, Outcome, as_optional, optional, type_named, weigh};
use crate::schema::misfit::{Budget, excerpt};
use crate::schema::pattern::Patterns;

/// The variable in which the parser's macros gather their result.
const ACCUMULATOR: &str = "@result";

pub(super) fn run(program: &Program, value: &Value, lists: &Lists, budget: &Budget) -> Outcome<bool> {
    let variables = vec![("self", Ok(value.clone())), ("oldSelf", Ok(optional(None)))];
    Evaluator { program, lists, budget, variables, patterns: Patterns::default() }.test(&program.expression)
}

struct Evaluator<'a> {
    program: &'a Program,
    lists: &'a Lists,
    budget: &'a Budget,
    /// The innermost is last. An accumulator may hold a failure, which a later item can still overrule.
    variables: Vec<(&'a str, Outcome)>,
    /// Those that are not written out in the rule.
    patterns: Patterns,
}

impl<'a> Evaluator<'a> {
    fn eval(&mut self, expression: &'a IdedExpr) -> Outcome {
        self.budget.spend(1)?;
        match &expression.expr {
            Expr::Literal(literal) => Value::try_from(literal.to_val().as_ref()).map_err(|_| Failure::of("a literal")),
            Expr::Ident(name) => self.variable(name).map_or_else(|| Ok(type_named(name)), |value| value.clone()),
            Expr::Select(select) => {
                let operand = self.eval(&select.operand)?;
                let found = field(&operand, &select.field)?;
                match as_optional(&operand) {
                    _ if select.test => Ok(found.is_some().into()),
                    Some(_) => Ok(optional(found)),
                    None => found.ok_or_else(|| Failure::NoField(excerpt(&select.field))),
                }
            }
            Expr::List(list) => self.list(list),
            Expr::Map(map) => self.map(map),
            Expr::Comprehension(fold) => self.comprehension(fold),
            Expr::Call(call) => self.call(call),
            Expr::Struct(_) | Expr::Unspecified => Err(Failure::of("a message")),
        }
    }

    fn test(&mut self, expression: &'a IdedExpr) -> Outcome<bool> {
        truth(&self.eval(expression)?)
    }

    fn variable(&mut self, name: &str) -> Option<&mut Outcome> {
        self.variables.iter_mut().rev().find(|(known, _)| *known == name).map(|(_, value)| value)
    }

    fn eval_with(&mut self, variables: impl IntoIterator<Item = (&'a str, Value)>, body: &'a IdedExpr) -> Outcome {
        let outer = self.variables.len();
        self.variables.extend(variables.into_iter().map(|(name, value)| (name, Ok(value))));
        let result = self.eval(body);
        self.variables.truncate(outer);
        result
    }

    /// An entry of a literal, which is left out if it is marked with `?` and has no value.
    fn entry(&mut self, expression: &'a IdedExpr, is_optional: bool) -> Outcome<Option<Value>> {
        let value = self.eval(expression)?;
        if is_optional {
            as_optional(&value).map(Option::<&Value>::cloned).ok_or_else(|| Failure::of("?"))
        } else {
            Ok(Some(value))
        }
    }

    fn list(&mut self, list: &'a ListExpr) -> Outcome {
        let mut items = Vec::new();
        for (index, element) in list.elements.iter().enumerate() {
            items.extend(self.entry(element, list.optional_indices.contains(&index))?);
        }
        Ok(items.into())
    }

    fn map(&mut self, map: &'a MapExpr) -> Outcome {
        let mut members = HashMap::new();
        for entry in &map.entries {
            let EntryExpr::MapEntry(entry) = &entry.expr else { return Err(Failure::of("a message")) };
            let key = key(&self.eval(&entry.key)?)?;
            members.extend(self.entry(&entry.value, entry.optional)?.map(|value| (key, value)));
        }
        Ok(members.into())
    }

    /// The positions and items of a list, or the keys and values of a map.
    fn entries(&self, range: &Value) -> Outcome<Vec<(Value, Value)>> {
        let entries: Vec<_> = match range {
            Value::List(items) => (0..).map(Value::Int).zip(items.iter().cloned()).collect(),
            Value::Map(map) => {
                let mut sorted: Vec<_> = map.map.iter().collect();
                sorted.sort_by_key(|(key, _)| *key);
                sorted.into_iter().map(|(key, value)| (key.into(), value.clone())).collect()
            }
            _ => return Err(Failure::of("a macro")),
        };
        self.budget.spend(entries.len() / 4)?;
        Ok(entries)
    }

    fn comprehension(&mut self, fold: &'a ComprehensionExpr) -> Outcome {
        let range = self.eval(&fold.iter_range)?;
        let (entries, initial) = (self.entries(&range)?, self.eval(&fold.accu_init));
        self.variables.push((&fold.accu_var, initial));
        for (key, item) in entries {
            if !matches!(self.test(&fold.loop_cond), Ok(true)) {
                break;
            }
            let item = if matches!(range, Value::Map(_)) { key } else { item };
            let next = self.eval_with([(fold.iter_var.as_str(), item)], &fold.loop_step);
            self.variables.pop();
            self.variables.push((&fold.accu_var, next));
        }
        let result = self.eval(&fold.result);
        self.variables.pop();
        result
    }

    fn call(&mut self, call: &'a CallExpr) -> Outcome {
        let name = call.func_name.as_str();
        match (name, call.target.as_deref(), call.args.as_slice()) {
            (op::CONDITIONAL, _, [condition, yes, no]) => {
                let chosen = if self.test(condition)? { yes } else { no };
                self.eval(chosen)
            }
            (op::LOGICAL_AND, _, both) => any_is(false, both.iter().map(|side| self.test(side))),
            (op::LOGICAL_OR, _, both) => any_is(true, both.iter().map(|side| self.test(side))),
            (op::NOT_STRICTLY_FALSE, _, [operand]) => Ok(self.test(operand).unwrap_or(true).into()),
            (op::ADD, _, [left, right]) if identifier(left) == Some(ACCUMULATOR) => self.accumulate(right),
            ("or" | "orValue", Some(target), [fallback]) => {
                let first = self.eval(target)?;
                match as_optional(&first).ok_or_else(|| Failure::of(name))? {
                    Some(inner) if name == "orValue" => Ok(inner.clone()),
                    Some(_) => Ok(first),
                    None => self.eval(fallback),
                }
            }
            (_, Some(target), _) if let Some((variables, bodies)) = as_macro(call) => {
                let target = self.eval(target)?;
                self.expand(name, &target, &variables, bodies)
            }
            (_, target, arguments) => {
                let qualified = qualified_name(call);
                let target = target.filter(|_| qualified.is_none());
                let arguments = target.into_iter().chain(arguments).map(|argument| self.eval(argument));
                let arguments = arguments.collect::<Outcome<Vec<_>>>()?;
                self.apply(qualified.as_deref().unwrap_or(name), target.is_some(), &arguments)
            }
        }
    }

    /// Adds to the accumulator in place, so that `map` and `filter` take linear time.
    fn accumulate(&mut self, addition: &'a IdedExpr) -> Outcome {
        let addition = self.eval(addition)?;
        let so_far =
            self.variable(ACCUMULATOR).map_or(Ok(Value::Null), |slot| std::mem::replace(slot, Ok(Value::Null)))?;
        (so_far + addition).map_err(|_| Failure::of(op::ADD))
    }

    fn expand(&mut self, name: &str, target: &Value, variables: &[&'a str], bodies: &'a [IdedExpr]) -> Outcome {
        let (body, filter) = bodies.split_last().ok_or_else(|| Failure::of(name))?;
        if let [variable] = variables {
            let Some(inner) = as_optional(target).ok_or_else(|| Failure::of(name))? else { return Ok(optional(None)) };
            let result = self.eval_with([(*variable, inner.clone())], body)?;
            return Ok(if name == "optMap" { optional(Some(result)) } else { result });
        }
        let entries = self.entries(target)?;
        let mut eval = |entry: &(Value, Value), body| {
            self.eval_with(variables.iter().copied().zip(<[Value; 2]>::from(entry.clone())), body)
        };
        if name == "all" || name == "exists" {
            return any_is(name == "exists", entries.iter().map(|entry| truth(&eval(entry, body)?)));
        }
        let mut results = Vec::new();
        for entry in &entries {
            if filter.first().map_or(Ok(true), |filter| truth(&eval(entry, filter)?))? {
                results.push((&entry.0, eval(entry, body)?));
            }
        }
        let results = results.into_iter();
        match name {
            "transformList" => Ok(results.map(|(_, result)| result).collect::<Vec<_>>().into()),
            "transformMap" => {
                results.map(|(at, result)| Ok((key(at)?, result))).collect::<Outcome<HashMap<_, _>>>().map(Value::from)
            }
            _ => Ok((results.filter(|(_, result)| *result == Value::Bool(true)).count() == 1).into()),
        }
    }

    fn apply(&mut self, name: &str, is_method: bool, arguments: &[Value]) -> Outcome {
        let (lists, budget) = (self.lists, self.budget);
        let result = match (name, arguments) {
            (op::LOGICAL_NOT, [Value::Bool(flag)]) => Some((!flag).into()),
            (op::NEGATE, [Value::Int(number)]) => number.checked_neg().map(Value::Int),
            (op::NEGATE, [Value::Float(number)]) => Some(Value::Float(-number)),
            (op::EQUALS | op::NOT_EQUALS, [a, b]) => Some((lists.equal(a, b, budget)? == (name == op::EQUALS)).into()),
            (op::IN, [wanted, Value::List(items)]) => Some(lists.contains(items, wanted, budget)?.into()),
            (op::IN, [wanted, Value::Map(map)]) => Some(map.get(&key(wanted)?).is_some().into()),
            (op::OPT_SELECT, [operand, Value::String(name)]) => Some(optional(field(operand, name)?)),
            (op::INDEX, [operand, at]) if as_optional(operand).is_none() => {
                Some(index(operand, at)?.ok_or(Failure::NoKey)?)
            }
            (op::INDEX | op::OPT_INDEX, [operand, at]) => Some(optional(index(operand, at)?)),
            (op::ADD, [Value::List(set), Value::List(more)]) if lists.is_unordered(set) => {
                let mut union = set.to_vec();
                for item in more.iter() {
                    if !lists.contains(&union, item, budget)? {
                        union.push(item.clone());
                    }
                }
                Some(union.into())
            }
            (_, [a, b]) if name.starts_with('_') => {
                weigh(a, budget)?;
                weigh(b, budget)?;
                binary(name, a.clone(), b.clone())
            }
            (_, [Value::String(text), Value::String(pattern), limit @ ..]) if REGEX_FUNCTIONS.contains(&name) => {
                self.search(name, text, pattern, limit.first())?
            }
            _ => return functions::call(name, is_method, arguments, budget),
        };
        result.ok_or_else(|| Failure::of(name))
    }

    fn search(&mut self, name: &str, text: &str, source: &str, limit: Option<&Value>) -> Outcome<Option<Value>> {
        let before = self.patterns.bytes();
        let pattern = self.program.patterns.get(source).cloned().or_else(|| self.patterns.compile(source).ok());
        self.budget.spend((self.patterns.bytes() - before) / 16 + (1 + text.len() / 10) * (1 + source.len() / 16))?;
        let Some(regex) = pattern.as_ref().and_then(|pattern| pattern.as_go()) else { return Ok(None) };
        Ok(Some(match name {
            "matches" => regex.is_match(text).into(),
            "find" => regex.find(text).map_or("", |found| found.as_str()).into(),
            _ => {
                self.budget.spend(text.len())?;
                let limit = if let Some(Value::Int(limit)) = limit { usize::try_from(*limit).ok() } else { None };
                regex
                    .find_iter(text)
                    .take(limit.unwrap_or(usize::MAX))
                    .map(|found| found.as_str())
                    .collect::<Vec<_>>()
                    .into()
            }
        }))
    }
}

fn truth(value: &Value) -> Outcome<bool> {
    if let Value::Bool(flag) = value { Ok(*flag) } else { Err(Failure::of("a test for true or false")) }
}

/// `||` and `&&`: one operand that is `decisive` settles it, even if another fails.
fn any_is(decisive: bool, operands: impl Iterator<Item = Outcome<bool>>) -> Outcome {
    let mut otherwise = Ok((!decisive).into());
    for operand in operands {
        match operand {
            Ok(flag) if flag == decisive => return Ok(decisive.into()),
            Ok(_) => {}
            Err(failure) => otherwise = otherwise.and(Err(failure)),
        }
    }
    otherwise
}

fn key(value: &Value) -> Outcome<Key> {
    value.clone().try_into().map_err(|_| Failure::of("a map"))
}

fn field(operand: &Value, name: &str) -> Outcome<Option<Value>> {
    let found = index(operand, &name.into())?;
    if found.is_none() && name.contains("__") { index(operand, &unescape(name).into()) } else { Ok(found) }
}

fn index(operand: &Value, at: &Value) -> Outcome<Option<Value>> {
    match (operand, at) {
        (Value::List(items), Value::Int(at)) => Ok(usize::try_from(*at).ok().and_then(|at| items.get(at)).cloned()),
        (Value::Map(map), _) => Ok(map.get(&key(at)?).cloned()),
        _ => as_optional(operand).ok_or(Failure::NoKey)?.map_or(Ok(None), |inner| index(inner, at)),
    }
}

fn binary(operator: &str, a: Value, b: Value) -> Option<Value> {
    let order = |holds: fn(Ordering) -> bool| match (&a, &b) {
        (Value::Bytes(a), Value::Bytes(b)) => Some(holds(a.cmp(b)).into()),
        (Value::Null, _) => None,
        _ => a.partial_cmp(&b).map(|order| holds(order).into()),
    };
    match operator {
        op::LESS => order(Ordering::is_lt),
        op::LESS_EQUALS => order(Ordering::is_le),
        op::GREATER => order(Ordering::is_gt),
        op::GREATER_EQUALS => order(Ordering::is_ge),
        op::ADD => match (a, b) {
            (Value::Bytes(a), Value::Bytes(b)) => Some(Value::Bytes(Arc::new([&a[..], &b[..]].concat()))),
            (a, b) => (a + b).ok(),
        },
        op::SUBSTRACT => (a - b).ok(),
        op::MULTIPLY => (a * b).ok(),
        op::DIVIDE => (a / b).ok(),
        op::MODULO => (a % b).ok(),
        _ => None,
    }
}
