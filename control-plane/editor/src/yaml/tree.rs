//! The lossless syntax tree, reduced to values and the bytes that they take.

use std::ops::Range;

use rowan::ast::AstNode;
use serde_yaml::Value;
use yaml_edit::{Lang, Parse, SyntaxKind as Kind, YamlFile};

type Syntax = rowan::SyntaxNode<Lang>;
type Element = rowan::SyntaxElement<Lang>;

const BOM: char = '\u{feff}';
pub(super) const BREAKS: [char; 2] = ['\r', '\n'];

pub(crate) struct Source<'a> {
    pub text: &'a str,
    /// `None` in a file of comments alone.
    pub root: Option<Node>,
    pub newline: &'static str,
}

pub(crate) struct Node {
    /// Without its anchor, or any comment or space around it. Empty for a value that is left blank.
    pub span: Range<usize>,
    /// Where its anchor or tag begins, if it has either.
    pub start: usize,
    pub anchor: Option<String>,
    pub shape: Shape,
}

pub(crate) enum Shape {
    Scalar,
    Alias(String),
    Map(Vec<Entry>),
    List(Vec<Entry>),
}

pub(crate) struct Entry {
    /// From its key or dash to the end of its value.
    pub span: Range<usize>,
    /// Empty in a list.
    pub key: String,
    /// Just past its colon or dash.
    pub mark: Option<usize>,
    /// Just past the comma that follows it.
    pub comma: Option<usize>,
    pub value: Node,
}

impl<'a> Source<'a> {
    /// The text must be within the loader's limits, which bound the depth of the tree.
    pub fn parse(text: &'a str) -> Self {
        let body = text.trim_prefix(BOM);
        let reader = Reader { text, offset: text.len() - body.len() };
        let document = Parse::<YamlFile>::parse_yaml(body).tree().document();
        Self {
            text,
            root: document.and_then(|document| reader.value(document.syntax())),
            newline: Self::newline_of(text),
        }
    }

    pub fn newline_of(text: &str) -> &'static str {
        let from_break = text.find(BREAKS).map_or("", |at| &text[at..]);
        ["\r\n", "\r"].into_iter().find(|newline| from_break.starts_with(newline)).unwrap_or("\n")
    }

    pub fn of(&self, node: &Node) -> &'a str {
        &self.text[node.span.clone()]
    }

    pub fn scalar(&self, node: &Node) -> Option<Value> {
        serde_yaml::from_str(&[self.of(node), "\n"].concat()).ok()
    }

    /// Whether a map or list is written in brackets.
    pub fn is_flow(&self, node: &Node) -> bool {
        self.of(node).starts_with(['{', '['])
    }

    pub fn line_start(&self, at: usize) -> usize {
        let first = if self.text.starts_with(BOM) { BOM.len_utf8() } else { 0 };
        self.text[..at].rfind(BREAKS).map_or(first, |newline| newline + 1)
    }

    /// Just past the line break.
    pub fn line_end(&self, at: usize) -> usize {
        self.text[at..]
            .find(BREAKS)
            .map_or(self.text.len(), |end| at + end + Self::newline_of(&self.text[at + end..]).len())
    }

    pub fn column(&self, at: usize) -> usize {
        at - self.line_start(at)
    }

    /// Where the spaces that lead up to `at` begin.
    pub fn before_spaces(&self, at: usize) -> usize {
        self.text[..at].trim_end_matches([' ', '\t']).len()
    }

    pub fn begins_line(&self, at: usize) -> bool {
        matches!(self.text[..self.before_spaces(at)].chars().next_back(), None | Some('\r' | '\n' | BOM))
    }

    pub fn ends_line(&self, at: usize) -> bool {
        self.text[at..].trim_start_matches([' ', '\t']).starts_with(['#', '\r', '\n'])
    }
}

impl Node {
    /// Itself and all that is written inside it. Aliases are not followed.
    pub fn visit<'n>(&'n self, visit: &mut impl FnMut(&'n Self)) {
        visit(self);
        if let Shape::Map(entries) | Shape::List(entries) = &self.shape {
            entries.iter().for_each(|entry| entry.value.visit(visit));
        }
    }
}

struct Reader<'a> {
    text: &'a str,
    /// The length of the byte-order mark.
    offset: usize,
}

impl Reader<'_> {
    fn range(&self, element: &Element) -> Range<usize> {
        let range = element.text_range();
        self.offset + usize::from(range.start())..self.offset + usize::from(range.end())
    }

    fn find(&self, parent: &Syntax, kind: Kind) -> Option<Range<usize>> {
        parent.children_with_tokens().find(|child| child.kind() == kind).map(|child| self.range(&child))
    }

    /// The value that `parent` holds, with its anchor and tag.
    fn value(&self, parent: &Syntax) -> Option<Node> {
        let mut node = parent.children().find_map(|child| self.node(&child))?;
        if let Some(anchor) = self.find(parent, Kind::ANCHOR) {
            node.start = node.start.min(anchor.start);
            node.anchor = Some(self.text[anchor][1..].to_owned());
        }
        Some(node)
    }

    fn node(&self, syntax: &Syntax) -> Option<Node> {
        let whole = self.range(&syntax.clone().into());
        let mut span =
            whole.start..whole.start + self.text[whole.clone()].trim_end_matches([' ', '\t', '\r', '\n']).len();
        let shape = match syntax.kind() {
            Kind::VALUE => return self.value(syntax),
            Kind::TAGGED_NODE => return self.value(syntax).map(|node| Node { start: whole.start, ..node }),
            Kind::SCALAR => Shape::Scalar,
            Kind::ALIAS => Shape::Alias(self.text[span.clone()].trim_start_matches('*').to_owned()),
            Kind::MAPPING | Kind::SEQUENCE => {
                let entries: Vec<Entry> = syntax.children().filter_map(|entry| self.entry(&entry)).collect();
                let bracket = [Kind::RIGHT_BRACE, Kind::RIGHT_BRACKET].iter().find_map(|it| self.find(syntax, *it));
                span = match bracket {
                    Some(bracket) => whole.start..bracket.end,
                    None => entries.first()?.span.start..entries.last()?.span.end,
                };
                if syntax.kind() == Kind::MAPPING { Shape::Map(entries) } else { Shape::List(entries) }
            }
            _ => return None,
        };
        Some(Node { start: span.start, span, anchor: None, shape })
    }

    fn entry(&self, syntax: &Syntax) -> Option<Entry> {
        let written_key = syntax.children().find(|child| child.kind() == Kind::KEY).and_then(|key| self.value(&key));
        let mark = self.find(syntax, Kind::COLON).or_else(|| self.find(syntax, Kind::DASH));
        let mut value = self.value(syntax)?;
        let start = written_key.as_ref().map(|key| key.start).or(mark.as_ref().map(|dash| dash.start));
        if value.span.is_empty() {
            let anchored = value.anchor.as_ref().map(|name| value.start + 1 + name.len());
            let end = anchored.or(mark.as_ref().map(|it| it.end)).or(written_key.as_ref().map(|key| key.span.end))?;
            (value.start, value.span) = (value.start.min(end), end..end);
        }
        let key = written_key.map(|key| &self.text[key.span]).unwrap_or_default();
        Some(Entry {
            span: start.unwrap_or(value.start)..value.span.end,
            key: if key.starts_with(['"', '\'']) { serde_yaml::from_str(key).ok()? } else { key.to_owned() },
            mark: mark.map(|mark| mark.end),
            comma: self.find(syntax, Kind::COMMA).map(|comma| comma.end),
            value,
        })
    }
}
