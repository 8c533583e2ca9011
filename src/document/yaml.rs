//! YAML text into trees, one for each document.

use granit_parser::{ErrorKind, Event, Options, Parser, Span, StrInput};

use super::tree::{Builder, Fault, Node, Size, not_valid, too_deep};

/// The parser's options with none of its own limits, so that only `limit` applies.
pub(super) fn options(limit: Size) -> Options {
    granit_parser::options! {
        emit_comments: false,
        simple_key_max_lookahead: limit.bytes,
        flow_nesting_limit: limit.depth,
        block_nesting_limit: limit.depth,
        max_directive_bytes: limit.bytes,
        max_reserved_directive_params: limit.bytes,
    }
}

pub(super) struct Documents<'a> {
    parser: Parser<'a, StrInput<'a>>,
    builder: Builder<'a>,
    max_depth: usize,
    lines_before: usize,
}

impl<'a> Documents<'a> {
    /// `line` is where `text` starts in its file. `limit` is for all of the documents together.
    pub(super) fn new(text: &'a str, line: usize, limit: Size, options: Options) -> Self {
        let parser = Parser::new_from_str_with_options(text, options);
        Self { parser, builder: Builder::new(limit), max_depth: limit.depth, lines_before: line - 1 }
    }

    /// The next document. `inspect` sees each event first, and may refuse it by giving a cause.
    pub(super) fn read(
        &mut self,
        mut inspect: impl FnMut(&Event<'a>, Span) -> Result<(), String>,
    ) -> Result<Option<Node<'a>>, Fault> {
        let mut root = None;
        for step in self.parser.by_ref() {
            let (event, span) = step.map_err(|error| {
                let line = self.lines_before + error.marker().line();
                match error.kind() {
                    ErrorKind::RecursionLimitExceeded => too_deep(line, self.max_depth),
                    _ => not_valid(line, error.info()),
                }
            })?;
            let line = self.lines_before + span.tag_start().unwrap_or(span.start).line();
            inspect(&event, span).map_err(|cause| Fault::new(line, cause))?;
            if event == Event::DocumentEnd {
                break;
            }
            root = self.builder.push(event, line)?.or(root);
        }
        Ok(root)
    }
}
