//! Where the syntax that kubectl accepts differs from YAML 1.2's.

use std::ops::Range;

use granit_parser::{ErrorKind, Event, Options, Parser, ScalarStyle, ScanError, Span, StructureStyle};

use crate::document::tree::{Fault, Node, Size};
use crate::document::yaml;

/// go-yaml's limit on a key that has no `?` before it.
const MAX_KEY_CHARACTERS: usize = 1024;

/// A range of the text, and what takes its place.
type Edit = (Range<usize>, String);

fn options(limit: Size) -> Options {
    let mut options = yaml::options(limit);
    options.simple_key_max_lookahead = MAX_KEY_CHARACTERS;
    options.bom_inside_document_as_content = true;
    options.emit_anchor_events = true;
    options
}

/// Rewrites what only kubectl accepts, or reads its own way, as YAML 1.2 with the same meaning.
pub(super) fn respelled(text: &str, line: usize, limit: Size) -> Result<String, Fault> {
    let is_refused =
        |c: char| c.is_control() && !matches!(c, '\t' | '\n' | '\r' | '\u{85}') || matches!(c, '\u{fffe}' | '\u{ffff}');
    if let Some(at) = text.find(is_refused) {
        let cause = "kubectl refuses a control character: write it as an escape in double quotes";
        return Err(Fault::new(line + text[..at].matches('\n').count(), cause));
    }
    // NEL is a line break in YAML 1.1.
    let mut text = text.replace('\u{85}', "\n");
    while let Some((range, replacement)) = first_edit(&text, limit) {
        text.replace_range(range, &replacement);
    }
    Ok(text)
}

fn first_edit(text: &str, limit: Size) -> Option<Edit> {
    let mut brackets = Brackets::default();
    for step in Parser::new_from_str_with_options(text, options(limit)) {
        let (event, span) = match step {
            Ok(step) => step,
            Err(error) => return edit_for(&error, text),
        };
        // In `{a:, b:}` kubectl takes each colon as part of the text.
        if brackets.follow(&event)
            && let Event::Scalar(plain, ScalarStyle::Plain, ..) = &event
            && let Some(range) = span.byte_range().filter(|range| !range.is_empty())
            && [":,", ":}", ":]"].iter().any(|next| text.get(range.end..).is_some_and(|rest| rest.starts_with(next)))
        {
            return Some((range.start..range.end + 1, format!("'{}:'", plain.replace('\'', "''"))));
        }
    }
    None
}

fn edit_for(error: &ScanError, text: &str) -> Option<Edit> {
    let at = error.marker().byte_offset()?;
    let (before, rest) = text.split_at_checked(at)?;
    match error.kind() {
        ErrorKind::CommentNotSeparated if rest.starts_with('#') && !before.ends_with(' ') => Some((at..at, " ".into())),
        ErrorKind::PlainScalarStartsWithDashFlowIndicator if rest.starts_with('-') => Some((at..at + 1, "'-'".into())),
        ErrorKind::UnknownQuotedScalarEscape => {
            let backslash = at + escapes(rest).find(|(_, escaped)| escaped.starts_with('\''))?.0;
            Some((backslash..backslash + 1, String::new()))
        }
        // In `*name: 1` YAML 1.2 takes the colon as part of the alias.
        ErrorKind::UnknownAnchor | ErrorKind::SimpleKeyExpected => {
            let star = text[..at + usize::from(rest.starts_with('*'))].rfind('*')?;
            let colon = text.len() - text[star + 1..].trim_start_matches(is_anchor_character).len();
            text[colon..].starts_with(':').then(|| (colon..colon, " ".into()))
        }
        _ => None,
    }
}

/// Each escape in the double-quoted scalar that `text` starts with: where its backslash is, and the text after that.
fn escapes(text: &str) -> impl Iterator<Item = (usize, &str)> {
    let mut characters = text.char_indices().skip(1);
    std::iter::from_fn(move || {
        let (at, found) = characters.find(|(_, c)| matches!(c, '\\' | '"'))?;
        characters.next();
        (found == '\\').then(|| (at, &text[at + 1..]))
    })
}

/// The first document, which is all that kubectl reads between two `---`, and a warning if there is more.
pub(super) fn first_document(text: &str, line: usize, limit: Size) -> Result<(Option<Node<'_>>, Option<Fault>), Fault> {
    let mut documents = yaml::Documents::new(text, line, limit, options(limit));
    let (mut brackets, mut read_to) = (Brackets::default(), 0);
    let root = documents.read(|event, span| {
        let (was_inside, is_inside) = (brackets.0 > 0, brackets.follow(event));
        let range = span.byte_range().unwrap_or_default();
        let skipped = text.get(read_to..range.start).unwrap_or_default();
        read_to = read_to.max(range.end);
        if !was_inside && indents_with_a_tab(skipped) {
            return Err(
                "kubectl refuses a tab that starts a line or follows a dash, here or just above: use spaces".into()
            );
        }
        refusal(event, span, text, is_inside).map_or(Ok(()), |what| Err(format!("kubectl refuses {what}")))
    })?;
    let ignored = documents.read(|_, _| Ok(())).map_or_else(|fault| Some(fault.line), |next| Some(next?.line));
    Ok((root, ignored.map(|line| Fault::new(line, "kubectl ignores this: put --- before it"))))
}

/// `skipped` is the text between two tokens.
fn indents_with_a_tab(skipped: &str) -> bool {
    let last_line = skipped.rsplit_once('\n').map_or("", |(_, line)| line);
    skipped.contains("\n\t") || skipped.ends_with("-\t") || last_line.trim_start_matches(' ').starts_with('\t')
}

fn is_anchor_character(c: char) -> bool {
    c.is_ascii_alphanumeric() || matches!(c, '-' | '_')
}

/// Whether this scalar is a key that starts on an earlier line than its colon, as happens when a comma is missing.
fn is_key_over_lines(span: Span, text: &str) -> bool {
    let Some(range) = span.byte_range().filter(|range| !range.is_empty()) else { return false };
    let rest = text.get(range.end..).unwrap_or_default().trim_start();
    let is_explicit = text.get(..range.start).is_some_and(|before| before.trim_end().ends_with('?'));
    rest.starts_with(':') && !is_explicit && text[range.start..text.len() - rest.len()].contains('\n')
}

/// How many flow collections are open.
#[derive(Default)]
struct Brackets(usize);

impl Brackets {
    /// Whether any is open after this event.
    fn follow(&mut self, event: &Event<'_>) -> bool {
        match event {
            Event::SequenceStart(style, ..) | Event::MappingStart(style, ..) => {
                self.0 += usize::from(self.0 > 0 || *style == StructureStyle::Flow);
            }
            Event::SequenceEnd | Event::MappingEnd => self.0 = self.0.saturating_sub(1),
            _ => {}
        }
        self.0 > 0
    }
}

/// What is valid YAML 1.2 in this event, and refused by kubectl.
fn refusal(event: &Event<'_>, span: Span, text: &str, in_brackets: bool) -> Option<&'static str> {
    let is_surrogate = |escaped: &str| {
        let high = escaped.strip_prefix('u').and_then(|digits| u8::from_str_radix(digits.get(..2)?, 16).ok());
        matches!(high, Some(0xd8..=0xdf))
    };
    match event {
        Event::Anchor(_, name) if !name.chars().all(is_anchor_character) => {
            Some("an anchor with other characters than letters, digits, - and _: rename it")
        }
        Event::Scalar(..) if in_brackets && is_key_over_lines(span, text) => {
            Some("a key that spans lines: is a comma missing?")
        }
        Event::Scalar(_, ScalarStyle::DoubleQuoted, ..) => escapes(span.slice(text)?).find_map(|(_, escaped)| {
            let slash = escaped.starts_with('/').then_some(r"the escape \/ in YAML: write /");
            slash.or(is_surrogate(escaped).then_some(r"a surrogate as a \u escape in YAML: write the character itself"))
        }),
        Event::Scalar(_, ScalarStyle::SingleQuoted, ..) => None,
        Event::Scalar(scalar, ..)
            if scalar
                .split(['\u{2028}', '\u{2029}'])
                .skip(1)
                .any(|line| !line.starts_with([' ', '\n']) && !line.is_empty()) =>
        {
            Some("a line or paragraph separator outside quotes: quote the text")
        }
        Event::Scalar(plain, ..) if in_brackets && (plain.contains('?') || plain.starts_with(':')) => {
            Some("a ? or a leading : in unquoted text between brackets: quote the text")
        }
        Event::Scalar(block, ScalarStyle::Literal | ScalarStyle::Folded, ..)
            if block.trim_start_matches('\n').starts_with('\t') =>
        {
            let header = text.get(..span.start.byte_offset()?)?.trim_end().trim_end_matches(['+', '-']);
            header.ends_with(['|', '>']).then_some("a block of text that starts with a tab: quote the text")
        }
        _ => None,
    }
}
