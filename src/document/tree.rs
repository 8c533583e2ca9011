//! A document as it was written, before any scalar has a meaning. JSON and both dialects of YAML build this tree.
//!
//! An alias shares its anchor's node, and counts as the size of that node. So a document that would expand past a
//! limit is refused before anything is copied.

use std::borrow::Cow;
use std::collections::HashMap;
use std::fmt;
use std::rc::Rc;

use granit_parser::{Event, ScalarStyle};

/// Something to say of a line: why a document is refused, or a warning.
#[derive(Clone, Debug, Eq, PartialEq, thiserror::Error)]
#[error("line {line}: {cause}")]
pub(crate) struct Fault {
    pub(super) line: usize,
    pub(super) cause: String,
}

impl Fault {
    pub(super) fn new(line: usize, cause: impl Into<String>) -> Self {
        Self { line, cause: cause.into() }
    }
}

/// The start of some text from a document, for a message.
pub(super) fn excerpt(text: &str) -> String {
    text.char_indices().nth(48).map_or_else(|| text.to_owned(), |(end, _)| format!("{}…", &text[..end]))
}

/// The size of a node with its aliases expanded, or the limit on that.
#[derive(Clone, Copy, Default)]
pub(super) struct Size {
    pub(super) nodes: usize,
    /// Of all keys and scalars.
    pub(super) bytes: usize,
    pub(super) depth: usize,
}

pub(super) struct Node<'a> {
    pub(super) line: usize,
    pub(super) tag: Option<Box<Tag>>,
    pub(super) content: Content<'a>,
}

pub(super) enum Content<'a> {
    /// `plain` is for one with no quotes, whose type depends on its text.
    Scalar {
        text: Cow<'a, str>,
        plain: bool,
    },
    List(Vec<Node<'a>>),
    /// Keys and values in turn.
    Map(Vec<Node<'a>>),
    Anchor(Rc<Node<'a>>),
    Alias(Rc<Node<'a>>),
}

pub(super) struct Tag(granit_parser::Tag);

impl Tag {
    /// `int` for `!!int`, and `None` for a tag that YAML does not define.
    pub(super) fn standard(&self) -> Option<Cow<'_, str>> {
        self.0.suffix_in_namespace("tag:yaml.org,2002:")
    }

    /// Whether it is the lone `!`, which makes a scalar text.
    pub(super) fn is_non_specific(&self) -> bool {
        self.0.original() == "!"
    }
}

impl fmt::Display for Tag {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&excerpt(&self.0.original()))
    }
}

impl<'a> Node<'a> {
    /// The node itself, or the one that an anchor or an alias stands for.
    pub(super) fn target(&self) -> &Node<'a> {
        match &self.content {
            Content::Anchor(node) | Content::Alias(node) => node,
            _ => self,
        }
    }

    /// Whether nothing was written, as after a closing `---`.
    pub(super) fn is_blank(&self) -> bool {
        matches!(&self.content, Content::Scalar { text, plain: true } if matches!(&**text, "" | "~"))
            && self.tag.is_none()
    }

    pub(super) fn is_merge_key(&self) -> bool {
        let Content::Scalar { text, plain } = &self.content else { return false };
        text == "<<" && self.tag.as_ref().map_or(*plain, |tag| tag.standard().as_deref() == Some("merge"))
    }

    pub(super) fn fault(&self, cause: impl Into<String>) -> Fault {
        Fault::new(self.line, cause)
    }
}

/// A list or a map whose end is still to come.
struct Open<'a> {
    node: Node<'a>,
    anchor: usize,
    /// The builder's total before it began, and the depth of its deepest child.
    before: Size,
}

pub(super) struct Builder<'a> {
    limit: Size,
    total: Size,
    open: Vec<Open<'a>>,
    anchors: HashMap<usize, (Rc<Node<'a>>, Size)>,
}

impl<'a> Builder<'a> {
    pub(super) fn new(limit: Size) -> Self {
        Self { limit, total: Size::default(), open: Vec::new(), anchors: HashMap::new() }
    }

    /// Takes the next event, and returns the root once that is complete.
    pub(super) fn push(&mut self, event: Event<'a>, line: usize) -> Result<Option<Node<'a>>, Fault> {
        let node = |tag: Option<Cow<'_, granit_parser::Tag>>, content| Node {
            line,
            tag: tag.map(|tag| Box::new(Tag(tag.into_owned()))),
            content,
        };
        match event {
            Event::Scalar(text, style, anchor, tag) => {
                let size = Size { nodes: 1, bytes: text.len(), depth: 0 };
                self.count(size, line)?;
                Ok(self.attach(node(tag, Content::Scalar { text, plain: style == ScalarStyle::Plain }), anchor, size))
            }
            Event::Alias(anchor) => {
                let cycle = || Fault::new(line, "an alias is inside the node that it names, which JSON cannot hold");
                let (target, size) = self.anchors.get(&anchor).cloned().ok_or_else(cycle)?;
                self.count(size, line)?;
                Ok(self.attach(node(None, Content::Alias(target)), 0, size))
            }
            Event::SequenceStart(_, anchor, tag) => self.begin(node(tag, Content::List(Vec::new())), anchor),
            Event::MappingStart(_, anchor, tag) => self.begin(node(tag, Content::Map(Vec::new())), anchor),
            Event::SequenceEnd | Event::MappingEnd => Ok(self.end()),
            _ => Ok(None),
        }
    }

    fn begin(&mut self, node: Node<'a>, anchor: usize) -> Result<Option<Node<'a>>, Fault> {
        let before = self.total;
        self.count(Size { nodes: 1, bytes: 0, depth: 1 }, node.line)?;
        self.open.push(Open { node, anchor, before });
        Ok(None)
    }

    fn end(&mut self) -> Option<Node<'a>> {
        let Open { node, anchor, before } = self.open.pop()?;
        let (nodes, bytes) = (self.total.nodes - before.nodes, self.total.bytes - before.bytes);
        self.attach(node, anchor, Size { nodes, bytes, depth: before.depth + 1 })
    }

    fn count(&mut self, size: Size, line: usize) -> Result<(), Fault> {
        self.total.nodes += size.nodes;
        self.total.bytes += size.bytes;
        let Size { nodes, bytes, depth } = self.limit;
        let too_large = |limit| format!("the document is too large: with its aliases expanded it passes {limit}");
        if self.total.nodes > nodes {
            Err(Fault::new(line, too_large(format!("{nodes} nodes"))))
        } else if self.total.bytes > bytes {
            Err(Fault::new(line, too_large(format!("{} MiB of text", bytes >> 20))))
        } else if self.open.len() + size.depth > depth {
            Err(too_deep(line, depth))
        } else {
            Ok(())
        }
    }

    fn attach(&mut self, mut node: Node<'a>, anchor: usize, size: Size) -> Option<Node<'a>> {
        if anchor != 0 {
            let shared = Rc::new(node);
            self.anchors.insert(anchor, (shared.clone(), size));
            node = Node { line: shared.line, tag: None, content: Content::Anchor(shared) };
        }
        let Some(parent) = self.open.last_mut() else { return Some(node) };
        parent.before.depth = parent.before.depth.max(size.depth);
        if let Content::List(children) | Content::Map(children) = &mut parent.node.content {
            children.push(node);
        }
        None
    }
}

pub(super) fn too_deep(line: usize, limit: usize) -> Fault {
    Fault::new(line, format!("the document is nested more than {limit} levels deep: flatten it"))
}

pub(super) fn not_valid(line: usize, why: impl fmt::Display) -> Fault {
    Fault::new(line, format!("this is not valid JSON or YAML: {why}"))
}
