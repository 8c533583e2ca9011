//! Go's regular expressions, which the API server uses, rewritten for the `regex` crate.
//!
//! The two differ in syntax (`\Q..\E`, `[\w-.]`, `a{`, `[a&&b]`) and in meaning: Go's `\w`, `\d`, `\s` and `\b` are ASCII.

use std::collections::HashMap;
use std::sync::Arc;

use jsonschema::{PatternOptions, Validator};
use regex::{Regex, RegexBuilder};
use serde_json::json;

use super::fixed_regex::compiled;

/// Go's limit on a repeat count, and on the product of nested ones.
const MAX_REPEAT: u32 = 1000;
/// The sizes in which a compiled pattern is charged. `\pL{1000}` needs the last.
const SIZES: [usize; 5] = [16 << 10, 128 << 10, 1 << 20, 8 << 20, 64 << 20];
const MAX_TOTAL_BYTES: usize = 256 << 20;

pub(super) struct Pattern {
    pub(super) source: String,
    engine: Engine,
}

enum Engine {
    Go(Regex),
    /// For what JSON Schema has and Go lacks, such as `\u00e9` and `.{0,2000}`.
    JsonSchema(Box<Validator>),
}

impl Pattern {
    pub(super) fn is_match(&self, text: &str) -> bool {
        match &self.engine {
            Engine::Go(regex) => regex.is_match(text),
            Engine::JsonSchema(validator) => validator.is_valid(&text.into()),
        }
    }

    /// `None` if Go would refuse the pattern.
    pub(super) fn as_go(&self) -> Option<&Regex> {
        match &self.engine {
            Engine::Go(regex) => Some(regex),
            Engine::JsonSchema(_) => None,
        }
    }
}

/// Compiles the patterns of one schema, each once, within a limit on their memory.
#[derive(Default)]
pub(super) struct Patterns {
    compiled: HashMap<String, Arc<Pattern>>,
    bytes: usize,
}

impl Patterns {
    pub(super) fn compile(&mut self, source: &str) -> Result<Arc<Pattern>, String> {
        if let Some(known) = self.compiled.get(source) {
            return Ok(known.clone());
        }
        let translated = translate(source);
        let build = |size| {
            let go = translated.as_ref().ok().map(|regex| RegexBuilder::new(regex).size_limit(size).build());
            match go {
                Some(Ok(regex)) => Some(Engine::Go(regex)),
                Some(Err(regex::Error::CompiledTooBig(_))) => None,
                _ => {
                    let options = jsonschema::draft4::options();
                    let options = options.with_pattern_options(PatternOptions::regex().size_limit(size));
                    options.build(&json!({"pattern": source})).ok().map(Box::new).map(Engine::JsonSchema)
                }
            }
        };
        let mut sizes = SIZES.into_iter().filter(|size| self.bytes + size <= MAX_TOTAL_BYTES);
        let Some((size, engine)) = sizes.find_map(|size| Some((size, build(size)?))) else {
            // A failure has cost the time of the largest size.
            self.bytes += MAX_TOTAL_BYTES / 4;
            let why = translated.err().unwrap_or("an unknown class, or more repeats than a schema may have");
            return Err(format!("it is not a regular expression in Go's syntax, as it has {why}"));
        };
        self.bytes += size;
        let pattern = Arc::new(Pattern { source: source.to_owned(), engine });
        self.compiled.insert(source.to_owned(), pattern.clone());
        Ok(pattern)
    }

    /// The memory that the patterns so far may hold.
    pub(super) fn bytes(&self) -> usize {
        self.bytes
    }
}

type Parsed<T> = Result<T, &'static str>;

#[derive(Clone, Default)]
struct Group {
    /// Those of `imsU` that are set.
    flags: String,
    /// The greatest product of nested repeat counts in it.
    repeats: u32,
}

struct Translator<'a> {
    rest: &'a str,
    out: String,
    group: Group,
    outer: Vec<Group>,
    /// The product of the repeat counts in the last operand, if a repeat may follow.
    operand: Option<u32>,
}

fn translate(source: &str) -> Parsed<String> {
    let mut it =
        Translator { rest: source, out: String::new(), group: Group::default(), outer: Vec::new(), operand: None };
    while let Some(c) = it.next() {
        match c {
            '(' => it.open()?,
            ')' => it.close()?,
            '|' => {
                it.out.push('|');
                it.operand = None;
            }
            '*' | '+' | '?' => it.repeat(&c.to_string(), 1)?,
            '{' => it.counted_repeat()?,
            '[' => it.class()?,
            '\\' => it.escape()?,
            '.' | '^' | '$' => it.atom(&c.to_string()),
            _ => it.atom(&literal(c)),
        }
    }
    if it.outer.is_empty() { Ok(it.out) } else { Err("a ( that is not closed") }
}

fn literal(c: char) -> String {
    format!(r"\x{{{:X}}}", u32::from(c))
}

impl<'a> Translator<'a> {
    fn next(&mut self) -> Option<char> {
        let c = self.rest.chars().next()?;
        self.rest = &self.rest[c.len_utf8()..];
        Some(c)
    }

    fn eat(&mut self, prefix: &str) -> bool {
        self.rest.strip_prefix(prefix).map(|rest| self.rest = rest).is_some()
    }

    fn until(&mut self, end: &str) -> Option<&'a str> {
        let (before, after) = self.rest.split_once(end)?;
        self.rest = after;
        Some(before)
    }

    /// Each atom carries the flags in force, as the two syntaxes differ in where flags may stand.
    fn atom(&mut self, regex: &str) {
        self.out.extend(["(?", &self.group.flags, ":", regex, ")"]);
        self.operand = Some(1);
    }

    fn open(&mut self) -> Parsed<()> {
        let mut flags = self.group.flags.clone();
        if ["?=", "?!", "?<=", "?<!"].iter().any(|start| self.rest.starts_with(start)) {
            return Err("a lookahead or lookbehind");
        } else if self.eat("?P<") || self.eat("?<") {
            let is_word = |name: &&str| !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
            self.until(">").filter(is_word).ok_or("an invalid group name")?;
        } else if self.eat("?") {
            let (mut setting, mut previous) = (true, '?');
            loop {
                let c = self.next().ok_or("a ( that is not closed")?;
                match c {
                    'i' | 'm' | 's' | 'U' => {
                        flags.retain(|flag| flag != c);
                        flags.extend(setting.then_some(c));
                    }
                    '-' if setting => setting = false,
                    ':' if previous != '-' => break,
                    ')' if previous != '-' => {
                        self.group.flags = flags;
                        return Ok(());
                    }
                    _ => return Err("an unknown flag"),
                }
                previous = c;
            }
        }
        self.outer.push(std::mem::replace(&mut self.group, Group { flags, repeats: 1 }));
        self.out.push_str("(?:");
        self.operand = None;
        Ok(())
    }

    fn close(&mut self) -> Parsed<()> {
        let inner = std::mem::replace(&mut self.group, self.outer.pop().ok_or("a ) that closes nothing")?);
        self.group.repeats = self.group.repeats.max(inner.repeats);
        self.out.push(')');
        self.operand = Some(inner.repeats);
        Ok(())
    }

    fn repeat(&mut self, operator: &str, count: u32) -> Parsed<()> {
        let repeats = self.operand.take().ok_or("a repeat of nothing, or of a repeat")?.saturating_mul(count);
        if repeats > MAX_REPEAT {
            return Err("a repeat count above 1000");
        }
        self.group.repeats = self.group.repeats.max(repeats);
        self.out.push_str(operator);
        if self.eat("?") != self.group.flags.contains('U') {
            self.out.push('?');
        }
        Ok(())
    }

    /// A `{` that starts no count is a literal.
    fn counted_repeat(&mut self) -> Parsed<()> {
        let Some(found) = compiled!(r"^(0|[1-9][0-9]*)(,(0|[1-9][0-9]*)?)?\}").captures(self.rest) else {
            self.atom(&literal('{'));
            return Ok(());
        };
        let count = |group| found.get(group).map(|digits| digits.as_str().parse().unwrap_or(u32::MAX));
        let min = count(1).unwrap_or_default();
        let max = count(3).unwrap_or(min);
        if min > max {
            return Err("a repeat whose minimum is above its maximum");
        }
        self.eat(&found[0]);
        self.repeat(&format!("{{{}", &found[0]), max)
    }

    fn escape(&mut self) -> Parsed<()> {
        if self.eat("Q") {
            let text = self.until(r"\E").unwrap_or_else(|| std::mem::take(&mut self.rest));
            text.chars().for_each(|c| self.atom(&literal(c)));
            return Ok(());
        }
        let assertions = [("A", r"\A"), ("z", r"\z"), ("b", r"(?-u:\b)"), ("B", r"(?-u:\B)")];
        let regex = match assertions.into_iter().find(|(name, _)| self.eat(name)) {
            Some((_, assertion)) => assertion.to_owned(),
            None => match self.escaped_class()? {
                Some(class) => class,
                None => literal(self.escaped_char()?),
            },
        };
        self.atom(&regex);
        Ok(())
    }

    /// The class after a backslash, if one is there.
    fn escaped_class(&mut self) -> Parsed<Option<String>> {
        let Some(letter) = self.rest.chars().next().filter(|c| "dDsSwWpP".contains(*c)) else { return Ok(None) };
        self.next();
        let mut negated = letter.is_ascii_uppercase();
        let members = match letter.to_ascii_lowercase() {
            'd' => "0-9".to_owned(),
            's' => r"\t\n\f\r ".to_owned(),
            'w' => "0-9A-Za-z_".to_owned(),
            _ => {
                let name = if self.eat("{") {
                    negated ^= self.eat("^");
                    self.until("}").map(str::to_owned)
                } else {
                    self.next().map(String::from)
                };
                name.as_deref().and_then(unicode_class).ok_or("an unknown Unicode class")?
            }
        };
        Ok(Some(format!("[{}{members}]", if negated { "^" } else { "" })))
    }

    fn escaped_char(&mut self) -> Parsed<char> {
        let octal = self.rest.bytes().take(3).take_while(|byte| (b'0'..=b'7').contains(byte)).count();
        let (digits, radix) = if octal > 1 || self.rest.starts_with('0') {
            (self.rest.split_at_checked(octal), 8)
        } else if self.eat("x{") {
            (self.rest.split_once('}'), 16)
        } else if self.eat("x") {
            (self.rest.split_at_checked(2), 16)
        } else {
            return match self.next().ok_or("a backslash at its end")? {
                'a' => Ok('\x07'),
                'f' => Ok('\x0c'),
                'n' => Ok('\n'),
                'r' => Ok('\r'),
                't' => Ok('\t'),
                'v' => Ok('\x0b'),
                '1'..='9' | 'k' => Err("a backreference"),
                c if c.is_ascii() && !c.is_ascii_alphanumeric() => Ok(c),
                _ => Err("an unknown escape"),
            };
        };
        let (digits, rest) = digits.filter(|(digits, _)| !digits.starts_with('+')).ok_or("an invalid escape")?;
        self.rest = rest;
        u32::from_str_radix(digits, radix).ok().and_then(char::from_u32).ok_or("an invalid escape")
    }

    fn class(&mut self) -> Parsed<()> {
        let start = if self.eat("^") { "[^" } else { "[" };
        let mut members = String::new();
        while members.is_empty() || !self.eat("]") {
            members += &self.class_member()?;
        }
        self.atom(&format!("{start}{members}]"));
        Ok(())
    }

    fn class_member(&mut self) -> Parsed<String> {
        const NAMES: &str = "alnum alpha ascii blank cntrl digit graph lower print punct space upper word xdigit";
        if let Some((name, rest)) = self.rest.strip_prefix("[:").and_then(|rest| rest.split_once(":]")) {
            self.rest = rest;
            let known = NAMES.split(' ').any(|known| known == name.strip_prefix('^').unwrap_or(name));
            return if known { Ok(format!("[:{name}:]")) } else { Err("an unknown class") };
        }
        let before = self.rest;
        if self.eat("\\")
            && let Some(class) = self.escaped_class()?
        {
            return Ok(class);
        }
        self.rest = before;
        let low = self.class_char()?;
        let high = if !self.rest.starts_with("-]") && self.eat("-") { self.class_char()? } else { low };
        if low <= high { Ok(format!("{}-{}", literal(low), literal(high))) } else { Err("a range that runs backwards") }
    }

    fn class_char(&mut self) -> Parsed<char> {
        match self.next().ok_or("a [ that is not closed")? {
            '\\' => self.escaped_char(),
            c => Ok(c),
        }
    }
}

/// Go knows general categories and scripts. Since Go 1.25 it ignores the case of their names.
fn unicode_class(name: &str) -> Option<String> {
    match name.to_ascii_lowercase().as_str() {
        "any" => Some(r"\p{Any}".to_owned()),
        "cs" => Some(r"\P{Any}".to_owned()),
        name if name.chars().all(|c| c.is_ascii_alphabetic() || c == '_') => {
            let classes = ["gc", "sc"].map(|property| format!(r"\p{{{property}={name}}}"));
            classes.into_iter().find(|class| Regex::new(class).is_ok())
        }
        _ => None,
    }
}
