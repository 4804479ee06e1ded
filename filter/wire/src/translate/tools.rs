//! Tools across wires. Every tool becomes a plain function with a name that all providers accept.

use std::{borrow::Cow, collections::BTreeMap};

use crate::ids;
use crate::json::{Emit, Json, Text, item, with};

const MAX_NAME: usize = 64;
/// OpenAI's limit on the nesting of a strict schema.
const MAX_STRICT_DEPTH: u32 = 10;
const NO_PARAMETERS: Json<'static> = Json::new(br#"{"type":"object","properties":{}}"#);
const FREEFORM_PARAMETERS: Json<'static> =
    Json::new(br#"{"type":"object","properties":{"input":{"type":"string"}},"required":["input"]}"#);

#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Name<'a> {
    pub namespace: Text<'a>,
    pub name: Text<'a>,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum ToolKind {
    #[default]
    Function,
    /// Takes text rather than JSON. It is offered as a function of one string, `input`.
    Freeform,
    /// The client's own search for more tools.
    Search,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Tool<'a> {
    pub name: Name<'a>,
    pub kind: ToolKind,
    /// What the tool's namespace says of itself.
    pub preface: Text<'a>,
    pub description: Text<'a>,
    /// The parameters, or a freeform tool's grammar.
    pub schema: Json<'a>,
    pub strict: bool,
    pub cache: Json<'a>,
}

/// How to turn a provider's call back into a call of the caller's tool.
#[derive(Clone)]
pub(crate) struct Alias {
    pub sent: Vec<u8>,
    pub namespace: Vec<u8>,
    pub name: Vec<u8>,
    pub kind: ToolKind,
}

#[derive(Default)]
pub(super) struct Tools<'a> {
    list: Vec<Tool<'a>>,
    positions: BTreeMap<Name<'a>, usize>,
    /// The names that differ on the provider's side.
    renamed: BTreeMap<Name<'a>, Vec<u8>>,
}

impl<'a> Name<'a> {
    pub fn new(namespace: Json<'a>, name: Json<'a>) -> Self {
        Self { namespace: namespace.text(), name: name.text() }
    }

    pub fn bare(name: Json<'a>) -> Self {
        Self::new(Json::default(), name)
    }

    fn identity(self) -> Vec<u8> {
        [self.namespace.escaped(), b"\0", self.name.escaped()].concat()
    }

    fn flattened(self) -> Cow<'a, [u8]> {
        let (namespace, name) = (self.namespace.escaped(), self.name.escaped());
        if namespace.is_empty() {
            return ids::plain(name, MAX_NAME);
        }
        let joint: &[u8] = if namespace.ends_with(b"__") { b"" } else { b"__" };
        Cow::Owned(ids::plain(&[namespace, joint, name].concat(), MAX_NAME).into_owned())
    }
}

impl<'a> Tools<'a> {
    /// A later definition replaces an earlier one, in its place.
    pub fn add(&mut self, tool: Tool<'a>) {
        let position = *self.positions.entry(tool.name).or_insert(self.list.len());
        match self.list.get_mut(position) {
            Some(earlier) => *earlier = tool,
            None => self.list.push(tool),
        }
    }

    /// The tool stays in the list's order, should it be added again.
    pub fn withdraw(&mut self, name: Name<'a>) {
        if let Some(tool) = self.positions.get(&name).and_then(|position| self.list.get_mut(*position)) {
            tool.name = Name::default();
        }
    }

    pub fn is_empty(&self) -> bool {
        self.iter().next().is_none()
    }

    pub fn iter(&self) -> impl Iterator<Item = &Tool<'a>> {
        self.list.iter().filter(|tool| !tool.name.name.is_empty())
    }

    /// Chooses the names to send. A name that is fit to send stays, and no other may become the same.
    pub fn settle(&mut self) {
        let mut taken = std::collections::BTreeSet::new();
        for tool in &self.list {
            let Cow::Owned(mut sent) = tool.name.flattened() else { continue };
            let bare = Name { namespace: Text::default(), name: Text::new(&sent) };
            if self.positions.contains_key(&bare) || !taken.insert(sent.clone()) {
                sent = ids::hashed(&sent, &tool.name.identity(), MAX_NAME).into_owned();
            }
            self.renamed.insert(tool.name, sent);
        }
    }

    /// The name that the provider sees, also for a tool that is no longer on offer.
    pub fn sent(&self, name: Name<'a>) -> impl Emit {
        let sent = self.renamed.get(&name).map_or_else(|| name.flattened(), |sent| Cow::Borrowed(sent.as_slice()));
        with(move |out| Text::new(&sent).emit(out))
    }

    pub fn aliases(&self) -> Vec<Alias> {
        let changed =
            self.iter().filter(|tool| tool.kind != ToolKind::Function || self.renamed.contains_key(&tool.name));
        let alias = |tool: &Tool<'_>| Alias {
            sent: self.renamed.get(&tool.name).map_or(tool.name.name.escaped(), Vec::as_slice).to_vec(),
            namespace: tool.name.namespace.escaped().to_vec(),
            name: tool.name.name.escaped().to_vec(),
            kind: tool.kind,
        };
        changed.map(alias).collect()
    }
}

impl<'a> Tool<'a> {
    pub fn description(&self) -> Option<[Text<'a>; 8]> {
        let when = |wanted: bool, text: &'static str| Text::new(if wanted { text.as_bytes() } else { b"" });
        let is_freeform = self.kind == ToolKind::Freeform;
        let [syntax, grammar] =
            if is_freeform { self.schema } else { Json::default() }.fields(["syntax", "definition"]);
        let texts = [
            self.preface,
            when(!self.preface.is_empty(), r"\n\n"),
            self.description,
            when(is_freeform, r"\n\nPut the tool's whole raw input in the string argument `input`."),
            when(grammar.is_set(), " That string must match this grammar, written in "),
            syntax.text(),
            when(grammar.is_set(), r":\n"),
            grammar.text(),
        ];
        texts.iter().any(|text| !text.is_empty()).then_some(texts)
    }

    /// Always the schema of an object.
    pub fn parameters(&self) -> impl Emit {
        let schema = match self.kind {
            ToolKind::Freeform => FREEFORM_PARAMETERS,
            _ if !self.schema.has_members() => NO_PARAMETERS,
            _ => self.schema,
        };
        with(move |out| {
            if schema.members().any(|member| member.key.escaped() == b"type") {
                return schema.emit(out);
            }
            out.extend_from_slice(br#"{"type":"object""#);
            item(out, Json::new(schema.raw().get(1..).unwrap_or_default()));
        })
    }
}

/// Whether OpenAI accepts a schema as strict: every object is closed, and requires all its properties.
pub(super) fn can_be_strict(schema: Json<'_>) -> bool {
    fn closed(schema: Json<'_>, depth: u32) -> bool {
        let [properties, required, additional, items, any_of, definitions] =
            schema.fields(["properties", "required", "additionalProperties", "items", "anyOf", "$defs"]);
        let is_closed = additional.boolean() == Some(false) && properties.members().count() == required.items().count();
        let mut inner =
            properties.members().chain(definitions.members()).map(|member| member.value).chain(any_of.items());
        depth <= MAX_STRICT_DEPTH
            && (is_closed || !properties.is_set())
            && (!items.is_set() || closed(items, depth + 1))
            && inner.all(|schema| closed(schema, depth + 1))
    }
    closed(schema, 0)
}
